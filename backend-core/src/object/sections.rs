//! Which section each thing goes into.

use crate::Options;
use crate::ids::IdVec;
use crate::ir::{ComdatId, Module, SymbolId, SymbolKind, Variable};
use object::elf::{self, SectionFlags, SectionType};
use std::borrow::Cow;
use std::collections::HashMap;

crate::id! {
    SectionId(u32), "section"
}

#[derive(Clone)]
pub struct Section {
    pub name: Cow<'static, [u8]>,
    pub kind: SectionType,
    pub flags: SectionFlags,
    /// Of the pieces that the linker may merge; otherwise 0.
    pub entry_bytes: u64,
    pub comdat: ComdatId,
    /// An earlier section has the same name and comdat.
    pub is_namesake: bool,
    /// 0 until it is linked.
    pub address: u64,
}

/// The names that give a section its kind and flags, also before a dot and a suffix.
const KNOWN: &[(&str, SectionType, u64)] = {
    const WRITE: u64 = elf::SHF_WRITE.0;
    &[
        (".text", elf::SHT_PROGBITS, elf::SHF_EXECINSTR.0),
        (".data", elf::SHT_PROGBITS, WRITE),
        (".bss", elf::SHT_NOBITS, WRITE),
        (".tdata", elf::SHT_PROGBITS, WRITE | elf::SHF_TLS.0),
        (".tbss", elf::SHT_NOBITS, WRITE | elf::SHF_TLS.0),
        (".init_array", elf::SHT_INIT_ARRAY, WRITE),
        (".fini_array", elf::SHT_FINI_ARRAY, WRITE),
        (".preinit_array", elf::SHT_PREINIT_ARRAY, WRITE),
        (".note", elf::SHT_NOTE, 0),
    ]
};

impl Section {
    pub fn named(name: impl Into<Cow<'static, [u8]>>) -> Section {
        let name = name.into();
        let known = KNOWN.iter().find(|row| matches!(name.strip_prefix(row.0.as_bytes()), Some([] | [b'.', ..])));
        let (kind, flags) = known.map_or((elf::SHT_PROGBITS, 0), |row| (row.1, row.2));
        let flags = elf::SHF_ALLOC | SectionFlags(flags);
        Section { name, kind, flags, entry_bytes: 0, comdat: ComdatId::NONE, is_namesake: false, address: 0 }
    }

    /// Read-only data of this size and alignment whose address does not matter.
    pub fn for_constant(bytes: u64, alignment: u32) -> Section {
        let name = match bytes {
            _ if u64::from(alignment) > bytes => return Section::named(b".rodata"),
            4 => ".rodata.cst4",
            8 => ".rodata.cst8",
            16 => ".rodata.cst16",
            32 => ".rodata.cst32",
            _ => return Section::named(b".rodata"),
        };
        Section { entry_bytes: bytes, ..Section::named(name.as_bytes()) }.with(elf::SHF_MERGE)
    }

    pub fn for_debug_info(name: &'static str) -> Section {
        Section { flags: SectionFlags(0), ..Section::named(name.as_bytes()) }
    }

    fn for_string(character_bytes: u8, alignment: u32) -> Section {
        let section = match (character_bytes, alignment) {
            (1, ..=1) => Section::named(b".rodata.str1.1"),
            _ => Section::named(format!(".rodata.str{character_bytes}.{alignment}").into_bytes()),
        };
        Section { entry_bytes: character_bytes.into(), ..section }.with(elf::SHF_MERGE | elf::SHF_STRINGS)
    }

    fn with(self, flags: SectionFlags) -> Section {
        Section { flags: self.flags | flags, ..self }
    }

    pub fn has(&self, flag: SectionFlags) -> bool {
        self.flags.0 & flag.0 != 0
    }
}

pub struct Sections<'a> {
    module: &'a Module,
    options: &'a Options,
    pub all: IdVec<SectionId, Section>,
    last: SectionId,
    by_name: HashMap<(Cow<'static, [u8]>, ComdatId), Vec<SectionId>>,
}

