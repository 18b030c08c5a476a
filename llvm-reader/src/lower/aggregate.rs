//! Structs and arrays as values: lists of their scalars.

use super::{Lower, Operand};
use crate::limits;
use crate::types::Ty;
use backend_core::ir::Value;
use backend_core::{Error, Result};

impl Lower<'_> {
    /// One of the scalars of `operand`; itself if it is no aggregate.
    #[inline]
    pub(super) fn scalar(&self, operand: Operand, index: u32) -> Value {
        if operand.ty.is_single() { operand.value } else { self.scalars[(operand.value.0 + index) as usize] }
    }

    /// Makes a value of `ty` from what `make` gives for each scalar's type, index and offset.
    #[inline(always)]
    pub(super) fn each_scalar(
        &mut self,
        ty: Ty,
        mut make: impl FnMut(&mut Self, Ty, u32, u64) -> Result<Value>,
    ) -> Result<Operand> {
        let value = if ty.is_single() { make(self, ty, 0, 0)? } else { self.each_leaf(ty, &mut make)? };
        Ok(Operand { ty, value })
    }

    #[inline(never)]
    fn each_leaf(&mut self, ty: Ty, make: &mut dyn FnMut(&mut Self, Ty, u32, u64) -> Result<Value>) -> Result<Value> {
        let mut leaves = std::mem::take(&mut self.leaves);
        self.types.flatten(ty, &mut leaves)?;
        let start = self.next_aggregate()?;
        for (index, &(ty, offset)) in (0..).zip(&leaves) {
            let value = make(self, ty, index, offset)?;
            self.scalars.push(value);
        }
        self.leaves = leaves;
        Ok(start)
    }

    /// The value of an aggregate whose scalars are pushed next.
    pub(super) fn next_aggregate(&self) -> Result<Value> {
        if self.scalars.len().max(self.function.insts.len()) > limits::FUNCTION_VALUES {
            return Err(Error::unsupported(format_args!("more than {} values", limits::FUNCTION_VALUES)));
        }
        Ok(Value(self.scalars.len() as u32))
    }

    /// Checks that `ty` is made of these scalars.
    pub(super) fn pair(&mut self, ty: Ty, values: [Value; 2]) -> Result<Operand> {
        if self.types.scalars(ty) != 2 {
            return Err(self.types.unexpected("a pair", ty));
        }
        self.each_scalar(ty, |this, ty, index, _| {
            let value = values[index as usize];
            this.types.expect(Ty::of(this.function.ty(value)), Ty::of(ty.ir))?;
            Ok(value)
        })
    }

    /// The type of the member that `path` leads to, and how many scalars come before it.
    fn follow(&self, mut ty: Ty, path: &[u64]) -> Result<(Ty, u32)> {
        if path.is_empty() {
            backend_core::bail!("expected an index");
        }
        self.types.checked_scalars(ty)?;
        let mut first = 0;
        for &index in path {
            let member = self.types.member(ty, index)?;
            (ty, first) = (member.ty, first + member.first_scalar);
        }
        Ok((ty, first))
    }

    pub fn extract_value(&mut self, aggregate: Operand, path: &[u64]) -> Result<Operand> {
        let (ty, first) = self.follow(aggregate.ty, path)?;
        let value = if ty.is_single() { self.scalar(aggregate, first) } else { Value(aggregate.value.0 + first) };
        Ok(Operand { ty, value })
    }

    pub fn insert_value(&mut self, aggregate: Operand, member: Operand, path: &[u64]) -> Result<Operand> {
        let (ty, first) = self.follow(aggregate.ty, path)?;
        self.types.expect(ty, member.ty)?;
        let (value, old) = (self.next_aggregate()?, aggregate.value.index());
        self.scalars.extend_from_within(old..old + self.types.scalars(aggregate.ty) as usize);
        for index in 0..self.types.scalars(ty) {
            self.scalars[(value.0 + first + index) as usize] = self.scalar(member, index);
        }
        Ok(Operand { value, ..aggregate })
    }
}
