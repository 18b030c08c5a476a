//! The types of values.

use std::{fmt, str::FromStr};

/// A scalar or a vector of scalars, packed into a word so that it needs no table.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Type(u32);

const KIND_MASK: u32 = 3;
const INT: u32 = 1;
const FLOAT: u32 = 2;
const BRAIN_FLOAT: u32 = 3;
const BITS_SHIFT: u32 = 2;
const LANES_SHIFT: u32 = 18;

impl Type {
    /// The widest integer.
    pub const MAX_BITS: u32 = (1 << (LANES_SHIFT - BITS_SHIFT)) - 1;
    /// The longest vector.
    pub const MAX_LANES: u32 = (1 << (32 - LANES_SHIFT)) - 1;

    pub const VOID: Type = Type(0);
    pub const I1: Type = Type::int(1);
    pub const I8: Type = Type::int(8);
    pub const I16: Type = Type::int(16);
    pub const I32: Type = Type::int(32);
    pub const I64: Type = Type::int(64);
    pub const I128: Type = Type::int(128);
    pub const F16: Type = Type::float(16);
    pub const BF16: Type = Type(BRAIN_FLOAT | 16 << BITS_SHIFT);
    pub const F32: Type = Type::float(32);
    pub const F64: Type = Type::float(64);
    pub const F80: Type = Type::float(80);
    pub const F128: Type = Type::float(128);

    #[inline]
    pub const fn int(bits: u32) -> Type {
        debug_assert!(bits >= 1 && bits <= Type::MAX_BITS);
        Type(INT | bits << BITS_SHIFT)
    }

    #[inline]
    pub const fn float(bits: u32) -> Type {
        Type(FLOAT | bits << BITS_SHIFT)
    }

    /// A vector of this type's lane. A vector of one lane is not its scalar.
    #[inline]
    pub const fn vector(self, lanes: u32) -> Type {
        debug_assert!(lanes >= 1 && lanes <= Type::MAX_LANES);
        Type(self.lane().0 | lanes << LANES_SHIFT)
    }

    /// The element of a vector; a scalar itself.
    #[inline]
    pub const fn lane(self) -> Type {
        Type(self.0 & ((1 << LANES_SHIFT) - 1))
    }

    /// The same shape with another element.
    #[inline]
    pub const fn with_lane(self, lane: Type) -> Type {
        Type(self.0 >> LANES_SHIFT << LANES_SHIFT | lane.0)
    }

    /// The same shape and widths, in integers.
    #[inline]
    pub const fn as_int(self) -> Type {
        Type(self.0 & !KIND_MASK | INT)
    }

    /// 1 for a scalar.
    #[inline]
    pub const fn lanes(self) -> u32 {
        if self.is_vector() { self.0 >> LANES_SHIFT } else { 1 }
    }

    #[inline]
    pub const fn lane_bits(self) -> u32 {
        self.lane().0 >> BITS_SHIFT
    }

    #[inline]
    pub const fn bits(self) -> u32 {
        self.lane_bits() * self.lanes()
    }

    /// The bytes that a store writes.
    #[inline]
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    #[inline]
    pub const fn is_vector(self) -> bool {
        self.0 >> LANES_SHIFT != 0
    }

    /// An integer or a vector of them.
    #[inline]
    pub const fn is_int(self) -> bool {
        self.0 & KIND_MASK == INT
    }

    /// A float or a vector of them.
    #[inline]
    pub const fn is_float(self) -> bool {
        self.0 & KIND_MASK >= FLOAT
    }

    #[inline]
    pub const fn is_scalar_int(self) -> bool {
        self.is_int() && !self.is_vector()
    }

    /// The low `lane_bits` of `bits`, sign-extended: the form in which an integer constant is kept.
    #[inline]
    pub const fn sign_extend(self, bits: i64) -> i64 {
        let unused = 64u32.saturating_sub(self.lane_bits());
        bits << unused >> unused
    }

    /// The low `lane_bits` of `bits`.
    #[inline]
    pub const fn zero_extend(self, bits: i64) -> u64 {
        let unused = 64u32.saturating_sub(self.lane_bits());
        (bits as u64) << unused >> unused
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Type::VOID {
            return out.write_str("void");
        }
        let kind = ["", "i", "f", "bf"][(self.0 & KIND_MASK) as usize];
        write!(out, "{kind}{}", self.lane_bits())?;
        if self.is_vector() { write!(out, "x{}", self.lanes()) } else { Ok(()) }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl FromStr for Type {
    type Err = crate::Error;

    /// Reads what `Display` writes: `i32`, `f64`, `i8x16`.
    fn from_str(text: &str) -> crate::Result<Type> {
        let number = |text: &str, most: u32| text.parse().ok().filter(|number| (1..=most).contains(number));
        let scalar = |text: &str| match text {
            "bf16" => Some(Type::BF16),
            "f16" | "f32" | "f64" | "f80" | "f128" => number(&text[1..], 128).map(Type::float),
            _ => number(text.strip_prefix('i')?, Type::MAX_BITS).map(Type::int),
        };
        let parsed = match text.split_once('x') {
            Some((lane, lanes)) => scalar(lane).zip(number(lanes, Type::MAX_LANES)).map(|(ty, lanes)| ty.vector(lanes)),
            None => scalar(text),
        };
        parsed.ok_or_else(|| crate::Error::new(format_args!("`{text}` is not a type")))
    }
}
