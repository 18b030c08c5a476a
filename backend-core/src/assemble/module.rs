//! Module-level assembly. Each section of it becomes a private function or variable of the module, and each label that
//! others can see becomes an alias into that.

use super::directives::value_bytes;
use super::expression::Term;
use super::statements::{self, Statement, unquoted};
use super::{Assembler, Chunk, Position, Surroundings, emit_bytes, in_statement};
use crate::ids::Span;
use crate::ir::{
    Address, Attributes, FunctionFlags, FunctionHeader, Linkage, Module, Reference, Symbol, SymbolId, SymbolKind,
    Variable, Visibility,
};
use crate::machine::{Block, BlockData, FrameFlags, Function, Kind, Operand};
use crate::target::{Opcode, Target};
use crate::{Result, bail};
use std::collections::{BTreeMap, HashMap};

struct Section {
    name: String,
    flags: String,
    symbol: SymbolId,
    alignment: u32,
    size: i64,
    contents: Function,
    references: Vec<Reference>,
}

/// What directives say of a name.
#[derive(Clone, Copy, Default)]
struct Declaration {
    linkage: Option<Linkage>,
    visibility: Option<Visibility>,
    is_function: bool,
    size: u64,
}

struct InModule {
    module: Module,
    by_name: HashMap<Vec<u8>, SymbolId>,
    /// The symbol of each chunk.
    chunks: Vec<SymbolId>,
}

impl InModule {
    fn named(&mut self, name: &str) -> SymbolId {
        *self.by_name.entry(name.into()).or_insert_with(|| {
            let name = Span::push(&mut self.module.names, name.bytes());
            self.module.symbols.add(Symbol { name, ..Symbol::default() })
        })
    }
}

impl Surroundings for InModule {
    fn symbol(&mut self, name: &str, _: &mut Function) -> Operand {
        Operand::new(Kind::Symbol, self.named(name).0, 0)
    }

    fn operand(&self, _: usize) -> Option<Operand> {
        None
    }

    fn address_of(&self, position: Position) -> Option<Operand> {
        Some(Operand::new(Kind::Symbol, self.chunks[position.chunk.0].0, position.offset))
    }
}

/// The module with what its assembly defines, and the code of that.
pub fn assemble_module(target: &Target, module: &Module) -> Result<(Module, Vec<Function>)> {
    let statements = statements::parse(&module.assembly, target)?;
    let mut module = Module { assembly: String::new(), ..module.clone() };
    let (mut sections, placed) = find_sections(&mut module, &statements)?;
    let visible = module.symbols.ids().filter(|&id| module.symbols[id].linkage != Linkage::Private);
    let by_name = visible.map(|id| (module.name(id).to_vec(), id)).collect();
    let mut surroundings =
        InModule { by_name, chunks: sections.iter().map(|section| section.symbol).collect(), module };
    let mut assembler = Assembler::new(target, &mut surroundings, &statements);
    let mut declarations = BTreeMap::new();
    for is_final in [false, true] {
        assembler.start_pass(is_final);
        for section in &mut sections {
            section.contents.reset(section.symbol);
            (section.size, section.references) = (0, Vec::new());
        }
        for &(number, chunk) in &placed {
            let (statement, section) = (&statements[number], &mut sections[chunk.0]);
            (assembler.statement, assembler.here) = (number, Position { chunk, offset: section.size });
            run(&mut assembler, statement, section, &mut declarations)
                .map_err(|error| in_statement(statement, error))?;
            section.size = assembler.here.offset;
        }
    }
    let defined: BTreeMap<_, _> =
        assembler.names.into_iter().filter_map(|(name, all)| Some((name, all.last()?.1))).collect();
    for name in defined.keys().filter(|name| surroundings.by_name.contains_key(name.as_bytes())) {
        declarations.entry(name.clone()).or_default();
    }
    for (name, declaration) in declarations {
        declare(&mut surroundings, &name, declaration, defined.get(&name).copied())?;
    }
    let mut module = surroundings.module;
    let code = sections.into_iter().filter_map(|section| finish(&mut module, section)).collect();
    Ok((module, code))
}

/// Statements, by number, and where each goes.
type Placed = Vec<(usize, Chunk)>;

