//! The operands of machine instructions.

use super::Slot;
use crate::ir::SymbolId;
use crate::target::Reg;

crate::id! {
    /// A virtual register.
    VReg(u32), "%"
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Reads a register. Without a `vreg` it is a reserved one, which the allocator leaves alone.
    Use,
    /// Writes a register, after all uses are read.
    Def,
    /// Names a register for the debugger, and keeps nothing alive.
    Debug,
    /// `value`
    Number,
    /// A stack slot, plus `value`.
    Slot,
    /// A symbol of the module, plus `value`.
    Symbol,
    /// One of the function's `runtime` names.
    Runtime,
    /// One of the function's `constants`.
    Constant,
    /// One of the function's `tables`.
    Table,
    /// One of the function's `labels`.
    Label,
    /// The start of the block that an edge of this block leads to.
    Edge,
    /// One of the function's `clobbers`, destroyed after the uses are read and before the definitions are written.
    Clobbers,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct OperandFlags: u8 {
        /// It must be in `reg`.
        const FIXED = 1;
        /// A use that must be in the register of the definition whose position is `value`.
        const TIED = 1 << 1;
        /// A definition that is written before the uses are read, so shares a register with none of them.
        const EARLY = 1 << 2;
        /// From liveness: the last use of its value, or a definition that nothing reads.
        const LAST = 1 << 3;
        /// Modifiers: what each does to the value that is read or written, the target's layouts say.
        const MOD1 = 1 << 4;
        const MOD2 = 1 << 5;
        const MOD4 = 1 << 6;
        const MOD8 = 1 << 7;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub kind: Kind,
    pub flags: OperandFlags,
    /// The register that it is fixed to, or was assigned.
    pub reg: Reg,
    /// The virtual register, slot, symbol or whatever else its kind refers to.
    pub id: u32,
    pub value: i64,
}

impl Operand {
    #[inline]
    pub const fn new(kind: Kind, id: u32, value: i64) -> Self {
        Operand { kind, flags: OperandFlags::empty(), reg: Reg::NONE, id, value }
    }

    #[inline]
    pub const fn reading(vreg: VReg) -> Self {
        Operand::new(Kind::Use, vreg.0, 0)
    }

    #[inline]
    pub const fn defining(vreg: VReg) -> Self {
        Operand::new(Kind::Def, vreg.0, 0)
    }

    /// A use of a register that holds no virtual one.
    #[inline]
    pub const fn physical(reg: Reg) -> Self {
        Operand { reg, ..Operand::reading(VReg::NONE) }
    }

    #[inline]
    pub const fn number(value: i64) -> Self {
        Operand::new(Kind::Number, 0, value)
    }

    #[inline]
    pub const fn in_slot(slot: Slot, offset: i64) -> Self {
        Operand::new(Kind::Slot, slot.0, offset)
    }

    #[inline]
    pub const fn edge(index: u32) -> Self {
        Operand::new(Kind::Edge, index, 0)
    }

    /// The same register, written and unconstrained.
    #[inline]
    pub const fn as_def(self) -> Self {
        Operand { kind: Kind::Def, flags: OperandFlags::empty(), value: 0, ..self }
    }

    /// The same register, read and unconstrained.
    #[inline]
    pub const fn as_use(self) -> Self {
        Operand { kind: Kind::Use, ..self.as_def() }
    }

    /// The same register read, or the same slot.
    #[inline]
    pub const fn as_base(self) -> Self {
        if self.is_register() { self.as_use() } else { self }
    }

    #[inline]
    pub const fn fixed(self, reg: Reg) -> Self {
        Operand { reg, flags: self.flags.union(OperandFlags::FIXED), ..self }
    }

    #[inline]
    pub const fn tied(self, def: usize) -> Self {
        Operand { flags: self.flags.union(OperandFlags::TIED), value: def as i64, ..self }
    }

    /// So many units of a tuple or a number, from the `first` up. Only a use that is neither tied nor fixed is a part.
    #[inline]
    pub fn part(self, first: u8, width: u8) -> Self {
        match self.kind {
            Kind::Number if width == 1 => {
                Operand { id: 1, value: i64::from((self.value >> (32 * u32::from(first)).min(63)) as i32), ..self }
            }
            Kind::Number => Operand { id: width.into(), value: self.value >> (32 * u32::from(first)).min(63), ..self },
            _ => Operand { value: (self.value & 0xff) + i64::from(first) + (i64::from(width) << 8), ..self },
        }
    }

    /// The first unit and the width, if it is a part.
    #[inline]
    pub fn as_part(&self) -> Option<(u8, u8)> {
        let is_part = self.kind == Kind::Use && self.value != 0 && !self.flags.contains(OperandFlags::TIED);
        is_part.then_some((self.value as u8, (self.value >> 8) as u8))
    }

    #[inline]
    pub const fn early(self) -> Self {
        Operand { flags: self.flags.union(OperandFlags::EARLY), ..self }
    }

    /// With these of the four modifiers added.
    #[inline]
    pub const fn modified(self, modifiers: u8) -> Self {
        Operand { flags: self.flags.union(OperandFlags::from_bits_retain(modifiers << 4)), ..self }
    }

    #[inline]
    pub const fn modifiers(&self) -> u8 {
        self.flags.bits() >> 4
    }

    #[inline]
    pub const fn is_register(&self) -> bool {
        matches!(self.kind, Kind::Use | Kind::Def)
    }

    /// A use or definition that the allocator must place.
    #[inline]
    pub const fn is_virtual(&self) -> bool {
        self.is_register() && self.vreg().is_some()
    }

    #[inline]
    pub const fn vreg(&self) -> VReg {
        VReg(self.id)
    }

    #[inline]
    pub const fn slot(&self) -> Slot {
        Slot(self.id)
    }

    #[inline]
    pub const fn symbol(&self) -> SymbolId {
        SymbolId(self.id)
    }
}

/// A copy of an instruction's operands, to use while its function changes.
pub type Operands = smallvec::SmallVec<Operand, 8>;
