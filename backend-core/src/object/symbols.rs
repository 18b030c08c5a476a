//! The symbol table, and the relocations that refer to it.

use super::Field;
use super::image::{Image, Place};
use super::sections::{SectionId, Sections};
use crate::emit::{LocalUse, Name, Relocation};
use crate::ids::IdVec;
use crate::ir::{ComdatId, Linkage, Module, Symbol, SymbolId, SymbolKind, Visibility};
use crate::machine::{Operand, Operands};
use crate::target::{Extent, Fixup, Form, OperandInfo};
use crate::{Error, Result, bail};
use object::elf::{self, SymbolBind, SymbolInfo, SymbolType};
use object::write::elf::{Rel, Sym};
use std::collections::HashMap;

crate::id! {
    /// A symbol in the order that it was needed, before the local ones are put first.
    Entry(u32), "entry"
}

pub struct Symbols<'a> {
    sections: &'a Sections<'a>,
    pub image: Image<'a>,
    /// A `section` holds a [`SectionId`].
    pub entries: IdVec<Entry, Sym>,
    pub strings: Vec<u8>,
    /// An `r_sym` holds an [`Entry`].
    pub relocations: IdVec<SectionId, Vec<Rel>>,
    of_symbol: IdVec<SymbolId, Entry>,
    of_section: IdVec<SectionId, Entry>,
    of_place: HashMap<Place, Entry>,
    of_runtime: Vec<(&'static str, Entry)>,
    /// The name of every symbol that a partner refers to, in `strings`.
    partner_name: Option<u32>,
}

pub fn file_name(module: &Module) -> &[u8] {
    module.source_name.rsplit(|&byte| byte == b'/' || byte == 0).next().unwrap_or_default()
}

pub fn type_of(symbol: &Symbol) -> SymbolType {
    match symbol.kind {
        _ if symbol.thread_local.is_some() => elf::STT_TLS,
        _ if !symbol.is_defined => elf::STT_NOTYPE,
        SymbolKind::Function(_) | SymbolKind::Alias { is_function: true, .. } => elf::STT_FUNC,
        SymbolKind::Indirect { .. } => elf::STT_GNU_IFUNC,
        _ => elf::STT_OBJECT,
    }
}

impl<'a> Symbols<'a> {
    /// Makes the symbols that the module defines, and resolves all that its code and data refer to.
    pub fn resolve(sections: &'a Sections<'a>, image: Image<'a>) -> Result<Self> {
        let module = image.module;
        let mut symbols = Symbols {
            sections,
            entries: IdVec::default(),
            strings: vec![0],
            relocations: sections.all.iter().map(|_| Vec::new()).collect(),
            of_symbol: module.symbols.iter().map(|_| Entry::NONE).collect(),
            of_section: sections.all.iter().map(|_| Entry::NONE).collect(),
            of_place: HashMap::new(),
            of_runtime: Vec::new(),
            partner_name: None,
            image,
        };
        if !module.source_name.is_empty() {
            let file = symbols.add(file_name(module), elf::STB_LOCAL, elf::STT_FILE, None);
            symbols.entries[file].st_shndx = elf::SHN_ABS;
        }
        symbols.add_mapping_symbols();
        for (id, symbol) in module.symbols.entries() {
            if (symbol.is_defined || symbol.is_retained) && symbol.linkage != Linkage::Private {
                symbols.symbol(id)?;
            }
        }
        let mut encoded = Vec::new();
        for (code, compiled) in std::mem::take(&mut symbols.image.functions) {
            let start = symbols.image.definitions[compiled.symbol].place;
            // Some linkers expect the relocations of code in order.
            let mut local_uses = code.local_uses[compiled.local_uses].iter().peekable();
            let mut relocations = code.relocations[compiled.relocations].iter();
            loop {
                let relocation = relocations.next();
                let limit = relocation.map_or(u32::MAX, |relocation| relocation.offset);
                while let Some(local) = local_uses.next_if(|local| local.offset < limit) {
                    symbols.local_use(start, local, &code.operands[local.operands], &mut encoded)?;
                }
                let Some(&Relocation { offset, extent, fixup, target, addend }) = relocation else { break };
                symbols.relocate_code(start.plus(offset.into()), extent, fixup, target, addend)?;
            }
        }
        for (place, field) in std::mem::take(&mut symbols.image.fields) {
            symbols.field(place, field)?;
        }
        Ok(symbols)
    }

    fn add(&mut self, name: &[u8], binding: SymbolBind, kind: SymbolType, place: Option<Place>) -> Entry {
        let st_name = if name.is_empty() { 0 } else { self.add_string(name) };
        self.entries.add(Sym {
            section: place.map(|place| place.section.0),
            st_name,
            st_info: SymbolInfo::new(binding, kind),
            st_other: elf::STV_DEFAULT.into(),
            st_shndx: elf::SHN_UNDEF,
            st_value: place.map_or(0, |place| place.offset),
            st_size: 0,
        })
    }

    pub fn add_string(&mut self, name: &[u8]) -> u32 {
        let start = self.strings.len() as u32;
        self.strings.extend_from_slice(name);
        self.strings.push(0);
        start
    }

