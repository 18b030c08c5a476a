//! Where a calling convention puts each value.

use crate::ir::{Passing, PassingFlags, Type};
use crate::target::{CallingConvention, Placement, Reg, RegSet, Traits};
use smallvec::SmallVec;

/// A value of a legal type that crosses a call.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub ty: Type,
    /// Its `register` is none when it is on the stack.
    pub passing: Passing,
    pub offset: u64,
    /// For `byval` memory, how many registers were left for its first words.
    pub registers_left: u8,
}

pub type Parts = SmallVec<Part, 8>;

/// The registers and the stack that values have taken so far.
#[derive(Clone, Copy, Default)]
pub struct Placer {
    pub taken: RegSet,
    pub stack_bytes: u64,
}

impl Part {
    pub fn in_register(ty: Type, register: Reg) -> Part {
        Part { ty, passing: Passing { register, ..Passing::default() }, offset: 0, registers_left: 0 }
    }

    fn traits(&self) -> Traits {
        let (ty, flags) = (self.ty, self.passing.flags);
        Traits {
            bits: ty.bits(),
            is_int: ty.is_scalar_int(),
            is_float: ty.is_float() && !ty.is_vector(),
            is_vector: ty.is_vector(),
            is_sret: flags.contains(PassingFlags::STRUCT_RETURN),
            is_nest: flags.contains(PassingFlags::NEST),
            is_inreg: flags.contains(PassingFlags::IN_REGISTER),
            is_variadic: flags.contains(PassingFlags::VARIADIC),
        }
    }

    pub fn is_by_value(&self) -> bool {
        self.passing.flags.contains(PassingFlags::BY_VALUE)
    }

    pub fn bytes(&self) -> u64 {
        if self.is_by_value() { self.passing.bytes.into() } else { self.ty.bytes().next_power_of_two().into() }
    }

    /// The registers that hold its first words, and how many bytes those could hold.
    pub fn head(&self, convention: &CallingConvention) -> (&'static [Reg], u64) {
        let (left, word) = (usize::from(self.registers_left), u64::from(convention.stack_slot));
        let all = convention.arguments.iter().find(|rule| rule.takes_by_value).map_or(&[][..], |rule| rule.registers);
        (&all[all.len() - left..][..left.min(self.bytes().div_ceil(word) as usize)], left as u64 * word)
    }

    pub fn alignment(&self) -> u64 {
        (1 << self.passing.alignment).max(if self.is_by_value() { 1 } else { self.bytes().min(16) })
    }
}

impl Placer {
    /// Places `parts` by `rules`, the arguments' or the results' of `convention`.
    pub fn place(convention: &CallingConvention, rules: &[Placement], parts: &mut [Part]) -> Placer {
        let mut placer = Placer::default();
        for group in parts.chunk_by_mut(|_, next| next.passing.flags.contains(PassingFlags::CONTINUES)) {
            if group[0].passing.register.is_some() {
                placer.taken.insert(group[0].passing.register);
                continue;
            }
            let traits = group[0].traits();
            if let [part] = group
                && part.is_by_value()
                && let Some(rule) = rules.iter().find(|rule| rule.takes_by_value)
                && placer.take_head(convention, rule, part)
            {
                continue;
            }
            let (is_by_value, mut in_registers) = (group[0].is_by_value(), 0);
            for rule in rules.iter().filter(|rule| !is_by_value && (rule.when)(&traits)) {
                in_registers += placer.take_registers(rule, &mut group[in_registers..]);
                if !rule.overflows || in_registers == group.len() {
                    break;
                }
            }
            placer.take_stack(convention.stack_slot.into(), &mut group[in_registers..]);
        }
        placer
    }

    /// Returns how many of `group` found a register.
    fn take_registers(&mut self, rule: &Placement, group: &mut [Part]) -> usize {
        let used = self.used_of(rule.registers);
        let mut first = used;
        if rule.even_pairs && group[0].passing.flags.contains(PassingFlags::PART) {
            first = first.next_multiple_of(2).min(rule.registers.len());
        }
        let free = &rule.registers[first..];
        if rule.backfills && free.len() < group.len() {
            return 0;
        }
        let end = (first + group.len()).min(rule.registers.len());
        rule.registers[used..end].iter().for_each(|&register| self.taken.insert(register));
        let count = if rule.keep_together && free.len() < group.len() { 0 } else { end - first };
        group[..count].iter_mut().zip(free).for_each(|(part, &register)| part.passing.register = register);
        count
    }

    /// Whether `byval` memory starts in registers. If so, nothing is on the stack yet, and the rest of it goes there.
    fn take_head(&mut self, convention: &CallingConvention, rule: &Placement, part: &mut Part) -> bool {
        let word = u64::from(convention.stack_slot);
        let step = if rule.even_pairs && part.alignment() > word { 2 } else { 1 };
        let first = self.used_of(rule.registers).next_multiple_of(step).min(rule.registers.len());
        part.registers_left = (rule.registers.len() - first) as u8;
        let (head, room) = part.head(convention);
        rule.registers[..first + head.len()].iter().for_each(|&register| self.taken.insert(register));
        if room > 0 {
            self.stack_bytes = part.bytes().saturating_sub(room).next_multiple_of(word);
        }
        room > 0
    }

    /// The parts of one array or integer lie side by side, as in memory.
    fn take_stack(&mut self, slot: u64, group: &mut [Part]) {
        let Some(first) = group.first() else { return };
        let mut offset = self.stack_bytes.next_multiple_of(first.alignment());
        for part in group {
            part.offset = offset;
            offset += part.bytes();
        }
        self.stack_bytes = offset.next_multiple_of(slot);
    }

    /// How many of `registers` are taken.
    pub fn used_of(&self, registers: &[Reg]) -> usize {
        registers.iter().take_while(|&&register| self.taken.contains(register)).count()
    }
}
