//! The module block.

use super::constants::{BLOCK_ADDRESS, ConstantReader};
use super::metadata::{Index, Metadata};
use super::stream::{BlockInfo, BlockSpan, Entry, Fields, Stream, at, numbered, too_short, unknown};
use super::{Bitcode, alignment, block, tables};
use crate::constants::{ConstantId, Constants, Form};
use crate::globals::{Declaration, Entity, Linkage, ModuleBuilder};
use crate::lower::scope_named;
use crate::types::Ty;
use backend_core::ids::{IdVec, Span};
use backend_core::ir::debug::{ModuleDebug, NodeId};
use backend_core::ir::{self, AttributesId, ComdatId, Convention, Module, Symbol, SymbolId, TlsModel, Visibility};
use backend_core::{Error, Result, bail};

const VERSION: u32 = 1;
const TRIPLE: u32 = 2;
const DATA_LAYOUT: u32 = 3;
const ASSEMBLY: u32 = 4;
const SECTION: u32 = 5;
const VARIABLE: u32 = 7;
const FUNCTION: u32 = 8;
const COMDAT: u32 = 12;
const ALIAS: u32 = 14;
const INDIRECT: u32 = 18;
const SOURCE_NAME: u32 = 16;

/// What one pass over the module finds. Types come before the data layout that sizes them, so nothing is decoded yet.
#[derive(Default)]
struct Outline {
    module: Module,
    info: BlockInfo,
    blocks: Vec<BlockSpan>,
    /// The code, place and `fields` of each section, comdat and symbol.
    records: Vec<(u32, usize, Span)>,
    fields: Vec<u64>,
}

/// Finds the module, and the table of names after it.
fn find_module(bytes: &[u8]) -> Result<(BlockSpan, &[u8])> {
    let (info, mut module) = (BlockInfo::default(), None);
    let mut top = Stream::new(bytes, BlockSpan::top(bytes), &info);
    while top.position() + 64 <= bytes.len() * 8 {
        let place = top.position();
        let Entry::Block = top.next_slowly().map_err(|error| at(error, place))? else { break };
        match (top.nested.id, module) {
            (block::MODULE, None) => module = Some(top.nested),
            (block::MODULE, Some(_)) => return Err(Error::unsupported("a file of several modules")),
            (block::STRINGS, Some(module)) => {
                let mut strings = Stream::new(bytes, top.nested, &info);
                strings.for_each(|_, _| Ok(()))?;
                return Ok((module, strings.blob));
            }
            _ => {}
        }
    }
    Err(at(Error::new("the bitcode is cut short or corrupt"), top.position()))
}

fn outline(bytes: &[u8], span: BlockSpan) -> Result<Outline> {
    let mut outline = Outline::default();
    let mut stream = Stream::new(bytes, span, &outline.info);
    loop {
        let place = stream.position();
        let entry = stream.next_slowly().map_err(|error| at(error, place))?;
        let fields = stream.fields();
        match entry {
            Entry::End => return Ok(outline),
            Entry::Block => {
                outline.info.learn(bytes, stream.nested).map_err(|error| at(error, place))?;
                outline.blocks.push(stream.nested);
            }
            Entry::Record(VERSION) if fields.0 != [2] => bail!("this bitcode is not from LLVM 15 to 22"),
            Entry::Record(TRIPLE) => outline.module.triple = fields.text(),
            Entry::Record(DATA_LAYOUT) => outline.module.data_layout = fields.text(),
            Entry::Record(ASSEMBLY) => outline.module.assembly = fields.text(),
            Entry::Record(SOURCE_NAME) => outline.module.source_name = fields.bytes().collect(),
            Entry::Record(code) => {
                outline.records.push((code, place, Span::push(&mut outline.fields, fields.0.iter().copied())));
            }
        }
    }
}

