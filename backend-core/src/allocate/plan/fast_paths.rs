//! The blocks that can run before the function has a frame.

use super::survey::Survey;
use crate::allocate::values::Values;
use crate::graph::Graph;
use crate::ids::IdVec;
use crate::machine::{Block, Function};
use crate::target::{OpcodeFlags, Target};

/// The share of a function's runs that must leave without a call, for that to be worth some moves on the others.
const LEAST_SHARE: f32 = 0.1;

/// Marks the blocks that no call precedes, and from which the function can return without one. Returns the share of its
/// runs that do.
pub fn find(
    target: &Target,
    function: &Function,
    (graph, values, survey): (&Graph, &Values, &Survey),
    frameless: &mut IdVec<Block, bool>,
    shares: &mut IdVec<Block, f32>,
) -> f32 {
    frameless.reset(function.blocks.len(), false);
    shares.reset(function.blocks.len(), 0.0);
    if survey.calls_within(0, values.positions) == 0.0 {
        return 0.0;
    }
    let returns = |block| target.opcode(function.terminator(block).opcode).flags.contains(OpcodeFlags::RETURNS);
    let mut total = 0.0;
    shares[Block::ENTRY] = 1.0;
    for &block in &graph.order {
        let extent = values.extents[block];
        let calls = extent.next_call < extent.exit - u32::from(returns(block));
        let is_early = graph.predecessors(block).iter().all(|from| frameless[from.block]);
        frameless[block] = is_early && !calls;
        if returns(block) && !calls {
            total += shares[block];
        } else if frameless[block] {
            function.edges_of(block).iter().for_each(|edge| shares[edge.to] += shares[block] * edge.probability);
        }
    }
    for &block in graph.order.iter().rev() {
        let is_exit = |to: Block| returns(to) && values.extents[to].next_call >= values.extents[to].exit - 1;
        let leads_out =
            is_exit(block) || function.edges_of(block).iter().any(|edge| frameless[edge.to] || is_exit(edge.to));
        frameless[block] &= leads_out && total >= LEAST_SHARE;
    }
    if total >= LEAST_SHARE { total } else { 0.0 }
}
