//! Orders the blocks: chains are joined along the edges that gain most by falling through (Pettis and Hansen, 1990).
//!
//! A jump back to a loop's header is such an edge too. Joining along it puts the header after the body, so that the
//! loop's test comes last and an iteration takes one branch.

use super::COLD;
use crate::Context;
use crate::graph::Graph;
use crate::ids::IdVec;
use crate::machine::{Block, Function};
use crate::stats::Counter;
use crate::target::{Opcode, OpcodeFlags};

/// What it costs to take a branch rather than fall through, where an instruction costs 1.
const TAKEN: f32 = 0.5;

#[derive(Clone, Copy, Default)]
struct Link {
    previous: Block,
    next: Block,
    /// For the first or the last block of a chain, the other of the two.
    other_end: Block,
    /// For the first block of a chain, whether the chain is laid out.
    is_placed: bool,
    first: Block,
}

#[derive(Default)]
pub struct Placer {
    /// The gain, inverted so that the greatest sorts first; then the positions of both ends.
    candidates: Vec<(u32, u32, u32)>,
    links: IdVec<Block, Link>,
}

impl Placer {
    pub fn place_blocks(&mut self, cx: &mut Context, function: &mut Function, graph: &Graph) {
        if !cx.apply(Counter::PlaceBlocks) {
            return;
        }
        self.links.reset(function.blocks.len(), Link::default());
        self.candidates.clear();
        for &block in &graph.order {
            self.links[block].other_end = block;
            self.offer_edges(cx, function, graph, block);
        }
        self.candidates.sort_unstable();
        for &(_, from, to) in &self.candidates {
            let (from, to) = (graph.order[from as usize], graph.order[to as usize]);
            let (first, last) = (self.links[from].other_end, self.links[to].other_end);
            let are_ends = self.links[from].next.is_none() && self.links[to].previous.is_none() && first != to;
            if are_ends && (!graph.goes_back(from, to) || cx.apply(Counter::RotateLoops)) {
                (self.links[from].next, self.links[to].previous) = (to, from);
                (self.links[first].other_end, self.links[last].other_end) = (last, first);
            }
        }
        self.lay_out(function, graph);
    }

    fn offer_edges(&mut self, cx: &Context, function: &Function, graph: &Graph, block: Block) {
        let (opcode, edges) = (function.terminator(block).opcode, function.edges_of(block));
        let frequency = function.blocks[block].frequency;
        let mut offer = |to: Block, gain: f32| {
            if to != Block::ENTRY && (frequency < COLD) == (function.blocks[to].frequency < COLD) {
                self.candidates.push((!(frequency * gain).to_bits(), graph.position[block], graph.position[to]));
            }
        };
        if matches!(opcode, Opcode::JUMP | Opcode::AFTER_INVOKE) {
            offer(edges[0].to, 1.0 + TAKEN);
        } else if cx.target.opcode(opcode).flags.contains(OpcodeFlags::BRANCHES) {
            // Either edge saves the jump that the less likely one would need. A branch back is a loop's test already.
            let jump = edges[0].probability.min(edges[1].probability);
            for edge in edges.iter().filter(|edge| !graph.goes_back(block, edge.to)) {
                offer(edge.to, jump + TAKEN * edge.probability);
            }
        }
    }

    /// Puts each chain where its earliest block is in reverse postorder, and the cold ones last.
    fn lay_out(&mut self, function: &mut Function, graph: &Graph) {
        for &first in &graph.order {
            let mut block = if self.links[first].previous.is_none() { first } else { Block::NONE };
            while block.is_some() {
                self.links[block].first = first;
                block = self.links[block].next;
            }
        }
        function.layout.clear();
        for takes_cold in [false, true] {
            for &member in &graph.order {
                let mut block = self.links[member].first;
                let is_due = takes_cold || member == Block::ENTRY || function.blocks[member].frequency >= COLD;
                if is_due && !std::mem::replace(&mut self.links[block].is_placed, true) {
                    while block.is_some() {
                        function.layout.push(block);
                        block = self.links[block].next;
                    }
                }
            }
        }
    }
}
