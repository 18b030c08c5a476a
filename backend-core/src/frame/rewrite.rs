//! The pass that replaces generic instructions, pseudo-instructions and slots.
//!
//! It changes no instruction or operand where it lies, so that it can start again with an emergency slot.

use super::geometry::Geometry;
use super::prologue::Builder;
use super::shrink_wrap::Region;
use super::usage::{Usage, units};
use super::{add_any_offset, offset_operands, require};
use crate::ids::Span;
use crate::machine::{Block, Function, Inst, InstFlags, Kind, Operand, OperandFlags, Operands, Slot};
use crate::stats::Counter;
use crate::target::{Class, ClassId, Form, Opcode, OpcodeFlags, OperandInfo, Reg, RegSet, Sequence, Target};
use crate::{Context, Error, Result, bail};

/// How many instructions ahead to look for a register that is about to be overwritten.
const LOOKAHEAD: usize = 24;
/// The low bits of a far offset that an access may be able to keep.
const KEPT_BITS: [i64; 2] = [0xfff, 0xff];

#[derive(PartialEq, Eq)]
pub enum Outcome {
    Done,
    NeedsEmergencySlot,
}

#[derive(Default)]
pub struct Buffers {
    /// By position in the layout.
    bodies: Vec<Span>,
}

pub struct Rewrite<'a, 'c> {
    cx: &'a mut Context<'c>,
    target: &'c Target,
    function: &'a mut Function,
    usage: &'a Usage,
    geometry: &'a Geometry,
    buffers: &'a mut Buffers,
    /// The old instructions from the one at hand to the end of its block.
    rest: Span,
    outcome: Outcome,
    /// Once it is asked for, a register that the function leaves idle.
    free: Option<Option<Reg>>,
}

/// Appends an access to memory at a register and an offset, or says that it does not reach.
trait Access: Fn(&mut Function, Reg, i64) -> bool {}
impl<F: Fn(&mut Function, Reg, i64) -> bool> Access for F {}

impl<'a, 'c> Rewrite<'a, 'c> {
    pub fn new(
        cx: &'a mut Context<'c>,
        function: &'a mut Function,
        usage: &'a Usage,
        geometry: &'a Geometry,
        buffers: &'a mut Buffers,
    ) -> Self {
        let (target, rest) = (cx.target, Span::default());
        Rewrite { cx, target, function, usage, geometry, buffers, rest, outcome: Outcome::Done, free: None }
    }

    pub fn run(mut self, region: &Region) -> Result<Outcome> {
        self.buffers.bodies.clear();
        for position in 0..self.function.layout.len() {
            let body = self.block(self.function.layout[position], region)?;
            self.buffers.bodies.push(body);
        }
        if self.outcome == Outcome::Done {
            for (&block, &body) in self.function.layout.iter().zip(&self.buffers.bodies) {
                self.function.blocks[block].body = body;
            }
        }
        Ok(self.outcome)
    }

    /// Returns the new body.
    #[inline]
    fn block(&mut self, block: Block, region: &Region) -> Result<Span> {
        let (body, last) = (self.function.blocks[block].body, self.function.terminator(block));
        let leaves = region.ends_in(block, self.target.opcode(last.opcode).flags.contains(OpcodeFlags::RETURNS));
        // Shrink-wrapping adds instructions, of which nothing is known.
        let is_final = self.usage.is_final.get(body.range()).unwrap_or_default();
        if block != region.start && !leaves && !is_final.is_empty() && !is_final.contains(&false) {
            return Ok(body);
        }
        let start = self.function.insts.len();
        if block == region.start {
            self.function.location = self.function.insts[body.start as usize].location;
            Builder::prologue(self.target, self.function, self.geometry)?;
        }
        for (position, index) in body.range().enumerate() {
            let inst = self.function.insts[index];
            if leaves && position + 1 == body.len() {
                self.function.location = inst.location;
                Builder::epilogue(self.target, self.function, self.geometry)?;
            }
            if is_final.get(position) == Some(&true) {
                self.function.insts.push(inst);
            } else {
                self.rest = Span { start: index as u32, ..body };
                self.inst(inst)?;
            }
        }
        Ok(Span::new(start, self.function.insts.len()))
    }

