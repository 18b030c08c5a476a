//! What is settled of each access between legalization and selection.

use crate::Context;
use crate::graph::Graph;
use crate::ir::{CallFlags, Function, Inst, Op};
use crate::target::Simt;

pub fn tidy_accesses(cx: &mut Context, simt: &Simt, ir: &mut Function) {
    // Legalization leaves its own accesses to the frame in the generic space.
    for value in ir.insts.ids() {
        let inst = ir[value];
        if matches!(inst.op, Op::Load | Op::Store)
            && inst.access().space() == 0
            && ir.ty(inst.args[inst.op.arity() - 1]) == Simt::STACK_ADDRESS
        {
            ir[value].imm = inst.access().in_space(simt.stack_space).0;
        }
    }
    if cx.optimize {
        if simt.noted(&ir.info, "is_entry") != 0 {
            mark_unwritten(simt, ir);
        }
        super::merge::merge_accesses(cx, simt, ir);
    }
}

/// A load that no write can have come before reads what memory held at the launch, and so counts as invariant.
fn mark_unwritten(simt: &Simt, ir: &mut Function) {
    let is_common = |space: u8| space != simt.shared_space && space != simt.stack_space;
    let may_write = |ir: &Function, inst: &Inst| match inst.op {
        Op::Store | Op::AtomicStore | Op::AtomicRmw | Op::Cmpxchg => is_common(inst.access().space()),
        Op::Call | Op::Intrinsic => !ir.calls[inst.call()].flags.contains(CallFlags::READ_ONLY),
        op => matches!(op, Op::Fence | Op::AtomicLoad),
    };
    let mut graph = Graph::default();
    graph.compute_order(ir);
    let writes = |&block: &_| ir.body(block).iter().any(|&value| may_write(ir, &ir[value]));
    let (mut work, mut is_after): (Vec<_>, _) =
        (graph.order.iter().copied().filter(writes).collect(), vec![false; ir.blocks.len()]);
    while let Some(block) = work.pop() {
        let targets = ir.edges_of(block).iter().map(|edge| edge.to);
        work.extend(targets.filter(|to| !std::mem::replace(&mut is_after[to.index()], true)));
    }
    for &block in graph.order.iter().filter(|block| !is_after[block.index()]) {
        for position in ir.blocks[block].body.range() {
            let (value, inst) = (ir.order[position], ir[ir.order[position]]);
            if may_write(ir, &inst) {
                break;
            } else if inst.op == Op::Load && is_common(inst.access().space()) && !inst.access().is_volatile() {
                ir[value].imm = inst.access().invariant(true).0;
            }
        }
    }
}
