//! Division by a constant, as a multiplication (Granlund and Montgomery, 1994).

use super::Legalizer;
use crate::ir::{Build, Inst, Op, Promises, Type, Value};
use crate::stats::Counter;

/// The least `shift`, and the `multiplier`, for which `n * multiplier >> (bits + shift)` is `n / divisor` for every `n`
/// of `precision` bits. The multiplier may have one bit more than `bits`.
fn reciprocal(divisor: u64, bits: u32, precision: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    let mut shift = divisor.next_power_of_two().ilog2();
    let power = 1u128 << (bits + shift);
    let (mut low, mut high) = (power / divisor, (power + (power >> precision)) / divisor);
    while low / 2 < high / 2 && shift > 0 {
        (low, high, shift) = (low / 2, high / 2, shift - 1);
    }
    (high, shift)
}

/// The inverse of an odd number modulo 2^64, by Newton's iteration.
fn inverse(odd: i64) -> i64 {
    (0..5).fold(odd, |guess, _| guess.wrapping_mul(2i64.wrapping_sub(odd.wrapping_mul(guess))))
}

impl Legalizer<'_, '_> {
    pub(super) fn divide_by_constant(&mut self, inst: &Inst) -> Option<Value> {
        let (ty, dividend, is_signed) = (inst.ty, inst.args[0], matches!(inst.op, Op::Sdiv | Op::Srem));
        let suits = if ty.is_vector() { ty.lane_bits() <= 32 } else { matches!(ty, Type::I32 | Type::I64) };
        let divisor = self.as_number(inst.args[1]).filter(|_| suits)?;
        let magnitude = if is_signed { divisor.unsigned_abs() } else { ty.zero_extend(divisor) };
        if magnitude < 2 || magnitude >> (ty.lane_bits() - 1) != 0 {
            return None;
        }
        // One instruction that divides and one that multiplies back are fewer than this would be, but far slower.
        if !self.cx.apply(Counter::DivideByConstant) {
            return None;
        }
        let quotient = if inst.promises.contains(Promises::EXACT) {
            let zeros = divisor.trailing_zeros();
            let shifted = self.shift(if is_signed { Op::Ashr } else { Op::Lshr }, dividend, zeros);
            self.with_number(Op::Mul, shifted, inverse(divisor >> zeros))
        } else if is_signed {
            let (quotient, zero) = (self.signed_quotient(dividend, magnitude), self.number(ty, 0));
            if divisor < 0 { self.sub(zero, quotient) } else { quotient }
        } else {
            self.unsigned_quotient(dividend, magnitude)
        };
        if matches!(inst.op, Op::Sdiv | Op::Udiv) {
            return Some(quotient);
        }
        let whole = self.with_number(Op::Mul, quotient, divisor);
        Some(self.sub(dividend, whole))
    }

    /// The upper half of a product, shifted right. Where the whole product fits a register, one shift does both.
    fn high_product(&mut self, is_signed: bool, value: Value, multiplier: i64, shift: u32) -> Value {
        let (ty, shift_op) = (self.ir.ty(value), if is_signed { Op::Ashr } else { Op::Lshr });
        if ty == Type::I32 && self.is_held(Type::I64) {
            let wide = self.resize(if is_signed { Op::Sext } else { Op::Zext }, Type::I64, value);
            let factor = if is_signed { ty.sign_extend(multiplier) } else { ty.zero_extend(multiplier) as i64 };
            let product = self.with_number(Op::Mul, wide, factor);
            let high = self.shift(shift_op, product, 32 + shift);
            return self.trunc(ty, high);
        }
        let high = self.with_number(if is_signed { Op::SmulHigh } else { Op::UmulHigh }, value, multiplier);
        self.shift(shift_op, high, shift)
    }

    fn unsigned_quotient(&mut self, dividend: Value, divisor: u64) -> Value {
        let (bits, zeros) = (self.ir.ty(dividend).lane_bits(), divisor.trailing_zeros());
        if divisor.is_power_of_two() {
            return self.shift(Op::Lshr, dividend, zeros);
        }
        let source = self.ir[dividend];
        let precision = if source.op == Op::Zext { self.ir.ty(source.args[0]).lane_bits() } else { bits };
        let (multiplier, shift) = reciprocal(divisor, bits, precision);
        if multiplier >> bits == 0 {
            return self.high_product(false, dividend, multiplier as i64, shift);
        }
        if zeros > 0 {
            let (multiplier, shift) = reciprocal(divisor >> zeros, bits, bits - zeros);
            let reduced = self.shift(Op::Lshr, dividend, zeros);
            return self.high_product(false, reduced, multiplier as i64, shift);
        }
        let high = self.high_product(false, dividend, multiplier as i64, 0);
        let rest = self.sub(dividend, high);
        let half = self.shift(Op::Lshr, rest, 1);
        let sum = self.add(high, half);
        self.shift(Op::Lshr, sum, shift - 1)
    }

    fn signed_quotient(&mut self, dividend: Value, divisor: u64) -> Value {
        let (bits, zeros) = (self.ir.ty(dividend).lane_bits(), divisor.trailing_zeros());
        if divisor.is_power_of_two() {
            let signs = if zeros == 1 { dividend } else { self.shift(Op::Ashr, dividend, bits - 1) };
            let bias = self.shift(Op::Lshr, signs, bits - zeros);
            let biased = self.add(dividend, bias);
            return self.shift(Op::Ashr, biased, zeros);
        }
        let (multiplier, shift) = reciprocal(divisor, bits, bits - 1);
        let floor = if multiplier >> (bits - 1) == 0 {
            self.high_product(true, dividend, multiplier as i64, shift)
        } else {
            let high = self.high_product(true, dividend, multiplier as i64, 0);
            let sum = self.add(high, dividend);
            self.shift(Op::Ashr, sum, shift)
        };
        let is_negative = self.shift(Op::Lshr, dividend, bits - 1);
        self.add(floor, is_negative)
    }
}
