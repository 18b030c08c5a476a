//! What a text holds outside the bodies of its functions.

use super::names::{Locals, NamedType, Names};
use super::outline::{Entity as Found, Kind, Outline, outline};
use super::parser::{Extras, Parser};
use super::scanner::{Name, Scanner};
use super::{Definition, Text, keywords, metadata};
use crate::attributes::{AttributeList, AttributeSet, checked_alignment};
use crate::constants::{ConstantId, Constants};
use crate::globals::{Declaration, Entity, Linkage, ModuleBuilder};
use crate::types::{self, Ty};
use backend_core::ids::{IdVec, Span};
use backend_core::ir::{self, AttributesId, ComdatId, Module, Symbol, SymbolId, TlsModel, Visibility};
use backend_core::{Result, bail};
use rustc_hash::FxHashMap;

pub fn read<'a>(bytes: &'a [u8], reading: crate::Reading) -> Result<(Module, Box<dyn ir::Bodies + 'a>)> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let text = Scanner::at(bytes, 0);
    let Outline { entities, metadata, flags } = outline(text)?;
    let (properties, entities) = entities.split_at(entities.partition_point(|entity| entity.kind == Kind::Property));
    let mut module = Module::default();
    for entity in properties {
        parse_whole(&mut text.clone(), entity, |text| property(text, &mut module))?;
    }
    if let Some(position) = flags {
        module.flags = metadata::module_flags(bytes, position, &metadata)?;
    }
    if crate::debug::is_present(&module.flags) {
        module.debug.nodes = super::debug::read_nodes(bytes, &metadata)?.into();
    }
    let mut reader = Reader {
        text,
        builder: ModuleBuilder::new(module, reading.default_layout)?,
        names: Names { metadata, ..Names::default() },
        constants: Constants::default(),
        labels: Locals::default(),
        comdats: FxHashMap::default(),
        contents: Vec::new(),
        definitions: IdVec::default(),
        parameters: Vec::new(),
    };
    for entity in entities {
        reader.enter_name(entity).map_err(|error| text.locate(error, entity.start))?;
    }
    for entity in entities.iter().filter(|entity| entity.kind != Kind::Ignored) {
        parse_whole(&mut text.clone(), entity, |text| {
            reader.text = *text;
            reader.entity(entity).map(|()| *text = reader.text)
        })?;
    }
    for entity in entities.iter().filter(|entity| reading.searches_bodies && entity.kind == Kind::Function) {
        reader.hold_foreign_labels(entity, bytes)?;
        reader.declare_intrinsics(entity, bytes)?;
    }
    let Reader { mut builder, names, constants, labels, contents, definitions, parameters, .. } = reader;
    for (symbol, value, position) in contents {
        builder.define(symbol, &constants, value).map_err(|error| text.locate(error, position))?;
    }
    let (module, globals) = builder.finish()?;
    let debug = module.debug.nodes.clone();
    Ok((module, Box::new(Text { debug, bytes, names, globals, definitions, parameters, labels: labels.mentions })))
}

fn parse_whole<'a>(
    text: &mut Scanner<'a>,
    entity: &Found,
    parse: impl FnOnce(&mut Scanner<'a>) -> Result<()>,
) -> Result<()> {
    text.position = entity.contents;
    parse(text).map_err(|error| text.locate(error, entity.start))?;
    if text.position == entity.end { Ok(()) } else { Err(text.expected("the end of the definition")) }
}

fn property(text: &mut Scanner, module: &mut Module) -> Result<()> {
    match (text.take_word(), text.take_word(), text.eat(b'=')) {
        (b"source_filename", b"", true) => module.source_name = text.string()?.into(),
        (b"target", b"triple", true) => module.triple = text.text()?,
        (b"target", b"datalayout", true) => module.data_layout = text.text()?,
        (b"module", b"asm", false) => {
            module.assembly += &text.text()?;
            if !module.assembly.is_empty() && !module.assembly.ends_with('\n') {
                module.assembly.push('\n');
            }
        }
        _ => bail!("expected `source_filename`, `target triple`, `target datalayout` or `module asm`"),
    }
    Ok(())
}

struct Reader<'a> {
    text: Scanner<'a>,
    builder: ModuleBuilder,
    names: Names<'a>,
    constants: Constants<'a>,
    labels: Locals<'a>,
    /// Whether each deduplicates, and its id once a symbol is in it.
    comdats: FxHashMap<Name<'a>, (bool, ComdatId)>,
    /// The constant that defines a symbol, and where the symbol is.
    contents: Vec<(SymbolId, ConstantId, usize)>,
    definitions: IdVec<SymbolId, Option<Definition>>,
    parameters: Vec<u32>,
}

