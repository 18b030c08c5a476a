//! Parameters, calls, returns and exceptions.

use super::{Lower, Operand};
use crate::attributes::AttributeList;
use crate::constants::{ConstantId, Form};
use crate::intrinsics::Intrinsic;
use crate::types::{Kind, Ty};
use backend_core::ids::Span;
use backend_core::ir::{
    Argument, Assembly, Block, Call, CallFlags, Clause, Convention, Edge, Inst, LandingPad, Op, Passing, PassingFlags,
    Promises, SymbolId, Type, Value,
};
use backend_core::{Error, Result, bail};

#[derive(Clone, Copy)]
pub enum Callee {
    Symbol(SymbolId),
    Address(Operand),
    Assembly(ConstantId),
}

/// A `call`, `invoke` or `callbr`, but for its arguments.
pub struct CallSite<'s> {
    /// `Call`, `Invoke` or `AsmGoto`.
    pub op: Op,
    pub callee: Callee,
    /// The function type.
    pub ty: Ty,
    pub convention: Convention,
    /// Whether it is marked `tail` or `musttail`.
    pub tail: CallFlags,
    pub promises: Promises,
    pub attributes: &'s AttributeList,
    pub labels: &'s [u32],
    /// The tag of one of its operand bundles.
    pub bundle: Option<&'s [u8]>,
}

/// What the call site says of a value, with what the callee's declaration says.
#[inline]
fn merged(site: Passing, declared: Passing) -> Passing {
    let sized = if site.alignment != 0 || site.bytes != 0 { site } else { declared };
    Passing { flags: site.flags | declared.flags, ..sized }
}

