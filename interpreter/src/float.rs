//! The operations on floats, rounding to nearest.

use crate::datum::{Lane, ones};
use crate::integer::signed;
use crate::{Result, Stop};
use backend_core::ir::{FloatCondition, Inst, Op, Type};
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round, Status};
use std::cmp::Ordering;

/// Runs `$body` with `$F` standing for the float type `$ty`.
macro_rules! with_float {
    ($ty:expr, $op:expr, $F:ident => $body:expr) => {
        with_float!(@ $ty, $op, $F, $body, F16 Half, BF16 BFloat, F32 Single, F64 Double, F128 Quad)
    };
    (@ $ty:expr, $op:expr, $F:ident, $body:expr, $($name:ident $float:ident),*) => {
        match $ty {
            $(Type::$name => { type $F = $float; $body })*
            _ => Err(Stop::Unsupported($op)),
        }
    };
}

/// One lane of `inst`, whose first operand has lanes of type `from`.
pub fn compute(inst: &Inst, from: Type, lanes: [Lane; 3]) -> Result<Lane> {
    let (op, to) = (inst.op, inst.ty.lane());
    match op {
        Op::Sitofp | Op::Uitofp => with_float!(to, op, F => Ok(lanes[0].exact(from.bits()).map_or(Lane::UNKNOWN, |a| {
            lane(if op == Op::Sitofp { F::from_i128(signed(a, from.bits())) } else { F::from_u128(a) }.value)
        }))),
        Op::Fpext | Op::Fptrunc => with_float!(from, op, F => with_float!(to, op, G => {
            Ok(read::<F>(lanes[0]).map_or(Lane::UNKNOWN, |a| lane::<G>(a.convert(&mut false).value)))
        })),
        _ => with_float!(from, op, F => Ok(arithmetic::<F>(inst, lanes)?.unwrap_or(Lane::UNKNOWN))),
    }
}

/// A NaN that arithmetic gives may have any sign and payload, and may stay signalling, so only its exponent is
/// specified.
fn lane<F: Float>(number: F) -> Lane {
    let exponent = F::INFINITY.to_bits();
    if number.is_nan() { Lane { bits: exponent, known: exponent } } else { Lane::new(number.to_bits(), F::BITS as u32) }
}

/// None unless it is specified, or is a NaN as `lane` leaves one.
fn read<F: Float>(own: Lane) -> Option<F> {
    let is_nan = own.low(F::BITS as u32 - 1) == lane(F::NAN);
    own.exact(F::BITS as u32).map(F::from_bits).or(is_nan.then_some(F::NAN))
}