    #[inline]
    fn inst(&mut self, inst: Inst) -> Result<()> {
        if !matches!(self.target.opcode(inst.opcode).form, Form::Encoded(_)) {
            return match (inst.opcode, self.function.operands_of(inst)) {
                (Opcode::COPY, &[to, from]) => {
                    self.function.location = inst.location;
                    self.copy(to, from)
                }
                _ => self.expand(inst),
            };
        }
        match self.function.operands_of(inst).iter().position(|operand| operand.kind == Kind::Slot) {
            Some(position) => self.replace_slot(inst, position),
            None => {
                self.function.insts.push(inst);
                Ok(())
            }
        }
    }

    #[inline(never)]
    fn expand(&mut self, inst: Inst) -> Result<()> {
        let (info, shape) = (self.target.opcode(inst.opcode), &self.target.frame);
        let operand = |index: usize| self.function.operands[inst.operands.start as usize + index];
        self.function.location = inst.location;
        match inst.opcode {
            Opcode::JUMP
            | Opcode::AFTER_INVOKE
            | Opcode::UNREACHABLE
            | Opcode::BARRIER
            | Opcode::ASSEMBLY
            | Opcode::ASSEMBLY_GOTO => self.function.insts.push(inst),
            Opcode::UNDEF | Opcode::RECEIVE | Opcode::LIFETIME_START | Opcode::LIFETIME_END | Opcode::DEBUG_VALUE => {}
            Opcode::SPILL | Opcode::RELOAD => {
                let (value, slot) = (operand(0), operand(1));
                let class = self.class_of(&value);
                let sequence = if inst.opcode == Opcode::SPILL { class.store } else { class.load };
                self.access(inst, slot.slot(), slot.value, transfer(sequence, value.as_use()))?;
            }
            Opcode::SLOT_ADDRESS => {
                let (to, slot) = (operand(0).reg, operand(1));
                let (first, second) = self.geometry.bases(self.target, self.function, slot.slot());
                let (base, offset) = second.filter(|second| second.1.abs() < first.1.abs()).unwrap_or(first);
                let offset = offset.wrapping_add(slot.value);
                match self.target.simt {
                    Some(simt) if base == simt.no_base => self
                        .function
                        .emit(simt.moves.vector, &[Operand::physical(to).as_def(), Operand::number(offset)]),
                    Some(simt) => {
                        let operands = offset_operands(to, base, offset);
                        require((simt.sequences.frame_address)(self.function, &operands), "address the frame")?
                    }
                    None => add_any_offset(self.target, self.function, to, base, offset, to)?,
                }
            }
            Opcode::STACK_SAVE => {
                let to = operand(0).reg;
                add_any_offset(self.target, self.function, to, shape.stack_pointer, self.geometry.outgoing, to)?;
            }
            Opcode::STACK_RESTORE => {
                let (target, from, offset) = (self.target, operand(0).reg, -self.geometry.outgoing);
                if !(target.sequences.add_offset)(self.function, &offset_operands(shape.stack_pointer, from, offset)) {
                    self.with_spare(inst, |function, spare| {
                        add_any_offset(target, function, target.frame.stack_pointer, from, offset, spare)
                    })?;
                }
            }
            _ => {
                let Form::Pseudo(sequence) = info.form else { bail!("`{}` is left after allocation", info.name) };
                let (start, operands) = (self.function.insts.len(), Operands::from(self.function.operands_of(inst)));
                if !sequence(self.function, &operands) {
                    bail!("the target's description cannot expand `{}` with these operands", info.name);
                }
                let parts = smallvec::SmallVec::<Inst, 8>::from(&self.function.insts[start..]);
                self.function.insts.truncate(start);
                let mut flags = inst.flags;
                for part in parts {
                    self.inst(Inst { flags: part.flags | flags, ..part })?;
                    flags |= InstFlags::ATTACHED;
                }
            }
        }
        Ok(())
    }

