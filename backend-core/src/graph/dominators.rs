//! The dominator tree, by the iteration of Cooper, Harvey and Kennedy (2001), with skip pointers (Myers, 1983) so that
//! a common dominator is found in logarithmic time however deep the tree is.

use super::Graph;
use crate::ids::IdVec;
use crate::ir::Block;

#[derive(Clone, Copy, Default)]
struct Node {
    parent: Block,
    skip: Block,
    depth: u32,
    /// Its number in a preorder of the tree, and how many blocks it dominates.
    number: u32,
    size: u32,
}

#[derive(Default)]
pub struct Dominators {
    nodes: IdVec<Block, Node>,
    preorder: Vec<Block>,
    next_number: IdVec<Block, u32>,
}

impl Dominators {
    pub fn compute(&mut self, graph: &Graph) {
        self.nodes.reset(graph.position.len(), Node::default());
        self.nodes[Block::ENTRY].skip = Block::ENTRY;
        // Forward edges alone settle a reducible graph. An edge back to a block that does not dominate its source enters
        // a loop from the side, and acts as a forward edge from what the two ends have in common.
        let mut limits = Vec::new();
        loop {
            self.build(graph, &limits);
            self.number(graph);
            if !self.lower_limits(graph, &mut limits) {
                break;
            }
        }
    }

    fn build(&mut self, graph: &Graph, limits: &[Block]) {
        for &block in &graph.order[1..] {
            let forward = graph.predecessors(block).iter().map(|edge| edge.block);
            let forward = forward.take_while(|&from| !graph.goes_back(from, block));
            let limit = limits.get(block.index()).copied().filter(|limit| limit.is_some());
            let parent = forward.chain(limit).reduce(|a, b| self.common(a, b)).expect("a block has a forward edge");
            let above = self.nodes[parent];
            let skipped = self.nodes[above.skip];
            let is_even = above.depth - skipped.depth == skipped.depth - self.nodes[skipped.skip].depth;
            let skip = if is_even { skipped.skip } else { parent };
            self.nodes[block] = Node { parent, skip, depth: above.depth + 1, number: 0, size: 0 };
        }
    }

    fn lower_limits(&self, graph: &Graph, limits: &mut Vec<Block>) -> bool {
        let mut changed = false;
        for &block in &graph.order[1..] {
            for edge in graph.predecessors(block).iter().rev().take_while(|edge| graph.goes_back(edge.block, block)) {
                if !self.dominates(self.parent(block), edge.block) {
                    limits.resize(self.nodes.len(), Block::NONE);
                    let known = Some(limits[block.index()]).filter(|limit| limit.is_some());
                    let limit = self.common(self.parent(block), edge.block);
                    limits[block.index()] = known.map_or(limit, |known| self.common(known, limit));
                    changed = true;
                }
            }
        }
        changed
    }

    fn number(&mut self, graph: &Graph) {
        self.nodes[Block::ENTRY].size = 0;
        for &block in graph.order.iter().rev() {
            self.nodes[block].size += 1;
            let Node { parent, size, .. } = self.nodes[block];
            if parent.is_some() {
                self.nodes[parent].size += size;
            }
        }
        self.next_number.reset(self.nodes.len(), 1);
        self.preorder.clear();
        self.preorder.resize(graph.order.len(), Block::ENTRY);
        for &block in &graph.order[1..] {
            let Node { parent, size, .. } = self.nodes[block];
            let number = self.next_number[parent];
            self.next_number[parent] += size;
            self.next_number[block] = number + 1;
            self.nodes[block].number = number;
            self.preorder[number as usize] = block;
        }
    }

    /// The immediate dominator; none for the entry and for a block that is not reached.
    #[inline]
    pub fn parent(&self, block: Block) -> Block {
        self.nodes[block].parent
    }

    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.nodes[block].depth
    }

    /// The reachable blocks, each followed by all that it dominates.
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// Where `block` is in the `preorder`.
    #[inline]
    pub fn preorder_number(&self, block: Block) -> u32 {
        self.nodes[block].number
    }

    /// Whether every way to the reachable `block` passes `above`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, above: Block, block: Block) -> bool {
        let above = &self.nodes[above];
        self.nodes[block].number.wrapping_sub(above.number) < above.size
    }

    /// The nearest block that dominates both.
    pub fn common(&self, a: Block, b: Block) -> Block {
        let (mut deep, mut shallow) = if self.depth(a) < self.depth(b) { (b, a) } else { (a, b) };
        let depth = self.depth(shallow);
        while self.depth(deep) > depth {
            let node = &self.nodes[deep];
            deep = if self.depth(node.skip) >= depth { node.skip } else { node.parent };
        }
        while deep != shallow {
            let (left, right) = (&self.nodes[deep], &self.nodes[shallow]);
            (deep, shallow) =
                if left.skip == right.skip { (left.parent, right.parent) } else { (left.skip, right.skip) };
        }
        deep
    }
}
