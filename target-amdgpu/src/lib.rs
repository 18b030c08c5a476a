//! The AMDGPU target: [`PROCESSORS`], generated from `description/`, and the steps that only a GPU needs.

include!(concat!(env!("OUT_DIR"), "/target.rs"));
