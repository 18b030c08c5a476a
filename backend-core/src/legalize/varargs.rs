//! The unnamed arguments of a variadic function.

use super::Legalizer;
use crate::ir::{Access, Argument, Block, Build, LocalData, Op, Value};
use crate::machine::SlotKind;
use crate::target::{VaList, VaOrigin};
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

    pub(super) fn lower_va_copy(&mut self, to: Value, from: Value) -> Result<()> {
        let pointer = self.cx.target.pointer();
        let bytes = self.number(pointer, self.va_list()?.bytes().into());
        self.memcpy(Access::aligned(pointer.bytes().into()), to, from, bytes);
        Ok(())
    }
}
