//! Legalization: leaves only types that a class holds and instructions that a rule covers.
//!
//! It takes verified IR. Afterwards each argument, parameter and result names its register, and what conventions put on
//! the stack is loaded and stored in the open; switches are branches; the edges of an `invoke` and of an `indirect_br`
//! lead to blocks of their own.
//!
//! It is one walk in reverse postorder. An instruction that the target lacks takes one step (widen, split, expand, call
//! the runtime), and what that step builds is legalized as it is built. A value of an illegal type keeps its id, out of
//! any block, and its `Form` says which values stand for it.

mod atomics;
mod calls;
mod constants;
mod control;
mod division;
mod floats;
mod memory;
mod placement;
mod protect;
mod runtime;
mod simplify;
mod switch;
mod types;
mod varargs;
mod vectors;
mod waves;
mod wide;

#[allow(unused, clippy::all)]
mod shared {
    use super::Legalizer;
    use super::types::{double, half};
    use crate::ir::{Inst, Op, Type, Value};

    include!(concat!(env!("OUT_DIR"), "/shared_rules.rs"));
}

pub(crate) use runtime::intern;

use crate::graph::Graph;
use crate::ids::{IdVec, Span};
use crate::ir::debug::Bound;
use crate::ir::{Block, Build, Function, Inst, Op, Type, TypeSlot, Value};
use crate::select::View;
use crate::{Context, Error, Result};
use types::{Form, Step};

/// What is kept from one function to the next.
#[derive(Default)]
pub struct Buffers {
    graph: Graph,
    forms: IdVec<Value, Form>,
    probes: types::Probes,
    fields: vectors::Fields,
    /// For a block whose address is taken, its label, and whether an `indirect_br` has been given that.
    claimed: IdVec<Block, (u32, bool)>,
}

pub struct Legalizer<'a, 'm> {
    cx: &'a mut Context<'m>,
    ir: &'a mut Function,
    buffers: &'a mut Buffers,
    abi: calls::Abi,
    /// What is left of the block being rewritten, in `order`, and its edges as they were.
    rest: Span,
    edges: Span,
    /// The first refusal from within a builder's method, which cannot return one.
    failure: Option<Error>,
}

pub fn legalize(cx: &mut Context, ir: &mut Function, buffers: &mut Buffers) -> Result<()> {
    let abi = calls::Abi::new(cx, ir)?;
    let mut legalizer =
        Legalizer { cx, ir, buffers, abi, rest: Span::default(), edges: Span::default(), failure: None };
    legalizer.run()?;
    legalizer.failure.map_or(Ok(()), Err)
}

impl Legalizer<'_, '_> {
    fn run(&mut self) -> Result<()> {
        self.buffers.graph.compute_order(self.ir);
        self.buffers.forms.clear();
        self.buffers.claimed.clear();
        self.track_new_values();
        let blocks = self.ir.blocks.ids();
        for position in 0..self.buffers.graph.order.len() {
            self.rewrite_block(self.buffers.graph.order[position])?;
        }
        self.track_new_values();
        let forms = &self.buffers.forms;
        self.ir.debug.rebind(|value| {
            let resolve = |value: Value| if let Form::Alias(other) = forms[value] { other } else { value };
            let value = if let Form::Widened(wider) = forms[resolve(value)] { resolve(wider) } else { resolve(value) };
            if forms[value] == Form::Legal { Bound::Value(value) } else { Bound::Unknown }
        });
        for block in blocks {
            if !self.buffers.graph.is_reached(block) {
                self.ir.begin_block(block);
                self.end_block(Inst::new(Op::Unreachable, Type::VOID, []), []);
            }
        }
        Ok(())
    }

    fn rewrite_block(&mut self, block: Block) -> Result<()> {
        self.edges = self.ir.blocks[block].edges;
        self.buffers.fields.clear();
        self.rest = self.ir.begin_block(block);
        if block == Block::ENTRY {
            self.lower_parameters()?;
            self.store_guard()?;
        } else {
            self.lower_block_params(block);
        }
        while !self.rest.is_empty() {
            let value = self.ir.order[self.rest.start as usize];
            self.rest.start += 1;
            self.ir.location = self.ir[value].location;
            self.visit(value)?;
        }
        Ok(())
    }

