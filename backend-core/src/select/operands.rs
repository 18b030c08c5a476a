//! How a rule looks into its operands, turns them into machine operands, and emits.

use super::Selector;
use super::uses::Costs;
use crate::ids::Span;
use crate::ir::{Op, Value};
use crate::machine::{Constant, Inst, Kind, Operand, Slot, VReg};
use crate::target::{ClassId, Opcode, Reg};
use smallvec::SmallVec;

impl Selector<'_> {
    /// The operation of `value` if a rule may fold it, and otherwise one that no rule matches.
    #[inline]
    pub fn op(&self, value: Value) -> Op {
        if self.states[value].allowance > 0 { self.view.op(value) } else { Op::Param }
    }

    /// Whether `load` may move down to the instruction being selected, through the values `between`, and not be
    /// repeated.
    #[inline]
    pub fn may_fold_load<const N: usize>(&self, load: Value, between: [Value; N]) -> bool {
        let is_sole = |value: Value| self.states[value].uses == 1 && self.states[value].vreg.is_none();
        self.states[load].epoch == self.epoch && is_sole(load) && between.into_iter().all(is_sole)
    }

    /// The value in whose register `value` lives.
    #[inline]
    pub(super) fn holder(&self, mut value: Value) -> Value {
        while self.states[value].costs == Costs::NoInstruction {
            value = self.view.args(value)[0];
        }
        value
    }

    #[inline]
    pub(super) fn new_register(&mut self, value: Value) -> VReg {
        let ty = self.view.ty(value);
        self.out.vregs.add(match self.target.simt {
            Some(simt) => simt.class_of(ty, self.view.is_scalar(value)),
            None => (self.target.selection.class_of)(ty),
        })
    }

    pub fn register(&mut self, value: Value) -> Operand {
        let value = self.holder(value);
        let mut vreg = self.states[value].vreg;
        if vreg.is_none() {
            let inst = &self.view.ir[value];
            if self.target.simt.is_some() && matches!(inst.op, Op::Const | Op::Undef) {
                return self.bare_number(inst);
            }
            vreg = self.new_register(value);
            if inst.op.is_constant() {
                self.materialize(value, vreg);
            } else {
                self.states[value].vreg = vreg;
            }
        }
        Operand::reading(vreg)
    }

    /// A value may live in the register of a longer or shorter vector, but a block's parameter takes only its own class.
    pub(super) fn register_of_own_class(&mut self, value: Value) -> Operand {
        if self.target.simt.is_some() {
            return self.passed_by_waves(value);
        }
        let (register, ty) = (self.register(value), self.view.ty(value));
        if self.states[value].costs != Costs::NoInstruction
            || self.out.vregs[register.vreg()] == (self.target.selection.class_of)(ty)
        {
            return register;
        }
        let copy = self.new_register(value);
        self.finish(copy, register);
        Operand::reading(copy)
    }

    fn materialize(&mut self, constant: Value, vreg: VReg) {
        match self.view.op(constant) {
            Op::Undef => self.out.emit(Opcode::UNDEF, &[Operand::defining(vreg)]),
            Op::Local => {
                let slot = self.base(constant);
                self.out.emit(Opcode::SLOT_ADDRESS, &[Operand::defining(vreg), slot]);
            }
            op if !(self.target.selection.select)(self, constant, vreg) => self.no_rule(op.info().name),
            _ => {}
        }
    }

    pub fn register_or_zero(&mut self, value: Value, zero: Reg) -> Operand {
        if self.view.ir.as_const(value) == Some(0) { Operand::physical(zero) } else { self.register(value) }
    }

    /// The base of an address: a stack slot, or a register.
    pub fn base(&mut self, value: Value) -> Operand {
        let inst = &self.view.ir[value];
        if inst.op == Op::Local { Operand::in_slot(Slot(inst.local().0), inst.bits()) } else { self.register(value) }
    }

    /// What a `symbol`, a `runtime` function or a `block_address` names.
    pub fn address(&mut self, value: Value) -> Operand {
        let inst = &self.view.ir[value];
        match inst.op {
            Op::Symbol => Operand::new(Kind::Symbol, inst.imm, inst.bits()),
            Op::Runtime => Operand::new(Kind::Runtime, inst.imm, 0),
            Op::BlockAddress => Operand::new(Kind::Label, inst.imm, 0),
            op => {
                self.no_rule(op.info().name);
                Operand::number(0)
            }
        }
    }

    pub fn without_offset(&mut self, value: Value) -> Operand {
        Operand { value: 0, ..self.address(value) }
    }

    /// The address of a read-only copy of a constant.
    pub fn pool(&mut self, constant: Value) -> Operand {
        let (ir, inst) = (self.view.ir, &self.view.ir[constant]);
        let scalar = inst.bits().to_le_bytes();
        self.pooled(if inst.op == Op::WideConst { &ir.bytes[inst.span()] } else { &scalar[..inst.ty.bytes() as usize] })
    }

    /// The address of so many read-only `bytes`, in which `word` repeats.
    pub fn repeated(&mut self, word: i64, bytes: usize) -> Operand {
        self.pooled(&SmallVec::<u8, 32>::from_iter(word.to_le_bytes().into_iter().cycle().take(bytes)))
    }

    fn pooled(&mut self, bytes: &[u8]) -> Operand {
        /// How far back to look for an equal one.
        const WINDOW: usize = 16;
        let out = &mut *self.out;
        let mut recent = out.constants.iter().enumerate().rev().take(WINDOW);
        let index =
            recent.find(|(_, known)| out.bytes[known.bytes] == *bytes).map(|(index, _)| index).unwrap_or_else(|| {
                let alignment = bytes.len().next_power_of_two() as u32;
                out.constants.push(Constant { bytes: Span::push(&mut out.bytes, bytes.iter().copied()), alignment });
                out.constants.len() - 1
            });
        Operand::new(Kind::Constant, index as u32, 0)
    }

    /// The address of a `br_table`'s table.
    pub fn table_of(&mut self, branch: Value) -> Operand {
        let entries = self.view.ir.numbers[self.view.ir[branch].span()].iter().copied();
        self.out.tables.push(Span::push(&mut self.out.table_edges, entries));
        Operand::new(Kind::Table, self.out.tables.len() as u32 - 1, 0)
    }

    #[inline]
    pub fn result(&self, result: VReg) -> Operand {
        Operand::reading(result)
    }

    pub fn temporary(&mut self, class: ClassId) -> Operand {
        Operand::reading(self.out.vregs.add(class))
    }

    #[inline(never)]
    pub fn emit<const N: usize>(&mut self, opcode: Opcode, operands: [Operand; N]) {
        self.out.emit(opcode, &operands);
    }

    /// Takes back the last instruction, which only carries an addressing mode's operands.
    #[inline]
    pub fn take_address(&mut self) -> Inst {
        self.out.insts.pop().expect("a mode matches any address")
    }

    /// Emits the member of the family `head` that has the mode of `address`. The modes are a target's first opcodes.
    #[inline(never)]
    pub fn emit_addressed(&mut self, head: Opcode, before: &[Operand], address: &Inst, after: &[Operand]) {
        self.out.emit(Opcode(head.0 + 1 + address.opcode.0 - Opcode::of_target(0).0), before);
        self.out.operands.extend_from_within(address.operands.range());
        self.out.operands.extend_from_slice(after);
        self.out.insts.last_mut().expect("it was just emitted").operands.end = self.out.operands.len() as u32;
    }

    /// Ends a rule whose result is in `register`.
    #[inline]
    pub fn finish(&mut self, result: VReg, register: Operand) -> bool {
        if register.vreg() != result || !register.is_register() {
            self.emit(Opcode::COPY, [Operand::defining(result), register]);
        }
        true
    }

    /// Ends a rule whose result is `value`.
    pub fn forward(&mut self, result: VReg, value: Value) -> bool {
        let register = self.register(value);
        self.finish(result, register)
    }
}
