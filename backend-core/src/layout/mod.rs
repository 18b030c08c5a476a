//! Block layout, after the frame stage and only when optimizing.

use crate::Context;
use crate::machine::{Block, Function};
use crate::stats::Counter;
use crate::target::Opcode;

#[derive(Default)]
pub struct Arranger {
    graph: crate::graph::Graph,
}

impl Arranger {
    pub fn run(&mut self, cx: &mut Context, function: &mut Function) {
        for index in 0..function.edges.len() {
            let to: Block = function.edges[index].to;
            if let [only] = function.body(to)
                && only.opcode == Opcode::JUMP
                && function.blocks[to].landing_pad.is_none()
                && !function.labels.contains(&to)
                && cx.apply(Counter::ThreadJumps)
            {
                function.edges[index].to = function.edges_of(to)[0].to;
            }
        }
        self.graph.compute_order(function);
        function.layout.retain(|&block| self.graph.is_reached(block));
    }
}
