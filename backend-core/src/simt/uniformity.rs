//! Which values are the same in all lanes, and which of those the scalar unit computes.
//!
//! It takes legal IR, and leaves the function's `sharing` and `wave_order`. A value that is read after a loop which
//! lanes leave at different times goes through a `spread`, so each lane keeps the last that it saw. No `i1` does that,
//! or is a parameter of a join: a mask is one register for all lanes, so there it travels as an integer.
//!
//! It walks the function once, and again whenever a loop's parameter or the loop itself turns out to vary.

use super::shape::shape;
use super::waves::{Place, Waves};
use crate::graph::{Analyses, Flow};
use crate::ids::IdVec;
use crate::ir::{Block, Build, Function, IntCondition, Op, Sharing, Type, Value, without_type_suffixes};
use crate::select::View;
use crate::stats::Counter;
use crate::target::Simt;
use crate::{Context, Result};

struct Analysis<'a, 'cx> {
    cx: &'a Context<'cx>,
    simt: &'a Simt,
    ir: &'a mut Function,
    order: &'a [Block],
    waves: Waves,
    /// By block.
    horizons: IdVec<Block, Place>,
}

pub fn find_uniformity(cx: &mut Context, simt: &Simt, ir: &mut Function) -> Result<()> {
    let order = shape(ir, &mut Analyses::default())?;
    let (waves, horizons) = (Waves::new(ir, &order), ir.blocks.iter().map(|_| Place::MAX).collect());
    let mut analysis = Analysis { cx, simt, ir, order: &order, waves, horizons };
    analysis.settle();
    analysis.carry_masks_as_integers();
    analysis.spread_past_loops();
    analysis.settle();
    let conditions = order.iter().map(|&block| ir[ir.terminator(block)]).filter(|end| end.op == Op::Br);
    let divergent = conditions.filter(|end| ir.sharing[end.args[0].index()] == Sharing::Varying);
    cx.stats.add(Counter::DivergentBranches, divergent.count() as u64);
    ir.wave_order = order;
    Ok(())
}

impl Analysis<'_, '_> {
    fn settle(&mut self) {
        self.ir.sharing.resize(self.ir.insts.len(), Sharing::Scalar);
        for index in self.ir.parameters.range() {
            let parameter = self.ir.arguments[index];
            if !self.simt.is_scalar(self.cx.target, parameter.passing.register) {
                self.raise(parameter.value, Sharing::Varying);
            }
        }
        for (inst, sharing) in self.ir.insts.iter().zip(&mut self.ir.sharing) {
            // The scalar unit cannot add without changing its flag.
            if inst.op == Op::Local {
                *sharing = Sharing::Uniform;
            }
        }
        loop {
            self.waves.has_changed = false;
            self.order.iter().zip(0..).for_each(|(&block, place)| self.block(block, place));
            if !self.waves.has_changed {
                return;
            }
        }
    }

    fn raise(&mut self, value: Value, sharing: Sharing) -> bool {
        let known = &mut self.ir.sharing[value.index()];
        std::mem::replace(known, sharing.max(*known)) < sharing
    }

    fn is_past_horizon(&self, value: Value, place: Place) -> bool {
        self.horizons.get(self.ir[value].block.index()).is_some_and(|&horizon| place > horizon)
    }

    /// As an instruction at `place` sees it.
    fn seen(&self, value: Value, place: Place) -> Sharing {
        if self.is_past_horizon(value, place) { Sharing::Varying } else { self.ir.sharing[value.index()] }
    }

    fn block(&mut self, block: Block, place: Place) {
        self.horizons[block] = self.waves.horizon(place);
        if self.waves.node(place).is_join {
            self.ir.blocks[block]
                .params
                .range()
                .for_each(|index| _ = self.raise(self.ir.lists[index], Sharing::Varying));
        }
        for position in self.ir.blocks[block].body.range() {
            self.instruction(self.ir.order[position], place);
        }
        for index in self.ir.blocks[block].edges.range() {
            let edge = self.ir.edges[index];
            for (arg, param) in edge.args.range().zip(self.ir.blocks[edge.to].params.range()) {
                let has_risen = self.raise(self.ir.lists[param], self.seen(self.ir.lists[arg], place));
                self.waves.has_changed |= has_risen && self.waves.places[edge.to] <= place;
            }
        }
        let end = self.ir[self.ir.terminator(block)];
        let is_divergent = end.op == Op::Br && self.seen(end.args[0], place) == Sharing::Varying;
        self.waves.leave(place, self.ir.successors(block), is_divergent);
    }

    fn instruction(&mut self, value: Value, place: Place) {
        let inst = self.ir[value];
        if inst.op.has_call() {
            let is_scalar = inst.op == Op::Intrinsic && {
                let name = self.ir.callee_name(self.cx.module, &inst);
                self.simt.scalar_intrinsics.contains(&without_type_suffixes(&name))
            };
            for index in self.ir.calls[inst.call()].results.range().filter(|_| !is_scalar) {
                self.raise(self.ir.arguments[index].value, Sharing::Varying);
            }
            return;
        }
        let operands = inst.operands().iter().map(|&operand| self.seen(operand, place)).max();
        let sharing = match (inst.op, operands.unwrap_or(Sharing::Scalar)) {
            (Op::FirstLane, _) => Sharing::Scalar,
            (Op::Spread | Op::AtomicRmw | Op::Cmpxchg, _) => Sharing::Varying,
            (Op::Load | Op::AtomicLoad, _) if self.simt.private_spaces.contains(&inst.access().space()) => {
                Sharing::Varying
            }
            (Op::JoinHalves, sharing) => sharing.max(Sharing::Uniform),
            (Op::Copy | Op::WordsOf, sharing) | (_, sharing @ (Sharing::Uniform | Sharing::Varying)) => sharing,
            _ => {
                let (view, rules) = (View::new(self.cx, self.ir), &self.cx.target.selection);
                // It is still taken for scalar, so only the rules of that unit answer.
                if (rules.is_native)(&view, value) { Sharing::Scalar } else { Sharing::Uniform }
            }
        };
        self.raise(value, sharing);
    }

