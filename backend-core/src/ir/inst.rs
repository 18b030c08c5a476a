//! One instruction.

use super::{Access, Block, CallId, Effect, IntCondition, Local, Op, SymbolId, Type};
use crate::ids::Span;

crate::id! {
    /// An instruction, and the value that it gives.
    Value(u32), "%"
}

crate::id! {
    /// A place in the source program.
    Location(u32), "!"
}

bitflags::bitflags! {
    /// Promises about an instruction's operands. Dropping one is always right.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Promises: u16 {
        const NO_SIGNED_WRAP = 1;
        const NO_UNSIGNED_WRAP = 1 << 1;
        /// A division or right shift that loses no bits.
        const EXACT = 1 << 2;
        /// An `or` whose operands share no set bit.
        const DISJOINT = 1 << 3;
        /// The operand of a `zext` or `uitofp` is not negative.
        const NON_NEGATIVE = 1 << 4;
        const NO_NANS = 1 << 5;
        const NO_INFINITIES = 1 << 6;
        const NO_SIGNED_ZEROS = 1 << 7;
        const MAY_USE_RECIPROCAL = 1 << 8;
        const MAY_CONTRACT = 1 << 9;
        const MAY_APPROXIMATE = 1 << 10;
        const MAY_REASSOCIATE = 1 << 11;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst {
    pub op: Op,
    pub promises: Promises,
    /// The type of the result.
    pub ty: Type,
    /// The first `op.arity()` are operands. Constants and switches keep their payload in the last two.
    pub args: [Value; 3],
    /// The operation's `number` or `access`, or the id that a constant or a call refers to.
    pub imm: u32,
    /// None for a constant.
    pub block: Block,
    pub location: Location,
}

impl Inst {
    #[inline]
    pub fn new<const N: usize>(op: Op, ty: Type, operands: [Value; N]) -> Self {
        let mut args = [Value::NONE; 3];
        args[..N].copy_from_slice(&operands);
        Inst { op, promises: Promises::empty(), ty, args, imm: 0, block: Block::NONE, location: Location::NONE }
    }

    #[inline]
    pub fn with_imm(mut self, imm: u32) -> Self {
        self.imm = imm;
        self
    }

    #[inline]
    pub fn with_promises(mut self, promises: Promises) -> Self {
        self.promises = promises;
        self
    }

    #[inline]
    pub fn with_bits(mut self, bits: i64) -> Self {
        self.args[1] = Value(bits as u32);
        self.args[2] = Value((bits >> 32) as u32);
        self
    }

    #[inline]
    pub fn with_span(mut self, span: Span) -> Self {
        self.args[1] = Value(span.start);
        self.args[2] = Value(span.end);
        self
    }

    /// A `const`'s bits, or the offset of a `symbol` or a `local`.
    #[inline]
    pub fn bits(&self) -> i64 {
        (u64::from(self.args[1].0) | u64::from(self.args[2].0) << 32) as i64
    }

    /// A `wide_const`'s bytes, a `switch`'s cases, or a `br_table`'s edge numbers in the function's `numbers`.
    #[inline]
    pub fn span(&self) -> Span {
        Span { start: self.args[1].0, end: self.args[2].0 }
    }

    /// Its inline operands. A call has more, and so has a terminator, on its edges.
    #[inline]
    pub fn operands(&self) -> &[Value] {
        &self.args[..self.op.arity()]
    }

    #[inline]
    pub fn operands_mut(&mut self) -> &mut [Value] {
        &mut self.args[..self.op.arity()]
    }

    #[inline]
    pub fn access(&self) -> Access {
        Access(self.imm)
    }

    #[inline]
    pub fn int_condition(&self) -> IntCondition {
        IntCondition::ALL[self.imm as usize]
    }

    /// For an operation that `has_call`, and for a `result`.
    #[inline]
    pub fn call(&self) -> CallId {
        CallId(self.imm)
    }

    #[inline]
    pub fn symbol(&self) -> SymbolId {
        SymbolId(self.imm)
    }

    #[inline]
    pub fn local(&self) -> Local {
        Local(self.imm)
    }

    /// Whether it must run even when nothing uses its value.
    #[inline]
    pub fn has_side_effect(&self) -> bool {
        match self.op.effect() {
            Effect::Writes | Effect::Ends => true,
            Effect::Reads => self.op == Op::Load && self.access().is_volatile(),
            _ => false,
        }
    }
}