pub fn read<'a>(bytes: &'a [u8], reading: crate::Reading) -> Result<(Module, Bitcode<'a>)> {
    let (span, names) = find_module(bytes)?;
    let Outline { module, info, blocks, records, fields } = outline(bytes, span)?;
    let all = |id| blocks.iter().copied().filter(move |block| block.id == id);
    let stream = |id| all(id).next().map(|block| Stream::new(bytes, block, &info));

    let mut builder = ModuleBuilder::new(module, reading.default_layout)?;
    let types = stream(block::TYPES).map(|stream| tables::read_types(stream, &mut builder.globals.types));
    let types = types.transpose()?.unwrap_or_default();
    let groups = stream(block::ATTRIBUTE_GROUPS).map(|stream| tables::read_groups(stream, &types, &mut builder));
    let groups = groups.transpose()?.unwrap_or_default();
    let attributes =
        stream(block::ATTRIBUTE_LISTS).map(|stream| tables::read_lists(stream, &groups, &mut builder.globals.lists));
    let attributes = attributes.transpose()?.unwrap_or_else(|| vec![AttributesId::NONE]);

    let mut symbols = Symbols {
        builder,
        names,
        types: &types,
        attributes,
        sections: vec![Span::default()],
        contents: Vec::new(),
        with_bodies: Vec::new(),
    };
    for &(code, place, span) in &records {
        symbols.record(code, Fields(&fields[span]), place).map_err(|error| at(error, place))?;
    }
    let Symbols { mut builder, contents, with_bodies, .. } = symbols;

    let mut values = Constants::default();
    for (symbol, global) in builder.globals.symbols.entries() {
        values.add(global.pointer, Form::Symbol(symbol));
    }
    for block in all(block::CONSTANTS) {
        let reader =
            ConstantReader { table: &types, types: &builder.globals.types, symbols: builder.globals.symbols.len() };
        reader.read(&mut Stream::new(bytes, block, &info), &mut values)?;
    }
    for (symbol, value, place) in contents {
        builder.define(symbol, &values, value).map_err(|error| at(error, place))?;
    }

    let mut bodies = IdVec::default();
    bodies.reset(builder.globals.symbols.len(), None);
    if with_bodies.len() != all(block::FUNCTION).count() {
        return Err(at(Error::new("the functions and their bodies differ in number"), span.start));
    }
    for (symbol, body) in with_bodies.into_iter().zip(all(block::FUNCTION)) {
        builder.set_weight(symbol, (body.end - body.start) / 8);
        bodies[symbol] = Some(body);
        if reading.searches_bodies {
            hold_foreign_labels(&mut builder, symbol, Stream::new(bytes, body, &info), bytes, &info)?;
        }
    }

    let metadata = all(block::METADATA)
        .next()
        .map(|block| Index::new(bytes, block, &info).map_err(|error| at(error, block.start)));
    let metadata = metadata.transpose()?.unwrap_or_default();
    builder.module.flags = Metadata::new(&metadata).module_flags(&values).map_err(|error| at(error, span.start))?;
    let has_debug_info = crate::debug::is_present(&builder.module.flags);
    if has_debug_info {
        let (mut decoder, mut nodes) = (Metadata::new(&metadata), Default::default());
        decoder.read_nodes(decoder.module_ids(), &values, &mut nodes).map_err(|error| at(error, span.start))?;
        let described = metadata.described.iter().filter(|&&(symbol, _)| symbol < builder.module.symbols.len() as u64);
        let globals = described.map(|&(symbol, node)| (SymbolId(symbol as u32), NodeId(node as u32))).collect();
        builder.module.debug = ModuleDebug { nodes: nodes.into(), globals };
    }
    let bundle_tags = strings(stream(block::BUNDLE_TAGS))?;
    let scopes = strings(stream(block::SCOPES))?.iter().map(|name| scope_named(name)).collect();
    let has_kernels = builder.globals.symbols.iter().any(|symbol| symbol.convention.is_kernel());
    let metadata_kinds = strings(stream(block::METADATA_KINDS).filter(|_| has_kernels))?;
    let (module, globals) = builder.finish()?;
    Ok((
        module,
        Bitcode {
            bytes,
            info,
            globals,
            types,
            values,
            bodies,
            bundle_tags,
            scopes,
            metadata_kinds,
            metadata,
            has_debug_info,
        },
    ))
}

fn hold_foreign_labels(
    builder: &mut ModuleBuilder,
    user: SymbolId,
    mut body: Stream,
    bytes: &[u8],
    info: &BlockInfo,
) -> Result<()> {
    // Its constants follow the record that counts its blocks. A mistake here is reported when the body is read.
    if !matches!((body.next_slowly(), body.next_slowly(), body.nested.id), (Ok(_), Ok(Entry::Block), block::CONSTANTS))
    {
        return Ok(());
    }
    Stream::new(bytes, body.nested, info).for_each(|code, fields| match (code, fields.0) {
        (BLOCK_ADDRESS, &[_, function, label]) if function != user.0.into() => {
            builder.hold_label(SymbolId(function as u32), label as u32)
        }
        _ => Ok(()),
    })
}

fn strings(stream: Option<Stream>) -> Result<Vec<Vec<u8>>> {
    let mut strings = Vec::new();
    if let Some(mut stream) = stream {
        stream.for_each(|_, fields| {
            strings.push(fields.bytes().collect());
            Ok(())
        })?;
    }
    Ok(strings)
}

