//! Runs an opcode's `computes` and `flag`, with the modifiers and the float mode around them.

use crate::decode::{Argument, CLAMPS, EXEC, Instruction, UPPER_HALF};
use crate::float;
use crate::tables::{Inputs, MOST_OPERANDS, Role, traits};
use crate::wave::{Datum, Wave, lanes_of, ones, sign_extended};
use anyhow::Result;

/// Each operand's bits, then the status register.
type Sources = [u64; MOST_OPERANDS + 1];
const STATUS: usize = MOST_OPERANDS;

const NEGATES: u8 = 1;
const TAKES_MAGNITUDE: u8 = 2;
/// On a packed source, the upper lane reads the lower half. On a mixed one, it is a half.
const FOURTH_MODIFIER: u8 = 8;

/// One lane's view of an instruction.
pub struct Evaluation<'a> {
    pub instruction: &'a Instruction,
    pub mode: u32,
    pub inputs: Inputs,
}

impl<'a> Evaluation<'a> {
    pub fn new(instruction: &'a Instruction, wave: &Wave) -> Self {
        let float_bits = instruction.arguments.first().map_or(0, |first| first.info.lane_bits);
        let inputs = Inputs { exec: wave.mask(EXEC).value as i64, float_bits, ..Inputs::default() };
        Evaluation { instruction, mode: wave.mode, inputs }
    }

    /// The result and the flag. A bit is unknown if it is seen to change with the sources' unknown bits.
    /// `shuffled` stands for the first source.
    pub fn run(&mut self, wave: &mut Wave, lane: usize, shuffled: Option<Datum>) -> [Datum; 2] {
        let (mut values, mut unknown) = (Sources::default(), Sources::default());
        for (index, argument) in self.instruction.arguments.iter().enumerate().filter(|(_, own)| !own.is_def()) {
            Datum { value: values[index], unknown: unknown[index] } =
                shuffled.filter(|_| argument.info.name == "a").unwrap_or_else(|| wave.read(argument, lane));
        }
        if self.instruction.meaning.reads_status {
            Datum { value: values[STATUS], unknown: unknown[STATUS] } = wave.scc;
        }
        self.inputs.lane = lane as i64;
        let mut outcome = self.evaluate(&values).map(Datum::known);
        if unknown != Sources::default() {
            let mut trial = |change: &dyn Fn(usize) -> u64| {
                for (datum, other) in outcome.iter_mut().zip(self.evaluate(&std::array::from_fn(change))) {
                    datum.unknown |= datum.value ^ other;
                }
            };
            trial(&|index| values[index] & !unknown[index]);
            trial(&|index| values[index] | unknown[index]);
            for flipped in (0..unknown.len()).filter(|&index| unknown[index] != 0) {
                trial(&|index| values[index] ^ if index == flipped { unknown[index] } else { 0 });
            }
        }
        outcome
    }

    fn evaluate(&mut self, sources: &Sources) -> [u64; 2] {
        self.inputs.scc = sources[STATUS] as i64;
        let first = self.instruction.arguments.first().filter(|first| first.is_def());
        let result = match first {
            Some(packed) if packed.info.bits != packed.info.lane_bits => {
                let low = self.evaluate_part(sources, first, false);
                low | self.evaluate_part(sources, first, true) << packed.info.lane_bits
            }
            _ => self.evaluate_part(sources, first, false),
        };
        [result, u64::from((self.instruction.meaning.flag)(&self.inputs) != 0)]
    }

    fn evaluate_part(&mut self, sources: &Sources, result: Option<&Argument>, is_upper: bool) -> u64 {
        for (index, argument) in self.instruction.arguments.iter().enumerate().filter(|(_, own)| !own.is_def()) {
            self.inputs.operands[index] = self.operand(argument, sources[index], is_upper);
        }
        self.inputs.result = (self.instruction.meaning.computes)(&self.inputs);
        result.map_or(self.inputs.result as u64, |result| self.result(result, self.inputs.result))
    }

