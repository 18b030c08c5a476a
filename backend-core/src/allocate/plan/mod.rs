//! The plan that guides the walk when optimizing: a home register for each affinity set that deserves one.
//!
//! Sets choose in order of how much they are used for their length, each among the registers that are still unclaimed
//! throughout its life, by what the choice costs in moves, in reloads after calls and in saves. One that gets none
//! tries again for each loop that uses it. Nothing is ever taken back.

mod fast_paths;
mod occupancy;
mod sets;
mod split;
mod survey;

use super::group;
use super::live_sets::LiveSets;
use super::register_file::RegisterFile;
use super::units::Units;
use super::values::{Position, Traits, Values};
use crate::Context;
use crate::graph::{Dominators, Graph, Loop, Loops};
use crate::ids::{IdVec, Span};
use crate::machine::{Block, FrameFlags, Function, VReg};
use crate::stats::Counter;
use crate::target::Reg;
use occupancy::Occupancy;
use sets::Sets;
use std::collections::BinaryHeap;
use survey::{Access, Segment, Survey, is_short};

/// The costs of a load or store, and of saving and restoring a register once, in moves.
const MEMORY: f32 = 1.25;
const SAVE: f32 = 1.0;

/// An affinity set, or the part of one within a loop.
#[derive(Clone, Copy)]
struct Piece {
    set: VReg,
    within: Loop,
    /// In `segments` and `accesses`.
    segments: Span,
    accesses: Span,
    /// What it costs to have no register, and what to have any.
    benefit: f32,
    definitions: f32,
    overhead: f32,
}

#[derive(Default)]
pub struct Plan<const W: usize> {
    pub live: LiveSets,
    pub dominators: Dominators,
    /// The units that are some set's home.
    pub touched: Units<W>,
    loops: Loops,
    survey: Survey,
    sets: Sets,
    occupancy: Occupancy<W>,
    frameless: IdVec<Block, bool>,
    shares: IdVec<Block, f32>,
    /// The share of the function's runs that set up its frame.
    framed: f32,
    /// How many calls run in each loop, and how often it is entered.
    loop_weights: IdVec<Loop, (f32, f32)>,
    calling_headers: IdVec<Block, bool>,
    /// For each block, where the layout next changes to another loop.
    run_ends: IdVec<Block, Position>,
    segment_spans: IdVec<VReg, Span>,
    segments: Vec<Segment>,
    access_spans: IdVec<VReg, Span>,
    accesses: Vec<Access>,
    pieces: Vec<Piece>,
    /// Priorities above indices into `pieces`: those of whole sets in order, and those that splitting adds.
    whole: Vec<u64>,
    parts: BinaryHeap<u64>,
    /// Each set's home, and the benefit of that.
    homes: IdVec<VReg, (Reg, f32)>,
    /// The homes of the sets that were split, in order of set and position.
    local_homes: Vec<(Segment, Reg)>,
    gains: Vec<(Reg, f32)>,
    splitter: split::Buffers,
}

impl<const W: usize> Plan<W> {
    /// Returns false for a function that is too large to plan for.
    pub fn make(
        &mut self,
        cx: &mut Context,
        function: &Function,
        graph: &Graph,
        file: &RegisterFile<W>,
        values: &mut Values,
    ) -> bool {
        if !self.live.compute(function, graph, values) {
            return false;
        }
        self.dominators.compute(graph);
        self.loops.compute(graph, &self.dominators);
        let registers = file.classes[cx.target.pointer_class].allowed.len();
        self.survey.take(cx, function, values, &self.live, registers);
        if !function.frame.flags.contains(FrameFlags::RETURNS_TWICE) {
            self.sets.join_parameters(cx, &mut self.survey, values);
        }
        let analyses = (graph, &*values, &self.survey);
        self.framed = 1.0 - fast_paths::find(cx.target, function, analyses, &mut self.frameless, &mut self.shares);
        if !cx.is_enabled(Counter::KeepFastPathFrameless) {
            self.frameless.fill(false);
        }
        self.weigh_loops(function, graph, values);
        self.gather_sets(cx, values);
        while let Some(key) = if self.parts.peek() > self.whole.last() { self.parts.pop() } else { self.whole.pop() } {
            let piece = self.pieces[!key as u32 as usize];
            match self.choose(cx, file, values, &piece) {
                Some(reg) => self.claim(file, values, &piece, reg),
                None => self.split_at_loops(cx, values, &piece),
            }
        }
        self.local_homes.sort_unstable_by_key(|(segment, _)| (segment.vreg, segment.start));
        self.publish(values);
        if self.survey.has_short_values {
            self.release_short_values(values);
        }
        true
    }

