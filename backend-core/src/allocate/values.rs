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
        /// It is an operand of a copy or of a tie.
        const RELATED = 1 << 11;
        /// The plan has decided its `home`, or that it has none.
        const PLANNED = 1 << 12;
    }
}

#[derive(Clone, Copy)]
pub struct Value {
    /// With a plan: its next use in the layout, from where the walk is.
    pub next: Position,
    /// It is dead from here on, until the plan says that it is live again.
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
    pub width: u8,
}

impl Value {
    #[inline]
    pub fn new(vreg: VReg, class: ClassId, width: u8) -> Self {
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
            width,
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
    /// How many of the `globals` are defined in it or later.
    pub globals: u32,
}

#[derive(Default)]
pub struct Values {
    pub of: IdVec<VReg, Value>,
    pub extents: IdVec<Block, Extent>,
    /// When optimizing: for each operand that reads a value, the position of the use after it.
    pub next_uses: Vec<Position>,
    /// The registers that some operand is fixed to.
    pub fixed: RegSet,
    pub positions: Position,
    pub has_debug_values: bool,
    /// Each `DEBUG_VALUE`, in order, with the position of the instruction that it comes before.
    pub debug_values: Vec<(Position, Inst)>,
    /// Some value `ENDS_BLOCK`.
    pub has_last_definitions: bool,
    /// When optimizing: the values that outlive their block, the last first; and the blocks that read each value.
    pub globals: Vec<VReg>,
    pub readers: Vec<(VReg, Block)>,
    /// The outermost loops wholly behind the scan, as intervals, the latest first.
    loops: Vec<(Position, Position)>,
    next_call: Position,
}

impl Values {
    pub fn scan(&mut self, cx: &Context, function: &Function) {
        self.of.clear();
        self.of.extend(
            function.vregs.entries().map(|(vreg, &class)| Value::new(vreg, class, cx.target.class(class).width)),
        );
        if cx.optimize && self.next_uses.len() < function.operands.len() {
            self.next_uses.resize(function.operands.len(), NEVER);
        }
        self.extents.reset(function.blocks.len(), Extent::default());
        self.positions = 0;
        for &block in &function.layout {
            let exit = self.positions + function.blocks[block].body.len() as Position + 1;
            self.extents[block] = Extent { start: self.positions, exit, loop_end: 0, next_call: NEVER, globals: 0 };
            self.positions = exit + 1;
        }
        self.loops.clear();
        self.next_call = NEVER;
        self.fixed = RegSet::EMPTY;
        self.debug_values.clear();
        (self.has_debug_values, self.has_last_definitions) = (false, false);
        self.globals.clear();
        self.readers.clear();
        for &block in function.layout.iter().rev() {
            if cx.optimize {
                self.scan_block::<true>(cx, function, block)
            } else {
                self.scan_block::<false>(cx, function, block)
            }
        }
    }

    /// Takes the `DEBUG_VALUE`s out of the blocks and scans again, so that no distance or choice depends on them.
    pub fn set_debug_values_aside(&mut self, cx: &Context, function: &mut Function) {
        let mut aside = Vec::new();
        for &block in &function.layout {
            let body = function.blocks[block].body;
            let mut end = body.start;
            for index in body.range() {
                let inst = function.insts[index];
                if inst.opcode == Opcode::DEBUG_VALUE {
                    aside.push((block, end - body.start, inst));
                } else {
                    function.insts[end as usize] = inst;
                    end += 1;
                }
            }
            function.blocks[block].body.end = end;
        }
        self.scan(cx, function);
        self.has_debug_values = true;
        self.debug_values
            .extend(aside.into_iter().map(|(block, offset, inst)| (self.extents[block].start + 1 + offset, inst)));
    }

