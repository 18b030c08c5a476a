//! Control-flow analyses, the same for the IR and the machine IR. Each keeps its buffers from one function to the next.

mod dominators;
mod loops;

pub use dominators::Dominators;
pub use loops::{Loop, LoopData, Loops};

use crate::ids::{IdVec, Span};
use crate::ir::{self, Block};
use crate::machine;

/// Blocks and the edges between them. Control starts at [`Block::ENTRY`].
pub trait Flow {
    fn block_count(&self) -> usize;
    fn successors(&self, block: Block) -> impl Iterator<Item = Block>;
}

impl Flow for ir::Function {
    fn block_count(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.edges_of(block).iter().map(|edge| edge.to)
    }
}

impl Flow for machine::Function {
    fn block_count(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.edges_of(block).iter().map(|edge| edge.to)
    }
}

/// A graph with its dominators and its loops.
#[derive(Default)]
pub struct Analyses {
    pub graph: Graph,
    pub dominators: Dominators,
    pub loops: Loops,
}

impl Analyses {
    pub fn compute(&mut self, flow: &impl Flow) {
        self.graph.compute(flow);
        self.analyse();
    }

    /// For blocks whose reverse postorder is known.
    pub fn compute_in_order(&mut self, flow: &impl Flow, order: &[Block]) {
        self.graph.compute_in_order(flow, order);
        self.analyse();
    }

    fn analyse(&mut self) {
        self.dominators.compute(&self.graph);
        self.loops.compute(&self.graph, &self.dominators);
    }
}

/// An edge, seen from where it leads.
#[derive(Clone, Copy, Debug, Default)]
pub struct Predecessor {
    pub block: Block,
    /// Counted from that block's first edge.
    pub edge: u32,
}

/// The reachable blocks in reverse postorder, and their predecessors.
#[derive(Default)]
pub struct Graph {
    pub order: Vec<Block>,
    /// Where each block is in `order`; `UNREACHED` if nowhere.
    pub position: IdVec<Block, u32>,
    spans: IdVec<Block, Span>,
    predecessors: Vec<Predecessor>,
    stack: Vec<(Block, bool)>,
}

impl Graph {
    pub const UNREACHED: u32 = u32::MAX;

    pub fn compute(&mut self, flow: &impl Flow) {
        self.compute_order(flow);
        self.compute_predecessors(flow);
    }

    /// For blocks whose reverse postorder is known.
    pub fn compute_in_order(&mut self, flow: &impl Flow, order: &[Block]) {
        self.order.clear();
        self.order.extend_from_slice(order);
        self.position.reset(flow.block_count(), Graph::UNREACHED);
        self.number();
        self.compute_predecessors(flow);
    }

    /// Finds only `order` and `position`. Where there is a choice, blocks keep the order of their ids.
    pub fn compute_order(&mut self, flow: &impl Flow) {
        self.order.clear();
        self.position.reset(flow.block_count(), Graph::UNREACHED);
        self.stack.push((Block::ENTRY, false));
        while let Some((block, is_finished)) = self.stack.pop() {
            if is_finished {
                self.order.push(block);
            } else if self.position[block] == Graph::UNREACHED {
                self.position[block] = 0;
                self.stack.push((block, true));
                let first = self.stack.len();
                for next in flow.successors(block).filter(|&next| self.position[next] == Graph::UNREACHED) {
                    self.stack.push((next, false));
                }
                match &mut self.stack[first..] {
                    [] | [_] => {}
                    [a, b] => (a.0, b.0) = (a.0.min(b.0), a.0.max(b.0)),
                    many => many.sort_unstable_by_key(|&(next, _)| next),
                }
            }
        }
        self.order.reverse();
        self.number();
    }

    fn number(&mut self) {
        for (position, &block) in self.order.iter().enumerate() {
            self.position[block] = position as u32;
        }
    }

    fn compute_predecessors(&mut self, flow: &impl Flow) {
        self.spans.reset(flow.block_count(), Span::default());
        for &block in &self.order {
            flow.successors(block).for_each(|next| self.spans[next].end += 1);
        }
        let mut total = 0;
        for span in self.spans.iter_mut() {
            let count = span.end;
            *span = Span { start: total, end: total };
            total += count;
        }
        self.predecessors.resize(total as usize, Predecessor::default());
        for &block in &self.order {
            for (edge, next) in flow.successors(block).enumerate() {
                self.predecessors[self.spans[next].end as usize] = Predecessor { block, edge: edge as u32 };
                self.spans[next].end += 1;
            }
        }
    }

    /// The edges into `block` from reachable blocks, in the order of those.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Predecessor] {
        &self.predecessors[self.spans[block]]
    }

    #[inline]
    pub fn is_reached(&self, block: Block) -> bool {
        self.position[block] != Graph::UNREACHED
    }

    /// Whether an edge from `from` to `to` closes a cycle.
    #[inline]
    pub fn goes_back(&self, from: Block, to: Block) -> bool {
        self.position[to] <= self.position[from]
    }
}
