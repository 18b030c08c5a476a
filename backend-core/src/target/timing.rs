//! What code must see to on a machine that does not wait for results by itself.
//!
//! Instructions are picked by their traits: one is of a kind if it has any of its bits.

use super::Opcode;

#[derive(Clone, Copy)]
pub struct Timing {
    /// Has a number for each counter, and waits until no more operations than that are under way.
    pub wait: Opcode,
    /// `(n)`: stands for `n + 1` instructions that do nothing.
    pub idle: Opcode,
    /// Ends the hazards that give it a number.
    pub settle: Opcode,
    pub counters: &'static [WaitCounter],
    pub hazards: &'static [Hazard],
}

/// Counts the operations that are under way.
#[derive(Clone, Copy)]
pub struct WaitCounter {
    /// Those that end in the order that they began.
    pub in_order: u32,
    pub out_of_order: u32,
    /// It also counts those that write no register.
    pub counts_stores: bool,
    /// A wait for this many is no wait.
    pub most: u8,
}

/// Two instructions that share a register, and must not come too close.
#[derive(Clone, Copy)]
pub struct Hazard {
    pub name: &'static str,
    pub first: u32,
    pub then: u32,
    /// The second is safe if it is of this kind too.
    pub unless: u32,
    pub bank: u8,
    /// If 0, the first writes the register and the second reads it. Otherwise the first reads a tuple at least this
    /// wide, and the second overwrites it.
    pub read_width: u8,
    /// The second is at risk if it writes the register, too.
    pub overwrites: bool,
    /// A bit for each operand of the second that is at risk.
    pub operands: u8,
    /// It is over after so many instructions of any one of these kinds. The kind 0 is all.
    pub apart: &'static [(u32, u8)],
    /// What `settle` is given to end it, if idling does not.
    pub settled_by: Option<i64>,
}