    fn add_mapping_symbols(&mut self) {
        let Some((code, data)) = self.image.target.object.mapping_symbols else { return };
        let names = [code, data].map(|name| self.add_string(name.as_bytes()));
        for section in self.image.contents.ids() {
            for (index, offset) in std::mem::take(&mut self.image.contents[section].changes).into_iter().enumerate() {
                let entry = self.add(b"", elf::STB_LOCAL, elf::STT_NOTYPE, Some(Place { section, offset }));
                self.entries[entry].st_name = names[index % 2];
            }
        }
    }

    fn symbol(&mut self, id: SymbolId) -> Result<Entry> {
        if self.of_symbol[id].is_some() {
            return Ok(self.of_symbol[id]);
        }
        let module = self.image.module;
        let symbol = &module.symbols[id];
        let place = self.image.place(Name::Symbol(id));
        let (binding, name) = match symbol.linkage {
            Linkage::External | Linkage::Common => (elf::STB_GLOBAL, module.linker_name(id)),
            Linkage::Weak => (elf::STB_WEAK, module.linker_name(id)),
            Linkage::Internal => (elf::STB_LOCAL, module.linker_name(id)),
            Linkage::Private => (elf::STB_LOCAL, [b".L", &module.linker_name(id)[..]].concat().into()),
        };
        let entry = self.add(&name, binding, type_of(symbol), place);
        self.of_symbol[id] = entry;
        let sym = &mut self.entries[entry];
        sym.st_other = match symbol.visibility {
            Visibility::Default => elf::STV_DEFAULT.into(),
            Visibility::Hidden => elf::STV_HIDDEN.into(),
            Visibility::Protected => elf::STV_PROTECTED.into(),
        };
        match &symbol.kind {
            SymbolKind::Variable(variable) if symbol.linkage == Linkage::Common => {
                (sym.st_shndx, sym.st_value) = (elf::SHN_COMMON, symbol.alignment.max(1).into());
                sym.st_size = variable.size.max(1);
            }
            _ if symbol.is_defined && place.is_none() => {
                bail!("`{}` stands for something that the module does not define", module.display_name(id));
            }
            SymbolKind::Alias { size: 0, target, offset: 0, .. } => sym.st_size = self.image.definitions[*target].size,
            SymbolKind::Alias { size, .. } => sym.st_size = *size,
            _ => sym.st_size = self.image.definitions[id].size,
        }
        Ok(entry)
    }

    fn runtime(&mut self, name: &'static str) -> Result<Entry> {
        if let Some(known) = self.of_runtime.iter().find(|known| known.0 == name) {
            return Ok(known.1);
        }
        let module = self.image.module;
        let is_it =
            |&id: &SymbolId| module.name(id) == name.as_bytes() && module.symbols[id].linkage != Linkage::Private;
        let entry = match module.symbols.ids().find(is_it) {
            Some(own) => self.symbol(own)?,
            None => self.add(name.as_bytes(), elf::STB_GLOBAL, elf::STT_NOTYPE, None),
        };
        self.of_runtime.push((name, entry));
        Ok(entry)
    }

    /// The symbol that names each comdat that has a section: the module's own of that name, or else a new one.
    pub fn signatures(&mut self) -> IdVec<ComdatId, Entry> {
        let module = self.image.module;
        let mut signatures: IdVec<ComdatId, Entry> = module.comdats.iter().map(|_| Entry::NONE).collect();
        for (id, symbol) in module.symbols.entries().filter(|(_, symbol)| symbol.comdat.is_some()) {
            if symbol.linkage != Linkage::Private
                && module.name(id) == &module.names[module.comdats[symbol.comdat].name]
            {
                signatures[symbol.comdat] = self.of_symbol[id];
            }
        }
        for (id, section) in self.sections.all.entries() {
            if section.comdat.is_some() && signatures[section.comdat].is_none() {
                let (name, start) = (module.comdats[section.comdat].name, Place { section: id, offset: 0 });
                signatures[section.comdat] =
                    self.add(&module.names[name], elf::STB_LOCAL, elf::STT_NOTYPE, Some(start));
            }
        }
        signatures
    }

    /// Adds a relocation, and returns its addend. A name that is not in the table becomes its section and an offset,
    /// unless a linker could then not tell what is meant.
    fn relocate(&mut self, at: Place, kind: u32, name: Name, addend: i64) -> Result<i64> {
        let is_listed = |symbol: &Symbol| {
            symbol.linkage != Linkage::Private
                || !symbol.is_defined
                || matches!(type_of(symbol), elf::STT_TLS | elf::STT_GNU_IFUNC)
        };
        let (entry, r_addend) = match name {
            Name::Runtime(name) => (self.runtime(name)?, addend),
            Name::Symbol(id) if is_listed(&self.image.module.symbols[id]) => (self.symbol(id)?, addend),
            _ => {
                let place = self.image.place(name).ok_or_else(|| self.undefined(name))?;
                let may_merge = self.sections.all[place.section].entry_bytes > 0;
                let is_in_code = self.sections.all[at.section].has(elf::SHF_EXECINSTR);
                if (may_merge && addend != 0) || (is_in_code && !self.image.target.object.explicit_addends) {
                    (self.anchor(place), addend)
                } else {
                    (self.section(place.section), addend.wrapping_add(place.offset as i64))
                }
            }
        };
        let r_type = elf::RelocationType(kind);
        self.relocations[at.section].push(Rel { r_offset: at.offset, r_sym: entry.0, r_type, r_addend });
        Ok(r_addend)
    }

