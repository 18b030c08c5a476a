//! The sections' bytes and the places of names, before references are resolved.

use super::sections::{Section, SectionId};
use super::{Body, Field, Writer};
use crate::emit::Name;
use crate::ids::{IdVec, Span};
use crate::ir::{Linkage, Module, SymbolId, SymbolKind};
use crate::target::Target;
use crate::{Error, Result};
use std::collections::HashMap;

/// The most that one section may hold in the file.
const SECTION_LIMIT: u64 = 1 << 32;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Place {
    pub section: SectionId,
    pub offset: u64,
}

impl Place {
    pub fn plus(self, distance: i64) -> Place {
        Place { offset: self.offset.wrapping_add_signed(distance), ..self }
    }
}

#[derive(Clone, Default)]
pub struct Contents {
    pub bytes: Vec<u8>,
    /// The size of a section that has no bytes in the file.
    pub blank: Option<u64>,
    pub alignment: u32,
    /// Where code gives way to data and data to code; the first is where code starts.
    pub changes: Vec<u64>,
}

impl Contents {
    pub fn size(&self) -> u64 {
        self.blank.unwrap_or(self.bytes.len() as u64)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Definition {
    pub place: Place,
    pub size: u64,
    /// Of a function, in the image's `labels`.
    labels: Span,
}

pub struct Image<'a> {
    pub target: &'a Target,
    pub module: &'a Module,
    pub contents: IdVec<SectionId, Contents>,
    pub definitions: IdVec<SymbolId, Definition>,
    pub functions: Vec<Body<'a>>,
    pub fields: Vec<(Place, Field)>,
    labels: Vec<u32>,
    others: HashMap<Name, Place>,
    section: SectionId,
}

impl<'a> Image<'a> {
    pub fn new(target: &'a Target, module: &'a Module) -> Self {
        Image {
            target,
            module,
            contents: IdVec::default(),
            definitions: module.symbols.iter().map(|_| Definition::default()).collect(),
            functions: Vec::new(),
            fields: Vec::new(),
            labels: Vec::new(),
            others: HashMap::new(),
            section: SectionId::NONE,
        }
    }

    pub fn here(&self) -> Place {
        Place { section: self.section, offset: self.contents[self.section].size() }
    }

    pub fn current(&mut self) -> &mut Contents {
        &mut self.contents[self.section]
    }

    /// Where this file defines `name`.
    pub fn place(&self, name: Name) -> Option<Place> {
        let own = |symbol: SymbolId| Some(self.definitions[symbol].place).filter(|place| place.section.is_some());
        match name {
            Name::Symbol(symbol) => match self.module.symbols[symbol].kind {
                SymbolKind::Alias { target, offset, .. } => Some(own(target)?.plus(offset)),
                SymbolKind::Indirect { resolver } => match self.module.symbols[resolver].kind {
                    SymbolKind::Alias { target, offset, .. } => Some(own(target)?.plus(offset)),
                    _ => own(resolver),
                },
                _ => own(symbol),
            },
            Name::Within(function, offset) => Some(own(function)?.plus(offset.into())),
            Name::Label(function, label) => {
                let offset = self.labels[self.definitions[function].labels].get(label as usize)?;
                Some(own(function)?.plus((*offset).into()))
            }
            Name::Runtime(_) | Name::Here => None,
            _ => self.others.get(&name).copied(),
        }
    }

    /// The same, unless the linker may give the name to something else.
    pub fn settled_place(&self, name: Name) -> Option<Place> {
        if let Name::Symbol(symbol) = name {
            let symbol = &self.module.symbols[symbol];
            if symbol.linkage == Linkage::Weak || matches!(symbol.kind, SymbolKind::Indirect { .. }) {
                return None;
            }
        }
        self.place(name)
    }
}

impl<'a> Writer<'a> for Image<'a> {
    fn enter(&mut self, id: SectionId, section: &Section) {
        if self.contents.len() <= id.index() {
            self.contents.resize(id.index() + 1, Contents::default());
        }
        self.section = id;
        if section.kind == object::elf::SHT_NOBITS {
            self.current().blank.get_or_insert(0);
        }
    }

    fn align(&mut self, alignment: u32) -> Result<()> {
        let contents = self.current();
        contents.alignment = contents.alignment.max(alignment);
        let padding = contents.size().wrapping_neg() & u64::from(alignment - 1);
        self.zeros(padding)
    }

    fn define(&mut self, name: Name, size: u64) {
        let place = self.here();
        match name {
            Name::Symbol(symbol) => self.definitions[symbol] = Definition { place, size, labels: Span::default() },
            _ => _ = self.others.insert(name, place),
        }
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.current().bytes.extend_from_slice(bytes);
    }

    fn zeros(&mut self, count: u64) -> Result<()> {
        let address_limit = u64::MAX >> (64 - self.target.pointer_bits);
        let contents = self.current();
        match (contents.size().checked_add(count), &mut contents.blank) {
            (Some(size), Some(blank)) if size <= address_limit => *blank = size,
            (Some(size @ ..SECTION_LIMIT), None) if contents.bytes.try_reserve(count as usize).is_ok() => {
                contents.bytes.resize(size as usize, 0);
            }
            _ => return Err(Error::unsupported("a section of this size")),
        }
        Ok(())
    }

    fn field(&mut self, field: Field) {
        self.fields.push((self.here(), field));
        self.current().bytes.extend(std::iter::repeat_n(0, field.bytes.into()));
    }

    fn function(&mut self, body: Body<'a>) {
        let (code, compiled) = body;
        self.definitions[compiled.symbol].labels =
            Span::push(&mut self.labels, code.labels[compiled.labels].iter().copied());
        self.functions.push(body);
        let contents = self.current();
        let start = contents.size();
        contents.bytes.extend_from_slice(&code.bytes[compiled.bytes]);
        if contents.changes.len().is_multiple_of(2) {
            contents.changes.push(start);
        }
        let edges = code.tables[compiled.tables].iter().flat_map(|table| [table.start, table.end]);
        let inside = edges.filter(|&offset| (offset as usize) < compiled.bytes.len());
        contents.changes.extend(inside.map(|offset| start + u64::from(offset)));
    }
}