    fn gather_sets(&mut self, cx: &mut Context, values: &Values) {
        let set_of = |vreg: VReg| values.of[vreg].set;
        for affinity in &self.survey.affinities {
            let (one, other) = (set_of(affinity.vreg), set_of(affinity.other));
            if one != other {
                cx.stats.add(Counter::JoinLanes, (affinity.lane != 0).into());
                let access = Access { block: affinity.block, weight: affinity.weight, ..Access::default() };
                let lane = u16::from(affinity.lane);
                let downwards = Reg(lane.wrapping_neg());
                self.survey.accesses.push((one, Access { reg: Reg(lane), other, ..access }));
                self.survey
                    .accesses
                    .push((other, Access { reg: downwards, other: one, is_definition: true, ..access }));
            }
        }
        let count = values.of.len();
        let segments = self.survey.segments.iter().map(|&segment| (set_of(segment.vreg), segment));
        group(segments, count, &mut self.segment_spans, &mut self.segments);
        let accesses = self.survey.accesses.iter().map(|&(vreg, access)| (set_of(vreg), access));
        group(accesses, count, &mut self.access_spans, &mut self.accesses);
        self.occupancy.reset(values.positions);
        self.touched = Units::EMPTY;
        self.homes.reset(count, (Reg::NONE, 0.0));
        self.local_homes.clear();
        self.pieces.clear();
        self.whole.clear();
        self.splitter.steps = 64 * values.positions as usize;
        for set in values.of.ids() {
            if !self.segment_spans[set].is_empty() {
                let key = self.add_piece(values, set, Loop::NONE, self.segment_spans[set], self.access_spans[set]);
                self.homes[set].1 = self.pieces[self.pieces.len() - 1].benefit;
                self.whole.push(key | u64::from(cx.target.class(values.of[set].class).width > 1) << 63);
            }
        }
        self.whole.sort_unstable();
    }

    /// Returns its key in the queue.
    fn add_piece(&mut self, values: &Values, set: VReg, within: Loop, segments: Span, accesses: Span) -> u64 {
        let value = &values.of[set];
        let (mut uses, mut definitions, mut moves) = (0.0, 0.0, 0.0);
        for access in &self.accesses[accesses] {
            *(if access.is_definition { &mut definitions } else { &mut uses }) += access.weight;
            moves += if access.reg.is_some() || access.other.is_some() { access.weight } else { 0.0 };
        }
        let entries = self.loop_weights.get(within.index()).map_or(0.0, |weights| weights.1);
        let (benefit, overhead) = if value.is(Traits::REPEATABLE) {
            let cost = if value.is(Traits::CHEAP) { 1.0 } else { 1.5 };
            (uses * cost, moves + (definitions + entries) * cost * 1.01)
        } else {
            ((uses + definitions) * MEMORY, moves + entries * MEMORY)
        };
        let length: u32 = self.segments[segments].iter().map(|segment| segment.end - segment.start).sum();
        let index = self.pieces.len() as u32;
        self.pieces.push(Piece { set, within, segments, accesses, benefit, definitions, overhead });
        // By the length itself, short and cold values would crowd out the state of a long loop.
        let density = benefit / (length as f32 + 25.0).sqrt();
        u64::from(density.max(0.0).to_bits()) << 32 | u64::from(!index)
    }

    fn choose(&mut self, cx: &mut Context, file: &RegisterFile<W>, values: &Values, piece: &Piece) -> Option<Reg> {
        let value = &values.of[piece.set];
        let class = &file.classes[value.class];
        let is_repeatable = value.is(Traits::REPEATABLE);
        if value.is(Traits::UNDEFINED) || is_repeatable && piece.benefit <= piece.overhead {
            return None;
        }
        let (mut claimed, mut calls) = (Units::EMPTY, 0.0);
        for segment in &self.segments[piece.segments] {
            claimed |= self.occupancy.claimed(segment.start, segment.end);
            calls += self.survey.calls_within(segment.start, segment.end);
        }
        let mut free = class.allowed & (!claimed).starts(class.width);
        if calls > 0.0 && !cx.is_enabled(Counter::SplitAroundCalls) {
            free &= class.preserved;
        }
        self.gains.clear();
        for access in &self.accesses[piece.accesses] {
            let base = self.homes.get(access.other.index()).map_or(Reg(0), |home| home.0);
            let reg = Reg(base.0.wrapping_add(access.reg.0));
            if base.is_some() && free.contains(reg) {
                match self.gains.iter_mut().find(|gain| gain.0 == reg) {
                    Some(gain) => gain.1 += access.weight,
                    None => self.gains.push((reg, access.weight)),
                }
            }
        }
        let fixed = Units::of(&values.fixed);
        let lost = file.cheapest(class, free & !class.preserved, self.touched, fixed);
        let kept = if calls > 0.0 || lost.is_none() {
            file.cheapest(class, free & class.preserved, self.touched, fixed)
        } else {
            None
        };
        self.gains.extend([lost, kept].into_iter().flatten().map(|reg| (reg, 0.0)));
        let around_calls = (calls + if is_repeatable { 0.0 } else { calls.min(piece.definitions) }) * MEMORY;
        let cost = |(reg, gain): (Reg, f32)| {
            let save = if class.saved.contains(reg) && !self.touched.contains(reg) { SAVE * self.framed } else { 0.0 };
            (reg, save - gain + if class.preserved.contains(reg) { 0.0 } else { around_calls })
        };
        let (reg, cost) = self.gains.iter().copied().map(cost).min_by(|a, b| a.1.total_cmp(&b.1))?;
        let is_worthwhile = cost + piece.overhead <= piece.benefit;
        let is_split = is_worthwhile && calls > 0.0 && !class.preserved.contains(reg);
        cx.stats.add(Counter::SplitAroundCalls, is_split.into());
        is_worthwhile.then_some(reg)
    }

