//! How likely each edge is, from its weight or else by the rules of Ball and Larus (1993); and from that, how often each
//! block runs (Wu and Larus, 1994).

use super::View;
use crate::graph::{Dominators, Graph, Loop, Loops};
use crate::ids::IdVec;
use crate::ir::{Block, CallFlags, Function, IntCondition, Op};
use crate::machine;

/// Against 1 for an ordinary edge.
const COLD_WEIGHT: f32 = 1.0 / 2048.0;
const LOOP_EXIT_WEIGHT: f32 = 1.0 / 16.0;
const EQUALITY_WEIGHT: f32 = 0.6;
/// No loop is taken to turn more often than this.
const MOST_TURNS: f32 = 64.0;

#[derive(Default)]
pub struct Likelihood {
    dominators: Dominators,
    loops: Loops,
    order: Vec<Block>,
    is_cold: IdVec<Block, bool>,
    /// For each loop, the share of its header's runs that come back.
    returning: IdVec<Loop, f32>,
    members: Vec<(Loop, Block)>,
}

impl Likelihood {
    pub fn estimate(&mut self, view: &View, graph: &mut Graph, out: &mut machine::Function) {
        let ir = view.ir;
        self.order.clone_from(&graph.order);
        graph.compute_in_order(ir, &self.order);
        self.dominators.compute(graph);
        self.loops.compute(graph, &self.dominators);
        self.is_cold.reset(ir.blocks.len(), false);
        for &block in graph.order.iter().rev() {
            self.is_cold[block] = self.leads_to_cold(ir, block);
        }
        graph.order.iter().for_each(|&block| self.weigh_edges(ir, block, out));
        self.find_frequencies(graph, out);
    }

    fn leads_to_cold(&self, ir: &Function, block: Block) -> bool {
        let is_rare = |&value: &crate::ir::Value| match ir[value].op {
            Op::Unreachable | Op::LandingPad => true,
            Op::Call | Op::Invoke | Op::TailCall => ir.calls[ir[value].call()].flags.contains(CallFlags::COLD),
            _ => false,
        };
        let edges = ir.edges_of(block);
        (!edges.is_empty() && edges.iter().all(|edge| self.is_cold[edge.to])) || ir.body(block).iter().any(is_rare)
    }

    fn weigh_edges(&self, ir: &Function, block: Block, out: &mut machine::Function) {
        let (edges, own) = (ir.edges_of(block), self.loops.of(block));
        let is_weighted = edges.iter().any(|edge| edge.weight != 0);
        // Small weights are only a count of the cases of a switch.
        let is_measured = edges.iter().any(|edge| edge.weight % 4 != 0);
        let unlikely = unlikely_edge(ir, block);
        let probabilities = &mut out.edges[ir.blocks[block].edges];
        for (index, (edge, machine)) in edges.iter().zip(probabilities.iter_mut()).enumerate() {
            let guess = match () {
                _ if self.is_cold[edge.to] => COLD_WEIGHT,
                _ if is_measured => 1.0,
                _ if own.is_some() && !self.loops.contains(own, edge.to) => LOOP_EXIT_WEIGHT,
                _ if unlikely == Some(index) && !is_weighted => EQUALITY_WEIGHT,
                _ => 1.0,
            };
            machine.probability = guess * edge.weight.max(1) as f32;
        }
        let total: f32 = probabilities.iter().map(|edge| edge.probability).sum();
        probabilities.iter_mut().for_each(|edge| edge.probability /= total);
    }

    /// First, loop by loop from the inside, finds how much of each header's runs comes back to it. Then one pass in
    /// order gives every block its frequency.
    fn find_frequencies(&mut self, graph: &Graph, out: &mut machine::Function) {
        /// A block is visited for this many of the loops around it. Further out, a loop is taken to turn a few times.
        const DEEPEST: usize = 6;
        self.returning.reset(self.loops.loops.len(), 0.0);
        let mut members = std::mem::take(&mut self.members);
        members.clear();
        for &block in &graph.order {
            let around = |own: &Loop| Some(self.loops.loops[*own].parent).filter(|parent| parent.is_some());
            let innermost = Some(self.loops.of(block)).filter(|own| own.is_some());
            members.extend(std::iter::successors(innermost, around).take(DEEPEST).map(|own| (own, block)));
        }
        members.sort_by_key(|&(own, _)| own);
        out.blocks.iter_mut().for_each(|block| block.frequency = 0.0);
        for body in members.chunk_by(|a, b| a.0 == b.0) {
            let (own, header) = body[0];
            out.blocks[header].frequency = 1.0;
            body[1..].iter().for_each(|&(_, block)| self.propagate(graph, block, out));
            let latches = graph.predecessors(header).iter().filter(|edge| graph.goes_back(edge.block, header));
            self.returning[own] =
                latches.map(|edge| flow(out, edge.block, edge.edge)).sum::<f32>().min(1.0 - 1.0 / MOST_TURNS);
            body.iter().for_each(|&(_, block)| out.blocks[block].frequency = 0.0);
        }
        self.members = members;
        out.blocks[Block::ENTRY].frequency = 1.0;
        graph.order[1..].iter().for_each(|&block| self.propagate(graph, block, out));
    }

    fn propagate(&self, graph: &Graph, block: Block, out: &mut machine::Function) {
        let forward = graph.predecessors(block).iter().filter(|edge| !graph.goes_back(edge.block, block));
        let entering: f32 = forward.map(|edge| flow(out, edge.block, edge.edge)).sum();
        let returning = if self.loops.is_header(block) { self.returning[self.loops.of(block)] } else { 0.0 };
        out.blocks[block].frequency = (entering / (1.0 - returning)).clamp(1e-12, 1e12);
    }
}

fn flow(function: &machine::Function, block: Block, edge: u32) -> f32 {
    function.blocks[block].frequency * function.edges_of(block)[edge as usize].probability
}

/// Two things are seldom equal, and a number is seldom negative.
fn unlikely_edge(ir: &Function, block: Block) -> Option<usize> {
    let terminator = Some(&ir[ir.terminator(block)]).filter(|inst| inst.op == Op::Br)?;
    let compare = Some(&ir[terminator.args[0]]).filter(|inst| inst.op == Op::Icmp)?;
    let is_bit_test = ir[compare.args[0]].op == Op::And;
    match (compare.int_condition(), ir.as_const(compare.args[1])) {
        (IntCondition::Eq, _) if !is_bit_test => Some(0),
        (IntCondition::Ne, _) if !is_bit_test => Some(1),
        (IntCondition::Slt, Some(0 | 1)) => Some(0),
        (IntCondition::Sgt, Some(0 | -1)) => Some(1),
        _ => None,
    }
}
