//! The description's primitives. A float is passed as the bits of a double.
//!
//! A sum, product, quotient or root of narrower floats comes out right when it is rounded twice. The hardware only
//! approximates reciprocals, roots and the transcendental functions; here they are as exact as the host's.

use crate::tables::Inputs;
use rustc_apfloat::ieee::{Double, Half};
use rustc_apfloat::{Float, FloatConvert, Round};

/// The fraction of 2/π, from its highest bit down.
const TWO_OVER_PI: [u64; 20] = [
    0xa2f9836e4e441529,
    0xfc2757d1f534ddc0,
    0xdb6295993c439041,
    0xfe5163abdebbc561,
    0xb7246e3a424dd2e0,
    0x06492eea09d1921c,
    0xfe1deb1cb129a73e,
    0xe88235f52ebb4484,
    0xe99c7026b45f7e41,
    0x3991d639835339f4,
    0x9c845f8bbdf9283b,
    0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f,
    0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea,
    0x6bfb5fb11f8d5d08,
    0x56033046fc7b6bab,
    0xf0cfbc209af4361d,
];

fn double(bits: i64) -> f64 {
    f64::from_bits(bits as u64)
}

fn bits(value: f64) -> i64 {
    value.to_bits() as i64
}

fn fraction_bits(width: u32) -> u32 {
    match width {
        16 => 10,
        32 => 23,
        _ => 52,
    }
}

fn bias(width: u32) -> i64 {
    (1 << (width - fraction_bits(width) - 2)) - 1
}

pub fn widen(value: u64, width: u32) -> i64 {
    match width {
        16 => FloatConvert::<Double>::convert(Half::from_bits(value.into()), &mut false).value.to_bits() as i64,
        32 => bits(f32::from_bits(value as u32).into()),
        _ => value as i64,
    }
}

pub fn narrow(value: i64, width: u32) -> u64 {
    match width {
        16 => to_half(value, Round::NearestTiesToEven),
        32 => (double(value) as f32).to_bits().into(),
        _ => value as u64,
    }
}

fn to_half(value: i64, round: Round) -> u64 {
    FloatConvert::<Half>::convert_r(Double::from_bits((value as u64).into()), round, &mut false).value.to_bits() as u64
}

/// A denormal becomes a zero of its sign.
pub fn flush(value: u64, width: u32) -> u64 {
    let sign = value & 1 << (width - 1);
    if (value ^ sign) >> fraction_bits(width) == 0 { sign } else { value }
}

/// Between 0 and 1. A NaN becomes 0.
pub fn clamp(value: i64) -> i64 {
    if double(value) > 0.0 { bits(double(value).min(1.0)) } else { 0 }
}

impl Inputs {
    pub fn reversed(&self, n: i64, width: i64) -> i64 {
        ((n as u64).reverse_bits() >> (64 - width)) as i64
    }

    pub fn float(&self, n: i64) -> i64 {
        bits(n as f64)
    }

    pub fn truncated(&self, a: i64) -> i64 {
        double(a) as i64
    }

    pub fn fadd(&self, a: i64, b: i64) -> i64 {
        bits(double(a) + double(b))
    }

    pub fn fmul(&self, a: i64, b: i64) -> i64 {
        bits(double(a) * double(b))
    }

    pub fn fdiv(&self, a: i64, b: i64) -> i64 {
        bits(double(a) / double(b))
    }

    /// An inexact result for a narrower type is made odd, so that rounding it again does no harm.
    pub fn fma(&self, a: i64, b: i64, c: i64) -> i64 {
        if self.float_bits == 64 {
            return bits(double(a).mul_add(double(b), double(c)));
        }
        let (product, addend) = (double(a) * double(b), double(c));
        let sum = product + addend;
        let share = sum - product;
        let error = (product - (sum - share)) + (addend - share);
        match sum.is_finite() && error != 0.0 && bits(sum) & 1 == 0 {
            true => bits(if error > 0.0 { sum.next_up() } else { sum.next_down() }),
            false => bits(sum),
        }
    }

    pub fn sqrt(&self, a: i64) -> i64 {
        bits(double(a).sqrt())
    }

    pub fn ldexp(&self, a: i64, n: i64) -> i64 {
        Double::from_bits((a as u64).into()).scalbn(n.clamp(-4096, 4096) as i32).to_bits() as i64
    }

    /// As `frexp` gives it: 0 for a zero, an infinity or a NaN.
    pub fn exponent(&self, a: i64) -> i64 {
        let value = Double::from_bits((a as u64).into());
        if value.is_finite_non_zero() { i64::from(value.ilogb()) + 1 } else { 0 }
    }

    pub fn floor(&self, a: i64) -> i64 {
        bits(double(a).floor())
    }

