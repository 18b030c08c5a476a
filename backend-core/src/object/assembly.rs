//! The file as text for an assembler.

use super::sections::{Section, SectionId};
use super::{Body, Field, Writer};
use crate::Result;
use crate::emit::{Name, Text};
use crate::ids::IdVec;
use crate::ir::{Linkage, Module, SymbolId, SymbolKind, Visibility};
use crate::target::Target;
use object::elf;

pub struct Assembly<'a> {
    text: Text<'a>,
    section: SectionId,
    /// What starts the name of a type: `@`, unless that starts a comment.
    sigil: char,
    is_used: IdVec<SymbolId, bool>,
}

impl<'a> Assembly<'a> {
    pub fn new(target: &Target, module: &'a Module, out: &'a mut Vec<u8>) -> Self {
        let mut text = Text::new(module, out);
        for line in target.object.assembly_header {
            writeln!(text, "\t{line}");
        }
        if !module.source_name.is_empty() {
            text.put("\t.file ").string(super::symbols::file_name(module)).put("\n");
        }
        let sigil = if target.object.comment == "@" { '%' } else { '@' };
        Assembly { text, section: SectionId::NONE, sigil, is_used: module.symbols.iter().map(|_| false).collect() }
    }

    /// Writes the symbols that take no room.
    pub fn finish(mut self, bodies: &[Body]) {
        for (code, compiled) in bodies {
            code.relocations[compiled.relocations].iter().for_each(|relocation| self.note_use(relocation.target));
        }
        for (id, symbol) in self.text.module.symbols.entries() {
            match symbol.kind {
                _ if !symbol.is_defined && !self.is_used[id] => {}
                _ if !symbol.is_defined => self.describe(id, 0),
                SymbolKind::Variable(ref variable) if symbol.linkage == Linkage::Common => {
                    self.describe(id, variable.size);
                    writeln!(self.directive(".comm", id), ", {}, {}", variable.size.max(1), symbol.alignment.max(1));
                }
                SymbolKind::Alias { target, offset, size, .. } => {
                    self.describe(id, size);
                    self.directive(".set", id).put(", ").name(Name::Symbol(target)).addend(offset).put("\n");
                }
                SymbolKind::Indirect { resolver } => {
                    self.describe(id, 0);
                    self.directive(".set", id).put(", ").name(Name::Symbol(resolver)).put("\n");
                }
                _ => {}
            }
        }
        writeln!(self.text, "\t.section \".note.GNU-stack\", \"\", {}progbits", self.sigil);
    }

    fn note_use(&mut self, name: Name) {
        if let Name::Symbol(symbol) = name {
            self.is_used[symbol] = true;
        }
    }

    fn directive(&mut self, directive: &str, symbol: SymbolId) -> &mut Text<'a> {
        write!(self.text, "\t{directive} ").name(Name::Symbol(symbol))
    }

    fn describe(&mut self, id: SymbolId, size: u64) {
        let symbol = &self.text.module.symbols[id];
        let binding = match symbol.linkage {
            Linkage::Private => return,
            Linkage::External if symbol.is_defined => Some(".globl"),
            Linkage::Weak => Some(".weak"),
            _ => None,
        };
        let visibility = match symbol.visibility {
            Visibility::Default => None,
            Visibility::Hidden => Some(".hidden"),
            Visibility::Protected => Some(".protected"),
        };
        for directive in binding.into_iter().chain(visibility) {
            self.directive(directive, id).put("\n");
        }
        let kind = match super::symbols::type_of(symbol) {
            elf::STT_FUNC => "function",
            elf::STT_OBJECT => "object",
            elf::STT_TLS => "tls_object",
            elf::STT_GNU_IFUNC => "gnu_indirect_function",
            _ => return,
        };
        let sigil = self.sigil;
        writeln!(self.directive(".type", id), ", {sigil}{kind}");
        if size > 0 && !matches!(symbol.kind, SymbolKind::Function(_)) {
            writeln!(self.directive(".size", id), ", {size}");
        }
    }
}

impl<'a> Writer<'a> for Assembly<'_> {
    fn enter(&mut self, id: SectionId, section: &Section) {
        self.text.put("\n");
        if std::mem::replace(&mut self.section, id) == id {
            return;
        }
        let letters = [
            (section.has(elf::SHF_ALLOC), 'a'),
            (section.has(elf::SHF_WRITE), 'w'),
            (section.has(elf::SHF_EXECINSTR), 'x'),
            (section.has(elf::SHF_MERGE), 'M'),
            (section.has(elf::SHF_STRINGS), 'S'),
            (section.has(elf::SHF_TLS), 'T'),
            (section.has(elf::SHF_GNU_RETAIN), 'R'),
            (section.comdat.is_some(), 'G'),
        ];
        let flags: String = letters.iter().filter(|row| row.0).map(|row| row.1).collect();
        let kind = match section.kind {
            elf::SHT_NOBITS => "nobits",
            elf::SHT_NOTE => "note",
            elf::SHT_INIT_ARRAY => "init_array",
            elf::SHT_FINI_ARRAY => "fini_array",
            elf::SHT_PREINIT_ARRAY => "preinit_array",
            _ => "progbits",
        };
        write!(self.text.put("\t.section ").word(&section.name), ", \"{flags}\", {}{kind}", self.sigil);
        if section.entry_bytes > 0 {
            write!(self.text, ", {}", section.entry_bytes);
        }
        let module = self.text.module;
        if let Some(comdat) = module.comdats.get(section.comdat.index()) {
            self.text.put(", ").word(&module.names[comdat.name]).put(if comdat.deduplicates { ", comdat" } else { "" });
        }
        if section.is_namesake {
            write!(self.text, ", unique, {}", id.0);
        }
        self.text.put("\n");
    }

    fn align(&mut self, alignment: u32) -> Result<()> {
        if alignment > 1 {
            writeln!(self.text, "\t.p2align {}, 0", alignment.ilog2());
        }
        Ok(())
    }

    fn define(&mut self, name: Name, size: u64) {
        if let Name::Symbol(symbol) = name {
            self.describe(symbol, size);
        }
        self.text.name(name).put(":\n");
    }

    fn bytes(&mut self, bytes: &[u8]) {
        for line in bytes.chunks(64) {
            self.text.put("\t.ascii ").string(line).put("\n");
        }
    }

    fn zeros(&mut self, count: u64) -> Result<()> {
        if count > 0 {
            writeln!(self.text, "\t.zero {count}");
        }
        Ok(())
    }

    fn field(&mut self, field: Field) {
        self.note_use(field.target);
        match field.bytes {
            1 => self.text.put("\t.byte "),
            bytes => write!(self.text, "\t.{bytes}byte "),
        };
        self.text.name(field.target).addend(field.addend);
        if let Some(minus) = field.minus {
            self.text.put("-").name(minus);
        }
        self.text.put("\n");
    }

    fn function(&mut self, (code, compiled): Body<'a>) {
        self.text.out.extend_from_slice(&code.text[compiled.text]);
        self.directive(".size", compiled.symbol).put(", .-").name(Name::Within(compiled.symbol, 0)).put("\n");
    }
}
