//! Parallel moves between registers and slots, put in an order that loses no value.

use super::{Held, Walk};
use crate::allocate::edits::Action;
use crate::allocate::units::Units;
use crate::allocate::values::{Traits, Value};
use crate::machine::VReg;
use crate::stats::Counter;
use crate::target::Reg;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Reg(Reg),
    /// The slot of this value.
    Slot(VReg),
    /// Only as a source: the value's definition, repeated.
    Definition,
}

#[derive(Clone, Copy)]
pub struct Move {
    pub vreg: VReg,
    /// What it is called where it arrives.
    pub into: VReg,
    pub from: Place,
    pub to: Place,
}

impl Move {
    pub fn of(vreg: VReg, from: Place, to: Reg) -> Self {
        Move { vreg, into: vreg, from, to: Place::Reg(to) }
    }
}

impl<const W: usize> Walk<'_, '_, W> {
    /// A move of `vreg` from wherever it is.
    #[inline]
    pub(super) fn fetch(&mut self, vreg: VReg, to: Place) -> Move {
        if let Some(reg) = self.reg_of(vreg) {
            return self.transfer(Held { vreg, reg, is_dirty: self.dirty.contains(reg) }, to);
        }
        if self.value(vreg).is(Traits::REPEATABLE) {
            self.cx.stats.add(Counter::Rematerialize, 1);
            return Move { vreg, into: vreg, from: Place::Definition, to };
        }
        self.note_reloaded(vreg);
        Move { vreg, into: vreg, from: Place::Slot(vreg), to }
    }

    #[inline]
    pub(super) fn transfer(&mut self, Held { vreg, reg, is_dirty }: Held, to: Place) -> Move {
        let value = &mut self.values.of[vreg];
        let is_copy = matches!(to, Place::Reg(to) if to != reg);
        if is_copy && value.is(Traits::CHEAP) && self.cx.apply(Counter::RematerializeCopy) {
            return Move { vreg, into: vreg, from: Place::Definition, to };
        }
        if is_dirty {
            value.traits |= Traits::READ;
        }
        Move { vreg, into: vreg, from: Place::Reg(reg), to }
    }

    /// Does the listed moves, all of them to registers. Units that are not `busy` may be overwritten.
    #[inline]
    pub(super) fn emit_moves(&mut self, busy: Units<W>) {
        if !self.buffers.moves.is_empty() {
            self.order_moves(busy);
        }
    }

    fn order_moves(&mut self, mut busy: Units<W>) {
        self.buffers.moves.retain(|wanted| wanted.from != wanted.to);
        loop {
            let mut read = Units::EMPTY;
            for wanted in &self.buffers.moves {
                read |= self.units_at(wanted.vreg, wanted.from);
            }
            let count = self.buffers.moves.len();
            let mut waiting = 0;
            for index in 0..count {
                let wanted = self.buffers.moves[index];
                if self.units_at(wanted.vreg, wanted.to).meets(read) {
                    self.buffers.moves[waiting] = wanted;
                    waiting += 1;
                } else {
                    self.emit_move(wanted);
                }
            }
            self.buffers.moves.truncate(waiting);
            if waiting == 0 {
                return;
            } else if waiting == count {
                self.break_cycle(&mut busy);
            }
        }
    }

    /// Takes a source that another move waits for out of the way.
    fn break_cycle(&mut self, busy: &mut Units<W>) {
        let moves = &self.buffers.moves;
        let written = moves.iter().fold(Units::EMPTY, |all, wanted| all | self.units_at(wanted.vreg, wanted.to));
        let blocking = moves.iter().position(|wanted| self.units_at(wanted.vreg, wanted.from).meets(written));
        let index = blocking.expect("a move waits only for the source of another");
        let wanted = moves[index];
        match self.spare(wanted.vreg, *busy) {
            Some(reg) => {
                *busy |= self.span(wanted.vreg, reg);
                self.emit_move(Move::of(wanted.vreg, wanted.from, reg));
                self.buffers.moves[index].from = Place::Reg(reg);
            }
            None => self.park(index),
        }
    }

    /// A register for `vreg` that is not `busy` and costs no save.
    fn spare(&self, vreg: VReg, busy: Units<W>) -> Option<Reg> {
        let class = self.class(vreg);
        self.file.first(class, class.allowed & (!busy).starts(class.width) & (!class.saved | self.touched))
    }

