//! The one check that a reader cannot make as it goes: that definitions dominate uses.

use super::{Block, Function, Op, Value};
use crate::graph::{Dominators, Graph};
use crate::{Result, bail};

/// Keeps its buffers from one function to the next.
#[derive(Default)]
pub struct Dominance {
    pub(super) graph: Graph,
    pub(super) dominators: Dominators,
}

impl Dominance {
    pub(super) fn compute(&mut self, function: &Function) {
        self.graph.compute(function);
        self.dominators.compute(&self.graph);
    }

    /// For a function whose instructions are numbered in order within each block.
    pub fn check(&mut self, function: &Function) -> Result<()> {
        self.compute(function);
        let (mut is_sound, has_invokes) = (true, !function.landing_pads.is_empty());
        for &block in &self.graph.order {
            let is_available = |value: Value, user: Value| match function[value].block {
                Block::NONE => true,
                home if home == block => value < user,
                home => {
                    self.dominators.dominates(home, block)
                        && (!has_invokes || self.has_returned(function, value, block))
                }
            };
            for &user in function.body(block) {
                let inst = &function[user];
                inst.operands().iter().for_each(|&value| is_sound &= is_available(value, user));
                if inst.op.has_call() {
                    for value in function.arguments[function.calls[inst.call()].arguments].iter().map(|own| own.value) {
                        is_sound &= is_available(value, user) && !is_result_of(function, value, user);
                    }
                }
            }
            for (index, edge) in function.edges_of(block).iter().enumerate() {
                for &value in &function.lists[edge.args] {
                    let is_lost = has_invokes && index == 1 && is_invoked(function, value, block);
                    is_sound &= is_available(value, Value::NONE) && !is_lost;
                }
            }
            if !is_sound {
                bail!("block {} uses a value whose definition does not run first on every way there", block.0);
            }
        }
        Ok(())
    }

    /// The results of an `invoke` exist only past its first edge.
    pub(super) fn has_returned(&self, function: &Function, value: Value, block: Block) -> bool {
        let home = function[value].block;
        if !is_invoked(function, value, home) {
            return true;
        }
        function.edges_of(home).first().is_some_and(|normal| {
            let mut ways_in = self.graph.predecessors(normal.to).iter();
            self.dominators.dominates(normal.to, block)
                && ways_in.all(|way| way.block == home || self.dominators.dominates(normal.to, way.block))
        })
    }
}

fn is_result_of(function: &Function, value: Value, call: Value) -> bool {
    function[value].op == Op::Result && function[value].call() == function[call].call()
}

/// Whether `value` is a result of an `invoke` that ends `block`.
fn is_invoked(function: &Function, value: Value, block: Block) -> bool {
    function[value].op == Op::Result && {
        let last = function.terminator(block);
        function[last].op == Op::Invoke && is_result_of(function, value, last)
    }
}