    fn relocate_code(&mut self, at: Place, extent: Extent, fixup: &Fixup, name: Name, addend: i64) -> Result<()> {
        self.relocate(at.plus(extent.field.into()), fixup.relocation, name, fixup.addend_for(addend, extent))?;
        if let Some(partner) = fixup.partner {
            let first = self.add(b"", elf::STB_LOCAL, elf::STT_NOTYPE, Some(at));
            self.partner_name = self.partner_name.or_else(|| Some(self.add_string(b".Lpair")));
            self.entries[first].st_name = self.partner_name.unwrap_or_default();
            let (r_offset, r_type) = (at.offset + u64::from(partner.offset), elf::RelocationType(partner.relocation));
            self.relocations[at.section].push(Rel { r_offset, r_sym: first.0, r_type, r_addend: 0 });
        }
        Ok(())
    }

    fn section(&mut self, section: SectionId) -> Entry {
        if self.of_section[section].is_none() {
            let start = Place { section, offset: 0 };
            self.of_section[section] = self.add(b"", elf::STB_LOCAL, elf::STT_SECTION, Some(start));
        }
        self.of_section[section]
    }

    fn anchor(&mut self, place: Place) -> Entry {
        if !self.of_place.contains_key(&place) {
            let name = format!(".L{}", self.of_place.len());
            let entry = self.add(name.as_bytes(), elf::STB_LOCAL, elf::STT_NOTYPE, Some(place));
            self.of_place.insert(place, entry);
        }
        self.of_place[&place]
    }

    fn shown(&self, name: Name) -> String {
        match name {
            Name::Label(function, _) => format!("a label of `{}`", self.image.module.display_name(function)),
            Name::Symbol(symbol) => format!("`{}`", self.image.module.display_name(symbol)),
            _ => format!("{name:?}"),
        }
    }

    fn undefined(&self, name: Name) -> Error {
        Error::new(format_args!("{} is used, but not defined", self.shown(name)))
    }

    fn local_use(&mut self, start: Place, local: &LocalUse, operands: &[Operand], encoded: &mut Vec<u8>) -> Result<()> {
        let (info, position) = (self.image.target.opcode(local.opcode), usize::from(local.position));
        let (Form::Encoded(encoding), OperandInfo::Address(fixup)) = (&info.form, info.operands[position]) else {
            unreachable!("it was encoded with an address");
        };
        let (at, name) = (start.plus(local.offset.into()), Name::Symbol(operands[position].symbol()));
        let addend = operands[position].value;
        if let Some(place) = self.image.settled_place(name).filter(|place| place.section == at.section) {
            let distance = place.plus(addend).offset.wrapping_sub(at.offset) as i64;
            if fixup.reaches.is_some_and(|reaches| reaches(distance)) {
                encoded.clear();
                encoding.encode_with(&mut Operands::from(operands), position, distance, encoded);
                self.overwrite(at, encoded);
                return Ok(());
            }
        }
        self.relocate_code(at, local.extent, fixup, name, addend)
    }

    fn overwrite(&mut self, at: Place, bytes: &[u8]) {
        self.image.contents[at.section].bytes[at.offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    fn field(&mut self, at: Place, field: Field) -> Result<()> {
        let Field { bytes, target, mut addend, minus } = field;
        let format = &self.image.target.object;
        let mut kinds = format.absolute;
        if let Some(minus) = minus {
            let from = if minus == Name::Here { Some(at) } else { self.image.place(minus) };
            match (from, self.image.settled_place(target)) {
                (Some(from), Some(to))
                    if from.section == to.section && self.sections.all[to.section].entry_bytes == 0 =>
                {
                    let distance = to.plus(addend).offset.wrapping_sub(from.offset);
                    self.overwrite(at, &i128::from(distance as i64).to_le_bytes()[..bytes.into()]);
                    return Ok(());
                }
                (Some(from), _) if from.section == at.section => {
                    addend = addend.wrapping_add(at.offset.wrapping_sub(from.offset) as i64);
                    kinds = format.relative;
                }
                _ => bail!("no relocation gives the distance from {} to {}", self.shown(minus), self.shown(target)),
            }
        }
        let kind = kinds.get(bytes.trailing_zeros() as usize).filter(|&&kind| kind != 0 && bytes.is_power_of_two());
        let Some(&kind) = kind else { bail!("no relocation puts {} into {bytes} bytes", self.shown(target)) };
        let addend = self.relocate(at, kind, target, addend)?;
        if !format.explicit_addends {
            self.overwrite(at, &addend.to_le_bytes()[..bytes.into()]);
        }
        Ok(())
    }
}
