//! What one backward scan learns of each value: its uses in order, and an interval that covers its life.
//!
//! Positions count through the layout. A block has one for its parameters, one for each instruction, and one for the
//! arguments of its edges.

use super::register_file::is_subclass;
use crate::Context;
use crate::ids::IdVec;
use crate::machine::{Block, Function, Inst, Kind, Operand, OperandFlags, VReg};
use crate::stats::Counter;
use crate::target::{ClassId, Form, Opcode, OpcodeFlags, Reg, RegSet, Target};

pub type Position = u32;

pub const NEVER: Position = Position::MAX;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Traits: u16 {
        /// Its definition is repeated instead of a reload.
        const REPEATABLE = 1;
        /// That costs no more than a copy.
        const CHEAP = 1 << 1;
        const UNDEFINED = 1 << 2;
        /// It is wanted in a register that its definition could not write.
        const LEAVES_CLASS = 1 << 3;
        const CROSSES_CALL = 1 << 4;
        /// Nothing can follow its definition in that block.
        const ENDS_BLOCK = 1 << 5;
        /// Its home depends on the position.
        const SPLIT = 1 << 6;
        /// The register that its first definition wrote is read.
        const READ = 1 << 7;
        /// Its slot is read.
        const RELOADED = 1 << 8;
        /// One store replaces those at its evictions.
        const HOISTED = 1 << 9;
        /// While a join is entered: some predecessor has it in a register but not in its slot.
        const ARRIVES_DIRTY = 1 << 10;
    }
}

#[derive(Clone, Copy)]
pub struct Value {
    /// Its next use in the layout, from where the walk is.
    pub next: Position,
    /// It is dead from here on, as far as the block being walked goes.
    pub end: Position,
    /// With `last`, an interval that holds all of its life.
    pub defined: Position,
    pub last: Position,
    /// For a repeatable value, its definition in `insts`; for any other, a parameter that it is passed to.
    pub link: u32,
    /// The value that stands for its affinity set, whose members share a home and a slot.
    pub set: VReg,
    /// While a join is entered: how often it arrives in a register.
    pub arrivals: f32,
    /// Where it was last put; it may have left since.
    pub reg: Reg,
    /// The register that the plan keeps for it or, without a plan, that would save a move.
    pub home: Reg,
    pub defined_in: Reg,
    pub traits: Traits,
    pub class: ClassId,
}

impl Value {
    pub fn new(vreg: VReg, class: ClassId) -> Self {
        Value {
            next: NEVER,
            end: 0,
            defined: NEVER,
            last: 0,
            link: VReg::NONE.0,
            set: vreg,
            arrivals: 0.0,
            reg: Reg::NONE,
            home: Reg::NONE,
            defined_in: Reg::NONE,
            traits: Traits::empty(),
            class,
        }
    }

    #[inline]
    pub fn is(&self, any: Traits) -> bool {
        self.traits.intersects(any)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub start: Position,
    pub exit: Position,
    /// The furthest exit from which an edge comes back here; 0 if none does.
    pub loop_end: Position,
    /// The first call at or after its start.
    pub next_call: Position,
}

#[derive(Default)]
pub struct Values {
    pub of: IdVec<VReg, Value>,
    pub extents: IdVec<Block, Extent>,
    /// For each operand that reads a value, the position of the use after it.
    pub next_uses: Vec<Position>,
    /// The registers that some operand is fixed to.
    pub fixed: RegSet,
    pub positions: Position,
    pub has_debug_values: bool,
    /// The outermost loops wholly behind the scan, as intervals, the latest first.
    loops: Vec<(Position, Position)>,
    next_call: Position,
}

impl Values {
    pub fn scan(&mut self, cx: &Context, function: &Function) {
        self.of.clear();
        self.of.extend(function.vregs.entries().map(|(vreg, &class)| Value::new(vreg, class)));
        if self.next_uses.len() < function.operands.len() {
            self.next_uses.resize(function.operands.len(), NEVER);
        }
        self.extents.reset(function.blocks.len(), Extent::default());
        self.positions = 0;
        for &block in &function.layout {
            let exit = self.positions + function.blocks[block].body.len() as Position + 1;
            self.extents[block] = Extent { start: self.positions, exit, loop_end: 0, next_call: NEVER };
            self.positions = exit + 1;
        }
        self.loops.clear();
        self.next_call = NEVER;
        self.fixed = RegSet::EMPTY;
        self.has_debug_values = false;
        for &block in function.layout.iter().rev() {
            self.scan_edges(cx.target, function, block);
            let Extent { start, exit, loop_end, .. } = self.extents[block];
            for (index, at) in function.blocks[block].body.range().rev().zip((0..exit).rev()) {
                self.scan_inst(cx, function, index, at, at + 1 == exit);
            }
            function.params(block).iter().for_each(|param| self.define(param.vreg(), start));
            self.extents[block].next_call = self.next_call;
            if loop_end != 0 {
                let mut end = loop_end;
                while let Some((_, inner_end)) = self.loops.pop_if(|inner| inner.0 <= end) {
                    end = end.max(inner_end);
                }
                self.loops.push((start, end));
            }
        }
    }

