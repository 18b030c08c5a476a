//! The x86-64 target: [`TARGET`], generated from `description/`.

mod spellings;

pub use spellings::spellings;

include!(concat!(env!("OUT_DIR"), "/target.rs"));
