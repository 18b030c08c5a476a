//! Where everything lies in the frame. From the canonical frame address down:
//!
//! ```text
//! what the call pushed, and the fixed slots below the arguments
//! saved registers  \  the other way round when the first save can
//! locals, spills   /  move the stack pointer past both
//! dynamic allocations
//! outgoing arguments
//! ```

use super::usage::Usage;
use super::{length, offset_operands};
use crate::ids::IdVec;
use crate::machine::{FrameFlags, Function, Operand, Slot, SlotData, SlotKind};
use crate::stats::Counter;
use crate::target::{ClassId, Reg, Sequence, Target};
use crate::{Context, Error, Result};
use smallvec::SmallVec;

/// Within a frame of this size, any order of the slots is as good as another.
const SMALL_FRAME: u64 = 240;

/// Past so many bytes of outgoing arguments, the stack pointer may not reach the emergency slot in one instruction.
pub const LARGE_OUTGOING_AREA: u64 = 1024;

/// One register, or two that one instruction stores.
#[derive(Clone, Copy)]
pub struct Save {
    pub low: Reg,
    pub high: Reg,
    pub class: ClassId,
    /// How far below the canonical frame address `low` lies.
    pub depth: i64,
}

impl Save {
    pub fn registers(&self) -> impl Iterator<Item = Reg> + use<> {
        [self.low, self.high].into_iter().filter(|reg| reg.is_some())
    }

    fn bytes(&self, target: &Target) -> i64 {
        i64::from(target.class(self.class).bytes) * self.registers().count() as i64
    }

    /// The operands of a sequence that stores or loads it.
    pub fn operands(&self, base: Reg, number: i64) -> SmallVec<Operand, 4> {
        let [low, high, base] = [self.low, self.high, base].map(Operand::physical);
        let number = Operand::number(number);
        if self.high.is_some() {
            SmallVec::from([low, high, base, number])
        } else {
            SmallVec::from([low, base, number])
        }
    }

    /// The sequences that push and pop it.
    pub fn moving(&self, target: &Target) -> Option<(Sequence, Sequence)> {
        let class = target.class(self.class);
        if self.high.is_some() { class.push_pair.zip(class.pop_pair) } else { class.push.zip(class.pop) }
    }

    pub fn can_push(&self, target: &Target, function: &mut Function, amount: i64) -> bool {
        let operands = self.operands(target.frame.stack_pointer, amount);
        self.moving(target).is_some_and(|(push, pop)| {
            length(function, push, &operands) == Some(1) && length(function, pop, &operands) == Some(1)
        })
    }
}

/// A depth is a distance below the canonical frame address.
#[derive(Default)]
pub struct Geometry {
    /// In the order that they are stored.
    pub saves: Vec<Save>,
    /// The depth of the stack pointer while registers are stored without moving it.
    pub saving_depth: i64,
    /// The depth of the stack pointer after the prologue, but for realignment.
    pub depth: i64,
    /// The depth that the frame pointer points to, if it is set up.
    pub frame_pointer: Option<i64>,
    /// The alignment that the prologue gives the stack pointer, if that is more than it has.
    pub realignment: Option<u32>,
    pub outgoing: i64,
    /// The farthest that the stack pointer may move down without touching the stack, if the function asks for probes.
    pub probe_step: Option<i64>,
    /// For locals and spill slots, the distance above where the prologue leaves the stack pointer.
    pub(super) offsets: IdVec<Slot, i64>,
    order: Vec<Slot>,
}

