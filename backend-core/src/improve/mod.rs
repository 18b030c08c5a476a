//! Optimization of machine IR in SSA form: what shows only once instructions are selected.
//!
//! It drops extensions of values that are extended already, and compares that repeat the last one. It computes once
//! what is computed again, and moves out of a loop what does not change in it; mostly those are constants and
//! addresses, which selection makes at each use. The allocator makes them again where registers run short.

mod clear_bits;
mod share;

use crate::Context;
use crate::graph::Analyses;
use crate::ids::IdVec;
use crate::machine::{Function, VReg};

/// What is kept from one function to the next.
#[derive(Default)]
pub struct Improver {
    flow: Analyses,
    clear_bits: clear_bits::ClearBits,
    sharer: share::Sharer,
    /// The register that takes each one's place, or none.
    replacements: IdVec<VReg, VReg>,
}

impl Improver {
    pub fn run(&mut self, cx: &mut Context, function: &mut Function) {
        self.flow.compute_in_order(function, &function.layout);
        self.replacements.reset(function.vregs.len(), VReg::NONE);
        self.clear_bits.drop_masks(cx, function, &mut self.replacements);
        self.sharer.run(cx, function, &self.flow, &mut self.replacements);
    }
}