    fn scan_edges(&mut self, target: &Target, function: &Function, block: Block) {
        let exit = self.extents[block].exit;
        for edge in function.edges_of(block) {
            let to = &mut self.extents[edge.to];
            if to.start < exit {
                to.loop_end = to.loop_end.max(exit);
            }
            for (index, param) in edge.args.range().zip(function.params(edge.to)) {
                let arg = function.operands[index].vreg();
                let Value { class, home, .. } = self.of[param.vreg()];
                let value = self.read(arg, index, exit);
                (value.link, value.home) = (param.id, home);
                if class != value.class && !is_subclass(target.class(class), target.class(value.class)) {
                    value.traits |= Traits::LEAVES_CLASS;
                }
            }
        }
    }

    #[inline]
    fn scan_inst(&mut self, cx: &Context, function: &Function, index: usize, at: Position, ends_block: bool) {
        let inst = function.insts[index];
        for (place, operand) in inst.operands.range().zip(function.operands_of(inst)) {
            match operand.kind {
                Kind::Use if operand.vreg().is_some() => _ = self.read(operand.vreg(), place, at),
                Kind::Def if operand.vreg().is_some() => {
                    self.define(operand.vreg(), at);
                    if ends_block {
                        self.of[operand.vreg()].traits |= Traits::ENDS_BLOCK;
                    }
                }
                _ => continue,
            }
            if operand.flags.contains(OperandFlags::FIXED) {
                self.note_fixed(cx.target, operand);
            }
        }
        let flags = cx.target.opcode(inst.opcode).flags;
        if flags.contains(OpcodeFlags::CALLS) {
            self.next_call = at;
        } else if flags.contains(OpcodeFlags::REMATERIALIZES) {
            self.note_repeatable(cx, function, index);
        } else if matches!(inst.opcode, Opcode::COPY | Opcode::COMPOSE) {
            self.note_parts(cx.target, function, inst);
        } else if inst.opcode == Opcode::DEBUG_VALUE {
            self.has_debug_values = true;
        }
    }

    #[inline]
    fn read(&mut self, vreg: VReg, operand: usize, at: Position) -> &mut Value {
        let value = &mut self.of[vreg];
        self.next_uses[operand] = std::mem::replace(&mut value.next, at);
        value.end = value.end.max(at);
        value
    }

    /// A value that is used in a loop that starts after its definition lives to the end of that loop.
    #[inline]
    fn define(&mut self, vreg: VReg, at: Position) {
        let value = &mut self.of[vreg];
        if self.loops.last().is_some_and(|first| first.0 <= value.end) {
            let around = self.loops.partition_point(|later| later.0 > value.end);
            value.end = value.end.max(self.loops[around].1);
        }
        value.defined = at;
        value.last = value.end.max(at);
        if self.next_call < value.end {
            value.traits |= Traits::CROSSES_CALL;
        }
    }

    fn note_fixed(&mut self, target: &Target, operand: &Operand) {
        let value = &mut self.of[operand.vreg()];
        self.fixed.insert(operand.reg);
        if !target.class(value.class).members.contains(operand.reg) {
            value.traits |= Traits::LEAVES_CLASS;
        } else if operand.kind == Kind::Use {
            value.home = operand.reg;
        }
    }

    fn note_repeatable(&mut self, cx: &Context, function: &Function, index: usize) {
        let inst = function.insts[index];
        let info = cx.target.opcode(inst.opcode);
        let Some(def) = function.operands_of(inst).first().filter(|def| def.is_virtual()) else { return };
        let value = &mut self.of[def.vreg()];
        if inst.opcode == Opcode::UNDEF {
            value.traits |= Traits::UNDEFINED;
        } else if value.is(Traits::LEAVES_CLASS)
            || def.flags.contains(OperandFlags::FIXED)
            || info.reads | info.writes != 0
            || !cx.is_enabled(Counter::Rematerialize)
        {
            return;
        }
        if let Some(param) = self.of.get(self.of[def.vreg()].link as usize).filter(|param| param.home.is_some()) {
            self.of[def.vreg()].home = param.home;
        }
        let value = &mut self.of[def.vreg()];
        value.link = index as u32;
        value.traits |= Traits::REPEATABLE;
        value.traits.set(Traits::CHEAP, !matches!(info.form, Form::Pseudo(_)));
    }

    /// The parts of a tuple, or the source of a copy, are put straight into the result's register.
    fn note_parts(&mut self, target: &Target, function: &Function, inst: Inst) {
        let [whole, parts @ ..] = function.operands_of(inst) else { return };
        let Some(&Value { class, home, .. }) = self.of.get(whole.id as usize) else { return };
        let mut lane = 0;
        for part in parts.iter().filter(|part| part.is_virtual()) {
            let value = &mut self.of[part.vreg()];
            let own = target.class(value.class);
            if own.bank != target.class(class).bank {
                continue;
            }
            let holds = |reg: Reg| own.members.contains(Reg(reg.0 + lane));
            if class != value.class && !target.class(class).members.iter().all(holds) {
                value.traits |= Traits::LEAVES_CLASS;
            } else if home.is_some() {
                value.home = Reg(home.0 + lane);
            }
            lane += u16::from(own.width);
        }
    }
}