impl Geometry {
    pub fn compute(&mut self, cx: &mut Context, function: &mut Function, usage: &Usage) -> Result<()> {
        let (target, shape, flags) = (cx.target, &cx.target.frame, function.frame.flags);
        let round = |bytes: i64| (bytes as u64).next_multiple_of(shape.alignment.into()) as i64;
        let top = self.gather_slots(cx, function, usage)?;
        if let Some(simt) = target.simt {
            return self.grow_upward(target, simt, function, usage);
        }
        self.outgoing = round(self.outgoing);
        self.saves.clear();
        let has_record = flags.contains(FrameFlags::FRAME_POINTER);
        let callee_saved = target.convention(function.convention).callee_saved.iter().copied();
        let return_address = shape.return_address.is_some().then_some((shape.return_address, target.pointer_class));
        let in_record = |reg| has_record && (reg == shape.frame_pointer || reg == shape.return_address);
        let changes = usage.changes(target, function);
        let changed = return_address.into_iter().chain(callee_saved).filter(|&(reg, class)| changes(reg, class));

        let is_needed = !self.order.is_empty()
            || self.outgoing > 0
            || top > shape.call_pushes.into()
            || flags.intersects(FrameFlags::CALLS | FrameFlags::DYNAMIC | FrameFlags::ALWAYS_FRAMED)
            || changed.clone().next().is_some();
        if !is_needed && cx.apply(Counter::OmitFrame) {
            (self.saving_depth, self.depth, self.frame_pointer) = (top, top, None);
            return Ok(());
        }
        if has_record {
            self.save(cx, function, shape.frame_pointer, target.pointer_class);
        }
        let forced = return_address.filter(|_| has_record || !is_needed);
        for (reg, class) in forced.into_iter().chain(changed.filter(|&(reg, _)| !in_record(reg))) {
            self.save(cx, function, reg, class);
        }

        if shape.call_pushes > 0 {
            self.stack_saves(target, top);
            self.depth = round(self.saving_depth + self.place_slots(target, function, self.outgoing));
        } else {
            let saved = self.line_up_saves(target);
            let below_locals = self.push_frame(cx, function, saved, top);
            let lowest = below_locals.unwrap_or(round(top + saved));
            self.saves.iter_mut().for_each(|save| save.depth += lowest);
            self.saving_depth = lowest;
            self.depth =
                below_locals.unwrap_or_else(|| lowest + round(self.place_slots(target, function, self.outgoing)));
            if self.moves_once(target, function, top) {
                self.saving_depth = self.depth;
            }
        }
        usage.guests.iter().for_each(|&(guest, host)| self.offsets[guest] = self.offsets[host]);
        self.frame_pointer = has_record.then(|| self.saves[0].depth + i64::from(shape.record_offset));
        Ok(())
    }

    /// Lists the slots that need a place, nearest the base first, and returns the depth where they may start.
    fn gather_slots(&mut self, cx: &mut Context, function: &Function, usage: &Usage) -> Result<i64> {
        let (shape, slots) = (&cx.target.frame, &function.frame.slots);
        let mut top = i64::from(shape.call_pushes);
        let (mut bytes, mut alignment) = (0u64, shape.alignment);
        self.order.clear();
        self.outgoing = 0;
        for (id, slot) in slots.entries() {
            match slot.kind {
                SlotKind::Fixed(offset) => top = top.max(-i64::from(offset)),
                SlotKind::Outgoing => self.outgoing = self.outgoing.max(slot.bytes as i64),
                _ if usage.weights[id] < 0.0 => {}
                _ if usage.weights[id] == 0.0 && cx.apply(Counter::DropDeadSlots) => {}
                kind => {
                    self.order.push(id);
                    bytes = bytes.saturating_add(slot.bytes).saturating_add(slot.alignment.into());
                    alignment = alignment.max(if kind == SlotKind::Local { slot.alignment } else { 0 });
                }
            }
        }
        if bytes >> (cx.target.pointer_bits - 1).min(48) != 0 {
            return Err(Error::unsupported(format_args!("a frame of {bytes} bytes")));
        }
        self.realignment = (alignment > shape.alignment).then_some(alignment);
        if bytes > SMALL_FRAME && self.order.len() > 1 && cx.apply(Counter::OrderSlots) {
            let density = |slot: Slot| usage.weights[slot] / slots[slot].bytes.max(8) as f32;
            self.order.sort_unstable_by_key(|&slot| (!density(slot).to_bits(), slot));
        } else if cx.optimize || usage.emergency.is_some() {
            self.order.sort_unstable_by_key(|&slot| (slot != usage.emergency, !slots[slot].alignment, slot));
        }
        let is_far = function.frame.flags.contains(FrameFlags::DYNAMIC) || self.outgoing as u64 > LARGE_OUTGOING_AREA;
        if is_far && self.realignment.is_none() {
            self.order.reverse();
        }
        if slots.iter().any(|slot| slot.kind == SlotKind::Guard) {
            // An overflow then reaches the guard before it reaches a spill or a smaller local.
            let rank = |slot: &SlotData| (slot.kind == SlotKind::Guard, slot.kind == SlotKind::Local, slot.bytes);
            self.order.sort_by_key(|&slot| rank(&slots[slot]));
        }
        self.probe_step = super::probe_step(cx.module, function.symbol);
        if self.probe_step.is_some_and(|step| i64::from(alignment) > step.max(4096)) {
            return Err(Error::unsupported("stack probes in a frame that is aligned to more than a page"));
        }
        Ok(top)
    }

    /// Places the slots from `start` upward, and returns where they end.
    pub(super) fn place_slots(&mut self, target: &Target, function: &Function, start: i64) -> i64 {
        self.offsets.reset(function.frame.slots.len(), 0);
        let most = self.realignment.unwrap_or(target.frame.alignment);
        let mut end = start as u64;
        for &id in &self.order {
            let slot = &function.frame.slots[id];
            let mask = u64::from(slot.alignment.clamp(1, most)) - 1;
            let offset = (end + mask) & !mask;
            self.offsets[id] = offset as i64;
            end = offset + slot.bytes.max(1);
        }
        end as i64
    }

