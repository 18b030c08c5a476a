//! Exactly which values are live into each block, found by walking back from each use to the definition.

use super::values::{Position, Values};
use crate::graph::Graph;
use crate::ids::{IdVec, Span};
use crate::machine::{Block, Function, Kind, VReg};

/// The steps allowed for each position, and for any function. Ordinary ones take fewer than ten for each position.
const STEPS_PER_POSITION: usize = 64;
const STEPS_ANYWAY: usize = 50_000;

const NO_USE: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
pub struct LiveIn {
    pub vreg: VReg,
    /// Its last use in the block, or the block's exit if it lives on.
    pub end: Position,
}

/// A value's last use in a block that does not define it.
#[derive(Clone, Copy)]
struct Use {
    block: Block,
    at: Position,
    /// The value's use in an earlier block.
    previous: u32,
}

#[derive(Default)]
pub struct LiveSets {
    spans: IdVec<Block, Span>,
    /// Each block's are in order of value.
    lists: Vec<LiveIn>,
    uses: Vec<Use>,
    /// For each value, its latest entry in `uses`, and where it ends in the block that defines it.
    summaries: IdVec<VReg, (u32, Position)>,
    found: Vec<(Block, LiveIn)>,
    /// Each block's latest entry in `found`.
    latest: IdVec<Block, u32>,
}

impl LiveSets {
    #[inline]
    pub fn entering(&self, block: Block) -> &[LiveIn] {
        &self.lists[self.spans[block]]
    }

    pub fn is_live_into(&self, vreg: VReg, block: Block) -> bool {
        self.entering(block).binary_search_by_key(&vreg, |live| live.vreg).is_ok()
    }

    /// Also sets each value's `end` to that in its own block. Changes nothing and returns false if the sets would be too
    /// large.
    pub fn compute(&mut self, function: &Function, graph: &Graph, values: &mut Values) -> bool {
        self.list_uses(function, values);
        self.found.clear();
        self.latest.reset(function.blocks.len(), NO_USE);
        let mut steps = STEPS_ANYWAY + STEPS_PER_POSITION * values.positions as usize;
        for vreg in values.of.ids() {
            if self.summaries[vreg].0 != NO_USE && self.explore(graph, values, vreg, &mut steps).is_none() {
                return false;
            }
        }
        values.of.iter_mut().zip(self.summaries.iter()).for_each(|(value, &(_, end))| value.end = end);
        let found = self.found.iter().map(|&(block, live)| (block, live));
        super::group(found, function.blocks.len(), &mut self.spans, &mut self.lists);
        true
    }

    fn list_uses(&mut self, function: &Function, values: &Values) {
        self.uses.clear();
        self.summaries.reset(values.of.len(), (NO_USE, 0));
        for &block in &function.layout {
            let extent = values.extents[block];
            let mut note = |vreg: VReg, at: Position| {
                let (latest, own_end) = &mut self.summaries[vreg];
                if values.of[vreg].defined >= extent.start {
                    *own_end = at;
                } else if let Some(known) = self.uses.get_mut(*latest as usize).filter(|known| known.block == block) {
                    known.at = at;
                } else {
                    let previous = std::mem::replace(latest, self.uses.len() as u32);
                    self.uses.push(Use { block, at, previous });
                }
            };
            for (&inst, at) in function.body(block).iter().zip(extent.start + 1..) {
                let uses = function.operands_of(inst).iter().filter(|one| one.kind == Kind::Use && one.is_virtual());
                uses.for_each(|operand| note(operand.vreg(), at));
            }
            let args = function.edges_of(block).iter().flat_map(|edge| &function.operands[edge.args]);
            args.for_each(|arg| note(arg.vreg(), extent.exit));
        }
    }

    fn explore(&mut self, graph: &Graph, values: &Values, vreg: VReg, steps: &mut usize) -> Option<()> {
        let first = self.found.len();
        let mut next = self.summaries[vreg].0;
        while let Some(&Use { block, at, previous }) = self.uses.get(next as usize) {
            self.latest[block] = self.found.len() as u32;
            self.found.push((block, LiveIn { vreg, end: at }));
            next = previous;
        }
        let defined = values.of[vreg].defined;
        let mut done = first;
        while let Some(&(block, _)) = self.found.get(done) {
            done += 1;
            *steps = steps.checked_sub(graph.predecessors(block).len())?;
            for from in graph.predecessors(block) {
                let extent = &values.extents[from.block];
                let latest = &mut self.latest[from.block];
                if extent.start <= defined {
                    self.summaries[vreg].1 = extent.exit;
                } else if let Some((_, live)) = self.found[first..].get_mut((*latest as usize).wrapping_sub(first)) {
                    live.end = extent.exit;
                } else {
                    *latest = self.found.len() as u32;
                    self.found.push((from.block, LiveIn { vreg, end: extent.exit }));
                }
            }
        }
        Some(())
    }
}
