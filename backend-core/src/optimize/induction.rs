//! Fits induction variables to addressing modes.
//!
//! An address that is `base + index * scale`, where the index steps by a constant each time round a loop, becomes a
//! pointer of its own that steps. That pays when the target cannot fold the whole sum into the access: the multiply or
//! the add goes, and the step may merge with the access. When the index then only counts the turns, the loop's test
//! moves to the pointer and the index goes too.

use super::promote::extended;
use crate::Context;
use crate::graph::{Analyses, Loop};
use crate::ids::IdVec;
use crate::ir::{Block, Function, Inst, Op, Value};
use crate::stats::Counter;
use smallvec::SmallVec;

/// Each pointer takes a register.
const MOST_POINTERS: usize = 2;

/// A loop over vectors has registers to spare, and its accesses can seldom scale the index.
const MOST_VECTOR_POINTERS: usize = 8;

/// A parameter of a loop's header that grows by `step` on the loop's one back edge.
#[derive(Clone, Copy)]
struct Counting {
    param: Value,
    next: Value,
    step: i64,
    /// Positions in the function's `edges`.
    entry: usize,
    back: usize,
    preheader: Block,
    start: Value,
}

/// `sum` is `base + index * scale`, with `index` the parameter, or its `next`.
#[derive(Clone, Copy)]
struct Address {
    sum: Value,
    base: Value,
    scaled: Value,
    scale: i64,
    is_next: bool,
}

#[derive(Default)]
pub struct Induction {
    uses: IdVec<Value, u32>,
    /// The loop holds a call, another loop, or an exit that is not its latch's.
    may_leave_early: IdVec<Loop, bool>,
    most_pointers: IdVec<Loop, usize>,
    /// Adds that feed an access, with their innermost loop.
    sums: Vec<(Loop, Value)>,
    /// What to put before a block's terminator, and after its parameters.
    appended: Vec<(Block, Value)>,
}

impl Induction {
    pub fn run(&mut self, cx: &mut Context, ir: &mut Function, flow: &Analyses) {
        if flow.loops.loops.is_empty() {
            return;
        }
        self.survey(ir, flow);
        let sums = std::mem::take(&mut self.sums);
        for in_loop in sums.chunk_by(|a, b| a.0 == b.0) {
            let own = in_loop[0].0;
            for position in 0..ir.params(flow.loops.loops[own].header).len().min(8) {
                if let Some(counting) = counting(cx, ir, flow, own, position) {
                    let addresses = in_loop.iter().filter_map(|&(_, sum)| address(ir, flow, own, &counting, sum));
                    let addresses: SmallVec<Address, 4> = addresses.take(self.most_pointers[own] + 1).collect();
                    self.step_pointers(cx, ir, flow, own, &counting, &addresses);
                }
            }
        }
        self.sums = sums;
        self.insert(ir);
    }

    fn survey(&mut self, ir: &Function, flow: &Analyses) {
        self.uses.reset(ir.insts.len(), 0);
        self.sums.clear();
        self.most_pointers.reset(flow.loops.loops.len(), MOST_POINTERS);
        self.may_leave_early.reset(flow.loops.loops.len(), false);
        for parent in flow.loops.loops.iter().map(|own| own.parent).filter(|parent| parent.is_some()) {
            self.may_leave_early[parent] = true;
        }
        for &block in &flow.graph.order {
            let own = flow.loops.of(block);
            if own.is_some() {
                let mut targets = ir.edges_of(block).iter().map(|edge| edge.to);
                let is_latch = targets.clone().any(|to| to == flow.loops.loops[own].header);
                self.may_leave_early[own] |= (!is_latch && targets.any(|to| !flow.loops.contains(own, to)))
                    || ir.body(block).iter().any(|&value| ir[value].op.has_call() && ir[value].op != Op::Intrinsic);
            }
            for &value in ir.body(block) {
                let inst = &ir[value];
                ir.for_each_operand(inst, |operand| self.uses[operand] += 1);
                if matches!(inst.op, Op::Load | Op::Store) && flow.loops.of(block).is_some() {
                    if inst.ty.is_vector() || ir.ty(inst.args[0]).is_vector() {
                        self.most_pointers[own] = MOST_VECTOR_POINTERS;
                    }
                    let mut sum = inst.args[inst.op.arity() - 1];
                    if ir[sum].op == Op::Add && ir[ir[sum].args[1]].op == Op::Const {
                        sum = ir[sum].args[0];
                    }
                    if ir[sum].op == Op::Add && flow.loops.of(ir[sum].block).is_some() {
                        self.sums.push((flow.loops.of(ir[sum].block), sum));
                    }
                }
            }
            ir.edges_of(block).iter().flat_map(|edge| &ir.lists[edge.args]).for_each(|&arg| self.uses[arg] += 1);
        }
        self.sums.sort_unstable();
        self.sums.dedup();
    }

