//! Atomic operations that the target has no rule for.

use super::Legalizer;
use crate::Result;
use crate::ir::{Access, Build, Inst, IntCondition, Op, Ordering, Type, Update, Value};

/// The narrowest integer that every target with atomics can exchange.
const WORD: Type = Type::I32;

impl Legalizer<'_, '_> {
    pub(super) fn lower_atomic(&mut self, inst: &Inst) -> Result<Option<Value>> {
        let (how, address) = (inst.access(), inst.args[inst.op.arity() - 1]);
        let ty = if inst.op == Op::AtomicStore { self.ir.ty(inst.args[0]) } else { inst.ty };
        let int = Type::int(ty.bits());
        Ok(match inst.op {
            Op::AtomicLoad if ty != int => {
                let bits = self.atomic_load(int, how, address);
                Some(self.bitcast(ty, bits))
            }
            Op::AtomicStore if ty != int => {
                let bits = self.bitcast(int, inst.args[0]);
                Some(self.atomic_store(how, bits, address))
            }
            _ if !self.can_exchange(int) => None,
            Op::AtomicLoad => {
                let zero = self.number(int, 0);
                Some(self.cmpxchg(how, zero, zero, address))
            }
            Op::AtomicStore => Some(self.atomic_rmw(how.updating(Update::Exchange), inst.args[0], address)),
            Op::AtomicRmw => Some(self.update_in_loop(inst)),
            _ if int.bits() < WORD.bits() => Some(self.exchange_within_word(inst)),
            _ => {
                let pair = self.cx.target.pointer().vector(2);
                let [expected, new] = [0, 1].map(|index| self.bitcast(pair, inst.args[index]));
                let found = self.cmpxchg(how, expected, new, address);
                Some(self.bitcast(int, found))
            }
        })
    }

    /// A target exchanges two addresses' worth of bits, if it can, as a vector of two lanes.
    fn can_exchange(&mut self, int: Type) -> bool {
        let pair = self.cx.target.pointer().vector(2);
        let other = if int.bits() < WORD.bits() { WORD } else { pair };
        self.has_native(Op::Cmpxchg, int, int)
            || (matches!(int.bits(), 8 | 16) || int.bits() == pair.bits()) && self.has_native(Op::Cmpxchg, other, other)
    }

    /// What is at `address`, for a loop to start from.
    fn first_guess(&mut self, ty: Type, how: Access, address: Value) -> Value {
        match self.is_held(ty) {
            true => self.atomic_load(ty, how.atomic(Ordering::Relaxed, how.scope()), address),
            false => self.load(ty, Access::aligned(how.alignment()).in_space(how.space()), address),
        }
    }

    /// Tries `cmpxchg` until nobody else has written in between.
    fn update_in_loop(&mut self, inst: &Inst) -> Value {
        let ([operand, address, _], how, int) = (inst.args, inst.access(), Type::int(inst.ty.bits()));
        let first = self.first_guess(int, how, address);
        let [found] = self.repeat([first], |own, [seen]| {
            let old = own.reinterpret(inst.ty, seen);
            let new = own.updated(how.update(), old, operand);
            let new = own.reinterpret(int, new);
            let found = own.cmpxchg(how, seen, new, address);
            ([found], own.icmp(IntCondition::Eq, found, seen))
        });
        self.reinterpret(inst.ty, found)
    }

    /// Tries `cmpxchg` on the word around a narrow value, until its neighbours were as expected.
    fn exchange_within_word(&mut self, inst: &Inst) -> Value {
        let ([expected, new, address], how, size) = (inst.args, inst.access(), i64::from(WORD.bytes()));
        let (aligned, offset) =
            (self.with_number(Op::And, address, -size), self.with_number(Op::And, address, size - 1));
        let offset = self.resize(Op::Trunc, WORD, offset);
        let (shift, ones) = (self.shift(Op::Shl, offset, 3), self.number(inst.ty, -1));
        let [expected, new, own_bits] = [expected, new, ones].map(|narrow| {
            let word = self.zext(WORD, narrow);
            self.shl(word, shift)
        });
        let (others, first) = (self.with_number(Op::Xor, own_bits, -1), self.first_guess(WORD, how, aligned));
        let [found] = self.repeat([first], |own, [seen]| {
            let neighbours = own.and(seen, others);
            let (expected, new) = (own.or(neighbours, expected), own.or(neighbours, new));
            let found = own.cmpxchg(how, expected, new, aligned);
            let found_neighbours = own.and(found, others);
            ([found], own.icmp(IntCondition::Eq, found_neighbours, neighbours))
        });
        let lowered = self.lshr(found, shift);
        self.trunc(inst.ty, lowered)
    }

    fn updated(&mut self, update: Update, old: Value, operand: Value) -> Value {
        let ty = self.ir.ty(old);
        let op = match update {
            Update::Exchange => return operand,
            Update::Nand => {
                let both = self.and(old, operand);
                return self.with_number(Op::Xor, both, -1);
            }
            Update::IncrementWrap => {
                let (wraps, zero) = (self.icmp(IntCondition::Uge, old, operand), self.number(ty, 0));
                let next = self.with_number(Op::Add, old, 1);
                return self.select(wraps, zero, next);
            }
            Update::DecrementWrap => {
                let next = self.with_number(Op::Add, old, -1);
                let wraps = self.icmp(IntCondition::Uge, next, operand);
                return self.select(wraps, operand, next);
            }
            Update::SubIfEnough => {
                let (is_enough, less) = (self.icmp(IntCondition::Uge, old, operand), self.sub(old, operand));
                return self.select(is_enough, less, old);
            }
            Update::Add => Op::Add,
            Update::Sub => Op::Sub,
            Update::And => Op::And,
            Update::Or => Op::Or,
            Update::Xor => Op::Xor,
            Update::Smax => Op::Smax,
            Update::Smin => Op::Smin,
            Update::Umax => Op::Umax,
            Update::Umin => Op::Umin,
            Update::Fadd => Op::Fadd,
            Update::Fsub => Op::Fsub,
            Update::Maxnum => Op::Maxnum,
            Update::Minnum => Op::Minnum,
            Update::Maximum => Op::Maximum,
            Update::Minimum => Op::Minimum,
            Update::SubSaturating => Op::UsubSat,
        };
        self.build(Inst::new(op, ty, [old, operand]))
    }
}
