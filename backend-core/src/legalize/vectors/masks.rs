//! Vectors of `i1`, on a target that keeps them as integers that are 0 or -1.

use crate::ir::{Build, Inst, IntCondition, Op, Type, Value};
use crate::legalize::types::{Form, Step};
use crate::legalize::{Legalizer, shared};

impl Legalizer<'_, '_> {
    /// The vector of `i1` that `mask` stands for.
    pub(in crate::legalize) fn of_mask(&mut self, mask: Value) -> Value {
        self.standing_for(self.ir.ty(mask).with_lane(Type::I1), Form::Widened(self.resolve(mask)))
    }

    /// The mask of `booleans`, at the width that it has.
    pub(super) fn own_mask(&mut self, booleans: Value) -> Value {
        let Form::Widened(mask) = self.form(booleans) else { unreachable!("a mask has no other form") };
        mask
    }

    /// The mask of `booleans`, as the integer vector `ty`.
    pub(in crate::legalize) fn mask_as(&mut self, ty: Type, booleans: Value) -> Value {
        let inst = self.ir[self.resolve(booleans)];
        match inst.op {
            Op::Undef => self.number(ty, 0),
            Op::WideConst => {
                let lanes = self.ir.bytes[inst.span()].to_vec();
                self.numbers(ty, |index| -i64::from(lanes[index as usize]))
            }
            _ => {
                let mask = self.own_mask(booleans);
                self.resize(Op::Sext, ty, mask)
            }
        }
    }

    /// The masks of two vectors, at the narrower of their widths.
    pub(super) fn alike_masks(&mut self, a: Value, b: Value) -> (Value, Value) {
        let mut width = |value: Value| {
            let mask = self.own_mask(value);
            (self.ir[value].op.is_constant(), self.ir.ty(mask).lane_bits())
        };
        let bits = width(a).min(width(b)).1;
        let ty = self.ir.ty(a).with_lane(Type::int(bits));
        (self.mask_as(ty, a), self.mask_as(ty, b))
    }

    /// Each bit from `a` where `mask` has it set, and otherwise from `b`.
    pub(super) fn blend(&mut self, mask: Value, a: Value, b: Value) -> Value {
        let (ty, int) = (self.ir.ty(a), self.ir.ty(mask));
        let (a, b) = (self.reinterpret(int, a), self.reinterpret(int, b));
        let blended = self.select_bits(mask, a, b);
        self.reinterpret(ty, blended)
    }

    /// None where no mask is involved, or where the lanes must be taken one by one.
    pub(super) fn lower_on_masks(&mut self, inst: &Inst) -> Option<Value> {
        let (ty, [a, b, c], source) = (inst.ty, inst.args, self.ir.ty(inst.args[0]));
        if !self.is_mask(ty) && !self.is_mask(source) {
            return None;
        }
        if !self.is_mask(ty) {
            return self.use_mask(inst);
        }
        let mask = match inst.op {
            Op::And | Op::Or | Op::Xor => {
                let (a, b) = self.alike_masks(a, b);
                self.build(Inst::new(inst.op, self.ir.ty(a), [a, b]))
            }
            Op::Select | Op::SelectLanes => {
                let (b, c) = self.alike_masks(b, c);
                self.build(Inst::new(inst.op, self.ir.ty(b), [a, b, c]))
            }
            _ if self.is_mask(source) => return shared::widen(self, inst, ty.with_lane(Type::I8)),
            _ if !self.has_vector_pieces(source) || !self.has_vector_pieces(source.as_int()) => return None,
            Op::Icmp => self.icmp_mask(inst.imm, a, b),
            Op::Fcmp if source.lane_bits() == 16 => return shared::promote(self, inst, ty.with_lane(Type::F32)),
            Op::Fcmp => self.fcmp_mask(source.as_int(), inst.imm, a, b),
            Op::Trunc => {
                let one = self.number(source, 1);
                self.test_bits(a, one)
            }
            Op::IsFpclass => return Some(self.lower_class_test(inst)),
            _ if inst.op.info().changes.is_some() => return None,
            _ => return shared::expand(self, inst, source),
        };
        Some(self.of_mask(mask))
    }