    fn class_id(&self, operand: &Operand) -> ClassId {
        self.function.vregs.get(operand.id as usize).copied().unwrap_or_else(|| {
            let bank = self.target.unit(operand.reg).bank;
            let suits = |own: &Class| own.bank == bank && own.width == 1 && own.needs & !self.function.features == 0;
            let classes = self.target.classes.iter().enumerate().filter(|(_, own)| suits(own));
            ClassId(classes.min_by_key(|(_, own)| !own.bytes).map_or(0, |(id, _)| id as u8))
        })
    }

    fn class_of(&self, operand: &Operand) -> &'static Class {
        self.target.class(self.class_id(operand))
    }

    fn copy(&mut self, to: Operand, from: Operand) -> Result<()> {
        if to.reg == from.reg {
            return Ok(());
        }
        let (target, source) = (self.target, self.class_id(&from));
        if [to.reg, from.reg].contains(&target.frame.stack_pointer) {
            return add_any_offset(target, self.function, to.reg, from.reg, 0, Reg::NONE);
        }
        let copies = self.class_of(&to).copies;
        let in_bank = || copies.iter().find(|copy| target.class(copy.0).bank == target.class(source).bank);
        let copy = copies.iter().find(|copy| copy.0 == source).or_else(in_bank);
        require(
            copy.is_some_and(|copy| copy.1(self.function, &[to.as_use(), from.as_use()])),
            "copy between two classes",
        )
    }

    #[inline(never)]
    fn replace_slot(&mut self, inst: Inst, position: usize) -> Result<()> {
        let (target, operands) = (self.target, self.function.operands_of(inst));
        let info = target.opcode(inst.opcode);
        if !matches!(info.operands.get(position), Some(OperandInfo::Base { .. })) {
            bail!("`{}` has a slot where it takes none", info.name);
        }
        let (slot, offset) = (operands[position], operands[position + 1].value);
        self.access(inst, slot.slot(), slot.value.wrapping_add(offset), |function: &mut Function, base, offset| {
            let fits = |opcode: &Opcode| {
                opcode.is_some()
                    && matches!(target.opcode(*opcode).operands[position + 1], OperandInfo::Number(ty) if (ty.fits)(offset))
            };
            let Some(opcode) = [inst.opcode, info.alternative].into_iter().find(fits) else { return false };
            let start = function.operands.len();
            function.operands.extend_from_within(inst.operands.range());
            function.operands[start + position] = Operand::physical(base);
            function.operands[start + position + 1].value = offset;
            function.insts.push(Inst { opcode, operands: Span::new(start, function.operands.len()), ..inst });
            true
        })
    }

    #[inline]
    fn access(&mut self, inst: Inst, slot: Slot, offset: i64, access: impl Access) -> Result<()> {
        if near_access(self.target, self.function, self.geometry, slot, offset, &access) {
            return Ok(());
        }
        self.far_access(inst, slot, offset, &access)
    }

    #[cold]
    fn far_access(&mut self, inst: Inst, slot: Slot, offset: i64, access: &dyn Access) -> Result<()> {
        let target = self.target;
        let ((base, start), _) = self.geometry.bases(target, self.function, slot);
        let offset = offset.wrapping_add(start);
        self.function.location = inst.location;
        self.with_spare(inst, |function, spare| {
            if target.simt.is_some_and(|simt| base == simt.no_base) {
                let is_made =
                    (target.sequences.constant)(function, &[Operand::physical(spare), Operand::number(offset)]);
                return require(is_made && access(function, spare, 0), "access memory at a register");
            }
            let start = function.insts.len();
            // With waves, a base that lies before the stack would not wrap around.
            for kept in KEPT_BITS.map(|mask| if target.simt.is_some() { 0 } else { offset & mask }) {
                let operands = offset_operands(spare, base, offset - kept);
                if (target.sequences.add_offset)(function, &operands) && access(function, spare, kept) {
                    return Ok(());
                }
                function.insts.truncate(start);
            }
            add_any_offset(target, function, spare, base, offset, spare)?;
            require(access(function, spare, 0), "access memory at a register")
        })
    }

    /// Lets `write` append the instructions that stand for `inst`, with a register that they may overwrite.
    fn with_spare(&mut self, inst: Inst, write: impl FnOnce(&mut Function, Reg) -> Result<()>) -> Result<()> {
        if self.target.simt.is_some() {
            return write(self.function, self.target.frame.scratch);
        }
        let (target, function) = (self.target, &*self.function);
        let free = self
            .free
            .get_or_insert_with(|| self.usage.free_register(target, function))
            .or_else(|| self.dead_register(inst));
        if let Some(spare) = free.filter(|_| self.cx.apply(Counter::Scavenge)) {
            return write(self.function, spare);
        }
        if self.usage.emergency.is_none() {
            self.outcome = Outcome::NeedsEmergencySlot;
            return Ok(());
        }
        let refusal = || Error::unsupported("an access this far into the frame, with no register free");
        let function = &*self.function;
        let victim =
            self.usage.spare_registers(target, function).find(|&reg| self.touched(inst).all(|unit| unit != reg));
        let goes_on = !target.opcode(inst.opcode).flags.intersects(OpcodeFlags::ENDS | OpcodeFlags::CALLS);
        let victim = victim.filter(|_| goes_on).ok_or_else(refusal)?;
        let (class, geometry, slot) = (target.class(target.pointer_class), self.geometry, self.usage.emergency);
        let exchange = |function: &mut Function, sequence| {
            let access = transfer(sequence, Operand::physical(victim));
            near_access(target, function, geometry, slot, 0, &access).then_some(()).ok_or_else(refusal)
        };
        exchange(self.function, class.store)?;
        write(self.function, victim)?;
        exchange(self.function, class.load)
    }

    /// A spare register that is written before it is read, from the instruction at hand on.
    fn dead_register(&self, inst: Inst) -> Option<Reg> {
        let (target, function) = (self.target, &*self.function);
        let rest = &function.insts[self.rest];
        // The instruction at hand may write a register while it still needs the address. And what a part of a
        // pseudo-instruction may overwrite does not show in the operands of the whole.
        let writes_early = |own: &Operand| {
            own.kind == Kind::Def
                && (own.flags.contains(OperandFlags::EARLY) || units(target, function, own).count() > 1)
        };
        let mut live = RegSet::EMPTY;
        if inst != rest[0] || function.operands_of(inst).iter().any(writes_early) {
            self.touched(inst).chain(self.touched(rest[0])).for_each(|unit| live.insert(unit));
        }
        rest.iter().take(LOOKAHEAD).find_map(|&inst| {
            self.accessed(inst, Kind::Use).for_each(|unit| live.insert(unit));
            self.touched(inst).find(|&reg| !live.contains(reg) && self.usage.is_spare(target, function, reg))
        })
    }

    fn accessed(&self, inst: Inst, kind: Kind) -> impl Iterator<Item = Reg> {
        let operands = self.function.operands_of(inst).iter().filter(move |operand| operand.kind == kind);
        operands.flat_map(|operand| units(self.target, self.function, operand))
    }

    /// The units that `inst` reads, writes or destroys.
    fn touched(&self, inst: Inst) -> impl Iterator<Item = Reg> {
        let clobbers = self.function.operands_of(inst).iter().filter(|operand| operand.kind == Kind::Clobbers);
        let destroyed = clobbers.flat_map(|operand| self.function.clobbers[operand.id as usize].whole.iter());
        self.accessed(inst, Kind::Use).chain(self.accessed(inst, Kind::Def)).chain(destroyed)
    }
}

/// The access that stores or loads `value` by `sequence`.
fn transfer(sequence: Sequence, value: Operand) -> impl Access {
    move |function: &mut Function, base, offset| {
        sequence(function, &[value, Operand::physical(base), Operand::number(offset)])
    }
}

#[inline]
fn near_access(
    target: &Target,
    function: &mut Function,
    geometry: &Geometry,
    slot: Slot,
    offset: i64,
    access: &impl Access,
) -> bool {
    let ((base, start), second) = geometry.bases(target, function, slot);
    access(function, base, offset.wrapping_add(start))
        || second.is_some_and(|(base, start)| access(function, base, offset.wrapping_add(start)))
}
