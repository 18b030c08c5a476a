//! Allocation in two rounds, within the budget of the highest occupancy that costs no spill.
//!
//! Each round hides the other's operands from the allocator, as numbers.

use super::lanes;
use super::linearize::linearize;
use super::waves::Waves;
use crate::allocate::Allocator;
use crate::ids::Span;
use crate::machine::{Block, Function, Kind, Operand};
use crate::stats::Counter;
use crate::target::{Budget, Opcode, Simt};
use crate::{Context, Error, Result};

/// How many budgets are tried before the largest.
const MOST_ATTEMPTS: usize = 3;

pub fn allocate(cx: &mut Context, simt: &Simt, allocator: &mut Allocator, function: &mut Function) -> Result<()> {
    if function.is_assigned {
        return Ok(());
    }
    let budgets = (simt.passes.budgets)(cx, function);
    let (&most, tighter) = budgets.split_last().expect("a function has a budget");
    let tighter = if cx.optimize && cx.is_enabled(Counter::RaiseOccupancy) && cx.options.max_registers.is_none() {
        tighter
    } else {
        &[]
    };
    let pressure = if cx.optimize {
        super::schedule::schedule(cx, simt, function, &Vec::from_iter(budgets.iter().map(|own| own.vectors)))
    } else {
        0
    };
    let (before, mut rounds) = (cx.stats.clone(), Rounds { cx, simt, allocator });
    for &budget in tighter.iter().filter(|&&budget| u32::from(budget.vectors) >= pressure).take(MOST_ATTEMPTS) {
        if let Ok(allocated) = rounds.within(function, Budget { aside: 0, ..budget })
            && rounds.cx.stats.get(Counter::VectorSpills) == before.get(Counter::VectorSpills)
        {
            rounds.cx.stats.add(Counter::RaiseOccupancy, 1);
            *function = allocated;
            return Ok(());
        }
        rounds.cx.stats = before.clone();
    }
    *function = rounds.within(function, most)?;
    Ok(())
}

struct Rounds<'a, 'cx> {
    cx: &'a mut Context<'cx>,
    simt: &'a Simt,
    allocator: &'a mut Allocator,
}

/// What a round has hidden: operands by their place in the pool.
type Hidden = Vec<(usize, Operand)>;

impl Rounds<'_, '_> {
    /// Allocates a copy of `original` within `budget`. If no register is then left to keep spilled scalars
    /// in, it sets some aside and starts again.
    fn within(&mut self, original: &Function, budget: Budget) -> Result<Function> {
        let (mut set_aside, stats) = (Vec::new(), self.cx.stats.clone());
        loop {
            let mut function = original.clone();
            let words = self.cx.target.class(self.simt.class(false, 1));
            let aside =
                self.cx.target.classes.get(words.spills_to.index()).into_iter().flat_map(|class| class.members.iter());
            let withheld = words.members.iter().skip(budget.vectors.into()).chain(aside.skip(budget.aside.into()));
            withheld.for_each(|unit| function.frame.reserved.insert(unit));
            let candidates = lanes::candidates(self.cx.target, self.simt, &function);
            set_aside.iter().for_each(|&unit| function.frame.reserved.insert(unit));
            self.both(&mut function)?;
            let Err(needed) = lanes::spill_to_lanes(self.cx, self.simt, &mut function, &candidates) else {
                return Ok(function);
            };
            let kept = candidates.len().checked_sub(needed.max(set_aside.len() + 1));
            set_aside = candidates[kept.ok_or_else(|| Error::unsupported("this many spilled scalars"))?..].to_vec();
            self.cx.stats = stats.clone();
        }
    }

    fn is_scalar(&self, function: &Function, operand: &Operand) -> bool {
        self.cx.target.class(function.vregs[operand.vreg()]).bank == self.simt.scalar_bank
    }

