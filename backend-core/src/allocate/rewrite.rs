//! Turns the edits into instructions, and takes the function out of SSA.

use super::edits::{Action, Edit, Edits};
use super::slots::{Slots, Storage, is_needless};
use super::values::{Position, Traits, Values};
use crate::Context;
use crate::graph::Graph;
use crate::ids::{IdVec, Span};
use crate::machine::{Block, Function, Inst, Kind, Operand, VReg};
use crate::stats::Counter;
use crate::target::{Opcode, Reg};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Buffers {
    /// The code of each block's only edge, in `on_edges`.
    tails: IdVec<Block, Span>,
    /// New blocks, each with a key that sorts it among the old. The key of an old one is four times its position, plus
    /// 1.
    placed: Vec<(u32, Block)>,
}

pub struct Rewriter<'a, 'cx> {
    pub cx: &'a mut Context<'cx>,
    pub function: &'a mut Function,
    pub graph: &'a Graph,
    pub values: &'a Values,
    pub slots: &'a Slots,
    /// The debugger's variables, by the value that each has where the rewrite is.
    pub variables: Variables,
}

#[derive(Default)]
pub struct Variables {
    by_value: BTreeMap<VReg, Vec<i64>>,
    values: BTreeMap<i64, VReg>,
}

impl Rewriter<'_, '_> {
    pub fn run(mut self, edits: &mut Edits, buffers: &mut Buffers) {
        edits.late.sort_unstable_by_key(|edit| (edit.at, edit.action == Action::Remove, edit.vreg));
        self.place_edge_code(edits, buffers);
        let (mut in_blocks, mut late) = (&edits.in_blocks[..], &edits.late[..]);
        for &block in &self.graph.order {
            let exit = self.values.extents[block].exit;
            let own = [&mut late, &mut in_blocks].map(|list| take_while(list, |edit| edit.at <= exit));
            let tail = &edits.on_edges[buffers.tails[block]];
            if own.iter().any(|list| !list.is_empty()) || !tail.is_empty() || self.values.has_debug_values {
                self.rewrite(block, own, tail);
            }
        }
        self.function.blocks.iter_mut().for_each(|block| block.params = Span::default());
        self.function.edges.iter_mut().for_each(|edge| edge.args = Span::default());
        if !buffers.placed.is_empty() {
            buffers.placed.sort_unstable();
            let mut placed = buffers.placed.iter().peekable();
            self.function.layout.clear();
            for (&block, key) in self.graph.order.iter().zip((1..).step_by(4)) {
                while let Some(&(_, new)) = placed.next_if(|new| new.0 < key) {
                    self.function.layout.push(new);
                }
                self.function.layout.push(block);
            }
            self.function.layout.extend(placed.map(|&(_, new)| new));
        }
        self.function.is_assigned = true;
    }

    fn place_edge_code(&mut self, edits: &Edits, buffers: &mut Buffers) {
        buffers.tails.reset(self.function.blocks.len(), Span::default());
        buffers.placed.clear();
        for code in &edits.edges {
            let own = &edits.on_edges[code.edits];
            let to = self.function.edges[code.edge as usize].to;
            if own.iter().all(|edit| edit.action == Action::Leave || is_needless(edit, self.values)) {
                continue;
            }
            let terminator = self.function.terminator(code.from);
            if code.is_hoisted {
                buffers.tails[code.from] = code.edits;
            } else {
                self.function.location = terminator.location;
                let block = self.function.split_edge(code.from, code.edge as usize);
                let (start, jump) = (self.function.insts.len(), self.function.terminator(block));
                own.iter().for_each(|edit| self.emit(edit));
                self.function.insts.push(jump);
                self.function.set_body(block, start);
                buffers.placed.push((self.place_between(code.from, to), block));
            }
        }
    }

    /// Where a block on an edge goes in the layout, so that it breaks no other block's fall.
    fn place_between(&self, from: Block, to: Block) -> u32 {
        let (source, target) = (self.graph.position[from], self.graph.position[to]);
        let before_target = self.graph.order[target as usize - 1];
        if target <= source || target == source + 1 {
            source * 4 + 2
        } else if self.function.edges_of(before_target).iter().all(|edge| edge.to != to) {
            target * 4
        } else {
            u32::MAX
        }
    }

