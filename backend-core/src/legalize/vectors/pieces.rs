//! Takes vectors apart into pieces and lanes, and puts them together.
//!
//! The pieces are the leaves of a balanced tree of `Form::Split`, so that replacing one shares the others.

use crate::ir::{Build, Inst, Op, Type, Value};
use crate::legalize::Legalizer;
use crate::legalize::types::{Form, Leaves, Step};
use smallvec::SmallVec;

/// No class holds a vector of more lanes.
const MOST_HELD_LANES: u32 = 64;

impl Legalizer<'_, '_> {
    /// The step for a vector that no class holds.
    pub(in crate::legalize) fn step_for_vector(&self, ty: Type) -> Step {
        if ty.lane() == Type::I1 && self.piece_type(ty.with_lane(Type::I8)).is_vector() {
            return Step::Mask(self.filled_out(ty.with_lane(Type::I8)));
        }
        let piece = self.piece_type(ty);
        Step::Pieces(piece, ty.lanes().div_ceil(piece.lanes()))
    }

    /// The integer vector `ty`, with lanes wide enough to fill its register.
    pub(in crate::legalize) fn filled_out(&self, ty: Type) -> Type {
        let room = self.piece_type(ty).bits() / ty.lanes().next_power_of_two();
        let wider = ty.with_lane(Type::int(room.max(ty.lane_bits())));
        if self.piece_type(wider).is_vector() { wider } else { ty }
    }

    /// The shortest held vector that has room for `ty`, or else the longest, or else its element.
    pub(in crate::legalize) fn piece_type(&self, ty: Type) -> Type {
        let lengths = (0..=MOST_HELD_LANES.ilog2()).map(|log| ty.vector(1 << log));
        let mut held = lengths.filter(|&piece| self.is_held(piece));
        held.clone().find(|piece| piece.lanes() >= ty.lanes()).or(held.next_back()).unwrap_or(ty.lane())
    }

    pub(super) fn is_mask(&self, ty: Type) -> bool {
        ty.lane() == Type::I1 && matches!(self.step_for(ty), Step::Mask(_))
    }

    /// Whether its pieces are vectors. A mask has no pieces of its own.
    pub(super) fn has_vector_pieces(&self, ty: Type) -> bool {
        ty.is_vector() && self.piece_type(ty).is_vector()
    }

    pub(in crate::legalize) fn tree_of(&mut self, ty: Type, pieces: &[Value]) -> Value {
        if let [only] = pieces {
            return self.resolve(*only);
        }
        let (low, high) = pieces.split_at(pieces.len() / 2);
        let form = Form::Split(self.tree_of(ty, low), self.tree_of(ty, high));
        self.standing_for(ty, form)
    }

    pub(in crate::legalize) fn of_pieces(&mut self, ty: Type, pieces: &[Value]) -> Value {
        let tree = self.tree_of(ty, pieces);
        if self.is_held(ty) { tree } else { self.standing_for(ty, Form::Widened(tree)) }
    }

    /// The tree of a vector's pieces, and how many there are.
    fn tree(&mut self, vector: Value) -> (Value, u32) {
        let ty = self.ir.ty(vector);
        let count = ty.lanes().div_ceil(self.piece_type(ty).lanes());
        match self.form(vector) {
            Form::Widened(tree) => (tree, count),
            _ => (self.resolve(vector), 1),
        }
    }

    pub(super) fn piece(&mut self, vector: Value, mut index: u32) -> Value {
        let (mut node, mut count) = self.tree(vector);
        while count > 1 {
            let low = count / 2;
            (node, count, index) =
                if index < low { (self.lo(node), low, index) } else { (self.hi(node), count - low, index - low) };
        }
        node
    }

    pub(super) fn pieces_of(&mut self, vector: Value) -> Leaves {
        (0..self.tree(vector).1).map(|index| self.piece(vector, index)).collect()
    }

    fn with_piece(&mut self, node: Value, count: u32, index: u32, piece: Value) -> Value {
        if count == 1 {
            return piece;
        }
        let (low, high, middle) = (self.lo(node), self.hi(node), count / 2);
        let form = if index < middle {
            Form::Split(self.with_piece(low, middle, index, piece), high)
        } else {
            Form::Split(low, self.with_piece(high, count - middle, index - middle, piece))
        };
        self.standing_for(self.ir.ty(node), form)
    }

    /// The lanes of a constant from `first` on, as the vector or the scalar `ty`. Padding repeats the last lane.
    pub(in crate::legalize) fn constant_lanes(&mut self, constant: Value, first: u32, ty: Type) -> Value {
        let inst = self.ir[constant];
        if inst.op != Op::WideConst {
            return self.ir.undef(ty);
        }
        let (all, size) = (&self.ir.bytes[inst.span()], inst.ty.lane().bytes() as usize);
        let lane = |index: u32| all[index.min(inst.ty.lanes() - 1) as usize * size..][..size].iter().copied();
        let bytes: SmallVec<u8, 16> = (first..first + ty.lanes()).flat_map(lane).collect();
        if ty.is_vector() { self.ir.wide_constant(ty, bytes) } else { self.constant_of(ty, |at| bytes[at as usize]) }
    }

    /// The constant whose lanes, of whole bytes and at most 64 bits, hold `number(index)`.
    pub(super) fn numbers(&mut self, ty: Type, number: impl Fn(u32) -> i64) -> Value {
        let lane = |index| number(index).to_le_bytes().into_iter().take(ty.lane().bytes() as usize);
        self.ir.wide_constant(ty, (0..ty.lanes()).flat_map(lane))
    }

