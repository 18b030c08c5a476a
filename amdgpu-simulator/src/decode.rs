//! Bytes to an instruction whose operands are checked against the processor's and the kernel's limits.

use crate::lanes::Shuffle;
use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::tables::{Act, Inputs, Layout, Meaning, Opcode, Operand, Processor, Role, features, traits};
use anyhow::{Context, Result, bail, ensure};
use std::ops::Range;

/// What a source's field holds.
pub const VCC: u16 = 106;
pub const EXEC: u16 = 126;
pub const FIRST_CONSTANT: u16 = 128;
const LITERAL: u16 = 255;
pub const FIRST_VECTOR: u16 = 256;
pub const FIRST_ACCUMULATOR: u16 = 768;

/// A result's modifier, and a source's.
pub const CLAMPS: u8 = 1;
pub const UPPER_HALF: u8 = 4;

/// How many registers of each bank a kernel has declared.
#[derive(Clone, Copy)]
pub struct Limits {
    pub scalars: u16,
    pub vectors: u16,
    pub accumulators: u16,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Register(u16),
    Number(i64),
}

/// Some bits of a register.
#[derive(Clone, Copy)]
pub struct Part {
    pub first: u32,
    pub width: u32,
    pub is_signed: bool,
    /// A result leaves the other bits as they were.
    pub keeps_rest: bool,
}

#[derive(Clone, Copy)]
pub struct Argument {
    pub info: &'static Operand,
    pub place: Place,
    pub modifiers: u8,
    pub part: Option<Part>,
}

impl Argument {
    pub fn units(&self) -> Range<u16> {
        match self.place {
            Place::Register(code) => code..code + self.info.width,
            Place::Number(_) => 0..0,
        }
    }

    pub fn is_def(&self) -> bool {
        self.info.role == Role::Def
    }
}

pub struct Instruction {
    pub name: &'static str,
    pub meaning: &'static Meaning,
    pub arguments: Vec<Argument>,
    pub bytes: u32,
    /// The result is multiplied by 1, 2, 4 or a half.
    pub scale: u8,
    pub shuffle: Option<Shuffle>,
    /// The other half of a dual instruction.
    pub partner: Option<Box<Instruction>>,
}

impl Instruction {
    pub fn is(&self, traits: u32) -> bool {
        self.meaning.traits & traits != 0
    }

    pub fn named(&self, name: &str) -> Option<&Argument> {
        self.arguments.iter().find(|argument| argument.info.name == name)
    }

    pub fn number(&self, name: &str) -> i64 {
        match self.named(name).map(|argument| argument.place) {
            Some(Place::Number(number)) => number,
            _ => 0,
        }
    }
}

pub fn decode(processor: &'static Processor, limits: Limits, code: &[u8]) -> Result<Instruction> {
    let mut bytes = [0; 16];
    let length = code.len().min(bytes.len());
    bytes[..length].copy_from_slice(&code[..length]);
    let word = u128::from_le_bytes(bytes);
    // The layout that fixes the most bits is the one that is meant.
    let find = |wants_second: bool| {
        let all = processor.opcodes.iter().flat_map(|opcode| opcode.2.iter().map(move |layout| (opcode, layout)));
        let fitting = all.filter(|(_, (layout, bits))| {
            word & layout.mask == *bits && layout.name.starts_with("dual_second") == wants_second
        });
        let (opcode, &(layout, _)) = fitting.max_by_key(|(_, (layout, _))| layout.mask.count_ones())?;
        Some(Fields { processor, opcode, layout, word })
    };
    let unknown = || format!("no instruction is known by these bytes: {:02x?}", &bytes[..8]);
    let fields = find(false).with_context(unknown)?;
    let mut instruction = fields.instruction(limits)?;
    if fields.layout.name.starts_with("dual_first") {
        let partner = find(true).with_context(unknown)?.instruction(limits)?;
        (instruction.bytes, instruction.partner) = (instruction.bytes.max(partner.bytes), Some(partner.into()));
    }
    Ok(instruction)
}

