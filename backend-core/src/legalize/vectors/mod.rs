//! Vectors of any length and element.
//!
//! A vector that no class holds is a row of pieces: held vectors of its element, the last one padded with unspecified
//! lanes, or else its scalars. Where a class holds vectors of bytes, a vector of `i1` is a mask instead: a vector of
//! integers that are each 0 or -1, as wide as the comparison that made it.
//!
//! An operation on a held vector that has no rule is expanded by the shared rules, or done lane by lane. So a target
//! that holds a vector type owes it only `load`, `store`, `wide_const`, and `extract_lane` and `insert_lane` at a
//! constant index. Each operation costs time in proportion to its lanes, and one on a single lane their logarithm.

mod halves;
mod interleaving;
mod lanewise;
mod masks;
mod memory;
mod narrowing;
mod pieces;
mod reductions;
mod shuffles;

pub use interleaving::Fields;

use super::Legalizer;
use super::types::Form;
use crate::ir::{Block, Build, Inst, Op, Type, Value};

impl Legalizer<'_, '_> {
    pub(super) fn touches_vectors(&self, inst: &Inst) -> bool {
        inst.ty.is_vector() || inst.operands().iter().any(|&operand| self.ir.ty(operand).is_vector())
    }

    pub(super) fn lower_vector(&mut self, inst: &Inst) -> Value {
        if !self.cx.optimize {
            return self.take_vector_step(inst);
        }
        let better = match inst.op {
            Op::Shuffle => self.known_field(inst),
            Op::Store => self.store_fields(inst).map(|()| inst.args[0]),
            _ => self.narrowed(inst),
        };
        better.unwrap_or_else(|| {
            let known = self.ir.insts.len();
            let result = self.take_vector_step(inst);
            // What only stands for its pieces may as well show how it was computed, for `narrowed` to see.
            let is_seen = matches!(inst.op, Op::Zext | Op::Sext | Op::Add | Op::Sub | Op::Lshr | Op::Ashr);
            if is_seen && result.index() >= known && matches!(self.form(result), Form::Widened(_)) {
                self.ir[result] = Inst { block: Block::NONE, ..*inst };
            }
            self.note_fields(inst, result);
            result
        })
    }

    fn take_vector_step(&mut self, inst: &Inst) -> Value {
        let (ty, [a, b, c]) = (inst.ty, inst.args);
        match inst.op {
            Op::Load => self.load_vector(ty, inst.access(), a),
            Op::Store => {
                self.store_vector(inst.access(), a, b);
                a
            }
            Op::Bitcast => self.cast_vector(inst),
            _ if let Some(result) = self.in_one_half(inst) => result,
            Op::Splat => self.lower_splat(ty, a),
            Op::ExtractLane => match self.known_lane(a, b) {
                Some(index) => self.lane_of(a, index),
                None => self.extract_through_memory(a, b),
            },
            Op::InsertLane => match self.known_lane(a, c) {
                Some(index) => self.with_lane(a, index, b),
                None => self.insert_through_memory(a, b, c),
            },
            Op::Shuffle => self.lower_shuffle(inst),
            Op::LowHalf => self.of_lanes(ty, |own, index| own.lane_of(a, index)),
            Op::HighHalf => self.of_lanes(ty, |own, index| own.lane_of(a, ty.lanes() + index)),
            Op::Concat => {
                let half = ty.lanes() / 2;
                self.of_lanes(ty, |own, index| own.lane_of(if index < half { a } else { b }, index % half))
            }
            op if reductions::combining(op).is_some() => self.lower_reduction(inst),
            _ => self.lower_on_masks(inst).unwrap_or_else(|| self.lower_lanewise(inst)),
        }
    }

    /// The lane that a constant `index` names, unless the target was just found to have no rule for that.
    fn known_lane(&self, vector: Value, index: Value) -> Option<u32> {
        let (ty, index_type) = (self.ir.ty(vector), self.ir.ty(index));
        let lane = index_type.zero_extend(self.as_number(index)?).min((ty.lanes() - 1).into()) as u32;
        (!self.is_held(ty) || index_type != Type::I32).then_some(lane)
    }

    /// Builds `inst` if a rule covers it as it is.
    fn build_if_native(&mut self, inst: Inst) -> Option<Value> {
        let count = self.ir.insts.len();
        let probe = self.ir.insts.add(inst);
        let is_native = self.is_native(probe);
        self.ir.insts.truncate(count);
        is_native.then(|| self.build(inst))
    }
}
