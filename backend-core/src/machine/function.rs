//! One function in machine IR.

use super::{Block, Frame, FrameFlags, Location, Operand, VReg};
use crate::ids::{IdVec, Span};
use crate::ir::{LandingPad, SymbolId};
use crate::target::{ClassId, Clobbers, ConventionId, Opcode, RegSet};

/// A small header: stages copy it freely, and change its operands where they lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst {
    pub opcode: Opcode,
    pub flags: InstFlags,
    /// In the function's `operands`.
    pub operands: Span,
    pub location: Location,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct InstFlags: u16 {
        /// Its access is volatile or atomic: never dropped, merged or reordered.
        const ORDERED = 1;
        /// A call that never unwinds.
        const NO_UNWIND = 1 << 1;
        /// A call that may return again later.
        const RETURNS_TWICE = 1 << 2;
        /// All that it does is to clear the upper bits of its one use, as far down as its opcode's `clears_above`.
        const MASKS = 1 << 3;
        /// It comes from assembly text, whose distances count on its length, so it is never shortened.
        const EXACT = 1 << 6;
        /// It must stay right after the instruction before it, with which it stands for one pseudo-instruction.
        const ATTACHED = 1 << 7;
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct BlockData {
    /// Definitions, in `operands`.
    pub params: Span,
    /// In `insts`.
    pub body: Span,
    /// In `edges`.
    pub edges: Span,
    /// How often it runs for each run of the entry. Only estimated when optimizing; otherwise 1.
    pub frequency: f32,
    /// For a block that unwinding reaches, which of the function's `landing_pads` it is.
    pub landing_pad: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub to: Block,
    /// Uses, in `operands`: one for each parameter of `to`.
    pub args: Span,
    /// The share of the block's runs that leave this way.
    pub probability: f32,
}

/// What is known of the top of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UpperBits {
    /// It is zero from this bit up.
    pub clear: u8,
    /// From this bit up it holds copies of the bit below.
    pub signed: u8,
}

impl UpperBits {
    pub const UNKNOWN: UpperBits = UpperBits { clear: u8::MAX, signed: u8::MAX };
}

/// Read-only data that code loads.
#[derive(Clone, Copy, Debug)]
pub struct Constant {
    /// In the function's `bytes`.
    pub bytes: Span,
    pub alignment: u32,
}

/// Lists live in pools that only grow. To change a block, push what it should hold onto `insts`, and `set_body`.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub symbol: SymbolId,
    pub convention: ConventionId,
    /// The target's features that it may use.
    pub features: u64,
    /// Its registers are assigned, so it is no longer in SSA form.
    pub is_assigned: bool,
    pub layout: Vec<Block>,
    pub blocks: IdVec<Block, BlockData>,
    pub insts: Vec<Inst>,
    pub operands: Vec<Operand>,
    pub edges: Vec<Edge>,
    pub vregs: IdVec<VReg, ClassId>,
    /// What the convention promises of some values that the function receives. The optimizer may do without.
    pub received: Vec<(VReg, UpperBits)>,
    pub frame: Frame,
    pub clobbers: Vec<Clobbers>,
    pub runtime: Vec<&'static str>,
    /// The text of each `ASSEMBLY`.
    pub assembly: Vec<String>,
    pub constants: Vec<Constant>,
    pub bytes: Vec<u8>,
    /// Jump tables, each a span of `table_edges`. A table belongs to the block whose last instruction names it, and is
    /// emitted right after that: for each entry, 32 bits of distance from the table's start to where the edge leads.
    pub tables: Vec<Span>,
    pub table_edges: Vec<u32>,
    /// The blocks whose address is taken; none for one that is never reached.
    pub labels: Vec<Block>,
    pub landing_pads: Vec<LandingPad>,
    pub exception_types: Vec<SymbolId>,
    /// As in the IR.
    pub info: Vec<i64>,
    pub interface: Vec<u8>,
    /// The location that new instructions get.
    pub location: Location,
}

impl Function {
    /// Empties it for another body, and keeps its memory.
    pub fn reset(&mut self, symbol: SymbolId) {
        self.symbol = symbol;
        self.is_assigned = false;
        self.layout.clear();
        self.blocks.clear();
        self.insts.clear();
        self.operands.clear();
        self.edges.clear();
        self.vregs.clear();
        self.received.clear();
        self.frame.slots.clear();
        self.frame.flags = FrameFlags::empty();
        self.frame.reserved = RegSet::EMPTY;
        self.clobbers.clear();
        self.runtime.clear();
        self.assembly.clear();
        self.constants.clear();
        self.bytes.clear();
        self.tables.clear();
        self.table_edges.clear();
        self.labels.clear();
        self.landing_pads.clear();
        self.exception_types.clear();
        self.info.clear();
        self.interface.clear();
        self.location = Location::NONE;
    }

    #[inline]
    pub fn body(&self, block: Block) -> &[Inst] {
        &self.insts[self.blocks[block].body]
    }

    #[inline]
    pub fn params(&self, block: Block) -> &[Operand] {
        &self.operands[self.blocks[block].params]
    }

    #[inline]
    pub fn edges_of(&self, block: Block) -> &[Edge] {
        &self.edges[self.blocks[block].edges]
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> Inst {
        self.insts[self.blocks[block].body.end as usize - 1]
    }

    #[inline]
    pub fn operands_of(&self, inst: Inst) -> &[Operand] {
        &self.operands[inst.operands]
    }

    /// Adds an instruction to the end of `insts`.
    #[inline]
    pub fn emit(&mut self, opcode: Opcode, operands: &[Operand]) {
        let start = self.operands.len();
        self.operands.extend_from_slice(operands);
        let operands = Span::new(start, self.operands.len());
        self.insts.push(Inst { opcode, flags: InstFlags::empty(), operands, location: self.location });
    }

    /// Gives one more operand to the instruction that was just emitted.
    #[inline]
    pub fn extend_last(&mut self, operand: Operand) {
        let last = self.insts.last_mut().expect("an instruction was emitted");
        debug_assert_eq!(last.operands.end as usize, self.operands.len());
        last.operands.end += 1;
        self.operands.push(operand);
    }

    /// Makes the instructions from `start` to the end of `insts` the body of `block`.
    #[inline]
    pub fn set_body(&mut self, block: Block, start: usize) {
        self.blocks[block].body = Span::new(start, self.insts.len());
    }

    /// Puts a new block, with only a jump, on the edge at `index` in `edges`, which leaves `from`. The edge's arguments
    /// move to the jump. The caller adds the block to the `layout`.
    pub fn split_edge(&mut self, from: Block, index: usize) -> Block {
        let edge = self.edges[index];
        let frequency = self.blocks[from].frequency * edge.probability;
        let edges = Span::push(&mut self.edges, [Edge { probability: 1.0, ..edge }]);
        let block = self.blocks.add(BlockData { edges, frequency, ..BlockData::default() });
        self.emit(Opcode::JUMP, &[]);
        self.set_body(block, self.insts.len() - 1);
        self.edges[index] = Edge { to: block, args: Span::default(), ..edge };
        block
    }
}