/// Follows the directives that switch sections, and gives the chunk of each other statement.
fn find_sections(module: &mut Module, statements: &[Statement]) -> Result<(Vec<Section>, Placed)> {
    let mut sections: Vec<Section> = Vec::new();
    let (mut current, mut previous, mut stack, mut placed) = ((".text", ""), (".text", ""), Vec::new(), Vec::new());
    for (number, statement) in statements.iter().enumerate() {
        let (directive, arguments) = if let Statement::Directive(name, arguments) = statement {
            (&name[..], &arguments[..])
        } else {
            ("", &[][..])
        };
        match (directive, arguments) {
            (".text" | ".data" | ".bss", []) => (current, previous) = ((directive, ""), current),
            (".section" | ".pushsection", [name, rest @ ..]) => {
                let flags = rest.first().map_or("", |flags| unquoted(flags));
                if flags.contains(['G', 'T', 'o']) {
                    return Err(in_statement(statement, crate::Error::new("its flags are not supported")));
                }
                stack.extend((directive == ".pushsection").then_some((current, previous)));
                (current, previous) = ((unquoted(name), flags), current);
            }
            (".popsection", []) if !stack.is_empty() => (current, previous) = stack.remove(stack.len() - 1),
            (".previous", []) => (current, previous) = (previous, current),
            _ => {
                let index = sections.iter().position(|section| section.name == current.0).unwrap_or(sections.len());
                if index == sections.len() {
                    let symbol = module.symbols.add(Symbol {
                        linkage: Linkage::Private,
                        is_dso_local: true,
                        ..Symbol::default()
                    });
                    let (name, flags, (contents, references)) =
                        (current.0.to_owned(), current.1.to_owned(), Default::default());
                    sections.push(Section { name, flags, symbol, alignment: 1, size: 0, contents, references });
                }
                placed.push((number, Chunk(index)));
            }
        }
    }
    Ok((sections, placed))
}

impl Section {
    fn is_code(&self) -> bool {
        self.flags.contains('x') || self.name == ".text" || self.name.starts_with(".text.")
    }

    fn is_writable(&self) -> bool {
        self.flags.contains('w')
            || [".data", ".bss", ".init_array", ".fini_array"].iter().any(|own| self.name.starts_with(own))
    }
}

fn run(
    assembler: &mut Assembler,
    statement: &Statement,
    section: &mut Section,
    declarations: &mut BTreeMap<String, Declaration>,
) -> Result<()> {
    let Statement::Directive(name, arguments) = statement else {
        if matches!(statement, Statement::Instruction(_)) && !section.is_code() {
            bail!("it is not in a section of code");
        }
        return assembler.run(statement, &mut section.contents).map(drop);
    };
    if let Some(bytes) = value_bytes(name).filter(|_| !section.is_code()) {
        return arguments.iter().try_for_each(|argument| data_field(assembler, argument, bytes, section));
    }
    if let Some(alignment) = assembler.alignment(name, arguments, &mut section.contents)? {
        return align(assembler, alignment, section);
    }
    let mut declare = |change: &dyn Fn(&mut Declaration), names: &[String]| {
        names.iter().for_each(|name| change(declarations.entry(unquoted(name).to_owned()).or_default()));
    };
    match (&name[..], &arguments[..]) {
        (".globl" | ".global", names) => declare(&|own| own.linkage = own.linkage.or(Some(Linkage::External)), names),
        (".weak", names) => declare(&|own| own.linkage = Some(Linkage::Weak), names),
        (".hidden", names) => declare(&|own| own.visibility = Some(Visibility::Hidden), names),
        (".protected", names) => declare(&|own| own.visibility = Some(Visibility::Protected), names),
        (".type", [_, kind])
            if matches!(kind.trim_start_matches(['@', '%']), "function" | "object" | "STT_FUNC" | "STT_OBJECT") =>
        {
            declare(&|own| own.is_function = kind.to_ascii_lowercase().contains("func"), &arguments[..1])
        }
        (".size", [_, size]) => {
            if let Term::Number(size) = assembler.whole_expression(size, &mut section.contents)? {
                declare(&|own| own.size = size as u64, &arguments[..1]);
            }
        }
        _ if assembler.run(statement, &mut section.contents)? => {}
        _ => bail!("this directive is not supported"),
    }
    Ok(())
}

