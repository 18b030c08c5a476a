//! Operations that combine the lanes of a vector.

use crate::ir::{Build, Inst, IntCondition, Op, Promises, Type, Value};
use crate::legalize::Legalizer;
use crate::legalize::types::Leaves;

/// What a reduction does with two lanes.
pub(super) fn combining(op: Op) -> Option<Op> {
    Some(match op {
        Op::ReduceAdd => Op::Add,
        Op::ReduceMul => Op::Mul,
        Op::ReduceAnd => Op::And,
        Op::ReduceOr => Op::Or,
        Op::ReduceXor => Op::Xor,
        Op::ReduceSmin => Op::Smin,
        Op::ReduceSmax => Op::Smax,
        Op::ReduceUmin => Op::Umin,
        Op::ReduceUmax => Op::Umax,
        Op::ReduceMinnum => Op::Minnum,
        Op::ReduceMaxnum => Op::Maxnum,
        Op::ReduceMinimum => Op::Minimum,
        Op::ReduceMaximum => Op::Maximum,
        Op::ReduceFadd => Op::Fadd,
        Op::ReduceFmul => Op::Fmul,
        _ => return None,
    })
}

impl Legalizer<'_, '_> {
    pub(super) fn lower_reduction(&mut self, inst: &Inst) -> Value {
        let (vector, start) = inst.operands().split_last().expect("a reduction has an operand");
        let (ty, op) = (self.ir.ty(*vector), combining(inst.op).expect("it is a reduction"));
        if self.is_mask(ty) {
            return self.reduce_mask(op, *vector);
        }
        let combine = |own: &mut Self, a: Value, b: Value| {
            own.build(Inst::new(op, own.ir.ty(a), [a, b]).with_promises(inst.promises))
        };
        let (piece_type, mut scalars) = (self.piece_type(ty), Leaves::from(start));
        let is_unordered = start.is_empty() || inst.promises.contains(Promises::MAY_REASSOCIATE);
        let mut done = 0;
        if is_unordered && piece_type.lanes() > 1 && piece_type.lanes() <= ty.lanes() {
            done = ty.lanes() - ty.lanes() % piece_type.lanes();
            let mut whole = self.piece(*vector, 0);
            for position in 1..done / piece_type.lanes() {
                let next = self.piece(*vector, position);
                whole = combine(self, whole, next);
            }
            loop {
                let (own, half) = (self.ir.ty(whole), ty.vector(self.ir.ty(whole).lanes().div_ceil(2)));
                let native = start.is_empty().then(|| self.build_if_native(Inst::new(inst.op, inst.ty, [whole])));
                if let Some(reduced) = native.flatten() {
                    break scalars.push(reduced);
                }
                if half.lanes() == 1 || !self.has_native(op, half, half) {
                    break scalars.extend((0..own.lanes()).map(|index| self.lane_of(whole, index)));
                }
                let (low, high) = (self.half_of(whole, false), self.half_of(whole, true));
                whole = combine(self, low, high);
            }
        }
        scalars.extend((done..ty.lanes()).map(|index| self.lane_of(*vector, index)));
        scalars[1..].iter().fold(scalars[0], |so_far, &next| combine(self, so_far, next))
    }

    fn reduce_mask(&mut self, op: Op, booleans: Value) -> Value {
        if let Some(bits) = (!matches!(op, Op::Add | Op::Xor)).then(|| self.gather_signs(booleans)).flatten() {
            let is_any = matches!(op, Op::Or | Op::Umax | Op::Smin);
            let other = self.number(self.ir.ty(bits), if is_any { 0 } else { -1 });
            return self.icmp(if is_any { IntCondition::Ne } else { IntCondition::Eq }, bits, other);
        }
        let mut mask = self.own_mask(booleans);
        if self.ir.ty(mask).lane_bits() > 32 {
            mask = self.trunc(self.ir.ty(mask).with_lane(Type::I32), mask);
        }
        let reduced = match op {
            Op::Or | Op::Umax | Op::Smin => self.reduce_umax(mask),
            Op::Add | Op::Xor => self.reduce_add(mask),
            _ => self.reduce_umin(mask),
        };
        self.trunc(Type::I1, reduced)
    }
}
