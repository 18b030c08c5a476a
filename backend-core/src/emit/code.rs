//! Compiled functions, as one worker collects them.

use super::Name;
use crate::ids::Span;
use crate::ir::SymbolId;
use crate::machine::Operand;
use crate::target::{Extent, Fixup, Opcode};
use crate::{Error, Result};

/// The pools that the spans of a [`Compiled`] refer to. Offsets count from the start of their function.
#[derive(Default)]
pub struct Code {
    pub functions: Vec<Compiled>,
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    /// For code that is linked in memory, the instruction of each of the `relocations`.
    pub relocated: Vec<LocalUse>,
    pub local_uses: Vec<LocalUse>,
    pub operands: Vec<Operand>,
    pub tables: Vec<Span>,
    pub labels: Vec<u32>,
    pub unwind: Vec<u8>,
    pub literals: Vec<Literal>,
    pub types: Vec<SymbolId>,
    pub data: Vec<u8>,
    pub text: Vec<u8>,
    pub described: Vec<crate::debug::Described>,
    pub info: Vec<i64>,
}

/// One function. A span is in the pool of its name, unless it says otherwise.
#[derive(Clone, Copy, Default)]
pub struct Compiled {
    pub symbol: SymbolId,
    /// It has an entry in the unwind table.
    pub unwinds: bool,
    /// None without an exception table.
    pub personality: SymbolId,
    pub bytes: Span,
    pub relocations: Span,
    pub local_uses: Span,
    /// Where its bytes are data.
    pub tables: Span,
    pub labels: Span,
    /// DWARF's call frame instructions.
    pub unwind: Span,
    pub literals: Span,
    /// In `data`: the exception table up to its `types`.
    pub actions: Span,
    /// A field for each follows the `actions`.
    pub types: Span,
    /// In `data`: the rest of the exception table.
    pub filters: Span,
    pub text: Span,
    /// One, if it has debug info.
    pub described: Span,
    pub info: Span,
    /// In `data`.
    pub interface: Span,
}

#[derive(Clone, Copy)]
pub struct Relocation {
    /// Of the instruction.
    pub offset: u32,
    pub extent: Extent,
    pub fixup: &'static Fixup,
    pub target: Name,
    pub addend: i64,
}

/// An instruction that holds the distance to a local symbol. It needs no relocation if the two share a section.
#[derive(Clone, Copy)]
pub struct LocalUse {
    pub offset: u32,
    pub extent: Extent,
    pub opcode: Opcode,
    /// Which of its operands is the symbol.
    pub position: u8,
    pub operands: Span,
}

/// A constant that code loads.
#[derive(Clone, Copy)]
pub struct Literal {
    /// In `data`.
    pub bytes: Span,
    pub alignment: u32,
}

impl Compiled {
    /// Each span that runs to the end of its pool while the function is emitted, and where that end is.
    fn open_spans(&mut self, code: &Code) -> [(&mut Span, usize); 9] {
        [
            (&mut self.bytes, code.bytes.len()),
            (&mut self.relocations, code.relocations.len()),
            (&mut self.local_uses, code.local_uses.len()),
            (&mut self.tables, code.tables.len()),
            (&mut self.labels, code.labels.len()),
            (&mut self.unwind, code.unwind.len()),
            (&mut self.literals, code.literals.len()),
            (&mut self.types, code.types.len()),
            (&mut self.text, code.text.len()),
        ]
    }
}

impl Code {
    pub(super) fn begin(&self, symbol: SymbolId, unwinds: bool) -> Compiled {
        let mut compiled = Compiled { symbol, unwinds, ..Compiled::default() };
        for (span, end) in compiled.open_spans(self) {
            *span = Span::new(end, end);
        }
        compiled
    }

    /// Forgets what was encoded since `start` was begun.
    pub(super) fn rewind(&mut self, start: &Compiled) {
        self.bytes.truncate(start.bytes.start as usize);
        self.relocations.truncate(start.relocations.start as usize);
        self.relocated.truncate(start.relocations.start as usize);
        self.local_uses.truncate(start.local_uses.start as usize);
        self.tables.truncate(start.tables.start as usize);
        self.unwind.truncate(start.unwind.start as usize);
    }

    pub(super) fn finish(&mut self, mut compiled: Compiled) -> Result<()> {
        for (span, end) in compiled.open_spans(self) {
            span.end = u32::try_from(end).map_err(|_| Error::unsupported("more than 4 GiB of code"))?;
        }
        self.functions.push(compiled);
        Ok(())
    }
}