impl<'a> Reader<'a> {
    fn parser(&mut self) -> Parser<'_, 'a> {
        let Reader { text, names, constants, labels: locals, builder, .. } = self;
        Parser { text, names, types: &mut builder.globals.types, constants, locals, depth: 0 }
    }

    fn hold_foreign_labels(&mut self, function: &Found<'a>, bytes: &'a [u8]) -> Result<()> {
        let user = function.name.as_ref().and_then(|name| self.names.symbols.get(name)).copied();
        for offset in memchr::memmem::find_iter(&bytes[function.start..function.end], "blockaddress") {
            let mut text = Scanner::at(bytes, function.start + offset);
            // The word may also be in a comment or a string.
            if let (_, true, Ok(owner), true, position, Ok(label)) =
                (text.take_word(), text.eat(b'('), text.name(b'@'), text.eat(b','), text.position, text.name(b'%'))
                && let Some(&owner) = self.names.symbols.get(&owner).filter(|&&owner| Some(owner) != user)
            {
                let label = self.labels.slot(label, position);
                self.names.foreign_labels.insert(position, label);
                self.builder.hold_label(owner, label)?;
            }
        }
        Ok(())
    }

    /// LLVM takes calls of intrinsics that are not declared. Each call states its own type.
    fn declare_intrinsics(&mut self, function: &Found<'a>, bytes: &'a [u8]) -> Result<()> {
        for offset in memchr::memmem::find_iter(&bytes[function.start..function.end], "@llvm.") {
            let Ok(name) = Scanner::at(bytes, function.start + offset).name(b'@') else { continue };
            if !self.names.symbols.contains_key(&name) {
                let (convention, attributes, list) =
                    (Default::default(), AttributesId::NONE, self.builder.globals.lists.len());
                self.builder.globals.lists.push(AttributeList::default());
                let ty =
                    self.builder.globals.types.compound(types::Kind::Function { is_variadic: false }, &[Ty::VOID])?;
                let entity = Entity::Function { convention, attributes, list, has_prefix: false };
                let symbol =
                    self.builder.declare(Declaration { entity, ty, symbol: Symbol::default(), ..blank(&name) })?;
                self.builder.globals.symbols[symbol].is_declared = false;
                self.names.symbols.insert(name, self.definitions.add(None));
            }
        }
        Ok(())
    }

    fn enter_name(&mut self, entity: &Found<'a>) -> Result<()> {
        let Some(name) = &entity.name else { return Ok(()) };
        let is_repeated = match entity.kind {
            Kind::Type => self
                .names
                .types
                .insert(name.clone(), NamedType { position: entity.contents, ty: Default::default() })
                .is_some(),
            Kind::Variable | Kind::Function | Kind::Alias | Kind::Indirect => {
                self.names.symbols.insert(name.clone(), self.definitions.add(None)).is_some()
            }
            _ => false,
        };
        if is_repeated {
            bail!("`{name}` is defined twice");
        }
        Ok(())
    }

    fn entity(&mut self, entity: &Found<'a>) -> Result<()> {
        match (entity.kind, &entity.name) {
            (Kind::Attributes, _) => {
                let (mut set, mut extras) = Default::default();
                let (_, (), number) = (self.text.take_word(), self.text.expect(b'#')?, self.text.number()?);
                self.text.expect(b'=').and_then(|()| self.text.expect(b'{'))?;
                self.parser().attributes(&mut set, Some(&mut extras))?;
                if !self.text.eat(b'}') {
                    return Err(self.text.expected("an attribute"));
                }
                let id = self.function_attributes(&set, extras);
                self.names.groups.insert(number, (set, id));
            }
            (Kind::Type, Some(name)) => {
                let ty = self.parser().type_definition()?;
                self.names.types[name].ty.get_or_init(|| ty);
            }
            (Kind::Comdat, Some(name)) => {
                self.text.expect_word(b"comdat")?;
                let kinds: [&[u8]; 5] = [b"nodeduplicate", b"any", b"exactmatch", b"largest", b"samesize"];
                let kind = self.text.keyword(|word| kinds.iter().position(|&kind| kind == word));
                let kind = kind.ok_or_else(|| self.text.expected("a kind of comdat"))?;
                self.comdats.insert(name.clone(), (kind > 0, ComdatId::NONE));
            }
            (Kind::Function, Some(name)) => self.function(name, entity)?,
            (_, Some(name)) => self.variable_or_alias(name, entity)?,
            (_, None) => bail!("a function needs a name"),
        }
        Ok(())
    }

