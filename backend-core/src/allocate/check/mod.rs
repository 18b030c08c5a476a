//! The symbolic checker: proves that each use reads the value that it read before allocation.
//!
//! It sees only the two functions, nothing of the allocator. It follows which lanes of which values each unit and slot
//! holds, to a fixed point over the blocks, and matches the other instructions one by one.

mod facts;
mod names;

use crate::machine::{Block, Function, Inst, Kind, Operand, OperandFlags, VReg};
use crate::target::{Class, Opcode, OpcodeFlags, Reg, Target};
use crate::{Error, Result, bail};
use facts::{Facts, Lane, Location};
use names::{Names, renames};
use std::collections::{BTreeMap, BTreeSet};

struct Checker<'a> {
    target: &'a Target,
    before: &'a Function,
    after: &'a Function,
    names: Names,
    facts: Facts,
}

/// Fails unless `after` is a right allocation of `before`.
pub fn check(target: &Target, before: &Function, after: &Function) -> Result<()> {
    let mut checker = Checker { target, before, after, names: Names::new(target, before), facts: Facts::default() };
    let mut entries: Vec<Option<Facts>> = vec![None; before.layout.len()];
    entries[0] = Some(Facts::default());
    let mut pending = BTreeSet::from([0]);
    let mut next = 0;
    // Facts only shrink, so a use that fails on the way would fail at the fixed point too.
    while let Some(&place) = pending.range(next..).next().or(pending.first()) {
        pending.remove(&place);
        next = place + 1;
        let block = before.layout[place];
        let in_block = |error: Error| Error::new(format_args!("wrong allocation in {block}: {}", error.message()));
        checker.facts = entries[place].clone().unwrap_or_default();
        checker.block(block, before.body(block)).map_err(in_block)?;
        let exit = std::mem::take(&mut checker.facts);
        for (index, edge) in before.edges_of(block).iter().enumerate() {
            checker.facts = exit.clone();
            checker.edge(block, index).map_err(in_block)?;
            let place = checker.names.places[edge.to];
            let met = entries[place].as_ref().map_or_else(|| checker.facts.clone(), |known| known.meet(&checker.facts));
            if entries[place].as_ref() != Some(&met) {
                entries[place] = Some(met);
                pending.insert(place);
            }
        }
    }
    Ok(())
}

