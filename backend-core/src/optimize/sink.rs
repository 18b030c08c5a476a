//! Moves an instruction down to where it is needed, when that is a place that does not always run; and so also drops
//! the instructions that nothing needs.

use crate::Context;
use crate::graph::Analyses;
use crate::ids::IdVec;
use crate::ir::{Block, Effect, Function, Op, Value};
use crate::stats::Counter;

/// How far above its uses to look for a place.
const LONGEST_CLIMB: usize = 8;

#[derive(Default)]
pub struct Sinker {
    /// The nearest block that dominates all uses so far.
    needed: IdVec<Value, Block>,
    /// For each block, a list of what moves to its start, in order.
    first: IdVec<Block, Value>,
    next: IdVec<Value, Value>,
    is_changed: IdVec<Block, bool>,
}

impl Sinker {
    pub fn sink(&mut self, cx: &mut Context, ir: &mut Function, flow: &Analyses) {
        self.needed.reset(ir.insts.len(), Block::NONE);
        self.next.reset(ir.insts.len(), Value::NONE);
        self.first.reset(ir.blocks.len(), Value::NONE);
        self.is_changed.reset(ir.blocks.len(), false);
        flow.graph.order.iter().rev().for_each(|&block| self.choose_places(cx, ir, flow, block));
        for &block in flow.graph.order.iter().filter(|&&block| self.is_changed[block]) {
            let old = ir.begin_block(block);
            let mut arrived = self.first[block];
            while arrived.is_some() {
                ir.append(arrived);
                arrived = self.next[arrived];
            }
            for position in old.range() {
                let value = ir.order[position];
                if ir[value].block == block {
                    ir.append(value);
                }
            }
        }
    }

    #[inline]
    fn need(&mut self, flow: &Analyses, ir: &Function, value: Value, block: Block) {
        let known = &mut self.needed[value];
        if known.is_none() || ir[value].block == block {
            *known = block;
        } else if *known != block && ir[value].op.effect() != Effect::Constant && *known != ir[value].block {
            *known = flow.dominators.common(*known, block);
        }
    }

    fn choose_places(&mut self, cx: &mut Context, ir: &mut Function, flow: &Analyses, block: Block) {
        for &arg in ir.edges_of(block).iter().flat_map(|edge| &ir.lists[edge.args]) {
            self.need(flow, ir, arg, block);
        }
        let mut is_before_write = false;
        for position in ir.blocks[block].body.range().rev() {
            let value = ir.order[position];
            let (inst, needed) = (ir[value], self.needed[value]);
            let mut place = block;
            if inst.has_side_effect() {
                is_before_write |= inst.op.effect() != Effect::Ends || inst.op.has_call();
            } else if needed.is_none() {
                (ir[value].block, self.is_changed[block]) = (Block::NONE, true);
                continue;
            } else if needed != block
                && let Some(better) = place_for(ir, flow, value, needed, is_before_write)
                && cx.apply(Counter::Sink)
            {
                place = better;
                ir[value].block = place;
                self.next[value] = std::mem::replace(&mut self.first[place], value);
                (self.is_changed[block], self.is_changed[place]) = (true, true);
            }
            ir.for_each_operand(&inst, |operand| self.need(flow, ir, operand, place));
        }
    }
}

/// The lowest block above `needed` that is one way of a branch, and in no loop that `value` is not in.
fn place_for(ir: &Function, flow: &Analyses, value: Value, needed: Block, is_before_write: bool) -> Option<Block> {
    let (inst, home) = (&ir[value], ir[value].block);
    let reads = inst.op.effect() == Effect::Reads;
    let extends_load = matches!(inst.op, Op::Zext | Op::Sext) && ir[inst.args[0]].op == Op::Load;
    if extends_load || (reads && is_before_write) {
        return None;
    }
    let climb =
        std::iter::successors(Some(needed), |&block| Some(flow.dominators.parent(block)).filter(|&up| up != home));
    climb.take(LONGEST_CLIMB).find(|&block| {
        let [edge] = flow.graph.predecessors(block) else { return false };
        let around = flow.loops.of(block);
        matches!(ir[ir.terminator(edge.block)].op, Op::Br | Op::BrTable)
            && (around.is_none() || flow.loops.contains(around, home))
            && (!reads || edge.block == home)
    })
}