impl Lower<'_> {
    /// Lists the scalars of `operand` in the function's `arguments`.
    #[inline(always)]
    fn list(&mut self, operand: Operand, passing: Passing) -> Result<()> {
        if !operand.ty.is_single() {
            return self.list_aggregate(operand, passing);
        }
        self.list_scalar(operand.ty, operand.value, passing);
        Ok(())
    }

    fn list_aggregate(&mut self, operand: Operand, passing: Passing) -> Result<()> {
        self.types.flatten(operand.ty, &mut self.leaves)?;
        let is_array = matches!(self.types.parts(operand.ty), Some((Kind::Array { .. }, _)));
        let is_uniform = is_array && self.leaves.windows(2).all(|pair| pair[0].0.ir == pair[1].0.ir);
        for index in 0..self.leaves.len() {
            let mut passing = passing;
            passing.flags.set(PassingFlags::ELEMENT, is_uniform);
            passing.flags.set(PassingFlags::CONTINUES, is_uniform && index > 0);
            self.list_scalar(self.leaves[index].0, self.scalar(operand, index as u32), passing);
        }
        Ok(())
    }

    #[inline(always)]
    fn list_scalar(&mut self, ty: Ty, value: Value, mut passing: Passing) {
        if ty.is_scalar_pointer() {
            (passing.flags, passing.space) = (passing.flags | PassingFlags::POINTER, ty.space());
        }
        self.function.arguments.push(Argument { value, passing });
    }

    pub(super) fn receive_parameters(&mut self, symbol: SymbolId) -> Result<()> {
        let global = &self.globals.symbols[symbol];
        let (attributes, (result, params, _)) =
            (&self.globals.lists[global.list], self.globals.types.signature(global.ty)?);
        if let Some(what) = attributes.refused {
            return Err(Error::unsupported(what));
        }
        for (index, param) in params.iter().enumerate() {
            let operand =
                self.each_scalar(param.ty, |this, ty, _, _| Ok(this.function.new_param(Block::ENTRY, ty.ir)))?;
            self.list(operand, attributes.param(index))?;
            self.slots.push(operand.into());
        }
        self.function.parameters = Span::new(0, self.function.arguments.len());
        if global.convention.is_kernel() {
            let kernel =
                backend_core::ir::Kernel { pointees: attributes.pointees(params.len()), annotations: Vec::new() };
            self.function.kernel = Some(kernel.into());
        }
        self.result = (result, attributes.result);
        if result != Ty::VOID {
            self.types.flatten(result, &mut self.leaves)?;
            self.function.result_types.extend(self.leaves.iter().map(|leaf| leaf.0.ir));
        }
        Ok(())
    }

    pub fn ret(&mut self, operand: Operand) -> Result<()> {
        self.types.expect(self.result.0, operand.ty)?;
        let start = self.function.arguments.len();
        if operand.ty != Ty::VOID {
            self.list(operand, self.result.1)?;
        }
        let convention = self.globals.symbols[self.function.symbol].convention;
        let arguments = Span::new(start, self.function.arguments.len());
        let call = self.function.calls.add(Call { arguments, convention, ..Call::default() });
        self.terminate(Inst::new(Op::Ret, Type::VOID, []).with_imm(call.0), []);
        Ok(())
    }

    /// Whether a call of `callee` does nothing, so that its arguments need not be read.
    #[inline]
    pub fn ignores(&self, callee: Callee) -> bool {
        self.intrinsic_of(callee) == Some(Intrinsic::Nothing)
    }

    #[inline]
    pub fn intrinsic_of(&self, callee: Callee) -> Option<Intrinsic> {
        if let Callee::Symbol(symbol) = callee { self.globals.symbols[symbol].intrinsic } else { None }
    }

    /// Calls with the `arguments`, whose types the front end has matched with the function type.
    pub fn call(&mut self, site: &CallSite) -> Result<Operand> {
        let (result, params, is_variadic) = self.types.signature(site.ty)?;
        let fixed = params.len();
        let globals = self.globals;
        if let Some(tag) = site.bundle.filter(|_| !self.ignores(site.callee)) {
            return Err(Error::unsupported(format_args!("the operand bundle `{}`", String::from_utf8_lossy(tag))));
        }
        let mut call =
            Call { convention: site.convention, flags: site.tail | site.attributes.flags, ..Call::default() };
        let mut declared = &globals.lists[0];
        let mut inst = match (site.callee, site.op) {
            (Callee::Assembly(id), Op::Call | Op::AsmGoto) => {
                call.detail = self.add_assembly(id)?;
                Inst::new(if site.op == Op::Call { Op::InlineAsm } else { Op::AsmGoto }, Type::VOID, [])
            }
            (Callee::Assembly(_), _) => return Err(Error::unsupported("inline assembly that unwinds")),
            (_, Op::AsmGoto) => return Err(Error::unsupported("a `callbr` of anything but inline assembly")),
            (Callee::Address(address), op) => {
                self.expect_pointer(address)?;
                Inst::new(op, Type::VOID, [address.value])
            }
            (Callee::Symbol(symbol), mut op) => {
                let global = &globals.symbols[symbol];
                if global.ty == site.ty {
                    declared = &globals.lists[global.list];
                }
                if let Some(intrinsic) = global.intrinsic {
                    if global.is_declared {
                        self.types.expect(global.ty, site.ty)?;
                    }
                    if let Some(result) = self.intrinsic(symbol, intrinsic, site, result)? {
                        return Ok(result);
                    }
                    op = Op::Intrinsic;
                }
                Inst::new(op, Type::VOID, [self.symbol(symbol).value])
            }
        };
        if let Some(what) = site.attributes.refused.or(declared.refused) {
            return Err(Error::unsupported(what));
        }
        call.flags |= declared.flags;
        call.flags.set(CallFlags::VARIADIC, is_variadic);
        let start = self.function.arguments.len();
        for index in 0..self.arguments.len() {
            let mut passing = merged(site.attributes.param(index), declared.param(index));
            passing.flags.set(PassingFlags::VARIADIC, index >= fixed);
            self.list(self.arguments[index], passing)?;
        }
        call.arguments = Span::new(start, self.function.arguments.len());
        inst.promises = site.promises;
        let result = self.emit_call(inst, call, result, merged(site.attributes.result, declared.result))?;
        if site.op != Op::Call {
            self.flow.has_invoke |= site.op == Op::Invoke;
            let first_edge = self.function.edges.len();
            self.function.edges.extend(site.labels.iter().map(|&label| Edge::to(Block(label))));
            self.close_block(first_edge);
        }
        Ok(result)
    }

    #[inline]
    fn emit_call(&mut self, inst: Inst, mut call: Call, ty: Ty, passing: Passing) -> Result<Operand> {
        let (id, start) = (self.function.calls.next_id(), self.function.arguments.len());
        self.emit(inst.with_imm(id.0));
        let mut result = Operand::VOID;
        if ty != Ty::VOID {
            result = self.each_scalar(ty, |this, ty, _, _| Ok(this.function.new_result(id, ty.ir)))?;
            self.list(result, passing)?;
        }
        call.results = Span::new(start, self.function.arguments.len());
        self.function.calls.add(call);
        Ok(result)
    }

    pub(super) fn call_runtime(
        &mut self,
        name: &'static str,
        arguments: &[Operand],
        result: Ty,
        flags: CallFlags,
    ) -> Result<Operand> {
        let start = self.function.arguments.len();
        arguments.iter().try_for_each(|&argument| self.list(argument, Passing::default()))?;
        let call = Call { arguments: Span::new(start, self.function.arguments.len()), flags, ..Call::default() };
        let callee = self.function.runtime_address(self.types.pointer(self.types.layout.program_space)?.ir, name);
        self.emit_call(Inst::new(Op::Call, Type::VOID, [callee]), call, result, Passing::default())
    }

    fn add_assembly(&mut self, id: ConstantId) -> Result<u32> {
        let constant = self.constants.get(id)?;
        let Form::Assembly { template, has_side_effects, other_dialect } = constant.form else {
            bail!("expected inline assembly");
        };
        let (template, constraints) = constant.bytes.split_at(template as usize);
        let text = |bytes: &[u8]| {
            String::from_utf8(bytes.into()).map_err(|_| Error::unsupported("inline assembly that is not UTF-8"))
        };
        let assembly =
            Assembly { template: text(template)?, constraints: text(constraints)?, has_side_effects, other_dialect };
        Ok(Span::push(&mut self.function.assembly, [assembly]).start)
    }

    /// The clauses are in `arguments`: a pointer catches, and an array filters.
    pub fn landing_pad(&mut self, ty: Ty, is_cleanup: bool) -> Result<Operand> {
        if !self.is_block_empty() {
            bail!("a `landingpad` must be the first of its block, after any phis");
        }
        if !self.globals.symbols[self.function.symbol].has_personality {
            bail!("a `landingpad` needs a function with a personality");
        }
        let mut clauses = Vec::new();
        for index in 0..self.arguments.len() {
            let clause = self.arguments[index];
            let mut symbols = Vec::new();
            for index in 0..self.types.scalars(clause.ty) {
                symbols.push(self.exception_type(self.scalar(clause, index))?.0);
            }
            clauses.push(if clause.ty.is_single() { Clause::Catch(symbols[0]) } else { Clause::Filter(symbols) });
        }
        let detail = Span::push(&mut self.function.landing_pads, [LandingPad { is_cleanup, clauses }]).start;
        let call = Call { detail, ..Call::default() };
        self.emit_call(Inst::new(Op::LandingPad, Type::VOID, []), call, ty, Passing::default())
    }

    /// The symbol that describes a type, and its selector.
    pub(super) fn exception_type(&mut self, descriptor: Value) -> Result<(SymbolId, u32)> {
        let inst = &self.function[descriptor];
        let symbol = match (inst.op, inst.bits()) {
            (Op::Symbol, 0) => inst.symbol(),
            (Op::Const, 0) => SymbolId::NONE,
            _ => bail!("the type of an exception must be a symbol or null"),
        };
        let types = &mut self.function.exception_types;
        let known = types.iter().position(|&other| other == symbol);
        Ok((symbol, known.map_or_else(|| Span::push(types, [symbol]).end, |index| index as u32 + 1)))
    }

    pub fn resume(&mut self, exception: Operand) -> Result<()> {
        self.types.flatten(exception.ty, &mut self.leaves)?;
        let Some(&(ty, _)) = self.leaves.first() else {
            return Err(self.types.unexpected("an exception", exception.ty));
        };
        let pointer = Operand { ty, value: self.scalar(exception, 0) };
        self.call_runtime("_Unwind_Resume", &[pointer], Ty::VOID, CallFlags::NO_RETURN)?;
        self.unreachable();
        Ok(())
    }
}
