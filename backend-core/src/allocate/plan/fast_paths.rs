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
    let is_free = |block: Block| {
        let extent = &values.extents[block];
        extent.next_call >= extent.exit || extent.next_call + 1 == extent.exit && returns(block)
    };
    for &block in &graph.order {
        if shares[block] == 0.0 || !is_free(block) {
            continue;
        }
        frameless[block] = graph.predecessors(block).iter().all(|from| frameless[from.block]);
        if returns(block) {
            total += shares[block];
        } else if frameless[block] {
            function.edges_of(block).iter().for_each(|edge| shares[edge.to] += shares[block] * edge.probability);
        }
    }
    for &block in graph.order.iter().rev() {
        if frameless[block] {
            let leads_out = |to: Block| frameless[to] || returns(to) && is_free(to);
            let is_on_the_way = returns(block) || function.edges_of(block).iter().any(|edge| leads_out(edge.to));
            frameless[block] = is_on_the_way && total >= LEAST_SHARE;
        }
    }
    if total >= LEAST_SHARE { total } else { 0.0 }
}
