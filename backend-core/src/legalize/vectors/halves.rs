//! A target's longest vectors may be two of its usual ones side by side, with few operations of their own.

use crate::ir::{Build, Inst, Op, Type, Value};
use crate::legalize::Legalizer;

/// A vector of up to so many bits is better taken lane by lane than in halves.
const LONGEST_WHOLE: u32 = 128;

impl Legalizer<'_, '_> {
    /// The type of each half of `ty`, if it is such a vector.
    pub(super) fn half_type(&mut self, ty: Type) -> Option<Type> {
        let half = (ty.is_vector() && ty.bits() > LONGEST_WHOLE).then(|| ty.vector(ty.lanes().div_ceil(2)))?;
        self.has_native(Op::HighHalf, half, ty).then_some(half)
    }

    /// A splat, or an access to a known lane, by way of one half.
    pub(super) fn in_one_half(&mut self, inst: &Inst) -> Option<Value> {
        let [a, b, c] = inst.args;
        let (whole, index) = match inst.op {
            Op::Splat => (inst.ty, 0),
            Op::ExtractLane => (self.ir.ty(a), self.as_number(b)?),
            Op::InsertLane => (inst.ty, self.as_number(c)?),
            _ => return None,
        };
        let half = self.half_type(whole)?;
        let (is_high, index) = (index as u32 >= half.lanes(), index as u32 % half.lanes());
        let [low, high] = match inst.op {
            Op::Splat => [self.splat(half, a); 2],
            Op::ExtractLane => {
                let own = self.half_of(a, is_high);
                return Some(self.lane_of(own, index));
            }
            _ => [false, true].map(|side| {
                let own = self.half_of(a, side);
                if side == is_high { self.with_lane(own, index, b) } else { own }
            }),
        };
        Some(self.joined(low, Some(high)))
    }
}