    /// The words that any symbol may start with, and that a function has after its parameters.
    fn qualifiers(&mut self, declaration: &mut Declaration) -> Result<()> {
        let symbol = &mut declaration.symbol;
        loop {
            let before = self.text;
            match self.text.take_word() {
                b"dso_local" => symbol.is_dso_local = true,
                b"hidden" => symbol.visibility = Visibility::Hidden,
                b"protected" => symbol.visibility = Visibility::Protected,
                b"unnamed_addr" => symbol.is_address_insignificant = true,
                b"addrspace" => declaration.space = self.text.number_in_parentheses()?,
                b"thread_local" if self.text.eat(b'(') => {
                    symbol.thread_local = self.text.keyword(|word| match word {
                        b"localdynamic" => Some(TlsModel::LocalDynamic),
                        b"initialexec" => Some(TlsModel::InitialExec),
                        b"localexec" => Some(TlsModel::LocalExec),
                        _ => None,
                    });
                    if symbol.thread_local.is_none() || !self.text.eat(b')') {
                        return Err(self.text.expected("a thread-local model"));
                    }
                }
                b"thread_local" => symbol.thread_local = Some(TlsModel::GeneralDynamic),
                b"local_unnamed_addr" | b"dso_preemptable" | b"default" | b"dllimport" | b"dllexport" => {}
                b"externally_initialized" => {}
                word if let Some((linkage, is_external)) = keywords::linkage(word) => {
                    (declaration.linkage, symbol.is_defined) = (linkage, !is_external);
                }
                _ => {
                    self.text = before;
                    return Ok(());
                }
            }
        }
    }

