//! Accesses that the target cannot make in one piece, copies and fills, and the stack.

use super::Legalizer;
use super::types::{Form, Step};
use crate::Result;
use crate::ir::{Access, Build, FunctionFlags, Inst, LocalData, Op, Promises, Type, Value};
use crate::stats::Counter;
use smallvec::SmallVec;

/// A copy or fill of more pieces than this is a call.
const MOST_PIECES: u64 = 8;

impl Legalizer<'_, '_> {
    pub(super) fn offset_address(&mut self, address: Value, offset: i64) -> Value {
        let inst = self.ir[self.resolve(address)];
        match inst.op {
            _ if offset == 0 => address,
            Op::Local | Op::Symbol => self.ir.insts.add(inst.with_bits(inst.bits().wrapping_add(offset))),
            Op::Add if let Some(known) = self.ir.as_const(inst.args[1]) => {
                let promises = if known >= 0 && offset > 0 { inst.promises } else { Promises::empty() };
                self.step_within(inst.args[0], known.wrapping_add(offset), promises)
            }
            _ => self.step_within(address, offset, if offset > 0 { Promises::all() } else { Promises::empty() }),
        }
    }

    /// The parts of one access do not wrap around the end of memory.
    fn step_within(&mut self, base: Value, offset: i64, promises: Promises) -> Value {
        let (ty, is_asked) = (self.ir.ty(base), self.cx.target.simt.is_some());
        let kept = promises & if is_asked { Promises::NO_UNSIGNED_WRAP } else { Promises::empty() };
        let offset = self.number(ty, offset);
        self.build(Inst::new(Op::Add, ty, [base, offset]).with_promises(kept))
    }

    pub(super) fn load_at(&mut self, ty: Type, how: Access, address: Value, offset: u64) -> Value {
        let address = self.offset_address(address, offset as i64);
        self.load(ty, how.at_offset(offset), address)
    }

    pub(super) fn store_at(&mut self, how: Access, value: Value, address: Value, offset: u64) {
        let address = self.offset_address(address, offset as i64);
        self.store(how.at_offset(offset), value, address);
    }

    /// The address of a new stack object.
    pub(super) fn new_local(&mut self, data: LocalData) -> Value {
        let local = self.ir.locals.add(data);
        self.ir.local_address(self.cx.target.stack_address(), local, 0)
    }

    /// The two integers that an integer of whole bytes is accessed as.
    fn access_parts(ty: Type) -> Option<(Type, Type)> {
        let low = ty.bits().next_power_of_two() / 2;
        (ty.bits() > 8).then(|| (Type::int(low), Type::int(ty.bits() - low)))
    }

    pub(super) fn lower_load(&mut self, inst: &Inst) -> Option<Value> {
        let (ty, how, address) = (inst.ty, inst.access(), inst.args[0]);
        if ty.is_float() || !ty.bits().is_multiple_of(8) {
            let whole = self.load(Type::int(8 * ty.bytes()), how, address);
            return Some(if ty.is_float() { self.bitcast(ty, whole) } else { self.trunc(ty, whole) });
        }
        let (low_type, high_type) = Self::access_parts(ty)?;
        let low = self.load(low_type, how, address);
        let high = self.load_at(high_type, how, address, low_type.bytes().into());
        let whole = Type::int(2 * low_type.bits());
        let (low, high) = (self.zext(whole, low), self.anyext(whole, high));
        let high = self.shift(Op::Shl, high, low_type.bits());
        let joined = self.or(low, high);
        Some(self.resize(Op::Trunc, ty, joined))
    }

    pub(super) fn lower_store(&mut self, inst: &Inst) -> Result<()> {
        let ([value, address, _], how) = (inst.args, inst.access());
        let ty = self.ir.ty(value);
        if ty.is_float() || !ty.bits().is_multiple_of(8) {
            let int = Type::int(8 * ty.bytes());
            let whole = if ty.is_float() { self.bitcast(int, value) } else { self.zext(int, value) };
            self.store(how, whole, address);
            return Ok(());
        }
        let (low_type, high_type) = Self::access_parts(ty).ok_or_else(|| self.refuse(inst))?;
        let whole = self.resize(Op::Anyext, Type::int(2 * low_type.bits()), value);
        let high = self.shift(Op::Lshr, whole, low_type.bits());
        let (low, high) = (self.trunc(low_type, whole), self.trunc(high_type, high));
        self.store(how, low, address);
        self.store_at(how, high, address, low_type.bytes().into());
        Ok(())
    }

    /// Of scalars. The last resort is through memory.
    pub(super) fn lower_bitcast(&mut self, inst: &Inst) -> Value {
        let (source, ty) = (self.ir[inst.args[0]], inst.ty);
        if source.op == Op::Bitcast && self.ir.ty(source.args[0]) == ty {
            return source.args[0];
        }
        if source.ty.is_float()
            && let Form::Widened(bits) = self.form(inst.args[0])
        {
            return self.reinterpret(ty, bits);
        }
        if let Step::Soften(int) = self.step_for(ty) {
            let bits = self.reinterpret(int, inst.args[0]);
            return self.standing_for(ty, Form::Widened(bits));
        }
        let (float, words) = (if ty.is_float() { ty } else { source.ty }, self.cx.target.pointer().vector(2));
        if words.bits() == ty.bits() && self.has_native(Op::Bitcast, float, words) {
            let words = self.bitcast(words, inst.args[0]);
            return self.bitcast(ty, words);
        }
        self.cast_through_memory(inst)
    }

