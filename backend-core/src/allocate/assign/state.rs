//! What the registers hold, and records of that at the ends of blocks.
//!
//! Neighbouring blocks agree on most registers. Records are therefore copied and compared whole, and only the units
//! that differ are looked at one by one.

use super::Walk;
use crate::allocate::units::Units;
use crate::ids::Span;
use crate::machine::VReg;
use crate::target::Reg;

/// The holders of consecutive units.
pub type Row = [VReg; ROW];
const ROW: usize = 16;
pub const ROWS_PER_WORD: usize = 64 / ROW;

/// A value in a register.
#[derive(Clone, Copy)]
pub struct Held {
    pub vreg: VReg,
    pub reg: Reg,
    /// Its slot may not hold it. For a repeatable value: this may be what its first definition wrote.
    pub is_dirty: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Record<const W: usize> {
    pub occupied: Units<W>,
    /// The first unit of each value, and of each that is dirty.
    pub firsts: Units<W>,
    pub dirty: Units<W>,
    /// Up to the last that is occupied.
    rows: Span,
}

#[inline]
fn equal_units<const W: usize>(one: &[Row], other: &[Row]) -> Units<W> {
    // Hidden from the optimizer, which would turn these masks into shifts and then vectorize only some.
    let masks: &[u32; ROW] =
        std::hint::black_box(&[1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768]);
    let mut words = [0; W];
    for (index, (one, other)) in one.iter().zip(other).enumerate() {
        let bits =
            (0..ROW).fold(0, |bits, unit| bits | masks[unit] & u32::from(one[unit] == other[unit]).wrapping_neg());
        words[index / ROWS_PER_WORD % W] |= u64::from(bits) << (index % ROWS_PER_WORD * ROW);
    }
    Units::from_words(words)
}

impl<const W: usize> Walk<'_, '_, W> {
    #[inline]
    pub(super) fn holder(&self, unit: Reg) -> VReg {
        self.holders.as_flattened().as_flattened()[unit.index() % (64 * W)]
    }

    /// The register that holds `vreg` now.
    #[inline]
    pub(super) fn reg_of(&self, vreg: VReg) -> Option<Reg> {
        Some(self.value(vreg).reg).filter(|&reg| self.occupied.contains(reg) && self.holder(reg) == vreg)
    }

    /// The value that has `unit` among its own.
    #[inline]
    pub(super) fn held_in(&self, unit: Reg) -> Held {
        let vreg = self.holder(unit);
        let reg = if self.firsts.contains(unit) { unit } else { self.value(vreg).reg };
        Held { vreg, reg, is_dirty: self.dirty.contains(reg) }
    }

    /// The register of each value that is in one.
    #[inline]
    pub(super) fn registers(&self) -> Units<W> {
        self.occupied & self.firsts
    }

    #[inline(always)]
    pub(super) fn hold(&mut self, Held { vreg, reg, is_dirty }: Held) {
        let value = &mut self.values.of[vreg];
        value.reg = reg;
        let holders = self.holders.as_flattened_mut().as_flattened_mut();
        holders[reg.index() % (64 * W)] = vreg;
        let first = Units::one(reg);
        let mut span = first;
        if value.width > 1 {
            span = Units::span(reg, value.width);
            holders[reg.index()..][..value.width.into()].fill(vreg);
        }
        self.occupied |= span;
        self.touched |= span;
        self.firsts = self.firsts & !span | first;
        self.dirty = self.dirty & !span | if is_dirty { first } else { Units::EMPTY };
    }

    #[inline]
    pub(super) fn release(&mut self, held: Held) {
        self.occupied &= !self.span(held.vreg, held.reg);
    }

    /// Frees `units`, and the rest of any tuple that has one of them.
    #[inline]
    pub(super) fn release_all(&mut self, units: Units<W>) {
        while let Some(unit) = (units & self.occupied).first() {
            self.release(self.held_in(unit));
        }
    }

    #[inline]
    pub(super) fn save(&mut self) -> Record<W> {
        let start = self.buffers.rows.len();
        let rows = &self.holders.as_flattened()[..self.occupied.end().div_ceil(ROW)];
        rows.iter().for_each(|row| self.buffers.rows.push(*row));
        let (occupied, firsts) = (self.occupied, self.registers());
        Record { occupied, firsts, dirty: self.dirty & firsts, rows: Span::new(start, start + rows.len()) }
    }

    #[inline]
    pub(super) fn restore(&mut self, record: &Record<W>) {
        let kept = self.agreeing(record);
        let rows = &self.buffers.rows[record.rows];
        self.holders.as_flattened_mut().iter_mut().zip(rows).for_each(|(own, row)| *own = *row);
        (self.occupied, self.firsts, self.dirty) = (record.occupied, record.firsts, record.dirty);
        for reg in (record.firsts & !kept).iter() {
            let vreg = self.holder(reg);
            self.values.of[vreg].reg = reg;
        }
    }

    /// The registers that hold the same value now as in `record`.
    #[inline]
    pub(super) fn agreeing(&self, record: &Record<W>) -> Units<W> {
        equal_units(self.holders.as_flattened(), &self.buffers.rows[record.rows]) & self.registers() & record.firsts
    }

    /// The registers that hold the same value in both.
    #[inline]
    pub(super) fn common(&self, one: &Record<W>, other: &Record<W>) -> Units<W> {
        equal_units(&self.buffers.rows[one.rows], &self.buffers.rows[other.rows]) & one.firsts & other.firsts
    }

    #[inline]
    pub(super) fn recorded(&self, record: &Record<W>, reg: Reg) -> Held {
        let vreg = self.buffers.rows[record.rows.start as usize + reg.index() / ROW][reg.index() % ROW];
        Held { vreg, reg, is_dirty: record.dirty.contains(reg) }
    }
}
