//! Any instruction: first its operands get registers, then one parallel move before it makes those true.

use super::moves::{Move, Place};
use super::{Held, Walk};
use crate::allocate::edits::Action;
use crate::allocate::register_file::is_same_shape;
use crate::allocate::units::Units;
use crate::allocate::values::Traits;
use crate::machine::{Inst, Kind, Operand, OperandFlags, VReg};
use crate::target::{Clobbers, Opcode, OpcodeFlags, Reg};
use crate::{Error, Result};
use std::cmp::Reverse;

/// How many registers a search for room may try for one instruction.
const MOST_TRIES: u32 = 1 << 20;

/// The units that an instruction's operands have taken.
#[derive(Clone, Copy, Default)]
struct Claims<const W: usize> {
    /// While it reads: by uses and early definitions.
    before: Units<W>,
    /// By definitions.
    after: Units<W>,
    clobbered: Units<W>,
    partly_clobbered: Units<W>,
    /// Held by values that it reads for the last time.
    dying: Units<W>,
}

impl<const W: usize> Walk<'_, '_, W> {
    pub(super) fn constrained(&mut self, index: usize) -> Result<()> {
        if self.plan.is_some() {
            self.fold(index);
        }
        let inst = self.function.insts[index];
        let is_gathering = self.is_gathering(inst);
        let claims = if is_gathering { self.place_gathering(inst) } else { self.place(inst) };
        let name = self.cx.target.opcode(inst.opcode).name;
        let claims =
            claims.ok_or_else(|| Error::unsupported(format_args!("`{name}`: its operands fit no registers")))?;
        let edits = self.edits.in_blocks.len();
        self.make_true(inst, &claims);
        if inst.opcode == Opcode::RECEIVE
            && self.edits.in_blocks[edits..].iter().any(|edit| edit.action != Action::Leave)
        {
            return Err(Error::unsupported("a value that arrives in a register which the call before it preserves"));
        }
        if inst.opcode == Opcode::SPLIT {
            self.scatter(inst, &claims);
        }
        let is_identity = matches!(self.function.operands_of(inst), [to, from] if to.reg == from.reg);
        if is_gathering || inst.opcode == Opcode::SPLIT || inst.opcode == Opcode::COPY && is_identity {
            self.edit(VReg::NONE, Action::Remove);
        }
        Ok(())
    }

    /// Whether all that it does is put its uses side by side.
    fn is_gathering(&self, inst: Inst) -> bool {
        let class = |operand: &Operand| self.cx.target.class(self.value(operand.vreg()).class);
        let is_free = |operand: &Operand| operand.is_virtual() && operand.flags.is_empty();
        match (inst.opcode, self.function.operands_of(inst)) {
            (Opcode::COPY, [to, from]) => is_free(to) && is_free(from) && is_same_shape(class(to), class(from)),
            (opcode, _) => opcode == Opcode::COMPOSE,
        }
    }

    fn place_gathering(&mut self, inst: Inst) -> Option<Claims<W>> {
        let (whole, parts) = (inst.operands.start as usize, inst.operands.range().skip(1));
        let vreg = self.function.operands[whole].vreg();
        let (mut dying, mut hint, mut lane) = (Units::EMPTY, Reg::NONE, 0);
        for index in parts.clone() {
            let part = self.function.operands[index].vreg();
            if let Some(reg) = self.reg_of(part).filter(|_| self.value(part).end <= self.at) {
                dying |= self.span(part, reg);
                let start = Reg(reg.0.wrapping_sub(lane));
                hint = if hint.is_none() && self.class(vreg).allowed.contains(start) { start } else { hint };
            }
            lane += u16::from(self.class(part).width);
        }
        let mut reg = self.choose_anywhere(vreg, Units::ALL, !self.occupied | dying, hint)?;
        self.function.operands[whole].reg = reg;
        let span = self.span(vreg, reg);
        for index in parts {
            self.function.operands[index].reg = reg;
            reg.0 += u16::from(self.class(self.function.operands[index].vreg()).width);
        }
        Some(Claims { before: span, after: span, dying, ..Claims::default() })
    }

    /// Moves the lanes of a tuple to where its parts were placed.
    fn scatter(&mut self, inst: Inst, claims: &Claims<W>) {
        let mut from = self.function.operands[inst.operands.end as usize - 1].reg;
        for index in inst.operands.range().take(inst.operands.len() - 1) {
            let part = self.function.operands[index];
            if self.value(part.vreg()).end > self.at {
                self.buffers.moves.push(Move::of(part.vreg(), Place::Reg(from), part.reg));
            }
            from.0 += u16::from(self.class(part.vreg()).width);
        }
        self.emit_moves(self.occupied | claims.before);
    }

