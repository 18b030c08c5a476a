//! The operations, generated from tdgen's `shared/operations.toml`.

use super::{Access, Inst, Type, Value};

include!(concat!(env!("OUT_DIR"), "/operations.rs"));

/// An operation's signature and properties.
#[derive(Debug)]
pub struct OpInfo {
    pub name: &'static str,
    pub operands: &'static [TypeSlot],
    pub result: Option<TypeSlot>,
    pub t: Option<TypeRange>,
    pub u: Option<TypeRange>,
    pub changes: Option<Change>,
    pub has_number: bool,
    pub has_access: bool,
    /// Its first two operands may be swapped.
    pub commutes: bool,
    /// It has no effect, but must not run where the program would not have run it.
    pub traps: bool,
}

/// The type of an operand or a result, in terms of the operation's type variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeSlot {
    T,
    U,
    /// An integer as wide as an address.
    Ptr,
    I1,
    I8,
    /// `i1` in the shape of `T`.
    Bool,
    /// The element of `T`.
    Lane,
}

/// What a type variable ranges over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeRange {
    Int,
    Float,
    Vector,
    Any,
}

/// How a conversion's `T` relates to its `U`. All but `Shape` keep the number of lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Narrows,
    Widens,
    Shape,
    Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    /// In no block: it is made where it is used.
    Constant,
    /// In no block's body: a block or a call defines it.
    Defined,
    /// May be dropped when unused, but not moved across a write.
    Reads,
    Writes,
    /// Ends a block.
    Ends,
}

impl Op {
    #[inline]
    pub fn info(self) -> &'static OpInfo {
        &INFO[self as usize]
    }

    #[inline]
    pub fn effect(self) -> Effect {
        EFFECTS[self as usize]
    }

    /// How many of an instruction's `args` are values.
    #[inline]
    pub fn arity(self) -> usize {
        ARITIES[self as usize] as usize
    }

    /// Whether `imm` is the id of a [`Call`](super::Call), which has more operands and the results.
    #[inline]
    pub fn has_call(self) -> bool {
        use Op::*;
        matches!(self, Call | Intrinsic | InlineAsm | LandingPad | Invoke | TailCall | AsmGoto | Ret)
    }

    #[inline]
    pub fn is_constant(self) -> bool {
        self as u8 <= Op::Local as u8
    }
}
