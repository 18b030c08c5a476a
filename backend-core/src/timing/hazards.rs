//! Keeps apart the instructions that a target's `hazards` name. A call or a return outlasts them all.

use super::{Remedy, Watch, overlap, registers, remedy};
use crate::Context;
use crate::machine::{Function, Inst, Kind, Operand};
use crate::stats::Counter;
use crate::target::{Form, Hazard, OpcodeFlags, OpcodeInfo, Target, Timing};
use smallvec::SmallVec;
use std::ops::Range;

/// The most that one idle instruction stands for.
const LONGEST_IDLE: u8 = 8;

pub fn avoid_hazards(cx: &mut Context, function: &mut Function) {
    let Some(timing) = cx.target.timing else { return };
    let opening = timing.hazards.iter().fold(0, |traits, hazard| traits | hazard.first);
    let at_entry = Risks { target: cx.target, timing, opening, open: SmallVec::new() };
    cx.stats.add(Counter::HazardFixes, remedy(function, at_entry));
}

/// A hazard whose first instruction has come.
#[derive(Clone)]
struct Risk {
    hazard: &'static Hazard,
    units: Range<u16>,
    /// How many of each kind in its `apart` have come since.
    passed: [u8; 4],
}

impl Risk {
    fn hits(&self, target: &Target, info: &OpcodeInfo, operands: &[Operand]) -> bool {
        let hazard = self.hazard;
        let kind = if hazard.read_width == 0 { Kind::Use } else { Kind::Def };
        info.traits & hazard.then != 0
            && info.traits & hazard.unless == 0
            && registers(target, info, operands).any(|(position, operand, units)| {
                (operand.kind == kind || hazard.overwrites)
                    && hazard.operands >> position & 1 != 0
                    && overlap(&units, &self.units)
            })
    }

    /// Lets `count` instructions with these traits go by, and says whether it is still open.
    fn outlasts(&mut self, traits: u32, count: u8) -> bool {
        self.hazard.apart.iter().zip(&mut self.passed).all(|(&(kind, distance), passed)| {
            *passed += if kind == 0 || kind & traits != 0 { count } else { 0 };
            *passed < distance
        })
    }
}

#[derive(Clone)]
struct Risks<'a> {
    target: &'a Target,
    timing: &'a Timing,
    /// The traits of the instructions that may open one.
    opening: u32,
    open: SmallVec<Risk, 8>,
}

impl Risks<'_> {
    fn worst(&self, info: &OpcodeInfo, operands: &[Operand]) -> Option<Risk> {
        let hits = self.open.iter().filter(|risk| risk.hits(self.target, info, operands));
        hits.max_by_key(|risk| risk.hazard.apart[0].1 - risk.passed[0]).cloned()
    }

    fn end(&mut self, risk: &Risk) -> Remedy {
        if let Some(number) = risk.hazard.settled_by {
            self.open.retain(|other| other.hazard.settled_by != Some(number));
            return Remedy { opcode: self.timing.settle, numbers: SmallVec::from([Operand::number(number)]) };
        }
        let count = (risk.hazard.apart[0].1 - risk.passed[0]).min(LONGEST_IDLE);
        self.open.retain_mut(|other| other.outlasts(0, count));
        Remedy { opcode: self.timing.idle, numbers: SmallVec::from([Operand::number(i64::from(count) - 1)]) }
    }

    fn begin(&mut self, info: &OpcodeInfo, operands: &[Operand]) {
        for hazard in self.timing.hazards.iter().filter(|hazard| info.traits & hazard.first != 0) {
            let kind = if hazard.read_width == 0 { Kind::Def } else { Kind::Use };
            for (_, operand, units) in registers(self.target, info, operands) {
                let is_wide = units.len() >= hazard.read_width.into();
                if operand.kind == kind && is_wide && self.target.unit(operand.reg).bank.0 == hazard.bank {
                    self.open.push(Risk { hazard, units, passed: [0; 4] });
                }
            }
        }
    }
}

impl Watch for Risks<'_> {
    #[inline]
    fn step(&mut self, function: &Function, inst: Inst, mut needs: impl FnMut(Remedy)) {
        let (info, operands) = (self.target.opcode(inst.opcode), function.operands_of(inst));
        if !self.open.is_empty() && !matches!(info.form, Form::Generic) {
            while let Some(risk) = self.worst(info, operands) {
                needs(self.end(&risk));
            }
            self.open.retain_mut(|risk| !info.flags.contains(OpcodeFlags::CALLS) && risk.outlasts(info.traits, 1));
        }
        if info.traits & self.opening != 0 {
            self.begin(info, operands);
        }
    }

    fn join(&mut self, other: &Self) -> bool {
        let before = self.open.len();
        for risk in &other.open {
            let covers = |own: &Risk| {
                std::ptr::eq(own.hazard, risk.hazard)
                    && own.units == risk.units
                    && own.passed.iter().zip(risk.passed).all(|(own, other)| *own <= other)
            };
            if !self.open.iter().any(covers) {
                self.open.push(risk.clone());
            }
        }
        self.open.len() > before
    }
}
