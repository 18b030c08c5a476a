//! Builds a module in code.
//!
//! A [`Module`] declares functions and data. A [`FunctionBuilder`] writes one body, block by block: [`Build`] gives it a
//! method for each operation, and its [`Variable`]s become SSA values when it is finished. Everything is checked as it
//! is built, and `finish` returns the first mistake.
//!
//! There is no pointer type: an address is an integer of type [`Module::pointer`].

#![warn(missing_docs)]

mod control;
mod data;
mod function;
mod lines;
mod module;
mod signature;

pub use crate::ir::{
    Access, Block, Build, CallFlags, Convention, FloatCondition, IntCondition, Linkage, Ordering, Scope, SymbolId,
    Type, Update, Value,
};
pub use data::Data;
pub use function::{FunctionBuilder, Variable};
pub use module::Module;
pub use signature::{Parameter, Signature};
