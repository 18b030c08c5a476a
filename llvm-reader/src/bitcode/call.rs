//! The records of `call`, `invoke` and `callbr`.

use super::body::{Body, float_promises};
use super::stream::{Fields, numbered};
use crate::constants::{ConstantId, Form};
use crate::intrinsics::Intrinsic;
use crate::lower::{CallSite, Callee, Operand};
use crate::types::Ty;
use backend_core::ir::{CallFlags, Convention, Op, Promises, SymbolId};
use backend_core::{Result, bail};

const TAIL: u64 = 1;
const MUST_TAIL: u64 = 1 << 14;
const HAS_FLOAT_FLAGS: u64 = 1 << 17;

impl Body<'_> {
    #[inline(never)]
    pub fn call(&mut self, op: Op, mut record: Fields) -> Result<()> {
        let fields = &mut record;
        let [list, flags] = fields.take()?;
        let attributes = numbered(&self.file.globals.lists, list, "attribute list")?;
        let convention = Convention(if op == Op::Invoke { flags } else { flags >> 1 } as u16 & 0x3ff);
        let (mut tail, mut promises) = (CallFlags::empty(), Promises::empty());
        self.labels.clear();
        if op == Op::Call {
            tail.set(CallFlags::MAY_TAIL, flags & (TAIL | MUST_TAIL) != 0);
            tail.set(CallFlags::MUST_TAIL, flags & MUST_TAIL != 0);
            if flags & HAS_FLOAT_FLAGS != 0 {
                promises = float_promises(fields.next()?);
            }
        } else {
            self.labels.push(self.label(fields.next()?)?);
            for _ in 0..if op == Op::Invoke { 1 } else { fields.next()? } {
                self.labels.push(self.label(fields.next()?)?);
            }
        }
        let (ty, callee) = (self.ty(fields)?, self.callee(fields)?);
        self.lower.arguments.clear();
        if !self.lower.ignores(callee) {
            self.arguments(ty, callee, record)?;
        }
        let (labels, bundle) = (&self.labels[..], self.bundle.take());
        let result =
            self.lower.call(&CallSite { op, callee, ty, convention, tail, promises, attributes, labels, bundle })?;
        if result.ty == Ty::VOID { Ok(()) } else { self.lower.define_next(result) }
    }

    #[inline]
    fn callee(&mut self, fields: &mut Fields) -> Result<Callee> {
        let slot = self.slot(fields.or_zero(0));
        let callee = if (slot as usize) < self.file.globals.symbols.len() {
            Callee::Symbol(SymbolId(slot))
        } else if self.lower.slots.get(slot as usize).is_some_and(|slot| slot.constant.is_some())
            && let Form::Assembly { .. } = self.lower.constants.get(ConstantId(slot))?.form
        {
            Callee::Assembly(ConstantId(slot))
        } else {
            return self.operand(fields).map(Callee::Address);
        };
        fields.next()?;
        Ok(callee)
    }

    #[inline]
    fn arguments(&mut self, ty: Ty, callee: Callee, mut fields: Fields) -> Result<()> {
        let (_, params, is_variadic) = self.file.globals.types.signature(ty)?;
        for param in params {
            let argument = match param.ty {
                Ty::METADATA => self.metadata_argument(callee, fields.next()?)?,
                ty => self.typed(&mut fields, ty)?,
            };
            self.lower.arguments.push(argument);
        }
        while !fields.is_empty() {
            if !is_variadic {
                bail!("a call has more arguments than its type");
            }
            let argument = self.operand(&mut fields)?;
            self.lower.arguments.push(argument);
        }
        Ok(())
    }

    #[cold]
    fn metadata_argument(&mut self, callee: Callee, field: u64) -> Result<Operand> {
        let (id, is_needed) =
            (self.slot(field), self.lower.intrinsic_of(callee) == Some(Intrinsic::ConstrainedCompare));
        Ok(Operand::metadata(if is_needed { self.metadata()?.string(id.into()) } else { None }))
    }
}
