//! When optimizing: better forms of instructions that are legal already. They are made here because they may need
//! legalizing themselves.

use super::Legalizer;
use crate::ir::{Build, Edge, Inst, IntCondition, Op, Type, Value};
use crate::stats::Counter;

/// A branch is split into at most two to the power of this.
const DEEPEST_SPLIT: u32 = 3;

impl Legalizer<'_, '_> {
    /// Whether it has dealt with `value`.
    #[inline]
    pub(super) fn simplify(&mut self, value: Value) -> bool {
        let inst = self.ir[value];
        let better = match inst.op {
            Op::Sdiv | Op::Udiv | Op::Srem | Op::Urem => self.divide_by_constant(&inst),
            Op::Select if inst.ty == Type::I1 => self.select_as_logic(&inst),
            Op::Br if self.is_worth_splitting(inst.args[0]) && self.cx.is_enabled(Counter::SplitBranch) => {
                let (taken, otherwise) = (self.lowered_edge(0, &[]), self.lowered_edge(1, &[]));
                self.split_branch(inst.args[0], taken, otherwise, 0);
                return true;
            }
            _ => None,
        };
        better.inspect(|&better| self.alias(value, better)).is_some()
    }

    /// LLVM writes `&&` and `||` as selects, for the sake of its poison.
    fn select_as_logic(&mut self, inst: &Inst) -> Option<Value> {
        let [condition, a, b] = inst.args;
        match (self.ir.as_const(a), self.ir.as_const(b)) {
            (None, Some(0)) => Some(self.and(condition, a)),
            (Some(-1), None) => Some(self.or(condition, b)),
            _ => None,
        }
    }

    /// Two compares may be chained more cheaply than they branch, but a test of zero or of a bit is a branch by itself.
    fn is_worth_splitting(&self, condition: Value) -> bool {
        let is_plain_compare = |&value: &Value| {
            let inst = &self.ir[value];
            let tests_zero = || {
                matches!(
                    (inst.int_condition(), self.ir.as_const(inst.args[1])),
                    (IntCondition::Eq | IntCondition::Ne | IntCondition::Slt, Some(0)) | (IntCondition::Sgt, Some(-1))
                )
            };
            inst.op == Op::Icmp && !tests_zero()
        };
        let inst = &self.ir[condition];
        matches!(inst.op, Op::And | Op::Or)
            && self.cx.target.simt.is_none()
            && inst.block == self.ir.current
            && (self.cx.target.splits_branches || !inst.operands().iter().all(is_plain_compare))
    }

    fn split_branch(&mut self, condition: Value, taken: Edge, otherwise: Edge, depth: u32) {
        let inst = self.ir[condition];
        if depth == DEEPEST_SPLIT || !matches!(inst.op, Op::And | Op::Or) || !self.cx.apply(Counter::SplitBranch) {
            let [taken, otherwise] = [taken, otherwise].map(|edge| self.ir.copy_edge(edge));
            return self.branch(condition, taken, otherwise);
        }
        let halved = |edge: Edge| Edge { weight: edge.weight.div_ceil(2), ..edge };
        let (early, late) = if inst.op == Op::And { (otherwise, taken) } else { (taken, otherwise) };
        let next = Edge { weight: late.weight.saturating_add(early.weight / 2), ..Edge::to(self.ir.new_block()) };
        let edges = |on: Edge| if inst.op == Op::And { (on, halved(early)) } else { (halved(early), on) };
        self.split_branch(inst.args[0], edges(next).0, edges(next).1, depth + 1);
        self.ir.begin_block(next.to);
        self.split_branch(inst.args[1], edges(late).0, edges(late).1, depth + 1);
    }
}
