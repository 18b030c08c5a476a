//! Emission: a finished function becomes bytes, and assembly text if that is wanted.
//!
//! It takes machine IR that holds only encoded instructions, `UNWIND`, `BARRIER` and the generic terminators, with the
//! entry first in `layout`. It leaves the function's code, relocations, unwind and exception tables in a [`Code`].
//! It costs one pass, and a few more for a function in which a branch does not reach.

mod binary;
mod code;
mod exceptions;
mod names;
mod text;
mod unwind;
mod walk;

pub use code::{Code, Compiled, Literal, LocalUse, Relocation};
pub use names::{Name, Text};
pub use unwind::{DATA_FACTOR, Rule, encode_rule};

use crate::ids::Span;
use crate::ir::FunctionFlags;
use crate::machine::Function;
use crate::stats::Counter;
use crate::{Context, Result};
use binary::{Binary, Buffers};
use text::{Assembly, Reserved};
use unwind::Rows;
use walk::{Branches, Walk};

/// Keeps its buffers from one function to the next, and serves one target.
#[derive(Default)]
pub struct Emitter {
    branches: Branches,
    rows: Rows,
    buffers: Buffers,
    /// Made when text is first wanted.
    reserved: Option<Reserved>,
}

impl Emitter {
    /// Where in the last function's code each location starts.
    pub fn marks(&self) -> &[(u32, crate::machine::Location)] {
        &self.buffers.marks
    }

    /// Adds `function` to `code`. After an error, `code` is of no use.
    pub fn emit(&mut self, cx: &mut Context, function: &mut Function, code: &mut Code, as_text: bool) -> Result<()> {
        let flags = cx.module.attributes_of(function.symbol).map_or(FunctionFlags::empty(), |own| own.flags);
        let unwinds = !flags.contains(FunctionFlags::NO_UNWIND)
            || flags.contains(FunctionFlags::UNWIND_TABLE)
            || !function.landing_pads.is_empty()
            || !cx.module.debug.nodes.nodes.is_empty();
        let unwinds = unwinds && cx.target.simt.is_none();
        if !function.assembly.is_empty() {
            crate::assemble::expand_inline(cx, function)?;
        }
        self.rows.compute(cx.target, function);
        self.branches.reset(cx.target, function, cx.optimize);

        let mut compiled = code.begin(function.symbol, unwinds);
        self.encode(cx, function, code, &compiled)?;
        exceptions::write_table(cx.module, function, &self.buffers, code, &mut compiled)?;
        for constant in &function.constants {
            let bytes = Span::push(&mut code.data, function.bytes[constant.bytes].iter().copied());
            code.literals.push(Literal { bytes, alignment: constant.alignment });
        }
        code.labels.extend(function.labels.iter().map(|&block| self.buffers.start_of(block)));
        compiled.info = Span::push(&mut code.info, function.info.iter().copied());
        compiled.interface = Span::push(&mut code.data, function.interface.iter().copied());
        if as_text {
            let reserved = self.reserved.get_or_insert_with(|| Reserved::of(cx.target));
            let mut sink = Assembly::new(Text::new(cx.module, &mut code.text), reserved, function.symbol);
            sink.open(function, &compiled);
            Walk::new(cx.target, &self.branches, &self.rows, unwinds, &mut sink).run(function)?;
            sink.close(&compiled);
        }
        cx.stats.add(Counter::CodeBytes, (code.bytes.len() - compiled.bytes.start as usize) as u64);
        code.finish(compiled)
    }

    /// Encodes the function until every branch reaches. From the third round on, a branch must reach twice as far as
    /// in the round before, so that a chain of branches that push each other out of reach takes few rounds.
    fn encode(&mut self, cx: &mut Context, function: &mut Function, code: &mut Code, start: &Compiled) -> Result<()> {
        for round in 0u32.. {
            let mut sink = Binary::new(cx, function, code, start, &mut self.buffers);
            Walk::new(cx.target, &self.branches, &self.rows, start.unwinds, &mut sink).run(function)?;
            if sink.resolve(function) {
                break;
            }
            let margin = 1 << round.saturating_sub(1).min(16);
            cx.stats.add(Counter::RelaxedBranches, self.buffers.relax(margin, &mut self.branches.reaches)?);
            code.rewind(start);
        }
        Ok(())
    }
}

/// Appends `value` in DWARF's unsigned variable-length form.
pub fn write_unsigned(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Appends `value` in DWARF's signed variable-length form.
pub fn write_signed(out: &mut Vec<u8>, mut value: i64) {
    while !(-0x40..0x40).contains(&value) {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8 & 0x7f);
}

/// How unwind and exception tables hold an address: as 32 bits of distance from the field.
pub const RELATIVE_POINTER: u8 = 0x1b;
/// The same, to a word that holds the address.
pub const INDIRECT_POINTER: u8 = 0x80 | RELATIVE_POINTER;
