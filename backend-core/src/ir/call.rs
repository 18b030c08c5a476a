//! Calls, and how values cross them.

use super::{SymbolId, Value};
use crate::ids::Span;
use crate::target::Reg;

crate::id! {
    /// A row of a function's `calls`.
    CallId(u32), "call"
}

/// The operands and results of an instruction that may have any number of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Call {
    /// In the function's `arguments`.
    pub arguments: Span,
    /// In the function's `arguments` too. Each is an `Op::Result`.
    pub results: Span,
    pub convention: Convention,
    pub flags: CallFlags,
    /// Which of the function's `assembly` or `landing_pads` this is.
    pub detail: u32,
}

/// A calling convention, by LLVM's number for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Convention(pub u16);

impl Convention {
    pub const C: Self = Convention(0);
    pub const FAST: Self = Convention(8);
    pub const COLD: Self = Convention(9);
    pub const PRESERVE_MOST: Self = Convention(14);
    pub const PRESERVE_ALL: Self = Convention(15);
    pub const SPIR_KERNEL: Self = Convention(76);
    pub const GPU_KERNEL: Self = Convention(91);

    /// Whether a host launches such a function.
    pub fn is_kernel(self) -> bool {
        matches!(self, Self::SPIR_KERNEL | Self::GPU_KERNEL)
    }
}

bitflags::bitflags! {
    /// What the call site or the callee's declaration says.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct CallFlags: u16 {
        const VARIADIC = 1;
        /// The callee touches nothing in the caller's frame.
        const MAY_TAIL = 1 << 1;
        const MUST_TAIL = 1 << 2;
        const RETURNS_TWICE = 1 << 3;
        const NO_RETURN = 1 << 4;
        const NO_UNWIND = 1 << 5;
        const COLD = 1 << 6;
        /// The callee must not be taken for the library function of its name.
        const NO_BUILTIN = 1 << 7;
        /// The callee writes no memory.
        const READ_ONLY = 1 << 8;
        /// The callee reads no memory either.
        const READ_NONE = 1 << 9;
    }
}

/// A value that crosses a call: an argument, a parameter or a result.
#[derive(Clone, Copy, Debug)]
pub struct Argument {
    pub value: Value,
    pub passing: Passing,
}

impl From<Value> for Argument {
    fn from(value: Value) -> Self {
        Argument { value, passing: Passing::default() }
    }
}

/// What a convention needs to know of a value beside its type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Passing {
    pub flags: PassingFlags,
    /// The log2 of the alignment on the stack: of the `byval` memory, or what `alignstack` asks for, or of the whole
    /// that this is a `PART` of. 0 leaves it to the convention.
    pub alignment: u8,
    /// The address space of a `POINTER`.
    pub space: u8,
    /// The size of the `byval` or `byref` memory.
    pub bytes: u32,
    /// Where it goes, once the function is legalized.
    pub register: Reg,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct PassingFlags: u16 {
        const ZERO_EXTEND = 1;
        const SIGN_EXTEND = 1 << 1;
        const STRUCT_RETURN = 1 << 2;
        const BY_VALUE = 1 << 3;
        const BY_REFERENCE = 1 << 4;
        const NEST = 1 << 5;
        const IN_REGISTER = 1 << 6;
        const POINTER = 1 << 7;
        /// It matches the `...` of the callee.
        const VARIADIC = 1 << 8;
        /// A scalar of an array (at any depth) whose scalars all have one type.
        const ELEMENT = 1 << 9;
        /// A piece of an integer that legalization split, lowest first.
        const PART = 1 << 10;
        /// It belongs to the same array or integer as the one before it.
        const CONTINUES = 1 << 11;
    }
}

/// What the source says of a function that a host launches, beyond its types.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// For each parameter as it was declared.
    pub pointees: Vec<Pointee>,
    /// The lists of strings or numbers that are attached to it, by name.
    pub annotations: Vec<(String, Vec<String>)>,
}

/// What is promised of the memory that a parameter points to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pointee {
    /// In bytes, or 0.
    pub alignment: u32,
    /// Nothing reaches it but through this parameter.
    pub is_unaliased: bool,
    pub is_only_read: bool,
    pub is_only_written: bool,
}

/// The text of an `inline_asm` or `asm_goto`, in LLVM's notation. Direct outputs are the call's results; inputs and
/// indirect outputs are its arguments.
#[derive(Clone, Debug, Default)]
pub struct Assembly {
    pub template: String,
    pub constraints: String,
    pub has_side_effects: bool,
    /// It is in the target's second dialect.
    pub other_dialect: bool,
}

/// What a `landing_pad` catches.
#[derive(Clone, Debug, Default)]
pub struct LandingPad {
    pub is_cleanup: bool,
    pub clauses: Vec<Clause>,
}

/// A type is its descriptor's symbol; `SymbolId::NONE` stands for any. The selector that a pad gives for a type is one
/// more than the type's index in the function's `exception_types`.
#[derive(Clone, Debug)]
pub enum Clause {
    Catch(SymbolId),
    Filter(Vec<SymbolId>),
}

impl Argument {
    pub fn in_register(value: Value, register: Reg) -> Self {
        Argument { value, passing: Passing { register, ..Passing::default() } }
    }
}

/// Drops the suffixes that name an overloaded intrinsic's types.
pub fn without_type_suffixes(name: &str) -> &str {
    with_fewer_suffixes(name).last().unwrap_or(name)
}

/// The name, and what is left as each of those suffixes is dropped.
pub fn with_fewer_suffixes(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name), |name| {
        let (rest, last) = name.rsplit_once('.')?;
        let is_numbered =
            |kind| last.strip_prefix(kind).is_some_and(|size| size.starts_with(|c: char| c.is_ascii_digit()));
        let kinds = ["i", "f", "p", "v", "a", "bf", "nxv", "ppcf"];
        (last.starts_with("sl_") || kinds.into_iter().any(is_numbered)).then_some(rest)
    })
}
