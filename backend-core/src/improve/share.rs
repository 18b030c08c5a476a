//! One walk in reverse postorder that shares equal instructions, hoists invariant ones, and drops repeated compares.

use crate::Context;
use crate::graph::Analyses;
use crate::ids::IdVec;
use crate::machine::{Block, Function, Inst, Kind, Operand, OperandFlags, VReg};
use crate::stats::Counter;
use crate::target::{Form, Opcode, OpcodeFlags, OpcodeInfo};
use rustc_hash::{FxHashMap, FxHasher};
use std::hash::Hasher;

/// How many earlier instructions with the same hash to look at, and how many loops to look out of.
const LONGEST_CHAIN: usize = 4;
const DEEPEST_HOIST: usize = 4;

/// An instruction whose result later ones may use.
#[derive(Clone, Copy)]
struct Available {
    inst: Inst,
    block: Block,
    /// How many calls come before it.
    calls: u32,
    is_hoisted: bool,
    previous: u32,
}

#[derive(Default)]
pub struct Sharer {
    homes: IdVec<VReg, Block>,
    /// It goes straight to a fixed register or a parameter, so sharing it would only turn it into a copy.
    is_passed: IdVec<VReg, bool>,
    latest: FxHashMap<u64, u32>,
    available: Vec<Available>,
    hoisted: Vec<(Block, Inst)>,
    calls: u32,
    scratch: Function,
}

fn replace(operands: &mut [Operand], replacements: &IdVec<VReg, VReg>) {
    for operand in operands.iter_mut().filter(|operand| matches!(operand.kind, Kind::Use | Kind::Debug)) {
        while let Some(&other) = replacements.get(operand.vreg().index()).filter(|other| other.is_some()) {
            operand.id = other.0;
        }
    }
}

/// It computes one register from its operands, and could do so anywhere.
fn is_pure(info: &OpcodeInfo, operands: &[Operand]) -> bool {
    let [result, inputs @ ..] = operands else { return false };
    info.is_pure()
        && info.reads | info.writes == 0
        && (result.kind == Kind::Def && result.flags.is_empty())
        && inputs.iter().all(|input| input.kind != Kind::Def && input.flags.is_empty())
}

/// Whether it gathers a scalar from the lanes of a wave, and so depends on which of them are active.
fn reads_lanes(cx: &Context, function: &Function, info: &OpcodeInfo, operands: &[Operand]) -> bool {
    let Some(simt) = cx.target.simt else { return false };
    let is_reserved = |own: &Operand| own.is_register() && !own.is_virtual();
    operands.iter().any(is_reserved)
        || cx.target.class(function.vregs[operands[0].vreg()]).bank == simt.scalar_bank
            && info.traits & simt.per_lane != 0
}

impl Sharer {
    pub fn run(
        &mut self,
        cx: &mut Context,
        function: &mut Function,
        flow: &Analyses,
        replacements: &mut IdVec<VReg, VReg>,
    ) {
        self.homes.reset(function.vregs.len(), Block::NONE);
        self.is_passed.reset(function.vregs.len(), false);
        let fixed = function.operands.iter().filter(|operand| operand.flags.contains(OperandFlags::FIXED));
        let args = function.edges.iter().flat_map(|edge| &function.operands[edge.args]);
        fixed
            .chain(args)
            .filter(|operand| operand.is_virtual())
            .for_each(|operand| self.is_passed[operand.vreg()] = true);
        self.latest.clear();
        self.latest.shrink_to(function.insts.len().max(256));
        self.available.clear();
        for &block in &flow.graph.order {
            self.visit(cx, function, flow, replacements, block);
        }
        self.hoisted.sort_by_key(|&(block, _)| block);
        for arrivals in self.hoisted.chunk_by(|a, b| a.0 == b.0) {
            let (block, start) = (arrivals[0].0, function.insts.len());
            let (body, terminator) = (function.blocks[block].body, function.terminator(block));
            function.insts.extend_from_within(body.start as usize..body.end as usize - 1);
            function.insts.extend(arrivals.iter().map(|&(_, inst)| inst).chain([terminator]));
            function.set_body(block, start);
        }
        self.hoisted.clear();
    }

