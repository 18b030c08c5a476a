//! Delays `next = step(value)` until `value` has been read for the last time, where `next` is passed along an edge.
//!
//! `*p++` computes the new pointer before it uses the old. In that order the two cannot share a register, and the
//! loop would need a copy.

use crate::Context;
use crate::ids::IdVec;
use crate::machine::{Block, Function, Inst, Kind, Operand, VReg};
use crate::stats::Counter;
use crate::target::{Opcode, OpcodeFlags, Target};

/// How many instructions one may pass.
const FURTHEST: usize = 24;

#[derive(Default)]
pub struct Sinker {
    is_passed: IdVec<VReg, bool>,
}

impl Sinker {
    pub fn run(&mut self, cx: &mut Context, function: &mut Function) {
        self.is_passed.reset(function.vregs.len(), false);
        for &block in &function.layout {
            let args = function.edges_of(block).iter().flat_map(|edge| &function.operands[edge.args]);
            args.for_each(|arg| self.is_passed[arg.vreg()] = true);
        }
        for position in 0..function.layout.len() {
            self.sink_increments(cx, function, function.layout[position]);
        }
    }

    fn sink_increments(&self, cx: &mut Context, function: &mut Function, block: Block) {
        let body = function.blocks[block].body.range();
        for index in body.clone().rev() {
            let Some((next, value)) = self.as_step(cx.target, function, function.insts[index]) else { continue };
            let mut last_read = index;
            let real = (index + 1..body.end - 1).filter(|&later| function.insts[later].opcode != Opcode::DEBUG_VALUE);
            for later in real.take(FURTHEST) {
                let operands = function.operands_of(function.insts[later]);
                let names = |vreg: VReg, one: &Operand| one.vreg() == vreg && one.is_register();
                let calls = cx.target.opcode(function.insts[later].opcode).flags.contains(OpcodeFlags::CALLS);
                if calls || operands.iter().any(|one| names(next, one)) {
                    break;
                }
                if operands.iter().any(|one| one.kind == Kind::Use && one.vreg() == value) {
                    last_read = later;
                }
            }
            if last_read != index && cx.apply(Counter::SinkIncrement) {
                function.insts[index..=last_read].rotate_left(1);
            }
        }
    }

    /// The result and the first operand of an instruction that may run at any later point.
    #[inline]
    fn as_step(&self, target: &Target, function: &Function, inst: Inst) -> Option<(VReg, VReg)> {
        let [next, value, rest @ ..] = function.operands_of(inst) else { return None };
        if next.kind != Kind::Def || self.is_passed.get(next.id as usize) != Some(&true) || value.kind != Kind::Use {
            return None;
        }
        let is_pure = target.opcode(inst.opcode).is_movable();
        let is_simple = |one: &Operand| !one.is_register() || one.kind == Kind::Use && one.is_virtual();
        let is_step = is_pure && inst.opcode != Opcode::SPLIT && value.is_virtual() && rest.iter().all(is_simple);
        is_step.then(|| (next.vreg(), value.vreg()))
    }
}
