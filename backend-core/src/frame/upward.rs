//! The frame of a machine with waves, which grows up. From where the stack pointer is at the entry:
//!
//! ```text
//! arguments on the stack
//! locals and spill slots, those of saved registers among them
//! outgoing arguments, where the stack pointer is while a function that calls runs
//! ```
//!
//! An entry function's frame is at address 0. Registers are saved by [`crate::simt`], as some go to lanes.

use super::geometry::Geometry;
use super::require;
use super::usage::Usage;
use crate::machine::{FrameFlags, Function, Operand, Slot, SlotData, SlotKind};
use crate::target::{Reg, Simt, Target};
use crate::{Error, Result};

impl Geometry {
    pub(super) fn grow_upward(
        &mut self,
        target: &Target,
        simt: &Simt,
        function: &mut Function,
        usage: &Usage,
    ) -> Result<()> {
        let end_of = |slot: &SlotData| {
            if let SlotKind::Fixed(offset) = slot.kind { u64::from(offset as u32) + slot.bytes } else { 0 }
        };
        let arguments = function.frame.slots.iter().map(end_of).max().unwrap_or(0).next_multiple_of(4);
        let calls = function.frame.flags.contains(FrameFlags::CALLS);
        let end = self.place_slots(target, function, arguments as i64) as u64;
        let bytes = end.next_multiple_of(if calls { target.frame.alignment.into() } else { 4 }) as i64;
        if bytes > i32::MAX.into() {
            return Err(Error::unsupported(format_args!("a frame of {bytes} bytes")));
        }
        usage.guests.iter().for_each(|&(guest, host)| self.offsets[guest] = self.offsets[host]);
        self.depth = if calls { bytes } else { 0 };
        simt.note(&mut function.info, "stack_argument_bytes", arguments as i64);
        simt.note(&mut function.info, "frame_bytes", bytes);
        Ok(())
    }

    pub(super) fn upward_base(&self, target: &Target, simt: &Simt, function: &Function, slot: Slot) -> (Reg, i64) {
        match function.frame.slots[slot].kind {
            SlotKind::Outgoing => (target.frame.stack_pointer, 0),
            SlotKind::Fixed(offset) => (target.frame.stack_pointer, i64::from(offset) - self.depth),
            _ if target.convention(function.convention).is_entry => (simt.no_base, self.offsets[slot]),
            _ => (target.frame.stack_pointer, self.offsets[slot] - self.depth),
        }
    }

    /// Appends the prologue, or an epilogue.
    pub(super) fn move_upward(
        &self,
        target: &Target,
        simt: &Simt,
        function: &mut Function,
        enters: bool,
    ) -> Result<()> {
        let amount = Operand::number(if enters { self.depth } else { -self.depth });
        let is_done = if target.convention(function.convention).is_entry {
            let is_needed = enters && function.frame.flags.contains(FrameFlags::CALLS);
            !is_needed
                || (target.sequences.constant)(function, &[Operand::physical(target.frame.stack_pointer), amount])
        } else {
            self.depth == 0 || (simt.sequences.grow_stack)(function, &[amount])
        };
        require(is_done, "move the stack pointer")
    }
}
