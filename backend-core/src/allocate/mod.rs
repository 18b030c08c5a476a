//! Register allocation.
//!
//! It takes machine IR in SSA form. It leaves a register on every register operand; no block parameters, `COMPOSE` or
//! `SPLIT`; and `COPY`, `SPILL` and `RELOAD` for the moves. Each step is linear in the function, or has a limit on its
//! work and a plain way out.
//!
//! One forward walk decides spills and registers together, evicting by next use (Braun and Hack, 2009) and mending
//! each edge afterwards (Traub, Holloway and Smith, 1998). When optimizing, a plan made by priority (Chow and Hennessy,
//! 1990) tells the walk where each value belongs. `docs/allocation.md` has the details.

mod assign;
mod check;
mod coalesce;
mod edits;
mod live_sets;
mod plan;
mod register_file;
mod rewrite;
mod sink;
mod slots;
mod units;
mod values;

pub use check::check;

use crate::graph::Graph;
use crate::ids::{Id, IdVec, Span};
use crate::machine::Function;
use crate::target::{RegSet, Target};
use crate::{Context, Result};
use assign::{Guides, Walk};
use plan::Plan;
use register_file::RegisterFile;
use rewrite::Rewriter;

/// Keeps its buffers from one function to the next.
#[derive(Default)]
pub struct Allocator {
    coalescer: coalesce::Coalescer,
    sinker: sink::Sinker,
    /// For the checker.
    uncoalesced: Option<Function>,
    /// For a target whose allocatable units fit one word, and for any other.
    narrow: Tables<1>,
    wide: Tables<{ RegSet::WORDS }>,
    shared: Shared,
}

#[derive(Default)]
struct Tables<const W: usize> {
    file: RegisterFile<W>,
    plan: Plan<W>,
    walk: assign::Buffers<W>,
}

#[derive(Default)]
struct Shared {
    graph: Graph,
    values: values::Values,
    edits: edits::Edits,

    slots: slots::Slots,
    rewrite: rewrite::Buffers,
}

impl Allocator {
    /// All the stages.
    pub fn run(&mut self, cx: &mut Context, function: &mut Function) -> Result<()> {
        if cx.optimize {
            self.coalesce(cx, function)?;
        }
        self.assign(cx, function)
    }

    /// Removes copies, and leaves the function in SSA form.
    pub fn coalesce(&mut self, cx: &mut Context, function: &mut Function) -> Result<()> {
        if !function.is_assigned {
            self.uncoalesced = cx.options.verify.then(|| function.clone());
            self.coalescer.run(cx, function);
            self.sinker.run(cx, function);
        }
        Ok(())
    }

    /// The same as [`Allocator::assign`]: one walk decides both.
    pub fn spill(&mut self, cx: &mut Context, function: &mut Function) -> Result<()> {
        self.assign(cx, function)
    }

    /// Decides spills and registers, unless they are decided already. With `options.verify` it checks the result, and
    /// that of coalescing if that came just before.
    pub fn assign(&mut self, cx: &mut Context, function: &mut Function) -> Result<()> {
        if function.is_assigned {
            return Ok(());
        }
        if !cx.options.verify {
            return self.allocate(cx, function);
        }
        let uncoalesced = self.uncoalesced.take().filter(|before| before.symbol == function.symbol);
        let original = uncoalesced.unwrap_or_else(|| function.clone());
        self.allocate(cx, function)?;
        check(cx.target, &original, function)
    }

    /// For a function whose registers are assigned a bank at a time.
    pub fn assign_anew(&mut self, cx: &mut Context, function: &mut Function) -> Result<()> {
        (function.is_assigned, self.uncoalesced) = (false, None);
        self.assign(cx, function)
    }

    fn allocate(&mut self, cx: &mut Context, function: &mut Function) -> Result<()> {
        if fits_one_word(cx.target) {
            self.narrow.allocate(cx, function, &mut self.shared)
        } else {
            self.wide.allocate(cx, function, &mut self.shared)
        }
    }
}

impl<const W: usize> Tables<W> {
    fn allocate(&mut self, cx: &mut Context, function: &mut Function, shared: &mut Shared) -> Result<()> {
        let Shared { graph, values, edits, slots, rewrite } = shared;
        self.file.prepare(cx, function, cx.options.max_registers);
        graph.compute_in_order(function, &function.layout);
        values.scan(cx, function);
        if values.has_debug_values {
            values.set_debug_values_aside(cx, function);
        }
        let is_planned = cx.optimize && self.plan.make(cx, function, graph, &self.file, values);
        let guides = Guides { graph, file: &self.file, plan: is_planned.then_some(&self.plan) };
        Walk::run(cx, function, guides, values, edits, &mut self.walk)?;
        slots.assign(cx, function, values, edits);
        Rewriter { cx, function, graph, values, slots, variables: Default::default() }.run(edits, rewrite);
        Ok(())
    }
}

fn fits_one_word(target: &Target) -> bool {
    target.classes.iter().all(|class| {
        let [first, rest @ ..] = class.members.0;
        rest.iter().fold(0, |all, word| all | word) == 0 && first.leading_zeros() + 1 >= class.width.into()
    })
}

/// Sorts `items` by their keys, which are below `keys`, and keeps the order of those that have the same.
fn group<K: Id, T: Copy + Default>(
    items: impl ExactSizeIterator<Item = (K, T)> + Clone,
    keys: usize,
    spans: &mut IdVec<K, Span>,
    sorted: &mut Vec<T>,
) {
    spans.reset(keys, Span::default());
    items.clone().for_each(|(key, _)| spans[key].end += 1);
    let mut total = 0;
    for span in spans.iter_mut() {
        (*span, total) = (Span { start: total, end: total }, total + span.end);
    }
    sorted.resize(items.len(), T::default());
    for (key, item) in items {
        sorted[spans[key].end as usize] = item;
        spans[key].end += 1;
    }
}
