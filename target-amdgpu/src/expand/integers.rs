//! Division, and what 64 bits do as two words.

use super::floats::{approximate, single};
use super::{halves, number, with};
use backend_core::ir::{Build, Inst, IntCondition, Op, Type, Value};
use backend_core::legalize::Legalizer;

pub fn expand(build: &mut Legalizer, inst: &Inst) -> Option<Value> {
    let (ty, [a, b, _]) = (inst.ty, inst.args);
    Some(match (inst.op, ty) {
        (Op::Udiv | Op::Urem | Op::Sdiv | Op::Srem, _) if ty.bits() < 32 => {
            let extension = if matches!(inst.op, Op::Sdiv | Op::Srem) { Op::Sext } else { Op::Zext };
            let operands = [a, b].map(|narrow| build.build(Inst::new(extension, Type::I32, [narrow])));
            let wide = build.build(Inst::new(inst.op, Type::I32, operands));
            build.trunc(ty, wide)
        }
        (Op::Udiv | Op::Urem, Type::I32 | Type::I64) => divide(build, a, b)[usize::from(inst.op == Op::Urem)],
        (Op::Sdiv | Op::Srem, Type::I32 | Type::I64) => {
            let (dividend, divisor) = (build.abs(a), build.abs(b));
            let magnitude = divide(build, dividend, divisor)[usize::from(inst.op == Op::Srem)];
            let signed = if inst.op == Op::Srem { a } else { build.xor(a, b) };
            let sign = with(build, Op::Ashr, signed, (ty.bits() - 1).into());
            let flipped = build.xor(magnitude, sign);
            build.sub(flipped, sign)
        }
        (Op::Ctpop, Type::I64) => {
            let [low, high] = halves(build, a).map(|half| build.ctpop(half));
            let count = build.add(low, high);
            build.zext(ty, count)
        }
        (Op::Ctlz | Op::Cttz, Type::I64) => {
            let [low, high] = halves(build, a);
            let [first, second] = if inst.op == Op::Ctlz { [high, low] } else { [low, high] };
            let [near, far] = [first, second].map(|half| build.build(Inst::new(inst.op, Type::I32, [half])));
            let (far, zero) = (with(build, Op::Add, far, 32), number(build, Type::I32, 0));
            let is_far = build.icmp(IntCondition::Eq, first, zero);
            let count = build.select(is_far, far, near);
            build.zext(ty, count)
        }
        (Op::Bswap | Op::Bitreverse, Type::I64) => {
            let [low, high] = halves(build, a).map(|half| build.build(Inst::new(inst.op, Type::I32, [half])));
            build.join_halves(ty, high, low)
        }
        _ => return None,
    })
}

/// The quotient and the remainder. A reciprocal that is never too large is refined by Newton's method, after which the
/// quotient is at most two short (Rodeheffer, 2008).
fn divide(build: &mut Legalizer, dividend: Value, divisor: Value) -> [Value; 2] {
    let ty = build.function().ty(divisor);
    let (zero, mut inverse) = (number(build, ty, 0), reciprocal(build, divisor));
    let negated = build.sub(zero, divisor);
    for _ in 0..ty.bits() / 32 {
        let error = build.mul(negated, inverse);
        let step = build.umul_high(inverse, error);
        inverse = build.add(inverse, step);
    }
    let mut quotient = build.umul_high(dividend, inverse);
    let product = build.mul(quotient, divisor);
    let mut remainder = build.sub(dividend, product);
    for _ in 0..2 {
        let is_short = build.icmp(IntCondition::Uge, remainder, divisor);
        let (more, less) = (with(build, Op::Add, quotient, 1), build.sub(remainder, divisor));
        (quotient, remainder) = (build.select(is_short, more, quotient), build.select(is_short, less, remainder));
    }
    [quotient, remainder]
}

/// A little less than two to the power of its width, over `divisor`.
fn reciprocal(build: &mut Legalizer, divisor: Value) -> Value {
    const WORD: f32 = 4294967296.0;
    let scaled_inverse = |build: &mut Legalizer, float, scale| {
        let (one, scale) = (single(build, 1.0), single(build, scale));
        let inverse = approximate(build, Op::Fdiv, [one, float]);
        build.fmul(inverse, scale)
    };
    if build.function().ty(divisor) == Type::I32 {
        let float = build.uitofp(Type::F32, divisor);
        let scaled = scaled_inverse(build, float, WORD - 512.0);
        return build.fptoui(Type::I32, scaled);
    }
    let [low, high] = halves(build, divisor).map(|half| build.uitofp(Type::F32, half));
    let [up, down, back] = [WORD, 1.0 / WORD, -WORD].map(|factor| single(build, factor));
    let float = build.fma(high, up, low);
    let scaled = scaled_inverse(build, float, (WORD - 1024.0) * WORD);
    let high = build.fmul(scaled, down);
    let high = build.ftrunc(high);
    let low = build.fma(high, back, scaled);
    let [low, high] = [low, high].map(|half| build.fptoui(Type::I32, half));
    build.join_halves(Type::I64, low, high)
}
