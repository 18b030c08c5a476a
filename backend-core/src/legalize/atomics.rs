//! Atomic operations that the target has no rule for.

use super::Legalizer;
use crate::Result;
use crate::ids::Span;
use crate::ir::{Access, Build, Edge, Inst, IntCondition, Op, Ordering, Type, Update, Value};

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
            Op::AtomicRmw if self.has_native(Op::Cmpxchg, int, int) => Some(self.update_in_loop(inst)),
            _ => None,
        })
    }

    fn reinterpret(&mut self, ty: Type, value: Value) -> Value {
        if self.ir.ty(value) == ty { value } else { self.bitcast(ty, value) }
    }

    /// Tries `cmpxchg` until nobody else has written in between.
    fn update_in_loop(&mut self, inst: &Inst) -> Value {
        let ([operand, address, _], how, int) = (inst.args, inst.access(), Type::int(inst.ty.bits()));
        let first = self.atomic_load(int, Access::atomic(how, Ordering::Relaxed, how.scope()), address);
        let (again, done) = (self.ir.new_block(), self.ir.new_block());
        let seen = self.ir.new_param(again, int);
        self.ir.blocks[again].params = Span::push(&mut self.ir.lists, [seen]);
        let args = Span::push(&mut self.ir.lists, [first]);
        self.jump(Edge { args, ..Edge::to(again) });
        self.ir.begin_block(again);
        let old = self.reinterpret(inst.ty, seen);
        let new = self.updated(how.update(), old, operand);
        let new = self.reinterpret(int, new);
        let found = self.cmpxchg(how, seen, new, address);
        let (is_done, args) = (self.icmp(IntCondition::Eq, found, seen), Span::push(&mut self.ir.lists, [found]));
        self.branch(is_done, Edge { weight: 15, ..Edge::to(done) }, Edge { args, weight: 1, to: again });
        self.ir.begin_block(done);
        old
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
