//! One pass that lists where each value lives, what its register is worth, and which others it would like to share
//! with.

use crate::Context;
use crate::allocate::live_sets::{LiveSets, members};
use crate::allocate::register_file::is_same_shape;
use crate::allocate::values::{Extent, Position, Traits, Value, Values};
use crate::ids::IdVec;
use crate::machine::{Block, Function, Inst, Kind, OperandFlags, VReg};
use crate::stats::Counter;
use crate::target::{Opcode, OpcodeFlags, Reg};

/// With this many registers to spare in a block, its short values need no room kept for them.
const ROOM: u32 = 8;

/// A value needs its register after each instruction from `start` up to, but not including, `end`.
#[derive(Clone, Copy, Default)]
pub struct Segment {
    pub vreg: VReg,
    pub start: Position,
    pub end: Position,
}

/// A move that is saved if `vreg` is `lane` units above `other`.
#[derive(Clone, Copy)]
pub struct Affinity {
    pub vreg: VReg,
    pub other: VReg,
    pub lane: u8,
    /// The two may be one set.
    pub may_join: bool,
    pub weight: f32,
    /// The block that it is in, or that its edge leaves.
    pub block: Block,
}

/// An operand that would be a load or a store if its value had no register.
#[derive(Clone, Copy, Default)]
pub struct Access {
    pub block: Block,
    pub weight: f32,
    /// It is a move in any other register than this; or, if `other` is a value, than this many above that one's.
    pub reg: Reg,
    pub other: VReg,
    pub is_definition: bool,
}

#[derive(Default)]
pub struct Survey {
    /// In order of start.
    pub segments: Vec<Segment>,
    pub affinities: Vec<Affinity>,
    pub accesses: Vec<(VReg, Access)>,
    /// How many calls run before each position.
    calls_before: Vec<f64>,
    pub blocks: Vec<Block>,
    /// Some block is so full that its short values are listed.
    pub has_short_values: bool,
    /// Each value's latest segment; none for a short one in a block with room.
    latest: IdVec<VReg, u32>,
}

/// Whether a value needs no more than any register for a while, within the block that defines it.
#[inline]
pub fn is_short(value: &Value, block: &Extent) -> bool {
    value.last < block.exit
        && value.defined != block.start
        && value.width == 1
        && !value.is(Traits::CROSSES_CALL | Traits::RELATED)
}

impl Survey {
    /// `registers` is how many a usual class has.
    pub fn take(&mut self, cx: &Context, function: &Function, values: &Values, live: &LiveSets, registers: u32) {
        self.segments.clear();
        self.affinities.clear();
        self.accesses.clear();
        self.calls_before.clear();
        self.calls_before.push(0.0);
        self.blocks.clear();
        self.has_short_values = false;
        self.latest.reset(values.of.len(), u32::MAX);
        // Nothing enters the entry, so its set stands for the empty one.
        let mut above = live.entering(Block::ENTRY);
        for &block in &function.layout {
            let extent = values.extents[block];
            self.cross(values, above, live.entering(block), extent.start);
            for param in function.params(block).iter().filter(|param| values.of[param.vreg()].end > extent.start) {
                self.open(param.vreg(), extent.start);
            }
            above = live.leaving(block);
            let crossing = live.entering(block).iter().zip(above).map(|(one, other)| (one | other).count_ones());
            self.body(cx, function, values, block, crossing.sum::<u32>() + ROOM <= registers);
            self.edges(function, values, block);
            self.blocks.resize(extent.exit as usize + 1, block);
        }
        self.cross(values, above, live.entering(Block::ENTRY), values.positions);
    }

    /// Ends and starts the segments that differ between one block's exit and the next one's start.
    #[inline]
    fn cross(&mut self, values: &Values, above: &[u64], below: &[u64], at: Position) {
        let only = |one: &u64, other: &u64| one & !other;
        members(values, above.iter().zip(below).map(|(above, below)| only(above, below)), |vreg| self.reach(vreg, at));
        members(values, above.iter().zip(below).map(|(above, below)| only(below, above)), |vreg| self.open(vreg, at));
    }

