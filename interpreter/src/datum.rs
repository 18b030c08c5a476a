//! Values, with the bits of them that are specified.

use crate::{Result, Stop};
use backend_core::ir::Type;
use smallvec::SmallVec;

/// A scalar. Bits above its type, and bits that are not `known`, are zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lane {
    pub bits: u128,
    pub known: u128,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Datum {
    pub ty: Type,
    pub lanes: SmallVec<Lane, 1>,
}

/// The lowest `width` bits.
pub(crate) fn ones(width: u32) -> u128 {
    u128::MAX.checked_shr(128 - width).unwrap_or(0)
}

impl Lane {
    pub const UNKNOWN: Lane = Lane { bits: 0, known: 0 };

    pub fn new(bits: u128, width: u32) -> Lane {
        Lane { bits, known: u128::MAX }.low(width)
    }

    pub(crate) fn low(self, width: u32) -> Lane {
        let known = self.known & ones(width);
        Lane { bits: self.bits & known, known }
    }

    /// Its bits, if all `width` of them are specified.
    pub fn exact(self, width: u32) -> Option<u128> {
        (self.known == ones(width)).then_some(self.bits)
    }

    /// What is true of both.
    pub(crate) fn either(self, other: Lane) -> Lane {
        let known = self.known & other.known & !(self.bits ^ other.bits);
        Lane { bits: self.bits & known, known }
    }
}

impl Datum {
    /// The low bits of `bits`, in each lane.
    pub fn new(ty: Type, bits: u128) -> Datum {
        Datum::from_fn(ty, |_| Lane::new(bits, ty.lane_bits()))
    }

    pub fn unknown(ty: Type) -> Datum {
        Datum::from_fn(ty, |_| Lane::UNKNOWN)
    }

    pub fn from_fn(ty: Type, lane: impl FnMut(usize) -> Lane) -> Datum {
        Datum { ty, lanes: (0..ty.lanes() as usize).map(lane).collect() }
    }

    /// The bits of a scalar that decides what happens next.
    pub fn decisive(&self) -> Result<u128> {
        self.lanes[0].exact(self.ty.lane_bits()).ok_or(Stop::Undefined)
    }

    /// The same bits, lowest lane first, in another shape. Those that it lacks are unspecified.
    pub fn cast(&self, ty: Type) -> Datum {
        let (from, to) = (self.ty.lane_bits(), ty.lane_bits());
        Datum::from_fn(ty, |index| {
            let (mut lane, mut filled) = (Lane::UNKNOWN, 0);
            while filled < to {
                let position = index as u32 * to + filled;
                let Some(source) = self.lanes.get((position / from) as usize) else { break };
                lane.bits |= source.bits >> (position % from) << filled;
                lane.known |= source.known >> (position % from) << filled;
                filled += from - position % from;
            }
            lane.low(to)
        })
    }

    /// Its bytes in memory, each a lane.
    pub fn bytes(&self) -> Datum {
        self.cast(Type::I8.vector(self.ty.bytes()))
    }

    pub fn from_bytes(ty: Type, bytes: &[u8]) -> Datum {
        Datum::from_fn(Type::I8.vector(bytes.len() as u32), |index| Lane::new(bytes[index].into(), 8)).cast(ty)
    }
}