    pub fn round_even(&self, a: i64) -> i64 {
        bits(double(a).round_ties_even())
    }

    /// Always below 1.
    pub fn fract(&self, a: i64) -> i64 {
        let most = double(widen(narrow(bits(1.0), self.float_bits) - 1, self.float_bits));
        bits((double(a) - double(a).floor()).clamp(0.0, most))
    }

    pub fn exp2(&self, a: i64) -> i64 {
        bits(double(a).exp2())
    }

    pub fn log2(&self, a: i64) -> i64 {
        bits(double(a).log2())
    }

    pub fn sine_of_turns(&self, a: i64) -> i64 {
        bits((double(a) % 1.0 * std::f64::consts::TAU).sin())
    }

    /// 1 if less, 2 if equal, 4 if greater, 8 if unordered.
    pub fn float_order(&self, a: i64, b: i64) -> i64 {
        double(a).partial_cmp(&double(b)).map_or(8, |order| 1 << (order as i64 + 1))
    }

    /// Rounded to the result's type, with no denormal.
    pub fn flushed(&self, a: i64) -> i64 {
        widen(flush(narrow(a, self.float_bits), self.float_bits), self.float_bits)
    }

    pub fn half_toward_zero(&self, a: i64) -> i64 {
        to_half(a, Round::TowardZero) as i64
    }

    /// The `n`th group of 53 bits of 2/π that matters to the product with `a`.
    pub fn part_of_two_over_pi(&self, a: i64, n: i64) -> i64 {
        let biased = a >> 52 & 0x7ff;
        let skipped = 53 * n + (biased - 1077).max(0);
        let word = |index: i64| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
        let group = (word(skipped / 64) << 64 | word(skipped / 64 + 1)) << (skipped % 64) >> (128 - 53);
        self.ldexp(bits(group as f64), -53 - skipped + if biased >= 1968 { 128 } else { 0 })
    }

    /// The powers of two that keep the steps of a division clear of overflow and of denormals: the denominator's, and
    /// the numerator's.
    fn division_scales(&self, denominator: i64, numerator: i64) -> (i64, i64) {
        let (bias, step) = (bias(self.float_bits), if self.float_bits == 64 { 128 } else { 64 });
        let biased = |value| (self.exponent(value) + bias - 1).max(0);
        let (below, above) = (biased(denominator), biased(numerator));
        let least_normal = double(self.ldexp(bits(1.0), 1 - bias));
        let has_tiny_inverse = (1.0 / double(denominator)).abs() < least_normal;
        let is_tiny = (double(numerator) / double(denominator)).abs() < least_normal;
        match () {
            _ if above - below >= (bias + 1) * 3 / 4 => (step, 0),
            _ if below == 0 => (step, step),
            _ if has_tiny_inverse && is_tiny => (-step, 0),
            _ if has_tiny_inverse => (-step, -step),
            _ if is_tiny => (0, step),
            _ if above <= i64::from(fraction_bits(self.float_bits) + self.float_bits / 64) => (step, step),
            _ => (0, 0),
        }
    }

    /// `a` is the denominator `b` or the numerator `c`.
    pub fn scaled_for_division(&self, a: i64, b: i64, c: i64) -> i64 {
        let (below, above) = self.division_scales(b, c);
        if double(b) == 0.0 || double(c) == 0.0 {
            bits(f64::NAN)
        } else {
            self.ldexp(a, if a == b { below } else { above })
        }
    }

    pub fn scales_quotient(&self, b: i64, c: i64) -> i64 {
        let (below, above) = self.division_scales(b, c);
        i64::from(below != above && double(b) != 0.0 && double(c) != 0.0)
    }

    /// Undoes those scales. A denormal double is rounded twice here, and once by the hardware.
    pub fn scaled_fma(&self, a: i64, b: i64, c: i64, scales: i64) -> i64 {
        let step = if self.float_bits == 64 { 128 } else { 64 };
        self.ldexp(self.fma(a, b, c), scales * if double(c).abs() >= 2.0 { step } else { -step })
    }

    /// The quotient `a` of `c` by `b`, with its special cases.
    pub fn fixed_quotient(&self, a: i64, b: i64, c: i64) -> i64 {
        let (plain, is_ordinary) = (double(c) / double(b), |value| double(value).is_finite() && double(value) != 0.0);
        let gap =
            self.exponent(c) - self.exponent(b) + bias(self.float_bits) + i64::from(fraction_bits(self.float_bits));
        bits(match () {
            _ if !is_ordinary(b) || !is_ordinary(c) => plain,
            _ if gap < 0 => 0f64.copysign(plain),
            _ if double(a).is_nan() => f64::INFINITY.copysign(plain),
            _ => double(a).copysign(plain),
        })
    }
}
