//! Sets of units, no wider than the target needs.

use crate::target::{Reg, RegSet};
use std::array::from_fn;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not};

/// A set of the first `64 * W` units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Units<const W: usize>([u64; W]);

impl<const W: usize> Units<W> {
    pub const EMPTY: Self = Units([0; W]);
    pub const ALL: Self = Units([!0; W]);

    #[inline]
    pub fn from_words(words: [u64; W]) -> Self {
        Units(words)
    }

    /// One more than its last unit.
    #[inline]
    pub fn end(self) -> usize {
        self.0
            .iter()
            .rposition(|&word| word != 0)
            .map_or(0, |word| word * 64 + 64 - self.0[word].leading_zeros() as usize)
    }

    #[inline]
    pub fn of(set: &RegSet) -> Self {
        Units(from_fn(|word| set.0[word]))
    }

    /// Empty for a unit beyond the set, `Reg::NONE` included.
    #[inline]
    pub fn one(reg: Reg) -> Self {
        Units(from_fn(|word| u64::from(reg.index() / 64 == word) << (reg.index() % 64)))
    }

    /// The units of a register.
    #[inline]
    pub fn span(reg: Reg, width: u8) -> Self {
        let mut units = Self::one(reg);
        for lane in 1..width {
            units |= Self::one(Reg(reg.0.saturating_add(lane.into())));
        }
        units
    }

    #[inline]
    pub fn contains(self, reg: Reg) -> bool {
        self.0.get(reg.index() / 64).is_some_and(|word| word >> (reg.index() % 64) & 1 != 0)
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }

    #[inline]
    pub fn meets(self, other: Self) -> bool {
        !(self & other).is_empty()
    }

    pub fn len(self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    #[inline]
    pub fn first(self) -> Option<Reg> {
        let word = self.0.iter().position(|&word| word != 0)?;
        Some(Reg((word * 64) as u16 + self.0[word].trailing_zeros() as u16))
    }

    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || {
            let first = self.first()?;
            let word = &mut self.0[first.index() / 64];
            *word &= *word - 1;
            Some(first)
        })
    }

    /// The units at which `width` consecutive ones of the set start.
    #[inline]
    pub fn starts(mut self, width: u8) -> Self {
        for _ in 1..width {
            self &= Units(from_fn(|word| self.0[word] >> 1 | self.0.get(word + 1).map_or(0, |above| above << 63)));
        }
        self
    }

    /// Those that are also `wanted`, or all when none is.
    #[inline]
    pub fn preferring(self, wanted: Self) -> Self {
        if self.meets(wanted) { self & wanted } else { self }
    }
}

impl<const W: usize> Default for Units<W> {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl<const W: usize> Not for Units<W> {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        Units(from_fn(|word| !self.0[word]))
    }
}

macro_rules! word_by_word {
    ($($operator:ident $method:ident $assigning:ident $assign:ident,)*) => {$(
        impl<const W: usize> $operator for Units<W> {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                Units(from_fn(|word| self.0[word].$method(other.0[word])))
            }
        }

        impl<const W: usize> $assigning for Units<W> {
            #[inline]
            fn $assign(&mut self, other: Self) {
                *self = self.$method(other);
            }
        }
    )*};
}

word_by_word! {
    BitAnd bitand BitAndAssign bitand_assign,
    BitOr bitor BitOrAssign bitor_assign,
}
