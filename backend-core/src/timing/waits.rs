//! Waits for each load as late as can be, and for no more of the loads after it than must be.

use super::{Remedy, Watch, overlap, registers, remedy};
use crate::Context;
use crate::machine::{Function, Inst, Kind, Operand};
use crate::stats::Counter;
use crate::target::{Form, Opcode, OpcodeFlags, OpcodeInfo, Reg, RegSet, Target, Timing, WaitCounter};
use smallvec::SmallVec;
use std::ops::Range;

/// A caller may leave loads under way, but a callee may not. An entry function has no caller.
pub fn insert_waits(cx: &mut Context, function: &mut Function, is_entry: bool) {
    let Some(timing) = cx.target.timing else { return };
    let (loads, busy) = (Vec::new(), RegSet::EMPTY);
    let at_entry = UnderWay { target: cx.target, timing, is_entry, follows_caller: !is_entry, loads, busy };
    cx.stats.add(Counter::Waits, remedy(function, at_entry));
}

#[derive(Clone)]
struct Load {
    units: Range<u16>,
    counter: u8,
    is_in_order: bool,
    /// How many operations are sure to end after it.
    later: u8,
}

#[derive(Clone)]
struct UnderWay<'a> {
    target: &'a Target,
    timing: &'a Timing,
    is_entry: bool,
    /// Nothing has yet waited for the caller's loads.
    follows_caller: bool,
    loads: Vec<Load>,
    /// The units of those.
    busy: RegSet,
}

type Counts = SmallVec<Operand, 3>;

impl WaitCounter {
    /// Whether it counts the instruction in order, if it counts it at all.
    fn order_of(&self, info: &OpcodeInfo) -> Option<bool> {
        (info.traits & (self.in_order | self.out_of_order) != 0).then_some(info.traits & self.out_of_order == 0)
    }
}

impl UnderWay<'_> {
    fn add(&mut self, load: Load) {
        load.units.clone().for_each(|unit| self.busy.insert(Reg(unit)));
        self.loads.push(load);
    }

    fn wait(&mut self, counts: &[Operand]) {
        self.loads.retain(|load| i64::from(load.later) < counts[usize::from(load.counter)].value);
        self.busy = RegSet::EMPTY;
        self.loads.iter().flat_map(|load| load.units.clone()).for_each(|unit| self.busy.insert(Reg(unit)));
    }

    /// The wait that ends these loads.
    fn counts_for<'l>(&self, loads: impl Iterator<Item = &'l Load>) -> Option<Counts> {
        let mut loads = loads.peekable();
        loads.peek()?;
        let mut counts = Counts::from_iter(self.timing.counters.iter().map(|own| Operand::number(own.most.into())));
        for load in loads {
            let count = &mut counts[usize::from(load.counter)].value;
            *count = (*count).min(load.later.into());
        }
        Some(counts)
    }

    fn needed(&self, info: &OpcodeInfo, operands: &[Operand]) -> Option<Counts> {
        if info.flags.contains(OpcodeFlags::RETURNS) && !self.is_entry {
            return self.counts_for(self.loads.iter());
        }
        let own = || registers(self.target, info, operands);
        own().find(|(_, _, units)| units.clone().any(|unit| self.busy.contains(Reg(unit))))?;
        let is_needed = |load: &&Load| {
            let queues =
                load.is_in_order && self.timing.counters[usize::from(load.counter)].order_of(info) == Some(true);
            // A load that two counters count may end by either way.
            let counters = self.timing.counters.iter().filter(|counter| counter.order_of(info).is_some());
            let follows = queues && counters.count() == 1;
            own().any(|(_, operand, units)| overlap(&units, &load.units) && !(follows && operand.kind == Kind::Def))
        };
        self.counts_for(self.loads.iter().filter(is_needed))
    }

    fn begin(&mut self, info: &OpcodeInfo, operands: &[Operand]) {
        for (own, counter) in self.timing.counters.iter().zip(0..) {
            let Some(is_in_order) = own.order_of(info) else { continue };
            let result = registers(self.target, info, operands).find(|(_, operand, _)| operand.kind == Kind::Def);
            if is_in_order && (own.counts_stores || result.is_some()) {
                let earlier = self.loads.iter_mut().filter(|load| load.counter == counter && load.is_in_order);
                earlier.for_each(|load| load.later = (load.later + 1).min(own.most - 1));
            }
            if let Some((_, _, units)) = result {
                self.loads.retain(|load| load.units != units || load.counter != counter);
                self.add(Load { units, counter, is_in_order, later: 0 });
            }
        }
    }
}

impl Watch for UnderWay<'_> {
    #[inline]
    fn step(&mut self, function: &Function, inst: Inst, mut needs: impl FnMut(Remedy)) {
        let (info, operands) = (self.target.opcode(inst.opcode), function.operands_of(inst));
        if matches!(info.form, Form::Generic) && inst.opcode != Opcode::JUMP && inst.opcode != Opcode::ASSEMBLY {
            return;
        }
        let counts = match () {
            _ if std::mem::take(&mut self.follows_caller) => {
                Some(smallvec::from_elem(Operand::number(0), self.timing.counters.len()))
            }
            _ if self.loads.is_empty() => None,
            _ if inst.opcode == Opcode::ASSEMBLY => self.counts_for(self.loads.iter()),
            _ => self.needed(info, operands),
        };
        if let Some(numbers) = counts {
            self.wait(&numbers);
            needs(Remedy { opcode: self.timing.wait, numbers });
        }
        if inst.opcode == self.timing.wait {
            self.wait(operands);
        } else if info.flags.contains(OpcodeFlags::CALLS) {
            (self.loads, self.busy) = (Vec::new(), RegSet::EMPTY);
        } else if info.flags.intersects(OpcodeFlags::LOADS | OpcodeFlags::STORES) {
            self.begin(info, operands);
        }
    }

    fn join(&mut self, other: &Self) -> bool {
        let mut has_grown = false;
        for load in &other.loads {
            match self.loads.iter_mut().find(|own| own.units == load.units && own.counter == load.counter) {
                Some(own) if own.later <= load.later && (load.is_in_order || !own.is_in_order) => continue,
                Some(own) => {
                    (own.later, own.is_in_order) = (own.later.min(load.later), own.is_in_order && load.is_in_order)
                }
                None => self.add(load.clone()),
            }
            has_grown = true;
        }
        has_grown
    }
}