    pub(super) fn cast_through_memory(&mut self, inst: &Inst) -> Value {
        let (slot, how) = self.temporary(inst.ty.bytes());
        self.store(how, inst.args[0], slot);
        self.load(inst.ty, how, slot)
    }

    /// The address of a new stack object, aligned for any access to it.
    pub(super) fn temporary(&mut self, bytes: u32) -> (Value, Access) {
        let alignment = bytes.next_power_of_two().min(self.cx.target.frame.alignment);
        (self.new_local(LocalData::new(bytes.into(), alignment)), Access::aligned(alignment.into()))
    }

    pub(super) fn lower_block_access(&mut self, inst: &Inst) -> Result<()> {
        let [to, from, bytes] = inst.args;
        let pieces =
            self.ir.as_const(bytes).and_then(|length| self.pieces(inst, self.ir.ty(bytes).zero_extend(length)));
        match pieces {
            Some(pieces) if inst.access().is_always_inline() || self.cx.apply(Counter::InlineCopy) => {
                self.access_pieces(inst, &pieces);
                Ok(())
            }
            _ => {
                let from = if inst.op == Op::Memset { self.zext(Type::I32, from) } else { from };
                let bytes = self.resize(Op::Zext, self.cx.target.pointer(), bytes);
                self.call_runtime(inst.op.info().name, &[to.into(), from.into(), bytes.into()], Type::VOID).map(drop)
            }
        }
    }

    /// The type and offset of each access that covers `length` bytes, if there are few enough.
    fn pieces(&self, inst: &Inst, length: u64) -> Option<SmallVec<(Type, u64), 8>> {
        let (how, target) = (inst.access(), self.cx.target);
        let flags = self.cx.module.attributes_of(self.ir.symbol).map(|attributes| attributes.flags).unwrap_or_default();
        let needs_zeros =
            target.class(target.pointer_class).zero.is_none() && self.ir.as_const(inst.args[1]) == Some(0);
        let may_use_floats =
            (inst.op != Op::Memset || needs_zeros) && !flags.contains(FunctionFlags::NO_IMPLICIT_FLOAT);
        let is_usable = |ty: &Type| {
            let is_aligned = target.unaligned_access || u64::from(ty.bytes()) <= how.alignment();
            self.is_held(*ty) && is_aligned && u64::from(ty.bytes()) <= length && (ty.is_int() || may_use_floats)
        };
        let types = [Type::F128, Type::I64, Type::I32, Type::I16, Type::I8].into_iter().filter(is_usable);
        let may_overlap = target.unaligned_access && !how.is_volatile();
        let (mut pieces, mut offset) = (SmallVec::new(), 0);
        while offset < length {
            let left = length - offset;
            let covering = types.clone().rfind(|ty| u64::from(ty.bytes()) >= left).filter(|_| may_overlap);
            let ty = covering.or_else(|| types.clone().find(|ty| u64::from(ty.bytes()) <= left))?;
            pieces.push((ty, offset.min(length - u64::from(ty.bytes()))));
            offset += u64::from(ty.bytes());
            if pieces.len() as u64 > MOST_PIECES && !how.is_always_inline() {
                return None;
            }
        }
        Some(pieces)
    }

    fn access_pieces(&mut self, inst: &Inst, pieces: &[(Type, u64)]) {
        let ([to, from, _], how) = (inst.args, inst.access());
        let plain = Access::aligned(how.alignment()).volatile(how.is_volatile());
        let (reading, writing) = (plain.in_space(how.source_space()), plain.in_space(how.space()));
        let fill = pieces.iter().find(|(ty, _)| ty.is_int()).filter(|_| inst.op == Op::Memset).map(|&(widest, _)| {
            let (byte, ones) = (self.resize(Op::Zext, widest, from), self.each_byte(widest, 1));
            self.mul(byte, ones)
        });
        // Overlapping ranges are read whole before any is written; others two pieces at a time, which may then pair.
        for group in pieces.chunks(if inst.op == Op::Memmove { pieces.len().max(1) } else { 2 }) {
            let read = |&(ty, offset): &(Type, u64)| match fill {
                _ if inst.op == Op::Memset && ty.is_float() => self.constant_of(ty, |_| 0),
                Some(fill) => self.resize(Op::Trunc, ty, fill),
                None => self.load_at(ty, reading, from, offset),
            };
            let values: SmallVec<Value, 8> = group.iter().map(read).collect();
            group.iter().zip(values).for_each(|(&(_, offset), value)| self.store_at(writing, value, to, offset));
        }
    }

    pub(super) fn lower_alloca(&mut self, inst: &Inst) -> Value {
        let alignment = inst.imm.max(self.cx.target.frame.alignment);
        let (top, bytes) = (self.stack_save(inst.ty), self.resize(Op::Zext, inst.ty, inst.args[0]));
        let lowered = self.sub(top, bytes);
        let address = self.with_number(Op::And, lowered, -i64::from(alignment));
        self.grow_stack(top, address);
        address
    }

    /// Follows the chain of frame records.
    pub(super) fn walk_frames(&mut self, inst: &Inst) -> Value {
        let (ty, record) = (inst.ty, i64::from(self.cx.target.frame.record_offset));
        let mut address = self.ir.build(Inst::new(Op::FrameAddress, ty, []));
        let last = (inst.op == Op::ReturnAddress).then_some(record + i64::from(ty.bytes()));
        for offset in std::iter::repeat_n(record, inst.imm.min(u16::MAX.into()) as usize).chain(last) {
            let field = self.offset_address(address, offset);
            address = self.load(ty, Access::aligned(ty.bytes().into()), field);
        }
        address
    }
}
