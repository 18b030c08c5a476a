//! A target, as the constant tables that tdgen writes from its description.
//!
//! The stages read these tables at run time rather than being compiled once per target, so a new target adds only its
//! own tables to the build.

mod assembly;
mod convention;
mod opcode;
mod parts;
mod registers;
mod simt;
mod timing;

pub use assembly::*;
pub use convention::*;
pub use opcode::*;
pub use parts::*;
pub use registers::*;
pub use simt::*;
pub use timing::*;

use crate::ir::{self, Type, Value};
use crate::machine::{Function, Operand, VReg};
use crate::select::{Selector, View};

/// Appends the instructions that do one job, or appends nothing and returns false when the operands are out of its
/// reach. Registers are passed as uses; the sequence makes definitions of those that it writes.
pub type Sequence = fn(&mut Function, &[Operand]) -> bool;

#[derive(Clone, Copy)]
pub struct Target {
    pub name: &'static str,
    /// The first parts of the triples that it serves.
    pub architectures: &'static [&'static str],
    pub pointer_bits: u32,
    /// A plain access need not be aligned, and is about as fast if it is not.
    pub unaligned_access: bool,
    /// In LLVM's notation, for a module that states none.
    pub data_layout: &'static str,
    /// Two compares are better made as two branches, as it cannot chain them.
    pub splits_branches: bool,
    /// Switches of features, such as `-a`, that it cannot follow.
    pub refused_switches: &'static [&'static str],
    /// The names of its features, by their bit in a function's `features`.
    pub features: &'static [&'static str],
    pub default_features: u64,
    /// For each feature, itself and those that come with it.
    pub implied_features: &'static [u64],
    pub units: &'static [Unit],
    pub banks: &'static [Bank],
    pub classes: &'static [Class],
    /// The class that holds addresses.
    pub pointer_class: ClassId,
    /// Starts with [`GENERIC_OPCODES`].
    pub opcodes: &'static [OpcodeInfo],
    pub conventions: &'static [CallingConvention],
    pub frame: FrameShape,
    pub sequences: Sequences,
    pub timing: Option<&'static Timing>,
    pub object: ObjectFormat,
    pub selection: Selection,
    pub assembly: AssemblySyntax,
    /// Only for a machine whose threads are lanes.
    pub simt: Option<&'static Simt>,
    /// The target as each processor has it, if they differ in more than features.
    pub processors: fn() -> &'static [(&'static str, &'static Target)],
}

#[derive(Clone, Copy)]
pub struct IntrinsicRules {
    pub name: &'static str,
    /// The features that all of them need.
    pub needs: u64,
    /// As the target's `select`, for the first result and the arguments.
    pub select: fn(&mut Selector, Value, &[Value], VReg) -> bool,
}

/// The decision trees that the target's rules were compiled to.
#[derive(Clone, Copy)]
pub struct Selection {
    /// Emits the instructions for a value, which define the register if it has a result. False when no rule matches.
    pub select: fn(&mut Selector, Value, VReg) -> bool,
    /// Whether some rule covers the instruction, whatever its operands are computed by.
    pub is_native: fn(&View, Value) -> bool,
    /// Whether the value may simply stay in its operand's register.
    pub is_free: fn(&View, Value) -> bool,
    /// In the order of their names, which have no type suffixes.
    pub intrinsics: &'static [IntrinsicRules],
    /// None for a type that no class holds.
    pub class_of: fn(Type) -> ClassId,
    /// Whether a class holds the type, with these features.
    pub is_held: fn(Type, u64) -> bool,
}

impl Selection {
    pub fn intrinsic(&self, name: &str) -> Option<&'static IntrinsicRules> {
        self.intrinsics.binary_search_by_key(&name, |rules| rules.name).ok().map(|index| &self.intrinsics[index])
    }

    /// For a target that starts from machine IR.
    pub const NONE: Selection = Selection {
        select: |_, _, _| false,
        is_native: |_, _| false,
        is_free: |_, _| false,
        intrinsics: &[],
        class_of: |_| ClassId::NONE,
        is_held: |_, _| false,
    };
}

impl Target {
    /// The type of an address.
    #[inline]
    pub fn pointer(&self) -> Type {
        Type::int(self.pointer_bits)
    }

    /// The type of an address in the frame.
    #[inline]
    pub fn stack_address(&self) -> Type {
        if self.simt.is_some() { Simt::STACK_ADDRESS } else { self.pointer() }
    }