struct Fields {
    processor: &'static Processor,
    opcode: &'static Opcode,
    layout: &'static Layout,
    word: u128,
}

impl Fields {
    /// The bits of `name` that fields hold, and which those are.
    fn held(&self, name: &str) -> (u64, u64) {
        self.layout.slices.iter().filter(|slice| slice.name == name).fold((0, 0), |(value, held), slice| {
            let (ones, word) = (u64::MAX >> (64 - slice.width), if slice.is_inverted { !self.word } else { self.word });
            (value | ((word >> slice.position) as u64 & ones) << slice.first, held | ones << slice.first)
        })
    }

    fn optional(&self, name: &str) -> Option<u64> {
        Some(self.held(name)).filter(|(_, held)| *held != 0).map(|(value, _)| value)
    }

    fn code(&self, info: &Operand) -> u16 {
        let (value, held) = self.held(info.name);
        let implied = self.layout.implied.iter().find(|(name, _)| *name == info.name).map_or(0, |(_, bits)| *bits);
        let code = (value | implied as u64 & !held) as u16;
        match info.name {
            "d" if self.optional("has_d") == Some(0) => VCC,
            "c" if code < FIRST_ACCUMULATOR && value < FIRST_VECTOR.into() && held != 0 => value as u16,
            "c" | "d" | "data" | "other" if self.optional("in_accumulators") == Some(1) => code | FIRST_ACCUMULATOR,
            _ => code,
        }
    }

    fn instruction(&self, limits: Limits) -> Result<Instruction> {
        let (&Opcode(name, meaning, _), mut arguments, mut scalars) = (self.opcode, Vec::<Argument>::new(), Vec::new());
        let mut has_literal = false;
        for info in meaning.operands {
            let mut modifiers = self.held(&format!("{}_mods", info.name)).0 as u8;
            let mut code = match info.role {
                Role::Number => {
                    arguments.push(Argument { info, place: Place::Number(self.number(info)), modifiers, part: None });
                    continue;
                }
                Role::Tied(def) => {
                    arguments.push(Argument {
                        info,
                        modifiers: arguments[def].modifiers & UPPER_HALF,
                        ..arguments[def]
                    });
                    continue;
                }
                Role::Fixed(code) => code,
                _ => self.code(info),
            };
            let is_short = self.layout.bytes == 4 && self.processor.constant("HAS_HALVES") != 0;
            if is_short && info.bits == 16 && code >= FIRST_VECTOR + 128 {
                (code, modifiers) = (code - 128, UPPER_HALF);
            }
            if meaning.settings.high != 0 && matches!(info.name, "d" | "data") {
                modifiers |= UPPER_HALF;
            }
            let place = self.place(info, code, limits).with_context(|| format!("{name}'s operand {}", info.name))?;
            let is_scalar = matches!(place, Place::Register(..FIRST_CONSTANT)) && info.role != Role::Def;
            scalars.extend(Some(code).filter(|code| (is_scalar || *code == LITERAL) && !scalars.contains(code)));
            has_literal |= code == LITERAL;
            arguments.push(Argument { info, place, modifiers, part: self.part(info, modifiers) });
        }
        let (bytes, scale) = (self.layout.bytes + 4 * u32::from(has_literal), self.held("scale").0 as u8);
        let instruction =
            Instruction { name, meaning, arguments, bytes, scale, shuffle: self.shuffle(), partner: None };
        if instruction.is(traits::VALU) {
            let most = if instruction.is(traits::WIDE_SHIFT) { 1 } else { self.processor.constant("SCALAR_READS") };
            scalars.retain(|&code| meaning.act != Act::WriteLane || code != self.processor.register("m0"));
            ensure!(scalars.len() as i64 <= most, "it reads too many scalars: {name}");
        }
        let takes_literal =
            self.layout.bytes == 4 || self.processor.has(features::GFX11) && instruction.is(traits::VALU);
        ensure!(takes_literal || !has_literal, "this encoding cannot have a literal: {name}");
        Ok(instruction)
    }

