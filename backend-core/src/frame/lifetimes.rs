//! Locals whose lifetime markers keep them apart share memory.

use super::liveness::bits;
use super::usage::Usage;
use crate::Context;
use crate::ids::IdVec;
use crate::machine::{Block, FrameFlags, Function, Slot, SlotKind};
use crate::stats::Counter;
use crate::target::Opcode;

/// A set of the candidates, by their positions. A function with more locals shares among its largest.
type Set = u128;

#[derive(Default)]
pub struct Lifetimes {
    /// Each marker in the order of the layout: its block, its slot, and whether it starts the life.
    markers: Vec<(Block, Slot, bool)>,
    /// Largest first.
    candidates: Vec<Slot>,
    bits: IdVec<Slot, Set>,
    blocks: IdVec<Block, Flow>,
    work: Vec<Block>,
}

#[derive(Clone, Copy, Default)]
struct Flow {
    /// May be alive at the block's start.
    alive: Set,
    started: Set,
    ended: Set,
}

impl Lifetimes {
    pub fn share_locals(&mut self, cx: &mut Context, function: &mut Function, usage: &mut Usage) {
        let is_local = |slot: Slot| function.frame.slots[slot].kind == SlotKind::Local && usage.weights[slot] > 0.0;
        if function.frame.flags.contains(FrameFlags::RETURNS_TWICE)
            || function.frame.slots.ids().filter(|&slot| is_local(slot)).count() < 2
        {
            return;
        }
        self.find_candidates(function, is_local);
        if self.candidates.len() < 2 {
            return;
        }
        self.flow(function);
        let conflicts = self.conflicts();
        let mut groups: smallvec::SmallVec<(Slot, Set), 16> = smallvec::SmallVec::new();
        for (&slot, conflicts) in self.candidates.iter().zip(conflicts) {
            match groups.iter_mut().find(|group| group.1 & conflicts == 0).filter(|_| cx.apply(Counter::ShareLocals)) {
                Some((host, members)) => {
                    let slots = &mut function.frame.slots;
                    slots[*host].alignment = slots[*host].alignment.max(slots[slot].alignment);
                    usage.weights[*host] += std::mem::replace(&mut usage.weights[slot], -1.0);
                    usage.guests.push((slot, *host));
                    *members |= self.bits[slot];
                }
                None => groups.push((slot, self.bits[slot])),
            }
        }
    }

    fn find_candidates(&mut self, function: &Function, is_local: impl Fn(Slot) -> bool) {
        self.markers.clear();
        for &block in &function.layout {
            for &inst in function.body(block) {
                if matches!(inst.opcode, Opcode::LIFETIME_START | Opcode::LIFETIME_END) {
                    self.markers.push((
                        block,
                        function.operands_of(inst)[0].slot(),
                        inst.opcode == Opcode::LIFETIME_START,
                    ));
                }
            }
        }
        self.candidates.clear();
        self.candidates
            .extend(self.markers.iter().filter(|marker| marker.2 && is_local(marker.1)).map(|marker| marker.1));
        self.candidates.sort_unstable_by_key(|&slot| (!function.frame.slots[slot].bytes, slot));
        self.candidates.dedup();
        self.candidates.truncate(Set::BITS as usize);
        self.bits.reset(function.frame.slots.len(), 0);
        self.candidates.iter().enumerate().for_each(|(position, &slot)| self.bits[slot] = 1 << position);
    }

    fn flow(&mut self, function: &Function) {
        self.blocks.reset(function.blocks.len(), Flow::default());
        for &(block, slot, starts) in &self.markers {
            let (flow, bit) = (&mut self.blocks[block], self.bits[slot]);
            flow.started = if starts { flow.started | bit } else { flow.started & !bit };
            flow.ended |= if starts { 0 } else { bit };
        }
        self.work.extend(function.layout.iter().rev().filter(|&&block| self.blocks[block].started != 0));
        while let Some(block) = self.work.pop() {
            let Flow { alive, started, ended } = self.blocks[block];
            let after = alive & !ended | started;
            for edge in function.edges_of(block) {
                if after & !self.blocks[edge.to].alive != 0 {
                    self.blocks[edge.to].alive |= after;
                    self.work.push(edge.to);
                }
            }
        }
    }

    /// For each candidate, those that may be alive with it. Of two such, one starts while the other is alive.
    fn conflicts(&mut self) -> [Set; Set::BITS as usize] {
        let mut conflicts = [0; Set::BITS as usize];
        for &(block, slot, starts) in &self.markers {
            let (alive, bit) = (&mut self.blocks[block].alive, self.bits[slot]);
            if starts && bit != 0 {
                conflicts[bit.trailing_zeros() as usize] |= *alive;
                bits(*alive).for_each(|other| conflicts[other] |= bit);
            }
            *alive = if starts { *alive | bit } else { *alive & !bit };
        }
        conflicts
    }
}
