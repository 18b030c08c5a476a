//! Division and conversions of integers that the runtime library has no routine for.

use super::Legalizer;
use super::floats::{exponent_bias, fraction_bits};
use crate::ir::{Build, Inst, IntCondition, Op, Type, Value};

impl Legalizer<'_, '_> {
    pub(super) fn lower_without_runtime(&mut self, inst: &Inst, t: Type, u: Type) -> Option<Value> {
        let words = if self.cx.target.simt.is_some() { 1 } else { 2 };
        let ([a, b, _], widest) = (inst.args, Type::int(words * self.cx.target.pointer_bits));
        let is_wide = |ty: Type| ty.is_int() && ty.bits() > widest.bits();
        let is_signed = matches!(inst.op, Op::Sdiv | Op::Srem | Op::Sitofp | Op::Fptosi);
        Some(match inst.op {
            _ if t == Type::F80 || u == Type::F80 => return None,
            Op::Sdiv | Op::Udiv | Op::Srem | Op::Urem if is_wide(t) => {
                let (dividend, divisor) = if is_signed { (self.abs(a), self.abs(b)) } else { (a, b) };
                let (quotient, remainder) = self.divide_bit_by_bit(dividend, divisor);
                match inst.op {
                    Op::Udiv => quotient,
                    Op::Urem => remainder,
                    Op::Srem => self.with_sign_of(a, remainder),
                    _ => {
                        let signs = self.xor(a, b);
                        self.with_sign_of(signs, quotient)
                    }
                }
            }
            Op::Sitofp | Op::Uitofp if t == Type::BF16 => {
                let nearly = self.int_to_float(Type::F64, Type::I32, a, is_signed);
                self.fptrunc(t, nearly)
            }
            // Rounding needs two bits more than the float keeps.
            Op::Sitofp | Op::Uitofp if is_wide(u) && fraction_bits(t) + 3 <= widest.bits().into() => {
                self.int_to_float(t, widest, a, is_signed)
            }
            Op::Fptosi | Op::Fptoui if is_wide(t) => self.float_to_int(t, a),
            Op::Powi | Op::Ldexp if u.bits() > 32 => {
                let exponent = self.with_number(Op::Smin, b, i32::MAX.into());
                let exponent = self.with_number(Op::Smax, exponent, i32::MIN.into());
                let exponent = self.trunc(Type::I32, exponent);
                self.build(Inst::new(inst.op, t, [a, exponent]))
            }
            _ => return None,
        })
    }

    /// `magnitude`, negated if the integer `signed` is negative.
    fn with_sign_of(&mut self, signed: Value, magnitude: Value) -> Value {
        let sign = self.shift(Op::Ashr, signed, self.ir.ty(signed).bits() - 1);
        let sign = self.resize(Op::Sext, self.ir.ty(magnitude), sign);
        let flipped = self.xor(magnitude, sign);
        self.sub(flipped, sign)
    }

    /// The quotient's bits come in from the right as the dividend's leave on the left.
    fn divide_bit_by_bit(&mut self, dividend: Value, divisor: Value) -> (Value, Value) {
        let ty = self.ir.ty(dividend);
        let start = [dividend, self.number(ty, 0), self.number(Type::I32, ty.bits().into())];
        let [quotient, remainder, _] = self.repeat(start, |own, [bits, remainder, left]| {
            let one = own.number(ty, 1);
            let (remainder, bits) = (own.fshl(remainder, bits, one), own.shl(bits, one));
            let (fits, less) = (own.icmp(IntCondition::Uge, remainder, divisor), own.sub(remainder, divisor));
            let (bit, left, zero) = (own.zext(ty, fits), own.with_number(Op::Add, left, -1), own.number(Type::I32, 0));
            ([own.or(bits, bit), own.select(fits, less, remainder), left], own.icmp(IntCondition::Eq, left, zero))
        });
        (quotient, remainder)
    }

    /// Converts the leading bits that fit `kept`, with the lowest set if any after them is, and scales that.
    fn int_to_float(&mut self, ty: Type, kept: Type, value: Value, is_signed: bool) -> Value {
        let (source, int) = (self.ir.ty(value), ty.as_int());
        let magnitude = if is_signed { self.abs(value) } else { value };
        let (zeros, most) = (self.ctlz(magnitude), self.number(Type::I32, (source.bits() - kept.bits()).into()));
        let zeros = self.trunc(Type::I32, zeros);
        let dropped = self.usub_sat(most, zeros);
        let count = self.zext(source, dropped);
        let leading = self.lshr(magnitude, count);
        let restored = self.shl(leading, count);
        let is_inexact = self.icmp(IntCondition::Ne, restored, magnitude);
        let (leading, sticky) = (self.trunc(kept, leading), self.zext(kept, is_inexact));
        let leading = self.or(leading, sticky);
        let exponent = self.with_number(Op::Add, dropped, exponent_bias(ty));
        let exponent = self.with_number(Op::Umin, exponent, 2 * exponent_bias(ty) + 1);
        let exponent = self.resize(Op::Zext, int, exponent);
        let scale = self.with_number(Op::Shl, exponent, fraction_bits(ty));
        let (leading, scale) = (self.uitofp(ty, leading), self.bitcast(ty, scale));
        let float = self.fmul(leading, scale);
        if !is_signed {
            return float;
        }
        let (zero, negated) = (self.number(source, 0), self.fneg(float));
        let is_negative = self.icmp(IntCondition::Slt, value, zero);
        self.select(is_negative, negated, float)
    }

    /// Shifts the significand into place.
    fn float_to_int(&mut self, ty: Type, float: Value) -> Value {
        let source = self.ir.ty(float);
        let (int, fraction) = (source.as_int(), fraction_bits(source));
        let working = Type::int(ty.bits().max(int.bits()));
        let bits = self.bitcast(int, float);
        let exponent = self.with_number(Op::Lshr, bits, fraction);
        let exponent = self.with_number(Op::And, exponent, 2 * exponent_bias(source) + 1);
        let (exponent, whole) =
            (self.resize(Op::Zext, Type::I32, exponent), self.number(Type::I32, exponent_bias(source) + fraction));
        let (mask, leading_one) = (self.ones(int, fraction), self.bit(int, fraction));
        let significand = self.and(bits, mask);
        let significand = self.or(significand, leading_one);
        let (left, right) = (self.usub_sat(exponent, whole), self.usub_sat(whole, exponent));
        let right = self.with_number(Op::Umin, right, fraction + 1);
        let (left, right) = (self.zext(working, left), self.resize(Op::Zext, int, right));
        let magnitude = self.lshr(significand, right);
        let magnitude = self.resize(Op::Zext, working, magnitude);
        let magnitude = self.shl(magnitude, left);
        let magnitude = self.resize(Op::Trunc, ty, magnitude);
        self.with_sign_of(bits, magnitude)
    }
}
