//! What a machine with waves does differently: it has no runtime library, and its frame is slow.

use super::Legalizer;
use crate::Result;
use crate::ir::{Access, Build, Edge, Inst, IntCondition, Op, Type, Value};
use crate::target::Simt;

/// A copy or fill of more bytes than this is a loop.
const MOST_UNROLLED: u64 = 256;
/// A lane at an index that is not constant is picked by selects from at most this many.
const MOST_SELECTED: u32 = 32;

impl Legalizer<'_, '_> {
    /// For a target's own expansions to read, and to add constants to.
    pub fn function(&mut self) -> &mut crate::ir::Function {
        self.ir
    }

    /// Whether it has dealt with `value`, which has no rule.
    pub(super) fn lower_for_waves(&mut self, simt: &Simt, value: Value) -> Result<bool> {
        let inst = self.ir[value];
        let [a, b, c] = inst.args;
        let is_selected = |own: &Self, index| own.as_number(index).is_none() && own.ir.ty(a).lanes() <= MOST_SELECTED;
        let result = match inst.op {
            Op::Memcpy | Op::Memmove | Op::Memset => {
                match self.ir.as_const(c).filter(|&bytes| bytes as u64 <= MOST_UNROLLED) {
                    Some(_) => self.lower_block_access(&inst.with_imm(inst.access().always_inline().0))?,
                    None => self.access_in_loop(&inst),
                }
                return Ok(true);
            }
            Op::Intrinsic => return Ok(self.pass_tuples(value)),
            Op::ExtractLane if is_selected(self, b) => {
                let first = self.lane_of(a, 0);
                Some((1..self.ir.ty(a).lanes()).fold(first, |found, index| {
                    let lane = self.lane_of(a, index);
                    self.pick_at(b, index, lane, found)
                }))
            }
            Op::InsertLane if is_selected(self, c) => Some(self.of_lanes(inst.ty, |own, index| {
                let old = own.lane_of(a, index);
                own.pick_at(c, index, b, old)
            })),
            Op::Bitcast if self.touches_vectors(&inst) => Some(self.cast_by_lanes(inst.ty, a)),
            Op::Load if is_packed(inst.ty, inst.access()) => {
                let words = self.load(Type::I32.vector(inst.ty.bits() / 32), inst.access(), a);
                Some(self.cast_by_lanes(inst.ty, words))
            }
            Op::Store if is_packed(self.ir.ty(a), inst.access()) => {
                let words = self.cast_by_lanes(Type::I32.vector(self.ir.ty(a).bits() / 32), a);
                self.store(inst.access(), words, b);
                return Ok(true);
            }
            _ if self.touches_vectors(&inst) => None,
            _ => (simt.passes.expand)(self, &inst),
        };
        Ok(result.inspect(|&result| self.alias(value, result)).is_some())
    }

    /// `then` if `index` is `wanted`.
    fn pick_at(&mut self, index: Value, wanted: u32, then: Value, otherwise: Value) -> Value {
        let index = self.resize(Op::Zext, Type::I32, index);
        let wanted = self.number(Type::I32, wanted.into());
        let is_it = self.icmp(IntCondition::Eq, index, wanted);
        self.select(is_it, then, otherwise)
    }

    /// Each lane of the result is put together from those of the source that it overlaps.
    fn cast_by_lanes(&mut self, ty: Type, source: Value) -> Value {
        let (from, int) = (self.ir.ty(source), ty.lane().as_int());
        let lane = |own: &mut Self, index: u32| {
            let (start, size, mut bits) = (index * int.bits(), from.lane_bits(), own.number(int, 0));
            let overlapped = start / size..(start + int.bits()).div_ceil(size);
            for position in overlapped.clone() {
                let part = if from.is_vector() { own.lane_of(source, position) } else { source };
                let part = own.reinterpret(from.lane().as_int(), part);
                let part = own.shift(Op::Lshr, part, start.saturating_sub(position * size));
                let part = own.resize(Op::Zext, int, part);
                let part = own.shift(Op::Shl, part, (position * size).saturating_sub(start));
                bits = if position == overlapped.start { part } else { own.or(part, bits) };
            }
            own.reinterpret(ty.lane(), bits)
        };
        if ty.is_vector() { self.of_lanes(ty, lane) } else { lane(self, 0) }
    }

