//! The conditions of comparisons.

/// The condition of an `icmp`. Each is next to its inverse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntCondition {
    Eq,
    Ne,
    Slt,
    Sge,
    Sgt,
    Sle,
    Ult,
    Uge,
    Ugt,
    Ule,
}

impl IntCondition {
    pub const ALL: [Self; 10] = {
        use IntCondition::*;
        [Eq, Ne, Slt, Sge, Sgt, Sle, Ult, Uge, Ugt, Ule]
    };

    /// Holds exactly when `self` does not.
    #[inline]
    pub fn inverse(self) -> Self {
        Self::ALL[self as usize ^ 1]
    }

    /// The same test with its operands swapped.
    #[inline]
    pub fn swapped(self) -> Self {
        use IntCondition::*;
        [Eq, Ne, Sgt, Sle, Slt, Sge, Ugt, Ule, Ult, Uge][self as usize]
    }

    #[inline]
    pub fn is_signed(self) -> bool {
        matches!(self, Self::Slt | Self::Sge | Self::Sgt | Self::Sle)
    }

    #[inline]
    pub fn is_equality(self) -> bool {
        matches!(self, Self::Eq | Self::Ne)
    }

    /// Compares two sign-extended constants.
    pub fn holds(self, a: i64, b: i64) -> bool {
        use IntCondition::*;
        match self {
            Eq => a == b,
            Slt => a < b,
            Sgt => a > b,
            Ult => (a as u64) < b as u64,
            Ugt => a as u64 > b as u64,
            Ne | Sge | Sle | Uge | Ule => !self.inverse().holds(a, b),
        }
    }
}

impl From<IntCondition> for u32 {
    fn from(condition: IntCondition) -> u32 {
        condition as u32
    }
}

bitflags::bitflags! {
    /// The condition of an `fcmp`: the outcomes for which it holds. The bits are LLVM's predicate number.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct FloatCondition: u32 {
        const EQUAL = 1;
        const GREATER = 2;
        const LESS = 4;
        const UNORDERED = 8;
    }
}

impl From<FloatCondition> for u32 {
    fn from(condition: FloatCondition) -> u32 {
        condition.bits()
    }
}
