//! The moves that take what the registers hold at the end of a block to what they must hold at the start of the next.

use super::moves::{Move, Place};
use super::{Held, Walk};
use crate::Result;
use crate::allocate::edits::EdgeCode;
use crate::allocate::units::Units;
use crate::allocate::values::Traits;
use crate::graph::Predecessor;
use crate::ids::Span;
use crate::machine::{Block, VReg};
use crate::stats::Counter;
use crate::target::Reg;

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

    fn resolve(&mut self, from: Predecessor, block: Block) -> Result<()> {
        let (exit, entry) = (self.buffers.ends[from.block].exit, self.buffers.ends[block].entry);
        let start = self.values.extents[block].start;
        self.at = self.values.extents[from.block].exit;
        self.restore(exit);
        let (mut kept, mut wanted_units, mut clean) = (Units::<W>::EMPTY, Units::EMPTY, Units::EMPTY);
        for index in entry.range() {
            let Held { vreg, reg, is_dirty } = self.buffers.held[index];
            wanted_units |= self.span(vreg, reg);
            if self.value(vreg).defined == start {
                clean |= if is_dirty { Units::EMPTY } else { Units::one(reg) };
                continue;
            }
            let source = self.reg_of(vreg);
            let was_dirty = source.is_some_and(|source| self.dirty.contains(source));
            if let Some(source) = source.filter(|_| is_dirty || !was_dirty) {
                kept |= Units::one(source);
            } else if was_dirty {
                self.values.of[vreg].traits |= Traits::READ;
            }
            if source == Some(reg) {
                self.buffers.moves.push(Move::of(vreg, Place::Reg(reg), reg));
            } else {
                self.pass(vreg, vreg, Place::Reg(reg));
            }
        }
        let mut has_stores = false;
        for (param, arg) in self.function.blocks[block].params.range().zip(self.edge(from).args.range()) {
            let (param, arg) = (self.function.operands[param].vreg(), self.function.operands[arg].vreg());
            has_stores |= self.pass_argument(arg, param, clean);
        }
        for index in exit.range() {
            let held = self.buffers.held[index];
            let value = self.value(held.vreg);
            let is_live = || match self.plan {
                Some(plan) => plan.live.is_live_into(held.vreg, block),
                None => value.is(Traits::ENDS_BLOCK) && value.defined < start && start < value.last,
            };
            if held.is_dirty && !kept.contains(held.reg) && is_live() {
                self.evict(held);
            }
        }
        let busy = self.occupied | wanted_units;
        if has_stores {
            self.emit_stores()?;
        }
        self.emit_moves(busy);
        Ok(())
    }

    fn pass(&mut self, vreg: VReg, into: VReg, to: Place) {
        if self.value(vreg).is(Traits::UNDEFINED) && self.cx.apply(Counter::RemoveUndefinedCopy) {
            return;
        }
        let wanted = self.fetch(vreg, to);
        self.buffers.moves.push(Move { into, ..wanted });
    }

    /// Returns whether it listed a move to a slot. Parameters in the `clean` registers must be in their slots too.
    fn pass_argument(&mut self, arg: VReg, param: VReg, clean: Units<W>) -> bool {
        let value = *self.value(param);
        if value.last == value.defined {
            return false;
        }
        if value.defined_in != Reg::NONE {
            self.pass(arg, param, Place::Reg(value.defined_in));
            if !clean.contains(value.defined_in) {
                return false;
            }
        }
        if self.value(arg).set != value.set {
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