    /// An intrinsic takes and gives a vector as one integer, in a tuple of registers.
    fn pass_tuples(&mut self, value: Value) -> bool {
        let call = self.ir.calls[self.ir[value].call()];
        let is_tuple = |ty: Type| ty.is_vector() && ty.bits() >= 32 && ty.bits().is_power_of_two();
        let (mut results, words) = (Vec::new(), |ty: Type| Type::I32.vector(ty.bits() / 32));
        for index in call.arguments.range().chain(call.results.range()) {
            let old = self.ir.arguments[index].value;
            let ty = self.ir.ty(old);
            if !is_tuple(ty) {
                continue;
            }
            self.ir.arguments[index].value = if call.arguments.range().contains(&index) {
                let all = self.cast_by_lanes(words(ty), old);
                self.joined_words(all, 0, ty.bits() / 32)
            } else {
                let whole = self.ir.new_result(self.ir[value].call(), Type::int(ty.bits()));
                results.push((old, whole));
                self.taken_as_legal(whole)
            };
        }
        if results.is_empty() {
            return false;
        }
        self.lower_intrinsic(value).unwrap_or_else(|error| self.fail(error));
        for (old, whole) in results {
            let ty = self.ir.ty(old);
            let all = self.of_lanes(words(ty), |own, index| own.ir.words_of(Type::I32, index, whole));
            let result = self.cast_by_lanes(ty, all);
            self.alias(old, result);
        }
        true
    }

    fn joined_words(&mut self, words: Value, first: u32, count: u32) -> Value {
        if count == 1 {
            return self.lane_of(words, first);
        }
        let [low, high] = [first, first + count / 2].map(|start| self.joined_words(words, start, count / 2));
        let whole = self.ir.join_halves(Type::int(32 * count), low, high);
        self.taken_as_legal(whole)
    }

    fn taken_as_legal(&mut self, tuple: Value) -> Value {
        self.track_new_values();
        self.buffers.forms[tuple] = super::Form::Legal;
        tuple
    }

    /// Overlapping ranges are copied from the end, if the source is the lower.
    fn access_in_loop(&mut self, inst: &Inst) {
        let ([to, from, bytes], how) = (inst.args, inst.access());
        let known = self.ir.as_const(bytes).map_or(1, |bytes| 1 << (bytes | 16).trailing_zeros());
        let size = if how.alignment() >= 4 && known >= 4 { known } else { 1 };
        let piece = if size == 1 { Type::I8 } else { Type::I32.vector(size as u32 / 4) };
        let plain = Access::aligned(how.alignment()).at_offset(size as u64).volatile(how.is_volatile());
        let ty = self.ir.ty(to);
        let (bytes, zero) = (self.resize(Op::Zext, ty, bytes), self.number(ty, 0));
        let is_backwards = (inst.op == Op::Memmove).then(|| self.is_below(from, how.source_space(), to, how.space()));
        let fill = (inst.op == Op::Memset).then(|| {
            let (byte, ones) = (self.resize(Op::Zext, piece.lane(), from), self.each_byte(piece.lane(), 1));
            let lane = self.mul(byte, ones);
            if piece.is_vector() { self.splat(piece, lane) } else { lane }
        });
        let (is_empty, start, done) =
            (self.icmp(IntCondition::Eq, bytes, zero), self.ir.new_block(), self.ir.new_block());
        self.branch(is_empty, Edge::to(done), Edge::to(start));
        self.ir.begin_block(start);
        self.repeat([zero], |own, [copied]| {
            let next = own.with_number(Op::Add, copied, size);
            let offset = is_backwards.map_or(copied, |is_backwards| {
                let left = own.sub(bytes, next);
                own.select(is_backwards, left, copied)
            });
            let value = fill.unwrap_or_else(|| {
                let offset = own.resize(Op::Zext, own.ir.ty(from), offset);
                let address = own.add(from, offset);
                own.load(piece, plain.in_space(how.source_space()), address)
            });
            let address = own.add(to, offset);
            own.store(plain.in_space(how.space()), value, address);
            ([next], own.icmp(IntCondition::Eq, next, bytes))
        });
        self.jump(Edge::to(done));
        self.ir.begin_block(done);
    }

    /// Addresses of different spaces are compared in the generic one.
    fn is_below(&mut self, one: Value, space: u8, other: Value, other_space: u8) -> Value {
        let [one, other] = [(one, space), (other, other_space)].map(|(address, own)| match own {
            1.. if space != other_space => self.cast_space(self.cx.target.pointer(), own, address),
            _ => address,
        });
        self.icmp(IntCondition::Ult, one, other)
    }
}

/// Narrow lanes that fill aligned words are accessed as those.
fn is_packed(ty: Type, how: Access) -> bool {
    ty.is_vector() && matches!(ty.lane_bits(), 8 | 16) && ty.bits().is_multiple_of(32) && how.alignment() >= 4
}