    #[inline]
    fn scan_block<const OPTIMIZE: bool>(&mut self, cx: &Context, function: &Function, block: Block) {
        let exit = self.extents[block].exit;
        self.scan_edges::<OPTIMIZE>(cx.target, function, block);
        let body = function.blocks[block].body;
        let mut at = exit;
        for (index, &inst) in body.range().zip(&function.insts[body]).rev() {
            at -= 1;
            for (place, operand) in (inst.operands.start as usize..).zip(function.operands_of(inst)) {
                if !operand.is_virtual() {
                    continue;
                }
                if operand.kind == Kind::Use {
                    self.read::<OPTIMIZE>(operand.vreg(), place, at, (block, exit));
                } else {
                    self.define::<OPTIMIZE>(operand.vreg(), at, exit);
                    if at + 1 == exit {
                        self.of[operand.vreg()].traits |= Traits::ENDS_BLOCK;
                        self.has_last_definitions = true;
                    }
                }
                if !operand.flags.is_empty() {
                    self.note_constraint(cx.target, function.operands_of(inst), operand);
                }
            }
            let flags = cx.target.opcode(inst.opcode).flags;
            if flags.contains(OpcodeFlags::CALLS) {
                self.next_call = at;
            } else if flags.contains(OpcodeFlags::REMATERIALIZES) {
                self.note_repeatable(cx, function, index);
            } else if matches!(inst.opcode, Opcode::COPY | Opcode::COMPOSE | Opcode::SPLIT) {
                self.note_parts(cx.target, function, inst);
            }
            self.has_debug_values |= inst.opcode == Opcode::DEBUG_VALUE;
        }
        function.params(block).iter().for_each(|param| self.define::<OPTIMIZE>(param.vreg(), at - 1, exit));
        let extent = &mut self.extents[block];
        (extent.next_call, extent.globals) = (self.next_call, self.globals.len() as u32);
        if extent.loop_end != 0 {
            let mut end = extent.loop_end;
            while let Some((_, inner_end)) = self.loops.pop_if(|inner| inner.0 <= end) {
                end = end.max(inner_end);
            }
            self.loops.push((extent.start, end));
        }
    }

    #[inline]
    fn scan_edges<const OPTIMIZE: bool>(&mut self, target: &Target, function: &Function, block: Block) {
        let exit = self.extents[block].exit;
        for edge in function.edges_of(block) {
            let to = &mut self.extents[edge.to];
            if to.start < exit {
                to.loop_end = to.loop_end.max(exit);
            }
            if edge.args.is_empty() {
                continue;
            }
            for (index, param) in edge.args.range().zip(function.params(edge.to)) {
                let arg = function.operands[index].vreg();
                let Value { class, home, .. } = self.of[param.vreg()];
                let value = self.read::<OPTIMIZE>(arg, index, exit, (block, exit));
                (value.link, value.home) = (param.id, home);
                if class != value.class && !is_subclass(target.class(class), target.class(value.class)) {
                    value.traits |= Traits::LEAVES_CLASS;
                }
            }
        }
    }

    #[inline(always)]
    fn read<const OPTIMIZE: bool>(
        &mut self,
        vreg: VReg,
        operand: usize,
        at: Position,
        (block, exit): (Block, Position),
    ) -> &mut Value {
        let value = &mut self.of[vreg];
        if OPTIMIZE {
            if value.next > exit {
                self.readers.push((vreg, block));
            }
            self.next_uses[operand] = std::mem::replace(&mut value.next, at);
        }
        value.end = value.end.max(at);
        value
    }

    /// A value that is used in a loop that starts after its definition lives to the end of that loop.
    #[inline(always)]
    fn define<const OPTIMIZE: bool>(&mut self, vreg: VReg, at: Position, exit: Position) {
        let value = &mut self.of[vreg];
        if value.end > exit {
            if let Some(around) = self.loops.get(self.loops.partition_point(|later| later.0 > value.end)) {
                value.end = value.end.max(around.1);
            }
            if OPTIMIZE {
                self.globals.push(vreg);
            }
        }
        value.defined = at;
        value.last = value.end.max(at);
        value.traits |= if self.next_call < value.end { Traits::CROSSES_CALL } else { Traits::empty() };
    }

    #[inline]
    fn note_constraint(&mut self, target: &Target, operands: &[Operand], operand: &Operand) {
        if operand.flags.contains(OperandFlags::FIXED) {
            self.note_fixed(target, operand);
        }
        if operand.flags.contains(OperandFlags::TIED) {
            self.of[operand.vreg()].traits |= Traits::RELATED;
            self.of[operands[operand.value as usize].vreg()].traits |= Traits::RELATED;
        }
    }

    #[inline]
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
        let virtuals = function.operands_of(inst).iter().filter(|operand| operand.is_virtual());
        virtuals.for_each(|operand| self.of[operand.vreg()].traits |= Traits::RELATED);
        let (Opcode::COPY | Opcode::COMPOSE, [whole, parts @ ..]) = (inst.opcode, function.operands_of(inst)) else {
            return;
        };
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
