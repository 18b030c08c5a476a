//! Vectors as bits: loads, stores, casts, and lanes at an index that is not constant.
//!
//! In memory, lanes lie side by side with no padding, the first in the lowest bits.

use crate::ir::{Access, Build, Inst, Op, Type, Value};
use crate::legalize::Legalizer;
use crate::legalize::types::{Leaves, Step};
use smallvec::SmallVec;

/// So many lanes of any width fill whole bytes.
const GROUP: u32 = 8;

impl Legalizer<'_, '_> {
    /// How to access the first `lanes` of `piece`: each time a vector type to see it as, and a lane of that.
    fn partial_accesses(&self, piece: Type, lanes: u32) -> SmallVec<(Type, u32), 4> {
        let (total, mut done, mut accesses) = (lanes * piece.lane_bits(), 0, SmallVec::new());
        while done < total {
            let bits = (1 << (total - done).ilog2()).min(self.cx.target.pointer_bits);
            let view = Type::int(bits).vector((piece.bits() / bits).max(1));
            let view = if bits > piece.lane_bits() && self.is_held(view) { view } else { piece };
            accesses.push((view, done / view.lane_bits()));
            done += view.lane_bits();
        }
        accesses
    }

    pub(super) fn load_vector(&mut self, ty: Type, how: Access, address: Value) -> Value {
        let size = u64::from(ty.lane().bytes());
        if !ty.lane_bits().is_multiple_of(8) {
            return self.load_packed(ty, how, address);
        }
        let Step::Pieces(piece_type, count) = self.step_for(ty) else {
            return self.of_lanes(ty, |own, index| own.load_at(ty.lane(), how, address, u64::from(index) * size));
        };
        let load = |position: u32| {
            let first = position * piece_type.lanes();
            let offset = u64::from(first) * size;
            if first + piece_type.lanes() <= ty.lanes() {
                return self.load_at(piece_type, how, address, offset);
            }
            let mut piece = Value::NONE;
            for (view, index) in self.partial_accesses(piece_type, ty.lanes() - first) {
                let before = if piece.is_none() { self.ir.undef(view) } else { self.reinterpret(view, piece) };
                let lane = self.load_at(view.lane(), how, address, offset + u64::from(index * view.lane().bytes()));
                piece = self.with_lane(before, index, lane);
            }
            self.reinterpret(piece_type, piece)
        };
        let pieces: Leaves = (0..count).map(load).collect();
        self.of_pieces(ty, &pieces)
    }

    pub(super) fn store_vector(&mut self, how: Access, vector: Value, address: Value) {
        let ty = self.ir.ty(vector);
        let size = u64::from(ty.lane().bytes());
        if !ty.lane_bits().is_multiple_of(8) {
            return self.store_packed(how, vector, address);
        }
        let Step::Pieces(piece_type, count) = self.step_for(ty) else {
            return (0..ty.lanes()).for_each(|index| {
                let lane = self.lane_of(vector, index);
                self.store_at(how, lane, address, u64::from(index) * size);
            });
        };
        for position in 0..count {
            let (piece, first) = (self.piece(vector, position), position * piece_type.lanes());
            let offset = u64::from(first) * size;
            if first + piece_type.lanes() <= ty.lanes() {
                self.store_at(how, piece, address, offset);
                continue;
            }
            for (view, index) in self.partial_accesses(piece_type, ty.lanes() - first) {
                let seen = self.reinterpret(view, piece);
                let lane = self.lane_of(seen, index);
                self.store_at(how, lane, address, offset + u64::from(index * view.lane().bytes()));
            }
        }
    }

    /// The integer that holds the group of lanes that starts at `first`, and its offset.
    fn group_at(&mut self, ty: Type, first: u32) -> (Type, u64) {
        let bits = (ty.lanes() - first).min(GROUP) * ty.lane_bits();
        if bits > Type::MAX_BITS / 2 {
            self.fail(crate::Error::unsupported(format_args!("a value of type {ty} in memory")));
        }
        (Type::int(bits.min(Type::MAX_BITS)), u64::from(first / GROUP) * u64::from(ty.lane_bits()))
    }

    fn load_packed(&mut self, ty: Type, how: Access, address: Value) -> Value {
        if ty.bits() <= 64 {
            let bits = self.load(Type::int(ty.bits()), how, address);
            return self.bitcast(ty, bits);
        }
        let mut group = Value::NONE;
        self.of_lanes(ty, |own, index| {
            if index.is_multiple_of(GROUP) {
                let (int, offset) = own.group_at(ty, index);
                group = own.load_at(int, how, address, offset);
            }
            own.unpack(group, ty.lane(), index % GROUP)
        })
    }

    fn store_packed(&mut self, how: Access, vector: Value, address: Value) {
        let ty = self.ir.ty(vector);
        if ty.bits() <= 64 {
            let bits = self.bitcast(Type::int(ty.bits()), vector);
            return self.store_at(how, bits, address, 0);
        }
        for first in (0..ty.lanes()).step_by(GROUP as usize) {
            let (int, offset) = self.group_at(ty, first);
            let group = self.pack(int, vector, first);
            self.store_at(how, group, address, offset);
        }
    }

