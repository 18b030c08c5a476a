//! A function's stack objects, and what else the frame layer must know of it.

use crate::ids::IdVec;
use crate::target::RegSet;

crate::id! {
    /// A stack object.
    Slot(u32), "slot"
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotKind {
    Local,
    /// Only `SPILL`, `RELOAD`, folded forms of them and `DEBUG_VALUE` refer to it.
    Spill,
    /// At this distance from the canonical frame address: an argument on the stack or, below it, the registers that a
    /// variadic function stores next to those.
    Fixed(i32),
    /// The arguments of calls, at the stack pointer.
    Outgoing,
    /// A stack protector's copy of the guard, above all locals.
    Guard,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotData {
    pub kind: SlotKind,
    pub bytes: u64,
    pub alignment: u32,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct FrameFlags: u16 {
        /// It makes a call that is not a tail call.
        const CALLS = 1;
        /// It moves the stack pointer by itself.
        const DYNAMIC = 1 << 1;
        /// The frame pointer is reserved, and set up whenever there is a frame.
        const FRAME_POINTER = 1 << 2;
        /// The base pointer is reserved and set up.
        const BASE_POINTER = 1 << 3;
        /// It calls something like `setjmp`, so no two values or objects may share a slot.
        const RETURNS_TWICE = 1 << 4;
        /// The frame pointer must be set up even in a leaf that has no stack objects.
        const ALWAYS_FRAMED = 1 << 5;
        /// The prologue and the epilogues are written, and the slots are replaced.
        const LAID_OUT = 1 << 6;
        /// The prologue may be outside the entry, and an epilogue outside a block that returns.
        const REARRANGED = 1 << 7;
    }
}

#[derive(Clone, Debug, Default)]
pub struct Frame {
    pub slots: IdVec<Slot, SlotData>,
    pub flags: FrameFlags,
    /// Units that are in a class, but not to be allocated in this function.
    pub reserved: RegSet,
}