fn data_field(assembler: &mut Assembler, text: &str, bytes: usize, section: &mut Section) -> Result<()> {
    let term = assembler.whole_expression(text, &mut section.contents)?;
    if let Some(address) = assembler.for_linker(term).filter(|address| address.kind == Kind::Symbol) {
        let (offset, target) = (assembler.here.offset as u64, Address::Symbol(address.symbol()));
        section.references.push(Reference { offset, bytes: bytes as u8, target, addend: address.value, minus: None });
    }
    let number = if let Term::Number(number) = term { number } else { 0 };
    emit_bytes(&mut section.contents, &number.to_le_bytes()[..bytes]);
    assembler.here.offset += bytes as i64;
    Ok(())
}

/// Code is padded with instructions that do nothing, as it may run on through them.
fn align(assembler: &mut Assembler, alignment: u32, section: &mut Section) -> Result<()> {
    section.alignment = section.alignment.max(alignment);
    while assembler.here.offset % i64::from(alignment) != 0 {
        if section.is_code() && assembler.here.offset % i64::from(assembler.target.object.instruction_alignment) == 0 {
            let start = section.contents.insts.len();
            (assembler.target.sequences.nop)(&mut section.contents, &[]);
            assembler.advance(&mut section.contents, start)?;
        } else {
            emit_bytes(&mut section.contents, &[0]);
            assembler.here.offset += 1;
        }
    }
    Ok(())
}

fn declare(surroundings: &mut InModule, name: &str, declaration: Declaration, definition: Option<Term>) -> Result<()> {
    let place = match definition {
        Some(Term::Place(place)) => surroundings.address_of(place),
        Some(Term::Outside(other)) if surroundings.module.symbols[other.symbol()].is_defined => Some(other),
        Some(_) => bail!("the assembly sets `{name}` to something that is no address in this module"),
        None => None,
    };
    let id = surroundings.named(name);
    let symbol = &mut surroundings.module.symbols[id];
    if let Some(place) = place {
        if std::mem::replace(&mut symbol.is_defined, true) {
            bail!("`{name}` is defined both by the module and by its assembly");
        }
        let Declaration { size, is_function, .. } = declaration;
        symbol.kind = SymbolKind::Alias { target: place.symbol(), offset: place.value, size, is_function };
        symbol.linkage = Linkage::Internal;
    }
    symbol.is_retained |= !symbol.is_defined;
    symbol.linkage = declaration.linkage.unwrap_or(symbol.linkage);
    symbol.visibility = declaration.visibility.unwrap_or(symbol.visibility);
    Ok(())
}

/// Defines the section's symbol, and gives its code if it has any.
fn finish(module: &mut Module, section: Section) -> Option<Function> {
    let is_used = |symbol: &Symbol| matches!(symbol.kind, SymbolKind::Alias { target, .. } if target == section.symbol);
    if section.size == 0 && !module.symbols.iter().any(is_used) {
        return None;
    }
    let (is_code, is_constant, mut function) = (section.is_code(), !section.is_writable(), section.contents);
    let kind = if is_code {
        let attributes = module.attributes.add(Attributes { flags: FunctionFlags::NO_UNWIND, strings: Vec::new() });
        SymbolKind::Function(FunctionHeader { attributes, ..FunctionHeader::default() })
    } else {
        let bytes = function.insts.iter().map(|&inst| function.operands_of(inst)[0].value as u8).collect();
        SymbolKind::Variable(Variable {
            size: section.size as u64,
            is_constant,
            bytes,
            references: section.references,
            character_bytes: 0,
        })
    };
    let name = Span::push(&mut module.names, section.name.bytes());
    let symbol = &mut module.symbols[section.symbol];
    *symbol = Symbol { kind, is_defined: true, alignment: section.alignment, section: name, ..symbol.clone() };
    function.emit(Opcode::UNREACHABLE, &[]);
    function.blocks.push(BlockData::default());
    function.set_body(Block::ENTRY, 0);
    function.layout.push(Block::ENTRY);
    (function.is_assigned, function.frame.flags) = (true, FrameFlags::LAID_OUT);
    function.convention = crate::target::ConventionId(0);
    is_code.then_some(function)
}
