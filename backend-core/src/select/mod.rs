//! Selection: legal IR in, machine IR in SSA form out.
//!
//! It walks the function backwards once, so that each instruction is met after all of its users. One that no user asked
//! a register for (because it is dead, or was folded into them) emits nothing. For the others, the target's decision
//! tree picks the largest rule that matches. Constants are made where they are used.

mod assembly;
mod calls;
mod intrinsics;
mod likelihood;
mod operands;
mod uses;
mod view;
mod waves;

pub use view::View;

use crate::graph::Graph;
use crate::ids::{IdVec, Span};
use crate::ir::{self, Block, Op, SymbolKind, Value};
use crate::machine::{self, BlockData, Edge, FrameFlags, InstFlags, Operand, Operands, SlotData, VReg};
use crate::target::{Opcode, OpcodeFlags, Target};
use crate::{Context, Error, Result};
use uses::State;

/// What is kept from one function to the next.
#[derive(Default)]
pub struct Buffers {
    graph: Graph,
    states: IdVec<Value, State>,
    likelihood: likelihood::Likelihood,
}

impl Buffers {
    /// The register that holds a value of the function that was selected last, or none.
    pub fn register_of(&self, ir: &ir::Function, value: Value) -> VReg {
        let mut value = ir.original(value);
        while self.states[value].costs == uses::Costs::NoInstruction {
            value = ir[value].args[0];
        }
        self.states[value].vreg
    }
}

/// The selector's side of a rule: the generated code calls its public methods.
pub struct Selector<'a> {
    view: View<'a>,
    target: &'a Target,
    out: &'a mut machine::Function,
    states: &'a mut IdVec<Value, State>,
    /// Of the instruction being selected.
    epoch: u32,
    /// The convention whose clobbers were listed last, and where.
    clobbers: Option<(ir::Convention, u32)>,
    failure: Option<Error>,
}

impl<'a> std::ops::Deref for Selector<'a> {
    type Target = View<'a>;

    #[inline]
    fn deref(&self) -> &View<'a> {
        &self.view
    }
}

pub fn select(cx: &mut Context, ir: &ir::Function, out: &mut machine::Function, buffers: &mut Buffers) -> Result<()> {
    let Buffers { graph, states, likelihood } = buffers;
    let view = View::new(cx, ir);
    if cx.target.simt.is_some() {
        graph.compute_in_order(ir, &ir.wave_order)
    } else {
        graph.compute_order(ir)
    }
    start_function(cx, ir, graph, out)?;
    if cx.optimize {
        likelihood.estimate(&view, graph, out);
    }
    uses::count(&view, &graph.order, cx.target.selection.is_free, states);
    let mut selector = Selector { view, target: cx.target, out, states, epoch: 0, clobbers: None, failure: None };
    graph.order.iter().rev().try_for_each(|&block| selector.block(block))?;
    selector.failure.map_or(Ok(()), Err)?;
    out.layout.reverse();
    Ok(())
}

/// Copies what the two IRs have in common. Blocks, edges and slots keep their numbers.
fn start_function(cx: &Context, ir: &ir::Function, graph: &Graph, out: &mut machine::Function) -> Result<()> {
    out.reset(ir.symbol);
    if let SymbolKind::Function(header) = cx.module.symbols[ir.symbol].kind {
        out.convention = cx.target.convention_for(header.convention)?;
    }
    out.features = cx.features;
    out.info.extend_from_slice(&ir.info);
    out.interface.extend_from_slice(&ir.interface);
    out.blocks.extend(ir.blocks.iter().map(|block| BlockData {
        edges: block.edges,
        frequency: 1.0,
        ..BlockData::default()
    }));
    out.edges.extend(ir.edges.iter().map(|edge| Edge { to: edge.to, args: Span::default(), probability: 0.5 }));
    let slot = |local: &ir::LocalData| SlotData { kind: local.kind, bytes: local.bytes, alignment: local.alignment };
    out.frame.slots.extend(ir.locals.iter().map(slot));
    out.labels.extend(ir.labels.iter().map(|&block| if graph.is_reached(block) { block } else { Block::NONE }));
    out.runtime.extend_from_slice(&ir.runtime);
    out.landing_pads.extend_from_slice(&ir.landing_pads);
    out.exception_types.extend_from_slice(&ir.exception_types);
    Ok(())
}

