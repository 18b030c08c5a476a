//! The frame layer: stack objects get their places, and the function its prologue and epilogues.
//!
//! [`plan`] runs before allocation and says which registers the frame keeps for itself. [`Framer::run`] takes the
//! allocated function, and leaves only encoded instructions, `UNWIND`, `BARRIER` and the generic terminators, with no
//! slot in an encoded one. It costs one pass to see what is used and one to rewrite.

mod geometry;
mod leave;
mod lifetimes;
mod liveness;
mod prologue;
mod rewrite;
mod shrink_wrap;
mod upward;
mod usage;

use crate::ir::{FunctionFlags, Module, SymbolId};
use crate::machine::{FrameFlags, Function, Operand, Slot, SlotData, SlotKind};
use crate::stats::Counter;
use crate::target::{Reg, Sequence, Target};
use crate::{Context, Error, Result};
use geometry::Geometry;
use rewrite::{Outcome, Rewrite};
use usage::Usage;
pub(crate) use usage::units;

/// Protections that a function may ask for, and that must not be dropped in silence.
const REFUSED_FLAGS: &[(FunctionFlags, &str)] = &[
    (FunctionFlags::SAFE_STACK, "a safe stack (`safestack`)"),
    (FunctionFlags::SHADOW_CALL_STACK, "a shadow call stack (`shadowcallstack`)"),
    (FunctionFlags::SPECULATIVE_LOAD_HARDENING, "`speculative_load_hardening`"),
];

const REFUSED_ATTRIBUTES: &[(&str, &str)] = &[
    ("split-stack", "a split stack"),
    ("sign-return-address", "branch protection"),
    ("branch-target-enforcement", "branch protection"),
    ("branch-protection-pauth-lr", "branch protection"),
    ("guarded-control-stack", "branch protection"),
    ("ptrauth-returns", "branch protection"),
    ("zero-call-used-regs", "the clearing of registers on return"),
    ("patchable-function-entry", "a patchable entry"),
    ("patchable-function-prefix", "a patchable entry"),
];

/// Refuses the function attributes that ask for a prologue that is not built.
pub fn check(attributes: &crate::ir::Attributes) -> Result<()> {
    if let Some((_, what)) = REFUSED_FLAGS.iter().find(|(flag, _)| attributes.flags.contains(*flag)) {
        return Err(Error::unsupported(what));
    }
    if let Some(function) = attributes.get("probe-stack").filter(|&how| how != "inline-asm") {
        return Err(Error::unsupported(format_args!("stack probes by a call of `{function}`")));
    }
    for (key, what) in REFUSED_ATTRIBUTES {
        if attributes.get(key).is_some_and(|value| !matches!(value, "none" | "false" | "skip" | "0")) {
            return Err(Error::unsupported(format_args!("{what} (`{key}`)")));
        }
    }
    Ok(())
}

/// A function of more instructions than this may, with its spills, outgrow the megabyte that the shortest jumps reach.
const LONG_FUNCTION: usize = 1 << 14;

/// A function that probes its stack may leave this much untouched below the last probe, as its callees allow for.
const UNPROBED: i64 = 1024;

/// For a function that asks for stack probes, how far apart they may be.
pub fn probe_step(module: &Module, function: SymbolId) -> Option<i64> {
    let attributes = module.attributes_of(function).filter(|own| own.get("probe-stack").is_some())?;
    let page = attributes.get("stack-probe-size").and_then(|size| size.parse::<u32>().ok()).map_or(4096, i64::from);
    Some((page - UNPROBED).max(UNPROBED) / UNPROBED * UNPROBED)
}

