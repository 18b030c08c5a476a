//! Removes the copies that SSA makes needless: what reads a copy may read its source, however their lives overlap.
//!
//! The moves that block parameters and tied operands imply are left to the plan's affinity sets.

use super::register_file::{is_same_shape, is_subclass};
use crate::Context;
use crate::ids::IdVec;
use crate::machine::{FrameFlags, Function, Inst, Kind, Operand, OperandFlags, VReg};
use crate::stats::Counter;
use crate::target::{ClassId, Opcode, OpcodeFlags, OperandInfo, Reg, RegSet, Target};

#[derive(Clone, Copy, Default)]
struct Facts {
    /// The value to read in its place.
    source: VReg,
    /// The reserved register that it is a copy of.
    reserved: Reg,
    is_undefined: bool,
    uses: u32,
}

#[derive(Default)]
pub struct Coalescer {
    facts: IdVec<VReg, Facts>,
}

impl Coalescer {
    pub fn run(&mut self, cx: &mut Context, function: &mut Function) {
        let (mut has_copies, mut may_commute) = (false, false);
        for inst in function.layout.iter().flat_map(|&block| function.body(block)) {
            has_copies |= inst.opcode == Opcode::COPY;
            may_commute |= commutable(cx.target, function, *inst).is_some();
        }
        if !has_copies && !may_commute {
            return;
        }
        self.facts.reset(function.vregs.len(), Facts::default());
        let redefined = redefined_registers(cx.target, function);
        for position in 0..function.layout.len() {
            let block = function.blocks[function.layout[position]];
            for index in block.body.range() {
                self.read_sources(cx, function, function.insts[index]);
                self.learn(cx, function, index, &redefined);
            }
            for edge in block.edges.range() {
                function.operands[function.edges[edge].args].iter_mut().for_each(|arg| self.read_source(arg));
            }
        }
        self.remove_dead_copies(cx, function);
        if may_commute {
            self.commute(cx, function);
        }
    }

    #[inline]
    fn read_source(&mut self, operand: &mut Operand) {
        let source = self.facts[operand.vreg()].source;
        if source.is_some() {
            operand.id = source.0;
        }
        self.facts[operand.vreg()].uses += u32::from(operand.kind == Kind::Use);
    }

    fn read_sources(&mut self, cx: &mut Context, function: &mut Function, inst: Inst) {
        for (place, operand) in function.operands[inst.operands].iter_mut().enumerate() {
            if !matches!(operand.kind, Kind::Use | Kind::Debug) || operand.vreg().is_none() {
                continue;
            }
            self.read_source(operand);
            let facts = &mut self.facts[operand.vreg()];
            if facts.reserved.is_some()
                && operand.kind == Kind::Use
                && operand.flags.is_empty()
                && accepts(cx.target, inst.opcode, place, facts.reserved)
                && cx.apply(Counter::JoinReserved)
            {
                facts.uses -= 1;
                *operand = Operand::physical(facts.reserved);
            }
        }
    }

    fn learn(&mut self, cx: &mut Context, function: &mut Function, index: usize, redefined: &RegSet) {
        let inst = function.insts[index];
        match (inst.opcode, function.operands_of(inst)) {
            (Opcode::UNDEF, [def]) if def.is_virtual() => self.facts[def.vreg()].is_undefined = true,
            (Opcode::COPY, &[to, from]) if to.is_virtual() && (to.flags | from.flags).is_empty() => {
                if !from.is_virtual() {
                    self.facts[to.vreg()].reserved = if redefined.contains(from.reg) { Reg::NONE } else { from.reg };
                } else if self.facts[from.vreg()].is_undefined && cx.apply(Counter::RemoveUndefinedCopy) {
                    self.facts[from.vreg()].uses -= 1;
                    self.facts[to.vreg()].is_undefined = true;
                    function.insts[index].opcode = Opcode::UNDEF;
                    function.insts[index].operands.end -= 1;
                } else if let Some(class) = join_copy(cx, function.vregs[to.vreg()], function.vregs[from.vreg()]) {
                    function.vregs[from.vreg()] = class;
                    self.facts[to.vreg()].source = from.vreg();
                }
            }
            _ => {}
        }
    }

    fn remove_dead_copies(&mut self, cx: &mut Context, function: &mut Function) {
        for &block in function.layout.iter().rev() {
            let body = &mut function.blocks[block].body;
            let mut kept = body.end as usize;
            for index in body.range().rev() {
                let inst = function.insts[index];
                if let (Opcode::COPY, [to, from]) = (inst.opcode, &function.operands[inst.operands])
                    && let Some(&Facts { uses: 0, source, reserved, .. }) = self.facts.get(to.id as usize)
                    && (source.is_some() || reserved.is_some() || cx.apply(Counter::RemoveDeadCopy))
                {
                    self.facts.get_mut(from.id as usize).into_iter().for_each(|facts| facts.uses -= 1);
                } else {
                    kept -= 1;
                    function.insts[kept] = inst;
                }
            }
            body.start = kept as u32;
        }
    }

