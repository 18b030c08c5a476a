//! Addresses, stack objects, loads, stores and atomics.

use super::{Lower, Operand};
use crate::data::Walk;
use crate::types::{Kind, Ty};
use backend_core::ir::{Access, Block, Build, Inst, IntCondition, LocalData, Op, Ordering, Scope, Update, Value};
use backend_core::{Error, Result, bail};

pub type Atomicity = (Ordering, Scope);

/// What an instruction says about its access.
#[derive(Clone, Copy)]
pub struct MemoryUse {
    /// 0 stands for that of the type.
    pub alignment: u32,
    pub is_volatile: bool,
    pub atomic: Option<Atomicity>,
}

/// A scope that is not known is taken for the widest.
pub fn scope_named(name: &[u8]) -> Scope {
    match name.strip_suffix(b"-one-as").unwrap_or(name) {
        b"singlethread" => Scope::Thread,
        b"wavefront" => Scope::Wave,
        b"workgroup" => Scope::WorkGroup,
        b"agent" => Scope::Device,
        _ => Scope::System,
    }
}

/// A `getelementptr` part of the way through its indices.
pub struct ElementAddress {
    base: Operand,
    offset: i64,
    walk: Walk,
    /// It is marked `nuw`.
    pub never_wraps: bool,
}

