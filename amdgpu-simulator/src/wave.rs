//! The state of one wave.

use crate::decode::{Argument, EXEC, FIRST_ACCUMULATOR, FIRST_CONSTANT, FIRST_VECTOR, Limits, Part, Place};
use crate::memory::{Bytes, Word};
use crate::timing::Timing;
use anyhow::{Result, ensure};

/// Up to two registers.
#[derive(Clone, Copy, Default)]
pub struct Datum {
    pub value: u64,
    pub unknown: u64,
}

impl Datum {
    pub fn known(value: u64) -> Datum {
        Datum { value, unknown: 0 }
    }

    pub fn of(low: Word, high: Word) -> Datum {
        let join = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        Datum { value: join(low.value, high.value), unknown: join(low.unknown, high.unknown) }
    }

    pub fn word(self, index: u16) -> Word {
        Word { value: (self.value >> (32 * index)) as u32, unknown: (self.unknown >> (32 * index)) as u32 }
    }

    pub fn map(self, change: impl Fn(u64) -> u64) -> Datum {
        Datum { value: change(self.value), unknown: change(self.unknown) }
    }

    pub fn sure(self, decided: &str) -> Result<u64> {
        ensure!(self.unknown == 0, "a never-written value decides {decided}");
        Ok(self.value)
    }
}

pub fn ones(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

pub fn sign_extended(value: u64, width: u32) -> u64 {
    ((value << (64 - width)) as i64 >> (64 - width)) as u64
}

impl Part {
    fn extended(self, value: u64) -> u64 {
        if self.is_signed { sign_extended(value, self.width) } else { value & ones(self.width) }
    }
}

pub fn lanes_of(mask: u64) -> impl Iterator<Item = usize> {
    (0..64 - mask.leading_zeros() as usize).filter(move |lane| mask >> lane & 1 != 0)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Running,
    AtBarrier,
    Ended,
}

pub struct Wave {
    pub state: State,
    pub pc: u64,
    pub lanes: usize,
    pub scc: Datum,
    /// The hardware's register of that name: rounding in the low four bits, then denormals.
    pub mode: u32,
    /// For each lane.
    pub scratch: Vec<Bytes>,
    /// Where its scratch would be in global memory.
    pub scratch_base: u64,
    pub timing: Timing,
    scalars: [Word; FIRST_CONSTANT as usize],
    /// Register by register; the accumulators come last.
    vectors: Vec<Word>,
    limits: Limits,
}

impl Wave {
    pub fn new(pc: u64, lanes: usize, limits: Limits, scratch: usize, timing: Timing) -> Wave {
        Wave {
            state: State::Running,
            pc,
            lanes,
            scc: Datum { value: 1, unknown: 1 },
            mode: 0,
            scratch: vec![Bytes::unwritten(scratch); lanes],
            scratch_base: 0,
            timing,
            scalars: [Word::UNWRITTEN; FIRST_CONSTANT as usize],
            vectors: vec![Word::UNWRITTEN; usize::from(limits.vectors + limits.accumulators) * lanes],
            limits,
        }
    }

    #[inline]
    pub fn register(&mut self, code: u16, lane: usize) -> &mut Word {
        let index = match code {
            ..FIRST_VECTOR => return &mut self.scalars[usize::from(code)],
            FIRST_ACCUMULATOR.. => code - FIRST_ACCUMULATOR + self.limits.vectors,
            _ => code - FIRST_VECTOR,
        };
        &mut self.vectors[usize::from(index) * self.lanes + lane]
    }

    /// `argument`, moved up by so many registers.
    pub fn indexed(&self, argument: &Argument, by: u64) -> Result<Argument> {
        let units = argument.units();
        let end = if units.start < FIRST_VECTOR { self.limits.scalars } else { FIRST_VECTOR + self.limits.vectors };
        ensure!(u64::from(units.end) + by <= end.into(), "an index leads beyond the declared registers");
        Ok(Argument { place: Place::Register(units.start + by as u16), ..*argument })
    }

    /// The mask in the scalar register `code`, and in the next if the wave has 64 lanes.
    pub fn mask(&self, code: u16) -> Datum {
        let code = usize::from(code);
        Datum::of(self.scalars[code], if self.lanes == 64 { self.scalars[code + 1] } else { Word::default() })
    }

    pub fn set_mask(&mut self, code: u16, mask: Datum) {
        (0..self.lanes as u16 / 32).for_each(|index| *self.register(code + index, 0) = mask.word(index));
    }

    pub fn exec(&self) -> Result<u64> {
        self.mask(EXEC).sure("which lanes are active")
    }

    /// An operand of at most two registers. Of a mask, the lane's bit.
    #[inline]
    pub fn read(&mut self, argument: &Argument, lane: usize) -> Datum {
        let whole = match argument.place {
            Place::Number(number) => Datum::known(number as u64),
            Place::Register(code) if argument.info.width == 1 => Datum::of(*self.register(code, lane), Word::default()),
            Place::Register(code) => Datum::of(*self.register(code, lane), *self.register(code + 1, lane)),
        };
        match argument.part {
            Some(part) => whole.map(|bits| part.extended(bits >> part.first) & ones(32)),
            None if argument.info.bits == 1 => whole.map(|bits| bits >> lane & 1),
            None => whole.map(|bits| bits & ones(argument.info.bits.min(64))),
        }
    }

    /// A mask is written whole.
    #[inline]
    pub fn write(&mut self, argument: &Argument, lane: usize, mut datum: Datum) {
        let Place::Register(code) = argument.place else { return };
        if let Some(part) = argument.part {
            let kept = if part.keeps_rest { !(ones(part.width) << part.first) } else { 0 };
            let old = Datum::of(*self.register(code, lane), Word::default()).map(|bits| bits & kept);
            let new = datum.map(|bits| part.extended(bits) << part.first);
            datum = Datum { value: old.value | new.value, unknown: old.unknown | new.unknown };
        }
        (0..argument.info.width).for_each(|index| *self.register(code + index, lane) = datum.word(index));
    }
}