    /// Ties the use that ends its value's life, where the one that is tied does not.
    fn commute(&mut self, cx: &mut Context, function: &mut Function) {
        // Each value's `source` now names the block that defines it, and `uses` counts those still to come.
        for &block in &function.layout {
            let here = VReg(block.0);
            function.params(block).iter().for_each(|param| self.facts[param.vreg()].source = here);
            for index in function.blocks[block].body.range() {
                let inst = function.insts[index];
                for operand in function.operands_of(inst).iter().filter(|operand| operand.is_virtual()) {
                    let facts = &mut self.facts[operand.vreg()];
                    match operand.kind {
                        Kind::Def => facts.source = here,
                        _ => facts.uses -= 1,
                    }
                }
                let Some((tied, other)) = commutable(cx.target, function, inst) else { continue };
                let (one, two) = (function.operands[tied].vreg(), function.operands[other].vreg());
                let ending = |vreg: VReg| (self.facts[vreg].uses == 0, self.facts[vreg].source == here);
                let is_better = ending(two).0 && ending(two) > ending(one);
                if is_better && function.vregs[one] == function.vregs[two] && cx.apply(Counter::Commute) {
                    (function.operands[tied].id, function.operands[other].id) = (two.0, one.0);
                }
            }
        }
    }
}

/// Where the tied use of a two-address instruction is, and the use that it may trade places with.
#[inline]
fn commutable(target: &Target, function: &Function, inst: Inst) -> Option<(usize, usize)> {
    if !target.opcode(inst.opcode).flags.contains(OpcodeFlags::COMMUTES) {
        return None;
    }
    let mut uses = inst.operands.range().filter(|&index| function.operands[index].kind == Kind::Use);
    let (first, second) = (uses.next()?, uses.next()?);
    let has = |index: usize, flags| function.operands[index].is_virtual() && function.operands[index].flags == flags;
    let pairs = [(first, second), (second, first)];
    pairs.into_iter().find(|&(tied, other)| has(tied, OperandFlags::TIED) && has(other, OperandFlags::empty()))
}

/// The class in which a value can serve both itself and its copy.
fn join_copy(cx: &mut Context, to: ClassId, from: ClassId) -> Option<ClassId> {
    let (wanted, own) = (cx.target.class(to), cx.target.class(from));
    if !is_same_shape(wanted, own) {
        return None;
    }
    if to == from {
        return cx.apply(Counter::JoinCopy).then_some(from);
    }
    let common = cx.target.classes.iter().enumerate().rev().filter(|(_, class)| {
        is_same_shape(class, own) && is_subclass(class, own) && is_subclass(class, wanted) && !class.order.is_empty()
    });
    let (index, class) = common.max_by_key(|&(index, class)| (class.order.len(), index == from.index()))?;
    (!class.vetoes_joins && cx.apply(Counter::JoinSubclass)).then_some(ClassId(index as u8))
}

/// Whether an operand of `opcode` can name the reserved `reg`.
fn accepts(target: &Target, opcode: Opcode, place: usize, reg: Reg) -> bool {
    match target.opcode(opcode).operands.get(place) {
        Some(OperandInfo::Base { .. }) if reg == target.frame.stack_pointer => true,
        Some(&(OperandInfo::Register { class, .. } | OperandInfo::Base { class, .. })) => {
            target.class(class).members.contains(reg)
        }
        _ => false,
    }
}

/// The registers that may not hold the same throughout the function's body.
fn redefined_registers(target: &Target, function: &Function) -> RegSet {
    let mut redefined = RegSet::EMPTY;
    if function.frame.flags.contains(FrameFlags::DYNAMIC) {
        redefined.insert(target.frame.stack_pointer);
    }
    let operands =
        function.layout.iter().flat_map(|&block| function.body(block)).flat_map(|&inst| function.operands_of(inst));
    operands.filter(|one| one.kind == Kind::Def && one.reg.is_some()).for_each(|def| redefined.insert(def.reg));
    for clobbers in &function.clobbers {
        for (word, all) in redefined.0.iter_mut().enumerate() {
            *all |= clobbers.whole.0[word] | clobbers.partly.0[word];
        }
    }
    for class in target.classes {
        for (word, all) in redefined.0.iter_mut().enumerate() {
            *all |= class.members.0[word] & !function.frame.reserved.0[word];
        }
    }
    redefined
}
