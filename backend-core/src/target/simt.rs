//! What a machine adds whose threads are the lanes of a wave, which runs one instruction for all of them.

use super::{BankId, ClassId, Opcode, Reg, Sequence, Target};
use crate::ir::{self, Module, Type};
use crate::legalize::Legalizer;
use crate::object::Body;
use crate::{Context, Result, machine};

/// Its registers are words of 32 bits.
#[derive(Clone, Copy)]
pub struct Simt {
    /// Its registers hold one value for the whole wave. Those of the other banks hold one for each lane.
    pub scalar_bank: BankId,
    /// By their width.
    pub scalar_classes: &'static [ClassId],
    pub vector_classes: &'static [ClassId],
    /// Holds a bit for each lane. Every `i1` is one; a scalar `i1` has all bits alike.
    pub mask: ClassId,
    /// The mask of the lanes that run.
    pub active: Reg,
    /// Keeps that mask while a prologue or an epilogue runs all lanes.
    pub spare_mask: Reg,
    /// Stands for the stack pointer in an entry function, whose frame is at address 0.
    pub no_base: Reg,
    /// The traits of the opcodes that each active lane runs.
    pub per_lane: u32,
    pub stack_space: u8,
    /// The memory that a work-group shares. Its variables have numbers for addresses.
    pub shared_space: u8,
    /// Where one address may name other memory for each lane.
    pub private_spaces: &'static [u8],
    /// Those whose result is the same in all lanes.
    pub scalar_intrinsics: &'static [&'static str],
    /// The names of the numbers in a function's `info`.
    pub info: &'static [&'static str],
    /// The sizes of the processor, for the target's own Rust.
    pub limits: &'static [(&'static str, u32)],
    pub moves: Moves,
    pub sequences: WaveSequences,
    pub passes: &'static Passes,
}

/// Each is `(to, from)`.
#[derive(Clone, Copy)]
pub struct Moves {
    pub scalar: Opcode,
    pub scalar_pair: Opcode,
    pub vector: Opcode,
    /// These are from a number, and can be rematerialized.
    pub scalar_constant: Opcode,
    pub vector_constant: Opcode,
    /// To a scalar, from the first active lane.
    pub first_lane: Opcode,
    /// Into the bank that vectors spill to, and out of it.
    pub put_aside: Opcode,
    pub take_back: Opcode,
}

/// Unlike the others, those on masks may change a status register.
#[derive(Clone, Copy)]
pub struct WaveSequences {
    /// `(to, number)`
    pub set_mask: Sequence,
    /// `(to, from)`
    pub copy_mask: Sequence,
    /// `(to, a, b)`
    pub and_masks: Sequence,
    pub and_not_masks: Sequence,
    pub or_masks: Sequence,
    /// `(before, mask)`: keeps only these lanes active, and gives those that were.
    pub narrow_active: Sequence,
    /// `(target)`: taken if no lane is active.
    pub branch_if_idle: Sequence,
    /// `(vector, scalar, lane)`, whichever lanes are active.
    pub write_lane: Sequence,
    /// `(scalar, vector, lane)`, likewise.
    pub read_lane: Sequence,
    /// `(vector, base, offset)`: an address in the frame.
    pub frame_address: Sequence,
    /// `(amount)`: adds to the stack pointer.
    pub grow_stack: Sequence,
    /// `()`: how an entry function returns.
    pub end: Sequence,
}

/// The steps that are a target's own Rust.
pub struct Passes {
    /// Before legalization: makes plain what the conventions leave implicit.
    pub prepare: fn(&mut Context, &mut ir::Function) -> Result<()>,
    /// Computes an operation on scalars that has no rule, before the shared rules are tried.
    pub expand: fn(&mut Legalizer, &ir::Inst) -> Option<ir::Value>,
    /// A bit for each source of an instruction that must first be moved to a register of its own class.
    pub misfits: fn(&Context, &machine::Function, Opcode, &[machine::Operand]) -> u32,
    /// What the function may use at each occupancy that it may have, from the least.
    pub budgets: fn(&Context, &machine::Function) -> Vec<Budget>,
    /// The last step before emission.
    pub finish: fn(&mut Context, &mut machine::Function) -> Result<()>,
    /// Adds the data that tells a loader about the compiled functions, and reports on them.
    pub describe: fn(&Target, &mut Module, &[Body]) -> Result<Vec<Report>>,
    /// Turns a relocatable object into what the runtime loads.
    pub link: fn(&[u8]) -> Result<Vec<u8>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Budget {
    pub vectors: u16,
    /// In the bank that those spill to.
    pub aside: u16,
}

/// What the statistics say of one entry function.
#[derive(Clone, Debug)]
pub struct Report {
    pub name: String,
    pub figures: Vec<(&'static str, i64)>,
    /// What keeps more of its waves from running at once.
    pub limited_by: &'static str,
}

impl Simt {
    /// The type of an address in the frame.
    pub const STACK_ADDRESS: Type = Type::I32;

    #[inline]
    pub fn is_scalar(&self, target: &Target, reg: Reg) -> bool {
        target.unit(reg).bank == self.scalar_bank
    }

    /// None if there is no class of that many words.
    #[inline]
    pub fn class(&self, is_scalar: bool, words: u8) -> ClassId {
        let classes = if is_scalar { self.scalar_classes } else { self.vector_classes };
        classes.get(usize::from(words)).copied().unwrap_or(ClassId::NONE)
    }

    #[inline]
    pub fn class_of(&self, ty: Type, is_scalar: bool) -> ClassId {
        if ty == Type::I1 { self.mask } else { self.class(is_scalar, ty.bits().div_ceil(32) as u8) }
    }

    /// 0 if the description gives none.
    pub fn limit(&self, name: &str) -> u32 {
        self.limits.iter().find(|own| own.0 == name).map_or(0, |own| own.1)
    }

    /// Sets a number of a function's `info`, if the description declares it.
    pub fn note(&self, info: &mut [i64], name: &str, value: i64) {
        if let Some(field) = self.info.iter().position(|own| *own == name).and_then(|index| info.get_mut(index)) {
            *field = value;
        }
    }

    /// 0 unless it has been noted.
    pub fn noted(&self, info: &[i64], name: &str) -> i64 {
        self.info.iter().position(|own| *own == name).and_then(|index| info.get(index)).copied().unwrap_or(0)
    }
}