    /// An operation whose first operand is a mask, and whose result is not.
    fn use_mask(&mut self, inst: &Inst) -> Option<Value> {
        let (int, [a, b, c]) = (inst.ty.as_int(), inst.args);
        let is_by_lane =
            matches!(inst.op, Op::SelectLanes | Op::Sext | Op::Anyext | Op::Zext | Op::Sitofp | Op::Uitofp);
        if !is_by_lane || !self.has_vector_pieces(inst.ty) || !self.has_vector_pieces(int) {
            return None;
        }
        let mask = self.mask_as(int, a);
        Some(match inst.op {
            Op::SelectLanes => self.blend(mask, b, c),
            Op::Sext | Op::Anyext => mask,
            Op::Zext => {
                let zero = self.number(int, 0);
                self.sub(zero, mask)
            }
            Op::Sitofp => self.sitofp(inst.ty, mask),
            _ => {
                let ones = self.zext(int, a);
                self.sitofp(inst.ty, ones)
            }
        })
    }

    /// The mask of the lanes where `a` and `b` share a bit.
    fn test_bits(&mut self, a: Value, b: Value) -> Value {
        let (shared, zero) = (self.and(a, b), self.number(self.ir.ty(a), 0));
        self.icmp_mask(IntCondition::Ne, shared, zero)
    }

    /// The same as `mask_to_bits`, if the target has `sign_bits`.
    pub(super) fn gather_signs(&mut self, booleans: Value) -> Option<Value> {
        let (mask, lanes) = (self.own_mask(booleans), self.ir.ty(booleans).lanes());
        let piece_type = self.piece_type(self.ir.ty(mask));
        if lanes > 64 || !self.has_native(Op::SignBits, Type::I32, piece_type) {
            return None;
        }
        let result = Type::int(lanes);
        let mut bits = self.number(result, 0);
        for (piece, index) in self.pieces_of(mask).into_iter().zip(0..) {
            let signs = self.sign_bits(Type::I32, piece);
            let signs = self.resize(Op::Zext, result, signs);
            let signs = self.shift(Op::Shl, signs, index * piece_type.lanes());
            bits = self.or(signs, bits);
        }
        Some(bits)
    }

    /// The integer with a bit for each lane of a mask of at most 64 lanes.
    pub(super) fn mask_to_bits(&mut self, booleans: Value) -> Value {
        if let Some(bits) = self.gather_signs(booleans) {
            return bits;
        }
        let (mut mask, lanes) = (self.own_mask(booleans), self.ir.ty(booleans).lanes());
        if lanes > self.ir.ty(mask).lane_bits() {
            mask = self.mask_as(Type::I8.vector(lanes), booleans);
        }
        let (ty, result) = (self.ir.ty(mask), Type::int(lanes));
        let group = ty.lane_bits();
        let weights = self.numbers(ty, |index| 1 << (index % group));
        let (weighted, mut bits) = (self.and(mask, weights), self.number(result, 0));
        for first in (0..lanes).step_by(group as usize) {
            let part = self.shuffled(weighted, weighted, first..lanes.min(first + group));
            let sum = self.reduce_add(part);
            let sum = self.resize(Op::Zext, result, sum);
            let sum = self.shift(Op::Shl, sum, first);
            bits = self.or(bits, sum);
        }
        bits
    }

    pub(super) fn bits_to_mask(&mut self, ty: Type, bits: Value) -> Value {
        let Step::Mask(mask) = self.step_for(ty) else { unreachable!("the caller asks for a mask") };
        let spread = if ty.lanes() <= mask.lane_bits() {
            let lane = self.resize(Op::Anyext, mask.lane(), bits);
            self.splat(mask, lane)
        } else {
            let whole = self.resize(Op::Anyext, Type::int(ty.lanes().next_power_of_two()), bits);
            let words = self.bitcast(mask.vector(ty.lanes().next_power_of_two() / mask.lane_bits()), whole);
            self.shuffled(words, words, (0..ty.lanes()).map(|index| index / mask.lane_bits()))
        };
        let weights = self.numbers(mask, |index| 1 << (index % mask.lane_bits()));
        let mask = self.test_bits(spread, weights);
        self.of_mask(mask)
    }
}
