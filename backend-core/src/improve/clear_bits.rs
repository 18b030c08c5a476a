//! Finds from which bit up each register is known to be zero, and with that the masks that change nothing.

use crate::Context;
use crate::ids::IdVec;
use crate::machine::{Function, Inst, InstFlags, Kind, Operand, VReg};
use crate::stats::Counter;
use crate::target::{Opcode, OpcodeFlags};

const UNKNOWN: u8 = u8::MAX;
/// Facts flow along one more back edge each round. After this many, nothing is assumed of a parameter.
const MOST_ROUNDS: usize = 3;

#[derive(Default)]
pub struct ClearBits {
    above: IdVec<VReg, u8>,
    /// In order: each result whose fact follows from others, how far it clears by itself, and those others.
    steps: Vec<Step>,
    masks: Vec<(VReg, VReg, u8)>,
}

#[derive(Clone, Copy)]
enum Step {
    Join { result: VReg, own: u8, sources: [VReg; 2] },
    Pass { param: VReg, arg: VReg },
}

impl ClearBits {
    pub fn drop_masks(&mut self, cx: &mut Context, function: &Function, replacements: &mut IdVec<VReg, VReg>) {
        if !function.insts.iter().any(|inst| inst.flags.contains(InstFlags::MASKS)) {
            return;
        }
        self.above.reset(function.vregs.len(), UNKNOWN);
        self.steps.clear();
        self.masks.clear();
        for &block in &function.layout {
            function.params(block).iter().for_each(|param| self.above[param.vreg()] = 0);
            function.body(block).iter().for_each(|&inst| self.note(cx, function, inst));
            for edge in function.edges_of(block) {
                let pairs = function.params(edge.to).iter().zip(&function.operands[edge.args]);
                self.steps.extend(pairs.map(|(param, arg)| Step::Pass { param: param.vreg(), arg: arg.vreg() }));
            }
        }
        if !(0..=MOST_ROUNDS).any(|_| self.settle()) {
            let params = function.layout.iter().flat_map(|&block| function.params(block));
            params.for_each(|param| self.above[param.vreg()] = UNKNOWN);
            self.settle();
        }
        for &(result, source, kept) in &self.masks {
            if self.above[source] <= kept
                && function.vregs[result] == function.vregs[source]
                && cx.apply(Counter::DropExtension)
            {
                replacements[result] = source;
            }
        }
    }

    fn note(&mut self, cx: &Context, function: &Function, inst: Inst) {
        let (info, operands) = (cx.target.opcode(inst.opcode), function.operands_of(inst));
        let Some(result) =
            operands.first().filter(|first| first.kind == Kind::Def && first.is_virtual()).map(Operand::vreg)
        else {
            return;
        };
        let own = info.clears_above.map_or(UNKNOWN, |clears| clears(operands).clamp(0, UNKNOWN.into()) as u8);
        self.above[result] = own;
        let is_mask = inst.flags.contains(InstFlags::MASKS);
        if is_mask || info.flags.contains(OpcodeFlags::KEEPS_CLEAR) || inst.opcode == Opcode::COPY {
            let mut uses = operands.iter().filter(|operand| operand.kind == Kind::Use).map(Operand::vreg);
            let first = uses.next().unwrap_or_default();
            self.steps.push(Step::Join { result, own, sources: [first, uses.next().unwrap_or(first)] });
            self.masks.extend((is_mask && first.is_some()).then_some((result, first, own)));
        }
    }

    /// One round. True when no parameter changed.
    fn settle(&mut self) -> bool {
        let mut is_settled = true;
        for &step in &self.steps {
            let of = |vreg: VReg| self.above.get(vreg.index()).copied().unwrap_or(UNKNOWN);
            match step {
                Step::Join { result, own, sources: [a, b] } => self.above[result] = own.min(of(a).max(of(b))),
                Step::Pass { param, arg } if of(arg) > of(param) => (self.above[param], is_settled) = (of(arg), false),
                Step::Pass { .. } => {}
            }
        }
        is_settled
    }
}
