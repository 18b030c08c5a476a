//! Block layout, after the frame stage and only when optimizing.
//!
//! It takes finished code, and changes only which block holds an instruction and where blocks lie, so that few jumps
//! are executed. Afterwards blocks may share operands and edges, and a status register may be live between two. It
//! costs a sort of the edges and one of the blocks that jump.

mod duplicate;
mod merge;
mod place;
mod thread;

use crate::Context;
use crate::graph::Graph;
use crate::machine::{Block, FrameFlags, Function, Inst};
use crate::target::Opcode;

/// A block that runs less often than this, for each run of the entry, is out of the way.
const COLD: f32 = 1.0 / 1024.0;

#[derive(Default)]
pub struct Arranger {
    graph: Graph,
    threader: thread::Threader,
    placer: place::Placer,
    merger: merge::Merger,
}

impl Arranger {
    pub fn run(&mut self, cx: &mut Context, function: &mut Function) {
        if function.layout.len() == 1 {
            return;
        }
        function.frame.flags |= FrameFlags::REARRANGED;
        self.threader.thread_jumps(cx, function);
        self.drop_unreached(function);
        self.placer.place_blocks(cx, function, &self.graph);
        if duplicate::duplicate_tails(cx, function) {
            self.drop_unreached(function);
        }
        if self.merger.merge_tails(cx, function) && self.threader.thread_jumps(cx, function) {
            self.drop_unreached(function);
        }
    }

    fn drop_unreached(&mut self, function: &mut Function) {
        self.graph.compute_order(function);
        function.layout.retain(|&block| self.graph.is_reached(block));
        for label in function.labels.iter_mut().filter(|label| label.is_some() && !self.graph.is_reached(**label)) {
            *label = Block::NONE;
        }
    }
}

/// Where `block` goes, if it ends with a jump.
#[inline]
fn jump_target(function: &Function, block: Block) -> Option<Block> {
    (function.terminator(block).opcode == Opcode::JUMP).then(|| function.edges_of(block)[0].to)
}

/// How many of `insts` are emitted.
fn size(insts: &[Inst]) -> usize {
    let is_silent = |opcode| matches!(opcode, Opcode::UNWIND | Opcode::BARRIER | Opcode::JUMP | Opcode::UNREACHABLE);
    insts.iter().filter(|inst| !is_silent(inst.opcode)).count()
}
