//! Reads LLVM 15 to 22 bitcode and text into tdc's IR.
//!
//! [`read`] takes in what the functions share. Each body is read later, by whichever worker compiles it, straight into
//! that worker's buffers. Types are checked on the way; that definitions dominate uses is left to `ir::verify`.
//!
//! `bitcode` and `text` only parse. What they find goes to `globals` (the module) and to `lower` (a body), which hold
//! the one translation from LLVM's IR to ours.

mod attributes;
mod bitcode;
mod constants;
mod data;
mod debug;
mod globals;
mod intrinsics;
mod layout;
pub mod limits;
mod lower;
mod text;
mod types;

use backend_core::{Result, bail, ir};

/// Reads a module from bitcode (bare or wrapped) or from text.
pub fn read(bytes: &[u8]) -> Result<(ir::Module, Box<dyn ir::Bodies + '_>)> {
    if bytes.len() > limits::INPUT_BYTES {
        bail!("the input is larger than the limit of {} bytes", limits::INPUT_BYTES);
    }
    if bitcode::is_bitcode(bytes) {
        return bitcode::read(bytes);
    }
    for (magic, what) in [(&b"\x7fELF"[..], "an ELF file"), (b"!<arch>\n", "an archive")] {
        if bytes.starts_with(magic) {
            bail!("this is {what}, not LLVM IR; `clang -emit-llvm` writes IR");
        }
    }
    text::read(bytes)
}
