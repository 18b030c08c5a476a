//! Instructions as assembly text.

use super::binary::name_of;
use super::unwind::Rule;
use super::walk::{Encoded, Mark, Part, Reach, Sink};
use super::{Compiled, INDIRECT_POINTER, Name, RELATIVE_POINTER, Text};
use crate::ir::{Linkage, Module, SymbolId};
use crate::machine::{Block, Function, Inst, Kind, Operand};
use crate::target::{OperandInfo, Piece, Spelling, Target};
use crate::{Result, bail};
use std::collections::HashSet;

/// The words that an assembler would take for registers, without their numbers.
pub struct Reserved(HashSet<&'static [u8]>);

impl Reserved {
    pub fn of(target: &Target) -> Self {
        if target.object.bare_names {
            return Reserved(HashSet::new());
        }
        let mut views: Vec<&[&str]> = vec![target.object.reserved_words];
        for operand in target.opcodes.iter().flat_map(|info| info.operands) {
            if let OperandInfo::Register { names, .. } | OperandInfo::Base { names, .. } = *operand
                && !views.iter().any(|&known| std::ptr::eq(known, names))
            {
                views.push(names);
            }
        }
        Reserved(views.concat().iter().map(|name| stem(name.as_bytes())).collect())
    }

    /// Whether an instruction must put the symbol in quotes.
    fn holds(&self, module: &Module, symbol: SymbolId) -> bool {
        let stem = stem(module.name(symbol)).to_ascii_lowercase();
        module.symbols[symbol].linkage != Linkage::Private && !stem.is_empty() && self.0.contains(&stem[..])
    }
}

/// `name` without a suffix after a dot, and without the digits before that.
fn stem(name: &[u8]) -> &[u8] {
    let name = name.split(|&byte| byte == b'.').next().unwrap_or(name);
    &name[..name.len() - name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count()]
}

pub struct Assembly<'a> {
    text: Text<'a>,
    reserved: &'a Reserved,
    function: SymbolId,
    table: Option<u32>,
}

impl<'a> Assembly<'a> {
    pub fn new(text: Text<'a>, reserved: &'a Reserved, function: SymbolId) -> Self {
        Assembly { text, reserved, function, table: None }
    }

    pub fn open(&mut self, function: &Function, compiled: &Compiled) {
        for (label, &block) in function.labels.iter().enumerate() {
            self.text.put("\t.set ").name(Name::Label(self.function, label as u32)).put(", ");
            self.place(Mark::start(if block.is_some() { block } else { Block::ENTRY })).put("\n");
        }
        if compiled.unwinds {
            self.text.put("\t.cfi_startproc\n");
        }
        if compiled.personality.is_some() {
            write!(self.text, "\t.cfi_personality {INDIRECT_POINTER}, ").name(Name::Pointer(compiled.personality));
            write!(self.text, "\n\t.cfi_lsda {RELATIVE_POINTER}, ").name(Name::Exceptions(self.function)).put("\n");
        }
    }

    pub fn close(&mut self, compiled: &Compiled) {
        if compiled.unwinds {
            self.text.put("\t.cfi_endproc\n");
        }
    }

    fn place(&mut self, mark: Mark) -> &mut Text<'a> {
        let part = match mark.part {
            Part::Start if mark.block == Block::ENTRY => return self.text.name(Name::Within(self.function, 0)),
            Part::Start => "",
            Part::Skip => "skip",
            Part::Table => "table",
        };
        write!(self.text, ".L{}_{part}{}", self.function.0, mark.block.0)
    }

    fn address(&mut self, function: &Function, block: Block, operand: &Operand) -> Result<&mut Text<'a>> {
        if operand.kind == Kind::Table {
            self.table = Some(operand.id);
        }
        Ok(match operand.kind {
            Kind::Edge | Kind::Table => self.place(Mark::of(function, block, operand)),
            Kind::Number => self.text.name(Name::Here),
            Kind::Symbol if self.reserved.holds(self.text.module, operand.symbol()) => {
                self.text.quoted(self.text.module.name(operand.symbol()))
            }
            _ => self.text.name(name_of(function, operand)?),
        }
        .addend(operand.value))
    }

    fn operand(&mut self, function: &Function, block: Block, operand: &Operand, info: &OperandInfo) -> Result<()> {
        match info {
            OperandInfo::Register { names, .. } | OperandInfo::Base { names, .. } => {
                self.text.put(names[operand.reg.index()])
            }
            OperandInfo::Source(source) => self.text.put(&source.spell(operand)),
            OperandInfo::Number(number) => {
                let shown = (number.shown)(operand.value);
                match number.spelling {
                    Spelling::Decimal => write!(self.text, "{shown}"),
                    Spelling::Hex => write!(self.text, "{shown:#x}"),
                    Spelling::Names(names) => self.text.put(names[shown as usize]),
                }
            }
            // Such a suffix belongs to the symbol, so the offset follows it.
            OperandInfo::Address(fixup) if fixup.suffix.starts_with('@') && fixup.addend != 0 => self
                .address(function, block, &Operand { value: 0, ..*operand })?
                .put(fixup.suffix)
                .addend(operand.value),
            OperandInfo::Address(fixup) => {
                self.text.put(fixup.prefix);
                self.address(function, block, operand)?.put(fixup.suffix)
            }
            OperandInfo::Any => bail!("an operand without a type has no spelling"),
        };
        Ok(())
    }
}

impl Sink for Assembly<'_> {
    fn mark(&mut self, mark: Mark) {
        self.place(mark).put(":\n");
    }

    fn inst(&mut self, function: &Function, block: Block, inst: Inst, form: Encoded, _: Reach) -> Result<()> {
        let (info, encoding) = form;
        let operands = function.operands_of(inst);
        for (operand, info) in operands.iter().zip(info.operands) {
            if let OperandInfo::Address(fixup) = info
                && !fixup.directive.is_empty()
            {
                write!(self.text, "\t{} ", fixup.directive);
                self.address(function, block, operand)?.put("\n");
            }
        }
        self.text.put("\t");
        for piece in encoding.syntax {
            match *piece {
                Piece::Text(text) => _ = self.text.put(text),
                Piece::Chosen(choose, texts) => _ = self.text.put(texts[choose(operands).min(texts.len() - 1)]),
                Piece::Operand(index) => {
                    self.operand(function, block, &operands[usize::from(index)], &info.operands[usize::from(index)])?;
                }
            }
        }
        self.text.put("\n");
        Ok(())
    }

    fn take_table(&mut self) -> Option<u32> {
        self.table.take()
    }

    fn table(&mut self, block: Block, entries: impl Iterator<Item = Block>) {
        let table = Mark { block, part: Part::Table };
        self.text.put("\t.p2align 2, 0\n");
        self.mark(table);
        for entry in entries {
            self.text.put("\t.4byte ");
            self.place(Mark::start(entry)).put("-");
            self.place(table).put("\n");
        }
    }

    fn rule(&mut self, rule: Rule) {
        match rule {
            Rule::Frame { base, offset } => writeln!(self.text, "\t.cfi_def_cfa {base}, {offset}"),
            Rule::FrameOffset(offset) => writeln!(self.text, "\t.cfi_def_cfa_offset {offset}"),
            Rule::Saved { register, offset } => writeln!(self.text, "\t.cfi_offset {register}, {offset}"),
            Rule::Restored(register) => writeln!(self.text, "\t.cfi_restore {register}"),
        };
    }

    /// The exception table comes from the encoded function, whose offsets are the same.
    fn unwinds_to(&mut self, _: Block) {}
}
