//! Runs the kernels of an AMDGPU code object. Its decoder and its arithmetic come from the target's description.
//!
//! It is stricter than the hardware. It stops at a result that is touched before its wait, at a hazard, at a
//! never-written value that decides a branch or an address, and at any register or memory beyond what the kernel's
//! descriptor declares.

mod access;
mod code_object;
mod compute;
mod decode;
mod dispatch;
mod float;
mod lanes;
mod memory;
mod step;
mod tables;
mod timing;
mod wave;

pub use code_object::{Argument, CodeObject, Kernel};
pub use dispatch::{Device, Grid, Run, Value};
