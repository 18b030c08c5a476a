//! What depends on how a float's bits are laid out.

use super::Legalizer;
use crate::ir::{Build, Inst, IntCondition, Op, Type, Value};

/// The bits below the exponent.
pub fn fraction_bits(ty: Type) -> i64 {
    match ty.lane() {
        Type::BF16 => 7,
        Type::F16 => 10,
        Type::F32 => 23,
        Type::F64 => 52,
        Type::F80 => 64,
        _ => 112,
    }
}

pub fn exponent_bias(ty: Type) -> i64 {
    (1 << (i64::from(ty.lane_bits()) - fraction_bits(ty) - 2)) - 1
}

impl Legalizer<'_, '_> {
    /// Infinity, where it is too large.
    pub(super) fn power_of_two(&mut self, ty: Type, exponent: i64) -> Value {
        let fraction = fraction_bits(ty);
        let infinite = 2 * exponent_bias(ty) + 1;
        let leading_one = u128::from(ty.lane() == Type::F80) << 63;
        let bits = ((exponent + infinite / 2).min(infinite) as u128) << fraction | leading_one;
        self.constant_of(ty, |index| (bits >> (8 * index)) as u8)
    }

    /// Each class is a range of magnitudes, with either sign.
    pub(super) fn lower_class_test(&mut self, inst: &Inst) -> Value {
        let ty = self.ir.ty(inst.args[0]);
        let (int, fraction, sign) = (ty.as_int(), fraction_bits(ty), i64::from(ty.lane_bits()) - 1);
        let bits = self.bitcast(int, inst.args[0]);
        let unsigned = self.ones(int, sign);
        let magnitude = self.and(bits, unsigned);
        let after_point = fraction - i64::from(ty.lane() == Type::F80);
        let infinity = self.bit_range(int, after_point, sign);
        let (zero, one, normal) = (self.number(int, 0), self.number(int, 1), self.bit(int, fraction));
        let (signalling, quiet) = (self.add(infinity, one), self.bit_range(int, after_point - 1, sign));
        let starts = [zero, one, normal, infinity, signalling, quiet, self.bit(int, sign)];
        // The bits of the immediate for the positive and the negative floats of each range.
        let classes = [(6, 5), (7, 4), (8, 3), (9, 2), (0, 0), (1, 1)];
        let mut result = self.number(inst.ty, 0);
        for (range, (positive, negative)) in starts.windows(2).zip(classes) {
            let tested = match (inst.imm >> positive & 1, inst.imm >> negative & 1) {
                (0, 0) => continue,
                (1, 1) => magnitude,
                (1, _) => bits,
                _ => self.xor(bits, starts[6]),
            };
            let (offset, length) = (self.sub(tested, range[0]), self.sub(range[1], range[0]));
            let is_in = self.icmp(IntCondition::Ult, offset, length);
            result = self.build(Inst::new(Op::Or, inst.ty, [is_in, result]));
        }
        result
    }
}
