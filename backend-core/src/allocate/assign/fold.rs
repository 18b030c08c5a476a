//! Operands that name a slot instead of a register.

use super::Walk;
use crate::allocate::values::Traits;
use crate::ids::Span;
use crate::machine::{Inst, Kind, Operand, OperandFlags, Slot, VReg};
use crate::stats::Counter;
use crate::target::Opcode;

impl<const W: usize> Walk<'_, '_, W> {
    /// Whether the instruction has a form for a result that would only be stored.
    #[inline]
    pub(super) fn may_fold_definition(&self, inst: Inst, vreg: VReg) -> bool {
        let value = self.value(vreg);
        value.next >= self.extent.exit
            && value.end > self.at
            && !value.is(Traits::REPEATABLE)
            && self.planned(vreg).is_none()
            && self.cx.target.opcode(inst.opcode).folds.iter().any(|&(place, _)| place == 0)
    }

    /// Takes one operand from its slot, or leaves the result there, if a register would be of no further use.
    pub(super) fn fold(&mut self, index: usize) {
        let inst = self.function.insts[index];
        for &(place, opcode) in self.cx.target.opcode(inst.opcode).folds {
            let place = usize::from(place);
            let operands = self.function.operands_of(inst);
            let Some(&operand) = operands.get(place).filter(|one| one.is_virtual() && one.flags.is_empty()) else {
                continue;
            };
            let vreg = operand.vreg();
            if operand.kind == Kind::Use {
                let next = self.values.next_uses[inst.operands.start as usize + place];
                let is_only_use = next >= self.extent.exit;
                let is_alone =
                    operands.iter().filter(|other| other.is_virtual() && other.id == operand.id).count() == 1;
                let is_unwanted = self.value(vreg).end <= self.at || is_only_use && self.planned(vreg).is_none();
                if is_alone && is_unwanted && self.is_in_slot_only(vreg) && self.cx.apply(Counter::FoldReload) {
                    self.note_reloaded(vreg);
                    return self.refold(index, opcode, place, None);
                }
            } else if self.may_fold_definition(inst, vreg) {
                let is_tied = |other: &Operand| other.flags.contains(OperandFlags::TIED) && other.value == place as i64;
                let tied = operands.iter().position(is_tied);
                let source = tied.map(|tied| operands[tied].vreg());
                let is_in_place =
                    |source| self.value(source).set == self.value(vreg).set && self.is_in_slot_only(source);
                if source.is_none_or(is_in_place) && self.cx.apply(Counter::FoldSpill) {
                    source.into_iter().for_each(|source| self.note_reloaded(source));
                    return self.refold(index, opcode, place, tied);
                }
            }
        }
    }

    fn is_in_slot_only(&self, vreg: VReg) -> bool {
        self.reg_of(vreg).is_none() && !self.value(vreg).is(Traits::REPEATABLE)
    }

    /// Gives the instruction new operands, with the slot of the one at `place` and without the one `tied` to that.
    fn refold(&mut self, index: usize, opcode: Opcode, place: usize, tied: Option<usize>) {
        let old = self.function.insts[index].operands;
        let folded = self.function.operands[old][place];
        let start = self.function.operands.len();
        for (own, source) in old.range().enumerate() {
            let (mut operand, next) = (self.function.operands[source], self.values.next_uses[source]);
            if own != place && Some(own) != tied {
                if operand.flags.contains(OperandFlags::TIED) && operand.value > place as i64 {
                    operand.value -= 1;
                }
                self.values.next_uses.resize(self.function.operands.len(), 0);
                self.values.next_uses.push(next);
                self.function.operands.push(operand);
            } else if operand.kind == Kind::Use {
                let value = &mut self.values.of[operand.vreg()];
                value.next = value.next.max(next);
                if own == place {
                    self.push_slot(folded.vreg());
                }
            }
        }
        if folded.kind == Kind::Def {
            self.push_slot(folded.vreg());
        }
        let inst = &mut self.function.insts[index];
        (inst.opcode, inst.operands) = (opcode, Span::new(start, self.function.operands.len()));
    }

    fn push_slot(&mut self, vreg: VReg) {
        self.edits.slot_operands.push((self.function.operands.len() as u32, self.at));
        self.function.operands.extend([Operand::in_slot(Slot(vreg.0), 0), Operand::number(0)]);
    }

    #[cold]
    pub(super) fn locate_debug_values(&mut self) {
        let mut index = self.values.debug_values.partition_point(|&(at, _)| at < self.at);
        while self.values.debug_values.get(index).is_some_and(|&(at, _)| at == self.at) {
            self.locate_debug_value(index);
            index += 1;
        }
    }

    /// Says where a variable's value is now: in a register, in its slot, or nowhere.
    fn locate_debug_value(&mut self, index: usize) {
        let operands = self.values.debug_values[index].1.operands;
        let Some(place) = operands.range().find(|&place| self.function.operands[place].kind == Kind::Debug) else {
            return;
        };
        let vreg = self.function.operands[place].vreg();
        if vreg.is_none() {
            return;
        }
        let value = self.value(vreg);
        let may_be_dropped = value.is(Traits::REPEATABLE) && !value.is(Traits::READ);
        if let Some(reg) = self.reg_of(vreg).filter(|_| !may_be_dropped) {
            self.function.operands[place].reg = reg;
        } else if value.is(Traits::RELOADED) && value.defined < self.at && self.at < value.end {
            self.function.operands[place] = Operand::in_slot(Slot(vreg.0), 0);
            self.edits.slot_operands.push((place as u32, self.at));
        } else {
            self.values.debug_values[index].1.operands.end = place as u32;
        }
    }
}