    fn body(&mut self, cx: &Context, function: &Function, values: &Values, block: Block, has_room: bool) {
        let (extent, weight) = (values.extents[block], function.blocks[block].frequency);
        let mut calls = self.calls_before[extent.start as usize];
        self.calls_before.push(calls);
        for (&inst, at) in function.body(block).iter().zip(extent.start + 1..) {
            for operand in function.operands_of(inst).iter().filter(|operand| operand.is_virtual()) {
                let (vreg, is_definition) = (operand.vreg(), operand.kind == Kind::Def);
                if is_definition {
                    let value = &values.of[vreg];
                    if is_short(value, &extent) {
                        if has_room {
                            continue;
                        }
                        self.has_short_values = true;
                    }
                    self.open(vreg, at);
                } else if let Some(segment) = self.segments.get_mut(self.latest[vreg] as usize) {
                    segment.end = at;
                } else {
                    continue;
                }
                let reg = if operand.flags.contains(OperandFlags::FIXED) { operand.reg } else { Reg::NONE };
                self.accesses.push((vreg, Access { block, weight, reg, other: VReg::NONE, is_definition }));
                if operand.flags.contains(OperandFlags::TIED) {
                    let def = function.operands_of(inst)[operand.value as usize].vreg();
                    self.relate(values, Affinity { vreg, other: def, lane: 0, may_join: true, weight, block });
                }
            }
            if cx.target.opcode(inst.opcode).flags.contains(OpcodeFlags::CALLS) {
                calls += f64::from(weight);
            } else if matches!(inst.opcode, Opcode::COPY | Opcode::COMPOSE | Opcode::SPLIT) {
                self.relate_parts(cx, function, values, block, inst);
            }
            self.calls_before.push(calls);
        }
        self.calls_before.push(calls);
    }

    fn edges(&mut self, function: &Function, values: &Values, block: Block) {
        for edge in function.edges_of(block).iter().filter(|edge| !edge.args.is_empty()) {
            // A move on an edge out of a branch may also cost a jump.
            let share = edge.probability * if edge.probability < 1.0 { 1.5 } else { 1.0 };
            let weight = function.blocks[block].frequency * share;
            for (arg, param) in function.operands[edge.args].iter().zip(function.params(edge.to)) {
                let (vreg, other) = (arg.vreg(), param.vreg());
                self.reach(vreg, values.extents[block].exit + 1);
                if values.of[other].last != values.of[other].defined && vreg != other {
                    self.relate(values, Affinity { vreg, other, lane: 0, may_join: true, weight, block });
                }
            }
        }
    }

    #[inline]
    fn open(&mut self, vreg: VReg, start: Position) {
        self.latest[vreg] = self.segments.len() as u32;
        self.segments.push(Segment { vreg, start, end: start + 1 });
    }

    #[inline]
    fn reach(&mut self, vreg: VReg, end: Position) {
        self.segments[self.latest[vreg] as usize].end = end;
    }

    #[inline]
    pub fn is_surveyed(&self, vreg: VReg) -> bool {
        self.latest[vreg] != u32::MAX
    }

    fn relate(&mut self, values: &Values, mut affinity: Affinity) {
        let (one, other) = (&values.of[affinity.vreg], &values.of[affinity.other]);
        affinity.may_join &= one.class == other.class && !one.is(Traits::REPEATABLE);
        if !one.is(Traits::UNDEFINED) {
            self.affinities.push(affinity);
        }
    }

    fn relate_parts(&mut self, cx: &Context, function: &Function, values: &Values, block: Block, inst: Inst) {
        let operands = function.operands_of(inst);
        let split = if inst.opcode == Opcode::SPLIT { operands.split_last() } else { operands.split_first() };
        let Some((whole, parts)) = split.filter(|_| operands.iter().all(|operand| operand.is_virtual())) else {
            return;
        };
        let class = |vreg: VReg| cx.target.class(values.of[vreg].class);
        let (other, weight, mut lane) = (whole.vreg(), function.blocks[block].frequency, 0);
        for vreg in parts.iter().map(|part| part.vreg()) {
            let is_copy = inst.opcode == Opcode::COPY;
            if class(vreg).bank == class(other).bank && (is_copy || cx.is_enabled(Counter::JoinLanes)) {
                let may_join = is_copy && is_same_shape(class(vreg), class(other));
                self.relate(values, Affinity { vreg, other, lane, may_join, weight, block });
            }
            lane += class(vreg).width;
        }
    }

    /// How many calls run strictly between two positions.
    #[inline]
    pub fn calls_within(&self, start: Position, end: Position) -> f32 {
        (self.calls_before[end as usize] - self.calls_before[start as usize + 1]) as f32
    }
}
