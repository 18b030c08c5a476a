//! Constants of any width and shape.

use super::Legalizer;
use crate::ir::{Op, Type, Value};
use smallvec::SmallVec;

type Bytes = SmallVec<u8, 16>;

impl Legalizer<'_, '_> {
    /// The constant whose every lane has `byte(i)` as its `i`th byte.
    pub(super) fn constant_of(&mut self, ty: Type, byte: impl Fn(u32) -> u8) -> Value {
        let mut lane: Bytes = (0..ty.lane().bytes()).map(byte).collect();
        *lane.last_mut().expect("a lane has a byte") &= u8::MAX >> (ty.lane_bits().wrapping_neg() % 8);
        if ty.is_vector() || ty.bits() > 64 {
            let length = lane.len() * ty.lanes() as usize;
            return self.ir.wide_constant(ty, lane.iter().copied().cycle().take(length));
        }
        self.ir.constant(ty, lane.iter().rev().fold(0, |bits, &byte| bits << 8 | i64::from(byte)))
    }

    /// `bits`, sign-extended, in each lane.
    pub(super) fn number(&mut self, ty: Type, bits: i64) -> Value {
        if !ty.is_vector() && ty.bits() <= 64 {
            return self.ir.constant(ty, bits);
        }
        self.constant_of(ty, |index| (bits >> (8 * index).min(63)) as u8)
    }

    /// The bits from `low` up to, but not with, `high`.
    pub(super) fn bit_range(&mut self, ty: Type, low: i64, high: i64) -> Value {
        let below = |limit: i64, index: u32| ((1u16 << (limit - 8 * i64::from(index)).clamp(0, 8)) - 1) as u8;
        self.constant_of(ty, |index| below(high, index) & !below(low, index))
    }

    pub(super) fn ones(&mut self, ty: Type, count: i64) -> Value {
        self.bit_range(ty, 0, count)
    }

    pub(super) fn bit(&mut self, ty: Type, position: i64) -> Value {
        self.bit_range(ty, position, position + 1)
    }

    pub(super) fn each_byte(&mut self, ty: Type, byte: i64) -> Value {
        self.constant_of(ty, |_| byte as u8)
    }

    /// The number in each lane of `value`, if it is such a constant and the number fits.
    pub(super) fn as_number(&self, value: Value) -> Option<i64> {
        let inst = &self.ir[value];
        if inst.op != Op::WideConst {
            return self.ir.as_const(value);
        }
        let (bytes, ty) = (&self.ir.bytes[inst.span()], inst.ty.lane());
        let lane = &bytes[..ty.bytes() as usize];
        let (low, high) = lane.split_at(lane.len().min(8));
        let bits = low.iter().rev().fold(0, |bits, &byte| bits << 8 | i64::from(byte));
        let fits = high.is_empty() || (bits >= 0 && high.iter().all(|&byte| byte == 0));
        (fits && bytes.chunks(lane.len()).all(|other| other == lane)).then(|| ty.sign_extend(bits))
    }

    /// The part of a scalar constant that starts `offset` bytes in.
    pub(super) fn constant_part(&mut self, constant: Value, offset: u32, ty: Type) -> Value {
        let inst = self.ir[constant];
        match inst.op {
            Op::Const => self.number(ty, inst.bits() >> (8 * offset).min(63)),
            Op::WideConst => {
                let bytes = Bytes::from(&self.ir.bytes[inst.span()][offset as usize..]);
                self.constant_of(ty, |index| bytes.get(index as usize).copied().unwrap_or(0))
            }
            _ => self.ir.undef(ty),
        }
    }
}
