//! Optimization of legal IR. The input is taken to be optimized already, so this adds only what depends on the machine,
//! and what a naive front end needs most. It makes no instruction that the target lacks, and leaves the blocks and
//! edges as they are. Each step is one or two walks.

mod induction;
mod promote;
mod sink;

pub(crate) use promote::Promoter;

use crate::Context;
use crate::graph::Analyses;
use crate::ir::Function;
use crate::stats::Counter;

/// What is kept from one function to the next.
#[derive(Default)]
pub struct Optimizer {
    flow: Analyses,
    promoter: Promoter,
    induction: induction::Induction,
    sinker: sink::Sinker,
}

impl Optimizer {
    pub fn run(&mut self, cx: &mut Context, ir: &mut Function) {
        self.flow.compute(ir);
        self.promoter.promote_locals(ir, &self.flow.graph, || cx.apply(Counter::PromoteLocal));
        self.induction.run(cx, ir, &self.flow);
        self.sinker.sink(cx, ir, &self.flow);
    }
}
