//! The target-independent compiler. Its stages are listed in the order that a function meets them.

pub mod context;
pub mod error;
pub mod graph;
pub mod ids;
pub mod stats;
pub mod target;

pub mod ir;

pub mod builder;

pub mod legalize;

pub mod optimize;

pub mod select;

pub mod simt;

pub mod machine;

pub mod improve;

pub mod allocate;

pub mod frame;

pub mod combine;

pub mod layout;

pub mod timing;

pub mod assemble;

pub mod emit;

pub mod debug;

pub mod object;

pub mod pipeline;

pub use context::{Context, Options};
pub use error::{Error, Result};
