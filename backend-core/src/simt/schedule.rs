//! Orders the instructions of each block: first for few vector registers, then for early loads.
//!
//! In a block that needs more than the smallest budget, each instruction that makes more registers live than it frees
//! is put off until its result is wanted. Then loads move up, as far as the budget that the function needs anyway has
//! room. It costs the size of the live sets, and a bounded walk for each load.

use crate::Context;
use crate::graph::Graph;
use crate::ids::IdVec;
use crate::machine::{Block, Function, Inst, InstFlags, Kind, VReg};
use crate::stats::Counter;
use crate::target::{Opcode, OpcodeFlags, Simt, Target};

/// How many instructions a load may pass.
const FURTHEST: usize = 64;
/// The registers that early loads leave to the gaps between tuples.
const SLACK: u32 = 8;
const NEVER: u32 = u32::MAX;

struct Scheduler<'a> {
    target: &'a Target,
    function: &'a mut Function,
    /// 0 for a scalar.
    widths: IdVec<VReg, u8>,
    live_out: IdVec<Block, Vec<VReg>>,
    /// For the block at hand.
    lives: IdVec<VReg, Life>,
}

/// By position in a block.
#[derive(Clone, Copy)]
struct Life {
    defined: u32,
    first_use: u32,
    /// One more than that of its last use; 0 without any.
    end: u32,
}

const UNSEEN: Life = Life { defined: NEVER, first_use: NEVER, end: 0 };

/// Returns the most vector registers that are live at once.
pub fn schedule(cx: &mut Context, simt: &Simt, function: &mut Function, budgets: &[u16]) -> u32 {
    let classes = function.vregs.iter().map(|&class| cx.target.class(class));
    let widths = classes.map(|class| if class.bank == simt.scalar_bank { 0 } else { class.width }).collect();
    let (live_out, lives) = (live_out(function, &widths), function.vregs.iter().map(|_| UNSEEN).collect());
    let (layout, mut most) = (function.layout.clone(), 0);
    let mut scheduler = Scheduler { target: cx.target, function, widths, live_out, lives };
    let peak = |pressures: &[u32]| pressures.iter().copied().max().unwrap_or(0);
    let mut pressures = Vec::new();
    for &block in &layout {
        let mut own = scheduler.measure(block, scheduler.function.blocks[block].body.range());
        if peak(&own) + SLACK > budgets[0].into() && cx.is_enabled(Counter::Schedule) {
            let start = scheduler.function.insts.len();
            scheduler.put_off(block);
            let lower = scheduler.measure(block, start..scheduler.function.insts.len());
            if peak(&lower) < peak(&own) && cx.apply(Counter::Schedule) {
                scheduler.function.set_body(block, start);
                own = lower;
            }
        }
        most = most.max(peak(&own));
        pressures.push(own);
    }
    let room = budgets.iter().map(|&budget| u32::from(budget)).find(|&budget| budget >= most).unwrap_or(0);
    for (&block, pressures) in layout.iter().zip(&mut pressures) {
        if cx.is_enabled(Counter::Schedule) && scheduler.load_early(block, pressures, room.saturating_sub(SLACK)) {
            cx.stats.add(Counter::Schedule, 1);
        }
    }
    most
}

fn vregs(function: &Function, inst: Inst, kind: Kind) -> impl Iterator<Item = VReg> + Clone {
    function.operands_of(inst).iter().filter(move |own| own.kind == kind && own.is_virtual()).map(|own| own.vreg())
}

/// The vectors that are live at the end of each block, the arguments of its edges among them.
fn live_out(function: &Function, widths: &IdVec<VReg, u8>) -> IdVec<Block, Vec<VReg>> {
    let mut graph = Graph::default();
    graph.compute_in_order(function, &function.layout);
    let mut homes: IdVec<VReg, Block> = widths.iter().map(|_| Block::NONE).collect();
    let mut reads = Vec::new();
    for &block in &function.layout {
        function.params(block).iter().for_each(|param| homes[param.vreg()] = block);
        for &inst in function.body(block) {
            reads.extend(
                vregs(function, inst, Kind::Use).filter(|&used| homes[used] != block).map(|used| (used, block, false)),
            );
            vregs(function, inst, Kind::Def).for_each(|defined| homes[defined] = block);
        }
        let args = function.edges_of(block).iter().flat_map(|edge| &function.operands[edge.args]);
        reads.extend(args.map(|arg| (arg.vreg(), block, true)));
    }
    reads.retain(|read| widths[read.0] > 0);
    reads.sort_unstable();
    let mut live: IdVec<Block, Vec<VReg>> = function.blocks.iter().map(|_| Vec::new()).collect();
    let mut work = Vec::new();
    for (vreg, block, is_at_end) in reads {
        let sources = |block| graph.predecessors(block).iter().map(|edge| edge.block);
        if is_at_end {
            work.push(block)
        } else {
            work.extend(sources(block))
        }
        while let Some(block) = work.pop() {
            if live[block].last() != Some(&vreg) {
                live[block].push(vreg);
                work.extend(sources(block).filter(|_| block != homes[vreg]));
            }
        }
    }
    live
}

