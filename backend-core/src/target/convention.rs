//! Calling conventions.

use super::{ClassId, Clobbers, Reg, RegSet};
use crate::ir::Type;

crate::id! {
    /// A row of the target's `conventions`.
    ConventionId(u8), "convention"
}

#[derive(Clone, Copy, Debug)]
pub struct CallingConvention {
    pub name: &'static str,
    /// The registers that a function must give back as it found them, each with the class to save it as. Neighbours of
    /// one class may be saved as a pair. The frame pointer is among them; the return address is not.
    pub callee_saved: &'static [(Reg, ClassId)],
    /// All the others.
    pub clobbers: Clobbers,
    /// The IR's conventions that it stands for.
    pub serves: &'static [u16],
    /// A value follows the first that accepts it, and goes on the stack when that has no register left.
    pub arguments: &'static [Placement],
    /// Results that do not all fit are returned through memory.
    pub results: &'static [Placement],
    /// Holds the callee of an indirect tail call. Without one, only direct calls are tail calls.
    pub tail_callee: Reg,
    /// Where a landing pad finds the exception and the selector.
    pub exception: &'static [Reg],
    /// The width that a `signext` or `zeroext` integer is extended to.
    pub extend_to: u32,
    /// An argument on the stack takes a multiple of this.
    pub stack_slot: u32,
    pub va_list: Option<VaList>,
    /// A variadic call says in this register how many of those it passes arguments in.
    pub variadic_count: Option<(Reg, &'static [Reg])>,
    /// A function returns the address that it was given for its results.
    pub returns_address: bool,
    /// The registers of results that form a stack, on which the callee pushes them.
    pub stacked: &'static [Reg],
    /// Hardware starts such a function, so it has no caller and saves nothing.
    pub is_entry: bool,
}

impl CallingConvention {
    pub const BLANK: CallingConvention = CallingConvention {
        name: "",
        callee_saved: &[],
        clobbers: Clobbers { whole: RegSet::EMPTY, partly: RegSet::EMPTY, kept_bytes: 0 },
        serves: &[],
        arguments: &[],
        results: &[],
        tail_callee: Reg::NONE,
        exception: &[],
        extend_to: 8,
        stack_slot: 1,
        va_list: None,
        variadic_count: None,
        returns_address: false,
        stacked: &[],
        is_entry: false,
    };
}

#[derive(Clone, Copy, Debug)]
pub struct Placement {
    pub when: fn(&Traits) -> bool,
    pub registers: &'static [Reg],
    /// The parts of an array or of a wide integer go all in registers, or all on the stack; and then so does the rest.
    pub keep_together: bool,
    /// The registers that such parts did not fit in stay free for later values.
    pub backfills: bool,
    /// A wide integer starts at an even position of `registers`.
    pub even_pairs: bool,
    /// What finds no register here tries the next placement that accepts it.
    pub overflows: bool,
    /// `byval` memory starts in the registers that are left, a word in each, and goes on at the start of the stack.
    pub takes_by_value: bool,
}

/// What a placement may ask of a value.
#[derive(Clone, Copy, Debug)]
pub struct Traits {
    pub bits: u32,
    pub is_int: bool,
    pub is_float: bool,
    pub is_vector: bool,
    pub is_sret: bool,
    pub is_nest: bool,
    pub is_inreg: bool,
    pub is_variadic: bool,
}

/// How `va_start` finds the unnamed arguments.
#[derive(Clone, Copy, Debug)]
pub struct VaList {
    /// The registers that a variadic function stores, one list after another, and the type that each is stored as.
    pub saves: &'static [(&'static [Reg], Type)],
    /// They are stored just below the arguments on the stack, rather than anywhere.
    pub below_arguments: bool,
    pub fields: &'static [VaField],
}

/// A field starts as `from + plus`, and `per_named` more for each register of each list that a named argument took.
#[derive(Clone, Copy, Debug)]
pub struct VaField {
    pub ty: Type,
    pub from: VaOrigin,
    pub plus: i64,
    pub per_named: &'static [i64],
}

#[derive(Clone, Copy, Debug)]
pub enum VaOrigin {
    Zero,
    /// The first unnamed argument on the stack.
    Stack,
    Saves,
}