    fn claim(&mut self, file: &RegisterFile<W>, values: &Values, piece: &Piece, reg: Reg) {
        let units = Units::span(reg, file.classes[values.of[piece.set].class].width);
        self.touched |= units;
        for &segment in &self.segments[piece.segments] {
            self.occupancy.claim(segment.start, segment.end, units);
            if piece.within.is_some() {
                self.local_homes.push((Segment { vreg: piece.set, ..segment }, reg));
            }
        }
        if piece.within.is_none() {
            self.homes[piece.set].0 = reg;
        }
    }

    fn publish(&self, values: &mut Values) {
        for (segment, _) in &self.local_homes {
            values.of[segment.vreg].traits |= Traits::SPLIT;
        }
        for vreg in values.of.ids() {
            let value = &values.of[vreg];
            if !self.survey.is_surveyed(vreg)
                || self.survey.has_short_values && is_short(value, &values.extents[self.block_at(value.defined)])
            {
                continue;
            }
            let set = values.of[vreg].set;
            let split = values.of[set].traits & Traits::SPLIT;
            let value = &mut values.of[vreg];
            value.traits |= split | Traits::PLANNED;
            value.home = self.homes[set].0;
        }
    }

    /// Short values have claimed registers only to keep room. The walk shares that room out better, by next use,
    /// between them and the values that have no home.
    fn release_short_values(&mut self, values: &Values) {
        self.occupancy.reset(values.positions);
        let homes = self.survey.segments.iter().map(|&segment| (segment, values.of[segment.vreg].home));
        for (segment, home) in homes.chain(self.local_homes.iter().copied()) {
            let value = &values.of[segment.vreg];
            if home.is_some() && value.is(Traits::PLANNED) {
                self.occupancy.claim(segment.start, segment.end, Units::span(home, value.width));
            }
        }
    }

    /// Where the values that are planned for live, in order of start.
    #[inline]
    pub fn segments(&self) -> &[Segment] {
        &self.survey.segments
    }

    /// The home of a set that was split.
    pub fn home_at(&self, set: VReg, at: Position) -> Reg {
        let index = self.local_homes.partition_point(|(segment, _)| (segment.vreg, segment.end) < (set, at));
        let near = self.local_homes[index..].iter().take(2).rev();
        let mut homes = near.filter(|(segment, _)| segment.vreg == set && segment.start <= at);
        homes.next().map_or(Reg::NONE, |&(_, reg)| reg)
    }

    /// The units that are a home anywhere from `start` up to `end`.
    #[inline]
    pub fn claimed(&self, start: Position, end: Position) -> Units<W> {
        self.occupancy.claimed(start, end)
    }

    /// Below 2^24, and larger for a set that gains less from a register.
    #[inline]
    pub fn rarity(&self, set: VReg) -> u32 {
        !self.homes[set].1.to_bits() >> 8
    }

    #[inline]
    pub fn calls_between(&self, start: Position, end: Position) -> bool {
        self.survey.calls_within(start, end) > 0.0
    }

    #[inline]
    pub fn block_at(&self, at: Position) -> Block {
        self.survey.blocks[at as usize]
    }

    #[inline]
    pub fn is_frameless(&self, block: Block) -> bool {
        self.frameless[block]
    }

    /// Whether most trips around the loop that `header` opens make a call.
    #[inline]
    pub fn calls_often(&self, header: Block) -> bool {
        self.calling_headers[header]
    }
}
