//! The shared object's layout. An address is also an offset in the file.

use super::{ABSOLUTE_64, KINDS, Kind, Linker};
use backend_core::{Error, Result};
use object::elf;
use object::write::StringId;
use object::write::elf::{FileHeader, ProgramHeader, SectionHeader, SectionIndex, Sym, Writer};
use object::{Endianness, LittleEndian, ObjectSymbol};

const PAGE: u64 = 4096;
const NAMES: [&str; KINDS.len()] = [".note", ".rodata", ".text", ".got", ".data", ".bss"];
const SEGMENTS: u32 = 5;
const DYNAMIC_ENTRIES: usize = 9;
const DYNAMIC_ENTRY_BYTES: u64 = 16;
/// Of a symbol, and of a relocation.
const ENTRY_BYTES: u64 = 24;

/// Where the loader's tables are.
struct Tables {
    symbols: u64,
    hash: u64,
    strings: u64,
    relocations: u64,
    dynamic: u64,
    /// That of the first of [`KINDS`].
    first_section: u32,
    symbol_section: SectionIndex,
    symbol_count: u32,
}

pub fn write(mut linker: Linker) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut out = Writer::new(Endianness::Little, true, &mut bytes);
    let names =
        linker.exported.iter().map(|own| own.name_bytes()).collect::<Result<Vec<_>, _>>().map_err(Error::new)?;
    let strings = Vec::from_iter(names.iter().map(|name| out.add_dynamic_string(name)));
    let section_names = NAMES.map(|name| out.add_section_name(name.as_bytes()));
    let relocations_name = out.add_section_name(b".rela.dyn");
    let tables = reserve(&mut out, &mut linker).map_err(Error::new)?;
    let relocations = linker.relocate()?;

    let header = FileHeader { e_type: elf::ET_DYN, ..FileHeader::from_raw(LittleEndian, linker.file.elf_header()) };
    out.write_file_header(&header).map_err(Error::new)?;
    write_segments(&mut out, &linker, &tables);
    write_symbols(&mut out, &linker, &tables, &strings);
    out.write_hash(tables.symbol_count, tables.symbol_count, |index| {
        Some(elf::hash(names[index.checked_sub(1)? as usize]))
    });
    out.write_dynstr();
    out.write_align_relocation();
    relocations.iter().for_each(|relocation| out.write_relocation(true, relocation));
    for (kind, section) in KINDS.into_iter().zip(&linker.sections).filter(|(kind, _)| *kind != Kind::Zeros) {
        if kind == Kind::Table {
            write_dynamic(&mut out, &tables, relocations.len() as u64).map_err(Error::new)?;
        }
        out.pad_until(section.address);
        out.write(&section.bytes);
    }
    out.write_shstrtab();

    out.write_null_section_header();
    out.write_dynsym_section_header(tables.symbols, 1);
    out.write_hash_section_header(tables.hash);
    out.write_dynstr_section_header(tables.strings);
    let (size, link) = (relocations.len() as u64 * ENTRY_BYTES, tables.symbol_section.0);
    let header = section_header(&out, relocations_name, elf::SHT_RELA, tables.relocations, size);
    out.write_section_header(&SectionHeader { sh_link: link, sh_entsize: ENTRY_BYTES, ..header });
    write_section_headers(&mut out, &linker, section_names);
    out.write_dynamic_section_header(tables.dynamic);
    out.write_shstrtab_section_header();
    Ok(bytes)
}

fn reserve(out: &mut Writer, linker: &mut Linker) -> object::write::Result<Tables> {
    out.reserve_file_header();
    out.reserve_program_headers(SEGMENTS);
    out.reserve_null_section_index();
    let symbol_section = out.reserve_dynsym_section_index();
    out.reserve_hash_section_index();
    out.reserve_dynstr_section_index();
    out.reserve_section_index();
    let [first_section, ..] = KINDS.map(|_| out.reserve_section_index().0);
    out.reserve_dynamic_section_index();
    out.reserve_shstrtab_section_index();

    out.reserve_null_dynamic_symbol_index();
    linker.exported.iter().for_each(|_| _ = out.reserve_dynamic_symbol_index());
    let symbol_count = linker.exported.len() as u32 + 1;
    let (symbols, hash, strings) =
        (out.reserve_dynsym(), out.reserve_hash(symbol_count, symbol_count), out.reserve_dynstr()?);
    let relocations =
        out.reserve_relocations(linker.references.iter().filter(|own| own.kind == ABSOLUTE_64).count(), true);
    let mut dynamic = 0;
    for (kind, section) in KINDS.into_iter().zip(&mut linker.sections) {
        if kind == Kind::Code || kind == Kind::Table {
            out.reserve_until(out.reserved_len().next_multiple_of(PAGE));
        }
        if kind == Kind::Table {
            dynamic = out.reserve_dynamic(DYNAMIC_ENTRIES);
        }
        section.address = out.reserved_len().next_multiple_of(section.alignment.max(1));
        if kind != Kind::Zeros {
            out.reserve_until(section.address + section.size);
        }
    }
    out.reserve_shstrtab()?;
    out.reserve_section_headers();
    Ok(Tables { symbols, hash, strings, relocations, dynamic, first_section, symbol_section, symbol_count })
}

