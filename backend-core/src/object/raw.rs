//! What an object file would hold, as plain values, for a program that links or loads code in its own way.

use super::Body;
use super::symbols::Symbols;
use crate::ir::Module;
use crate::target::Target;
use crate::{Options, Result};
use object::elf;

/// Bytes with relocations.
#[derive(Clone, Debug, Default)]
pub struct Raw {
    /// Code, data and unwind tables, by ELF's names for them.
    pub sections: Vec<RawSection>,
    /// What the sections define, and what they refer to.
    pub symbols: Vec<RawSymbol>,
}

/// Bytes that are placed together.
#[derive(Clone, Debug)]
pub struct RawSection {
    /// Such as `.text`.
    pub name: Vec<u8>,
    /// Zeros follow them, up to `size`.
    pub bytes: Vec<u8>,
    /// In bytes.
    pub size: u64,
    /// In bytes.
    pub alignment: u32,
    /// It holds code.
    pub is_executable: bool,
    /// The code may write to it.
    pub is_writable: bool,
    /// The fields that are still to be filled in.
    pub relocations: Vec<RawRelocation>,
}

/// A field that refers to `symbol + addend`.
#[derive(Clone, Copy, Debug)]
pub struct RawRelocation {
    /// From the start of its section.
    pub offset: u64,
    /// The number of the target's ELF relocation.
    pub kind: u32,
    /// A position in [`Raw::symbols`].
    pub symbol: usize,
    /// On a target whose objects keep addends in the field, it is there too.
    pub addend: i64,
}

/// A name for a place.
#[derive(Clone, Debug)]
pub struct RawSymbol {
    /// Empty for the start of a section.
    pub name: Vec<u8>,
    /// A position in [`Raw::sections`]; none for what is defined elsewhere.
    pub section: Option<usize>,
    /// From the start of that section.
    pub offset: u64,
    /// In bytes.
    pub size: u64,
    /// Other modules may refer to it.
    pub is_global: bool,
}

pub fn write_raw(target: &Target, module: &Module, options: &Options, bodies: &[Body]) -> Result<Raw> {
    let (sections, image) = super::lay_out(target, module, options, bodies)?;
    let Symbols { mut image, entries, strings, relocations, .. } = Symbols::resolve(&sections, image)?;
    let sections = sections.all.entries().map(|(id, section)| {
        let contents = std::mem::take(&mut image.contents[id]);
        let relocations = relocations[id].iter().map(|rel| RawRelocation {
            offset: rel.r_offset,
            kind: rel.r_type.0,
            symbol: rel.r_sym as usize,
            addend: rel.r_addend,
        });
        RawSection {
            name: section.name.to_vec(),
            size: contents.size(),
            alignment: contents.alignment,
            bytes: contents.bytes,
            is_executable: section.has(elf::SHF_EXECINSTR),
            is_writable: section.has(elf::SHF_WRITE),
            relocations: relocations.collect(),
        }
    });
    let symbols = entries.iter().map(|sym| RawSymbol {
        name: strings[sym.st_name as usize..].iter().copied().take_while(|&byte| byte != 0).collect(),
        section: sym.section.map(|section| section as usize),
        offset: sym.st_value,
        size: sym.st_size,
        is_global: sym.st_info.st_bind() != elf::STB_LOCAL,
    });
    Ok(Raw { sections: sections.collect(), symbols: symbols.collect() })
}