    /// Goes beyond the limit on registers only when nothing within it is `open`.
    fn choose_anywhere(&self, vreg: VReg, open: Units<W>, vacant: Units<W>, hint: Reg) -> Option<Reg> {
        let class = self.class(vreg);
        self.choose(vreg, (class.usable & open).preferring(class.allowed), vacant, hint)
    }

    /// Sets the register of each operand. Values stay where they are, unless the others then fit nowhere.
    fn place(&mut self, inst: Inst) -> Option<Claims<W>> {
        let fixed = self.place_fixed(inst);
        if self.buffers.open_operands.is_empty() {
            return Some(fixed);
        }
        let mut open = std::mem::take(&mut self.buffers.open_operands);
        open.sort_by_key(|&index| {
            let operand = &self.function.operands[index];
            match operand.kind {
                _ if operand.flags.contains(OperandFlags::TIED) => 0,
                Kind::Use if self.reg_of(operand.vreg()).is_some() => 1,
                Kind::Use => 2,
                _ if operand.flags.contains(OperandFlags::EARLY) => 3,
                _ => 4,
            }
        });
        let placed = open.iter().try_fold(fixed, |claims, &index| self.place_open(inst, index, claims));
        let placed = placed.or_else(|| {
            open.iter().for_each(|&index| self.function.operands[index].reg = Reg::NONE);
            open.sort_by_key(|&index| {
                let width = self.class(self.function.operands[index].vreg()).width;
                self.open_registers(inst, index, &fixed).len() / u32::from(width)
            });
            let mut tries = MOST_TRIES;
            self.pack(inst, &open, fixed, &mut tries)
        });
        self.buffers.open_operands = open;
        placed
    }

    /// Searches for any way to fit the `open` operands. It goes no deeper than there are registers.
    fn pack(&mut self, inst: Inst, open: &[usize], claims: Claims<W>, tries: &mut u32) -> Option<Claims<W>> {
        let mut rest = open.iter();
        let index = loop {
            let Some(&index) = rest.next() else { return Some(claims) };
            match self.shared_register(inst, index) {
                Some(reg) => self.function.operands[index].reg = reg,
                None => break index,
            }
        };
        let candidates = self.open_registers(inst, index, &claims);
        let allowed = self.class(self.function.operands[index].vreg()).allowed;
        for reg in (candidates & allowed).iter().chain((candidates & !allowed).iter()) {
            *tries = tries.checked_sub(1)?;
            let claims = self.take(inst, index, reg, claims);
            if let Some(packed) = self.pack(inst, rest.as_slice(), claims, tries) {
                return Some(packed);
            }
        }
        open.iter().for_each(|&index| self.function.operands[index].reg = Reg::NONE);
        None
    }

    /// Also lists the operands that are left open; a tied pair by its use.
    fn place_fixed(&mut self, inst: Inst) -> Claims<W> {
        let mut claims = Claims::default();
        let mut has_ties = false;
        self.buffers.open_operands.clear();
        for index in inst.operands.range() {
            let operand = self.function.operands[index];
            if operand.is_virtual() {
                let value = self.value(operand.vreg());
                if operand.kind == Kind::Use && value.end <= self.at {
                    claims.dying |=
                        self.reg_of(operand.vreg()).map_or(Units::EMPTY, |reg| self.span(operand.vreg(), reg));
                } else if inst.opcode == Opcode::SPLIT && value.end <= self.at {
                    continue;
                }
                has_ties |= operand.flags.contains(OperandFlags::TIED);
                if operand.flags.contains(OperandFlags::FIXED) {
                    self.claim(index, operand.reg, &mut claims);
                } else {
                    self.function.operands[index].reg = Reg::NONE;
                    self.buffers.open_operands.push(index);
                }
            } else if operand.kind == Kind::Clobbers {
                let Clobbers { whole, partly, .. } = &self.function.clobbers[operand.id as usize];
                claims.clobbered |= Units::of(whole);
                claims.partly_clobbered |= Units::of(partly);
            } else if operand.kind == Kind::Def {
                claims.clobbered |= Units::one(operand.reg);
            }
        }
        for index in inst.operands.range().filter(|_| has_ties) {
            let Some(def) = self.tied_definition(inst, index) else { continue };
            let reg = self.function.operands[index].reg.min(self.function.operands[def].reg);
            if reg.is_some() {
                self.claim(index, reg, &mut claims);
                self.claim(def, reg, &mut claims);
            }
            self.buffers.open_operands.retain(|&open| open != def && (open != index || reg.is_none()));
        }
        claims
    }