    /// The compare of `next` with an invariant, if the loop's back edge hangs on that.
    fn exit_test(&self, ir: &Function, flow: &Analyses, own: Loop, counting: &Counting) -> Option<Value> {
        let branch = &ir[ir.terminator(flow.graph.predecessors(flow.loops.loops[own].header)[1].block)];
        let test = (branch.op == Op::Br).then_some(branch.args[0])?;
        let inst = &ir[test];
        let is_it = inst.op == Op::Icmp && inst.int_condition().is_equality() && inst.args[0] == counting.next;
        (is_it && is_invariant(ir, flow, own, inst.args[1])).then_some(test)
    }

    fn step_pointers(
        &mut self,
        cx: &mut Context,
        ir: &mut Function,
        flow: &Analyses,
        own: Loop,
        counting: &Counting,
        addresses: &[Address],
    ) {
        let (ty, header) = (ir.ty(counting.param), flow.loops.loops[own].header);
        let latch = flow.graph.predecessors(header)[1].block;
        let test = self.exit_test(ir, flow, own, counting);
        let uses = |value: Value| self.uses.get(value.index()).map_or(u32::MAX, |&uses| uses);
        let mut scaled: SmallVec<Value, 4> = addresses.iter().map(|own| own.scaled).collect();
        scaled.sort_unstable();
        let is_index = |value: Value| value == counting.param || value == counting.next;
        let groups = || scaled.chunk_by(|a, b| a == b);
        let index_uses: usize = groups().map(|same| if is_index(same[0]) { same.len() } else { 1 }).sum();
        let is_only_for_addresses = groups().all(|same| is_index(same[0]) || uses(same[0]) as usize == same.len())
            && uses(counting.param).saturating_add(uses(counting.next)) as usize
                == index_uses + 2 + usize::from(test.is_some());
        // A bound whose address wraps round could be met early. An odd scale maps no two indices to one address; and in a
        // loop with no other way out, a bound that far off would never be reached, if addresses are wide.
        let runs_to_bound = !self.may_leave_early[own] && ty.bits() >= 64;
        let is_faithful = |own: &&Address| {
            test.is_none() || own.scale % 2 != 0 || (runs_to_bound && own.scale.unsigned_abs() <= 1 << 12)
        };
        let leader = addresses.iter().find(is_faithful).filter(|_| is_only_for_addresses);
        if addresses.len() > self.most_pointers[own] || leader.is_none() || !cx.apply(Counter::StepPointer) {
            return;
        }
        let drops_index = test.is_none_or(|test| uses(test) == 1);
        for own in addresses {
            let at = |this: &mut Self, ir: &mut Function, index: Value| {
                let scale = ir.constant(ty, own.scale);
                let offset = this.append(ir, counting.preheader, Inst::new(Op::Mul, ty, [index, scale]));
                this.append(ir, counting.preheader, Inst::new(Op::Add, ty, [own.base, offset]))
            };
            let (pointer, first, stride) =
                (ir.new_param(header, ty), at(self, ir, counting.start), counting.step.wrapping_mul(own.scale));
            let stride = ir.constant(ty, stride);
            let stepped = ir.insts.add(Inst::new(Op::Add, ty, [pointer, stride]));
            self.appended.push((latch, stepped));
            ir.blocks[header].params = extended(&mut ir.lists, ir.blocks[header].params, [pointer]);
            ir.edges[counting.entry].args = extended(&mut ir.lists, ir.edges[counting.entry].args, [first]);
            ir.edges[counting.back].args = extended(&mut ir.lists, ir.edges[counting.back].args, [stepped]);
            let offset = if own.is_next { stride } else { ir.constant(ty, 0) };
            ir[own.sum] = Inst {
                block: ir[own.sum].block,
                location: ir[own.sum].location,
                ..Inst::new(Op::Add, ty, [pointer, offset])
            };
            if !own.is_next {
                (ir[own.sum].op, ir[own.sum].args[1]) = (Op::Copy, Value::NONE);
            }
            if let Some(test) = test.filter(|_| leader.is_some_and(|leader| leader.sum == own.sum)) {
                let (end, branch) = (at(self, ir, ir[test].args[1]), ir.terminator(latch));
                let moved = ir.insts.add(Inst { args: [stepped, end, Value::NONE], ..ir[test] });
                self.appended.push((latch, moved));
                ir[branch].args[0] = moved;
            }
        }
        // Nothing but itself needs the index now; undefined on both edges, it costs nothing.
        if drops_index {
            let (position, undefined) =
                (ir.params(header).iter().position(|&param| param == counting.param), ir.undef(ty));
            for edge in [counting.entry, counting.back] {
                let args = ir.edges[edge].args;
                ir.lists[args][position.expect("it is a parameter of the header")] = undefined;
            }
        }
    }

