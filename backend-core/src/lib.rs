//! The target-independent compiler. Its stages are listed in the order that a function meets them.

pub mod error;
pub mod ids;

pub mod ir;

pub use error::{Error, Result};
