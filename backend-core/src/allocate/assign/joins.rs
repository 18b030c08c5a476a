//! What the registers hold when a block starts.

use super::moves::Place;
use super::{Buffers, Held, Walk};
use crate::allocate::live_sets::members;
use crate::allocate::units::Units;
use crate::allocate::values::Traits;
use crate::graph::Predecessor;
use crate::machine::{Block, Edge, Inst, VReg};
use crate::stats::Counter;
use crate::target::{Opcode, Reg};

impl<const W: usize> Walk<'_, '_, W> {
    /// Whether a block simply goes on from its one predecessor.
    #[inline]
    pub(super) fn continues(&self, block: Block) -> bool {
        self.graph.predecessors(block).len() == 1 && self.function.blocks[block].params.is_empty()
    }

    #[inline]
    pub(super) fn edge(&self, from: Predecessor) -> Edge {
        self.function.edges[self.function.blocks[from.block].edges.start as usize + from.edge as usize]
    }

    #[inline]
    pub(super) fn enter(&mut self, block: Block) {
        let previous_exit = self.extent.exit;
        self.extent = self.values.extents[block];
        self.at = self.extent.start;
        if let Some(plan) = self.plan {
            self.is_frameless = plan.is_frameless(block);
            self.start_segments();
        }
        if self.continues(block) {
            let from = self.graph.predecessors(block)[0].block;
            if self.values.extents[from].exit != previous_exit {
                self.restore(&{ self.buffers.ends[from].exit });
            }
            self.release_dead();
        } else if block != Block::ENTRY {
            self.join(block);
            self.buffers.ends[block].entry = self.save();
        }
    }

    #[inline]
    fn release_dead(&mut self) {
        let is_dead = |reg| self.value(self.holder(reg)).end <= self.at;
        let dead = self
            .registers()
            .iter()
            .fold(Units::EMPTY, |dead, reg| dead | Units::one(if is_dead(reg) { reg } else { Reg::NONE }));
        if self.occupied == self.registers() { self.occupied &= !dead } else { self.release_all(dead) }
    }

    fn join(&mut self, block: Block) {
        let (lead, total, common) = self.count_arrivals(block);
        self.release_dead();
        // A value with no home keeps its register if it has one on nearly every way in.
        let is_header = self.extent.loop_end != 0;
        let loop_calls = self.extent.next_call < self.extent.loop_end;
        let settled = if self.plan.is_some() || loop_calls { Units::EMPTY } else { common };
        for reg in (self.registers() & !settled).iter() {
            let held = self.held_in(reg);
            if common.contains(reg) {
                if self.plan.is_some() && !is_header && self.home(held.vreg).is_none_or(|home| home == reg) {
                    continue;
                }
                self.arrive(held.vreg, total, held.is_dirty);
            }
            let value = self.value(held.vreg);
            let is_kept = match self.plan {
                Some(_) if self.is_frameless && self.planned(held.vreg).is_some() => true,
                Some(_) => !is_header && value.arrivals >= total * 0.9,
                None => value.arrivals >= total && (!loop_calls || self.class(held.vreg).preserved.contains(reg)),
            };
            if is_kept {
                self.hold(Held { is_dirty: value.is(Traits::ARRIVES_DIRTY), ..held })
            } else {
                self.release(held)
            }
        }
        if self.plan.is_some() {
            self.take_homes(block, total);
        }
        self.place_parameters(block, lead, total);
        while let Some(vreg) = self.buffers.arriving.pop() {
            let value = &mut self.values.of[vreg];
            value.arrivals = 0.0;
            value.traits -= Traits::ARRIVES_DIRTY;
        }
    }

    #[inline]
    fn weight(&self, from: Predecessor) -> f32 {
        self.plan.map_or(1.0, |_| (self.function.blocks[from.block].frequency * self.edge(from).probability).max(1e-9))
    }

    /// Starts from the most frequent way in. Returns that, the sum of all their frequencies, and the registers on which
    /// all agree. For the values in other registers, it adds up how often they arrive in one.
    #[inline]
    fn count_arrivals(&mut self, block: Block) -> (Predecessor, f32, Units<W>) {
        let all = self.graph.predecessors(block);
        let is_header = self.extent.loop_end != 0;
        let forward =
            if is_header { &all[..all.partition_point(|from| !self.graph.goes_back(from.block, block))] } else { all };
        let first = self.buffers.ends[forward[0].block].exit;
        let (mut lead, mut most, mut total) = (forward[0], self.weight(forward[0]), self.weight(forward[0]));
        let (mut common, mut dirty) = (first.firsts, first.dirty);
        for &from in &forward[1..] {
            let (exit, weight) = (&self.buffers.ends[from.block].exit, self.weight(from));
            common &= self.common(&first, exit);
            dirty |= exit.dirty;
            total += weight;
            if weight >= most {
                (lead, most) = (from, weight);
            }
        }
        let params = self.function.blocks[block].params;
        for &from in forward {
            let (exit, weight) = (self.buffers.ends[from.block].exit, self.weight(from));
            for reg in (exit.firsts & !common).iter() {
                let Held { vreg, is_dirty, .. } = self.recorded(&exit, reg);
                if self.value(vreg).end > self.at {
                    self.arrive(vreg, weight, is_dirty);
                }
            }
            if self.plan.is_none() || params.is_empty() {
                continue;
            }
            self.restore(&exit);
            for (param, arg) in params.range().zip(self.edge(from).args.range()) {
                let (param, arg) = (self.function.operands[param].vreg(), self.function.operands[arg].vreg());
                let is_apart = self.value(arg).set != self.value(param).set;
                match self.reg_of(arg) {
                    Some(reg) => self.arrive(param, weight, is_apart || self.dirty.contains(reg)),
                    None if is_apart => self.arrive(param, weight, true),
                    None => {}
                }
            }
        }
        if self.plan.is_some() || self.values.extents[lead.block].exit + 1 != self.at {
            self.restore(&{ self.buffers.ends[lead.block].exit });
        }
        self.dirty |= dirty & common;
        (lead, total, common)
    }

