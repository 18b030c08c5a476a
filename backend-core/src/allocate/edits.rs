//! The moves that the walk asks for. They become instructions only once spills are placed and slots are chosen.

use super::values::Position;
use crate::ids::Span;
use crate::machine::{Block, VReg};
use crate::target::Reg;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Copy {
        to: Reg,
        into: VReg,
        from: Reg,
    },
    /// Stores a value that leaves its register, unless that proves needless.
    Evict {
        from: Reg,
    },
    /// Stores to the slot of `owner`.
    Store {
        from: Reg,
        owner: VReg,
    },
    /// Loads from the slot of `owner`.
    Load {
        to: Reg,
        owner: VReg,
    },
    Repeat {
        to: Reg,
    },
    /// Tells the debugger that the value is no longer in a register.
    Leave,
    /// Drops the instruction.
    Remove,
}

#[derive(Clone, Copy, Debug)]
pub struct Edit {
    /// It comes before the instruction here. On an edge, this is the exit of the block that the edge leaves.
    pub at: Position,
    pub vreg: VReg,
    pub action: Action,
}

#[derive(Clone, Copy)]
pub struct EdgeCode {
    pub from: Block,
    /// In the function's `edges`.
    pub edge: u32,
    /// In `on_edges`.
    pub edits: Span,
    /// It goes before the terminator of `from`, and so needs no block.
    pub is_hoisted: bool,
}

#[derive(Default)]
pub struct Edits {
    /// In order of position.
    pub in_blocks: Vec<Edit>,
    /// Decided after the walk. At one position, a store here precedes the others and a removal follows them.
    pub late: Vec<Edit>,
    pub on_edges: Vec<Edit>,
    pub edges: Vec<EdgeCode>,
    /// The values whose slots are read.
    pub reloaded: Vec<VReg>,
    /// Slot operands that so far hold the value whose slot they mean, and where they are.
    pub slot_operands: Vec<(u32, Position)>,
}

impl Edits {
    pub fn clear(&mut self) {
        self.in_blocks.clear();
        self.late.clear();
        self.on_edges.clear();
        self.edges.clear();
        self.reloaded.clear();
        self.slot_operands.clear();
    }
}