    fn shuffle(&self) -> Option<Shuffle> {
        let [rows, banks, zero, inactive] =
            ["rows", "banks", "reads_zero", "reads_inactive"].map(|name| self.held(name).0);
        Some(Shuffle {
            control: self.optional("control")? as i64,
            rows,
            banks,
            reads_zero: zero != 0,
            reads_inactive: inactive != 0,
        })
    }

    fn number(&self, info: &Operand) -> i64 {
        let (value, held) = self.held(info.name);
        let unused = if info.is_signed { held.leading_zeros() % 64 } else { 0 };
        (value << unused) as i64 >> unused
    }

    fn place(&self, info: &Operand, code: u16, limits: Limits) -> Result<Place> {
        let (processor, float_bits) = (self.processor, if info.is_float { info.lane_bits.into() } else { 0 });
        let bits = if info.bits >= 64 { info.lane_bits } else { info.bits }.into();
        let is_absent = info.role == Role::Base && code == processor.register("off")
            || processor.has(features::GFX11) && code == processor.register("null");
        let aperture = |upper: u64| Ok(Place::Number((upper << 32) as i64));
        let (first, count, alignment) = match code {
            _ if is_absent => return Ok(Place::Number(0)),
            _ if code == processor.register("src_shared_base") => return aperture(SHARED_APERTURE),
            _ if code == processor.register("src_private_base") => return aperture(PRIVATE_APERTURE),
            128..=208 | 240..=248 => {
                return Ok(Place::Number(Inputs::default().inline_value(code.into(), bits, float_bits)));
            }
            LITERAL => {
                let word = (self.word >> (8 * self.layout.bytes)) as u32;
                return Ok(Place::Number(Inputs::default().literal_value(word.into(), bits, float_bits)));
            }
            102..=103 if processor.has(features::GFX9) => (0, 104, info.width),
            ..VCC => (0, limits.scalars, info.width.min(4)),
            VCC..108 => (VCC, 2, info.width),
            EXEC..FIRST_CONSTANT => (EXEC, 2, info.width),
            _ if code == processor.register("m0") => (code, 1, 1),
            FIRST_VECTOR..512 => (FIRST_VECTOR, limits.vectors, self.vector_alignment(info)),
            FIRST_ACCUMULATOR.. => (FIRST_ACCUMULATOR, limits.accumulators, self.vector_alignment(info)),
            _ => bail!("it is of no known kind: {code}"),
        };
        ensure!(code - first + info.width <= count, "it is beyond the declared registers: {} of {count}", code - first);
        ensure!(code.is_multiple_of(alignment), "its registers are not aligned");
        Ok(Place::Register(code))
    }

    fn vector_alignment(&self, info: &Operand) -> u16 {
        if self.processor.has(features::GFX942) { info.width.min(2) } else { 1 }
    }

    fn part(&self, info: &Operand, modifiers: u8) -> Option<Part> {
        let (field, meaning) = (|suffix: &str| self.optional(&format!("{}_{suffix}", info.name)), self.opcode.1);
        if let Some(selector) = field("part").filter(|&selector| selector < 6) {
            let (first, width) = if selector < 4 { (8 * selector as u32, 8) } else { (16 * (selector as u32 - 4), 16) };
            let is_signed = field("signed") == Some(1) || field("rest") == Some(1);
            return Some(Part { first, width, is_signed, keeps_rest: field("rest") == Some(2) });
        }
        let keeps_rest = meaning.settings.keeps_half != 0 || meaning.traits & traits::VALU == 0;
        let is_half = info.bits == 16 || info.name == "data" && modifiers != 0;
        is_half.then_some(Part {
            first: if modifiers & UPPER_HALF != 0 { 16 } else { 0 },
            width: 16,
            is_signed: false,
            keeps_rest,
        })
    }
}