    /// Appends what `build` makes to the start of `block`, or else just before its terminator.
    fn insert(&mut self, block: Block, at_start: bool, build: impl FnOnce(&mut Function)) {
        let old = self.ir.begin_block(block).range();
        let middle = if at_start { old.start } else { old.end - 1 };
        (old.start..middle).for_each(|position| self.ir.append(self.ir.order[position]));
        build(self.ir);
        (middle..old.end).for_each(|position| self.ir.append(self.ir.order[position]));
    }

    fn carry_masks_as_integers(&mut self) {
        let is_carried = |own: &Self, block: Block, param: Value| {
            own.ir.ty(param) == Type::I1 && own.waves.node(own.waves.places[block]).is_join
        };
        for &block in self.order {
            let mut args = Vec::new();
            for edge in self.ir.edges_of(block) {
                let pairs = edge.args.range().zip(self.ir.params(edge.to));
                args.extend(pairs.filter(|&(_, &param)| is_carried(self, edge.to, param)).map(|(arg, _)| arg));
            }
            if !args.is_empty() {
                self.insert(block, false, |ir| {
                    args.iter().for_each(|&arg| ir.lists[arg] = as_integer(ir, ir.lists[arg]))
                });
            }
        }
        for &block in self.order {
            let params = self.ir.blocks[block].params.range();
            let params: Vec<usize> = params.filter(|&index| is_carried(self, block, self.ir.lists[index])).collect();
            if params.is_empty() {
                continue;
            }
            self.insert(block, true, |ir| {
                for index in params {
                    let integer = ir.new_param(block, Type::I32);
                    let (old, mask) = (std::mem::replace(&mut ir.lists[index], integer), as_mask(ir, integer));
                    super::redefine(ir, old, mask);
                }
            });
        }
    }

    fn spread_past_loops(&mut self) {
        if self.horizons.iter().all(|&horizon| horizon == Place::MAX) {
            return;
        }
        let mut is_read_later = vec![false; self.ir.insts.len()];
        for (&block, place) in self.order.iter().zip(0..) {
            let mut read = |value: Value| is_read_later[value.index()] |= self.is_past_horizon(value, place);
            self.ir.body(block).iter().for_each(|&value| self.ir.for_each_operand(&self.ir[value], &mut read));
            self.ir.edges_of(block).iter().flat_map(|edge| &self.ir.lists[edge.args]).copied().for_each(read);
        }
        let mut spreads = vec![Value::NONE; self.ir.insts.len()];
        for (&block, place) in self.order.iter().zip(0..) {
            let old = self.ir.begin_block(block);
            let mut spread = |ir: &mut Function, spreads: &mut [Value], value: Value| {
                if std::mem::take(&mut is_read_later[value.index()]) {
                    let kept = if ir.ty(value) == Type::I1 { as_integer(ir, value) } else { value };
                    spreads[value.index()] = ir.spread(kept);
                }
            };
            for index in self.ir.blocks[block].params.range() {
                let param = self.ir.lists[index];
                spread(self.ir, &mut spreads, param);
            }
            for position in old.range() {
                let value = self.ir.order[position];
                self.read_spreads(value, place, &spreads, position + 1 == old.end as usize);
                self.ir.append(value);
                spread(self.ir, &mut spreads, value);
                let results = self.ir[value].op.has_call().then(|| self.ir.calls[self.ir[value].call()].results);
                for index in results.unwrap_or_default().range() {
                    let result = self.ir.arguments[index].value;
                    spread(self.ir, &mut spreads, result);
                }
            }
        }
    }

    /// Makes `user` read the spread form of each value whose horizon it is past.
    fn read_spreads(&mut self, user: Value, place: Place, spreads: &[Value], is_terminator: bool) {
        let (block, mut read) = (self.ir.current, Vec::new());
        self.ir.for_each_operand(&self.ir[user], |value| read.push(value));
        if is_terminator {
            read.extend(self.ir.edges_of(block).iter().flat_map(|edge| &self.ir.lists[edge.args]));
        }
        read.retain(|&value| self.is_past_horizon(value, place));
        let kept = |old: Value| {
            let spread = spreads[old.index()];
            (old, if self.ir.ty(old) == Type::I1 { as_mask(self.ir, spread) } else { spread })
        };
        let pairs: Vec<(Value, Value)> = read.into_iter().map(kept).collect();
        let replacement = |_: &Function, old: Value| pairs.iter().find(|pair| pair.0 == old).map_or(old, |pair| pair.1);
        self.ir.replace_operands(user, replacement);
        if is_terminator {
            self.ir.replace_edge_arguments(block, replacement);
        }
    }
}

fn as_integer(ir: &mut Function, mask: Value) -> Value {
    match ir[mask].op {
        Op::Undef => ir.undef(Type::I32),
        Op::Const => ir.constant(Type::I32, ir[mask].bits() & 1),
        _ => ir.zext(Type::I32, mask),
    }
}

fn as_mask(ir: &mut Function, integer: Value) -> Value {
    let zero = ir.constant(Type::I32, 0);
    ir.icmp(IntCondition::Ne, integer, zero)
}
