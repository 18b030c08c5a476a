//! What selection adds for a machine with waves.
//!
//! There, an operand may be a number, a part of a tuple or a register of either bank, whatever its instruction takes:
//! [`crate::simt::fit`] makes it so afterwards. Until then a number's `id` is its width.

use super::Selector;
use crate::ir::{Inst, Op, Type, Value};
use crate::machine::{Kind, Operand};
use crate::target::{Opcode, Simt};

fn words(ty: Type) -> u8 {
    ty.bits().div_ceil(32) as u8
}

impl Selector<'_> {
    fn simt(&self) -> &'static Simt {
        self.target.simt.expect("only a machine with waves has these rules")
    }

    pub(super) fn bare_number(&self, constant: &Inst) -> Operand {
        Operand::new(
            Kind::Number,
            words(constant.ty).into(),
            if constant.op == Op::Const { constant.bits() } else { 0 },
        )
    }

    /// For a sequence, which would take a number for an address.
    pub(super) fn in_register(&mut self, value: Value) -> Operand {
        let (operand, copy) = (self.register(value), self.new_register(value));
        self.finish(copy, operand);
        Operand::reading(copy)
    }

    /// An argument of an edge.
    pub(super) fn passed_by_waves(&mut self, value: Value) -> Operand {
        if self.view.op(value) != Op::Undef {
            return self.register(value);
        }
        let anything = self.new_register(value);
        self.out.emit(Opcode::UNDEF, &[Operand::defining(anything)]);
        Operand::reading(anything)
    }

    pub(super) fn diverge(&mut self, condition: Value) {
        let mask = self.register(condition);
        self.out.emit(Opcode::DIVERGE, &[mask]);
    }

    pub(super) fn regroup(&mut self, inst: &Inst, result: crate::machine::VReg) {
        if inst.op == Op::WordsOf {
            let whole = self.register(inst.args[0]);
            self.finish(result, whole.part(inst.imm as u8, words(inst.ty)));
            return;
        }
        let mut parts = inst.operands().to_vec();
        while parts.iter().all(|&part| self.op(part) == Op::JoinHalves) {
            parts = parts.iter().flat_map(|&part| self.view.ir[part].operands()).copied().collect();
        }
        let parts: Vec<Operand> = parts.into_iter().map(|part| self.register(part)).collect();
        self.out.emit(Opcode::COMPOSE, &[&[Operand::defining(result)], &parts[..]].concat());
    }

    /// Whether folding it saves its instruction.
    pub fn is_sole(&self, value: Value) -> bool {
        self.states[value].uses == 1 && !self.view.is_scalar(value)
    }

    /// Two halves as one value, which is scalar if both are.
    pub fn pair(&mut self, low: Operand, high: Operand) -> Operand {
        let simt = self.simt();
        let class = |half: &Operand| half.is_virtual().then(|| self.target.class(self.out.vregs[half.vreg()]));
        let is_scalar = [low, high].iter().filter_map(class).all(|own| own.bank == simt.scalar_bank);
        let width =
            low.as_part().map(|part| part.1).or(class(&low).map(|own| own.width)).unwrap_or(low.id.max(1) as u8);
        let whole = self.temporary(simt.class(is_scalar, 2 * width));
        self.out.emit(Opcode::COMPOSE, &[whole.as_def(), low, high]);
        whole
    }
}