    /// The integer `int`, of the lanes of `vector` from `first` on.
    fn pack(&mut self, int: Type, vector: Value, first: u32) -> Value {
        let (lane, mut bits) = (self.ir.ty(vector).lane().as_int(), self.number(int, 0));
        for index in 0..int.bits() / lane.bits() {
            let part = self.lane_of(vector, first + index);
            let part = self.reinterpret(lane, part);
            let part = self.resize(Op::Zext, int, part);
            let part = self.shift(Op::Shl, part, index * lane.bits());
            bits = self.or(part, bits);
        }
        bits
    }

    fn unpack(&mut self, bits: Value, lane: Type, index: u32) -> Value {
        let part = self.shift(Op::Lshr, bits, index * lane.bits());
        let part = self.resize(Op::Trunc, lane.as_int(), part);
        self.reinterpret(lane, part)
    }

    pub(super) fn cast_vector(&mut self, inst: &Inst) -> Value {
        let (to, source, from) = (inst.ty, inst.args[0], self.ir.ty(inst.args[0]));
        let (to_piece, from_piece) = (self.piece_type(to), self.piece_type(from));
        if to == from {
            return source;
        }
        if to.is_vector() && from.is_vector() && to_piece.bits() == from_piece.bits() && !self.is_held(to) {
            let pieces: Leaves = self.pieces_of(source).iter().map(|&piece| self.bitcast(to_piece, piece)).collect();
            return self.of_pieces(to, &pieces);
        }
        let word = Type::int(self.cx.target.pointer_bits.min(to.bits()));
        let words = word.vector((to.bits() / word.bits()).min(Type::MAX_LANES));
        let is_short = to.bits() <= 2 * word.bits();
        let in_words = words.bits() == to.bits() && self.has_vector_pieces(words);
        match (to.is_vector(), from.is_vector()) {
            (true, true) if to.bits() <= 64 && !(self.is_held(to) && self.is_held(from)) => {
                let bits = self.bitcast(Type::int(to.bits()), source);
                self.bitcast(to, bits)
            }
            (true, true) => self.cast_through_memory(inst),
            _ if !is_short => self.cast_through_memory(inst),
            (true, false) => {
                let bits = self.reinterpret(from.as_int(), source);
                if self.is_mask(to) {
                    return self.bits_to_mask(to, bits);
                }
                let view = if in_words && self.has_vector_pieces(to) { words } else { to };
                let vector = self.of_lanes(view, |own, index| own.unpack(bits, view.lane(), index));
                self.reinterpret(to, vector)
            }
            _ => {
                let bits = if self.is_mask(from) && from.lanes() <= 64 {
                    self.mask_to_bits(source)
                } else {
                    let view = if in_words && self.has_vector_pieces(from) { words } else { from };
                    let vector = self.reinterpret(view, source);
                    self.pack(to.as_int(), vector, 0)
                };
                self.reinterpret(to, bits)
            }
        }
    }

    /// A copy of `vector` on the stack, with lanes of a size that can be addressed; and the address of one of those.
    fn spread_in_memory(&mut self, vector: Value, index: Value) -> (Type, Access, Value, Value) {
        let (ty, pointer) = (self.ir.ty(vector), self.cx.target.stack_address());
        let ty = if ty.is_int() { ty.with_lane(Type::int(8 * ty.lane().bytes().min(Type::MAX_BITS / 8))) } else { ty };
        let (room, size) = (ty.lanes().next_power_of_two(), ty.lane().bytes());
        let ((slot, how), spread) = (self.temporary(room * size), self.resize(Op::Anyext, ty, vector));
        self.store(how, spread, slot);
        let index = self.resize(Op::Zext, pointer, index);
        let index = self.with_number(Op::And, index, (room - 1).into());
        let offset = match size.is_power_of_two() {
            true => self.shift(Op::Shl, index, size.ilog2()),
            false => self.with_number(Op::Mul, index, size.into()),
        };
        (ty, how, slot, self.add(slot, offset))
    }

    pub(super) fn extract_through_memory(&mut self, vector: Value, index: Value) -> Value {
        let (spread, how, _, address) = self.spread_in_memory(vector, index);
        let lane = self.load(spread.lane(), how.at_offset(spread.lane().bytes().into()), address);
        self.resize(Op::Trunc, self.ir.ty(vector).lane(), lane)
    }

    pub(super) fn insert_through_memory(&mut self, vector: Value, lane: Value, index: Value) -> Value {
        let (spread, how, slot, address) = self.spread_in_memory(vector, index);
        let lane = self.resize(Op::Anyext, spread.lane(), lane);
        self.store(how.at_offset(spread.lane().bytes().into()), lane, address);
        let changed = self.load(spread, how, slot);
        self.resize(Op::Trunc, self.ir.ty(vector), changed)
    }
}