    pub(in crate::legalize) fn lane_of(&mut self, vector: Value, index: u32) -> Value {
        let mut vector = self.resolve(vector);
        let ty = self.ir.ty(vector);
        if self.ir[vector].op.is_constant() {
            return self.constant_lanes(vector, index, ty.lane());
        }
        match self.step_for(ty) {
            Step::Mask(_) => {
                let mask = self.own_mask(vector);
                let lane = self.lane_of(mask, index);
                self.trunc(Type::I1, lane)
            }
            Step::Pieces(piece_type, _) => {
                let piece = self.piece(vector, index / piece_type.lanes());
                if piece_type.is_vector() { self.lane_of(piece, index % piece_type.lanes()) } else { piece }
            }
            _ => {
                for _ in 0..ty.lanes() {
                    let Inst { op, args: [source, lane, at], .. } = self.ir[vector];
                    match (op == Op::InsertLane).then(|| self.as_number(at)).flatten() {
                        Some(at) if at == i64::from(index) => return lane,
                        Some(at) if at >= 0 => vector = source,
                        _ if op == Op::Splat => return source,
                        _ => break,
                    }
                }
                let index = self.number(Type::I32, index.into());
                self.extract_lane(vector, index)
            }
        }
    }

    pub(super) fn with_lane(&mut self, vector: Value, index: u32, lane: Value) -> Value {
        let ty = self.ir.ty(vector);
        match self.step_for(ty) {
            Step::Mask(_) => {
                let mask = self.own_mask(vector);
                let lane = self.sext(self.ir.ty(mask).lane(), lane);
                let mask = self.with_lane(mask, index, lane);
                self.of_mask(mask)
            }
            Step::Pieces(piece_type, count) => {
                let (position, mut piece) = (index / piece_type.lanes(), self.resolve(lane));
                if piece_type.is_vector() {
                    let old = self.piece(vector, position);
                    piece = self.with_lane(old, index % piece_type.lanes(), lane);
                }
                let tree = self.tree(vector).0;
                let tree = self.with_piece(tree, count, position, piece);
                self.standing_for(ty, Form::Widened(tree))
            }
            _ => {
                let index = self.number(Type::I32, index.into());
                self.insert_lane(vector, lane, index)
            }
        }
    }

    pub(in crate::legalize) fn of_lanes(&mut self, ty: Type, mut lane: impl FnMut(&mut Self, u32) -> Value) -> Value {
        let whole = if let Step::Mask(mask) = self.step_for(ty) { mask } else { ty };
        let (piece_type, mut pieces) = (self.piece_type(whole), Leaves::new());
        for index in 0..ty.lanes() {
            let mut value = lane(self, index);
            if whole != ty {
                value = self.sext(whole.lane(), value);
            }
            if piece_type.is_vector() {
                let position = index % piece_type.lanes();
                let before = if position == 0 { None } else { pieces.pop() };
                let before = before.unwrap_or_else(|| self.ir.undef(piece_type));
                let is_any = self.ir[value].op == Op::Undef;
                value = if is_any { before } else { self.with_lane(before, position, value) };
            }
            pieces.push(value);
        }
        let vector = self.of_pieces(whole, &pieces);
        if whole == ty { vector } else { self.of_mask(vector) }
    }

    pub(super) fn lower_splat(&mut self, ty: Type, lane: Value) -> Value {
        match self.step_for(ty) {
            Step::Mask(mask) => {
                let lane = self.sext(mask.lane(), lane);
                let mask = self.splat(mask, lane);
                self.of_mask(mask)
            }
            Step::Pieces(piece_type, count) => {
                let piece = if piece_type.is_vector() { self.splat(piece_type, lane) } else { lane };
                self.of_pieces(ty, &smallvec::from_elem::<_, 4>(piece, count as usize))
            }
            _ => self.of_lanes(ty, |_, _| lane),
        }
    }

    /// The low or the high half of a held vector.
    pub(super) fn half_of(&mut self, vector: Value, is_high: bool) -> Value {
        let inst = self.ir[vector];
        let half = inst.ty.vector(inst.ty.lanes() / 2);
        match inst.op {
            Op::Concat => inst.args[usize::from(is_high)],
            Op::Splat => self.splat(half, inst.args[0]),
            op if op.is_constant() => self.constant_lanes(vector, u32::from(is_high) * half.lanes(), half),
            _ if is_high => self.high_half(half, vector),
            _ => self.low_half(half, vector),
        }
    }

    /// Two held vectors as one.
    pub(super) fn joined(&mut self, low: Value, high: Option<Value>) -> Value {
        let inst = self.ir[low];
        let whole = inst.ty.vector(2 * inst.ty.lanes());
        let is_rest = |high: Value| self.ir[high].op == Op::HighHalf && self.ir[high].args[0] == inst.args[0];
        if inst.op == Op::LowHalf && high.is_none_or(is_rest) {
            return inst.args[0];
        }
        if inst.op.is_constant() && high.is_none() {
            return self.constant_lanes(low, 0, whole);
        }
        let high = high.unwrap_or_else(|| self.ir.undef(inst.ty));
        self.concat(whole, low, high)
    }

    /// The first `total` lanes of `pieces`, in pieces of `lanes` each.
    pub(super) fn regroup(&mut self, mut pieces: Leaves, lanes: u32, total: u32) -> Leaves {
        loop {
            let own = self.ir.ty(pieces[0]).lanes();
            pieces = match own.cmp(&lanes) {
                std::cmp::Ordering::Equal => return pieces,
                std::cmp::Ordering::Less => {
                    pieces.chunks(2).map(|two| self.joined(two[0], two.get(1).copied())).collect()
                }
                std::cmp::Ordering::Greater => {
                    (0..total.div_ceil(own / 2) as usize).map(|at| self.half_of(pieces[at / 2], at % 2 == 1)).collect()
                }
            };
        }
    }
}
