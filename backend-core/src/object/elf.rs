//! The ELF container: groups first, then the sections, their relocations and the tables.

use super::File;
use super::image::Image;
use super::sections::Sections;
use super::symbols::{Entry, Symbols};
use crate::ids::IdVec;
use crate::ir::ComdatId;
use crate::{Error, Result};
use object::LittleEndian;
use object::elf::{self, SectionFlags, SectionType};
use object::write::elf::{Encoder, FileHeader, FileHeaderLayout, Rel, SectionHeader, Sym};

/// Offsets in the file are aligned no further than this; a linker goes by the header's alignment.
const MOST_PADDING: u64 = 64;

/// The type of a section of build attributes, on each processor that has one.
const ATTRIBUTES: SectionType = SectionType(0x7000_0003);

pub fn write<'a>(sections: &'a Sections<'a>, image: Image<'a>) -> Result<File> {
    let (target, module) = (image.target, image.module);
    let (machine, is_rela) = (elf::Machine(target.object.elf_machine), target.object.explicit_addends);
    let encoder = Encoder::new(LittleEndian, target.pointer_bits == 64, machine);
    let mut symbols = Symbols::resolve(sections, image)?;
    let signatures = symbols.signatures();
    let groups = || signatures.entries().filter(|(_, entry)| entry.is_some());

    let first_section = 1 + groups().count() as u32;
    let relocated: Vec<_> = sections.all.ids().filter(|&id| !symbols.relocations[id].is_empty()).collect();
    let first_relocations = first_section + sections.all.len() as u32;
    let symbol_table = first_relocations + relocated.len() as u32;
    let string_table = symbol_table + 1;
    let table = SymbolTable::new(encoder, &symbols.entries, first_section);

    let mut members: IdVec<ComdatId, Vec<u32>> = module.comdats.iter().map(|_| Vec::new()).collect();
    for (id, index) in sections.all.ids().chain(relocated.iter().copied()).zip(first_section..) {
        if let Some(members) = members.get_mut(sections.all[id].comdat.index()) {
            members.push(index);
        }
    }
    let in_group = |comdat: ComdatId| if comdat.is_some() { elf::SHF_GROUP } else { SectionFlags(0) };

    let mut file = Container::new(encoder);
    let group_name = symbols.add_string(b".group");
    for (comdat, &signature) in groups() {
        let flags = if module.comdats[comdat].deduplicates { elf::GRP_COMDAT.0 } else { 0 };
        let words = [flags].iter().chain(&members[comdat]).flat_map(|word| word.to_le_bytes()).collect();
        let (sh_link, sh_info) = (symbol_table, table.indices[signature.index()]);
        file.add(SectionHeader { sh_name: group_name, sh_link, sh_info, ..encoder.comdat_section_header() }, words);
    }
    // A section's name is the end of the name of its relocations.
    let prefix: &[u8] = if is_rela { b".rela" } else { b".rel" };
    let names: Vec<u32> = sections.all.iter().map(|own| symbols.add_string(&[prefix, &own.name].concat())).collect();
    for (id, section) in sections.all.entries() {
        let contents = std::mem::take(&mut symbols.image.contents[id]);
        let header = SectionHeader {
            sh_flags: section.flags | in_group(section.comdat),
            sh_addr: section.address,
            sh_size: contents.size(),
            sh_addralign: contents.alignment.into(),
            sh_entsize: section.entry_bytes,
            ..plain_header(names[id.index()] + prefix.len() as u32, section.kind)
        };
        file.add(header, contents.bytes);
    }
    for &id in &relocated {
        let relocations = std::mem::take(&mut symbols.relocations[id]);
        let mut bytes = Vec::with_capacity(relocations.len() * encoder.rel_size(is_rela) as usize);
        for rel in relocations {
            encoder.relocation(&mut bytes, is_rela, &Rel { r_sym: table.indices[rel.r_sym as usize], ..rel });
        }
        let header = SectionHeader {
            sh_name: names[id.index()],
            sh_flags: elf::SHF_INFO_LINK | in_group(sections.all[id].comdat),
            sh_link: symbol_table,
            sh_info: first_section + id.0,
            ..encoder.relocation_section_header(is_rela)
        };
        file.add(header, bytes);
    }

    let [symtab, strtab, stack] =
        [".symtab", ".strtab", ".note.GNU-stack"].map(|own| symbols.add_string(own.as_bytes()));
    let attributes = target.object.attributes.map(|(name, bytes)| (symbols.add_string(name.as_bytes()), bytes));
    let overflow = (first_relocations >= elf::SHN_LORESERVE.into()).then(|| symbols.add_string(b".symtab_shndx"));
    file.add(
        SectionHeader { sh_name: symtab, ..encoder.symtab_section_header(string_table, table.locals) },
        table.bytes,
    );
    file.add(SectionHeader { sh_name: strtab, ..encoder.strtab_section_header() }, symbols.strings);
    file.add(plain_header(stack, elf::SHT_PROGBITS), Vec::new());
    if let Some((sh_name, bytes)) = attributes {
        file.add(plain_header(sh_name, ATTRIBUTES), bytes.to_vec());
    }
    if let Some(sh_name) = overflow {
        file.add(SectionHeader { sh_name, ..encoder.symtab_shndx_section_header(symbol_table) }, table.overflow);
    }

    let is_gnu = sections.all.iter().any(|section| section.has(elf::SHF_GNU_RETAIN))
        || symbols.entries.iter().any(|sym| sym.st_info.st_type() == elf::STT_GNU_IFUNC);
    let header = FileHeader {
        os_abi: module
            .system
            .map_or(if is_gnu { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE }, |own| elf::OsAbi(own.0)),
        abi_version: module.system.map_or(0, |own| own.1),
        e_type: elf::ET_REL,
        e_machine: machine,
        e_entry: 0,
        e_flags: elf::FileFlags(target.object.elf_flags),
    };
    file.finish(&header, string_table)
}

