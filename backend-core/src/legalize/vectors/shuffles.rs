//! Shuffles. Rules see only those whose result and sources have one held type.

use crate::ids::Span;
use crate::ir::{Build, Function, Inst, Op, Type, Value};
use crate::legalize::Legalizer;
use crate::legalize::types::{Leaves, double};
use smallvec::SmallVec;

const ANY: u32 = Function::ANY_LANE;

type Mask = SmallVec<u32, 16>;

/// For each lane of a result, a held vector and a lane of it.
type Picks = SmallVec<Option<(Value, u32)>, 16>;

/// Whether `mask` counts up from `first`.
fn is_run(mask: &[u32], first: u32) -> bool {
    mask.iter().zip(first..).all(|(&lane, wanted)| lane == wanted || lane == ANY)
}

fn sources_of(picks: &Picks) -> Leaves {
    let mut sources = Leaves::new();
    for &(source, _) in picks.iter().flatten() {
        if !sources.contains(&source) {
            sources.push(source);
        }
    }
    sources
}

impl Legalizer<'_, '_> {
    fn shuffle_inst(&mut self, a: Value, b: Value, mask: impl IntoIterator<Item = u32>) -> Inst {
        let mask = Span::push(&mut self.ir.numbers, mask);
        Inst::new(Op::Shuffle, self.ir.ty(a).vector(mask.len() as u32), [a, b]).with_imm(mask.start)
    }

    pub(super) fn shuffled(&mut self, a: Value, b: Value, mask: impl IntoIterator<Item = u32>) -> Value {
        let inst = self.shuffle_inst(a, b, mask);
        self.build(inst)
    }

    pub(super) fn lower_shuffle(&mut self, inst: &Inst) -> Value {
        let (ty, [a, b, _], mask) = (inst.ty, inst.args, Mask::from(self.ir.mask(inst)));
        let source = self.ir.ty(a);
        if self.is_mask(ty) && self.is_mask(source) {
            let (a, b) = self.alike_masks(a, b);
            let shuffled = self.shuffled(a, b, mask);
            return self.of_mask(shuffled);
        }
        let origin =
            |lane: u32| (lane != ANY).then(|| (if lane < source.lanes() { a } else { b }, lane % source.lanes()));
        if !self.has_vector_pieces(ty) {
            return self.of_lanes(ty, |own, index| match origin(mask[index as usize]) {
                Some((vector, lane)) => own.lane_of(vector, lane),
                None => own.ir.undef(ty.lane()),
            });
        }
        let (piece_type, each) = (self.piece_type(ty), self.piece_type(source).lanes());
        let piece = |lanes: &[u32]| {
            let pick = |&lane: &u32| {
                let (vector, lane) = origin(lane).filter(|&(vector, _)| self.ir[vector].op != Op::Undef)?;
                Some((self.piece(vector, lane / each), lane % each))
            };
            let picks = lanes.iter().map(pick).collect();
            self.gather(piece_type, picks)
        };
        let pieces: Leaves = mask.chunks(piece_type.lanes() as usize).map(piece).collect();
        self.of_pieces(ty, &pieces)
    }