impl Lower<'_> {
    #[inline(always)]
    pub fn begin_address(&mut self, source: Ty, base: Operand) -> Result<ElementAddress> {
        if !base.ty.is_pointer() {
            return Err(self.types.unexpected("a pointer", base.ty));
        }
        Ok(ElementAddress { base, offset: 0, walk: Walk::new(source), never_wraps: false })
    }

    #[inline(always)]
    pub fn index(&mut self, address: &mut ElementAddress, index: Operand) -> Result<()> {
        if !index.ty.is_int() {
            return Err(self.types.unexpected("an integer", index.ty));
        }
        let mut known = self.function.as_const(index.value);
        if index.ty.ir.is_vector() {
            (address.base, known) = self.vector_index(address.base, index)?;
        }
        let (offset, stride) = address.walk.step(&self.types, known)?;
        address.offset = address.offset.wrapping_add(offset).wrapping_add(known.unwrap_or(0).wrapping_mul(stride));
        if known.is_none() && stride != 0 {
            address.base.value = self.add_scaled(address.base, index.value, stride);
        }
        Ok(())
    }

    /// Gives `base` the lanes of `index`, and returns the number in all of those if there is one.
    #[cold]
    fn vector_index(&mut self, mut base: Operand, index: Operand) -> Result<(Operand, Option<i64>)> {
        let ty = self.types.vector(base.ty.lane(), index.ty.ir.lanes().into(), false)?;
        self.types.extent(ty)?;
        if !base.ty.ir.is_vector() {
            base = Operand { ty, value: self.function.splat(ty.ir, base.value) };
        }
        self.types.expect(ty, base.ty)?;
        Ok((base, self.repeated_number(index.value)))
    }

    #[inline]
    fn add_scaled(&mut self, base: Operand, index: Value, stride: i64) -> Value {
        let ty = self.function.ty(index).with_lane(base.ty.ir.lane());
        let index = self.resize(index, ty, Op::Sext);
        let mut scaled = self.scale(index, stride);
        if ty != base.ty.ir {
            scaled = self.function.splat(base.ty.ir, scaled);
        }
        let mut sum = Inst::new(Op::Add, base.ty.ir, [base.value, scaled]);
        self.put_constant_last(&mut sum);
        self.emit(sum)
    }

    #[inline]
    fn scale(&mut self, value: Value, factor: i64) -> Value {
        let ty = self.function.ty(value);
        let (op, amount) = match factor.trailing_zeros() {
            _ if factor == 1 => return value,
            shift if factor.count_ones() == 1 && shift < ty.lane_bits() => (Op::Shl, shift.into()),
            _ => (Op::Mul, factor),
        };
        let amount = self.integer(ty, amount);
        self.emit(Inst::new(op, ty, [value, amount]))
    }

    #[inline(always)]
    pub fn finish_address(&mut self, address: ElementAddress) -> Operand {
        let value = self.offset(address.base.value, address.offset);
        // Only a machine whose stack is a space of its own asks.
        if self.types.layout.stack_space != 0
            && address.never_wraps
            && address.offset > 0
            && self.function[value].op == Op::Add
        {
            self.function[value].promises = backend_core::ir::Promises::NO_UNSIGNED_WRAP;
        }
        Operand { value, ..address.base }
    }

    #[inline(always)]
    pub(super) fn offset(&mut self, base: Value, offset: i64) -> Value {
        if offset == 0 {
            return base;
        }
        let inst = &self.function[base];
        let (ty, sum) = (inst.ty, inst.ty.sign_extend(inst.bits().wrapping_add(offset)));
        match inst.op {
            Op::Symbol | Op::Local => {
                let moved = inst.with_bits(sum);
                self.function.insts.add(moved)
            }
            Op::Const => self.integer(ty, sum),
            _ => {
                let offset = self.integer(ty, offset);
                self.emit(Inst::new(Op::Add, ty, [base, offset]))
            }
        }
    }

    pub fn alloca(&mut self, ty: Ty, count: Operand, alignment: u32, space: u64) -> Result<Operand> {
        let (pointer, (size, natural)) = (self.types.pointer(space)?, self.types.extent(ty)?);
        if !count.ty.is_int() || count.ty.ir.is_vector() {
            return Err(self.types.unexpected("an integer", count.ty));
        }
        let alignment = if alignment == 0 { crate::attributes::checked_alignment(natural)? } else { alignment };
        let value = match self.function.as_const(count.value) {
            Some(number) if self.function.current == Block::ENTRY => {
                let bytes = size.saturating_mul(count.ty.ir.zero_extend(number));
                if bytes >= crate::limits::TYPE_BYTES {
                    return Err(Error::unsupported("a stack object of 2^62 bytes or more"));
                }
                self.new_local(pointer, bytes, alignment)
            }
            known => {
                let bytes = match known {
                    Some(number) => self.integer(pointer.ir, size.wrapping_mul(count.ty.ir.zero_extend(number)) as i64),
                    None => {
                        let count = self.resize(count.value, pointer.ir, Op::Zext);
                        self.scale(count, size as i64)
                    }
                };
                self.function.alloca(pointer.ir, alignment, bytes)
            }
        };
        Ok(Operand { ty: pointer, value })
    }

    pub(super) fn new_local(&mut self, pointer: Ty, bytes: u64, alignment: u32) -> Value {
        let local = self.function.locals.add(LocalData::new(bytes, alignment));
        self.function.local_address(pointer.ir, local, 0)
    }

    #[inline(always)]
    pub(super) fn expect_pointer(&self, operand: Operand) -> Result<()> {
        if operand.ty.is_scalar_pointer() { Ok(()) } else { Err(self.types.unexpected("a pointer", operand.ty)) }
    }

    #[inline(always)]
    fn access(&self, ty: Ty, address: Operand, how: MemoryUse) -> Result<Access> {
        self.expect_pointer(address)?;
        let alignment = match how.alignment {
            0 if how.atomic.is_some() => ty.ir.bytes().into(),
            0 => self.types.extent(ty)?.1,
            stated => stated.into(),
        };
        let access = Access::aligned(alignment).volatile(how.is_volatile).in_space(address.ty.space());
        let Some((ordering, scope)) = how.atomic else { return Ok(access) };
        if ty.ir.bits() < 8 || !ty.ir.bits().is_power_of_two() {
            return Err(self.types.unexpected("a type that can be accessed atomically", ty));
        }
        Ok(access.atomic(ordering, scope))
    }

    #[inline(always)]
    pub fn load(&mut self, ty: Ty, address: Operand, how: MemoryUse) -> Result<Operand> {
        let access = self.access(ty, address, how)?;
        let op = if how.atomic.is_some() { Op::AtomicLoad } else { Op::Load };
        self.each_scalar(
            ty,
            #[inline(always)]
            move |this, ty, _, offset| {
                let address = this.offset(address.value, offset as i64);
                Ok(this.emit(Inst::new(op, ty.ir, [address]).with_imm(access.at_offset(offset).0)))
            },
        )
    }

    #[inline(always)]
    pub fn store(&mut self, stored: Operand, address: Operand, how: MemoryUse) -> Result<()> {
        let access = self.access(stored.ty, address, how)?;
        let op = if how.atomic.is_some() { Op::AtomicStore } else { Op::Store };
        self.each_scalar(
            stored.ty,
            #[inline(always)]
            move |this, _, index, offset| {
                let operands = [this.scalar(stored, index), this.offset(address.value, offset as i64)];
                Ok(this.emit(Inst::new(op, Ty::VOID.ir, operands).with_imm(access.at_offset(offset).0)))
            },
        )?;
        Ok(())
    }

    pub fn update(&mut self, update: Update, address: Operand, operand: Operand, how: MemoryUse) -> Result<Operand> {
        use Update::*;
        let access = self.access(operand.ty, address, how)?.updating(update);
        let fits = match update {
            Exchange => true,
            Fadd | Fsub | Maxnum | Minnum | Maximum | Minimum => operand.ty.ir.is_float(),
            _ => operand.ty.is_int(),
        };
        if !fits || how.atomic.is_none() {
            bail!("this `atomicrmw` does not apply to `{}`", self.types.show(operand.ty));
        }
        Ok(Operand { value: self.function.atomic_rmw(access, operand.value, address.value), ..operand })
    }

    /// `new` has the type of `expected`.
    pub fn compare_exchange(
        &mut self,
        address: Operand,
        expected: Operand,
        new: Value,
        mut how: MemoryUse,
        on_failure: Ordering,
    ) -> Result<Operand> {
        let Some((ordering, _)) = how.atomic.as_mut().filter(|_| expected.ty.ir.is_scalar_int()) else {
            return Err(self.types.unexpected("an ordering, and an integer or a pointer", expected.ty));
        };
        *ordering = match (*ordering, on_failure) {
            (_, Ordering::Sequential) | (Ordering::Relaxed, _) => on_failure,
            (Ordering::Release, Ordering::Acquire) => Ordering::AcquireRelease,
            (on_success, _) => on_success,
        };
        let access = self.access(expected.ty, address, how)?;
        let old = self.function.cmpxchg(access, expected.value, new, address.value);
        let succeeded = self.function.icmp(IntCondition::Eq, old, expected.value);
        let ty = self.types.compound(Kind::Struct { is_packed: false }, &[expected.ty, Ty::BOOL])?;
        self.pair(ty, [old, succeeded])
    }

    pub fn fence(&mut self, (ordering, scope): Atomicity) {
        self.function.fence(Access::default().atomic(ordering, scope));
    }

    pub fn next_variadic(&mut self, list: Operand, ty: Ty) -> Result<Operand> {
        self.expect_pointer(list)?;
        if !ty.is_single() {
            self.types.extent(ty)?;
            return Err(Error::unsupported("`va_arg` of a struct or an array"));
        }
        Ok(Operand { ty, value: self.function.va_arg(ty.ir, list.value) })
    }
}