    fn save(&mut self, cx: &mut Context, function: &mut Function, reg: Reg, class: ClassId) {
        let info = cx.target.class(class);
        if let Some(last) = self.saves.last_mut().filter(|last| last.class == class && last.high.is_none())
            && let Some((store, _)) = info.store_pair.zip(info.load_pair)
            && length(function, store, &Save { high: reg, ..*last }.operands(cx.target.frame.stack_pointer, 0))
                .is_some()
            && cx.apply(Counter::PairSaves)
        {
            last.high = reg;
        } else {
            self.saves.push(Save { low: reg, high: Reg::NONE, class, depth: 0 });
        }
    }

    /// Puts each save below the one before, as pushes leave them.
    fn stack_saves(&mut self, target: &Target, top: i64) {
        self.saving_depth = top;
        for save in &mut self.saves {
            let alignment = target.class(save.class).alignment.min(target.frame.alignment);
            save.depth = ((self.saving_depth + save.bytes(target)) as u64).next_multiple_of(alignment.into()) as i64;
            self.saving_depth = save.depth;
        }
    }

    /// Puts each save above the one before, from depth 0, and returns how many bytes they take.
    fn line_up_saves(&mut self, target: &Target) -> i64 {
        self.saves.iter_mut().fold(0, |end, save| {
            let alignment = target.class(save.class).alignment.min(target.frame.alignment);
            let offset = (end as u64).next_multiple_of(alignment.into()) as i64;
            save.depth = -offset;
            offset + save.bytes(target)
        })
    }

    /// Puts the slots above the `saved` bytes if one push can then make the whole frame, and returns its depth.
    fn push_frame(&mut self, cx: &mut Context, function: &mut Function, saved: i64, top: i64) -> Option<i64> {
        let is_fixed = !function.frame.flags.contains(FrameFlags::DYNAMIC) && self.realignment.is_none();
        let first = *self.saves.first().filter(|_| is_fixed && self.outgoing == 0 && !self.order.is_empty())?;
        let end = self.place_slots(cx.target, function, saved) + top;
        let depth = (end as u64).next_multiple_of(cx.target.frame.alignment.into()) as i64;
        (first.can_push(cx.target, function, depth) && cx.apply(Counter::PushFrame)).then_some(depth)
    }

    /// Whether the stack pointer should go all the way down before anything is saved, for want of a push.
    fn moves_once(&self, target: &Target, function: &mut Function, top: i64) -> bool {
        let stack_pointer = target.frame.stack_pointer;
        let is_short = |function: &mut Function, sequence, reg, offset| {
            length(function, sequence, &offset_operands(reg, stack_pointer, offset)) == Some(1)
        };
        self.realignment.is_none()
            && self.saves.first().is_some_and(|first| first.moving(target).is_none())
            && is_short(function, target.sequences.add_offset, stack_pointer, self.depth)
            && self
                .saves
                .iter()
                .all(|save| is_short(function, target.class(save.class).store, save.low, self.depth - top))
    }

    pub fn has_frame(&self, target: &Target) -> bool {
        self.depth > target.frame.call_pushes.into()
    }

    /// The registers that address `slot`, each with its distance from that: the better one, and perhaps another.
    #[inline]
    pub fn bases(&self, target: &Target, function: &Function, slot: Slot) -> ((Reg, i64), Option<(Reg, i64)>) {
        if let Some(simt) = target.simt {
            return (self.upward_base(target, simt, function, slot), None);
        }
        let (shape, flags) = (&target.frame, function.frame.flags);
        let is_dynamic = flags.contains(FrameFlags::DYNAMIC);
        let from_frame_pointer =
            |offset: i64| self.frame_pointer.map(|depth| (shape.frame_pointer, offset - self.depth + depth));
        let (offset, is_fixed) = match function.frame.slots[slot].kind {
            SlotKind::Outgoing => return ((shape.stack_pointer, 0), None),
            SlotKind::Fixed(offset) => (self.depth + i64::from(offset), true),
            _ => (self.offsets[slot], false),
        };
        match (from_frame_pointer(offset), self.realignment) {
            (Some(_), Some(_)) if !is_fixed && is_dynamic => ((shape.base_pointer, offset), None),
            (Some(_), Some(_)) if !is_fixed => ((shape.stack_pointer, offset), None),
            (Some(base), Some(_)) => (base, None),
            (Some(base), None) if is_dynamic => (base, None),
            (other, _) => ((shape.stack_pointer, offset), other),
        }
    }
}
