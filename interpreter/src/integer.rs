//! The operations on integers whose bits are all specified.

use crate::datum::ones;
use crate::{Result, Stop};
use backend_core::ir::{IntCondition, Op};

pub fn signed(bits: u128, width: u32) -> i128 {
    (bits << (128 - width)) as i128 >> (128 - width)
}

/// The upper half of the unsigned product.
fn high_product(a: u128, b: u128, width: u32) -> u128 {
    let (low, high) = a.carrying_mul(b, 0);
    low.checked_shr(width).unwrap_or(0) | high << (128 - width)
}

pub fn compare(condition: IntCondition, a: u128, b: u128, width: u32) -> bool {
    use IntCondition::*;
    let order =
        if matches!(condition, Slt | Sge | Sgt | Sle) { signed(a, width).cmp(&signed(b, width)) } else { a.cmp(&b) };
    match condition {
        Eq => order.is_eq(),
        Ne => order.is_ne(),
        Slt | Ult => order.is_lt(),
        Sge | Uge => order.is_ge(),
        Sgt | Ugt => order.is_gt(),
        Sle | Ule => order.is_le(),
    }
}

/// None where the result is unspecified. Its bits above `width` are junk.
pub fn compute(op: Op, [a, b, c]: [u128; 3], width: u32) -> Result<Option<u128>> {
    let (sa, sb, all) = (signed(a, width), signed(b, width), ones(width));
    let most = (all >> 1) as i128;
    let fits = |exact: Option<i128>| exact.filter(|exact| (!most..=most).contains(exact));
    let fits_unsigned = |exact: Option<u128>| exact.filter(|&exact| exact <= all);
    let limit = if sa < 0 { !most } else { most };
    let (count, turn) = (b as u32, (c % u128::from(width)) as u32);
    Ok(Some(match op {
        Op::Shl | Op::Lshr | Op::Ashr | Op::SshlSat | Op::UshlSat if b >= width.into() => return Ok(None),
        Op::Sdiv | Op::Srem if fits(sa.checked_div(sb)).is_none() => return Err(Stop::Undefined),
        Op::Udiv | Op::Urem if b == 0 => return Err(Stop::Undefined),
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::UmulHigh => high_product(a, b, width),
        Op::SmulHigh => {
            high_product(a, b, width).wrapping_sub(if sa < 0 { b } else { 0 }).wrapping_sub(if sb < 0 { a } else { 0 })
        }
        Op::Sdiv => (sa / sb) as u128,
        Op::Srem => (sa % sb) as u128,
        Op::Udiv => a / b,
        Op::Urem => a % b,
        Op::Shl => a << count,
        Op::Lshr => a >> count,
        Op::Ashr => (sa >> count) as u128,
        Op::Fshl => a << turn | b.checked_shr(width - turn).unwrap_or(0),
        Op::Fshr => a.checked_shl(width - turn).unwrap_or(0) | b >> turn,
        Op::Smin => sa.min(sb) as u128,
        Op::Smax => sa.max(sb) as u128,
        Op::Umin => a.min(b),
        Op::Umax => a.max(b),
        Op::Abs => sa.unsigned_abs(),
        Op::Ctpop => a.count_ones().into(),
        Op::Ctlz => (a.leading_zeros() - (128 - width)).into(),
        Op::Cttz => a.trailing_zeros().min(width).into(),
        Op::Bswap if width.is_multiple_of(8) => a.swap_bytes() >> (128 - width),
        Op::Bitreverse => a.reverse_bits() >> (128 - width),
        Op::SaddSat => fits(sa.checked_add(sb)).unwrap_or(limit) as u128,
        Op::SsubSat => fits(sa.checked_sub(sb)).unwrap_or(limit) as u128,
        Op::UaddSat => fits_unsigned(a.checked_add(b)).unwrap_or(all),
        Op::UsubSat => a.saturating_sub(b),
        Op::SshlSat if signed(a << count, width) >> count != sa => limit as u128,
        Op::UshlSat if (a << count & all) >> count != a => all,
        Op::SshlSat | Op::UshlSat => a << count,
        Op::SaddOverflows => fits(sa.checked_add(sb)).is_none().into(),
        Op::SsubOverflows => fits(sa.checked_sub(sb)).is_none().into(),
        Op::SmulOverflows => fits(sa.checked_mul(sb)).is_none().into(),
        Op::UaddOverflows => fits_unsigned(a.checked_add(b)).is_none().into(),
        Op::UmulOverflows => fits_unsigned(a.checked_mul(b)).is_none().into(),
        Op::Sext => sa as u128,
        _ => return Err(Stop::Unsupported(op)),
    }))
}
