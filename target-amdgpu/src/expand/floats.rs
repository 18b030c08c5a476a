//! Conversions of 64 bits, and the functions whose instructions are inexact or know no denormals.

use super::{halves, number, with};
use backend_core::ir::{Build, FloatCondition, Inst, Op, Promises, Type, Value};
use backend_core::legalize::Legalizer;
use std::f64::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2};

const WORD: f64 = 4294967296.0;
/// As `is_fpclass` numbers them.
const FINITE: u32 = 0x1f8;
const ZERO_OR_INFINITE: u32 = 0x260;

pub fn single(build: &mut Legalizer, value: f32) -> Value {
    number(build, Type::F32, value.to_bits().into())
}

fn float(build: &mut Legalizer, ty: Type, value: f64) -> Value {
    if ty == Type::F32 { single(build, value as f32) } else { number(build, ty, value.to_bits() as i64) }
}

/// The bare instruction, on singles.
pub fn approximate<const N: usize>(build: &mut Legalizer, op: Op, operands: [Value; N]) -> Value {
    build.build(Inst::new(op, Type::F32, operands).with_promises(Promises::MAY_APPROXIMATE))
}

fn is_below(build: &mut Legalizer, a: Value, limit: f32) -> Value {
    let limit = single(build, limit);
    build.fcmp(FloatCondition::LESS, a, limit)
}

fn either(build: &mut Legalizer, condition: Value, choices: [f32; 2]) -> Value {
    let [then, otherwise] = choices.map(|choice| single(build, choice));
    build.select(condition, then, otherwise)
}

pub fn expand(build: &mut Legalizer, inst: &Inst) -> Option<Value> {
    let (ty, a) = (inst.ty, *inst.operands().first()?);
    let is_signed = matches!(inst.op, Op::Sitofp | Op::Fptosi);
    Some(match (inst.op, ty, build.function().ty(a)) {
        (Op::Sitofp | Op::Uitofp, Type::F64, Type::I64) => {
            let [low, high] = halves(build, a);
            let (low, high) = (build.uitofp(ty, low), build.build(Inst::new(inst.op, ty, [high])));
            let scale = float(build, ty, WORD);
            build.fma(high, scale, low)
        }
        (Op::Sitofp | Op::Uitofp, Type::F32, Type::I64) => long_to_single(build, a, is_signed),
        (Op::Fptosi | Op::Fptoui, Type::I64, Type::F32) => {
            let wide = build.fpext(Type::F64, a);
            build.build(Inst::new(inst.op, ty, [wide]))
        }
        (Op::Fptosi | Op::Fptoui, Type::I64, Type::F64) => {
            let (whole, [down, back]) =
                (build.ftrunc(a), [1.0 / WORD, -WORD].map(|factor| float(build, Type::F64, factor)));
            let high = build.fmul(whole, down);
            let high = build.floor(high);
            let low = build.fma(high, back, whole);
            let (low, high) = (build.fptoui(Type::I32, low), build.build(Inst::new(inst.op, Type::I32, [high])));
            build.join_halves(ty, low, high)
        }
        (Op::Fptrunc, Type::F16, Type::F64) => double_to_half(build, a),
        (Op::Round, Type::F32 | Type::F64, _) => {
            let (whole, [zero, half, one]) = (build.ftrunc(a), [0.0, 0.5, 1.0].map(|value| float(build, ty, value)));
            let rest = build.fsub(a, whole);
            let rest = build.fabs(rest);
            let goes_up = build.fcmp(FloatCondition::GREATER | FloatCondition::EQUAL, rest, half);
            let step = build.select(goes_up, one, zero);
            let step = build.copysign(step, a);
            build.fadd(whole, step)
        }
        (Op::Sqrt, Type::F32, _) => square_root(build, a),
        (Op::Exp2, Type::F32, _) => {
            let is_tiny = is_below(build, a, -126.0);
            let (raise, scale) =
                (either(build, is_tiny, [64.0, 0.0]), either(build, is_tiny, [(1.0 / WORD / WORD) as f32, 1.0]));
            let raised = build.fadd(a, raise);
            let power = approximate(build, Op::Exp2, [raised]);
            build.fmul(power, scale)
        }
        (Op::Exp, Type::F32, _) => power(build, a, LOG2_E),
        (Op::Exp10, Type::F32, _) => power(build, a, LOG2_10),
        (Op::Log2, Type::F32, _) => logarithm(build, a, 1.0),
        (Op::Log, Type::F32, _) => logarithm(build, a, LN_2),
        (Op::Log10, Type::F32, _) => logarithm(build, a, LOG10_2),
        _ => return None,
    })
}

