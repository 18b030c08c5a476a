//! Turns a relocatable object into the code object that a runtime loads, as a linker would.

mod write;

use backend_core::{Error, Result, bail};
use object::elf;
use object::read::elf::{ElfFile64, ElfSymbol64, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, Relocation, RelocationFlags, RelocationTarget};
use std::collections::HashMap;

const ABSOLUTE_64: u32 = 3;
const RELATIVE_TO_PLACE_32: u32 = 4;
const RELATIVE_TO_PLACE_64: u32 = 5;
const TABLE_LOW: u32 = 8;
const TABLE_HIGH: u32 = 9;
const NEAR_LOW: u32 = 10;
const NEAR_HIGH: u32 = 11;
const RELATIVE_TO_BASE: u32 = 13;

type File<'a> = ElfFile64<'a, LittleEndian>;
type Symbol<'a> = ElfSymbol64<'a, 'a, LittleEndian>;

/// The sections that the object's are gathered into, in the order of their addresses.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Note,
    Constants,
    Code,
    Table,
    Variables,
    Zeros,
}

const KINDS: [Kind; 6] = [Kind::Note, Kind::Constants, Kind::Code, Kind::Table, Kind::Variables, Kind::Zeros];

#[derive(Default)]
struct Section {
    /// Empty for [`Kind::Zeros`].
    bytes: Vec<u8>,
    size: u64,
    alignment: u64,
    /// Also its offset in the file.
    address: u64,
}

/// An offset in a section.
type Place = (Kind, u64);

/// A field to fill in.
struct Reference<'a> {
    place: Place,
    kind: u32,
    symbol: Symbol<'a>,
    addend: i64,
}

struct Linker<'a> {
    file: &'a File<'a>,
    sections: [Section; KINDS.len()],
    /// Where each of the object's sections starts, by its index.
    starts: HashMap<usize, Place>,
    /// The symbols that the loader sees.
    exported: Vec<Symbol<'a>>,
    references: Vec<Reference<'a>>,
    /// For some symbols, by their index, the offset of the table's word that holds their address.
    entries: HashMap<usize, u64>,
}

/// The contents of a `.hsaco` file. Sections that are not loaded, such as debug info, are left out.
pub fn loadable(object: &[u8]) -> Result<Vec<u8>> {
    let file = File::parse(object).map_err(Error::new)?;
    let is_hidden =
        |symbol: &Symbol| [elf::STV_HIDDEN, elf::STV_INTERNAL].contains(&symbol.elf_symbol().st_visibility());
    let exported = file.symbols().filter(|symbol| symbol.is_global() && !is_hidden(symbol)).collect();
    let (sections, starts, references, entries) = Default::default();
    let mut linker = Linker { file: &file, sections, starts, exported, references, entries };
    linker.gather()?;
    write::write(linker)
}

impl<'a> Linker<'a> {
    fn add(&mut self, kind: Kind, bytes: &[u8], size: u64, alignment: u64) -> Place {
        let section = &mut self.sections[kind as usize];
        let start = section.size.next_multiple_of(alignment.max(1));
        (section.size, section.alignment) = (start + size, section.alignment.max(alignment));
        if kind != Kind::Zeros {
            section.bytes.resize(start as usize, 0);
            section.bytes.extend_from_slice(bytes);
        }
        (kind, start)
    }

    fn gather(&mut self) -> Result<()> {
        for section in self.file.sections() {
            let header = section.elf_section_header();
            let has = |flag: elf::SectionFlags| header.sh_flags(LittleEndian).0 & flag.0 != 0;
            let kind = match header.sh_type(LittleEndian) {
                _ if !has(elf::SHF_ALLOC) => continue,
                elf::SHT_NOTE => Kind::Note,
                elf::SHT_NOBITS => Kind::Zeros,
                _ if has(elf::SHF_EXECINSTR) => Kind::Code,
                _ if has(elf::SHF_WRITE) => Kind::Variables,
                _ => Kind::Constants,
            };
            let (_, start) = self.add(kind, section.data().map_err(Error::new)?, section.size(), section.align());
            self.starts.insert(section.index().0, (kind, start));
            section.relocations().try_for_each(|(offset, own)| self.refer((kind, start + offset), &own))?;
        }
        Ok(())
    }

    fn refer(&mut self, place: Place, relocation: &Relocation) -> Result<()> {
        let (RelocationFlags::Elf { r_type }, RelocationTarget::Symbol(index)) =
            (relocation.flags(), relocation.target())
        else {
            bail!("a relocation names no symbol");
        };
        let symbol = self.file.symbol_by_index(index).map_err(Error::new)?;
        if matches!(r_type.0, TABLE_LOW | TABLE_HIGH) && !self.entries.contains_key(&index.0) {
            let place = self.add(Kind::Table, &[0; 8], 8, 8);
            self.entries.insert(index.0, place.1);
            self.references.push(Reference { place, kind: ABSOLUTE_64, symbol, addend: 0 });
        }
        self.references.push(Reference { place, kind: r_type.0, symbol, addend: relocation.addend() });
        Ok(())
    }

    fn place_of(&self, symbol: &Symbol) -> Option<Place> {
        self.starts.get(&symbol.section_index()?.0).map(|&(kind, start)| (kind, start + symbol.address()))
    }

    fn address(&self, (kind, offset): Place) -> u64 {
        self.sections[kind as usize].address + offset
    }

    /// Once the sections have addresses, fills in the distances and gives what is left to the loader.
    fn relocate(&mut self) -> Result<Vec<object::write::elf::Rel>> {
        let numbers: HashMap<_, _> = self.exported.iter().map(|symbol| symbol.index()).zip(1..).collect();
        let mut left = Vec::new();
        for Reference { place, kind, symbol, addend } in std::mem::take(&mut self.references) {
            let undefined = || Error::new(format_args!("`{}` is not defined", symbol.name().unwrap_or_default()));
            let target = match kind {
                TABLE_LOW | TABLE_HIGH => Some((Kind::Table, self.entries[&symbol.index().0])),
                _ => self.place_of(&symbol),
            };
            let (target, r_offset) =
                (target.map(|own| (self.address(own) as i64).wrapping_add(addend)), self.address(place));
            if kind == ABSOLUTE_64 {
                let (r_sym, kind, r_addend) = match target {
                    Some(target) => (0, RELATIVE_TO_BASE, target),
                    None => (*numbers.get(&symbol.index()).ok_or_else(undefined)?, kind, addend),
                };
                left.push(object::write::elf::Rel { r_offset, r_sym, r_type: elf::RelocationType(kind), r_addend });
                continue;
            }
            let distance = target.ok_or_else(undefined)?.wrapping_sub(r_offset as i64).to_le_bytes();
            let field = match kind {
                RELATIVE_TO_PLACE_64 => &distance[..],
                RELATIVE_TO_PLACE_32 | NEAR_LOW | TABLE_LOW => &distance[..4],
                NEAR_HIGH | TABLE_HIGH => &distance[4..],
                _ => return Err(Error::unsupported(format_args!("relocation {kind} in a code object"))),
            };
            self.sections[place.0 as usize].bytes[place.1 as usize..][..field.len()].copy_from_slice(field);
        }
        Ok(left)
    }
}