fn arithmetic<F: Float + FloatConvert<Double>>(inst: &Inst, lanes: [Lane; 3]) -> Result<Option<Lane>>
where
    Double: FloatConvert<F>,
{
    let (op, sign, width) = (inst.op, 1 << (F::BITS - 1), inst.ty.lane_bits());
    let [own, other, _] = lanes;
    match op {
        Op::Fneg => return Ok(Some(Lane { bits: own.bits ^ sign & own.known, ..own })),
        Op::Fabs => return Ok(Some(Lane { bits: own.bits & !sign, known: own.known | sign })),
        Op::Copysign => {
            return Ok(Some(Lane {
                bits: own.bits & !sign | other.bits & sign,
                known: own.known & !sign | other.known & sign,
            }));
        }
        _ => {}
    }
    let operand = |index| if index < op.arity() { read::<F>(lanes[index]) } else { Some(F::ZERO) };
    let (Some(a), Some(b), Some(c)) = (operand(0), operand(1), operand(2)) else { return Ok(None) };
    let rounded = |how| a.round_to_integral(how).value;
    let in_range = |is_signed, how| Ok(to_int(rounded(how), is_signed, width).ok());
    let extreme = |is_least: bool| {
        let a_is_less = if a == b { a.is_negative() } else { a < b };
        if a_is_less == is_least { a } else { b }
    };
    Ok(Some(lane(match op {
        Op::Fadd => (a + b).value,
        Op::Fsub => (a - b).value,
        Op::Fmul => (a * b).value,
        Op::Fdiv => (a / b).value,
        Op::Frem => a.c_fmod(b).value,
        Op::Fma => a.mul_add(b, c).value,
        Op::Fmuladd => {
            return Ok(
                (lane(a.mul_add(b, c).value) == lane(((a * b).value + c).value)).then(|| lane(a.mul_add(b, c).value))
            );
        }
        // A double has more than twice the precision of the narrower types, so rounding twice is harmless.
        Op::Sqrt if F::BITS <= 64 => {
            let wide: Double = a.convert(&mut false).value;
            Double::from_bits(f64::from_bits(wide.to_bits() as u64).sqrt().to_bits().into()).convert(&mut false).value
        }
        Op::Minnum | Op::Maxnum if a.is_signaling() || b.is_signaling() => return Ok(None),
        Op::Minnum | Op::Maxnum if a == b => return Ok(Some(lane(a).either(lane(b)))),
        Op::Minimum | Op::Maximum if a.is_nan() || b.is_nan() => F::NAN,
        Op::Minnum | Op::Maxnum | Op::Minimumnum | Op::Maximumnum if a.is_nan() => b,
        Op::Minnum | Op::Maxnum | Op::Minimumnum | Op::Maximumnum if b.is_nan() => a,
        Op::Minnum | Op::Minimum | Op::Minimumnum => extreme(true),
        Op::Maxnum | Op::Maximum | Op::Maximumnum => extreme(false),
        Op::Floor => rounded(Round::TowardNegative),
        Op::Ceil => rounded(Round::TowardPositive),
        Op::Ftrunc => rounded(Round::TowardZero),
        Op::Round => rounded(Round::NearestTiesToAway),
        Op::Roundeven | Op::Rint | Op::Nearbyint => rounded(Round::NearestTiesToEven),
        Op::Canonical => a,
        Op::Fptosi | Op::Fptoui => return in_range(op == Op::Fptosi, Round::TowardZero),
        Op::Lround => return in_range(true, Round::NearestTiesToAway),
        Op::Lrint => return in_range(true, Round::NearestTiesToEven),
        Op::FptosiSat | Op::FptouiSat => {
            return Ok(Some(
                to_int(rounded(Round::TowardZero), op == Op::FptosiSat, width).unwrap_or_else(|nearest| nearest),
            ));
        }
        Op::Fcmp => {
            let outcome = match a.partial_cmp(&b) {
                Some(Ordering::Less) => FloatCondition::LESS,
                Some(Ordering::Equal) => FloatCondition::EQUAL,
                Some(Ordering::Greater) => FloatCondition::GREATER,
                None => FloatCondition::UNORDERED,
            };
            return Ok(Some(Lane::new((inst.imm & outcome.bits() != 0).into(), 1)));
        }
        Op::IsFpclass if own.known != ones(F::BITS as u32) => return Ok(None),
        Op::IsFpclass => return Ok(Some(Lane::new((inst.imm >> class(a)).into(), 1))),
        _ => return Err(Stop::Unsupported(op)),
    })))
}

/// A whole number as an integer. The error is the nearest one that there is, or 0 for NaN.
fn to_int<F: Float>(whole: F, is_signed: bool, width: u32) -> std::result::Result<Lane, Lane> {
    let most = ones(width - u32::from(is_signed));
    let limit = if whole.is_negative() { if is_signed { most + 1 } else { 0 } } else { most };
    let magnitude = whole.abs().to_u128(128);
    let signed =
        |magnitude: u128| Lane::new(if whole.is_negative() { magnitude.wrapping_neg() } else { magnitude }, width);
    let fits = !magnitude.status.contains(Status::INVALID_OP) && magnitude.value <= limit;
    if fits { Ok(signed(magnitude.value)) } else { Err(signed(if whole.is_nan() { 0 } else { limit })) }
}

/// Its bit among those of `llvm.is.fpclass`.
fn class<F: Float>(a: F) -> u32 {
    let from_zero = u32::from(!a.is_zero()) + u32::from(a.is_normal()) + 2 * u32::from(a.is_infinite());
    match (a.is_nan(), a.is_negative()) {
        (true, _) => u32::from(!a.is_signaling()),
        (_, true) => 5 - from_zero,
        (_, false) => 6 + from_zero,
    }
}
