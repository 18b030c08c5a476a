//! Runs tdc's IR, to say what compiled code must compute.
//!
//! It tracks which bits the IR leaves unspecified (those of an `undef`, of a shift by too much, of a NaN's payload), so
//! a checker compares only the others. It shares no arithmetic with the compiler. Lanes have at most 128 bits.

mod compute;
mod datum;
mod float;
mod integer;
mod memory;
mod run;

pub use compute::compute;
pub use datum::{Datum, Lane};
pub use memory::Memory;
pub use run::Interpreter;

use backend_core::ir::Op;

/// Why a run gave no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Trap,
    /// The program may do anything: it divides by zero, say, or branches on unspecified bits.
    Undefined,
    OutOfBounds(u64),
    /// The interpreter cannot do this operation, or not on these types.
    Unsupported(Op),
    /// It ran too many instructions, or called too deep.
    OutOfFuel,
}

pub type Result<T> = std::result::Result<T, Stop>;
