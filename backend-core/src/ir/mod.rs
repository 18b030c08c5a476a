//! The IR: SSA with block parameters, in flat vectors.
//!
//! A [`Module`] holds what functions share, and is only read once compilation starts. A [`Function`] is one body, in
//! buffers that the next body reuses. An instruction is its own value. Pointers are integers, with the address space on
//! each access; aggregates are their scalars; constants belong to no block.

pub mod debug;

mod access;
mod call;
mod condition;
mod dominance;
mod fold;
mod function;
mod inst;
mod module;
mod op;
mod print;
mod types;
mod verify;

pub use access::*;
pub use call::*;
pub use condition::*;
pub use dominance::Dominance;
pub use function::*;
pub use inst::*;
pub use module::*;
pub use op::*;
pub use print::*;
pub use types::*;
pub use verify::*;