impl<'a> Sections<'a> {
    pub fn new(module: &'a Module, options: &'a Options) -> Self {
        Sections { module, options, all: IdVec::default(), last: SectionId::NONE, by_name: HashMap::new() }
    }

    /// Finds or makes the section. One that is asked for with different permissions gets them all.
    pub fn add(&mut self, section: Section) -> SectionId {
        // Most things go where the one before went, which is found without hashing.
        let is_it = |own: &Section| {
            (own.flags, own.entry_bytes, own.comdat, &own.name)
                == (section.flags, section.entry_bytes, section.comdat, &section.name)
        };
        if !self.all.get(self.last.index()).is_some_and(is_it) {
            self.last = self.look_up(section);
        }
        self.last
    }

    fn look_up(&mut self, section: Section) -> SectionId {
        let namesakes = self.by_name.entry((section.name.clone(), section.comdat)).or_default();
        let apart = |section: &Section| (section.entry_bytes, section.has(elf::SHF_GNU_RETAIN));
        if let Some(&id) = namesakes.iter().find(|&&id| apart(&self.all[id]) == apart(&section)) {
            self.all[id].flags |= section.flags;
            return id;
        }
        let id = self.all.add(Section { is_namesake: !namesakes.is_empty(), ..section });
        namesakes.push(id);
        id
    }

    /// The section of a function or a variable that is defined.
    pub fn of_symbol(&mut self, id: SymbolId) -> SectionId {
        let symbol = &self.module.symbols[id];
        let (usual, is_alone) = match &symbol.kind {
            SymbolKind::Variable(variable) => (self.of_variable(id, variable), self.options.data_sections),
            _ => (Section::named(b".text"), self.options.function_sections),
        };
        let section = if symbol.section.is_empty() {
            let is_alone = (is_alone && usual.entry_bytes == 0) || symbol.is_retained;
            self.beside(id, usual, is_alone)
        } else {
            Section { comdat: symbol.comdat, ..Section::named(self.module.names[symbol.section].to_vec()) }
                .with(usual.flags)
        };
        self.add(if symbol.is_retained { section.with(elf::SHF_GNU_RETAIN) } else { section })
    }

    pub fn of_exceptions(&mut self, function: SymbolId) -> SectionId {
        self.add(self.beside(function, Section::named(b".gcc_except_table"), self.options.function_sections))
    }

    /// Puts `section` in the comdat of `owner`, and names it after that symbol if it holds nothing else.
    fn beside(&self, owner: SymbolId, mut section: Section, is_alone: bool) -> Section {
        section.comdat = self.module.symbols[owner].comdat;
        if is_alone || section.comdat.is_some() {
            section.name = [&section.name[..], b".", &self.module.linker_name(owner)].concat().into();
        }
        section
    }

    fn of_variable(&self, id: SymbolId, variable: &Variable) -> Section {
        let symbol = &self.module.symbols[id];
        let is_zero = || variable.references.is_empty() && variable.bytes.iter().all(|&byte| byte == 0);
        let has_addresses = variable.references.iter().any(|reference| reference.minus.is_none());
        let may_merge = symbol.is_address_insignificant
            && variable.references.is_empty()
            && symbol.section.is_empty()
            && symbol.comdat.is_none()
            && !symbol.is_retained
            && matches!(symbol.linkage, crate::ir::Linkage::Private | crate::ir::Linkage::Internal);
        match (symbol.thread_local.is_some(), variable.is_constant) {
            (true, _) if is_zero() => Section::named(b".tbss"),
            (true, _) => Section::named(b".tdata"),
            (_, false) if is_zero() => Section::named(b".bss"),
            (_, false) => Section::named(b".data"),
            _ if has_addresses && self.options.position_independent => Section::named(b".data.rel.ro"),
            _ if !may_merge => Section::named(b".rodata"),
            _ if variable.character_bytes > 0 => Section::for_string(variable.character_bytes, symbol.alignment),
            _ => Section::for_constant(variable.size, symbol.alignment),
        }
    }
}
