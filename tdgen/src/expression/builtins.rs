// The arithmetic of descriptions: 64 bits, wrapping, and defined for every operand. tdgen runs these to fold constants,
// and copies them into what it generates.

pub fn plus(a: i64, b: i64) -> i64 {
    a.wrapping_add(b)
}

pub fn minus(a: i64, b: i64) -> i64 {
    a.wrapping_sub(b)
}

pub fn times(a: i64, b: i64) -> i64 {
    a.wrapping_mul(b)
}

pub fn quotient(a: i64, b: i64) -> i64 {
    a.checked_div(b).unwrap_or(0)
}

pub fn remainder(a: i64, b: i64) -> i64 {
    a.checked_rem(b).unwrap_or(0)
}

pub fn shift_left(a: i64, by: i64) -> i64 {
    if (0..64).contains(&by) { a << by } else { 0 }
}

pub fn shift_signed(a: i64, by: i64) -> i64 {
    a >> (by as u64).min(63)
}

pub fn shift_right(a: i64, by: i64) -> i64 {
    if (0..64).contains(&by) { (a as u64 >> by) as i64 } else { 0 }
}

pub fn rotate_right(a: i64, by: i64) -> i64 {
    a.rotate_right(by as u32 & 63)
}

pub fn low(a: i64, bits: i64) -> i64 {
    a & !shift_left(-1, bits.max(0))
}

pub fn signed(a: i64, bits: i64) -> i64 {
    shift_signed(shift_left(a, minus(64, bits)), minus(64, bits))
}

pub fn min(a: i64, b: i64) -> i64 {
    a.min(b)
}

pub fn max(a: i64, b: i64) -> i64 {
    a.max(b)
}

pub fn leading_zeros(a: i64) -> i64 {
    a.leading_zeros().into()
}

pub fn trailing_zeros(a: i64) -> i64 {
    a.trailing_zeros().into()
}

pub fn count_ones(a: i64) -> i64 {
    a.count_ones().into()
}
