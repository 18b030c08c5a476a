//! Finds from which bit up each register is known to be zero, or to repeat its sign, and with that the extensions that
//! change nothing.

use crate::Context;
use crate::ids::IdVec;
use crate::machine::{Function, Inst, InstFlags, Kind, Operand, UpperBits, VReg};
use crate::stats::Counter;
use crate::target::{Opcode, OpcodeFlags};

/// Facts flow along one more back edge each round. After this many, nothing is assumed of a parameter.
const MOST_ROUNDS: usize = 3;
const ZERO: UpperBits = UpperBits { clear: 0, signed: 1 };

#[derive(Default)]
pub struct ClearBits {
    known: IdVec<VReg, UpperBits>,
    /// In order, each fact that follows from others.
    steps: Vec<Step>,
}

#[derive(Clone, Copy)]
enum Step {
    /// `own` holds whatever the sources are.
    Join {
        result: VReg,
        own: UpperBits,
        flags: OpcodeFlags,
        sources: [Source; 2],
    },
    /// It changes nothing if `own` holds of the source already.
    Extend {
        result: VReg,
        own: UpperBits,
        source: VReg,
    },
    Pass {
        param: VReg,
        arg: VReg,
    },
}

#[derive(Clone, Copy)]
enum Source {
    Register(VReg),
    Fixed(UpperBits),
}

impl UpperBits {
    /// What holds if both do.
    fn and(self, other: UpperBits) -> UpperBits {
        let clear = self.clear.min(other.clear);
        UpperBits { clear, signed: self.signed.min(other.signed).min(clear.saturating_add(1)) }
    }

    /// What holds if either does.
    fn or(self, other: UpperBits) -> UpperBits {
        UpperBits { clear: self.clear.max(other.clear), signed: self.signed.max(other.signed) }
    }

    fn implies(self, other: UpperBits) -> bool {
        self.or(other) == other
    }

    fn of_number(number: i64) -> UpperBits {
        let signed = 65 - (number ^ number >> 63).leading_zeros() as u8;
        UpperBits { clear: if number < 0 { u8::MAX } else { signed - 1 }, signed }
    }
}

impl ClearBits {
    pub fn drop_masks(&mut self, cx: &mut Context, function: &Function, replacements: &mut IdVec<VReg, VReg>) {
        if !function.insts.iter().any(|&inst| is_extension(cx, inst)) {
            return;
        }
        self.known.reset(function.vregs.len(), UpperBits::UNKNOWN);
        self.steps.clear();
        for &block in &function.layout {
            function.params(block).iter().for_each(|param| self.known[param.vreg()] = ZERO);
            function.body(block).iter().for_each(|&inst| self.note(cx, function, inst));
            for edge in function.edges_of(block) {
                let pairs = function.params(edge.to).iter().zip(&function.operands[edge.args]);
                self.steps.extend(pairs.map(|(param, arg)| Step::Pass { param: param.vreg(), arg: arg.vreg() }));
            }
        }
        function.received.iter().for_each(|&(vreg, known)| self.known[vreg] = known.and(known));
        if !(0..=MOST_ROUNDS).any(|_| self.settle()) {
            let params = function.layout.iter().flat_map(|&block| function.params(block));
            params.for_each(|param| self.known[param.vreg()] = UpperBits::UNKNOWN);
            self.settle();
        }
        for &step in &self.steps {
            if let Step::Extend { result, own, source } = step
                && self.known[source].implies(own)
                && function.vregs[result] == function.vregs[source]
                && cx.apply(Counter::DropExtension)
            {
                replacements[result] = if replacements[source].is_some() { replacements[source] } else { source };
            }
        }
    }

    fn note(&mut self, cx: &Context, function: &Function, inst: Inst) {
        let (info, operands) = (cx.target.opcode(inst.opcode), function.operands_of(inst));
        let Some(first) = operands.first().filter(|first| first.kind == Kind::Def && first.is_virtual()) else {
            return;
        };
        let ask = |bits: Option<fn(&[Operand]) -> i64>| bits.map_or(u8::MAX, |bits| bits(operands).clamp(0, 255) as u8);
        let own = UpperBits { clear: ask(info.clears_above), signed: ask(info.extends_above) };
        let (result, own) = (first.vreg(), own.and(own));
        self.known[result] = own;
        let source = |operand: &Operand| match operand.kind {
            Kind::Use if operand.is_virtual() => Source::Register(operand.vreg()),
            Kind::Use if operand.reg == cx.target.class(function.vregs[result]).zero => Source::Fixed(ZERO),
            Kind::Number => Source::Fixed(UpperBits::of_number(operand.value)),
            _ => Source::Fixed(UpperBits::UNKNOWN),
        };
        match operands {
            [_, from, ..] if is_extension(cx, inst) && from.is_virtual() => {
                self.steps.push(Step::Extend { result, own, source: from.vreg() });
            }
            [_, from] if inst.opcode == Opcode::COPY => {
                let flags = OpcodeFlags::KEEPS_CLEAR | OpcodeFlags::KEEPS_SIGN;
                self.steps.push(Step::Join { result, own, flags, sources: [source(from); 2] });
            }
            [_, a, b, ..] if info.flags.contains(OpcodeFlags::KEEPS_CLEAR) => {
                self.steps.push(Step::Join { result, own, flags: info.flags, sources: [source(a), source(b)] });
            }
            _ => {}
        }
    }

    /// One round. True when no parameter changed.
    fn settle(&mut self) -> bool {
        let mut is_settled = true;
        for &step in &self.steps {
            let of = |vreg: VReg| self.known.get(vreg.index()).copied().unwrap_or(UpperBits::UNKNOWN);
            match step {
                Step::Join { result, own, flags, sources } => {
                    let [a, b] = sources.map(|source| match source {
                        Source::Register(vreg) => of(vreg),
                        Source::Fixed(known) => known,
                    });
                    let clear = if flags.contains(OpcodeFlags::ONLY_CLEARS) { a.and(b).clear } else { a.or(b).clear };
                    let signed = if flags.contains(OpcodeFlags::KEEPS_SIGN) { a.or(b).signed } else { u8::MAX };
                    self.known[result] = own.and(UpperBits { clear, signed });
                }
                Step::Extend { result, own, source } => {
                    self.known[result] = if of(source).implies(own) { of(source) } else { own };
                }
                Step::Pass { param, arg } if !of(arg).implies(of(param)) => {
                    (self.known[param], is_settled) = (of(arg).or(of(param)), false);
                }
                Step::Pass { .. } => {}
            }
        }
        is_settled
    }
}

fn is_extension(cx: &Context, inst: Inst) -> bool {
    let flags = OpcodeFlags::ZERO_EXTENDS | OpcodeFlags::SIGN_EXTENDS;
    inst.flags.contains(InstFlags::MASKS) || cx.target.opcode(inst.opcode).flags.intersects(flags)
}
