//! A module's DWARF sections: a unit for each of its compile units, written by `gimli`.

use super::Described;
use crate::emit::Name;
use crate::ir::debug::{Field, Graph, Node, NodeId, NodeKind, Nodes};
use crate::ir::{Module, SymbolId};
use crate::target::Target;
use crate::{Error, Result};
use gimli::write::{
    self, Address, AttributeValue, EndianVec, FileId, LineProgram, LineString, Range, RangeList, RelocateWriter,
    Relocation, RelocationTarget, StringTable, Unit, UnitEntryId,
};
use gimli::{DwAt, DwTag, Encoding, Format, LineEncoding, LittleEndian};
use rustc_hash::FxHashMap;

/// Scopes may nest this deep.
pub(super) const DEEPEST: usize = 256;
/// A unit's `Emission` when it wants nothing.
const NO_DEBUG: u64 = 0;

/// A finished section. Each field is an offset, a size, and what it holds the address of.
pub struct DebugSection {
    pub name: &'static str,
    pub bytes: Vec<u8>,
    pub fields: Vec<(usize, u8, Name, i64)>,
}

#[derive(Clone)]
struct Recorder(EndianVec<LittleEndian>, Vec<Relocation>);

impl RelocateWriter for Recorder {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.0
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.0
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.1.push(relocation);
    }
}

/// A node, with the function that it belongs to unless it is the module's.
pub(super) type Key = (SymbolId, NodeId);

/// Builds one unit.
pub(super) struct Builder<'a> {
    pub target: &'a Target,
    pub module: &'a Module,
    pub unit: Unit,
    strings: &'a mut StringTable,
    /// What `gimli`'s symbol numbers stand for.
    names: &'a mut Vec<Name>,
    /// The function whose nodes are being read.
    pub function: SymbolId,
    pub entries: FxHashMap<Key, UnitEntryId>,
    /// The entry for each function's own code, which holds its static variables.
    pub bodies: FxHashMap<Key, UnitEntryId>,
    /// The entries whose attributes are still to be added.
    pub unfinished: Vec<(Node<'a>, UnitEntryId)>,
    files: FxHashMap<Key, FileId>,
    /// Nodes may spell one file in several ways.
    paths: FxHashMap<Vec<u8>, FileId>,
    pub ranges: Vec<Range>,
    /// The symbol of each `Global`.
    pub addresses: &'a FxHashMap<NodeId, SymbolId>,
}

/// `functions` gives each one's symbol, size and description.
pub fn write_dwarf(
    target: &Target,
    module: &Module,
    functions: &[(SymbolId, u32, &Described)],
) -> Result<Vec<DebugSection>> {
    let none = Nodes::default();
    let graph = Graph(&module.debug.nodes, &none);
    let described = |&(symbol, id): &(SymbolId, NodeId)| {
        let is_whole = graph.node(id).node(Field::Value).numbers().next().is_none();
        is_whole.then(|| (graph.node(id).node(Field::Entity).id, symbol))
    };
    let addresses = module.debug.globals.iter().filter_map(described).collect();
    let mut by_unit: FxHashMap<NodeId, Vec<_>> = FxHashMap::default();
    for &(symbol, size, function) in functions {
        let subprogram = function.subprogram(Graph(&module.debug.nodes, &function.nodes));
        by_unit.entry(subprogram.node(Field::Unit).id).or_default().push((symbol, size, function, subprogram));
    }
    let (mut dwarf, mut names) = (write::Dwarf::new(), Vec::new());
    let units = (0..module.debug.nodes.nodes.len() as u32)
        .filter(|&id| module.debug.nodes.nodes[id as usize].0 == NodeKind::Unit);
    for unit in units.map(|id| graph.node(NodeId(id))).filter(|unit| unit.number(Field::Emission) != NO_DEBUG) {
        let mut builder = Builder::new(target, module, unit, &mut dwarf.strings, &mut names, &addresses);
        for &(symbol, size, function, subprogram) in by_unit.get(&unit.id).into_iter().flatten() {
            builder.add_function(symbol, size, function, subprogram);
            builder.finish_entries();
        }
        let unit = builder.finish(unit);
        dwarf.units.add(unit);
    }
    let mut sections = write::Sections::new(Recorder(EndianVec::new(LittleEndian), Vec::new()));
    dwarf.write(&mut sections).map_err(|error| Error::unsupported(format_args!("this debug info: {error}")))?;
    let mut finished = Vec::new();
    sections.for_each_mut(|id, Recorder(bytes, relocations)| {
        let field = |relocation: &Relocation| {
            let name = match relocation.target {
                RelocationTarget::Symbol(number) => names[number],
                RelocationTarget::Section(section) => Name::Section(section.name()),
            };
            (relocation.offset, relocation.size, name, relocation.addend)
        };
        let mut fields: Vec<_> = relocations.iter().map(field).collect();
        fields.sort_by_key(|field| field.0);
        finished.extend(
            Some(DebugSection { name: id.name(), bytes: bytes.take(), fields }).filter(|own| !own.bytes.is_empty()),
        );
        Ok::<(), Error>(())
    })?;
    Ok(finished)
}

