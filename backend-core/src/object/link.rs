//! Links a module for the addresses where it will run, by encoding again each instruction that refers to something.
//!
//! The result has two parts, which must be within 2 GiB of each other: what is only read or run, and what is written.
//! After the first come a word for each address that code loads, and a jump for each callee that is out of reach.

use super::image::{Image, Place};
use super::sections::{SectionId, Sections};
use super::{Body, Field, File};
use crate::emit::{Code, LocalUse, Name};
use crate::ids::IdVec;
use crate::ir::{Linkage, Module, SymbolId, SymbolKind};
use crate::machine::{self, Operand, Operands};
use crate::target::{Form, OpcodeFlags, OperandInfo, Target};
use crate::{Error, Options, Result, bail};
use object::elf;
use rustc_hash::FxHashMap;
use std::alloc::Layout;
use std::ops::Range;

/// The function that takes what a thread-local variable's symbol stands for, and returns this thread's copy.
pub const FIND_THREAD_LOCAL: &str = "__tdc_find_thread_local";

/// The most that one reference adds after the code, with its padding.
const LARGEST_ADDITION: usize = 64;
const LARGEST_PART: u64 = 1 << 30;

/// What the module is linked into.
pub trait Surroundings {
    /// The address of what the module declares. For what it defines weakly, that of an earlier definition.
    fn resolve(&mut self, name: &[u8], is_defined: bool, is_thread_local: bool) -> Result<Option<u64>>;
    /// What the symbol of a thread-local variable stands for, given where its first contents will be.
    fn add_thread_local(&mut self, contents: u64, layout: Layout) -> Result<u64>;
}

pub struct Linker<'a> {
    options: &'a Options,
    bodies: &'a [Body<'a>],
    sections: Sections<'a>,
    image: Image<'a>,
    /// Where each section is in its part.
    offsets: IdVec<SectionId, u64>,
    /// The size and alignment of what is only read, and of what is written.
    parts: [(u64, u64); 2],
    starts: [u64; 2],
    /// Where each `Common` symbol is in the second part.
    commons: FxHashMap<SymbolId, u64>,
    addresses: IdVec<SymbolId, Option<u64>>,
    /// By an address, that of the word that holds it, or (with true) of the jump to it.
    additions: FxHashMap<(u64, bool), u64>,
    out: Linked,
}

#[derive(Default)]
pub struct Linked {
    /// The bytes of the two parts. Zeros follow those of the second.
    pub parts: [Vec<u8>; 2],
    /// The address of the unwind table, which ends with an empty entry.
    pub frames: Option<u64>,
    /// The arrays of functions to call first, and those to call last, in the order of their priorities.
    pub constructors: Vec<Range<u64>>,
    pub destructors: Vec<Range<u64>>,
}

fn place_in((size, most): &mut (u64, u64), bytes: u64, alignment: u32) -> Result<u64> {
    let start = size.next_multiple_of(alignment.max(1).into());
    (*size, *most) = (start.saturating_add(bytes), (*most).max(alignment.into()));
    if *size > LARGEST_PART {
        return Err(Error::unsupported("more than 1 GiB of code or of data into memory"));
    }
    Ok(start)
}

