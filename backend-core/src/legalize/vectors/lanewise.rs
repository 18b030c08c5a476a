//! Operations that treat each lane alike: arithmetic and conversions.

use crate::ir::{Build, Inst, Op, Type, TypeSlot, Value};
use crate::legalize::types::Leaves;
use crate::legalize::{Legalizer, shared};
use smallvec::SmallVec;

impl Legalizer<'_, '_> {
    pub(super) fn lower_lanewise(&mut self, inst: &Inst) -> Value {
        let t = self.variable(inst, TypeSlot::T).unwrap_or(inst.ty);
        let u = self.variable(inst, TypeSlot::U).filter(|u| u.is_vector()).unwrap_or(t);
        let in_vectors = self.has_vector_pieces(t) && self.has_vector_pieces(u);
        in_vectors.then(|| self.in_vectors(inst, t, u)).flatten().unwrap_or_else(|| self.lane_by_lane(inst))
    }

    fn in_vectors(&mut self, inst: &Inst, t: Type, u: Type) -> Option<Value> {
        let [a, b, c] = inst.args;
        if inst.op == Op::Select {
            let condition = self.sext(t.lane().as_int(), a);
            let mask = self.splat(t.as_int(), condition);
            return Some(self.blend(mask, b, c));
        }
        if let Some(converted) = self.convert_in_stages(inst, t, u) {
            return Some(converted);
        }
        // Padding must not trap, and is not worth a call.
        if inst.op.info().traps || inst.op == Op::Frem || (Op::Sin as u8..=Op::Ldexp as u8).contains(&(inst.op as u8)) {
            let is_whole = t.lanes().is_multiple_of(self.piece_type(t).lanes());
            if !is_whole || !self.has_native(inst.op, self.piece_type(t), self.piece_type(u)) {
                return (inst.op.info().traps && self.cx.optimize).then(|| self.divide_by_constant(inst))?;
            }
        }
        if self.is_held(t) && self.is_held(u) {
            let is_half = |ty: Type| ty.is_float() && ty.lane_bits() == 16;
            let (wide, half) = (t.with_lane(Type::F32), t.lanes().div_ceil(2));
            let has_halves = self.half_type(t).or_else(|| self.half_type(u)).is_some()
                && self.is_held(t.vector(half))
                && self.is_held(u.vector(half));
            if has_halves && self.has_native(inst.op, t.vector(half), u.vector(half)) {
                return Some(self.piece_by_piece(inst, half));
            }
            return (is_half(t).then(|| shared::promote(self, inst, wide)).flatten())
                .or_else(|| is_half(u).then(|| shared::promote_source(self, inst, wide))?)
                .or_else(|| shared::expand(self, inst, t))
                .or_else(|| has_halves.then(|| self.piece_by_piece(inst, half)));
        }
        let (own, other) = (self.piece_type(t).lanes(), self.piece_type(u).lanes());
        let suits = |&lanes: &u32| self.is_held(t.vector(lanes)) && self.is_held(u.vector(lanes));
        let lanes = [own.min(other), own.max(other)].into_iter().find(suits)?;
        Some(self.piece_by_piece(inst, lanes))
    }

    /// Machines convert between kinds at one width, and between widths by a factor of two.
    fn convert_in_stages(&mut self, inst: &Inst, t: Type, u: Type) -> Option<Value> {
        let (op, source, to, from) = (inst.op, inst.args[0], t.lane_bits(), u.lane_bits());
        let stage = |own: &mut Self, op: Op, ty: Type, source: Value| own.build(Inst::new(op, ty, [source]));
        let (first, between, second) = match op {
            Op::Zext | Op::Sext | Op::Anyext if to > 2 * from => (op, t.with_lane(Type::int(2 * from)), op),
            Op::Trunc if from > 2 * to => (op, t.with_lane(Type::int(from / 2)), op),
            Op::Fpext if to > 2 * from => (op, t.with_lane(Type::float(2 * from)), op),
            Op::Sitofp if to > from => (Op::Sext, t.as_int(), op),
            Op::Uitofp if to > from => (Op::Zext, t.as_int(), op),
            Op::Fptosi | Op::Fptoui | Op::FptosiSat | Op::FptouiSat if to > from => {
                (Op::Fpext, t.with_lane(Type::float(to)), op)
            }
            Op::Fptosi | Op::Fptoui | Op::FptosiSat | Op::FptouiSat if to < from => {
                return shared::widen(self, inst, u.as_int());
            }
            _ => return None,
        };
        let between = stage(self, first, between, source);
        Some(stage(self, second, t, between))
    }

    fn piece_by_piece(&mut self, inst: &Inst, lanes: u32) -> Value {
        let total = inst.ty.lanes();
        let regrouped = |&operand: &Value| {
            let pieces = self.pieces_of(operand);
            self.regroup(pieces, lanes, total)
        };
        let operands: SmallVec<Leaves, 3> = inst.operands().iter().map(regrouped).collect();
        let results = (0..operands[0].len()).map(|index| {
            let mut part = Inst { ty: inst.ty.vector(lanes), ..*inst };
            part.args.iter_mut().zip(&operands).for_each(|(arg, pieces)| *arg = pieces[index]);
            self.build(part)
        });
        let results = results.collect();
        let pieces = self.regroup(results, self.piece_type(inst.ty).lanes(), total);
        self.of_pieces(inst.ty, &pieces)
    }

    fn lane_by_lane(&mut self, inst: &Inst) -> Value {
        let op = if inst.op == Op::SelectLanes { Op::Select } else { inst.op };
        self.of_lanes(inst.ty, |own, index| {
            let mut scalar = Inst { op, ty: inst.ty.lane(), ..*inst };
            for operand in scalar.operands_mut() {
                if own.ir.ty(*operand).is_vector() {
                    *operand = own.lane_of(*operand, index);
                }
            }
            own.build(scalar)
        })
    }
}
