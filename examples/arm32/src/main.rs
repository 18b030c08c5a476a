//! A compiler for 32-bit Arm: tdc's command, with the target that `description/` describes.

use tdc::backend_core;

include!(concat!(env!("OUT_DIR"), "/target.rs"));

fn main() -> std::process::ExitCode {
    tdc::command::main(&[&TARGET])
}
