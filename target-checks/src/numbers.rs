//! Numbers at the edges where mistakes show, and random ones.

use backend_core::ir::{Function, Type};
use fastrand::Rng;

fn ones(count: u32) -> u128 {
    u128::MAX.checked_shr(128 - count).unwrap_or(0)
}

/// The bits of a scalar. Some are next to one of the `earlier` ones, or its complement.
pub fn scalar(random: &mut Rng, ty: Type, earlier: &[u128]) -> u128 {
    let width = ty.lane_bits().min(128);
    let bits = match random.choice(earlier).filter(|_| random.u8(..4) == 0) {
        Some(&other) => [
            other,
            other,
            !other,
            other.wrapping_neg(),
            other.wrapping_add(1),
            other.wrapping_sub(1),
            u128::from(width).wrapping_sub(other),
        ][random.usize(..7)],
        None if ty.is_float() => float(random, ty.lane()),
        None => integer(random, width),
    };
    bits & ones(width)
}

fn integer(random: &mut Rng, width: u32) -> u128 {
    let (place, length) = (random.u32(..width), random.u32(1..=width));
    let magnitude = match random.u8(..12) {
        0 => random.u128(..3),
        1 => random.u128(..9),
        2 | 3 => random.u128(..=u128::from(width) + 1),
        4 => (1u128 << place).wrapping_add(random.u128(..3)).wrapping_sub(1),
        5 => ones([8, 16, 32, width - 1, length][random.usize(..5)]),
        6 => ones(length) << place,
        7 => random.u128(..) & ones(length.min(13)),
        8 => (random.u128(..) & ones(length.min(20))) << [1, 2, 3, 4, 12, 16, place][random.usize(..7)],
        9 => {
            let element = 2 << random.u32(..5);
            (u128::MAX / ones(element) * (ones(length % element) << (place % element) & ones(element)))
                ^ (random.u128(..2) * random.u128(..1 << 16)) << (place & !15)
        }
        10 => random.u128(..) & ones(length),
        _ => random.u128(..),
    };
    match random.u8(..8) {
        0 => !magnitude,
        1 => magnitude.wrapping_neg(),
        _ => magnitude,
    }
}

fn float(random: &mut Rng, ty: Type) -> u128 {
    let fraction_bits = match ty {
        Type::F16 => 10,
        Type::BF16 => 7,
        Type::F32 => 23,
        Type::F64 => 52,
        _ => ty.bits() - 16,
    };
    let most = ones(ty.bits() - 1 - fraction_bits);
    let exponent = match random.u8(..8) {
        0 => 0,
        1 => most,
        2 => random.u128(..=most),
        3 => (most / 2 + [7, 15, 23, 31, 52, 63, 127][random.usize(..7)] + random.u128(..3) - 1).min(most),
        _ => most / 2 + random.u128(..8) - 3,
    };
    let fraction = match random.u8(..6) {
        0 | 1 => 0,
        2 => random.u128(..16) << (fraction_bits - 4),
        3 => integer(random, fraction_bits),
        _ => random.u128(..),
    };
    random.u128(..2) << (ty.bits() - 1) | exponent << fraction_bits | fraction & ones(fraction_bits)
}

/// A shuffle's mask, mostly of the regular kinds that processors have instructions for.
pub fn mask(random: &mut Rng, lanes: u32, source_lanes: u32) -> Vec<u32> {
    // Neighbouring lanes may move together, as those of a wider type.
    let group = if random.bool() { 1 } else { 1 << random.u32(..=(lanes | source_lanes).trailing_zeros()) };
    let groups = mask_of_groups(random, lanes / group, source_lanes / group);
    let lane = |index: u32| {
        if random.u8(..32) == 0 { Function::ANY_LANE } else { groups[(index / group) as usize] * group + index % group }
    };
    (0..lanes).map(lane).collect()
}

fn mask_of_groups(random: &mut Rng, lanes: u32, source_lanes: u32) -> Vec<u32> {
    let (kind, start, odd, block) =
        (random.u8(..9), random.u32(..2 * source_lanes), random.u32(..2), 2 << random.u32(..4));
    let (range, changed) = (source_lanes << u32::from(random.u8(..4) != 0), random.u32(..lanes));
    let lane = |index: u32| {
        let lane = match kind {
            0 => start,
            1 => start + index,
            2 => odd * lanes + index,
            3 => 2 * index + odd,
            4 => index / 2 + odd * lanes / 2 + index % 2 * source_lanes,
            5 => (index & !1) + odd + index % 2 * source_lanes,
            6 => index ^ (block - 1),
            7 => {
                if index == changed {
                    start
                } else {
                    index + odd * source_lanes
                }
            }
            _ => random.u32(..),
        };
        lane % range
    };
    (0..lanes).map(lane).collect()
}

/// Little-endian bytes as a number.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().rev().fold("0x".to_owned(), |text, byte| text + &format!("{byte:02x}"))
}
