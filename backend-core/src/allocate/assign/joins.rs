//! What the registers hold when a block starts.

use super::moves::Place;
use super::{Held, Walk};
use crate::allocate::units::Units;
use crate::allocate::values::Traits;
use crate::graph::Predecessor;
use crate::machine::{Block, Edge, Inst, VReg};
use crate::stats::Counter;
use crate::target::{Opcode, Reg};

impl<const W: usize> Walk<'_, '_, W> {
    /// Whether a block simply goes on from its one predecessor.
    pub(super) fn continues(&self, block: Block) -> bool {
        self.graph.predecessors(block).len() == 1 && self.function.blocks[block].params.is_empty()
    }

    pub(super) fn edge(&self, from: Predecessor) -> Edge {
        self.function.edges[self.function.blocks[from.block].edges.start as usize + from.edge as usize]
    }

    pub(super) fn enter(&mut self, block: Block) {
        let previous_exit = self.extent.exit;
        self.extent = self.values.extents[block];
        self.at = self.extent.start;
        if let Some(plan) = self.plan {
            self.is_frameless = plan.is_frameless(block);
            for live in plan.live.entering(block) {
                self.values.of[live.vreg].end = live.end;
            }
        }
        if self.continues(block) {
            let from = self.graph.predecessors(block)[0].block;
            let is_adjacent = self.values.extents[from].exit == previous_exit;
            if !is_adjacent {
                self.occupied = Units::EMPTY;
            }
            for index in self.buffers.ends[from].exit.range() {
                let held = self.buffers.held[index];
                match (self.value(held.vreg).end > self.at, is_adjacent) {
                    (true, false) => self.hold(held),
                    (false, true) => self.release(held),
                    _ => {}
                }
            }
        } else if block != Block::ENTRY {
            self.join(block);
            self.buffers.ends[block].entry = self.save();
        }
    }

    fn join(&mut self, block: Block) {
        let (lead, total) = self.count_arrivals(block);
        let is_header = self.extent.loop_end != 0;
        self.occupied = Units::EMPTY;
        if self.plan.is_some() {
            self.take_homes(block, total);
        }
        // A value with no home keeps its register if it has one on every way in.
        let loop_calls = self.extent.next_call < self.extent.loop_end;
        for index in self.buffers.ends[lead.block].exit.range() {
            let Held { vreg, reg, .. } = self.buffers.held[index];
            let value = self.value(vreg);
            let is_kept = match self.plan {
                Some(_) if self.is_frameless && self.planned(vreg).is_some() => true,
                Some(_) => !is_header && value.arrivals >= total * 0.9,
                None => value.arrivals >= total && (!loop_calls || self.class(vreg).preserved.contains(reg)),
            };
            let is_kept = is_kept && value.end > self.at && self.reg_of(vreg).is_none();
            if is_kept && !self.span(vreg, reg).meets(self.occupied) {
                self.hold(Held { vreg, reg, is_dirty: value.is(Traits::ARRIVES_DIRTY) });
            }
        }
        self.place_parameters(block, lead, total);
        while let Some(vreg) = self.buffers.arriving.pop() {
            let value = &mut self.values.of[vreg];
            value.arrivals = 0.0;
            value.traits -= Traits::ARRIVES_DIRTY;
        }
    }

    /// Adds up how often each value arrives in a register. Returns the most frequent way in, and the sum of all.
    fn count_arrivals(&mut self, block: Block) -> (Predecessor, f32) {
        let predecessors = self.graph.predecessors(block);
        let (mut lead, mut most, mut total) = (predecessors[0], 0.0, 0.0);
        for &from in predecessors.iter().take_while(|from| !self.graph.goes_back(from.block, block)) {
            let edge = self.edge(from);
            let weight =
                self.plan.map_or(1.0, |_| (self.function.blocks[from.block].frequency * edge.probability).max(1e-9));
            total += weight;
            if weight >= most {
                (lead, most) = (from, weight);
            }
            let exit = self.buffers.ends[from.block].exit;
            for index in exit.range() {
                let Held { vreg, is_dirty, .. } = self.buffers.held[index];
                self.arrive(vreg, weight, is_dirty);
            }
            if self.plan.is_none() || edge.args.is_empty() {
                continue;
            }
            self.restore(exit);
            for (param, arg) in self.function.blocks[block].params.range().zip(edge.args.range()) {
                let (param, arg) = (self.function.operands[param].vreg(), self.function.operands[arg].vreg());
                let is_apart = self.value(arg).set != self.value(param).set;
                match self.reg_of(arg) {
                    Some(reg) => self.arrive(param, weight, is_apart || self.dirty.contains(reg)),
                    None if is_apart => self.arrive(param, weight, true),
                    None => {}
                }
            }
        }
        (lead, total)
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
        let live = plan.live.entering(block);
        let params = self.function.blocks[block].params;
        for index in 0..live.len() + params.len() {
            let param = index.checked_sub(live.len()).map(|index| self.function.operands[params][index].vreg());
            let vreg = param.unwrap_or_else(|| live[index].vreg);
            let value = self.value(vreg);
            let is_wanted = is_header || value.arrivals * 2.0 >= total && value.arrivals > 0.0;
            let Some(reg) = self.home(vreg).filter(|_| is_wanted && value.end > self.at) else { continue };
            let is_lost_each_time = is_header && plan.calls_often(block) && !self.class(vreg).preserved.contains(reg);
            if (!is_lost_each_time || param.is_some()) && !self.span(vreg, reg).meets(self.occupied) {
                let is_dirty = value.is(Traits::ARRIVES_DIRTY) || param.is_some() && is_header;
                self.hold(Held { vreg, reg, is_dirty });
            }
        }
    }

    /// Places the parameters that have no home. Those that get no register are passed in their slots.
    fn place_parameters(&mut self, block: Block, lead: Predecessor, total: f32) {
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
                    while let Some(unit) = (self.span(vreg, reg) & self.occupied).first() {
                        self.release(self.held_in(unit));
                    }
                    taken |= self.span(vreg, reg);
                    self.hold(Held { vreg, reg, is_dirty: true });
                }
            }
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
        for unit in self.occupied.iter() {
            let held = self.held_in(unit);
            let Some(home) = self.planned(held.vreg).filter(|&home| home != unit && held.reg == unit) else { continue };
            if !self.occupied.contains(unit) || self.span(held.vreg, home).meets(self.occupied) {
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