    /// Puts `value` in the current block, or what stands for it.
    #[inline]
    fn visit(&mut self, value: Value) -> Result<()> {
        let forms = &self.buffers.forms;
        let mut is_legal = forms[value] == Form::Legal;
        for operand in self.ir[value].operands_mut() {
            if forms[*operand] != Form::Legal {
                if let Form::Alias(other) = forms[*operand] {
                    *operand = other;
                }
                is_legal &= forms[*operand] == Form::Legal;
            }
        }
        if self.cx.optimize && self.simplify(value) {
            return Ok(());
        }
        if is_legal && self.is_native(value) {
            self.keep(value);
            return Ok(());
        }
        self.lower(value)
    }

    #[inline]
    fn is_native(&self, value: Value) -> bool {
        match self.ir[value].op {
            Op::IndirectBr => false,
            Op::TlsAddress if self.cx.options.in_memory => false,
            _ => (self.cx.target.selection.is_native)(&View::new(self.cx, self.ir), value),
        }
    }

    #[inline]
    fn keep(&mut self, value: Value) {
        if self.ir[value].op == Op::Br {
            self.lower_edges();
        }
        self.ir.append(value);
    }

    fn lower(&mut self, value: Value) -> Result<()> {
        let inst = self.ir[value];
        if let Some(simt) = self.cx.target.simt
            && self.lower_for_waves(simt, value)?
        {
            return Ok(());
        }
        let result = match inst.op {
            Op::Jump => {
                self.lower_edges();
                self.ir.append(value);
                return Ok(());
            }
            Op::Unreachable => {
                self.end_block(inst, []);
                return Ok(());
            }
            Op::LifetimeStart | Op::LifetimeEnd if !self.cx.optimize => return Ok(()),
            Op::LifetimeStart | Op::LifetimeEnd | Op::StackSave | Op::StackRestore => {
                self.ir.append(value);
                return Ok(());
            }
            Op::Prefetch => return Ok(()),
            Op::Call | Op::Invoke => return self.lower_call(value),
            Op::Ret => return self.lower_return(value),
            Op::Intrinsic => return self.lower_intrinsic(value),
            Op::InlineAsm | Op::AsmGoto => return self.lower_assembly(value),
            Op::Switch => {
                self.lower_edges();
                return self.lower_switch(&inst);
            }
            Op::IndirectBr => return self.lower_indirect_branch(&inst),
            Op::Memcpy | Op::Memmove | Op::Memset => return self.lower_block_access(&inst),
            Op::VaStart => return self.lower_va_start(inst.args[0]),
            Op::VaCopy => return self.lower_va_copy(inst.args[0], inst.args[1]),
            Op::Copy => Some(inst.args[0]),
            Op::TlsAddress if self.cx.options.in_memory => {
                Some(self.call_runtime(crate::object::FIND_THREAD_LOCAL, &[inst.args[0].into()], inst.ty)?)
            }
            Op::TlsAddress if self.has_native(Op::TlsIndex, inst.ty, inst.ty) => {
                let index = self.tls_index(inst.ty, inst.args[0]);
                Some(self.call_runtime("__tls_get_addr", &[index.into()], inst.ty)?)
            }
            Op::Alloca => Some(self.lower_alloca(&inst)),
            Op::FrameAddress | Op::ReturnAddress => Some(self.walk_frames(&inst)),
            Op::AtomicLoad | Op::AtomicStore | Op::AtomicRmw | Op::Cmpxchg => self.lower_atomic(&inst)?,
            Op::VaArg => self.lower_va_arg(inst.ty, inst.args[0])?,
            _ if self.touches_vectors(&inst) => Some(self.lower_vector(&inst)),
            Op::Load => self.lower_load(&inst),
            Op::Store => return self.lower_store(&inst),
            Op::Trunc | Op::Zext | Op::Sext | Op::Anyext => self.lower_resize(&inst),
            Op::Bitcast => Some(self.lower_bitcast(&inst)),
            Op::IsFpclass => Some(self.lower_class_test(&inst)),
            _ => self.take_step(&inst)?,
        };
        let result = result.ok_or_else(|| self.refuse(&inst))?;
        self.alias(value, result);
        Ok(())
    }

