//! The unnamed arguments of a variadic function.

use super::Legalizer;
use crate::ir::{Access, Argument, Block, Build, IntCondition, LocalData, Op, Type, Value};
use crate::machine::SlotKind;
use crate::target::{VaField, VaList, VaOrigin};
use crate::{Error, Result};

impl VaList {
    fn saved_bytes(&self) -> u64 {
        self.saves.iter().map(|(registers, ty)| registers.len() as u64 * u64::from(ty.bytes())).sum()
    }

    fn bytes(&self) -> u32 {
        self.fields.iter().map(|field| field.ty.bytes()).sum()
    }
}

impl Legalizer<'_, '_> {
    fn va_list(&self) -> Result<VaList> {
        self.abi.convention.va_list.ok_or_else(|| Error::unsupported("a variable argument list on this target"))
    }

    /// Receives and stores the registers that the named arguments left.
    pub(super) fn save_unnamed_arguments(&mut self, parameters: &mut impl Extend<Argument>) {
        let is_needed = self.ir.insts.iter().any(|inst| inst.op == Op::VaStart);
        let Some(list) = self.abi.convention.va_list.filter(|_| is_needed) else { return };
        let (bytes, alignment) = (list.saved_bytes(), self.cx.target.frame.alignment);
        let kind = if list.below_arguments { SlotKind::Fixed(-(bytes as i32)) } else { SlotKind::Local };
        self.abi.saves = self.new_local(LocalData { bytes, alignment, kind });
        let mut offset = 0;
        for &(registers, ty) in list.saves {
            for &register in registers {
                if !self.abi.named.taken.contains(register) {
                    let value = self.ir.new_param(Block::ENTRY, ty);
                    parameters.extend([Argument::in_register(value, register)]);
                    self.store_at(Access::aligned(alignment.into()), value, self.abi.saves, offset);
                }
                offset += u64::from(ty.bytes());
            }
        }
    }

    pub(super) fn lower_va_start(&mut self, address: Value) -> Result<()> {
        let list = self.va_list()?;
        if self.abi.saves.is_none() {
            return Err(Error::new("`va_start` in a function that takes no `...`"));
        }
        let (how, named, mut offset) = (Access::aligned(self.cx.target.pointer().bytes().into()), self.abi.named, 0);
        for field in list.fields {
            let counts = list.saves.iter().map(|(registers, _)| named.used_of(registers) as i64);
            let amount = field.plus + counts.zip(field.per_named).map(|(count, each)| count * each).sum::<i64>();
            let origin = match field.from {
                VaOrigin::Zero => self.number(field.ty, 0),
                VaOrigin::Stack => self.incoming(named.stack_bytes, 0)?,
                VaOrigin::Saves => self.abi.saves,
            };
            let value = self.offset_address(origin, amount);
            self.store_at(how, value, address, offset);
            offset += u64::from(field.ty.bytes());
        }
        Ok(())
    }

    /// Takes a value that fits one register from where `va_start` saved that, or else any value from the stack.
    pub(super) fn lower_va_arg(&mut self, ty: Type, address: Value) -> Result<Option<Value>> {
        let (list, pointer, slot) = (self.va_list()?, self.cx.target.pointer(), self.abi.convention.stack_slot);
        let how = Access::aligned(pointer.bytes().into());
        let offsets =
            list.fields.iter().scan(0, |end, field| Some(std::mem::replace(end, *end + u64::from(field.ty.bytes()))));
        let fields = list.fields.iter().zip(offsets);
        let stack = fields.clone().find(|(field, _)| matches!(field.from, VaOrigin::Stack) || list.below_arguments);
        let Some((_, stack_at)) = stack.filter(|_| ty.bytes() <= 2 * slot) else { return Ok(None) };
        let (next, size) = (self.load_at(pointer, how, address, stack_at), ty.bytes().next_power_of_two().max(slot));
        let rounded = self.with_number(Op::Add, next, (size - slot).into());
        let mut place = self.with_number(Op::And, rounded, -i64::from(size));
        let mut after = self.with_number(Op::Add, place, size.into());
        if !list.below_arguments {
            let is_for =
                |&(_, saved): &(_, Type)| saved.is_scalar_int() == ty.is_scalar_int() && saved.bits() >= ty.bits();
            let Some(index) = list.saves.iter().position(is_for) else { return Ok(None) };
            let start = VaList { saves: &list.saves[..index], ..list }.saved_bytes() as i64;
            let counter = fields.clone().find(|(field, _)| field.per_named.get(index).is_some_and(|&each| each != 0));
            let Some((counter, counter_at)) = counter else { return Ok(None) };
            let is_base = |field: &VaField| matches!(field.from, VaOrigin::Saves) && field.plus + counter.plus == start;
            let Some((_, base_at)) = fields.clone().find(|(field, _)| is_base(field)) else { return Ok(None) };
            let (count, base) =
                (self.load_at(counter.ty, how, address, counter_at), self.load_at(pointer, how, address, base_at));
            let each = counter.per_named[index];
            let limit = self.number(counter.ty, counter.plus + each * list.saves[index].0.len() as i64);
            let (is_saved, offset) =
                (self.icmp(IntCondition::Slt, count, limit), self.resize(Op::Sext, pointer, count));
            let (saved, more) = (self.add(base, offset), self.with_number(Op::Add, count, each));
            let count = self.select(is_saved, more, count);
            self.store_at(how, count, address, counter_at);
            (place, after) = (self.select(is_saved, saved, place), self.select(is_saved, next, after));
        }
        self.store_at(how, after, address, stack_at);
        Ok(Some(self.load(ty, Access::aligned(slot.into()), place)))
    }

    pub(super) fn lower_va_copy(&mut self, to: Value, from: Value) -> Result<()> {
        let pointer = self.cx.target.pointer();
        let bytes = self.number(pointer, self.va_list()?.bytes().into());
        self.memcpy(Access::aligned(pointer.bytes().into()), to, from, bytes);
        Ok(())
    }
}