/// Decides whether the function has a frame pointer, a base pointer and a register for far jumps, and reserves them.
pub fn plan(cx: &Context, function: &mut Function) {
    if cx.target.simt.is_some() {
        return;
    }
    let (shape, frame) = (&cx.target.frame, &mut function.frame);
    let asked = cx.module.attributes_of(function.symbol).map_or(FunctionFlags::empty(), |own| own.flags);
    let is_realigned = frame.slots.iter().any(|slot| slot.kind == SlotKind::Local && slot.alignment > shape.alignment);
    let keeps_chain = asked.contains(FunctionFlags::KEEP_FRAME_POINTER_IF_CALLING);
    if asked.contains(FunctionFlags::KEEP_FRAME_POINTER) && !asked.contains(FunctionFlags::NAKED) {
        frame.flags |= FrameFlags::ALWAYS_FRAMED;
    }
    let is_large_area = |slot: &SlotData| slot.kind == SlotKind::Outgoing && slot.bytes > geometry::LARGE_OUTGOING_AREA;
    if is_realigned
        || frame.slots.iter().any(is_large_area)
        || frame.flags.intersects(FrameFlags::DYNAMIC | FrameFlags::ALWAYS_FRAMED)
        || (keeps_chain && frame.flags.contains(FrameFlags::CALLS))
    {
        frame.flags |= FrameFlags::FRAME_POINTER;
    }
    // A leaf without a record of its own must leave its caller's in the register, for profilers.
    if keeps_chain || frame.flags.contains(FrameFlags::FRAME_POINTER) {
        frame.reserved.insert(shape.frame_pointer);
    }
    if cx.target.sequences.far_jump.is_some() && function.insts.len() > LONG_FUNCTION {
        frame.reserved.insert(shape.scratch);
    }
    if is_realigned && frame.flags.contains(FrameFlags::DYNAMIC) {
        frame.flags |= FrameFlags::BASE_POINTER;
        frame.reserved.insert(shape.base_pointer);
    }
}

#[derive(Default)]
pub struct Framer {
    usage: Usage,
    geometry: Geometry,
    lifetimes: lifetimes::Lifetimes,
    wrapper: shrink_wrap::Wrapper,
    buffers: rewrite::Buffers,
}

impl Framer {
    /// The register and the offset that address a slot of the function that was laid out last, unless it was dropped.
    pub fn address_of(&self, target: &Target, function: &Function, slot: Slot) -> Option<(Reg, i64)> {
        let is_placed =
            self.usage.weights[slot] != 0.0 || matches!(function.frame.slots[slot].kind, SlotKind::Fixed(_));
        is_placed.then(|| self.geometry.bases(target, function, slot)).map(|(first, second)| second.unwrap_or(first))
    }

    pub fn run(&mut self, cx: &mut Context, function: &mut Function) -> Result<()> {
        if function.frame.flags.contains(FrameFlags::LAID_OUT) {
            return Ok(());
        }
        function.frame.flags |= FrameFlags::LAID_OUT;
        leave::insert(cx.target, function);
        self.usage.compute(cx.target, function);
        if cx.optimize {
            self.lifetimes.share_locals(cx, function, &mut self.usage);
        }
        self.geometry.compute(cx, function, &self.usage)?;
        let region = match cx.target.simt {
            Some(_) => &shrink_wrap::Region::whole(),
            None => self.wrapper.shrink_wrap(cx, function, &self.geometry, &mut self.usage),
        };
        while Rewrite::new(cx, function, &self.usage, &self.geometry, &mut self.buffers).run(region)? != Outcome::Done {
            cx.stats.add(Counter::EmergencySlots, 1);
            self.usage.add_emergency_slot(cx.target, function);
            // What shaped the frame has been counted once already.
            let stats = cx.stats.clone();
            self.geometry.compute(cx, function, &self.usage)?;
            cx.stats = stats;
        }
        Ok(())
    }
}

/// How many instructions `sequence` would take, if it takes these operands.
fn length(function: &mut Function, sequence: Sequence, operands: &[Operand]) -> Option<usize> {
    let (insts, pool) = (function.insts.len(), function.operands.len());
    let length = sequence(function, operands).then(|| function.insts.len() - insts);
    function.insts.truncate(insts);
    function.operands.truncate(pool);
    length
}

fn offset_operands(to: Reg, base: Reg, offset: i64) -> [Operand; 3] {
    [Operand::physical(to), Operand::physical(base), Operand::number(offset)]
}

/// Appends `to = base + offset` for any offset. `spare` may be `to`, but not `base`.
fn add_any_offset(target: &Target, function: &mut Function, to: Reg, base: Reg, offset: i64, spare: Reg) -> Result<()> {
    let sequences = &target.sequences;
    let is_done = (sequences.add_offset)(function, &offset_operands(to, base, offset))
        || (sequences.constant)(function, &[Operand::physical(spare), Operand::number(offset)])
            && (sequences.add_registers)(function, &[to, base, spare].map(Operand::physical));
    require(is_done, "add an offset to a register")
}

fn require(is_done: bool, job: &str) -> Result<()> {
    if is_done { Ok(()) } else { Err(Error::new(format_args!("the target's description has no way to {job}"))) }
}