    /// The convention that serves the IR's.
    pub fn convention_for(&self, wanted: ir::Convention) -> crate::Result<ConventionId> {
        let found = self.conventions.iter().position(|own| own.serves.contains(&wanted.0));
        let unknown = || crate::Error::unsupported(format_args!("calling convention {}", wanted.0));
        found.map(|index| ConventionId(index as u8)).ok_or_else(unknown)
    }

    #[inline]
    pub fn opcode(&self, opcode: Opcode) -> &'static OpcodeInfo {
        &self.opcodes[opcode.index()]
    }

    #[inline]
    pub fn class(&self, class: ClassId) -> &'static Class {
        &self.classes[class.index()]
    }

    #[inline]
    pub fn unit(&self, reg: Reg) -> &'static Unit {
        &self.units[reg.index()]
    }

    #[inline]
    pub fn convention(&self, convention: ConventionId) -> &'static CallingConvention {
        &self.conventions[convention.index()]
    }
}

/// What the stages ask of every target. None of them changes a status register.
#[derive(Clone, Copy)]
pub struct Sequences {
    /// `(to, base, offset)`. Either register may be the stack pointer, and they may be the same.
    pub add_offset: Sequence,
    /// `(to, base, index)`. `to` and `base` may be the stack pointer.
    pub add_registers: Sequence,
    /// `(to, number)`, for any number as wide as an address.
    pub constant: Sequence,
    /// `(to, from, alignment)`. `to` may be the stack pointer; `from` may not.
    pub align_down: Sequence,
    /// `(target)`
    pub jump: Sequence,
    /// `(target)`, where `jump` does not reach across every function. It may overwrite the frame's `scratch`.
    pub far_jump: Option<Sequence>,
    /// `(callee)`, a symbol or a register. The last instruction is the call.
    pub call: Sequence,
    /// `(callee)`, likewise.
    pub tail_call: Sequence,
    /// `()`
    pub ret: Sequence,
    /// `()`
    pub nop: Sequence,
}

/// The stack grows down. At a function's entry the stack pointer is `call_pushes` below the canonical frame address,
/// where the arguments on the stack start.
#[derive(Clone, Copy, Debug)]
pub struct FrameShape {
    pub stack_pointer: Reg,
    pub frame_pointer: Reg,
    /// Callee-saved; addresses the locals when the frame is both over-aligned and of dynamic size.
    pub base_pointer: Reg,
    /// The register that a call writes; none where it pushes the address.
    pub return_address: Reg,
    pub call_pushes: u32,
    /// Free in every prologue and epilogue: it carries no argument, result or tail callee.
    pub scratch: Reg,
    pub alignment: u32,
    /// Where the caller's frame pointer is saved, from the frame pointer. The return address is in the word above.
    pub record_offset: i32,
    /// The column of the return address in unwind tables.
    pub dwarf_return_address: u16,
    /// Where the stack protector's guard is, from the thread pointer, unless it is a global variable.
    pub guard_offset: Option<i32>,
}

#[derive(Clone, Copy, Debug)]
pub struct ObjectFormat {
    pub elf_machine: u16,
    pub elf_flags: u32,
    /// The name and the contents of the section that tells tools which processor the code needs.
    pub attributes: Option<(&'static str, &'static [u8])>,
    /// What a module's `target-abi` flag must be, if it has one and this is not empty.
    pub abi: &'static str,
    /// The parts of a triple that ask for conventions other than the target's.
    pub foreign_systems: &'static [&'static str],
    /// Relocations carry their addend, rather than leaving it in the field.
    pub explicit_addends: bool,
    pub function_alignment: u32,
    /// Every instruction starts at a multiple of this.
    pub instruction_alignment: u32,
    /// A length that the instructions of a block seldom exceed on average; 0 if they have few lengths.
    pub long_instruction: u32,
    /// The relocations that write an address into 1, 2, 4 and 8 bytes of data; 0 where there is none.
    pub absolute: [u32; 4],
    /// The same for an address less that of the field.
    pub relative: [u32; 4],
    /// The symbols that mark where code and where data start in a code section.
    pub mapping_symbols: Option<(&'static str, &'static str)>,
    /// What starts a comment in assembly text.
    pub comment: &'static str,
    /// An assembler tells a symbol from a register by its place, so one named like a register needs no quotes.
    pub bare_names: bool,
    /// Lines that open an assembly file.
    pub assembly_header: &'static [&'static str],
    /// What an assembler takes for a register, beside the names that instructions print; alone or before a number.
    pub reserved_words: &'static [&'static str],
}