struct Symbols<'r> {
    builder: ModuleBuilder,
    names: &'r [u8],
    types: &'r [Ty],
    attributes: Vec<AttributesId>,
    /// The first stands for none.
    sections: Vec<Span>,
    /// The constant that defines a symbol, and the symbol's place.
    contents: Vec<(SymbolId, ConstantId, usize)>,
    with_bodies: Vec<SymbolId>,
}

impl<'r> Symbols<'r> {
    fn record(&mut self, code: u32, mut fields: Fields, place: usize) -> Result<()> {
        match code {
            SECTION => self.sections.push(self.builder.add_name(&fields.bytes().collect::<Vec<_>>())?),
            COMDAT => {
                const NO_DUPLICATES: u64 = 4;
                let name = self.name(&mut fields)?;
                self.builder.add_comdat(name, fields.next()? != NO_DUPLICATES)?;
            }
            VARIABLE | FUNCTION | ALIAS | INDIRECT => {
                let (declaration, contents) = self.declaration(code, fields)?;
                let has_body = code == FUNCTION && declaration.symbol.is_defined;
                let symbol = self.builder.declare(declaration)?;
                self.with_bodies.extend(has_body.then_some(symbol));
                self.contents.extend(contents.map(|value| (symbol, ConstantId(value as u32), place)));
            }
            _ => {}
        }
        Ok(())
    }

    fn name(&self, fields: &mut Fields) -> Result<&'r [u8]> {
        let [offset, length] = fields.take()?;
        let name = self.names.get(offset as usize..).and_then(|rest| rest.get(..length as usize));
        name.ok_or_else(|| Error::new("a name lies outside the table of names"))
    }

    /// Also returns the value that defines it.
    fn declaration(&self, code: u32, mut fields: Fields) -> Result<(Declaration<'r>, Option<u64>)> {
        let name = self.name(&mut fields)?;
        if fields.0.len() < 4 {
            return Err(too_short());
        }
        let field = |index| fields.or_zero(index);
        // `positions` says which fields hold the properties that are taken from it below.
        const NONE: usize = usize::MAX;
        let (entity, space, is_defined, contents, positions) = match code {
            VARIABLE if field(1) & 2 == 0 => return Err(crate::types::typed_pointers()),
            VARIABLE => {
                let entity = Entity::Variable { is_constant: field(1) & 1 != 0 };
                (entity, field(1) >> 2, field(2) != 0, field(2).checked_sub(1), [4, 5, 6, 7, 8, 11, 13])
            }
            FUNCTION => {
                let entity = Entity::Function {
                    convention: Convention(field(1) as u16),
                    attributes: *numbered(&self.attributes, field(4), "attribute list")?,
                    list: field(4) as usize,
                    has_prefix: field(10) != 0 || field(13) != 0,
                };
                (entity, field(16), field(2) == 0, field(14).checked_sub(1), [5, 6, 7, NONE, 9, 12, 15])
            }
            ALIAS => (Entity::Alias, field(1), true, Some(field(2)), [NONE, NONE, 4, 6, 7, NONE, 8]),
            _ => (Entity::Indirect, field(1), true, Some(field(2)), [NONE, NONE, 4, NONE, NONE, NONE, 5]),
        };
        let [align, section, visibility, model, unnamed, comdat, dso_local] = positions.map(field);
        if comdat > self.builder.module.comdats.len() as u64 {
            return Err(unknown("comdat", comdat));
        }
        use {TlsModel::*, Visibility::*};
        let models = [None, Some(GeneralDynamic), Some(LocalDynamic), Some(InitialExec), Some(LocalExec)];
        let symbol = Symbol {
            is_defined,
            visibility: *numbered(&[Default, Hidden, Protected], visibility, "visibility")?,
            is_dso_local: dso_local != 0,
            is_address_insignificant: unnamed == 1,
            thread_local: *numbered(&models, model, "thread-local model")?,
            alignment: alignment(align)?,
            section: *numbered(&self.sections, section, "section")?,
            comdat: ComdatId((comdat as u32).wrapping_sub(1)),
            ..Symbol::default()
        };
        let (ty, linkage) = (*numbered(self.types, field(0), "type")?, linkage(field(3))?);
        Ok((Declaration { name, entity, ty, space, linkage, symbol }, contents))
    }
}

fn linkage(field: u64) -> Result<Linkage> {
    Ok(match field {
        0 => Linkage::Plain(ir::Linkage::External),
        2 => Linkage::Appending,
        3 => Linkage::Plain(ir::Linkage::Internal),
        7 | 16..=19 => Linkage::Plain(ir::Linkage::Weak),
        8 => Linkage::Plain(ir::Linkage::Common),
        9 => Linkage::Plain(ir::Linkage::Private),
        12 => Linkage::AvailableExternally,
        _ => return Err(unknown("linkage", field)),
    })
}
