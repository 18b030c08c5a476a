//! The forest of natural loops. A cycle with several entries is no loop here.

use super::{Dominators, Graph};
use crate::ids::IdVec;
use crate::ir::Block;

crate::id! {
    /// A loop. Inner loops have lower ids than the loops around them.
    Loop(u32), "loop"
}

#[derive(Clone, Copy, Debug)]
pub struct LoopData {
    pub header: Block,
    pub parent: Loop,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// Its number in a preorder of the forest, and how many loops it holds, itself included.
    number: u32,
    size: u32,
}

#[derive(Default)]
pub struct Loops {
    pub loops: IdVec<Loop, LoopData>,
    innermost: IdVec<Block, Loop>,
    /// A union-find forest: the outermost loop found so far around each.
    outermost: IdVec<Loop, Loop>,
    next_number: IdVec<Loop, u32>,
    work: Vec<Block>,
}

impl Loops {
    pub fn compute(&mut self, graph: &Graph, dominators: &Dominators) {
        self.loops.clear();
        self.outermost.clear();
        self.innermost.reset(graph.position.len(), Loop::NONE);
        for &header in graph.order.iter().rev() {
            let sources = graph.predecessors(header).iter().map(|edge| edge.block);
            self.work.extend(sources.filter(|&from| dominators.dominates(header, from)));
            if !self.work.is_empty() {
                self.gather(graph, header);
            }
        }
        self.number();
    }

    /// Walks back from the latches in `work` to `header`, stepping over the loops inside.
    fn gather(&mut self, graph: &Graph, header: Block) {
        let new = self.loops.add(LoopData { header, parent: Loop::NONE, depth: 1, number: 0, size: 1 });
        self.outermost.push(new);
        self.innermost[header] = new;
        while let Some(mut block) = self.work.pop() {
            if self.innermost[block].is_none() {
                self.innermost[block] = new;
            } else {
                let inner = self.find_outermost(self.innermost[block]);
                if inner == new {
                    continue;
                }
                self.outermost[inner] = new;
                self.loops[inner].parent = new;
                self.loops[new].size += self.loops[inner].size;
                block = self.loops[inner].header;
            }
            self.work.extend(graph.predecessors(block).iter().map(|edge| edge.block));
        }
    }

    fn find_outermost(&mut self, mut inner: Loop) -> Loop {
        while self.outermost[inner] != inner {
            self.outermost[inner] = self.outermost[self.outermost[inner]];
            inner = self.outermost[inner];
        }
        inner
    }

    fn number(&mut self) {
        self.next_number.reset(self.loops.len(), 0);
        let mut next_outermost = 0;
        for id in self.loops.ids().rev() {
            let LoopData { parent, size, .. } = self.loops[id];
            let next = if parent.is_some() { &mut self.next_number[parent] } else { &mut next_outermost };
            let number = std::mem::replace(next, *next + size);
            self.next_number[id] = number + 1;
            self.loops[id].number = number;
            self.loops[id].depth = self.loops.get(parent.index()).map_or(1, |parent| parent.depth + 1);
        }
    }

    /// The innermost loop that holds `block`, or none.
    #[inline]
    pub fn of(&self, block: Block) -> Loop {
        self.innermost[block]
    }

    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.loops.get(self.of(block).index()).map_or(0, |data| data.depth)
    }

    #[inline]
    pub fn is_header(&self, block: Block) -> bool {
        self.loops.get(self.of(block).index()).is_some_and(|data| data.header == block)
    }

    /// Whether `block` is in `outer` or in a loop within it.
    #[inline]
    pub fn contains(&self, outer: Loop, block: Block) -> bool {
        let outer = &self.loops[outer];
        self.loops.get(self.of(block).index()).is_some_and(|inner| inner.number.wrapping_sub(outer.number) < outer.size)
    }
}