    pub fn operand(&self, argument: &Argument, bits: u64, is_upper: bool) -> i64 {
        let (info, mut modifiers) = (argument.info, argument.modifiers);
        let (mut width, mut shift) = (info.lane_bits, 0);
        if info.role == Role::Number || width == 1 {
            return bits as i64;
        }
        if info.bits != width {
            let reads_upper = if is_upper { modifiers & FOURTH_MODIFIER == 0 } else { modifiers & UPPER_HALF != 0 };
            (shift, modifiers) = (width * u32::from(reads_upper), modifiers >> u8::from(is_upper) & NEGATES);
        } else if self.instruction.is(traits::MIXES) && modifiers & FOURTH_MODIFIER != 0 {
            (width, shift) = (16, if modifiers & UPPER_HALF != 0 { 16 } else { 0 });
        }
        let sign = |modifier: u8| u64::from(modifiers & modifier != 0) << (width - 1);
        let bits = bits >> shift & ones(width) & !sign(TAKES_MAGNITUDE) ^ sign(NEGATES);
        match () {
            _ if self.instruction.is(traits::RAW) => bits as i64,
            _ if info.is_float => float::widen(self.by_mode(bits, width, 1), width),
            _ if self.instruction.is(traits::SIGNED) => sign_extended(bits, width) as i64,
            _ => bits as i64,
        }
    }

    pub fn result(&self, argument: &Argument, mut value: i64) -> u64 {
        let (width, clamps) = (argument.info.lane_bits, argument.modifiers & CLAMPS != 0);
        if argument.info.is_float {
            if self.instruction.scale != 0 {
                value = self.inputs.ldexp(value, [0, 1, 2, -1][usize::from(self.instruction.scale)]);
            }
            return self.by_mode(float::narrow(if clamps { float::clamp(value) } else { value }, width), width, 2);
        }
        if clamps && (2..64).contains(&width) {
            let least = if self.instruction.is(traits::SIGNED) { -1 << (width - 1) } else { 0 };
            value = value.clamp(least, least + ones(width) as i64);
        }
        value as u64 & ones(width)
    }

    /// `keeps` is the bit of the mode that keeps denormals: 1 for sources, 2 for results.
    fn by_mode(&self, bits: u64, width: u32, keeps: u32) -> u64 {
        let is_kept = match width {
            32 => self.mode >> 4 & keeps != 0 && !self.instruction.is(traits::TRANS),
            _ => self.mode >> 6 & keeps != 0,
        };
        if is_kept { bits } else { float::flush(bits, width) }
    }
}

pub fn scalar(instruction: &Instruction, wave: &mut Wave) {
    let [result, flag] = Evaluation::new(instruction, wave).run(wave, 0, None);
    if let Some(first) = instruction.arguments.first().filter(|first| first.is_def()) {
        wave.write(first, 0, result);
    }
    if instruction.meaning.writes_status {
        wave.scc = flag;
    }
}

pub fn vector(instruction: &Instruction, wave: &mut Wave) -> Result<()> {
    let (first, mut evaluation) = (&instruction.arguments[0], Evaluation::new(instruction, wave));
    let mut partner = instruction.partner.as_deref().map(|partner| Evaluation::new(partner, wave));
    let is_compare = first.info.bits == 1 || !first.is_def();
    let mut mask = Datum::default();
    let sources =
        instruction.shuffle.zip(instruction.named("a")).map(|(shuffle, a)| shuffle.sources(wave, a)).transpose()?;
    for lane in lanes_of(wave.exec()?).filter(|&lane| sources.as_ref().is_none_or(|own| own[lane].is_some())) {
        let [result, flag] = evaluation.run(wave, lane, sources.as_ref().and_then(|own| own[lane]));
        if let Some(partner) = &mut partner {
            let [result, _] = partner.run(wave, lane, None);
            wave.write(&partner.instruction.arguments[0], lane, result);
        }
        if !is_compare {
            wave.write(first, lane, result);
        }
        let bit = if is_compare { result } else { flag }.map(|bit| bit << lane);
        mask = Datum { value: mask.value | bit.value, unknown: mask.unknown | bit.unknown };
    }
    match instruction.arguments.iter().find(|own| own.is_def() && own.info.bits == 1) {
        Some(result) => wave.write(result, 0, mask),
        None if instruction.is(traits::WRITES_EXEC) => wave.set_mask(EXEC, mask),
        None => {}
    }
    Ok(())
}
