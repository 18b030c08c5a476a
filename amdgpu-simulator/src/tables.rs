//! The shapes of the tables that tdgen writes from the description.

pub use generated::{Act, PROCESSORS, Settings, features, traits};

#[allow(unused, non_snake_case, non_upper_case_globals, clippy::all)]
mod generated {
    use super::*;
    include!(concat!(env!("OUT_DIR"), "/simulator.rs"));
}

pub struct Processor {
    pub name: &'static str,
    pub elf_flags: u32,
    pub features: u64,
    pub constants: &'static [(&'static str, i64)],
    /// What a field holds for each register that has a role.
    pub registers: &'static [(&'static str, u16)],
    pub opcodes: &'static [Opcode],
    pub counters: &'static [WaitCounter],
    pub hazards: &'static [Hazard],
}

impl Processor {
    pub fn has(&self, feature: u64) -> bool {
        self.features & feature != 0
    }

    pub fn lanes(&self) -> usize {
        if self.has(features::WAVE64) { 64 } else { 32 }
    }

    pub fn constant(&self, name: &str) -> i64 {
        self.constants.iter().find(|(own, _)| *own == name).expect("the description has this constant").1
    }

    pub fn register(&self, name: &str) -> u16 {
        self.registers.iter().find(|(own, _)| *own == name).expect("the description has this register").1
    }
}

/// A name, a meaning, and each layout with its fixed bits.
pub struct Opcode(pub &'static str, pub &'static Meaning, pub &'static [(&'static Layout, u128)]);

pub struct Meaning {
    pub act: Act,
    pub traits: u32,
    pub reads_status: bool,
    pub writes_status: bool,
    pub operands: &'static [Operand],
    pub computes: fn(&Inputs) -> i64,
    pub flag: fn(&Inputs) -> i64,
    pub settings: &'static Settings,
}

pub struct Operand {
    pub name: &'static str,
    pub role: Role,
    /// In registers.
    pub width: u16,
    /// Of its type. A mask has 1.
    pub bits: u32,
    pub lane_bits: u32,
    pub is_float: bool,
    /// Of a number.
    pub is_signed: bool,
}

impl Operand {
    const NUMBER: Operand =
        Operand { name: "", role: Role::Number, width: 0, bits: 64, lane_bits: 64, is_float: false, is_signed: false };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Def,
    Use,
    Base,
    Tied(usize),
    Fixed(u16),
    Number,
}

pub struct Layout {
    pub name: &'static str,
    pub bytes: u32,
    pub mask: u128,
    pub slices: &'static [Slice],
    pub implied: &'static [(&'static str, i64)],
}

pub struct Slice {
    pub name: &'static str,
    pub first: u32,
    pub width: u32,
    pub position: u32,
    pub is_inverted: bool,
}

/// As in `[timing.counters]`.
pub struct WaitCounter {
    pub in_order: u32,
    pub out_of_order: u32,
    pub counts_stores: bool,
    pub most: u8,
}

/// As in `[timing.hazards]`.
pub struct Hazard {
    pub name: &'static str,
    pub first: u32,
    pub then: u32,
    pub unless: u32,
    pub bank: u8,
    pub read_width: u8,
    pub overwrites: bool,
    pub operands: u8,
    pub apart: &'static [(u32, u8)],
    pub settled_by: Option<i64>,
}

pub const MOST_OPERANDS: usize = 8;

/// What a description's `computes` and `flag` see.
#[derive(Clone, Copy, Default)]
pub struct Inputs {
    pub operands: [i64; MOST_OPERANDS],
    pub result: i64,
    pub scc: i64,
    pub exec: i64,
    pub vcc: i64,
    pub lane: i64,
    pub element: i64,
    pub memory: i64,
    pub other: i64,
    /// The width that the result will be rounded to.
    pub float_bits: u32,
}