    fn tied_definition(&self, inst: Inst, index: usize) -> Option<usize> {
        let operand = &self.function.operands[index];
        operand.flags.contains(OperandFlags::TIED).then(|| inst.operands.start as usize + operand.value as usize)
    }

    #[inline]
    fn claim(&mut self, index: usize, reg: Reg, claims: &mut Claims<W>) {
        self.function.operands[index].reg = reg;
        let operand = &self.function.operands[index];
        let span = self.span(operand.vreg(), reg);
        if operand.kind == Kind::Use || operand.flags.contains(OperandFlags::EARLY) {
            claims.before |= span;
        }
        if operand.kind == Kind::Def {
            claims.after |= span;
        }
    }

    /// Claims `reg` for an open operand, and for the definition that it is tied to.
    fn take(&mut self, inst: Inst, index: usize, reg: Reg, mut claims: Claims<W>) -> Claims<W> {
        self.claim(index, reg, &mut claims);
        if let Some(def) = self.tied_definition(inst, index) {
            self.claim(def, reg, &mut claims);
        }
        claims
    }

    #[inline]
    fn open_registers(&self, inst: Inst, index: usize, claims: &Claims<W>) -> Units<W> {
        let operand = &self.function.operands[index];
        let class = self.class(operand.vreg());
        let closed = match (operand.kind, self.tied_definition(inst, index)) {
            (_, Some(def)) => {
                let usable = class.usable & self.class(self.function.operands[def].vreg()).usable;
                return usable & (!(claims.before | claims.after)).starts(class.width);
            }
            (Kind::Use, _) => claims.before,
            _ if !operand.flags.contains(OperandFlags::EARLY) => claims.after,
            _ => claims.before | claims.after | claims.clobbered | claims.partly_clobbered,
        };
        class.usable & (!closed).starts(class.width)
    }

    fn place_open(&mut self, inst: Inst, index: usize, claims: Claims<W>) -> Option<Claims<W>> {
        let operand = self.function.operands[index];
        let (vreg, open) = (operand.vreg(), self.open_registers(inst, index, &claims));
        let tied = self.tied_definition(inst, index);
        let current = self.reg_of(vreg).filter(|_| operand.kind == Kind::Use);
        let reg = if tied.is_none() && current.is_some_and(|reg| open.contains(reg)) {
            current
        } else if let Some(shared) = self.shared_register(inst, index) {
            Some(shared)
        } else if operand.kind == Kind::Def && !operand.flags.contains(OperandFlags::EARLY) {
            self.choose_anywhere(vreg, open, !self.occupied | claims.dying, self.source_of(inst, index))
        } else {
            let owner = tied.map_or(vreg, |def| self.function.operands[def].vreg());
            let own = current.map_or(Units::EMPTY, |reg| self.span(vreg, reg) & claims.dying);
            self.choose_anywhere(owner, open, !self.occupied | own, current.unwrap_or(Reg::NONE))
        }?;
        Some(self.take(inst, index, reg, claims))
    }

    /// For a use that is not tied, a register in which the instruction reads the value already and which it does not
    /// write early.
    fn shared_register(&self, inst: Inst, index: usize) -> Option<Reg> {
        let operands = &self.function.operands;
        let vreg = operands[index].vreg();
        if operands[index].kind != Kind::Use || self.tied_definition(inst, index).is_some() {
            return None;
        }
        let is_early = |def: usize| operands[def].flags.contains(OperandFlags::EARLY);
        let reads = |&other: &usize| operands[other].kind == Kind::Use && operands[other].vreg() == vreg;
        let kept = inst
            .operands
            .range()
            .filter(reads)
            .filter(|&other| !self.tied_definition(inst, other).is_some_and(is_early));
        kept.map(|other| operands[other].reg).find(|&reg| self.class(vreg).usable.contains(reg))
    }

    /// For what a `COPY` or a `SPLIT` defines, the register that it comes from.
    fn source_of(&self, inst: Inst, index: usize) -> Reg {
        let Some(source) = self.function.operands_of(inst).last().filter(|source| source.reg.is_some()) else {
            return Reg::NONE;
        };
        if !matches!(inst.opcode, Opcode::COPY | Opcode::SPLIT) {
            return Reg::NONE;
        }
        let lower = &self.function.operands[inst.operands.start as usize..index];
        Reg(source.reg.0 + lower.iter().map(|part| u16::from(self.class(part.vreg()).width)).sum::<u16>())
    }

    /// The units in which `vreg` would not outlive the instruction.
    fn lost_for(&self, vreg: VReg, inst: Inst, claims: &Claims<W>) -> Units<W> {
        let mut lost = claims.after | claims.clobbered;
        if !claims.partly_clobbered.is_empty() {
            for operand in self.function.operands_of(inst).iter().filter(|operand| operand.kind == Kind::Clobbers) {
                lost |= self.class(vreg).destroyed_by(&self.function.clobbers[operand.id as usize]);
            }
        }
        lost
    }