    /// Parses one of the properties that end a symbol's definition, if one comes next.
    fn placement(&mut self, name: &Name<'a>, symbol: &mut Symbol) -> Result<bool> {
        let before = self.text;
        match self.text.take_word() {
            b"align" => symbol.alignment = checked_alignment(self.text.number()?)?,
            b"section" => symbol.section = self.builder.add_name(&self.text.string()?)?,
            b"partition" | b"code_model" | b"gc" => _ = self.text.string()?,
            b"no_sanitize_address" | b"no_sanitize_hwaddress" | b"sanitize_memtag" | b"sanitize_address_dyninit" => {}
            b"comdat" => {
                let mut name = name.clone();
                if self.text.eat(b'(') {
                    (name, ()) = (self.text.name(b'$')?, self.text.expect(b')')?);
                }
                let Some((deduplicates, id)) = self.comdats.get_mut(&name) else { bail!("`${name}` is never defined") };
                if id.is_none() {
                    *id = self.builder.add_comdat(name.text(), *deduplicates)?;
                }
                symbol.comdat = *id;
            }
            _ => {
                self.text = before;
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn declare(&mut self, declaration: Declaration, contents: Option<ConstantId>, position: usize) -> Result<SymbolId> {
        let symbol = self.builder.declare(declaration)?;
        self.contents.extend(contents.map(|value| (symbol, value, position)));
        Ok(symbol)
    }

    fn variable_or_alias(&mut self, name: &Name<'a>, entity: &Found) -> Result<()> {
        let mut declaration = blank(name);
        self.qualifiers(&mut declaration)?;
        let kind = self.text.keyword(|word| match word {
            b"global" | b"constant" => Some(Entity::Variable { is_constant: word == b"constant" }),
            b"alias" => Some(Entity::Alias),
            b"ifunc" => Some(Entity::Indirect),
            _ => None,
        });
        declaration.entity = kind.ok_or_else(|| self.text.expected("`global`, `constant`, `alias` or `ifunc`"))?;
        declaration.ty = self.parser().ty()?;
        let contents = match declaration.entity {
            Entity::Variable { .. } => {
                declaration.symbol.is_defined.then(|| self.parser().constant(declaration.ty)).transpose()?
            }
            _ => {
                self.text.expect(b',')?;
                declaration.symbol.is_defined = true;
                let ty = self.target_type()?;
                declaration.space = ty.space().into();
                Some(self.parser().constant(ty)?)
            }
        };
        let mut described = Vec::new();
        while self.text.eat(b',') {
            if self.text.peek() == b'!' {
                let mut node = self.text;
                if let (b"dbg", _) = metadata::attachment(&mut self.text, &self.names.metadata)? {
                    node.advance("!dbg".len());
                    described.extend(node.digits(1).map(|(number, _)| ir::debug::NodeId(number as u32)));
                }
            } else if !self.placement(name, &mut declaration.symbol)? {
                return Err(self.text.expected("a property of a variable"));
            }
        }
        self.parser().attributes(&mut AttributeSet::default(), None)?;
        let symbol = self.declare(declaration, contents, entity.start)?;
        self.builder.module.debug.globals.extend(described.into_iter().map(|node| (symbol, node)));
        Ok(())
    }

    /// The type of what an alias names. Before an expression it is left out, and is that of the first pointer in it.
    fn target_type(&mut self) -> Result<Ty> {
        let start = self.text;
        let word = self.text.take_word();
        let is_expression = word == b"getelementptr" || keywords::cast(word).is_some();
        let ty = if is_expression {
            super::constant::promises(&mut self.text);
            self.text.expect(b'(')?;
            match word {
                b"getelementptr" => self.text.skip_item().and_then(|()| self.text.expect(b','))?,
                _ => self.parser().typed_constant().and_then(|_| self.text.expect_word(b"to"))?,
            }
            let ty = self.parser().ty()?;
            self.text = start;
            ty
        } else {
            self.text = start;
            self.parser().ty()?
        };
        if ty.is_scalar_pointer() { Ok(ty) } else { Err(self.builder.globals.types.unexpected("a pointer", ty)) }
    }

    fn function(&mut self, name: &Name<'a>, entity: &Found) -> Result<()> {
        let (has_body, mut declaration) = (self.text.take_word() == b"define", blank(name));
        declaration.space = self.builder.globals.types.layout.program_space;
        while self.text.peek() == b'!' {
            metadata::attachment(&mut self.text, &self.names.metadata)?;
        }
        self.qualifiers(&mut declaration)?;
        declaration.symbol.is_defined = has_body;
        let (convention, mut list, first_parameter) =
            (self.parser().convention()?, AttributeList::default(), self.parameters.len());
        declaration.ty = self.signature(&mut list)?;
        self.qualifiers(&mut declaration)?;

        let mut attachments = None;
        let (mut set, mut extras, mut personality, mut has_prefix) =
            (AttributeSet::default(), Extras::default(), None, false);
        loop {
            self.parser().attributes(&mut set, Some(&mut extras))?;
            if self.text.eat_word(b"personality") {
                personality = Some(self.parser().typed_constant()?);
            } else if self.text.eat_word(b"prefix") || self.text.eat_word(b"prologue") {
                has_prefix = self.parser().typed_constant().map(|_| true)?;
            } else if has_body && self.text.peek() == b'!' {
                attachments.get_or_insert(self.text.position);
                metadata::attachment(&mut self.text, &self.names.metadata)?;
            } else if !self.placement(name, &mut declaration.symbol)? {
                break;
            }
        }
        list.set_function(&set);
        declaration.symbol.alignment = set.alignment;
        let attributes = self.function_attributes(&set, extras);
        declaration.entity =
            Entity::Function { convention, attributes, list: self.builder.globals.lists.len(), has_prefix };
        self.builder.globals.lists.push(list);
        let symbol = self.declare(declaration, personality, entity.start)?;
        if has_body {
            if self.text.peek() != b'{' {
                return Err(self.text.expected("`{`"));
            }
            let (parameters, start) = (Span::new(first_parameter, self.parameters.len()), self.text.position);
            self.definitions[symbol] = Some(Definition { parameters, attachments, start, end: entity.end });
            self.builder.set_weight(symbol, entity.end.saturating_sub(start));
            self.text.position = entity.end;
        }
        Ok(())
    }

    /// From the attributes of the result to the end of the parameters.
    fn signature(&mut self, list: &mut AttributeList) -> Result<Ty> {
        let (mut set, mut is_variadic) = (AttributeSet::default(), false);
        let mut positions = std::mem::take(&mut self.parameters);
        let mut parser = self.parser();
        parser.attributes(&mut set, None)?;
        list.set_result(&set);
        let mut members = vec![parser.ty()?];
        parser.text.name(b'@').and_then(|_| parser.text.expect(b'('))?;
        parser.list(b')', |parser| {
            is_variadic = parser.eat_ellipsis();
            if !is_variadic {
                let (ty, mut set) = (parser.ty()?, AttributeSet::default());
                parser.attributes(&mut set, None)?;
                list.set_param(members.len() as u32 - 1, &set);
                members.push(ty);
                positions.push(parser.text.position as u32);
                if parser.text.peek() == b'%' {
                    parser.text.name(b'%')?;
                }
            }
            Ok(())
        })?;
        self.parameters = positions;
        self.builder.globals.types.compound(types::Kind::Function { is_variadic }, &members)
    }

    /// Most functions have one group and nothing else, and share its row.
    fn function_attributes(&mut self, set: &AttributeSet, Extras { mut strings, groups }: Extras) -> AttributesId {
        let (all, own) = (&mut self.builder.module.attributes, set.function);
        match groups[..] {
            [group] if strings.is_empty() && all[group].flags.contains(own) => group,
            [] if strings.is_empty() && own.is_empty() => AttributesId::NONE,
            _ => {
                strings.extend(groups.iter().flat_map(|&group| all[group].strings.iter().cloned()));
                all.add(set.of_function(strings))
            }
        }
    }
}

fn blank<'n>(name: &'n Name) -> Declaration<'n> {
    let (linkage, symbol) = (Linkage::Plain(ir::Linkage::External), Symbol { is_defined: true, ..Symbol::default() });
    Declaration { name: name.text(), entity: Entity::Alias, ty: Ty::VOID, space: 0, linkage, symbol }
}