    fn both(&mut self, function: &mut Function) -> Result<()> {
        let (order, edges) = (function.layout.clone(), function.edges.len());
        let mut params = Vec::new();
        for &block in &order {
            let (vectors, scalars) = self.part(function, function.blocks[block].params);
            function.blocks[block].params = vectors;
            params.push(scalars);
        }
        let mut args = vec![Span::default(); edges];
        for index in order.iter().flat_map(|&block| function.blocks[block].edges.range()).collect::<Vec<_>>() {
            (function.edges[index].args, args[index]) = self.part(function, function.edges[index].args);
        }
        let (waves, blocks) = (Waves::new(function, &order), function.blocks.len());
        let scalars = self.hide(function, true);
        self.allocator.assign_anew(self.cx, function)?;
        reveal(function, scalars);

        place_edge_blocks(function, &order, &waves, blocks);
        for (&block, &params) in order.iter().zip(&params) {
            function.blocks[block].params = params;
            for index in function.blocks[block].edges.range() {
                let to = function.edges[index].to;
                let last = if to.index() < blocks { index } else { function.blocks[to].edges.start as usize };
                function.edges[last].args = args[index];
            }
        }
        let vectors = self.hide(function, false);
        linearize(self.cx.target, self.simt, function)?;
        self.allocator.assign_anew(self.cx, function)?;
        reveal(function, vectors);
        super::moves::spell_out_moves(self.cx.target, self.simt, function);
        Ok(())
    }

    /// The vectors of a list, and its scalars.
    fn part(&self, function: &mut Function, list: Span) -> (Span, Span) {
        let (scalars, vectors): (Vec<Operand>, Vec<Operand>) =
            function.operands[list].iter().partition(|operand| self.is_scalar(function, operand));
        (Span::push(&mut function.operands, vectors), Span::push(&mut function.operands, scalars))
    }

    /// An instruction that the allocator would do away with becomes a `BARRIER`, whose first operand is its opcode.
    fn hide(&self, function: &mut Function, scalars: bool) -> Hidden {
        let mut hidden = Hidden::new();
        for position in 0..function.layout.len() {
            for index in function.blocks[function.layout[position]].body.range() {
                let inst = function.insts[index];
                for place in inst.operands.range() {
                    let operand = function.operands[place];
                    if operand.is_virtual() && self.is_scalar(function, &operand) == scalars {
                        hidden.push((place, operand));
                        function.operands[place] = Operand::number(-1 - i64::from(inst.opcode.0));
                    }
                }
                let is_move = matches!(inst.opcode, Opcode::COPY | Opcode::COMPOSE | Opcode::SPLIT | Opcode::UNDEF);
                if is_move && function.operands_of(inst)[0].kind == Kind::Number {
                    function.insts[index].opcode = Opcode::BARRIER;
                }
            }
        }
        hidden
    }
}

fn reveal(function: &mut Function, hidden: Hidden) {
    for &block in &function.layout {
        for inst in function.insts[function.blocks[block].body].iter_mut().filter(|inst| inst.opcode == Opcode::BARRIER)
        {
            if let Some(&Operand { kind: Kind::Number, value: value @ ..0, .. }) =
                function.operands[inst.operands].first()
            {
                inst.opcode = Opcode((-1 - value) as u16);
            }
        }
    }
    hidden.into_iter().for_each(|(place, operand)| function.operands[place] = operand);
}

/// Puts each block that the allocator added to an edge right after the edge's start, or after the loops that it leaves.
/// There it changes nothing for the lanes of other edges.
fn place_edge_blocks(function: &mut Function, order: &[Block], waves: &Waves, old_blocks: usize) {
    let mut keyed = Vec::new();
    for (&block, place) in order.iter().zip(0..) {
        keyed.push((place, 0, block));
        for edge in function.edges_of(block).iter().filter(|edge| edge.to.index() >= old_blocks) {
            let to = waves.places[function.edges_of(edge.to)[0].to];
            let left = waves.loops_left(place, to).last().and_then(|&header| waves.node(header).end);
            keyed.push((left.unwrap_or(place), 1, edge.to));
        }
    }
    keyed.sort_unstable();
    function.layout = keyed.into_iter().map(|(.., block)| block).collect();
}