    fn make_true(&mut self, inst: Inst, claims: &Claims<W>) {
        let was_occupied = self.occupied;
        let (mut filled, mut seen) = (Units::<W>::EMPTY, Units::<W>::EMPTY);
        for index in inst.operands.range() {
            let operand = self.function.operands[index];
            if operand.kind != Kind::Use || !operand.is_virtual() {
                continue;
            }
            let vreg = operand.vreg();
            let from = self.reg_of(vreg);
            let value = &mut self.values.of[vreg];
            if self.plan.is_some() {
                value.next = value.next.max(self.values.next_uses[index]);
            }
            if from == Some(operand.reg) {
                if self.dirty.contains(operand.reg) {
                    value.traits |= Traits::READ;
                }
            } else if !seen.contains(operand.reg) {
                filled |= self.span(vreg, operand.reg);
                let mut wanted = self.fetch(vreg, Place::Reg(operand.reg));
                if inst.opcode == Opcode::COPY && claims.after.contains(operand.reg) && self.is_gathering(inst) {
                    wanted.into = self.function.operands[index - 1].vreg();
                }
                self.buffers.moves.push(wanted);
            }
            seen |= Units::one(operand.reg);
        }
        self.occupied &= !claims.dying;
        for unit in (self.occupied & (filled | claims.after | claims.clobbered | claims.partly_clobbered)).iter() {
            if self.occupied.contains(unit) {
                let held = self.held_in(unit);
                if (filled | self.lost_for(held.vreg, inst, claims)).contains(unit) {
                    self.release(held);
                    self.buffers.displaced.push(held);
                }
            }
        }
        self.adopt_copies(inst, claims);
        self.shelter_displaced(inst, claims);
        self.emit_moves(was_occupied | self.occupied | claims.before);
        for index in inst.operands.range() {
            let operand = self.function.operands[index];
            if operand.kind == Kind::Def && operand.is_virtual() {
                self.define(operand.vreg(), operand.reg);
                self.keep_within_class(operand.vreg(), operand.reg);
            }
        }
    }

    /// A fixed definition may leave a value where its other uses cannot read it.
    fn keep_within_class(&mut self, vreg: VReg, reg: Reg) {
        if reg.is_some() && !self.class(vreg).usable.contains(reg) {
            self.values.of[vreg].traits |= Traits::LEAVES_CLASS;
        }
    }

    /// A value that was fetched for the instruction stays there, if it lives on and has no other register.
    fn adopt_copies(&mut self, inst: Inst, claims: &Claims<W>) {
        for index in 0..self.buffers.moves.len() {
            let Move { vreg, to: Place::Reg(reg), .. } = self.buffers.moves[index] else { continue };
            if self.value(vreg).end > self.at
                && self.reg_of(vreg).is_none()
                && self.class(vreg).usable.contains(reg)
                && !self.span(vreg, reg).meets(self.lost_for(vreg, inst, claims))
            {
                let displaced = self.buffers.displaced.iter().position(|held| held.vreg == vreg);
                let is_dirty = displaced.is_some_and(|index| self.buffers.displaced.swap_remove(index).is_dirty);
                self.hold(Held { vreg, reg, is_dirty });
            }
        }
    }

    fn shelter_displaced(&mut self, inst: Inst, claims: &Claims<W>) {
        let is_call = self.cx.target.opcode(inst.opcode).flags.contains(OpcodeFlags::CALLS);
        let mut closed = claims.before;
        // Those with a home go first, so that no other takes it.
        if self.plan.is_some() && self.buffers.displaced.len() > 1 {
            let mut displaced = std::mem::take(&mut self.buffers.displaced);
            displaced.sort_by_key(|held| (self.planned(held.vreg).is_some(), Reverse(self.value(held.vreg).next)));
            self.buffers.displaced = displaced;
        }
        while let Some(held) = self.buffers.displaced.pop() {
            let safe = !(closed | self.lost_for(held.vreg, inst, claims));
            let Some(reg) = self.refuge(held, safe, is_call) else {
                self.evict(held);
                continue;
            };
            let span = self.span(held.vreg, reg);
            while let Some(unit) = (span & self.occupied).first() {
                let other = self.held_in(unit);
                self.release(other);
                self.buffers.displaced.insert(0, other);
            }
            closed |= span;
            let wanted = self.transfer(held, Place::Reg(reg));
            self.buffers.moves.push(wanted);
            self.hold(Held { reg, ..held });
        }
    }
}
