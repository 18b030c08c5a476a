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
mod stores;

use super::edits::{Action, Edit, Edits};
use super::plan::Plan;
use super::register_file::{ClassUnits, RegisterFile};
use super::units::Units;
use super::values::{Extent, Position, Traits, Value, Values};
use crate::graph::Graph;
use crate::ids::{IdVec, Span};
use crate::machine::{Block, Function, Inst, Kind, VReg};
use crate::stats::Counter;
use crate::target::{Opcode, Reg};
use crate::{Context, Result};
use moves::Move;

/// A value in a register.
#[derive(Clone, Copy)]
struct Held {
    vreg: VReg,
    reg: Reg,
    /// Its slot may not hold it. For a repeatable value: this may be what its first definition wrote.
    is_dirty: bool,
}

/// What the registers hold at a block's two ends, in `held`.
#[derive(Clone, Copy, Default)]
struct Ends {
    /// Only for a block whose edges are resolved.
    entry: Span,
    exit: Span,
}

#[derive(Default)]
pub struct Buffers {
    held: Vec<Held>,
    ends: IdVec<Block, Ends>,
    moves: Vec<Move>,
    displaced: Vec<Held>,
    open_operands: Vec<usize>,
    arriving: Vec<VReg>,
    repeatable: Vec<VReg>,
    evictions: Vec<stores::Eviction>,
    slots_read: Vec<(VReg, u32)>,
}

pub struct Walk<'a, 'cx, const W: usize> {
    cx: &'a mut Context<'cx>,
    function: &'a mut Function,
    graph: &'a Graph,
    file: &'a RegisterFile<W>,
    plan: Option<&'a Plan<W>>,
    values: &'a mut Values,
    edits: &'a mut Edits,
    buffers: &'a mut Buffers,
    /// Meaningful only for the `occupied` units.
    holders: [[VReg; 64]; W],
    occupied: Units<W>,
    /// By first unit.
    dirty: Units<W>,
    /// The units that the function is known to write somewhere.
    touched: Units<W>,
    fixed: Units<W>,
    /// The block may run without a frame, so it avoids the registers that must be saved.
    is_frameless: bool,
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
        buffers: &'a mut Buffers,
    ) -> Result<()> {
        edits.clear();
        buffers.held.clear();
        buffers.repeatable.clear();
        buffers.ends.reset(function.blocks.len(), Ends::default());
        let mut walk = Walk {
            fixed: Units::of(&values.fixed),
            touched: plan.map_or(Units::EMPTY, |plan| plan.touched),
            holders: [[VReg::NONE; 64]; W],
            occupied: Units::EMPTY,
            dirty: Units::EMPTY,
            is_frameless: false,
            extent: Extent::default(),
            at: 0,
            cx,
            function,
            graph,
            file,
            plan,
            values,
            edits,
            buffers,
        };
        for &block in &graph.order {
            walk.block(block)?;
        }
        walk.resolve_edges()?;
        walk.place_stores();
        walk.drop_unused_definitions();
        Ok(())
    }

    fn block(&mut self, block: Block) -> Result<()> {
        self.enter(block);
        for index in self.function.blocks[block].body.range() {
            self.at += 1;
            let inst = self.function.insts[index];
            if self.plan.is_some() {
                if self.at + 1 == self.extent.exit {
                    self.settle(block, inst);
                } else if self.defers(inst) {
                    continue;
                }
            }
            if !self.plain(inst) {
                self.constrained(index)?;
            }
        }
        for edge in self.function.edges_of(block).iter().rev() {
            for index in edge.args.range().rev() {
                let value = &mut self.values.of[self.function.operands[index].vreg()];
                value.next = value.next.max(self.values.next_uses[index]);
            }
        }
        self.buffers.ends[block].exit = self.save();
        Ok(())
    }

    /// Does an instruction that needs no move, as most do not, or leaves the registers alone and returns false.
    #[inline]
    fn plain(&mut self, inst: Inst) -> bool {
        if matches!(inst.opcode, Opcode::COPY | Opcode::COMPOSE | Opcode::SPLIT) {
            return false;
        }
        let mut dying = Units::EMPTY;
        let mut def = None;
        for index in inst.operands.range() {
            let operand = &mut self.function.operands[index];
            match operand.kind {
                Kind::Use if operand.vreg().is_some() => {
                    let value = &mut self.values.of[operand.vreg()];
                    let reg = value.reg;
                    if !operand.flags.is_empty()
                        || !self.occupied.contains(reg)
                        || self.holders.as_flattened()[reg.index()] != operand.vreg()
                        || value.is(Traits::LEAVES_CLASS)
                    {
                        return false;
                    }
                    operand.reg = reg;
                    value.next = value.next.max(self.values.next_uses[index]);
                    if self.dirty.contains(reg) {
                        value.traits |= Traits::READ;
                    }
                    if value.end <= self.at {
                        dying |= Units::span(reg, self.file.classes[value.class].width);
                    }
                }
                Kind::Def if def.is_none() && operand.flags.is_empty() && operand.vreg().is_some() => def = Some(index),
                Kind::Def | Kind::Clobbers | Kind::Debug => return false,
                _ => {}
            }
        }
        let Some(index) = def else {
            self.occupied &= !dying;
            return true;
        };
        let vreg = self.function.operands[index].vreg();
        if self.plan.is_some() && self.may_fold_definition(inst, vreg) {
            return false;
        }
        let Some(reg) = self.vacant_for(vreg, !self.occupied | dying) else { return false };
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
        Units::span(reg, self.class(vreg).width)
    }

    #[inline]
    fn holder(&self, unit: Reg) -> VReg {
        self.holders.as_flattened()[unit.index()]
    }

    /// The register that holds `vreg` now.
    #[inline]
    fn reg_of(&self, vreg: VReg) -> Option<Reg> {
        Some(self.value(vreg).reg).filter(|&reg| self.occupied.contains(reg) && self.holder(reg) == vreg)
    }

    /// The value that has `unit` among its own.
    #[inline]
    fn held_in(&self, unit: Reg) -> Held {
        let vreg = self.holder(unit);
        let reg = self.value(vreg).reg;
        Held { vreg, reg, is_dirty: self.dirty.contains(reg) }
    }

    #[inline]
    fn hold(&mut self, Held { vreg, reg, is_dirty }: Held) {
        let value = &mut self.values.of[vreg];
        value.reg = reg;
        let width = self.file.classes[value.class].width;
        let holders = self.holders.as_flattened_mut();
        holders[reg.index()] = vreg;
        for lane in 1..usize::from(width) {
            holders[reg.index() + lane] = vreg;
        }
        let span = Units::span(reg, width);
        self.occupied |= span;
        self.touched |= span;
        self.dirty = self.dirty & !span | if is_dirty { span } else { Units::EMPTY };
    }

    #[inline]
    fn release(&mut self, held: Held) {
        self.occupied &= !self.span(held.vreg, held.reg);
    }

    #[inline]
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

    /// Records what the registers hold.
    #[inline]
    fn save(&mut self) -> Span {
        let start = self.buffers.held.len();
        for unit in self.occupied.iter() {
            let held = self.held_in(unit);
            if held.reg == unit {
                self.buffers.held.push(held);
            }
        }
        Span::new(start, self.buffers.held.len())
    }

    #[inline]
    fn restore(&mut self, saved: Span) {
        self.occupied = Units::EMPTY;
        saved.range().for_each(|index| self.hold(self.buffers.held[index]));
    }
}