    /// The held vector `ty`, from lanes of vectors that are all of one held type.
    fn gather(&mut self, ty: Type, mut picks: Picks) -> Value {
        let sources = sources_of(&picks);
        let Some(&first) = sources.first() else { return self.ir.undef(ty) };
        let each = self.ir.ty(first).lanes();
        if each < ty.lanes() {
            for two in sources.chunks(2) {
                let joined = self.joined(two[0], two.get(1).copied());
                for (source, lane) in picks.iter_mut().flatten().filter(|(source, _)| two.contains(source)) {
                    (*source, *lane) = (joined, *lane + if *source == two[0] { 0 } else { each });
                }
            }
            return self.gather(ty, picks);
        }
        if each > ty.lanes() {
            let is_high = |(pick, index): (&Option<(Value, u32)>, u32)| pick.is_none_or(|pick| pick == (first, index));
            let is_high = picks.iter().zip(each / 2..).all(is_high);
            let whole = if is_high { first } else { self.gather(ty.vector(2 * ty.lanes()), picks) };
            let whole = if is_high { self.half_of(whole, true) } else { whole };
            return self.regroup(smallvec::from_elem(whole, 1), ty.lanes(), ty.lanes())[0];
        }
        picks.resize(each as usize, None);
        if sources.len() > 2 {
            let is_few = each <= 4 && sources.len() == 3;
            return if is_few { self.move_lanes(first, &picks) } else { self.gather_from_many(ty, &picks, &sources) };
        }
        let number =
            |pick: &Option<(Value, u32)>| pick.map_or(ANY, |(own, lane)| lane + u32::from(own != first) * each);
        self.permute(first, sources.get(1).copied(), &picks.iter().map(number).collect::<Mask>())
    }

    /// `base`, with each lane that `picks` wants from elsewhere put in.
    fn move_lanes(&mut self, base: Value, picks: &Picks) -> Value {
        picks.iter().zip(0..).fold(base, |result, (&pick, at)| match pick.filter(|&pick| pick != (base, at)) {
            Some((source, lane)) => {
                let moved = self.lane_of(source, lane);
                self.with_lane(result, at, moved)
            }
            None => result,
        })
    }

    /// Gathers from each half of the sources and merges the two. Of the ways to arrange the lanes in between, it takes
    /// the one that a transposition needs, in which each step is an interleaving or its inverse.
    fn gather_from_many(&mut self, ty: Type, picks: &Picks, sources: &[Value]) -> Value {
        let lanes = ty.lanes();
        let groups: [Leaves; 2] = match picks[..] {
            [Some((a, _)), Some((b, _)), ..] if a != b && lanes > 4 => {
                [0, 1].map(|parity| sources.iter().copied().skip(parity).step_by(2).collect())
            }
            _ => [&sources[..sources.len().div_ceil(2)], &sources[sources.len().div_ceil(2)..]].map(Leaves::from),
        };
        let (mut halves, mut mask) = ([Picks::new(), Picks::new()], Mask::new());
        for &pick in picks {
            let side = pick.map(|(source, _)| usize::from(groups[1].contains(&source)));
            mask.push(side.map_or(ANY, |side| side as u32 * lanes + halves[side].len() as u32));
            side.into_iter().for_each(|side| halves[side].push(pick));
        }
        // Lanes that come at a stride of four are every other one of those at a stride of two.
        let is_strided = |half: &Picks| matches!(half[..], [Some((a, i)), Some((b, j)), ..] if a == b && j == i + 4);
        if halves.iter().all(|half| is_strided(half) && 2 * half.len() == lanes as usize) {
            halves = halves.map(|half| half.into_iter().flat_map(|pick| [pick, None]).collect());
            let late = u32::from(halves[0][0].is_some_and(|(_, lane)| lane >= 2));
            halves.iter_mut().for_each(|half| half.rotate_right(late as usize));
            mask.iter_mut().filter(|lane| **lane != ANY).for_each(|lane| *lane += *lane % lanes + late);
        }
        let [low, high] = halves.map(|half| self.gather(ty, half));
        self.permute(low, Some(high), &mask)
    }