impl Scheduler<'_> {
    fn width(&self, vregs: impl Iterator<Item = VReg>) -> u32 {
        vregs.map(|vreg| u32::from(self.widths[vreg])).sum()
    }

    /// Finds the `lives` in `body`, and returns how many registers each of its instructions needs with all that is live.
    fn measure(&mut self, block: Block, body: std::ops::Range<usize>) -> Vec<u32> {
        let function = &*self.function;
        let insts = &function.insts[body];
        let all = insts.iter().flat_map(|&inst| function.operands_of(inst)).filter(|own| own.is_virtual());
        all.for_each(|own| self.lives[own.vreg()] = UNSEEN);
        self.live_out[block].iter().for_each(|&vreg| self.lives[vreg] = Life { end: NEVER, ..UNSEEN });
        let (mut live, mut pressures) = (self.width(self.live_out[block].iter().copied()), vec![0; insts.len()]);
        for (at, &inst) in insts.iter().enumerate().rev() {
            pressures[at] = live + self.width(vregs(function, inst, Kind::Def).filter(|&own| self.lives[own].end == 0));
            live = pressures[at] - self.width(vregs(function, inst, Kind::Def));
            vregs(function, inst, Kind::Def).for_each(|defined| self.lives[defined].defined = at as u32);
            for used in vregs(function, inst, Kind::Use) {
                let life = &mut self.lives[used];
                live += if life.end == 0 { self.widths[used].into() } else { 0 };
                (life.first_use, life.end) = (at as u32, life.end.max(at as u32 + 1));
            }
        }
        pressures
    }

    /// Whether no load may pass it.
    fn is_barrier(&self, inst: Inst) -> bool {
        use OpcodeFlags as F;
        self.target.opcode(inst.opcode).flags.intersects(F::STORES | F::HAS_EFFECT | F::CALLS | F::ENDS)
            || inst.flags.contains(InstFlags::ORDERED)
    }

    fn loads(&self, inst: Inst) -> bool {
        self.target.opcode(inst.opcode).flags.contains(OpcodeFlags::LOADS)
    }

    /// Appends the block's instructions in their new order. Nothing is put off past what may change the wave's mode.
    fn put_off(&mut self, block: Block) {
        let body = self.function.body(block).to_vec();
        // For one that is put off: the registers that this keeps live.
        let mut costs: Vec<Option<u32>> = vec![None; body.len()];
        let (mut waiting_loads, mut waiting) = (Vec::new(), Vec::new());
        for (at, &inst) in body.iter().enumerate() {
            let (info, defs) = (self.target.opcode(inst.opcode), || vregs(self.function, inst, Kind::Def));
            let wanted_at = defs().map(|defined| self.lives[defined].first_use).min().unwrap_or(NEVER);
            let kept =
                vregs(self.function, inst, Kind::Use).filter(|&used| self.lives[used].end <= wanted_at.min(NEVER - 1));
            let cost_of = |used: VReg| {
                costs.get(self.lives[used].defined as usize).copied().flatten().unwrap_or(self.widths[used].into())
            };
            let cost: u32 = kept.map(cost_of).sum();
            if !self.is_barrier(inst) && info.reads | info.writes == 0 && cost < self.width(defs()) {
                costs[at] = Some(cost);
                (if self.loads(inst) { &mut waiting_loads } else { &mut waiting }).push(at);
                continue;
            }
            let mut work = vec![at];
            if info.flags.intersects(OpcodeFlags::ENDS | OpcodeFlags::CALLS | OpcodeFlags::HAS_EFFECT) {
                work.extend(waiting.drain(..).rev().filter(|&other| costs[other].is_some()));
            }
            if self.is_barrier(inst) {
                work.extend(waiting_loads.drain(..).rev().filter(|&other| costs[other].is_some()));
            }
            costs[at] = Some(0);
            self.emit_with_operands(&body, work, &mut costs);
        }
    }

    fn emit_with_operands(&mut self, body: &[Inst], mut work: Vec<usize>, costs: &mut [Option<u32>]) {
        while let Some(&at) = work.last() {
            let mut sources = vregs(self.function, body[at], Kind::Use).map(|used| self.lives[used].defined as usize);
            let missing = sources.find(|&source| costs.get(source).is_some_and(Option::is_some));
            drop(sources);
            match missing {
                Some(source) => work.push(source),
                None => {
                    self.function.insts.extend(costs[at].take().map(|_| body[at]));
                    work.pop();
                }
            }
        }
    }

    /// Moves each load up, with the instructions that compute its address. Loads keep their order.
    fn load_early(&mut self, block: Block, pressures: &mut [u32], room: u32) -> bool {
        let (body, mut has_moved) = (self.function.blocks[block].body, false);
        for at in 1..body.len() {
            let insts = &self.function.insts[body];
            if !self.loads(insts[at]) || self.is_barrier(insts[at]) {
                continue;
            }
            let (mut moving, mut start) = (vec![at], at);
            let mut read: Vec<VReg> = vregs(self.function, insts[at], Kind::Use).collect();
            let mut width = self.width(vregs(self.function, insts[at], Kind::Def));
            for other in (at.saturating_sub(FURTHEST)..at).rev() {
                let (inst, info) = (insts[other], self.target.opcode(insts[other].opcode));
                let is_needed = vregs(self.function, inst, Kind::Def).any(|defined| read.contains(&defined));
                let more = if is_needed { self.width(vregs(self.function, inst, Kind::Def)) } else { 0 };
                let is_pinned = is_needed && (info.reads | info.writes != 0 || inst.opcode == Opcode::SPLIT);
                if self.loads(inst) || self.is_barrier(inst) || is_pinned || pressures[other] + width + more > room {
                    break;
                }
                if is_needed {
                    read.extend(vregs(self.function, inst, Kind::Use));
                    moving.push(other);
                }
                (start, width) = (other, width + more);
            }
            has_moved |= at + 1 - start > moving.len();
            let insts = &mut self.function.insts[body];
            for (place, &from) in (start..).zip(moving.iter().rev()) {
                insts[place..=from].rotate_right(1);
                pressures[place..=from].rotate_right(1);
            }
            pressures[start + moving.len()..=at].iter_mut().for_each(|pressure| *pressure += width);
        }
        has_moved
    }
}
