//! What an instruction comes to without being run.

use super::{Function, Inst, Op, Type, Value};

impl Function {
    /// A constant or an existing value that equals `inst`, if its operands make that plain.
    pub fn fold(&mut self, inst: &Inst) -> Option<Value> {
        let (ty, [a, b, c]) = (inst.ty, inst.args);
        if !ty.is_scalar_int() {
            return None;
        }
        match inst.op {
            Op::Trunc | Op::Zext | Op::Sext | Op::Anyext => self.fold_resize(inst),
            Op::Select => {
                self.as_const(a).map(|condition| if condition != 0 { b } else { c }).or((b == c).then_some(b))
            }
            Op::Icmp => {
                let holds = inst.int_condition().holds(self.as_const(a)?, self.as_const(b)?);
                Some(self.constant(ty, holds.into()))
            }
            op if op.arity() == 2 && self.ty(a) == ty => match (self.as_const(a), self.as_const(b)) {
                (Some(left), Some(right)) => compute(op, ty, left, right).map(|bits| self.constant(ty, bits)),
                (Some(0), _) if matches!(op, Op::Shl | Op::Lshr | Op::Ashr) => Some(a),
                (_, Some(right)) => match (op, right) {
                    (Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::Lshr | Op::Ashr, 0) => Some(a),
                    (Op::And, -1) | (Op::Mul | Op::Udiv | Op::Sdiv, 1) => Some(a),
                    (Op::And | Op::Mul | Op::UmulHigh | Op::SmulHigh, 0) | (Op::Or, -1) => Some(b),
                    _ => None,
                },
                _ => None,
            },
            _ => None,
        }
    }

    /// How many low bits of an integer may be set, as far as a few steps of its computation show.
    pub fn significant_bits(&self, value: Value) -> u32 {
        self.bits_within(value, 6)
    }

    fn bits_within(&self, value: Value, depth: u32) -> u32 {
        let inst = &self[value];
        let (all, of) = (inst.ty.bits(), |index: usize| self.bits_within(inst.args[index], depth - 1));
        let count = || self.as_const(inst.args[1]).and_then(|count| u8::try_from(count).ok()).map(u32::from);
        all.min(match inst.op {
            Op::Const => 64 - inst.ty.zero_extend(inst.bits()).leading_zeros(),
            _ if depth == 0 => all,
            Op::Copy | Op::Zext | Op::Trunc | Op::Udiv => of(0),
            Op::Sext => Some(of(0)).filter(|&bits| bits < self.ty(inst.args[0]).bits()).unwrap_or(all),
            Op::And | Op::Umin | Op::Urem => of(1).min(of(0)),
            Op::Or | Op::Xor | Op::Umax => of(1).max(of(0)),
            Op::Select => of(1).max(of(2)),
            Op::Add => of(1).max(of(0)) + 1,
            Op::Mul => of(1) + of(0),
            Op::Shl => count().map_or(all, |count| of(0) + count),
            Op::Lshr => of(0).saturating_sub(count().unwrap_or(0)),
            _ => all,
        })
    }

    fn fold_resize(&mut self, inst: &Inst) -> Option<Value> {
        let source = self[inst.args[0]];
        match (inst.op, source.op) {
            (Op::Zext, Op::Const) if inst.ty.bits() <= 64 => {
                Some(self.constant(inst.ty, source.ty.zero_extend(source.bits()) as i64))
            }
            (_, Op::Const) if inst.ty.bits() <= 64 => Some(self.constant(inst.ty, source.bits())),
            (Op::Anyext, Op::Trunc) | (Op::Trunc, Op::Zext | Op::Sext | Op::Anyext) => {
                Some(source.args[0]).filter(|&original| self.ty(original) == inst.ty)
            }
            _ => None,
        }
    }
}

fn compute(op: Op, ty: Type, a: i64, b: i64) -> Option<i64> {
    let (left, right) = (ty.zero_extend(a), ty.zero_extend(b));
    let count = (right < ty.bits().into()).then_some(right);
    Some(match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a << count?,
        Op::Lshr => (left >> count?) as i64,
        Op::Ashr => a >> count?,
        Op::Udiv => left.checked_div(right)? as i64,
        Op::Urem => left.checked_rem(right)? as i64,
        Op::Sdiv => a.checked_div(b)?,
        Op::Srem => a.checked_rem(b)?,
        _ => return None,
    })
}