    fn visit(
        &mut self,
        cx: &mut Context,
        function: &mut Function,
        flow: &Analyses,
        replacements: &mut IdVec<VReg, VReg>,
        block: Block,
    ) {
        function.params(block).iter().for_each(|param| self.homes[param.vreg()] = block);
        let body = function.blocks[block].body;
        let (mut end, mut last_compare) = (body.start as usize, None::<Inst>);
        for position in body.range() {
            let inst = function.insts[position];
            replace(&mut function.operands[inst.operands], replacements);
            let (info, operands) = (cx.target.opcode(inst.opcode), function.operands_of(inst));
            let stays = if is_pure(info, operands)
                && !reads_lanes(cx, function, info, operands)
                && !matches!(inst.opcode, Opcode::COPY | Opcode::UNDEF)
            {
                replacements[operands[0].vreg()].is_none() && self.place(cx, function, flow, replacements, block, inst)
            } else if info.writes != 0 || info.flags.intersects(OpcodeFlags::CALLS | OpcodeFlags::HAS_EFFECT) {
                self.calls += u32::from(info.flags.contains(OpcodeFlags::CALLS));
                let is_same = |last: Inst| last.opcode == inst.opcode && function.operands_of(last) == operands;
                let repeats = last_compare.is_some_and(is_same) && cx.apply(Counter::DropCompare);
                last_compare = (info.flags.is_empty() && info.reads == 0).then_some(inst);
                !repeats
            } else {
                true
            };
            if stays {
                let defs = function
                    .operands_of(inst)
                    .iter()
                    .filter(|operand| operand.kind == Kind::Def && operand.is_virtual());
                defs.for_each(|def| self.homes[def.vreg()] = block);
                function.insts[end] = inst;
                end += 1;
            }
        }
        function.blocks[block].body.end = end as u32;
        for index in function.blocks[block].edges.range() {
            replace(&mut function.operands[function.edges[index].args], replacements);
        }
    }

    /// Whether a pure instruction stays where it is.
    fn place(
        &mut self,
        cx: &mut Context,
        function: &Function,
        flow: &Analyses,
        replacements: &mut IdVec<VReg, VReg>,
        block: Block,
        inst: Inst,
    ) -> bool {
        let (info, operands) = (cx.target.opcode(inst.opcode), function.operands_of(inst));
        let (result, inputs) = (operands[0].vreg(), &operands[1..]);
        let is_constant = info.flags.contains(OpcodeFlags::REMATERIALIZES);
        let is_cheap = is_constant && self.length(cx, function, inst) == 1;
        if is_cheap && self.is_passed[result] {
            return true;
        }
        let mut hasher = FxHasher::default();
        hasher.write_u16(inst.opcode.0);
        inputs.iter().for_each(|input| hasher.write_u64(u64::from(input.id) ^ (input.value as u64).rotate_left(32)));
        let latest = self.latest.entry(hasher.finish()).or_insert(u32::MAX);
        let chain = std::iter::successors(self.available.get(*latest as usize), |own| {
            self.available.get(own.previous as usize)
        });
        let serves = |earlier: &&Available| {
            let theirs = function.operands_of(earlier.inst);
            // Keeping a value across a call costs more than making it again.
            let is_near = earlier.calls == self.calls && (earlier.block == block || !is_cheap);
            (earlier.inst.opcode == inst.opcode && theirs[1..] == *inputs)
                && function.vregs[theirs[0].vreg()] == function.vregs[result]
                && flow.dominators.dominates(earlier.block, block)
                && (is_near || (earlier.is_hoisted && flow.loops.depth(block) > flow.loops.depth(earlier.block)))
        };
        if let Some(earlier) = chain.take(LONGEST_CHAIN).find(serves)
            && cx.apply(Counter::Share)
        {
            replacements[result] = function.operands_of(earlier.inst)[0].vreg();
            return false;
        }
        let outside = hoisting_place(function, flow, &self.homes, block, inputs).filter(|_| cx.apply(Counter::Hoist));
        let previous = std::mem::replace(latest, self.available.len() as u32);
        let (block, is_hoisted) = (outside.unwrap_or(block), outside.is_some());
        self.available.push(Available { inst, block, calls: self.calls, is_hoisted, previous });
        if is_hoisted {
            self.homes[result] = block;
            self.hoisted.push((block, inst));
        }
        !is_hoisted
    }

    /// How many instructions one that rematerializes stands for.
    fn length(&mut self, cx: &Context, function: &Function, inst: Inst) -> usize {
        let Form::Pseudo(expand) = cx.target.opcode(inst.opcode).form else { return 1 };
        self.scratch.insts.clear();
        self.scratch.operands.clear();
        self.scratch.features = function.features;
        expand(&mut self.scratch, function.operands_of(inst));
        self.scratch.insts.len()
    }
}

/// The least often run of the blocks that lead into the loops around `block` in which `inputs` do not change.
fn hoisting_place(
    function: &Function,
    flow: &Analyses,
    homes: &IdVec<VReg, Block>,
    block: Block,
    inputs: &[Operand],
) -> Option<Block> {
    let (mut around, mut best) = (flow.loops.of(block), block);
    for _ in 0..DEEPEST_HOIST {
        let changes = |input: &Operand| input.is_virtual() && flow.loops.contains(around, homes[input.vreg()]);
        if around.is_none() || inputs.iter().any(changes) {
            break;
        }
        let before = flow.dominators.parent(flow.loops.loops[around].header);
        let has_room = function.terminator(before).opcode != Opcode::AFTER_INVOKE;
        if has_room && function.blocks[before].frequency < function.blocks[best].frequency {
            best = before;
        }
        around = flow.loops.loops[around].parent;
    }
    (best != block).then_some(best)
}
