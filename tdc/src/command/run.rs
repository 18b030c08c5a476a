//! `tdc run`: compiles a module into memory, and runs its `main`.

use super::{REFUSED, WRONG_USAGE};
use crate::jit::Jit;
use std::convert::Infallible;
use std::ffi::{CString, OsString};
use std::path::Path;

const USAGE: &str = "usage: tdc run [-O0|-O2] [--verify] [--load LIBRARY].. INPUT [ARGUMENT]..";

/// What C and C++ programs expect without asking. One that is missing matters only if a symbol is.
const LIBRARIES: [&str; 3] = ["libm.so.6", "libstdc++.so.6", "libatomic.so.1"];

pub fn run(mut arguments: &[OsString]) -> Result<Infallible, (u8, String)> {
    let refused = |error: &dyn std::fmt::Display| (REFUSED, error.to_string());
    let mut jit = Jit::new().map_err(|error| refused(&error))?;
    // The module names its own features.
    jit.options.features.clear();
    while let Some(flag) =
        arguments.first().and_then(|first| first.to_str()?.strip_prefix('-')).filter(|own| !own.is_empty())
    {
        arguments = &arguments[1..];
        match (flag.trim_start_matches('-'), arguments) {
            ("O0" | "O1" | "O2" | "O3", _) => jit.options.optimize = flag != "O0",
            ("verify", _) => jit.options.verify = true,
            ("load", [library, rest @ ..]) => {
                // SAFETY: the user asks for it.
                unsafe { jit.load_library(library) }.map_err(|error| refused(&error))?;
                arguments = rest;
            }
            _ => return Err((WRONG_USAGE, USAGE.into())),
        }
    }
    let path = Path::new(arguments.first().ok_or((WRONG_USAGE, USAGE.into()))?);
    let input = super::read(path).map_err(|error| refused(&format_args!("cannot read {}: {error}", path.display())))?;
    let arguments = arguments.iter().map(|own| CString::new(own.as_encoded_bytes()).expect("it came from a C string"));
    // SAFETY: running the program is what the user asks for, and these are the system's own libraries.
    let Err(error) = unsafe {
        LIBRARIES.iter().for_each(|library| _ = jit.load_library(library));
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        jit.run(&input, arguments.collect())
    };
    Err((REFUSED, super::located(&path.to_string_lossy(), &error)))
}