fn write_segments(out: &mut Writer, linker: &Linker, tables: &Tables) {
    let start = |kind: Kind| linker.address((kind, 0));
    let end = |kind: Kind| start(kind) + linker.sections[kind as usize].size;
    let (dynamic_end, data_end) = (tables.dynamic + DYNAMIC_ENTRY_BYTES * DYNAMIC_ENTRIES as u64, end(Kind::Variables));
    let segments: [_; SEGMENTS as usize] = [
        (elf::PT_LOAD, elf::PF_R, 0, [end(Kind::Constants); 2], PAGE),
        (elf::PT_LOAD, elf::PF_R | elf::PF_X, start(Kind::Code), [end(Kind::Code); 2], PAGE),
        (elf::PT_LOAD, elf::PF_R | elf::PF_W, tables.dynamic, [data_end, end(Kind::Zeros)], PAGE),
        (elf::PT_DYNAMIC, elf::PF_R | elf::PF_W, tables.dynamic, [dynamic_end; 2], 8),
        (elf::PT_NOTE, elf::PF_R, start(Kind::Note), [end(Kind::Note); 2], 4),
    ];
    out.write_align_program_headers();
    for (p_type, p_flags, start, ends, p_align) in segments {
        let ([p_filesz, p_memsz], [p_offset, p_vaddr, p_paddr]) = (ends.map(|end| end - start), [start; 3]);
        out.write_program_header(&ProgramHeader {
            p_type,
            p_flags,
            p_offset,
            p_vaddr,
            p_paddr,
            p_filesz,
            p_memsz,
            p_align,
        });
    }
}

fn write_symbols(out: &mut Writer, linker: &Linker, tables: &Tables, strings: &[StringId]) {
    out.write_null_dynamic_symbol();
    for (symbol, &name) in linker.exported.iter().zip(strings) {
        let (own, place) = (symbol.elf_symbol(), linker.place_of(symbol));
        out.write_dynamic_symbol(&Sym {
            section: place.map(|(kind, _)| tables.first_section + kind as u32),
            st_name: out.dynamic_string_offset(Some(name)),
            st_info: own.st_info,
            st_other: own.st_other,
            st_shndx: own.st_shndx.get(LittleEndian),
            st_value: place.map_or(symbol.address(), |place| linker.address(place)),
            st_size: symbol.size(),
        });
    }
}

fn write_dynamic(out: &mut Writer, tables: &Tables, relocations: u64) -> object::write::Result<()> {
    let entries: [_; DYNAMIC_ENTRIES] = [
        (elf::DT_SYMTAB, tables.symbols),
        (elf::DT_SYMENT, ENTRY_BYTES),
        (elf::DT_HASH, tables.hash),
        (elf::DT_STRTAB, tables.strings),
        (elf::DT_STRSZ, out.dynstr_len().into()),
        (elf::DT_RELA, tables.relocations),
        (elf::DT_RELASZ, relocations * ENTRY_BYTES),
        (elf::DT_RELAENT, ENTRY_BYTES),
        (elf::DT_NULL, 0),
    ];
    out.pad_until(tables.dynamic);
    entries.into_iter().try_for_each(|(tag, value)| out.write_dynamic(tag, value))
}

fn section_header(
    out: &Writer,
    name: StringId,
    sh_type: elf::SectionType,
    address: u64,
    sh_size: u64,
) -> SectionHeader {
    let (sh_name, sh_flags, sh_addr, sh_offset) =
        (out.section_name_offset(Some(name)), elf::SHF_ALLOC, address, address);
    SectionHeader {
        sh_name,
        sh_type,
        sh_flags,
        sh_addr,
        sh_offset,
        sh_size,
        sh_link: 0,
        sh_info: 0,
        sh_addralign: 8,
        sh_entsize: 0,
    }
}

fn write_section_headers(out: &mut Writer, linker: &Linker, names: [StringId; KINDS.len()]) {
    for ((kind, section), name) in KINDS.into_iter().zip(&linker.sections).zip(names) {
        let (sh_type, sh_flags) = match kind {
            Kind::Note => (elf::SHT_NOTE, elf::SHF_ALLOC),
            Kind::Constants => (elf::SHT_PROGBITS, elf::SHF_ALLOC),
            Kind::Code => (elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_EXECINSTR),
            Kind::Table | Kind::Variables => (elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_WRITE),
            Kind::Zeros => (elf::SHT_NOBITS, elf::SHF_ALLOC | elf::SHF_WRITE),
        };
        let header = section_header(out, name, sh_type, section.address, section.size);
        out.write_section_header(&SectionHeader { sh_flags, sh_addralign: section.alignment.max(1), ..header });
    }
}
