//! Reads LLVM 15 to 22 bitcode and text into tdc's IR.
//!
//! [`read`] takes in what the functions share. Each body is read later, by whichever worker compiles it, straight into
//! that worker's buffers. Types are checked on the way, and at the end that definitions dominate uses.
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

use backend_core::{Error, Result, bail, ir};

/// How the errors end that a search of the bodies may mend.
const UNDECLARED: &str = "is never declared";
const FOREIGN_LABEL: &str = "the address of a block of another function";

/// Gives the data layout for a module that states none, from its triple.
pub type DefaultLayout<'a> = &'a dyn Fn(&str) -> &'static str;

#[derive(Clone, Copy)]
struct Reading<'a> {
    default_layout: DefaultLayout<'a>,
    searches_bodies: bool,
}

/// Reads a module from bitcode (bare or wrapped) or from text, and gives it to `consume`.
///
/// A body rarely takes the address of another function's block or calls an intrinsic that is not declared, so the bodies
/// are searched for those only once `consume` has failed on one. It is then called again.
pub fn with_module<T>(
    bytes: &[u8],
    default_layout: DefaultLayout,
    mut consume: impl FnMut(&ir::Module, &dyn ir::Bodies) -> Result<T>,
) -> Result<T> {
    let mut attempt = |searches_bodies| {
        let (module, bodies) = read_module(bytes, Reading { default_layout, searches_bodies })?;
        consume(&module, &*bodies)
    };
    let needs_search = |error: &Error| [FOREIGN_LABEL, UNDECLARED].iter().any(|end| error.message().ends_with(end));
    attempt(false).or_else(|error| if needs_search(&error) { attempt(true) } else { Err(error) })
}

/// The same for no target: by default, pointers have 64 bits and each scalar is aligned to its size.
pub fn read(bytes: &[u8]) -> Result<(ir::Module, Box<dyn ir::Bodies + '_>)> {
    read_module(bytes, Reading { default_layout: &|_| "", searches_bodies: true })
}

fn read_module<'a>(bytes: &'a [u8], reading: Reading) -> Result<(ir::Module, Box<dyn ir::Bodies + 'a>)> {
    if bytes.len() > limits::INPUT_BYTES {
        bail!("the input is larger than the limit of {} bytes", limits::INPUT_BYTES);
    }
    if bitcode::is_bitcode(bytes) {
        return bitcode::read(bytes, reading);
    }
    for (magic, what) in [(&b"\x7fELF"[..], "an ELF file"), (b"!<arch>\n", "an archive")] {
        if bytes.starts_with(magic) {
            bail!("this is {what}, not LLVM IR; `clang -emit-llvm` writes IR");
        }
    }
    text::read(bytes, reading)
}
