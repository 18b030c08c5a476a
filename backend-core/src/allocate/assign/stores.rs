//! Where a value that is reloaded gets stored: at each eviction, at its definition, or at a block between the two.

use super::Walk;
use crate::allocate::edits::{Action, Edit};
use crate::allocate::plan::Plan;
use crate::allocate::values::{Position, Traits};
use crate::machine::{Block, VReg};
use crate::stats::Counter;
use crate::target::{Opcode, Reg};

/// How far up the dominator tree a cheaper block is looked for.
const MOST_DOMINATORS: usize = 32;

#[derive(Clone, Copy)]
pub struct Eviction {
    vreg: VReg,
    block: Block,
    cost: f32,
}

impl<const W: usize> Walk<'_, '_, W> {
    pub(super) fn place_stores(&mut self) {
        let Some(plan) = self.plan else {
            for index in 0..self.edits.reloaded.len() {
                let vreg = self.edits.reloaded[index];
                let value = *self.value(vreg);
                if value.defined_in.is_some() && !value.is(Traits::ENDS_BLOCK) {
                    self.store_once(vreg, value.defined_in, value.defined + 1);
                }
            }
            return;
        };
        let mut evictions = std::mem::take(&mut self.buffers.evictions);
        self.list_evictions(plan, &mut evictions);
        evictions.sort_by_key(|eviction| eviction.vreg);
        for of_one in evictions.chunk_by(|a, b| a.vreg == b.vreg) {
            self.hoist_spill(plan, of_one);
        }
        self.buffers.evictions = evictions;
    }

    fn list_evictions(&self, plan: &Plan<W>, evictions: &mut Vec<Eviction>) {
        evictions.clear();
        let mut list = |edits: &[Edit], share: f32| {
            for edit in edits.iter().filter(|edit| matches!(edit.action, Action::Evict { .. })) {
                if self.value(edit.vreg).is(Traits::RELOADED) {
                    let block = plan.block_at(edit.at);
                    evictions.push(Eviction {
                        vreg: edit.vreg,
                        block,
                        cost: self.function.blocks[block].frequency * share,
                    });
                }
            }
        };
        list(&self.edits.in_blocks, 1.0);
        for code in &self.edits.edges {
            let edits = &self.edits.on_edges[code.edits];
            let share = if code.is_hoisted { 1.0 } else { self.function.edges[code.edge as usize].probability };
            let only_stores = edits.iter().all(|edit| matches!(edit.action, Action::Evict { .. } | Action::Leave));
            let needs_jump = !code.is_hoisted && only_stores;
            list(edits, share * if needs_jump { 2.0 } else { 1.0 });
        }
    }

    fn hoist_spill(&mut self, plan: &Plan<W>, evictions: &[Eviction]) {
        let vreg = evictions[0].vreg;
        let value = *self.value(vreg);
        let origin = plan.block_at(value.defined);
        let frequency = |block: Block| self.function.blocks[block].frequency;
        // At an equal cost one store is less code than several.
        let mut least = evictions.iter().map(|eviction| eviction.cost).sum::<f32>() * 1.01;
        let mut best = None;
        let mut block = evictions.iter().fold(evictions[0].block, |all, one| plan.dominators.common(all, one.block));
        for _ in 0..MOST_DOMINATORS {
            if block == origin || block.is_none() {
                break;
            }
            if let Some(reg) =
                self.reg_at_start(vreg, block).filter(|_| frequency(block) < least && !plan.is_frameless(block))
            {
                (least, best) = (frequency(block), Some((block, reg)));
            }
            block = plan.dominators.parent(block);
        }
        let can_follow = value.defined_in.is_some() && !value.is(Traits::ENDS_BLOCK) && !plan.is_frameless(origin);
        if can_follow && frequency(origin) <= least && self.cx.apply(Counter::HoistSpill) {
            self.store_once(vreg, value.defined_in, value.defined + 1);
        } else if let Some((block, reg)) = best.filter(|_| self.cx.apply(Counter::MergeSpills)) {
            let receives = self.function.body(block)[0].opcode == Opcode::RECEIVE;
            self.store_once(vreg, reg, self.values.extents[block].start + 1 + Position::from(receives));
        }
    }

    fn reg_at_start(&self, vreg: VReg, block: Block) -> Option<Reg> {
        let ends = &self.buffers.ends;
        let held =
            if self.continues(block) { ends[self.graph.predecessors(block)[0].block].exit } else { ends[block].entry };
        held.firsts.iter().find(|&reg| self.recorded(&held, reg).vreg == vreg)
    }

    fn store_once(&mut self, vreg: VReg, from: Reg, at: Position) {
        self.values.of[vreg].traits |= Traits::HOISTED;
        self.edits.late.push(Edit { at, vreg, action: Action::Store { from, owner: vreg } });
    }
}