    /// A value with a slot of its own, for use at this position only.
    fn temporary(&mut self, like: VReg) -> VReg {
        let Value { class, width, .. } = *self.value(like);
        let vreg = self.function.vregs.add(class);
        self.values.of.push(Value { defined: self.at, last: self.at, ..Value::new(vreg, class, width) });
        vreg
    }

    /// Sends a move from a register by way of a slot.
    fn park(&mut self, index: usize) {
        let wanted = self.buffers.moves[index];
        let slot = Place::Slot(self.temporary(wanted.vreg));
        self.emit_move(Move { to: slot, ..wanted });
        self.buffers.moves[index].from = slot;
    }

    #[inline]
    fn units_at(&self, vreg: VReg, place: Place) -> Units<W> {
        if let Place::Reg(reg) = place { self.span(vreg, reg) } else { Units::EMPTY }
    }

    fn emit_move(&mut self, Move { vreg, into, from, to }: Move) {
        let action = match (from, to) {
            (Place::Reg(from), Place::Reg(to)) => Action::Copy { to, into, from },
            (Place::Reg(from), Place::Slot(owner)) => Action::Store { from, owner },
            (Place::Slot(owner), Place::Reg(to)) => Action::Load { to, owner },
            (Place::Definition, Place::Reg(to)) => Action::Repeat { to },
            _ => unreachable!("a move to a slot is from a register"),
        };
        self.edit(vreg, action);
    }

    /// Does the listed moves to slots, and leaves the others. The list must name every value in a register, even one
    /// that stays there.
    pub(super) fn emit_stores(&mut self) -> Result<()> {
        self.protect_slots()?;
        for is_direct in [true, false] {
            for index in 0..self.buffers.moves.len() {
                let wanted = self.buffers.moves[index];
                if matches!(wanted.to, Place::Slot(_)) && matches!(wanted.from, Place::Reg(_)) == is_direct {
                    self.store(wanted)?;
                }
            }
            self.buffers.moves.retain(|wanted| match (wanted.from, wanted.to) {
                (_, Place::Reg(_)) => true,
                (from, _) => is_direct && !matches!(from, Place::Reg(_)),
            });
            self.occupied = Units::EMPTY;
            for wanted in &self.buffers.moves {
                self.occupied |= self.units_at(wanted.vreg, wanted.from);
            }
        }
        Ok(())
    }

    /// Copies aside each slot that one move reads and another writes.
    fn protect_slots(&mut self) -> Result<()> {
        let mut read = std::mem::take(&mut self.buffers.slots_read);
        read.clear();
        for (index, wanted) in self.buffers.moves.iter().enumerate() {
            if let Place::Slot(owner) = wanted.from {
                read.push((self.value(owner).set, index as u32));
            }
        }
        read.sort_unstable();
        for index in 0..self.buffers.moves.len() {
            let Place::Slot(owner) = self.buffers.moves[index].to else { continue };
            let set = self.value(owner).set;
            let first = read.partition_point(|&(other, _)| other < set);
            for &(_, reader) in read[first..].iter().take_while(|&&(other, _)| other == set) {
                let wanted = self.buffers.moves[reader as usize];
                let aside = Place::Slot(self.temporary(wanted.vreg));
                self.store(Move { to: aside, ..wanted })?;
                self.buffers.moves[reader as usize].from = aside;
            }
        }
        self.buffers.slots_read = read;
        Ok(())
    }

    fn store(&mut self, mut wanted: Move) -> Result<()> {
        if !matches!(wanted.from, Place::Reg(_)) {
            let reg = self.scratch(wanted.vreg)?;
            self.emit_move(Move::of(wanted.vreg, wanted.from, reg));
            wanted.from = Place::Reg(reg);
        }
        self.emit_move(wanted);
        Ok(())
    }

    /// A register for `vreg` to pass through, emptied if none is free.
    fn scratch(&mut self, vreg: VReg) -> Result<Reg> {
        if let Some(reg) = self.spare(vreg, self.occupied) {
            return Ok(reg);
        }
        let class = self.class(vreg);
        let reg = self.file.first(class, class.usable.preferring(class.allowed));
        let reg = reg.ok_or_else(|| Error::unsupported("a value whose registers are all reserved"))?;
        let span = self.span(vreg, reg);
        for index in 0..self.buffers.moves.len() {
            let wanted = self.buffers.moves[index];
            if self.units_at(wanted.vreg, wanted.from).meets(span) {
                self.park(index);
            }
        }
        self.occupied &= !span;
        self.touched |= span;
        Ok(reg)
    }
}