fn plain_header(sh_name: u32, sh_type: SectionType) -> SectionHeader {
    SectionHeader { sh_name, sh_type, sh_addralign: 1, ..SectionHeader::default() }
}

struct SymbolTable {
    bytes: Vec<u8>,
    /// For each symbol, its section's index if that does not fit the symbol.
    overflow: Vec<u8>,
    /// By [`Entry`].
    indices: Vec<u32>,
    locals: u32,
}

impl SymbolTable {
    fn new(encoder: Encoder<LittleEndian>, entries: &IdVec<Entry, Sym>, first_section: u32) -> Self {
        let mut bytes = Vec::with_capacity((entries.len() + 1) * encoder.sym_size() as usize);
        encoder.null_symbol(&mut bytes);
        let mut overflow = vec![0; 4];
        let mut indices = vec![0; entries.len()];
        let (locals, globals): (Vec<_>, Vec<_>) =
            entries.ids().partition(|&entry| entries[entry].st_info.st_bind() == elf::STB_LOCAL);
        for (&entry, index) in locals.iter().chain(&globals).zip(1..) {
            indices[entry.index()] = index;
            let section = entries[entry].section.map(|section| first_section + section);
            let extended = encoder.symbol(&mut bytes, &Sym { section, ..entries[entry].clone() });
            overflow.extend(extended.unwrap_or(0).to_le_bytes());
        }
        SymbolTable { bytes, overflow, indices, locals: locals.len() as u32 + 1 }
    }
}

struct Container {
    encoder: Encoder<LittleEndian>,
    /// The first is left for the file's header.
    pieces: Vec<Vec<u8>>,
    size: u64,
    headers: Vec<SectionHeader>,
}

impl Container {
    fn new(encoder: Encoder<LittleEndian>) -> Self {
        Container { encoder, pieces: vec![Vec::new()], size: encoder.file_header_size(), headers: Vec::new() }
    }

    fn append(&mut self, alignment: u64, bytes: Vec<u8>) -> u64 {
        let start = self.size.next_multiple_of(alignment.clamp(1, MOST_PADDING));
        self.pieces.push(vec![0; (start - self.size) as usize]);
        self.size = start + bytes.len() as u64;
        self.pieces.push(bytes);
        start
    }

    fn add(&mut self, header: SectionHeader, bytes: Vec<u8>) {
        let sh_size = header.sh_size.max(bytes.len() as u64);
        let sh_offset = self.append(header.sh_addralign, bytes);
        self.headers.push(SectionHeader { sh_offset, sh_size, ..header });
    }

    fn finish(mut self, header: &FileHeader, shstrtab_index: u32) -> Result<File> {
        let section_num = self.headers.len() as u32 + 1;
        let mut layout = FileHeaderLayout { e_phoff: 0, segment_num: 0, e_shoff: 0, section_num, shstrtab_index };
        let mut headers = Vec::new();
        self.encoder.null_section_header(&mut headers, &layout);
        self.headers.iter().for_each(|header| self.encoder.section_header(&mut headers, header));
        layout.e_shoff = self.append(self.encoder.address_size(), headers);
        if !self.encoder.is_64() && self.size > u32::MAX.into() {
            return Err(Error::unsupported("a 32-bit object of more than 4 GiB"));
        }
        self.encoder.file_header(&mut self.pieces[0], header, &layout).map_err(Error::new)?;
        Ok(File { pieces: self.pieces })
    }
}