fn path(text: &[u8]) -> LineString {
    LineString::String(if text.is_empty() { b"." } else { text }.to_vec())
}

impl<'a> Builder<'a> {
    fn new(
        target: &'a Target,
        module: &'a Module,
        node: Node<'a>,
        strings: &'a mut StringTable,
        names: &'a mut Vec<Name>,
        addresses: &'a FxHashMap<NodeId, SymbolId>,
    ) -> Self {
        let encoding = Encoding { format: Format::Dwarf32, version: 5, address_size: (target.pointer_bits / 8) as u8 };
        let (name, directory) =
            (node.node(Field::File).text(Field::Name), node.node(Field::File).text(Field::Directory));
        let lines = LineProgram::new(encoding, LineEncoding::default(), path(directory), None, path(name), None);
        let (unit, (entries, bodies, unfinished, files, paths, ranges)) =
            (Unit::new(encoding, lines), Default::default());
        let function = SymbolId::NONE;
        let mut builder = Builder {
            target,
            module,
            unit,
            strings,
            names,
            function,
            entries,
            bodies,
            unfinished,
            files,
            paths,
            ranges,
            addresses,
        };
        let root = builder.unit.root();
        builder.file(node.node(Field::File));
        builder.set_text(root, gimli::DW_AT_producer, node.text(Field::Producer));
        builder.set(
            root,
            gimli::DW_AT_language,
            AttributeValue::Language(gimli::DwLang(node.number(Field::Language) as u16)),
        );
        builder.set_text(root, gimli::DW_AT_name, name);
        builder.set_text(root, gimli::DW_AT_comp_dir, directory);
        builder
    }

    fn finish(mut self, node: Node<'a>) -> Unit {
        self.function = SymbolId::NONE;
        let globals = node.list(Field::Globals).map(|global| global.node(Field::Entity));
        let listed =
            [Field::Enumerations, Field::Retained, Field::Imports].into_iter().flat_map(|field| node.list(field));
        globals.chain(listed).for_each(|node| _ = self.entry(node));
        self.finish_entries();
        if !self.ranges.is_empty() {
            let (root, ranges) = (self.unit.root(), self.unit.ranges.add(RangeList(std::mem::take(&mut self.ranges))));
            self.set(root, gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
            self.set(root, gimli::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
        }
        self.unit
    }

    pub fn key(&self, node: Node) -> Key {
        (if node.id.index() < self.module.debug.nodes.nodes.len() { SymbolId::NONE } else { self.function }, node.id)
    }

    pub fn address(&mut self, name: Name) -> Address {
        self.names.push(name);
        Address::Symbol { symbol: self.names.len() - 1, addend: 0 }
    }

    pub fn file(&mut self, file: Node) -> FileId {
        let (key, lines) = (self.key(file), &mut self.unit.line_program);
        *self.files.entry(key).or_insert_with(|| {
            let (directory, name) = (file.text(Field::Directory), file.text(Field::Name));
            let whole = if name.starts_with(b"/") { name.to_vec() } else { [directory, b"/", name].concat() };
            *self.paths.entry(whole).or_insert_with(|| {
                let directory = lines.add_directory(path(directory));
                lines.add_file(path(name), directory, None)
            })
        })
    }

    pub fn add(&mut self, parent: UnitEntryId, tag: DwTag) -> UnitEntryId {
        self.unit.add(parent, tag)
    }

    pub fn set(&mut self, entry: UnitEntryId, name: DwAt, value: AttributeValue) {
        self.unit.get_mut(entry).set(name, value);
    }

    pub fn set_text(&mut self, entry: UnitEntryId, name: DwAt, text: &[u8]) {
        if !text.is_empty() {
            let text = self.strings.add(text);
            self.set(entry, name, AttributeValue::StringRef(text));
        }
    }

    pub fn set_number(&mut self, entry: UnitEntryId, name: DwAt, number: u64) {
        self.set(entry, name, AttributeValue::Udata(number));
    }

    pub fn set_flag(&mut self, entry: UnitEntryId, name: DwAt, is_set: bool) {
        if is_set {
            self.set(entry, name, AttributeValue::FlagPresent);
        }
    }

    pub fn set_reference(&mut self, entry: UnitEntryId, name: DwAt, node: Node<'a>) {
        if let Some(other) = self.entry(node) {
            self.set(entry, name, AttributeValue::UnitRef(other));
        }
    }

    /// Its name, and where the source declares it.
    pub fn set_origin(&mut self, entry: UnitEntryId, node: Node) {
        self.set_text(entry, gimli::DW_AT_name, node.text(Field::Name));
        self.set_text(entry, gimli::DW_AT_linkage_name, node.text(Field::LinkageName));
        if node.number(Field::Line) != 0 && node.node(Field::File).exists() {
            let file = self.file(node.node(Field::File));
            self.set(entry, gimli::DW_AT_decl_file, AttributeValue::FileIndex(Some(file)));
            self.set_number(entry, gimli::DW_AT_decl_line, node.number(Field::Line));
        }
    }
}