    /// A shuffle within one held type.
    fn permute(&mut self, a: Value, other: Option<Value>, mask: &[u32]) -> Value {
        let ty = self.ir.ty(a);
        let (lanes, b) = (ty.lanes(), other.unwrap_or(a));
        if is_run(mask, 0) {
            return a;
        }
        let swapped: Mask = mask.iter().map(|&lane| if lane == ANY { ANY } else { lane ^ lanes }).collect();
        let orders = [(a, b, mask), (b, a, &swapped[..])];
        for (a, b, mask) in orders {
            let inst = self.shuffle_inst(a, b, mask.iter().copied());
            if let Some(shuffled) = self.build_if_native(inst) {
                return shuffled;
            }
        }
        if let Some(shuffled) = self.permute_halves(a, b, mask).or_else(|| self.permute_pairs(a, other, mask)) {
            return shuffled;
        }
        let misplaced = |mask: &[u32]| mask.iter().zip(0..).filter(|&(&lane, at)| lane != at && lane != ANY).count();
        let (a, b, mask) = orders[usize::from(misplaced(&swapped) < misplaced(mask))];
        let by_table = (misplaced(mask) > 2).then(|| self.look_up(a, other.map(|_| b), mask));
        by_table.flatten().unwrap_or_else(|| {
            let pick = |&lane: &u32| (lane != ANY).then(|| (if lane < lanes { a } else { b }, lane % lanes));
            self.move_lanes(a, &mask.iter().map(pick).collect())
        })
    }

    fn permute_halves(&mut self, a: Value, b: Value, mask: &[u32]) -> Option<Value> {
        let half = self.half_type(self.ir.ty(a))?;
        let (each, sources) = (half.lanes(), [a, b].map(|own| [false, true].map(|side| self.half_of(own, side))));
        let pick = |&lane: &u32| (lane != ANY).then(|| (sources.as_flattened()[(lane / each) as usize], lane % each));
        let (low, high) = mask.split_at(each as usize);
        let [low, high] = [low, high].map(|own| self.gather(half, own.iter().map(pick).collect()));
        Some(self.joined(low, Some(high)))
    }

    /// Where neighbours move together, and no table is at hand, lanes twice as wide take fewer steps.
    fn permute_pairs(&mut self, a: Value, other: Option<Value>, mask: &[u32]) -> Option<Value> {
        let ty = self.ir.ty(a);
        let (wider, bytes) = (double(ty.as_int()).vector(ty.lanes().div_ceil(2)), Type::I8.vector(ty.bytes()));
        let pair = |two: &[u32]| match *two {
            [ANY, ANY] => Some(ANY),
            [low, high] if low % 2 == 0 && (high == ANY || high == low + 1) => Some(low / 2),
            [ANY, high] if high % 2 == 1 => Some(high / 2),
            _ => None,
        };
        let mask = mask.chunks(2).map(pair).collect::<Option<Mask>>()?;
        if !self.has_native(Op::Bitcast, wider, ty)
            || self.has_native(Op::LookUpBytes, bytes, bytes.vector(2 * ty.bytes()))
        {
            return None;
        }
        let (a, other) = (self.reinterpret(wider, a), other.map(|other| self.reinterpret(wider, other)));
        let shuffled = self.permute(a, other, &mask);
        Some(self.reinterpret(ty, shuffled))
    }

    fn look_up(&mut self, a: Value, b: Option<Value>, mask: &[u32]) -> Option<Value> {
        let ty = self.ir.ty(a);
        let (bytes, size) = (Type::I8.vector(ty.bytes()), ty.lane().bytes());
        let (tables, each) = if self.has_native(Op::LookUpBytes, bytes, bytes.vector(2 * ty.bytes())) {
            ([Some(self.joined(a, b)), None], 2 * ty.lanes())
        } else if self.has_native(Op::LookUpBytes, bytes, bytes) {
            ([Some(a), b], ty.lanes())
        } else {
            return None;
        };
        let mut result = None;
        for (table, position) in tables.into_iter().flatten().zip(0..) {
            let indices = self.numbers(bytes, |at| match mask[(at / size) as usize] {
                lane if lane != ANY && (b.is_none() || lane / each == position) => {
                    (lane % if b.is_none() { ty.lanes() } else { each } * size + at % size).into()
                }
                _ => -1,
            });
            let table = self.reinterpret(bytes.vector(each * size), table);
            let found = self.look_up_bytes(table, indices);
            result = Some(result.map_or(found, |before| self.or(before, found)));
        }
        result.map(|bytes| self.reinterpret(ty, bytes))
    }
}