    #[inline]
    fn arrive(&mut self, vreg: VReg, weight: f32, is_dirty: bool) {
        let value = &mut self.values.of[vreg];
        if value.arrivals == 0.0 {
            self.buffers.arriving.push(vreg);
        }
        value.arrivals += weight;
        if is_dirty {
            value.traits |= Traits::ARRIVES_DIRTY;
        }
    }

    /// A value starts in its home if it mostly arrives in a register, or if a loop would otherwise load it each time.
    fn take_homes(&mut self, block: Block, total: f32) {
        let Some(plan) = self.plan else { return };
        let is_header = self.extent.loop_end != 0;
        if is_header {
            let Buffers { arriving, .. } = &mut self.buffers;
            let mut add = |vreg| arriving.extend((self.values.of[vreg].arrivals == 0.0).then_some(vreg));
            members(&self.values, plan.live.entering(block).iter().copied(), &mut add);
            self.function.params(block).iter().for_each(|param| add(param.vreg()));
        }
        for index in 0..self.buffers.arriving.len() {
            let vreg = self.buffers.arriving[index];
            let value = self.value(vreg);
            let is_wanted = value.end > self.at && (is_header || value.arrivals * 2.0 >= total);
            let Some(reg) = self.home(vreg).filter(|_| is_wanted) else { continue };
            let is_parameter = value.defined == self.at;
            let is_lost_each_time = is_header && plan.calls_often(block) && !self.class(vreg).preserved.contains(reg);
            if !is_lost_each_time || is_parameter {
                let is_dirty = value.is(Traits::ARRIVES_DIRTY) || is_parameter && is_header;
                self.release_all(self.span(vreg, reg) | self.reg_of(vreg).map_or(Units::EMPTY, Units::one));
                self.hold(Held { vreg, reg, is_dirty });
            }
        }
    }

    /// Places the parameters that have no home. Those that get no register are passed in their slots.
    fn place_parameters(&mut self, block: Block, lead: Predecessor, total: f32) {
        if self.function.blocks[block].params.is_empty() {
            return;
        }
        let is_header = self.extent.loop_end != 0;
        let mut taken = Units::EMPTY;
        for (param, arg) in self.function.blocks[block].params.range().zip(self.edge(lead).args.range()) {
            let (vreg, arg) = (self.function.operands[param].vreg(), self.function.operands[arg].vreg());
            let (value, class) = (self.value(vreg), self.class(vreg));
            let is_wanted = self.plan.is_none()
                || self.planned(vreg).is_some() && self.is_frameless
                || !is_header && value.arrivals * 2.0 > total;
            if is_wanted && value.end > self.at && self.reg_of(vreg).is_none() {
                let mut free = class.allowed & (!self.occupied).starts(class.width);
                if self.plan.is_none() && value.is(Traits::CROSSES_CALL) {
                    free = free.preferring(class.preserved);
                } else if self.is_frameless {
                    free = free.preferring(!class.saved);
                }
                let hint = Some(self.value(arg).reg).filter(|&hint| free.contains(hint));
                let mut reg = hint.or_else(|| self.pick(vreg, free));
                if reg.is_none() && is_header && self.plan.is_none() {
                    reg = self.choose(vreg, class.allowed & (!taken).starts(class.width), !self.occupied, Reg::NONE);
                }
                if let Some(reg) = reg {
                    self.release_all(self.span(vreg, reg));
                    taken |= self.span(vreg, reg);
                    self.hold(Held { vreg, reg, is_dirty: true });
                }
            }
        }
        for param in self.function.blocks[block].params.range() {
            let vreg = self.function.operands[param].vreg();
            let reg = self.reg_of(vreg).unwrap_or(Reg::NONE);
            let value = &mut self.values.of[vreg];
            value.defined_in = reg;
            if self.plan.is_none() {
                value.home = reg;
            }
        }
    }

    /// Before a branch, sends home the values that would otherwise be moved there on several ways out.
    pub(super) fn settle(&mut self, block: Block, terminator: Inst) {
        let Some(plan) = self.plan else { return };
        let edges = self.function.blocks[block].edges;
        if edges.len() < 2 || terminator.opcode == Opcode::AFTER_INVOKE {
            return;
        }
        for unit in self.registers().iter() {
            let held = self.held_in(unit);
            let Some(home) = self.planned(held.vreg).filter(|&home| home != unit) else { continue };
            if self.span(held.vreg, home).meets(self.occupied) {
                continue;
            }
            if self.home(held.vreg).is_none() {
                self.cx.stats.add(Counter::KeepFastPathFrameless, 1);
                continue;
            }
            let is_wanted = |edge: &&Edge| {
                plan.live.is_live_into(held.vreg, edge.to)
                    || self.function.operands[edge.args].iter().any(|arg| arg.vreg() == held.vreg)
            };
            if self.function.edges[edges].iter().filter(is_wanted).nth(1).is_some() {
                let wanted = self.transfer(held, Place::Reg(home));
                self.buffers.moves.push(wanted);
                self.emit_moves(Units::ALL);
                self.release(held);
                self.hold(Held { reg: home, ..held });
            }
        }
    }
}
