//! The moves that take what the registers hold at the end of a block to what they must hold at the start of the next.

use super::moves::{Move, Place};
use super::{Held, Walk};
use crate::Result;
use crate::allocate::edits::EdgeCode;
use crate::allocate::units::Units;
use crate::allocate::values::{Traits, Value};
use crate::graph::Predecessor;
use crate::ids::Span;
use crate::machine::{Block, VReg};
use crate::stats::Counter;

impl<const W: usize> Walk<'_, '_, W> {
    pub(super) fn resolve_edges(&mut self) -> Result<()> {
        // Moves are always listed in `in_blocks`.
        std::mem::swap(&mut self.edits.in_blocks, &mut self.edits.on_edges);
        for &block in &self.graph.order[1..] {
            if self.continues(block) {
                continue;
            }
            for &from in self.graph.predecessors(block) {
                let start = self.edits.in_blocks.len();
                self.resolve(from, block)?;
                let edits = Span::new(start, self.edits.in_blocks.len());
                if !edits.is_empty() {
                    let edge = self.function.blocks[from.block].edges.start + from.edge;
                    self.edits.edges.push(EdgeCode { from: from.block, edge, edits });
                }
            }
        }
        std::mem::swap(&mut self.edits.in_blocks, &mut self.edits.on_edges);
        Ok(())
    }

    #[inline]
    fn resolve(&mut self, from: Predecessor, block: Block) -> Result<()> {
        let (exit, entry) = (self.buffers.ends[from.block].exit, self.buffers.ends[block].entry);
        let staying = self.common(&exit, &entry) & (entry.dirty | !exit.dirty);
        let stores_evictions = self.plan.is_some() || self.values.has_last_definitions;
        let params = self.function.blocks[block].params;
        if staying == entry.firsts && params.is_empty() && !(stores_evictions && exit.dirty.meets(!staying)) {
            return Ok(());
        }
        let start = self.values.extents[block].start;
        self.at = self.values.extents[from.block].exit;
        self.restore(&exit);
        let mut kept = staying;
        for reg in (entry.firsts & !staying).iter() {
            let Held { vreg, is_dirty, .. } = self.recorded(&entry, reg);
            if self.value(vreg).defined == start {
                continue;
            }
            match self.reg_of(vreg) {
                Some(source) if is_dirty || !self.dirty.contains(source) => kept |= Units::one(source),
                Some(_) => self.values.of[vreg].traits |= Traits::READ,
                None => {}
            }
            self.pass(vreg, vreg, Place::Reg(reg));
        }
        let mut has_stores = false;
        for (param, arg) in params.range().zip(self.edge(from).args.range()) {
            let (param, arg) = (self.function.operands[param].vreg(), self.function.operands[arg].vreg());
            has_stores |= self.pass_argument(arg, param, !entry.dirty);
        }
        for reg in (exit.dirty & if stores_evictions { !kept } else { Units::EMPTY }).iter() {
            let held = self.held_in(reg);
            let value = self.value(held.vreg);
            let is_live = match self.plan {
                Some(plan) => plan.live.is_live_into(held.vreg, block),
                None => value.defined < start && start < value.last,
            };
            if is_live {
                self.evict(held);
            }
        }
        if has_stores {
            for reg in staying.iter() {
                let vreg = self.holder(reg);
                if self.value(vreg).defined != start {
                    self.buffers.moves.push(Move::of(vreg, Place::Reg(reg), reg));
                }
            }
            self.emit_stores()?;
        }
        self.emit_moves(exit.occupied | entry.occupied);
        Ok(())
    }

    #[inline]
    fn pass(&mut self, vreg: VReg, into: VReg, to: Place) {
        if self.value(vreg).is(Traits::UNDEFINED) && self.cx.apply(Counter::RemoveUndefinedCopy) {
            return;
        }
        let wanted = self.fetch(vreg, to);
        self.buffers.moves.push(Move { into, ..wanted });
    }

    /// Returns whether it listed a move to a slot. Parameters in the `clean` registers must be in their slots too.
    fn pass_argument(&mut self, arg: VReg, param: VReg, clean: Units<W>) -> bool {
        let Value { last, defined, defined_in, set, .. } = *self.value(param);
        if last == defined {
            return false;
        }
        if defined_in.is_some() {
            self.pass(arg, param, Place::Reg(defined_in));
            if !clean.contains(defined_in) {
                return false;
            }
        }
        if self.value(arg).set != set {
            self.pass(arg, param, Place::Slot(param));
            return true;
        }

        self.note_reloaded(arg);
        if let Some(reg) = self.reg_of(arg) {
            self.evict(self.held_in(reg));
        }
        false
    }
}
