//! Leads edges and labels past blocks that only jump. Jump tables name edges, so they follow.

use super::jump_target;
use crate::Context;
use crate::ids::IdVec;
use crate::machine::{Block, Function};
use crate::stats::Counter;

#[derive(Default)]
pub struct Threader {
    /// Where an edge to each block should lead; none while that is unknown.
    destinations: IdVec<Block, Block>,
    path: Vec<Block>,
}

impl Threader {
    /// Returns whether anything changed.
    pub fn thread_jumps(&mut self, cx: &mut Context, function: &mut Function) -> bool {
        if !cx.is_enabled(Counter::ThreadJumps) {
            return false;
        }
        self.destinations.reset(function.blocks.len(), Block::NONE);
        let mut count = 0;
        for position in 0..function.layout.len() {
            for index in function.blocks[function.layout[position]].edges.range() {
                let to = self.destination(function, function.edges[index].to);
                count += u64::from(std::mem::replace(&mut function.edges[index].to, to) != to);
            }
        }
        for index in 0..function.labels.len() {
            if function.labels[index].is_some() {
                function.labels[index] = self.destination(function, function.labels[index]);
            }
        }
        cx.stats.add(Counter::ThreadJumps, count);
        count > 0
    }

    #[inline]
    fn destination(&mut self, function: &Function, block: Block) -> Block {
        if function.blocks[block].body.len() == 1 { self.follow(function, block) } else { block }
    }

    fn follow(&mut self, function: &Function, mut block: Block) -> Block {
        while self.destinations[block].is_none() {
            // A cycle of jumps ends where it comes back to.
            self.destinations[block] = block;
            let data = &function.blocks[block];
            if data.body.len() == 1
                && data.landing_pad.is_none()
                && let Some(next) = jump_target(function, block)
            {
                self.path.push(block);
                block = next;
            }
        }
        let end = self.destinations[block];
        self.path.drain(..).for_each(|passed| self.destinations[passed] = end);
        end
    }
}