impl Selector<'_> {
    /// Each instruction's code is emitted forwards and turned around, and so is the whole block at the end.
    fn block(&mut self, block: Block) -> Result<()> {
        let ir = self.view.ir;
        self.receive_invoked(block);
        self.split_edges_with_constants(block);
        let start = self.out.insts.len();
        for &value in ir.body(block).iter().rev() {
            let (inst, state) = (&ir[value], self.states[value]);
            if state.vreg.is_none() && !inst.has_side_effect() {
                continue;
            }
            let first = self.out.insts.len();
            (self.epoch, self.out.location) = (state.epoch, inst.location);
            if first == start {
                self.pass_edge_arguments(block);
            }
            self.instruction(value, state.vreg)?;
            self.out.insts[first..].reverse();
        }
        if block == Block::ENTRY {
            self.out.location = ir::Location::NONE;
            self.receive(ir.parameters);
        }
        self.out.insts[start..].reverse();
        self.out.set_body(block, start);
        let first = self.out.operands.len();
        for &param in ir.params(block) {
            let def = self.register(param).as_def();
            self.out.operands.push(def);
        }
        self.out.blocks[block].params = Span::new(first, self.out.operands.len());
        self.out.layout.push(block);
        Ok(())
    }

    #[inline]
    fn instruction(&mut self, value: Value, result: VReg) -> Result<()> {
        let inst = &self.view.ir[value];
        match inst.op {
            Op::Jump => self.out.emit(Opcode::JUMP, &[]),
            Op::Unreachable => self.out.emit(Opcode::UNREACHABLE, &[]),
            Op::Call | Op::Invoke | Op::TailCall => return self.call(inst),
            Op::Ret => self.ret(inst),
            Op::LandingPad => self.landing_pad(inst),
            Op::Intrinsic => return self.intrinsic(value),
            Op::InlineAsm | Op::AsmGoto => return self.assembly(inst),
            Op::LifetimeStart | Op::LifetimeEnd if self.view.op(inst.args[0]) == Op::Local => {
                let opcode = if inst.op == Op::LifetimeStart { Opcode::LIFETIME_START } else { Opcode::LIFETIME_END };
                let slot = self.base(inst.args[0]);
                self.out.emit(opcode, &[slot]);
            }
            Op::LifetimeStart | Op::LifetimeEnd => {}
            Op::StackSave => {
                let def = self.register(value).as_def();
                self.out.emit(Opcode::STACK_SAVE, &[def]);
            }
            Op::StackRestore => {
                let top = self.register(inst.args[0]);
                self.out.frame.flags |= FrameFlags::DYNAMIC;
                self.out.emit(Opcode::STACK_RESTORE, &[top]);
            }
            Op::FrameAddress => {
                self.out.frame.flags |= FrameFlags::ALWAYS_FRAMED;
                self.finish(result, Operand::physical(self.target.frame.frame_pointer));
            }
            Op::WordsOf | Op::JoinHalves => self.regroup(inst, result),
            Op::Br if self.view.is_varying(inst.args[0]) => self.diverge(inst.args[0]),
            _ => self.by_rule(value, result),
        }
        Ok(())
    }

    #[inline]
    fn by_rule(&mut self, value: Value, mut result: VReg) {
        let (inst, first) = (&self.view.ir[value], self.out.insts.len());
        if result.is_none() && inst.ty != ir::Type::VOID {
            result = self.new_register(value);
        }
        if !(self.target.selection.select)(self, value, result) {
            return self.no_rule(inst.op.info().name);
        }
        let is_ordered = match inst.op {
            Op::Load | Op::Store => inst.access().is_volatile(),
            Op::AtomicLoad | Op::AtomicStore => true,
            Op::Zext | Op::And if self.view.is_optimizing() => return self.mark_mask(inst, first),
            _ => false,
        };
        if is_ordered {
            let accesses = OpcodeFlags::LOADS | OpcodeFlags::STORES;
            let is_access = |inst: &&mut machine::Inst| self.target.opcode(inst.opcode).flags.intersects(accesses);
            self.out.insts[first..].iter_mut().filter(is_access).for_each(|inst| inst.flags |= InstFlags::ORDERED);
        }
    }

    /// Flags the one instruction that does nothing but clear the upper bits of `inst`'s operand.
    fn mark_mask(&mut self, inst: &ir::Inst, first: usize) {
        let kept = match self.view.ir.as_const(inst.args[inst.op.arity() - 1]) {
            _ if inst.op == Op::Zext => self.view.ty(inst.args[0]).bits(),
            Some(mask) if mask > 0 && mask & mask.wrapping_add(1) == 0 => mask.count_ones(),
            _ => return,
        };
        let source = self.states[self.holder(inst.args[0])].vreg;
        if let [only] = &mut self.out.insts[first..] {
            let operands = &self.out.operands[only.operands];
            let clears = self.target.opcode(only.opcode).clears_above.map(|clears| clears(operands));
            let mut uses = operands[1..].iter().filter(|operand| operand.is_register());
            if clears == Some(kept.into())
                && source.is_some()
                && uses.next().map(Operand::vreg) == Some(source)
                && uses.next().is_none()
            {
                only.flags |= InstFlags::MASKS;
            }
        }
    }

    /// A constant that one edge of several passes is better made on that edge.
    fn split_edges_with_constants(&mut self, block: Block) {
        let (ir, edges) = (self.view.ir, self.out.blocks[block].edges);
        if edges.len() < if self.view.is_optimizing() { 2 } else { 3 } || self.target.simt.is_some() {
            return;
        }
        for index in edges.range().rev() {
            let args = &ir.lists[ir.edges[index].args];
            if args.iter().any(|&arg| ir[arg].op.is_constant() && ir[arg].op != Op::Undef) {
                let start = self.out.insts.len();
                self.out.edges[index].args = self.edge_arguments(args);
                let new = self.out.split_edge(block, index);
                self.out.set_body(new, start);
                self.out.layout.push(new);
            }
        }
    }

    #[inline]
    fn pass_edge_arguments(&mut self, block: Block) {
        let ir = self.view.ir;
        for index in ir.blocks[block].edges.range() {
            let edge = ir.edges[index];
            if !edge.args.is_empty() && self.out.edges[index].to == edge.to {
                self.out.edges[index].args = self.edge_arguments(&ir.lists[edge.args]);
            }
        }
    }

    fn edge_arguments(&mut self, args: &[Value]) -> Span {
        let operands: Operands = args.iter().map(|&arg| self.register_of_own_class(arg)).collect();
        Span::push(&mut self.out.operands, operands)
    }

    #[cold]
    pub fn no_rule(&mut self, operation: &str) {
        self.failure
            .get_or_insert_with(|| Error::unsupported(format_args!("`{operation}`: the target has no rule for it")));
    }
}
