//! The walk that decides spills and registers together.
//!
//! It visits the blocks in reverse postorder and keeps, for each unit, the value in it. A live value that is in no
//! register is in its slot, or can be defined again. It is right whatever the plan says, and with no plan at all.

mod choose;
mod constrained;
mod edges;
mod fold;
mod joins;
mod moves;
mod state;
mod stores;

use super::edits::{Action, Edit, Edits};
use super::plan::Plan;
use super::register_file::{ClassUnits, RegisterFile};
use super::units::Units;
use super::values::{Extent, Position, Traits, Value, Values};
use crate::graph::Graph;
use crate::ids::IdVec;
use crate::machine::{Block, Function, Inst, Kind, VReg};
use crate::stats::Counter;
use crate::target::{Opcode, Reg};
use crate::{Context, Result};
use moves::Move;
use state::{Held, ROWS_PER_WORD, Record, Row};
use std::mem::take;

/// What the registers hold at a block's two ends.
#[derive(Clone, Copy, Default)]
struct Ends<const W: usize> {
    /// Only for a block whose edges are resolved.
    entry: Record<W>,
    exit: Record<W>,
    /// The moves of one of its edges come before its branch.
    has_hoisted_moves: bool,
}

#[derive(Default)]
pub struct Buffers<const W: usize> {
    rows: Vec<Row>,
    ends: IdVec<Block, Ends<W>>,
    moves: Vec<Move>,
    displaced: Vec<Held>,
    open_operands: Vec<usize>,
    arriving: Vec<VReg>,
    repeatable: Vec<VReg>,
    evictions: Vec<stores::Eviction>,
    slots_read: Vec<(VReg, u32)>,
}

/// It owns what it changes while it runs, which saves an indirection on every access.
pub struct Walk<'a, 'cx, const W: usize> {
    cx: &'a mut Context<'cx>,
    function: Function,
    graph: &'a Graph,
    file: &'a RegisterFile<W>,
    plan: Option<&'a Plan<W>>,
    values: Values,
    edits: Edits,
    buffers: Buffers<W>,
    /// Meaningful only for the `occupied` units.
    holders: [[Row; ROWS_PER_WORD]; W],
    occupied: Units<W>,
    /// Of the `occupied` units, the first of each value, and of each that is dirty.
    firsts: Units<W>,
    dirty: Units<W>,
    /// The units that the function is known to write somewhere.
    touched: Units<W>,
    fixed: Units<W>,
    /// The block may run without a frame, so it avoids the registers that must be saved.
    is_frameless: bool,
    /// How many of the plan's segments have started.
    started: usize,
    extent: Extent,
    at: Position,
}

/// The analyses that a walk reads.
pub struct Guides<'a, const W: usize> {
    pub graph: &'a Graph,
    pub file: &'a RegisterFile<W>,
    pub plan: Option<&'a Plan<W>>,
}

impl<'a, 'cx, const W: usize> Walk<'a, 'cx, W> {
    /// Gives every register operand its register, and lists the `edits` that make those true.
    pub fn run(
        cx: &'a mut Context<'cx>,
        function: &'a mut Function,
        Guides { graph, file, plan }: Guides<'a, W>,
        values: &'a mut Values,
        edits: &'a mut Edits,
        buffers: &'a mut Buffers<W>,
    ) -> Result<()> {
        edits.clear();
        buffers.rows.clear();
        buffers.repeatable.clear();
        buffers.ends.reset(function.blocks.len(), Ends::default());
        let mut walk = Walk {
            fixed: Units::of(&values.fixed),
            touched: plan.map_or(Units::EMPTY, |plan| plan.touched),
            holders: [Default::default(); W],
            firsts: Units::EMPTY,
            started: 0,
            occupied: Units::EMPTY,
            dirty: Units::EMPTY,
            is_frameless: false,
            extent: Extent::default(),
            at: 0,
            cx,
            function: take(function),
            graph,
            file,
            plan,
            values: take(values),
            edits: take(edits),
            buffers: take(buffers),
        };
        let result = walk.steps();
        (*function, *values, *edits, *buffers) = (walk.function, walk.values, walk.edits, walk.buffers);
        result
    }

    #[inline(never)]
    fn steps(&mut self) -> Result<()> {
        if self.plan.is_some() {
            self.blocks::<true>()?
        } else {
            self.blocks::<false>()?
        }
        self.resolve_edges()?;
        self.place_stores();
        self.drop_unused_definitions();
        Ok(())
    }

    #[inline(never)]
    fn blocks<const PLANNED: bool>(&mut self) -> Result<()> {
        self.graph.order.iter().try_for_each(|&block| self.block::<PLANNED>(block))
    }

    #[inline(always)]
    fn block<const PLANNED: bool>(&mut self, block: Block) -> Result<()> {
        self.enter(block);
        let body = self.function.blocks[block].body;
        for index in body.range() {
            self.at += 1;
            let inst = self.function.insts[index];
            if self.values.has_debug_values {
                self.locate_debug_values();
            }
            if PLANNED {
                if self.start_segments() && (self.defers(inst) || self.pass_early(block, index)?) {
                    continue;
                }
                if self.at + 1 == self.extent.exit {
                    self.settle(block, inst);
                }
            }
            if !self.plain::<PLANNED>(inst) {
                self.constrained(index)?;
            }
        }
        for edge in self.function.edges_of(block).iter().filter(|_| PLANNED) {
            for index in edge.args.range() {
                let value = &mut self.values.of[self.function.operands[index].vreg()];
                value.next = value.next.max(self.values.next_uses[index]);
            }
        }
        self.buffers.ends[block].exit = self.save();
        Ok(())
    }

