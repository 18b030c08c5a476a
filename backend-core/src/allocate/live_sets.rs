//! Exactly which values are live into and out of each block, as sets of bits.
//!
//! Only values that outlive their block have a bit. They are numbered from the last definition to the first, so those
//! that can be live into a block are all that lie above some number.

use super::values::Values;
use crate::graph::Graph;
use crate::ids::IdVec;
use crate::machine::{Block, Function, VReg};

/// The words that may be worked on for each position, and in any function. Large ordinary ones take about thirty.
const WORDS_PER_POSITION: usize = 128;
const WORDS_ANYWAY: usize = 1 << 16;

const LOCAL: u32 = u32::MAX;

#[derive(Default)]
pub struct LiveSets {
    bits: IdVec<VReg, u32>,
    words: usize,
    entering: Vec<u64>,
    leaving: Vec<u64>,
    is_stale: IdVec<Block, bool>,
}

/// The values in `words`.
#[inline]
pub fn members<'a>(values: &'a Values, words: impl Iterator<Item = u64> + 'a, mut visit: impl FnMut(VReg)) {
    for (index, mut word) in words.enumerate() {
        while word != 0 {
            visit(values.globals[index * 64 + word.trailing_zeros() as usize]);
            word &= word - 1;
        }
    }
}

impl LiveSets {
    #[inline]
    pub fn entering(&self, block: Block) -> &[u64] {
        &self.entering[block.index() * self.words..][..self.words]
    }

    #[inline]
    pub fn leaving(&self, block: Block) -> &[u64] {
        &self.leaving[block.index() * self.words..][..self.words]
    }

    #[inline]
    pub fn is_live_into(&self, vreg: VReg, block: Block) -> bool {
        let bit = self.bits[vreg] as usize;
        self.entering(block).get(bit / 64).is_some_and(|word| word >> (bit % 64) & 1 != 0)
    }

    /// Returns false if that would take too long.
    pub fn compute(&mut self, function: &Function, graph: &Graph, values: &Values) -> bool {
        let words = values.globals.len().div_ceil(64);
        let mut budget = WORDS_ANYWAY + WORDS_PER_POSITION * values.positions as usize;
        if function.blocks.len() * words * 4 > budget {
            return false;
        }
        self.words = words;
        self.bits.reset(values.of.len(), LOCAL);
        values.globals.iter().zip(0..).for_each(|(&vreg, bit)| self.bits[vreg] = bit);
        for sets in [&mut self.entering, &mut self.leaving] {
            sets.clear();
            sets.resize(function.blocks.len() * words, 0);
        }
        for &(vreg, block) in &values.readers {
            let bit = self.bits[vreg];
            if bit != LOCAL && bit >= values.extents[block].globals {
                self.entering[block.index() * words + bit as usize / 64] |= 1 << (bit % 64);
            }
        }
        self.is_stale.reset(function.blocks.len(), true);
        let mut unsettled = graph.order.len();
        while unsettled != 0 {
            for &block in graph.order[..std::mem::take(&mut unsettled)].iter().rev() {
                let work = if self.is_stale[block] { words * (1 + graph.predecessors(block).len()) } else { 1 };
                let Some(rest) = budget.checked_sub(work) else { return false };
                budget = rest;
                if std::mem::take(&mut self.is_stale[block]) {
                    self.pass_through(block, values.extents[block].globals as usize);
                    for from in graph.predecessors(block) {
                        if self.pass_back(block, from.block) && graph.goes_back(from.block, block) {
                            unsettled = unsettled.max(graph.position[from.block] as usize + 1);
                        }
                    }
                }
            }
        }
        true
    }

    /// What leaves `block` enters it too, unless its bit is below `first`.
    #[inline]
    fn pass_through(&mut self, block: Block, first: usize) {
        let range = block.index() * self.words + first / 64..(block.index() + 1) * self.words;
        let mut mask = !0 << (first % 64);
        for (entering, leaving) in self.entering[range.clone()].iter_mut().zip(&self.leaving[range]) {
            *entering |= leaving & std::mem::replace(&mut mask, !0);
        }
    }

    /// Returns whether more now leaves `from`.
    #[inline]
    fn pass_back(&mut self, block: Block, from: Block) -> bool {
        let entering = &self.entering[block.index() * self.words..][..self.words];
        let mut added = 0;
        for (leaving, entering) in self.leaving[from.index() * self.words..][..self.words].iter_mut().zip(entering) {
            added |= entering & !*leaving;
            *leaving |= entering;
        }
        self.is_stale[from] |= added != 0;
        added != 0
    }
}
