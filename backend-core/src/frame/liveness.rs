//! Which registers hold values where, after allocation, for a target of at most 128 units.

use super::usage::{is_marker, units};
use crate::graph::Graph;
use crate::ids::IdVec;
use crate::machine::{Block, Function, Inst, Kind};
use crate::target::{Reg, RegSet, Target};

/// A set of units.
pub type Mask = u128;

pub fn bit(reg: Reg) -> Mask {
    if reg.is_some() { 1 << reg.0 } else { 0 }
}

pub fn mask(set: &RegSet) -> Mask {
    Mask::from(set.0[0]) | Mask::from(set.0[1]) << 64
}

pub fn bits(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros())?;
        mask &= mask - 1;
        Some(lowest as usize)
    })
}

/// The units that `inst` reads, and those that it writes or destroys.
#[inline]
pub fn accesses(target: &Target, function: &Function, inst: Inst) -> (Mask, Mask) {
    let (mut read, mut written) = (0, 0);
    for operand in function.operands_of(inst).iter().filter(|_| !is_marker(&inst)) {
        let own = || units(target, function, operand).fold(0, |all, unit| all | bit(unit));
        match operand.kind {
            Kind::Use => read |= own(),
            Kind::Def => written |= own(),
            Kind::Clobbers => written |= mask(&function.clobbers[operand.id as usize].whole),
            _ => {}
        }
    }
    (read, written)
}

#[derive(Default)]
pub struct Liveness {
    pub at_start: IdVec<Block, Mask>,
    written: IdVec<Block, Mask>,
    work: Vec<Block>,
}

impl Liveness {
    pub fn compute(&mut self, target: &Target, function: &Function, graph: &Graph) {
        self.at_start.reset(function.blocks.len(), 0);
        self.written.reset(function.blocks.len(), 0);
        for &block in &graph.order {
            for &inst in function.body(block) {
                let (read, written) = accesses(target, function, inst);
                self.at_start[block] |= read & !self.written[block];
                self.written[block] |= written;
            }
        }
        self.work.extend(&graph.order);
        while let Some(block) = self.work.pop() {
            for from in graph.predecessors(block).iter().map(|edge| edge.block) {
                let new = self.at_start[block] & !self.written[from] & !self.at_start[from];
                self.at_start[from] |= new;
                if new != 0 {
                    self.work.push(from);
                }
            }
        }
    }

    pub fn at_end(&self, function: &Function, block: Block) -> Mask {
        function.edges_of(block).iter().fold(0, |all, edge| all | self.at_start[edge.to])
    }
}