    /// The type that `slot` stands for in `inst`.
    fn variable(&self, inst: &Inst, slot: TypeSlot) -> Option<Type> {
        let info = inst.op.info();
        let operand = info.operands.iter().position(|&own| own == slot).map(|index| self.ir.ty(inst.args[index]));
        operand.or((info.result == Some(slot)).then_some(inst.ty))
    }

    /// Rewrites an instruction by the shared rules, or else calls the runtime library.
    fn take_step(&mut self, inst: &Inst) -> Result<Option<Value>> {
        let Some(t) = self.variable(inst, TypeSlot::T) else { return Ok(None) };
        let u = self.variable(inst, TypeSlot::U).unwrap_or(t);
        let by_type = match (self.step_for(t), self.step_for(u)) {
            (Step::Widen(wider), _) => shared::widen(self, inst, wider),
            (_, Step::Widen(wider)) => shared::widen_source(self, inst, wider),
            (Step::Split, _) => shared::split(self, inst, t),
            _ => None,
        };
        let rewritten = by_type.or_else(|| self.widen_to_native(inst, t, u)).or_else(|| shared::expand(self, inst, t));
        let rewritten = rewritten.or_else(|| self.lower_without_runtime(inst, t, u));
        if rewritten.is_some() { Ok(rewritten) } else { self.call_runtime_for(inst, t, u) }
    }

    /// Does the operation in a wider type: one that has it, for integers.
    fn widen_to_native(&mut self, inst: &Inst, t: Type, u: Type) -> Option<Value> {
        let is_half = |ty: Type| ty.is_float() && ty.bits() == 16;
        let wider_t = self.wider_ints(t).find(|&wider| self.has_native(inst.op, wider, if u == t { wider } else { u }));
        let wider_u = self.wider_ints(u).find(|&wider| u != t && self.has_native(inst.op, t, wider));
        (wider_t.and_then(|wider| shared::widen(self, inst, wider)))
            .or_else(|| wider_u.and_then(|wider| shared::widen_source(self, inst, wider)))
            .or_else(|| is_half(t).then(|| shared::promote(self, inst, Type::F32))?)
            .or_else(|| is_half(u).then(|| shared::promote_source(self, inst, Type::F32))?)
    }

    /// Builds one instruction of a shared rule, where a condition may be a scalar or a vector.
    fn rewritten(&mut self, mut inst: Inst) -> Value {
        if inst.op == Op::Select && self.ir.ty(inst.args[0]).is_vector() {
            inst.op = Op::SelectLanes;
        }
        self.build(inst)
    }

    fn refuse(&self, inst: &Inst) -> Error {
        let name = inst.op.info().name;
        match (self.variable(inst, TypeSlot::T), self.variable(inst, TypeSlot::U)) {
            (Some(t), Some(u)) => Error::unsupported(format_args!("`{name}` on {t} and {u}")),
            (Some(t), None) => Error::unsupported(format_args!("`{name}` on {t}")),
            _ => Error::unsupported(format_args!("`{name}`")),
        }
    }

    fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }
}

impl Build for Legalizer<'_, '_> {
    fn build(&mut self, mut inst: Inst) -> Value {
        self.track_new_values();
        inst.operands_mut().iter_mut().for_each(|operand| *operand = self.resolve(*operand));
        if inst.op.info().commutes && self.ir[inst.args[0]].op.is_constant() {
            inst.args.swap(0, 1);
        }
        if let Some(known) = self.ir.fold(&inst).or_else(|| self.reduce_strength(&inst)) {
            return self.resolve(known);
        }
        let value = self.ir.insts.add(Inst { location: self.ir.location, ..inst });
        self.track_new_values();
        if self.failure.is_none()
            && let Err(error) = self.visit(value)
        {
            self.fail(error);
        }
        self.resolve(value)
    }

    fn type_of(&self, value: Value) -> Type {
        self.ir.ty(value)
    }
}
