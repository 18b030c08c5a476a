//! Lanes, shuffles, and the vector intrinsics that are made of those.

use super::intrinsic::wrong_arguments;
use super::{Lower, Operand};
use crate::constants::{ConstantId, Number};
use crate::intrinsics::{Intrinsic, LaneAddresses, Rearrangement};
use crate::types::Ty;
use backend_core::ids::Span;
use backend_core::ir::{Access, Build, Function, Inst, IntCondition, Op, Type, Value};
use backend_core::{Error, Result, bail};

impl Lower<'_> {
    fn expect_vector(&self, ty: Ty) -> Result<()> {
        if ty.ir.is_vector() { Ok(()) } else { Err(self.types.unexpected("a vector", ty)) }
    }

    fn expect_lane_index(&self, vector: Operand, index: Operand) -> Result<()> {
        self.expect_vector(vector.ty)?;
        let is_index = index.ty.is_int() && !index.ty.ir.is_vector();
        if is_index { Ok(()) } else { Err(self.types.unexpected("an integer", index.ty)) }
    }

    /// A constant index past the last lane gives poison.
    fn is_past_the_end(&self, vector: Operand, index: Operand) -> bool {
        self.function
            .as_const(index.value)
            .is_some_and(|bits| index.ty.ir.zero_extend(bits) >= vector.ty.ir.lanes().into())
    }

    pub fn extract_lane(&mut self, vector: Operand, index: Operand) -> Result<Operand> {
        self.expect_lane_index(vector, index)?;
        let ty = vector.ty.lane();
        let value = match self.is_past_the_end(vector, index) {
            true => self.function.undef(ty.ir),
            false => self.function.extract_lane(vector.value, index.value),
        };
        Ok(Operand { ty, value })
    }

    pub fn insert_lane(&mut self, vector: Operand, lane: Operand, index: Operand) -> Result<Operand> {
        self.expect_lane_index(vector, index)?;
        self.types.expect(vector.ty.lane(), lane.ty)?;
        if self.is_past_the_end(vector, index) {
            return Ok(vector);
        }
        Ok(Operand { value: self.function.insert_lane(vector.value, lane.value, index.value), ..vector })
    }

    /// `b` has the type of `a`.
    pub fn shuffle(&mut self, a: Operand, b: Value, mask: ConstantId) -> Result<Operand> {
        let mask = super::constant::mask(&self.constants, mask, &self.types)?;
        self.shuffle_by(a, b, mask)
    }

    pub(super) fn shuffle_by(&mut self, a: Operand, b: Value, mask: impl IntoIterator<Item = u32>) -> Result<Operand> {
        self.expect_vector(a.ty)?;
        let mask = Span::push(&mut self.function.numbers, mask);
        let is_known = |&lane: &u32| lane < 2 * a.ty.ir.lanes() || lane == Function::ANY_LANE;
        if !self.function.numbers[mask].iter().all(is_known) || mask.len() > Type::MAX_LANES as usize {
            bail!("a mask names a lane that is not there");
        }
        let (ty, source) = (a.ty.vector(mask.len() as u32), self.function[a.value]);
        let is_first = |&lane: &u32| lane == 0 || lane == Function::ANY_LANE;
        if source.op == Op::InsertLane
            && self.function.as_const(source.args[2]) == Some(0)
            && self.function.numbers[mask].iter().all(is_first)
        {
            return Ok(Operand { ty, value: self.function.splat(ty.ir, source.args[1]) });
        }
        Ok(Operand { ty, value: self.function.shuffle(ty.ir, mask.start, a.value, b) })
    }

    /// A scalar is its own only lane.
    pub(super) fn lane_of(&mut self, value: Value, index: u32) -> Value {
        if !self.function.ty(value).is_vector() {
            return value;
        }
        let index = self.integer(Type::I32, index.into());
        self.function.extract_lane(value, index)
    }

    pub(super) fn with_lane(&mut self, value: Value, index: u32, lane: Value) -> Value {
        if !self.function.ty(value).is_vector() {
            return lane;
        }
        let index = self.integer(Type::I32, index.into());
        self.function.insert_lane(value, lane, index)
    }

    /// The number in every lane of a constant.
    pub(super) fn repeated_number(&self, vector: Value) -> Option<i64> {
        let inst = &self.function[vector];
        if inst.op != Op::WideConst || inst.ty.lane_bits() > 64 {
            return None;
        }
        let mut lanes = self.function.bytes[inst.span()].chunks(inst.ty.lane().bytes() as usize);
        let first = lanes.next()?;
        lanes.all(|lane| lane == first).then(|| inst.ty.sign_extend(Number::Bytes(first).low_bits(64)))
    }

    pub(super) fn expand_vector(&mut self, intrinsic: Intrinsic, arguments: &[Operand], ty: Ty) -> Result<Operand> {
        let value = match (intrinsic, arguments) {
            (Intrinsic::Masked { stores: false, lanes }, &[address, .., mask, otherwise]) => {
                return self.masked(Op::Load, lanes, address, mask, otherwise);
            }
            (Intrinsic::Masked { stores: true, lanes }, &[stored, address, .., mask]) => {
                return self.masked(Op::Store, lanes, address, mask, stored).map(|_| Operand::VOID);
            }
            (Intrinsic::Rearrange(how), _) => return self.rearrange(how, arguments, ty),
            (Intrinsic::StepVector, []) if ty.is_int() && ty.ir.is_vector() => self.lanes_constant(ty.ir, i64::from),
            (Intrinsic::ActiveLanes, &[first, end]) => {
                self.expect_vector(ty)?;
                let wide = first.ty.ir.vector(ty.ir.lanes());
                let [first, end] = [first, end].map(|bound| self.checked(Inst::new(Op::Splat, wide, [bound.value])));
                let steps = self.lanes_constant(wide, i64::from);
                let indices = self.checked(Inst::new(Op::UaddSat, wide, [first?, steps]))?;
                self.checked(Inst::new(Op::Icmp, ty.ir, [indices, end?]).with_imm(IntCondition::Ult.into()))?
            }
            _ => return Err(wrong_arguments()),
        };
        Ok(Operand { ty, value })
    }

    fn rearrange(&mut self, how: Rearrangement, arguments: &[Operand], ty: Ty) -> Result<Operand> {
        let Some(&a) = arguments.first() else { return Err(wrong_arguments()) };
        let lanes = a.ty.ir.lanes();
        match (how, &arguments[1..]) {
            (Rearrangement::Reverse, []) => self.shuffle_by(a, a.value, (0..lanes).rev()),
            (Rearrangement::Extract, &[first]) => {
                self.expect_vector(ty)?;
                let first = self.immediate(first)?.min((2 * lanes).into()) as u32;
                self.shuffle_by(a, a.value, first..first + ty.ir.lanes())
            }
            (Rearrangement::Insert, &[part, first]) if part.ty.lane() == a.ty.lane() => {
                let (first, count) = (self.immediate(first)?.min(lanes.into()) as u32, part.ty.ir.lanes());
                let widened = self.shuffle_by(part, part.value, (0..lanes).map(|lane| lane % count))?;
                let source = |lane| if (first..first + count).contains(&lane) { lanes + lane - first } else { lane };
                self.shuffle_by(a, widened.value, (0..lanes).map(source))
            }
            (Rearrangement::Splice, &[b, first]) if a.ty == b.ty => {
                let first = (self.immediate(first)? as i32).rem_euclid(lanes as i32) as u32;
                self.shuffle_by(a, b.value, first..first + lanes)
            }
            (Rearrangement::Interleave, &[b]) if a.ty == b.ty => {
                self.shuffle_by(a, b.value, (0..2 * lanes).map(|lane| lane / 2 + lane % 2 * lanes))
            }
            (Rearrangement::Deinterleave, []) if lanes > 1 => {
                let [even, odd] = [0, 1].map(|first| self.shuffle_by(a, a.value, (first..lanes).step_by(2)));
                self.pair(ty, [even?.value, odd?.value])
            }
            _ => Err(wrong_arguments()),
        }
    }

    /// Accesses each lane on its own. A lane that is off goes to a spare stack object instead, so nothing branches.
    fn masked(
        &mut self,
        op: Op,
        lanes: LaneAddresses,
        address: Operand,
        mask: Operand,
        data: Operand,
    ) -> Result<Operand> {
        self.expect_vector(data.ty)?;
        self.types.expect(Ty::of(data.ty.ir.with_lane(Type::I1)), mask.ty)?;
        let (pointer, lane) = (self.types.pointer(self.types.layout.stack_space)?, data.ty.ir.lane());
        if address.ty.lane() != pointer || !lane.bits().is_multiple_of(8) {
            return Err(Error::unsupported("a masked access outside the stack's address space, or to parts of bytes"));
        }
        let is_scattered = lanes == LaneAddresses::Scattered;
        self.types.expect(if is_scattered { pointer.vector(data.ty.ir.lanes()) } else { pointer }, address.ty)?;
        let (spare, access) =
            (self.new_local(pointer, lane.bytes().into(), 16), Access::aligned(1).in_space(pointer.space()));
        let (mut next, mut loaded) = (address.value, data.value);
        for index in 0..data.ty.ir.lanes() {
            let is_on = self.lane_of(mask.value, index);
            let wanted = match lanes {
                LaneAddresses::Consecutive => self.offset(address.value, (index * lane.bytes()).into()),
                LaneAddresses::Scattered => self.lane_of(address.value, index),
                LaneAddresses::Packed => next,
            };
            if lanes == LaneAddresses::Packed {
                let after = self.offset(next, lane.bytes().into());
                next = self.function.select(is_on, after, next);
            }
            let chosen = self.function.select(is_on, wanted, spare);
            if op == Op::Load {
                let value = self.function.load(lane, access, chosen);
                loaded = self.with_lane(loaded, index, value);
            } else {
                let value = self.lane_of(data.value, index);
                self.function.store(access, value, chosen);
            }
        }
        let value =
            if op == Op::Load { self.function.select_lanes(mask.value, loaded, data.value) } else { Value::NONE };
        Ok(Operand { value, ..data })
    }
}