/// Converts the leading word, with its lowest bit set if any after it is.
fn long_to_single(build: &mut Legalizer, value: Value, is_signed: bool) -> Value {
    let magnitude = if is_signed { build.abs(value) } else { value };
    let [_, high] = halves(build, magnitude);
    let zeros = build.ctlz(high);
    let count = build.zext(Type::I64, zeros);
    let raised = build.shl(magnitude, count);
    let [rest, leading] = halves(build, raised);
    let (sticky, width) = (with(build, Op::Umin, rest, 1), number(build, Type::I32, 32));
    let (leading, exponent) = (build.or(leading, sticky), build.sub(width, zeros));
    let rounded = build.uitofp(Type::F32, leading);
    let result = build.ldexp(rounded, exponent);
    if !is_signed {
        return result;
    }
    let [_, sign] = halves(build, value);
    let sign = build.bitcast(Type::F32, sign);
    build.copysign(result, sign)
}

/// Rounding twice is harmless if an inexact first result is the odd one of its two neighbours.
fn double_to_half(build: &mut Legalizer, value: Value) -> Value {
    let near = build.fptrunc(Type::F32, value);
    let (bits, back) = (build.bitcast(Type::I32, near), build.fpext(Type::F64, near));
    let [own, wanted] = [back, value].map(|signed| build.fabs(signed));
    let tests = [FloatCondition::GREATER, FloatCondition::GREATER | FloatCondition::LESS]
        .map(|test| build.fcmp(test, own, wanted));
    let [is_beyond, is_inexact] = tests.map(|holds| build.zext(Type::I32, holds));
    let below = build.sub(bits, is_beyond);
    let odd = build.or(below, is_inexact);
    let odd = build.bitcast(Type::F32, odd);
    build.fptrunc(Type::F16, odd)
}

/// The instruction is within one unit, so the root is its result or a neighbour of that.
fn square_root(build: &mut Legalizer, value: Value) -> Value {
    let is_tiny = is_below(build, value, (1.0 / WORD / WORD / WORD) as f32);
    let (up, down) = (either(build, is_tiny, [WORD as f32, 1.0]), either(build, is_tiny, [1.0 / 65536.0, 1.0]));
    let scaled = build.fmul(value, up);
    let (near, zero) = (approximate(build, Op::Sqrt, [scaled]), single(build, 0.0));
    let (bits, mut root) = (build.bitcast(Type::I32, near), near);
    for (step, test) in [(-1, FloatCondition::LESS | FloatCondition::EQUAL), (1, FloatCondition::GREATER)] {
        let neighbour = with(build, Op::Add, bits, step);
        let neighbour = build.bitcast(Type::F32, neighbour);
        let negated = build.fneg(neighbour);
        let rest = build.fma(negated, near, scaled);
        let is_nearer = build.fcmp(test, rest, zero);
        root = build.select(is_nearer, neighbour, root);
    }
    let (root, is_own_root) = (build.fmul(root, down), build.is_fpclass(ZERO_OR_INFINITE, scaled));
    build.select(is_own_root, scaled, root)
}

/// `value` times `factor`, as a rounded product and what that lacks.
fn long_product(build: &mut Legalizer, value: Value, factor: f64) -> [Value; 2] {
    let [head, tail] = [factor as f32, (factor - f64::from(factor as f32)) as f32].map(|part| single(build, part));
    let product = build.fmul(value, head);
    let negated = build.fneg(product);
    let lost = build.fma(value, head, negated);
    [product, build.fma(value, tail, lost)]
}

/// Two to the power of `value` times `factor`.
fn power(build: &mut Legalizer, value: Value, factor: f64) -> Value {
    let [product, rest] = long_product(build, value, factor);
    let whole = build.roundeven(product);
    let fraction = build.fsub(product, whole);
    let fraction = build.fadd(fraction, rest);
    let (near_one, exponent) = (approximate(build, Op::Exp2, [fraction]), build.fptosi(Type::I32, whole));
    let result = build.ldexp(near_one, exponent);
    let [most, zero, infinity] = [(129.0 / factor) as f32, 0.0, f32::INFINITY].map(|own| single(build, own));
    let (is_tiny, is_huge) =
        (is_below(build, value, (-151.0 / factor) as f32), build.fcmp(FloatCondition::GREATER, value, most));
    let result = build.select(is_tiny, zero, result);
    build.select(is_huge, infinity, result)
}

/// The binary logarithm of `value`, times `factor`.
fn logarithm(build: &mut Legalizer, value: Value, factor: f64) -> Value {
    let is_tiny = is_below(build, value, f32::MIN_POSITIVE);
    let (up, excess) =
        (either(build, is_tiny, [WORD as f32, 1.0]), either(build, is_tiny, [(32.0 * factor) as f32, 0.0]));
    let scaled = build.fmul(value, up);
    let mut result = approximate(build, Op::Log2, [scaled]);
    if factor != 1.0 {
        let ([product, rest], is_finite) = (long_product(build, result, factor), build.is_fpclass(FINITE, result));
        let sum = build.fadd(product, rest);
        result = build.select(is_finite, sum, result);
    }
    build.fsub(result, excess)
}
