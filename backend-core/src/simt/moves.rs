//! After allocation: each operand names just the registers that it means, and each move is one that the target has.

use crate::ids::IdVec;
use crate::machine::{Function, Inst, Operand, VReg};
use crate::target::{ClassId, Opcode, Reg, Simt, Target};

struct Mover<'a> {
    target: &'a Target,
    simt: &'a Simt,
    /// For each class, a value that only says how wide an operand is.
    stand_ins: IdVec<ClassId, VReg>,
    /// The most words that one access to the frame moves.
    widest_spill: u8,
}

pub fn spell_out_moves(target: &Target, simt: &Simt, function: &mut Function) {
    let stand_ins = (0..target.classes.len()).map(|class| function.vregs.add(ClassId(class as u8))).collect();
    let mover = Mover { target, simt, stand_ins, widest_spill: simt.limit("widest_spill").max(1) as u8 };
    for position in 0..function.layout.len() {
        let (block, start) = (function.layout[position], function.insts.len());
        function.blocks[block].body.range().for_each(|index| mover.instruction(function, function.insts[index]));
        function.set_body(block, start);
    }
}

impl Mover<'_> {
    fn is_aside(&self, operand: Operand) -> bool {
        let aside = self.target.class(self.simt.class(false, 1)).spills_to;
        aside.is_some() && self.target.class(aside).members.contains(operand.reg)
    }

    fn part(&self, whole: Operand, first: u8, width: u8) -> Operand {
        let class = self.simt.class(self.simt.is_scalar(self.target, whole.reg), width);
        Operand { reg: Reg(whole.reg.0 + u16::from(first)), id: self.stand_ins[class].0, value: 0, ..whole }
    }

    fn instruction(&self, function: &mut Function, inst: Inst) {
        for operand in &mut function.operands[inst.operands] {
            if let Some((first, width)) = operand.as_part() {
                *operand = self.part(*operand, first, width);
            }
        }
        function.location = inst.location;
        let width = |operand: &Operand| self.target.class(function.vregs[operand.vreg()]).width;
        match (inst.opcode, function.operands_of(inst)) {
            (Opcode::COPY, &[to, from]) => {
                let (moves, width) = (&self.simt.moves, width(&to));
                let (opcode, step) = match self.simt.is_scalar(self.target, to.reg) {
                    true if width > 1 => (moves.scalar_pair, 2),
                    true => (moves.scalar, 1),
                    false if self.is_aside(to) => (moves.put_aside, 1),
                    false if self.is_aside(from) => (moves.take_back, 1),
                    false => (moves.vector, 1),
                };
                for first in (0..width).step_by(step.into()).filter(|_| to.reg != from.reg) {
                    function
                        .emit(opcode, &[self.part(to, first, step).as_def(), self.part(from, first, step).as_use()]);
                }
            }
            (Opcode::SPILL | Opcode::RELOAD, &[value, slot])
                if width(&value) > self.widest_spill && !self.simt.is_scalar(self.target, value.reg) =>
            {
                for first in (0..width(&value)).step_by(self.widest_spill.into()) {
                    let slot = Operand { value: 4 * i64::from(first), ..slot };
                    function.emit(inst.opcode, &[self.part(value, first, self.widest_spill), slot]);
                }
            }
            _ => function.insts.push(inst),
        }
    }
}