impl<'a> Linker<'a> {
    /// The functions must have been compiled `in_memory`.
    pub fn new(target: &'a Target, module: &'a Module, options: &'a Options, bodies: &'a [Body<'a>]) -> Result<Self> {
        let (sections, image) = super::lay_out(target, module, options, bodies)?;
        let (mut parts, mut offsets, mut commons) = ([(0, 8), (0, 1)], IdVec::default(), FxHashMap::default());
        for (id, section) in sections.all.entries() {
            let (contents, part) = (&image.contents[id], &mut parts[usize::from(section.has(elf::SHF_WRITE))]);
            let end_mark = if *section.name == *b".eh_frame" { 4 } else { 0 };
            let size = if section.has(elf::SHF_ALLOC) { contents.size().saturating_add(end_mark) } else { 0 };
            offsets.push(place_in(part, size, contents.alignment)?);
        }
        for (id, symbol) in module.symbols.entries() {
            match &symbol.kind {
                SymbolKind::Variable(variable) if symbol.linkage == Linkage::Common => {
                    commons.insert(id, place_in(&mut parts[1], variable.size.max(1), symbol.alignment)?);
                }
                SymbolKind::Indirect { .. } => {
                    return Err(Error::unsupported(format_args!(
                        "the ifunc `{}` into memory",
                        module.display_name(id)
                    )));
                }
                _ => {}
            }
        }
        let addresses = module.symbols.iter().map(|_| None).collect();
        let (additions, out) = Default::default();
        Ok(Linker {
            options,
            bodies,
            sections,
            image,
            offsets,
            parts,
            starts: [0; 2],
            commons,
            addresses,
            additions,
            out,
        })
    }

    /// The most room that each part may take.
    pub fn needs(&self) -> [Layout; 2] {
        let references: usize = self.bodies.iter().map(|(_, compiled)| compiled.relocations.len()).sum();
        let [(code, code_alignment), (data, data_alignment)] = self.parts;
        [(code as usize + references * LARGEST_ADDITION, code_alignment), (data as usize, data_alignment)]
            .map(|(size, alignment)| Layout::from_size_align(size, alignment as usize).expect("a part is small"))
    }

    pub fn link(&mut self, starts: [u64; 2], surroundings: &mut impl Surroundings) -> Result<Linked> {
        self.starts = starts;
        self.out.parts[0].resize(self.parts[0].0 as usize, 0);
        for (id, section) in self.sections.all.entries() {
            let (bytes, start) = (&self.image.contents[id].bytes, self.offsets[id] as usize);
            let part = &mut self.out.parts[usize::from(section.has(elf::SHF_WRITE))];
            if section.has(elf::SHF_ALLOC) && !bytes.is_empty() {
                part.resize(part.len().max(start + bytes.len()), 0);
                part[start..][..bytes.len()].copy_from_slice(bytes);
            }
        }
        for &(code, compiled) in self.bodies {
            let start = self.image.definitions[compiled.symbol].place;
            for (relocation, inst) in
                code.relocations[compiled.relocations].iter().zip(&code.relocated[compiled.relocations])
            {
                self.link_instruction(start, code, inst, relocation.target, surroundings)?;
            }
            for inst in &code.local_uses[compiled.local_uses] {
                let name = Name::Symbol(code.operands[inst.operands][usize::from(inst.position)].symbol());
                self.link_instruction(start, code, inst, name, surroundings)?;
            }
        }
        for (at, field) in std::mem::take(&mut self.image.fields) {
            if self.sections.all[at.section].has(elf::SHF_ALLOC) {
                self.link_field(at, field, surroundings)?;
            }
        }
        let frames = self.sections.all.ids().find(|&id| *self.sections.all[id].name == *b".eh_frame");
        Ok(Linked {
            parts: std::mem::take(&mut self.out.parts),
            frames: frames.map(|section| self.address_at(Place { section, offset: 0 })),
            constructors: self.arrays(elf::SHT_INIT_ARRAY),
            destructors: self.arrays(elf::SHT_FINI_ARRAY),
        })
    }

    fn arrays(&self, kind: elf::SectionType) -> Vec<Range<u64>> {
        let mut ids: Vec<_> = self.sections.all.ids().filter(|&id| self.sections.all[id].kind == kind).collect();
        ids.sort_by_key(|&id| {
            let suffix = self.sections.all[id].name.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
            String::from_utf8_lossy(suffix).parse().unwrap_or(u32::MAX)
        });
        let starts = ids.into_iter().map(|section| (self.address_at(Place { section, offset: 0 }), section));
        starts.map(|(start, section)| start..start + self.image.contents[section].size()).collect()
    }

    fn address_at(&self, place: Place) -> u64 {
        let part = usize::from(self.sections.all[place.section].has(elf::SHF_WRITE));
        (self.starts[part] + self.offsets[place.section]).wrapping_add(place.offset)
    }

    /// Where the module's own code for a function is, once linked.
    pub fn extent(&self, function: SymbolId) -> Range<u64> {
        let definition = self.image.definitions[function];
        self.address_at(definition.place)..self.address_at(definition.place) + definition.size
    }

    /// What a symbol stands for, once linked.
    pub fn address(&mut self, id: SymbolId, surroundings: &mut impl Surroundings) -> Result<u64> {
        if let Some(address) = self.addresses[id] {
            return Ok(address);
        }
        let (module, symbol) = (self.image.module, &self.image.module.symbols[id]);
        let is_settled = symbol.is_defined && symbol.linkage != Linkage::Weak;
        let other = match is_settled {
            true => None,
            false => surroundings.resolve(module.name(id), symbol.is_defined, symbol.thread_local.is_some())?,
        };
        let own = self.image.place(Name::Symbol(id)).map(|place| self.address_at(place));
        let own = own.or_else(|| self.commons.get(&id).map(|offset| self.starts[1] + offset));
        let address = match (other, own, &symbol.kind) {
            (Some(other), ..) => other,
            (_, _, &SymbolKind::Alias { target, offset: 0, .. }) if symbol.thread_local.is_some() => {
                self.address(target, surroundings)?
            }
            (_, Some(own), SymbolKind::Variable(variable)) if symbol.thread_local.is_some() => {
                let layout = Layout::from_size_align(variable.size as usize, symbol.alignment.max(1) as usize);
                surroundings.add_thread_local(own, layout.map_err(Error::new)?)?
            }
            (_, Some(own), _) if symbol.thread_local.is_none() => own,
            _ if symbol.linkage == Linkage::Weak && symbol.thread_local.is_none() => 0,
            _ => bail!("`{}` is used, but not defined", module.display_name(id)),
        };
        self.addresses[id] = Some(address);
        Ok(address)
    }

    fn address_of(&mut self, name: Name, surroundings: &mut impl Surroundings) -> Result<u64> {
        match name {
            Name::Symbol(id) => self.address(id, surroundings),
            Name::Runtime(name) => {
                let found = surroundings.resolve(name.as_bytes(), false, false)?;
                let module = self.image.module;
                let own = || module.symbols.ids().find(|&id| module.name(id) == name.as_bytes());
                match found {
                    Some(address) => Ok(address),
                    None => {
                        let missing = || Error::new(format_args!("the runtime library's `{name}` is not defined"));
                        self.address(own().ok_or_else(missing)?, surroundings)
                    }
                }
            }
            _ => match self.image.place(name) {
                Some(place) => Ok(self.address_at(place)),
                None => bail!("{name:?} is used, but not defined"),
            },
        }
    }

    fn link_instruction(
        &mut self,
        function: Place,
        code: &Code,
        inst: &LocalUse,
        name: Name,
        surroundings: &mut impl Surroundings,
    ) -> Result<()> {
        let (info, position) = (self.image.target.opcode(inst.opcode), usize::from(inst.position));
        let (Form::Encoded(encoding), OperandInfo::Address(fixup)) = (&info.form, info.operands[position]) else {
            unreachable!("it was encoded with an address");
        };
        let (mut operands, at) = (Operands::from(&code.operands[inst.operands]), function.plus(inst.offset.into()));
        let (here, mut to) = (self.address_at(at), self.address_of(name, surroundings)?);
        to = to.wrapping_add_signed(operands[position].value);
        if fixup.through_table {
            to = self.add_word(to);
        }
        let distance = |to: u64| to.wrapping_sub(here) as i64;
        let leaves = info.flags.intersects(OpcodeFlags::CALLS | OpcodeFlags::ENDS);
        let number = match (fixup.holds, fixup.reaches) {
            (Some(holds), _) => Some(holds(to as i64, here as i64)),
            (_, Some(reaches)) if reaches(distance(to)) => Some(distance(to)),
            (_, Some(reaches)) if leaves => Some(distance(self.add_jump(to)?)).filter(|&distance| reaches(distance)),
            _ => None,
        };
        let unlinked = || Error::unsupported(format_args!("this `{}` for where it is in memory", info.name));
        let mut encoded = Vec::new();
        encoding.encode_with(&mut operands, position, number.ok_or_else(unlinked)?, &mut encoded);
        self.overwrite(at, &encoded);
        Ok(())
    }

    fn link_field(&mut self, at: Place, field: Field, surroundings: &mut impl Surroundings) -> Result<()> {
        let from = match field.minus {
            None => 0,
            Some(Name::Here) => self.address_at(at),
            Some(name) => self.address_of(name, surroundings)?,
        };
        let to = self.address_of(field.target, surroundings)?;
        let number = i128::from(to.wrapping_add_signed(field.addend).wrapping_sub(from) as i64);
        if !(-1..=1).contains(&(number >> (8 * field.bytes - 1))) {
            return Err(Error::unsupported(format_args!("an address in memory into {} bytes", field.bytes)));
        }
        self.overwrite(at, &number.to_le_bytes()[..field.bytes.into()]);
        Ok(())
    }

    fn overwrite(&mut self, at: Place, bytes: &[u8]) {
        let part = &mut self.out.parts[usize::from(self.sections.all[at.section].has(elf::SHF_WRITE))];
        part[(self.offsets[at.section] + at.offset) as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Pads the first part for one more addition, and returns that one's address.
    fn next_addition(&mut self) -> u64 {
        let code = &mut self.out.parts[0];
        code.resize(code.len().next_multiple_of(8), 0);
        self.starts[0] + code.len() as u64
    }

    fn add_word(&mut self, address: u64) -> u64 {
        let next = self.next_addition();
        *self.additions.entry((address, false)).or_insert_with(|| {
            self.out.parts[0].extend(address.to_le_bytes());
            next
        })
    }

    fn add_jump(&mut self, address: u64) -> Result<u64> {
        if let Some(&known) = self.additions.get(&(address, true)) {
            return Ok(known);
        }
        let (target, next, mut jump) = (self.image.target, self.next_addition(), machine::Function::default());
        let scratch = Operand::physical(target.frame.scratch);
        if !(target.sequences.constant)(&mut jump, &[scratch, Operand::number(address as i64)])
            || !(target.sequences.tail_call)(&mut jump, &[scratch])
        {
            return Err(Error::unsupported("a call this far"));
        }
        for &inst in &jump.insts {
            let Form::Encoded(encoding) = &target.opcode(inst.opcode).form else {
                return Err(Error::unsupported("a call this far"));
            };
            (encoding.encode)(encoding.bits, jump.operands_of(inst), &mut self.out.parts[0]);
        }
        self.additions.insert((address, true), next);
        Ok(next)
    }

    /// An object whose sections have the addresses that they were linked for, as a debugger wants it.
    pub fn object_for_debugger(&self) -> Result<File> {
        let (mut sections, image) = super::lay_out(self.image.target, self.image.module, self.options, self.bodies)?;
        for section in sections.all.ids() {
            if sections.all[section].has(elf::SHF_ALLOC) {
                sections.all[section].address = self.address_at(Place { section, offset: 0 });
            }
        }
        super::elf::write(&sections, image)
    }
}
