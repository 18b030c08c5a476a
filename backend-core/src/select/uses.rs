//! Which values a rule may fold into their user.
//!
//! Folding a value computes it again inside its user, so it pays only when the value then need not be computed on its
//! own, or costs nothing there; and it keeps the value's operands alive for longer, so it mostly stays within a block.

use super::View;
use crate::ids::IdVec;
use crate::ir::{Block, Function, Op, Value};
use crate::machine::VReg;

/// Rules that call each other follow a chain of folded values by recursion, so the chain is cut at this length.
const LONGEST_CHAIN: u8 = 24;

#[derive(Clone, Copy)]
pub struct State {
    /// None until some instruction needs the value in a register.
    pub vreg: VReg,
    /// How many blocks and writes come before it.
    pub epoch: u32,
    pub uses: u8,
    /// It is folded while this is positive. A use lowers it, by more if it is in another block.
    pub allowance: i8,
    pub costs: Costs,
    chain: u8,
}

/// What folding a value into several users costs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Costs {
    Much,
    /// Nothing, within its block.
    NothingNearby,
    Nothing,
    /// It is not even an instruction: it lives in its operand's register.
    NoInstruction,
}

impl State {
    pub const CONSTANT: State =
        State { vreg: VReg::NONE, epoch: 0, uses: 0, allowance: 2, costs: Costs::Nothing, chain: 0 };

    #[inline]
    fn count(&mut self, is_nearby: bool, is_address: bool) {
        self.uses = self.uses.saturating_add(1);
        let price = match self.costs {
            Costs::Nothing => 0,
            _ if !is_nearby => 2,
            Costs::Much => i8::from(!is_address),
            _ => 0,
        };
        self.allowance = (self.allowance - price).max(0);
    }
}

#[inline]
fn costs(view: &View, value: Value, is_free: fn(&View, Value) -> bool) -> Costs {
    let inst = &view.ir[value];
    let is_by_constant = || view.op(inst.args[1]) == Op::Const;
    match inst.op {
        Op::Icmp | Op::Fcmp | Op::SaddOverflows | Op::UaddOverflows | Op::SsubOverflows => Costs::Nothing,
        Op::Add if is_by_constant() => Costs::Nothing,
        Op::Shl if is_by_constant() => Costs::NothingNearby,
        Op::Zext | Op::Sext | Op::Trunc | Op::Anyext | Op::Bitcast if is_free(view, value) => Costs::NoInstruction,
        Op::LowHalf | Op::Concat | Op::ExtractLane if is_free(view, value) => Costs::NoInstruction,
        Op::Copy => Costs::NoInstruction,
        Op::Fneg | Op::Fabs if !view.ir.sharing.is_empty() => Costs::Nothing,
        Op::Zext | Op::Sext if view.op(inst.args[0]) != Op::Load => Costs::NothingNearby,
        _ => Costs::Much,
    }
}

pub fn count(view: &View, order: &[Block], is_free: fn(&View, Value) -> bool, states: &mut IdVec<Value, State>) {
    let ir: &Function = view.ir;
    states.reset(ir.insts.len(), State::CONSTANT);
    let mut epoch = 0;
    for &block in order {
        epoch += 1;
        for &value in ir.body(block) {
            let inst = &ir[value];
            let address = if matches!(inst.op, Op::Load | Op::Store) { inst.op.arity() - 1 } else { usize::MAX };
            let mut chain = 0;
            for (index, &operand) in inst.operands().iter().enumerate() {
                let state = &mut states[operand];
                state.count(ir[operand].block == block, index == address);
                chain = chain.max(state.chain + 1);
            }
            if inst.op.has_call() {
                let arguments = &ir.arguments[ir.calls[inst.call()].arguments];
                arguments.iter().for_each(|argument| states[argument.value].count(false, false));
            }
            let (costs, writes) = (costs(view, value, is_free), inst.has_side_effect());
            let is_cut = chain >= LONGEST_CHAIN && costs != Costs::Nothing;
            let allowance = if writes || is_cut { 0 } else { 2 };
            states[value] = State {
                epoch,
                allowance,
                costs,
                chain: if is_cut { 0 } else { chain.min(LONGEST_CHAIN) },
                ..State::CONSTANT
            };
            epoch += u32::from(writes);
        }
        for edge in ir.edges_of(block) {
            ir.lists[edge.args].iter().for_each(|&arg| states[arg].count(false, false));
        }
    }
}