impl Checker<'_> {
    fn class(&self, operand: &Operand) -> &'static Class {
        self.target.class(self.after.vregs[operand.vreg()])
    }

    fn edge(&mut self, from: Block, index: usize) -> Result<()> {
        let edge = self.before.edges_of(from)[index];
        let mut to = self.after.edges_of(from).get(index).map_or(Block::NONE, |edge| edge.to);
        if to.is_some() && to.index() >= self.before.blocks.len() {
            self.block(
                to,
                &[Inst { opcode: Opcode::JUMP, operands: Default::default(), ..self.after.terminator(to) }],
            )?;
            to = self.after.edges_of(to)[0].to;
        }
        if to != edge.to {
            bail!("edge {index} no longer leads to {}", edge.to);
        }
        let mut passed: BTreeMap<Lane, Vec<(Lane, u32)>> = BTreeMap::new();
        let mut new = Vec::new();
        for (arg, param) in self.before.operands[edge.args].iter().zip(self.before.params(to)) {
            for (&(source, bytes), &(lane, whole)) in
                self.names.lanes[arg.vreg()].iter().zip(&self.names.lanes[param.vreg()])
            {
                passed.entry(source).or_default().push((lane, bytes));
                if self.names.is_undefined(source.0) {
                    new.push((Location::Anywhere, lane, whole));
                }
            }
        }
        for (location, source, known) in self.facts.all() {
            for &(lane, needed) in passed.get(&source).into_iter().flatten() {
                new.push((location, lane, if known >= needed { u32::MAX } else { known }));
            }
        }
        let params: BTreeSet<VReg> = self.before.params(to).iter().map(Operand::vreg).collect();
        let place = self.names.places[to];
        self.facts.forget(|_, vreg| params.contains(&vreg) || self.names.last_use[vreg] < place);
        new.into_iter().for_each(|(location, lane, bytes)| self.facts.add(location, lane, bytes));
        Ok(())
    }

    fn block(&mut self, block: Block, original: &[Inst]) -> Result<()> {
        let kept = original.iter().filter(|&&inst| !self.may_vanish(inst));
        let (movable, ordered): (Vec<Inst>, Vec<Inst>) = kept.partition(|&&inst| self.movable(inst).is_some());
        let mut movable: BTreeMap<_, _> = movable.into_iter().map(|inst| (self.movable(inst), inst)).collect();
        let mut expected = ordered.into_iter();
        let body = self.after.body(block);
        for (index, &inst) in body.iter().enumerate() {
            let name = self.target.opcode(inst.opcode).name;
            let follows_call = || self.target.opcode(body[index - 1].opcode).flags.contains(OpcodeFlags::CALLS);
            let is_apart = inst.opcode == Opcode::AFTER_INVOKE && (index == 0 || !follows_call());
            if is_apart || inst.opcode == Opcode::RECEIVE && index != 0 {
                bail!("something was put before `{name}`");
            }
            let result = match self.inserted(inst) {
                Ok(false) => match movable
                    .remove(
                        &self.after.operands_of(inst).first().filter(|def| def.kind == Kind::Def).map(Operand::vreg),
                    )
                    .or_else(|| expected.next())
                {
                    Some(original) => self.instruction(original, inst),
                    None => Err(Error::new("it is not in the original")),
                },
                done => done.map(drop),
            };
            result.map_err(|error| Error::new(format_args!("`{name}`, instruction {index}: {}", error.message())))?;
        }
        expected
            .chain(movable.into_values())
            .next()
            .map_or(Ok(()), |lost| bail!("`{}` is lost", self.target.opcode(lost.opcode).name))
    }

    /// The result of an instruction that may go anywhere in its block, so long as its operands are there.
    fn movable(&self, inst: Inst) -> Option<VReg> {
        let [def, rest @ ..] = self.before.operands_of(inst) else { return None };
        let is_simple = def.kind == Kind::Def
            && def.is_virtual()
            && rest.iter().all(|one| !one.is_register() || one.kind == Kind::Use && one.is_virtual());
        (is_simple && self.target.opcode(inst.opcode).is_movable()).then(|| def.vreg())
    }

    fn may_vanish(&self, inst: Inst) -> bool {
        inst.opcode == Opcode::DEBUG_VALUE || renames(self.target, self.before, inst) || self.is_pure(self.before, inst)
    }

    /// Whether it defines a value that is checked by comparing it with the value's definition.
    fn is_pure(&self, function: &Function, inst: Inst) -> bool {
        let operands = function.operands_of(inst);
        let is_plain =
            matches!(operands, [def, rest @ ..] if def.is_virtual() && !rest.iter().any(Operand::is_virtual));
        let info = self.target.opcode(inst.opcode);
        is_plain
            && (inst.opcode == Opcode::COPY || info.flags.contains(OpcodeFlags::REMATERIALIZES) && info.writes == 0)
    }

    /// Follows an instruction that the allocator may have added or moved; false for any other.
    fn inserted(&mut self, inst: Inst) -> Result<bool> {
        let is_spill_slot = |slot: &Operand| slot.id as usize >= self.before.frame.slots.len();
        let unit = |operand: &Operand| Location::Unit(operand.reg);
        match (inst.opcode, self.after.operands_of(inst)) {
            (Opcode::DEBUG_VALUE, _) => {}
            (Opcode::COMPOSE | Opcode::SPLIT, _) => bail!("it is still there"),
            (Opcode::COPY, [to, from]) if renames(self.target, self.after, inst) => {
                let (wide, narrow) = (self.class(to), self.class(from));
                if to.reg.0.abs_diff(from.reg.0) < wide.width.into() {
                    bail!("its registers overlap");
                }
                self.transfer(unit(to), unit(from), if wide.bytes < narrow.bytes { wide } else { narrow })?;
            }
            (Opcode::SPILL, [from, slot]) if is_spill_slot(slot) => {
                let to = self.slot(slot, self.class(from))?;
                self.transfer(to, unit(from), self.class(from))?;
            }
            (Opcode::RELOAD, [to, slot]) if is_spill_slot(slot) => {
                let from = self.slot(slot, self.class(to))?;
                self.transfer(unit(to), from, self.class(to))?;
            }
            (_, [def, rest @ ..]) if self.is_pure(self.after, inst) => {
                let is_undefined =
                    self.names.lanes.get(def.id as usize).is_some_and(|lanes| self.names.is_undefined(lanes[0].0.0));
                let original = self.names.definitions.get(def.id as usize).copied().flatten();
                let is_same = |one: Inst| one.opcode == inst.opcode && self.before.operands_of(one)[1..] == *rest;
                if !is_undefined && !original.is_some_and(is_same) {
                    bail!("it is not the definition of {}", def.vreg());
                }
                if inst.opcode != Opcode::UNDEF {
                    self.check_register(&self.before.operands_of(original.unwrap_or(inst))[0], def)?;
                }
                self.write(def.vreg(), unit(def));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn slot(&self, operand: &Operand, class: &Class) -> Result<Location> {
        let data = self.after.frame.slots[operand.slot()];
        if data.bytes < class.bytes.into() || data.alignment < class.alignment || operand.value != 0 {
            bail!("{} does not fit a `{}`", operand.slot(), class.name);
        }
        Ok(Location::Slot(operand.slot(), 0))
    }

    fn overwrite(&mut self, location: Location, width: u8) {
        // Lanes of different sizes lie differently in a slot, so a store leaves none of the old ones.
        let lanes =
            if let Location::Slot(slot, _) = location { self.after.frame.slots[slot].bytes.min(64) as u8 } else { 0 };
        (0..width.max(lanes)).for_each(|lane| self.facts.truncate(location.above(lane), 0));
    }

    fn transfer(&mut self, to: Location, from: Location, class: &Class) -> Result<()> {
        if matches!(to, Location::Unit(reg) if reg.is_none()) {
            bail!("it has no register");
        }
        let moved: Vec<_> = (0..class.width).map(|lane| self.facts.contents(from.above(lane))).collect();
        self.overwrite(to, class.width);
        let most = class.bytes / u32::from(class.width);
        for (contents, place) in moved.into_iter().zip(0..) {
            contents.into_iter().for_each(|(lane, bytes)| self.facts.add(to.above(place), lane, bytes.min(most)));
        }
        Ok(())
    }

    fn write(&mut self, vreg: VReg, location: Location) {
        self.overwrite(location, self.names.lanes[vreg].len() as u8);
        for (&(lane, bytes), place) in self.names.lanes[vreg].iter().zip(0..) {
            self.facts.add(location.above(place), lane, bytes);
        }
    }

    fn holds(&self, vreg: VReg, location: Location) -> bool {
        self.names.lanes[vreg].iter().zip(0..).all(|(&(lane, bytes), place)| {
            self.names.is_undefined(lane.0) || self.facts.bytes(location.above(place), lane) >= bytes
        })
    }

    fn check_register(&self, old: &Operand, new: &Operand) -> Result<()> {
        let class = self.target.class(self.before.vregs[old.vreg()]);
        let is_reserved = |lane| self.after.frame.reserved.contains(Reg(new.reg.0 + u16::from(lane)));
        let fits = match old.flags.contains(OperandFlags::FIXED) {
            true => new.reg == old.reg,
            false => new.reg.is_some() && class.members.contains(new.reg) && !(0..class.width).any(is_reserved),
        };
        if !fits {
            bail!("{} may not be in {}", old.vreg(), self.spell(Location::Unit(new.reg)));
        }
        Ok(())
    }

    fn spell(&self, location: Location) -> String {
        match location {
            Location::Unit(reg) => format!("${}", self.target.units.get(reg.index()).map_or("?", |unit| unit.name)),
            Location::Slot(slot, _) => slot.to_string(),
            Location::Anywhere => "any register".into(),
        }
    }

    /// The operands of `new` in the places that they have in `old`, with a slot for one that is folded.
    fn unfold(&self, old: Inst, new: Inst) -> Result<Vec<Operand>> {
        let (originals, mut operands) = (self.before.operands_of(old), self.after.operands_of(new).to_vec());
        if new.opcode != old.opcode {
            let folds = self.target.opcode(old.opcode).folds.iter().filter(|fold| fold.1 == new.opcode);
            let mut places = folds.map(|fold| usize::from(fold.0));
            let slot_at = |place: usize| {
                if originals[place].kind == Kind::Def { operands.len().saturating_sub(2) } else { place }
            };
            let Some(place) =
                places.find(|&place| operands.get(slot_at(place)).is_some_and(|slot| slot.kind == Kind::Slot))
            else {
                bail!("it stands where `{}` was", self.target.opcode(old.opcode).name);
            };
            let at = slot_at(place);
            let slot = operands[at];
            operands.drain(at..operands.len().min(at + 2));
            let is_tied = |one: &Operand| one.flags.contains(OperandFlags::TIED) && one.value == place as i64;
            for (own, _) in originals.iter().enumerate().filter(|&(own, one)| own == place || is_tied(one)) {
                operands.insert(own.min(operands.len()), slot);
            }
        }
        if operands.len() != originals.len() {
            bail!("its operands have changed");
        }
        Ok(operands)
    }

    fn instruction(&mut self, old: Inst, new: Inst) -> Result<()> {
        let operands = self.unfold(old, new)?;
        let mut originals = self.before.operands_of(old).to_vec();
        let mut result = self.check_operands(&originals, &operands);
        if result.is_err() && self.target.opcode(old.opcode).flags.contains(OpcodeFlags::COMMUTES) {
            let mut uses = originals.iter_mut().filter(|operand| operand.kind == Kind::Use && operand.is_virtual());
            if let (Some(first), Some(second)) = (uses.next(), uses.next()) {
                std::mem::swap(&mut first.id, &mut second.id);
                result = self.check_operands(&originals, &operands).or(result);
            }
        }
        result?;
        for operand in originals.iter().filter(|operand| operand.kind == Kind::Clobbers) {
            let clobbers = &self.before.clobbers[operand.id as usize];
            self.facts.forget(|location, _| matches!(location, Location::Unit(unit) if clobbers.whole.contains(unit)));
            clobbers.partly.iter().for_each(|unit| self.facts.truncate(Location::Unit(unit), clobbers.kept_bytes));
        }
        for (old, new) in originals.iter().zip(&operands).filter(|(old, _)| old.kind == Kind::Def) {
            match old.is_virtual() {
                true => self.write(old.vreg(), location_of(new)),
                false => self.overwrite(location_of(new), 1),
            }
        }
        Ok(())
    }

    fn check_operands(&self, originals: &[Operand], operands: &[Operand]) -> Result<()> {
        let width = |operand: &Operand| self.names.lanes[operand.vreg()].len() as u16;
        for (place, (old, new)) in originals.iter().zip(operands).enumerate() {
            if !old.is_virtual() {
                if old != new {
                    bail!("operand {place} has changed");
                }
                continue;
            }
            if new.kind == Kind::Use && !new.is_virtual() {
                let source = self.names.definitions[self.names.lanes[old.vreg()][0].0.0];
                if !source.is_some_and(|copy| copy.opcode == Opcode::COPY && self.before.operands_of(copy)[1] == *new) {
                    bail!("{} is no copy of {}", old.vreg(), self.spell(location_of(new)));
                }
                continue;
            }
            if new.kind == Kind::Slot {
                self.slot(new, self.target.class(self.before.vregs[old.vreg()]))?;
            } else {
                self.check_register(old, new)?;
            }
            if old.kind == Kind::Use && !self.holds(old.vreg(), location_of(new)) {
                bail!("{} is not in {}", old.vreg(), self.spell(location_of(new)));
            }
            if old.flags.contains(OperandFlags::TIED) && location_of(new) != location_of(&operands[old.value as usize])
            {
                bail!("{} is not in the register that it is tied to", old.vreg());
            }
            for (own, (other, placed)) in originals.iter().zip(operands).enumerate().filter(|_| old.kind == Kind::Def) {
                let is_tied = other.flags.contains(OperandFlags::TIED) && other.value == place as i64;
                let must_differ = other.kind == Kind::Def || old.flags.contains(OperandFlags::EARLY) && !is_tied;
                let are_registers = own != place && other.is_virtual() && new.is_virtual() && placed.is_virtual();
                if are_registers
                    && must_differ
                    && new.reg.0 < placed.reg.0.saturating_add(width(other))
                    && placed.reg.0 < new.reg.0 + width(old)
                {
                    bail!("{} overlaps {}", old.vreg(), other.vreg());
                }
            }
        }
        Ok(())
    }
}

fn location_of(operand: &Operand) -> Location {
    if operand.kind == Kind::Slot { Location::Slot(operand.slot(), 0) } else { Location::Unit(operand.reg) }
}
