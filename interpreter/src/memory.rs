//! One range of addresses, and the operations on it.

use crate::{Datum, Lane, Result, Stop, compute};
use backend_core::ir::{Inst, Op, Type, Update};
use std::ops::Range;

#[derive(Clone, Debug, Default)]
pub struct Memory {
    pub start: u64,
    pub bytes: Vec<u8>,
    /// For each byte, the bits that are specified.
    pub known: Vec<u8>,
}

impl Memory {
    pub fn new(start: u64, bytes: Vec<u8>) -> Memory {
        Memory { start, known: vec![u8::MAX; bytes.len()], bytes }
    }

    /// Adds unspecified bytes at its end, and gives their address.
    pub fn grow(&mut self, bytes: u64, alignment: u64) -> u64 {
        let address = (self.start + self.bytes.len() as u64).next_multiple_of(alignment);
        self.resize((address + bytes - self.start) as usize);
        address
    }

    pub(crate) fn resize(&mut self, length: usize) {
        self.bytes.resize(length, 0);
        self.known.resize(length, 0);
    }

    /// The offset of the first of `found` that differs from a specified bit here.
    pub fn first_difference(&self, found: &[u8]) -> Option<usize> {
        (0..found.len()).find(|&at| (found[at] ^ self.bytes[at]) & self.known[at] != 0)
    }

    fn range(&self, address: &Datum, bytes: u128) -> Result<Range<usize>> {
        let address = address.decisive()? as u64;
        let offset = u128::from(address.wrapping_sub(self.start));
        if offset.saturating_add(bytes) > self.bytes.len() as u128 {
            return Err(Stop::OutOfBounds(address));
        }
        Ok(offset as usize..(offset + bytes) as usize)
    }

    fn load(&self, ty: Type, address: &Datum) -> Result<Datum> {
        let start = self.range(address, ty.bytes().into())?.start;
        let byte =
            |index: usize| Lane { bits: self.bytes[start + index].into(), known: self.known[start + index].into() };
        Ok(Datum::from_fn(Type::I8.vector(ty.bytes()), byte).cast(ty))
    }

    fn store(&mut self, value: &Datum, address: &Datum) -> Result<()> {
        for (at, byte) in self.range(address, value.ty.bytes().into())?.zip(value.bytes().lanes) {
            (self.bytes[at], self.known[at]) = (byte.bits as u8, byte.known as u8);
        }
        Ok(())
    }

    /// As [`compute`], and also for the operations that access memory.
    pub fn execute(&mut self, inst: &Inst, args: &[Datum], mask: &[u32]) -> Result<Datum> {
        match inst.op {
            Op::Load | Op::AtomicLoad => return self.load(inst.ty, &args[0]),
            Op::Store | Op::AtomicStore => self.store(&args[0], &args[1])?,
            Op::AtomicRmw => {
                let old = self.load(inst.ty, &args[1])?;
                return self.store(&updated(inst.access().update(), &old, &args[0])?, &args[1]).map(|()| old);
            }
            Op::Cmpxchg => {
                let old = self.load(inst.ty, &args[2])?;
                let whole = |own: &Datum| own.cast(Type::int(inst.ty.bits())).decisive();
                let new = if whole(&old)? == whole(&args[0])? { &args[1] } else { &old };
                return self.store(new, &args[2]).map(|()| old);
            }
            Op::Memcpy | Op::Memmove => {
                let (to, from) =
                    (self.range(&args[0], args[2].decisive()?)?, self.range(&args[1], args[2].decisive()?)?);
                self.bytes.copy_within(from.clone(), to.start);
                self.known.copy_within(from, to.start);
            }
            Op::Memset => {
                let (range, byte) = (self.range(&args[0], args[2].decisive()?)?, args[1].lanes[0]);
                self.bytes[range.clone()].fill(byte.bits as u8);
                self.known[range].fill(byte.known as u8);
            }
            Op::Fence | Op::Prefetch | Op::LifetimeStart | Op::LifetimeEnd => {}
            Op::Trap | Op::DebugTrap => return Err(Stop::Trap),
            _ => return compute(inst, args, mask),
        }
        Ok(Datum::default())
    }
}

fn updated(update: Update, old: &Datum, by: &Datum) -> Result<Datum> {
    let apply = |op, a: &Datum, b: &Datum| compute(&Inst::new(op, old.ty, []), &[a.clone(), b.clone()], &[]);
    let (a, b) = (old.decisive()?, by.decisive()?);
    let number = |bits| Ok(Datum::new(old.ty, bits));
    let op = match update {
        Update::Exchange => return number(b),
        Update::Nand => return number(!(a & b)),
        Update::IncrementWrap => return number(if a >= b { 0 } else { a + 1 }),
        Update::DecrementWrap => return number(if a == 0 || a > b { b } else { a - 1 }),
        Update::SubIfEnough => return number(a.checked_sub(b).unwrap_or(a)),
        Update::Add => Op::Add,
        Update::Sub => Op::Sub,
        Update::And => Op::And,
        Update::Or => Op::Or,
        Update::Xor => Op::Xor,
        Update::Smax => Op::Smax,
        Update::Smin => Op::Smin,
        Update::Umax => Op::Umax,
        Update::Umin => Op::Umin,
        Update::Fadd => Op::Fadd,
        Update::Fsub => Op::Fsub,
        Update::Maxnum => Op::Maxnum,
        Update::Minnum => Op::Minnum,
        Update::SubSaturating => Op::UsubSat,
        Update::Maximum => Op::Maximum,
        Update::Minimum => Op::Minimum,
    };
    apply(op, old, by)
}