    fn append(&mut self, ir: &mut Function, block: Block, mut inst: Inst) -> Value {
        if ir[inst.args[0]].op == Op::Const {
            inst.args.swap(0, 1);
        }
        ir.fold(&inst).unwrap_or_else(|| {
            if let (Op::Mul, Some(scale @ 1..)) =
                (inst.op, ir.as_const(inst.args[1]).filter(|scale| scale.count_ones() == 1))
            {
                (inst.op, inst.args[1]) = (Op::Shl, ir.constant(inst.ty, scale.ilog2().into()));
            }
            let value = ir.insts.add(Inst { block, ..inst });
            self.appended.push((block, value));
            value
        })
    }

    fn insert(&mut self, ir: &mut Function) {
        self.appended.sort_by_key(|&(block, _)| block);
        for added in self.appended.chunk_by(|a, b| a.0 == b.0) {
            let (terminator, old) = (ir.terminator(added[0].0), ir.begin_block(added[0].0));
            (old.start as usize..old.end as usize - 1).for_each(|position| ir.append(ir.order[position]));
            added.iter().for_each(|&(_, value)| ir.append(value));
            ir.append(terminator);
        }
        self.appended.clear();
    }
}

fn is_invariant(ir: &Function, flow: &Analyses, own: Loop, value: Value) -> bool {
    ir[value].block.is_none() || !flow.loops.contains(own, ir[value].block)
}

fn counting(cx: &Context, ir: &Function, flow: &Analyses, own: Loop, position: usize) -> Option<Counting> {
    let header = flow.loops.loops[own].header;
    let [entry, back] = flow.graph.predecessors(header) else { return None };
    let (param, preheader) = (ir.params(header)[position], entry.block);
    let [entry, back] = [entry, back].map(|edge| (ir.blocks[edge.block].edges.start + edge.edge) as usize);
    let (start, next) = (ir.lists[ir.edges[entry].args][position], ir.lists[ir.edges[back].args][position]);
    let steps = ir[next].op == Op::Add && ir[next].args[0] == param && ir.ty(param) == cx.target.pointer();
    let step = steps.then(|| ir.as_const(ir[next].args[1]))??;
    Some(Counting { param, next, step, entry, back, preheader, start })
}

fn address(ir: &Function, flow: &Analyses, own: Loop, counting: &Counting, sum: Value) -> Option<Address> {
    let [a, b, _] = Some(ir[sum]).filter(|inst| inst.op == Op::Add && sum != counting.next)?.args;
    let (base, scaled) = if is_invariant(ir, flow, own, a) { (a, b) } else { (b, a) };
    let (index, scale) = match ir[scaled] {
        Inst { op: Op::Shl, args: [index, by, _], .. } => {
            (index, 1 << ir.as_const(by).filter(|by| (0..32).contains(by))?)
        }
        Inst { op: Op::Mul, args: [index, by, _], .. } => (index, ir.as_const(by).filter(|&by| by != 0)?),
        _ => (scaled, 1),
    };
    let is_counted = index == counting.param || index == counting.next;
    (is_counted && is_invariant(ir, flow, own, base)).then_some(Address {
        sum,
        base,
        scaled,
        scale,
        is_next: index == counting.next,
    })
}