    fn rewrite(&mut self, block: Block, [mut late, mut walked]: [&[Edit]; 2], tail: &[Edit]) {
        let start = self.function.insts.len();
        let body = self.function.blocks[block].body;
        let first = self.values.extents[block].start + 1;
        let (mut at, all) = (first, &self.values.debug_values);
        let mut debug_values = &all[all.partition_point(|own| own.0 < first)..];
        let index_of = |at: Position| (body.start + (at - first)) as usize;
        let last = first + body.len() as Position - 1;
        while at <= last {
            let next = [late, walked].iter().filter_map(|list| list.first()).fold(last, |next, edit| next.min(edit.at));
            let next = if self.values.has_debug_values { at } else { next };
            self.function.insts.extend_from_within(index_of(at)..index_of(next));
            let inst = self.function.insts[index_of(next)];
            self.function.location = inst.location;
            for &(_, said) in take_while(&mut debug_values, |own| own.0 == next) {
                self.function.insts.push(said);
                self.bind_variable(said);
            }
            let mut is_kept = true;
            for list in [&mut late, &mut walked] {
                for edit in take_while(list, |edit| edit.at == next) {
                    is_kept &= edit.action != Action::Remove;
                    self.emit(edit);
                }
            }
            if next == last {
                tail.iter().for_each(|edit| self.emit(edit));
            }
            if is_kept {
                self.function.insts.push(inst);
            }
            at = next + 1;
        }
        self.function.set_body(block, start);
    }

    fn emit(&mut self, edit: &Edit) {
        let vreg = edit.vreg;
        let read = |vreg, reg| Operand { reg, ..Operand::reading(vreg) };
        let write = |vreg, reg| read(vreg, reg).as_def();
        let place = match edit.action {
            Action::Remove => return,
            Action::Evict { .. } if is_needless(edit, self.values) => return,
            Action::Evict { from } => return self.store(read(vreg, from), vreg),
            Action::Store { from, owner } => return self.store(read(vreg, from), owner),
            Action::Leave if !self.values.of[vreg].is(Traits::RELOADED) => return self.track_debug_value(vreg, &[]),
            Action::Leave => match self.slots.storage(self.values, vreg) {
                Storage::Slot(slot) => Operand::in_slot(slot, 0),
                Storage::Reg(reg, keeper) => debug_place(keeper, reg),
            },
            Action::Copy { to, into, from } => {
                self.cx.stats.add(Counter::Copies, 1);
                self.function.emit(Opcode::COPY, &[write(into, to), read(vreg, from)]);
                debug_place(vreg, to)
            }
            Action::Load { to, owner } => {
                match self.slots.storage(self.values, owner) {
                    Storage::Slot(slot) => {
                        self.cx.stats.add(Counter::Reloads, 1);
                        self.function.emit(Opcode::RELOAD, &[write(vreg, to), Operand::in_slot(slot, 0)]);
                    }
                    Storage::Reg(reg, keeper) => {
                        self.function.emit(Opcode::COPY, &[write(vreg, to), read(keeper, reg)])
                    }
                }
                debug_place(vreg, to)
            }
            Action::Repeat { to } => {
                let original = self.function.insts[self.values.of[vreg].link as usize];
                let start = self.function.operands.len();
                self.function.operands.extend_from_within(original.operands.range());
                self.function.operands[start] = write(vreg, to);
                let operands = Span::new(start, self.function.operands.len());
                self.function.insts.push(Inst { operands, location: self.function.location, ..original });
                debug_place(vreg, to)
            }
        };
        if self.values.has_debug_values {
            self.track_debug_value(vreg, &[place]);
        }
    }

    fn store(&mut self, from: Operand, owner: VReg) {
        match self.slots.storage(self.values, owner) {
            Storage::Slot(slot) => {
                self.cx.stats.add(Counter::Spills, 1);
                self.function.emit(Opcode::SPILL, &[from, Operand::in_slot(slot, 0)]);
            }
            Storage::Reg(reg, keeper) => {
                self.function.emit(Opcode::COPY, &[Operand { reg, ..Operand::defining(keeper) }, from]);
            }
        }
    }

    fn bind_variable(&mut self, inst: Inst) {
        let [variable, place @ ..] = self.function.operands_of(inst) else { return };
        let Variables { by_value, values } = &mut self.variables;
        if let Some(old) = values.remove(&variable.value) {
            by_value.entry(old).or_default().retain(|&other| other != variable.value);
        }
        if let Some(place) = place.first().filter(|place| place.kind == Kind::Debug) {
            values.insert(variable.value, place.vreg());
            by_value.entry(place.vreg()).or_default().push(variable.value);
        }
    }

    fn track_debug_value(&mut self, vreg: VReg, place: &[Operand]) {
        for &variable in self.variables.by_value.get(&vreg).into_iter().flatten() {
            if self.cx.apply(Counter::TrackDebugValue) {
                self.function.emit(Opcode::DEBUG_VALUE, &[Operand::number(variable)]);
                place.iter().for_each(|&place| self.function.extend_last(place));
            }
        }
    }
}

fn debug_place(vreg: VReg, reg: Reg) -> Operand {
    Operand { reg, ..Operand::new(Kind::Debug, vreg.0, 0) }
}

/// Splits off the leading edits that pass `test`.
#[inline]
fn take_while<'a, T>(list: &mut &'a [T], test: impl Fn(&T) -> bool) -> &'a [T] {
    let (taken, rest) = list.split_at(list.iter().take_while(|edit| test(edit)).count());
    *list = rest;
    taken
}
