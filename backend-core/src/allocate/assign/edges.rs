//! The moves that take what the registers hold at the end of a block to what they must hold at the start of the next.

use super::moves::{Move, Place};
use super::{Held, Walk};
use crate::Result;
use crate::allocate::edits::{Action, EdgeCode};
use crate::allocate::units::Units;
use crate::allocate::values::{Traits, Value};
use crate::graph::Predecessor;
use crate::ids::Span;
use crate::machine::{Block, Kind, Operand, VReg};
use crate::stats::Counter;
use crate::target::{Opcode, Reg};

/// How many of an edge's arguments are searched for one value.
const MOST_ARGUMENTS: usize = 32;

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
                    let is_hoisted = self.function.terminator(from.block).opcode == Opcode::JUMP
                        || self.hoist_edge_moves(from, edits);
                    self.edits.edges.push(EdgeCode { from: from.block, edge, edits, is_hoisted });
                }
            }
        }
        std::mem::swap(&mut self.edits.in_blocks, &mut self.edits.on_edges);
        Ok(())
    }

    /// Does an instruction whose result the block passes on, if the parameter's home holds a value that is itself only
    /// waiting to be passed. Moving that value now saves moving the result later.
    pub(super) fn pass_early(&mut self, block: Block, index: usize) -> Result<bool> {
        let Some((result, home, waiting, own_home)) = self.waiting_argument(block, index) else { return Ok(false) };
        if !self.cx.apply(Counter::PassEarly) {
            return Ok(false);
        }
        let usual = [(result, home), (waiting, own_home)]
            .map(|(vreg, home)| (vreg, std::mem::replace(&mut self.values.of[vreg].home, home)));
        self.constrained(index)?;
        usual.into_iter().for_each(|(vreg, home)| self.values.of[vreg].home = home);
        Ok(true)
    }

    /// The result and its parameter's home, then the same for the value that is in the way.
    #[inline]
    fn waiting_argument(&self, block: Block, index: usize) -> Option<(VReg, Reg, VReg, Reg)> {
        let (inst, exit) = (self.function.insts[index], self.extent.exit);
        let result =
            self.function.operands_of(inst).first().filter(|def| def.kind == Kind::Def && def.is_virtual())?.vreg();
        let is_plain = |vreg| !self.value(vreg).is(Traits::REPEATABLE | Traits::SPLIT) && self.value(vreg).width == 1;
        let ([edge], true) = (self.function.edges_of(block), self.value(result).last == exit && is_plain(result))
        else {
            return None;
        };
        let home = self.home(VReg(self.value(result).link)).filter(|&home| self.occupied.contains(home))?;
        let (plan, waiting) = (self.plan?, self.holder(home));
        let place =
            self.function.operands[edge.args].iter().take(MOST_ARGUMENTS).position(|arg| arg.vreg() == waiting)?;
        let own_home = self.home(self.function.params(edge.to)[place].vreg())?;
        let is_unclaimed = self.planned(result) == Some(own_home) || !plan.claimed(self.at, exit).contains(own_home);
        let is_free = is_unclaimed && !self.occupied.contains(own_home);
        let fits = self.class(result).allowed.contains(home) && self.class(waiting).allowed.contains(own_home);
        let is_only_passed = is_plain(waiting) && !plan.live.is_live_into(waiting, edge.to);
        (is_free && fits && is_only_passed && !plan.calls_between(self.at, exit))
            .then_some((result, home, waiting, own_home))
    }

    /// Whether the moves of an edge can go before its branch, and cost less there than with a jump of their own.
    fn hoist_edge_moves(&mut self, from: Predecessor, edits: Span) -> bool {
        let (Some(plan), [first, second]) = (self.plan, self.function.edges_of(from.block)) else { return false };
        let (own, other) = if from.edge == 0 { (first, second) } else { (second, first) };
        let moves = self.edits.in_blocks[edits].iter().filter(|edit| edit.action != Action::Leave);
        let count = moves.clone().count();
        let costs_more = count as f32 * other.probability > own.probability;
        if count == 0 || costs_more || self.buffers.ends[from.block].has_hoisted_moves {
            return false;
        }
        let mut written = Units::EMPTY;
        for edit in moves {
            match edit.action {
                Action::Copy { to, .. } | Action::Load { to, .. } | Action::Repeat { to } => {
                    written |= self.span(edit.vreg, to)
                }
                _ => return false,
            }
        }
        let branch = self.function.operands_of(self.function.terminator(from.block));
        let is_in_the_way = |operand: &Operand| {
            operand.kind == Kind::Clobbers
                || operand.is_virtual()
                    && (operand.kind == Kind::Def || self.span(operand.vreg(), operand.reg).meets(written))
        };
        let is_needed = |unit| {
            let vreg = self.holder(unit);
            plan.live.is_live_into(vreg, other.to)
                || other.args.len() > MOST_ARGUMENTS
                || self.function.operands[other.args].iter().any(|arg| arg.vreg() == vreg)
        };
        let is_harmful = branch.iter().any(is_in_the_way)
            || (written & self.buffers.ends[from.block].exit.occupied).iter().any(is_needed)
            || plan.is_frameless(from.block) && written.meets(self.file.saved);
        let is_hoisted = !is_harmful && self.cx.apply(Counter::HoistEdgeMoves);
        self.buffers.ends[from.block].has_hoisted_moves = is_hoisted;
        is_hoisted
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
