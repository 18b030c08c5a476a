//! The RISC-V 64 target: [`TARGET`], generated from `description/`.

include!(concat!(env!("OUT_DIR"), "/target.rs"));
