//! A set that has no home for its whole life may still have one within a loop.

use super::survey::{Access, Segment};
use super::{Piece, Plan};
use crate::Context;
use crate::allocate::values::Values;
use crate::graph::{Graph, Loop};
use crate::ids::Span;
use crate::machine::{Block, Function};
use crate::stats::Counter;

#[derive(Default)]
pub struct Buffers {
    /// How many more blocks and loops splitting may look at.
    pub steps: usize,
    accesses: Vec<(Loop, Access)>,
    segments: Vec<(Loop, Segment)>,
}

impl<const W: usize> Plan<W> {
    pub(super) fn weigh_loops(&mut self, function: &Function, graph: &Graph, values: &Values) {
        self.loop_weights.reset(self.loops.loops.len(), (0.0, 0.0));
        self.calling_headers.reset(function.blocks.len(), false);
        self.run_ends.reset(function.blocks.len(), 0);
        let mut run = (Loop::NONE, values.positions);
        for &block in graph.order.iter().rev() {
            if self.loops.of(block) != run.0 {
                run = (self.loops.of(block), values.extents[block].exit + 1);
            }
            self.run_ends[block] = run.1;
            if let Some(weights) = self.loop_weights.get_mut(self.loops.of(block).index()) {
                weights.0 += self.survey.calls_within(values.extents[block].start, values.extents[block].exit);
            }
        }
        for (id, data) in self.loops.loops.entries() {
            for from in graph.predecessors(data.header).iter().filter(|from| !self.loops.contains(id, from.block)) {
                let edge = function.edges_of(from.block)[from.edge as usize];
                self.loop_weights[id].1 += function.blocks[from.block].frequency * edge.probability;
            }
            let calls = self.loop_weights[id].0;
            self.calling_headers[data.header] = calls > 0.7 * function.blocks[data.header].frequency;
            if let Some(outer) = self.loop_weights.get_mut(data.parent.index()) {
                outer.0 += calls;
            }
        }
    }

    /// The loop directly inside `outer` that holds `block`.
    fn inner_loop(&mut self, outer: Loop, block: Block) -> Option<Loop> {
        let mut inner = self.loops.of(block);
        while inner != outer && inner.is_some() {
            self.splitter.steps = self.splitter.steps.checked_sub(1)?;
            let parent = self.loops.loops[inner].parent;
            if parent == outer {
                return Some(inner);
            }
            inner = parent;
        }
        None
    }

    /// Queues the parts of `piece` in the loops directly inside it that use it.
    pub(super) fn split_at_loops(&mut self, cx: &mut Context, values: &Values, piece: &Piece) {
        let segments = &self.segments[piece.segments];
        if self.loops.loops.is_empty()
            || self.block_at(segments[0].start) == self.block_at(segments[segments.len() - 1].end - 1)
        {
            return;
        }
        self.splitter.accesses.clear();
        for index in piece.accesses.range() {
            let access = self.accesses[index];
            if let Some(inner) = self.inner_loop(piece.within, access.block) {
                self.splitter.accesses.push((inner, access));
            }
        }
        if self.splitter.accesses.is_empty() || !cx.apply(Counter::SplitAtLoops) {
            return;
        }
        self.splitter.segments.clear();
        for index in piece.segments.range() {
            let Segment { vreg, mut start, end: last } = self.segments[index];
            while start < last {
                let block = self.block_at(start);
                let end = last.min(self.run_ends[block]);
                if let Some(inner) = self.inner_loop(piece.within, block) {
                    match self.splitter.segments.last_mut() {
                        Some((before, segment)) if *before == inner && segment.end == start => segment.end = end,
                        _ => self.splitter.segments.push((inner, Segment { vreg, start, end })),
                    }
                }
                start = end;
            }
        }
        let Buffers { steps, mut accesses, mut segments } = std::mem::take(&mut self.splitter);
        accesses.sort_by_key(|&(inner, _)| inner);
        segments.sort_by_key(|&(inner, _)| inner);
        for own in segments.chunk_by(|a, b| a.0 == b.0).filter(|_| steps != 0) {
            let inner = own[0].0;
            let used =
                accesses[accesses.partition_point(|one| one.0 < inner)..].iter().take_while(|one| one.0 == inner);
            let used = Span::push(&mut self.accesses, used.map(|one| one.1));
            if !used.is_empty() {
                let own = Span::push(&mut self.segments, own.iter().map(|one| one.1));
                let key = self.add_piece(values, piece.set, inner, own, used);
                self.parts.push(key);
            }
        }
        self.splitter = Buffers { steps, accesses, segments };
    }
}