    /// Tells the values whose lives start or resume here how far they go. Returns whether there are any.
    #[inline]
    fn start_segments(&mut self) -> bool {
        let before = self.started;
        let segments = self.plan.map_or(&[][..], |plan| plan.segments());
        while let Some(segment) = segments.get(self.started).filter(|segment| segment.start <= self.at) {
            let value = &mut self.values.of[segment.vreg];
            value.end = if value.last == value.defined { 0 } else { segment.end };
            self.started += 1;
        }
        self.started != before
    }

    /// Does an instruction that needs no move, as most do not, or leaves the registers alone and returns false.
    #[inline(always)]
    fn plain<const PLANNED: bool>(&mut self, inst: Inst) -> bool {
        if matches!(inst.opcode, Opcode::COPY | Opcode::COMPOSE | Opcode::SPLIT) {
            return false;
        }
        let operands = &mut self.function.operands[inst.operands];
        let (values, holders) = (self.values.of.as_mut_slice(), self.holders.as_flattened().as_flattened());
        let mut dying = Units::EMPTY;
        let mut def = None;
        for (index, operand) in (inst.operands.start as usize..).zip(operands) {
            if !operand.is_virtual() {
                if matches!(operand.kind, Kind::Def | Kind::Clobbers) {
                    return false;
                }
            } else if !operand.flags.is_empty() {
                return false;
            } else if operand.kind == Kind::Use {
                let value = &mut values[operand.id as usize];
                let reg = value.reg;
                let is_there = self.occupied.contains(reg) & (holders[reg.index() % (64 * W)] == operand.vreg());
                if !is_there | value.is(Traits::LEAVES_CLASS) {
                    return false;
                }
                operand.reg = reg;
                if PLANNED {
                    value.next = value.next.max(self.values.next_uses[index]);
                }
                value.traits |= if self.dirty.contains(reg) { Traits::READ } else { Traits::empty() };
                dying |= Units::span(reg, value.width) & if value.end <= self.at { Units::ALL } else { Units::EMPTY };
            } else if def.replace((index, operand.vreg())).is_some() {
                return false;
            }
        }
        let Some((index, vreg)) = def else {
            self.occupied &= !dying;
            return true;
        };
        if PLANNED && self.may_fold_definition(inst, vreg) {
            return false;
        }
        let Some(reg) = self.vacant_for::<PLANNED>(vreg, !self.occupied | dying) else { return false };
        self.occupied &= !dying;
        self.function.operands[index].reg = reg;
        self.define(vreg, reg);
        true
    }

    /// A repeatable value that has no home is defined only where it is used.
    fn defers(&mut self, inst: Inst) -> bool {
        let Some(def) = self.function.operands_of(inst).first().filter(|def| def.kind == Kind::Def) else {
            return false;
        };
        let vreg = def.vreg();
        let is_deferred = self.values.of.get(vreg.index()).is_some_and(|value| value.is(Traits::REPEATABLE))
            && self.value(vreg).is(Traits::PLANNED)
            && self.home(vreg).is_none()
            && self.cx.is_enabled(Counter::DropUnusedDefinition);
        if is_deferred {
            self.buffers.repeatable.push(vreg);
        }
        is_deferred
    }

    fn drop_unused_definitions(&mut self) {
        for &vreg in &self.buffers.repeatable {
            let value = &self.values.of[vreg];
            if !value.is(Traits::READ) && self.cx.apply(Counter::DropUnusedDefinition) {
                self.edits.late.push(Edit { at: value.defined, vreg, action: Action::Remove });
            }
        }
    }

    #[inline]
    fn value(&self, vreg: VReg) -> &Value {
        &self.values.of[vreg]
    }

    #[inline]
    fn class(&self, vreg: VReg) -> &'a ClassUnits<W> {
        &self.file.classes[self.value(vreg).class]
    }

    #[inline]
    fn span(&self, vreg: VReg, reg: Reg) -> Units<W> {
        Units::span(reg, self.value(vreg).width)
    }

    #[inline(always)]
    fn define(&mut self, vreg: VReg, reg: Reg) {
        let value = &mut self.values.of[vreg];
        value.defined_in = reg;
        if value.is(Traits::REPEATABLE) {
            self.buffers.repeatable.push(vreg);
        }
        if value.end > self.at {
            self.hold(Held { vreg, reg, is_dirty: true });
        }
    }

    /// Notes that `held` is about to be in no register.
    #[inline]
    fn evict(&mut self, Held { vreg, reg, is_dirty }: Held) {
        let value = self.value(vreg);
        let is_stored_here = self.plan.is_some() || value.is(Traits::ENDS_BLOCK);
        if is_stored_here && !value.is(Traits::REPEATABLE) && (is_dirty || !self.cx.apply(Counter::DropRedundantStore))
        {
            self.edit(vreg, Action::Evict { from: reg });
        }
        if self.values.has_debug_values {
            self.edit(vreg, Action::Leave);
        }
    }

    #[inline]
    fn edit(&mut self, vreg: VReg, action: Action) {
        self.edits.in_blocks.push(Edit { at: self.at, vreg, action });
    }

    fn note_reloaded(&mut self, vreg: VReg) {
        let value = &mut self.values.of[vreg];
        if !value.is(Traits::RELOADED) {
            value.traits |= Traits::RELOADED;
            self.edits.reloaded.push(vreg);
        }
    }
}
