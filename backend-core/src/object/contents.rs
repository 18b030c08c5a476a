//! The walk over everything that takes room in the file.

use super::sections::{Section, SectionId, Sections};
use super::{Body, Field, Writer};
use crate::debug::{DebugSection, write_dwarf};
use crate::emit::Name;
use crate::ir::{ComdatId, Constructor, Linkage, Module, SymbolId, SymbolKind, Variable};
use crate::target::Target;
use crate::{Options, Result, bail};
use std::collections::BTreeSet;

const DEFAULT_PRIORITY: u32 = 65535;

pub fn write<'a>(
    target: &'a Target,
    module: &'a Module,
    options: &'a Options,
    bodies: &[Body<'a>],
    writer: &mut impl Writer<'a>,
) -> Result<Sections<'a>> {
    // A section's flags must be known before it is first entered.
    let mut sections = Sections::new(module, options);
    let code: Vec<_> = bodies.iter().map(|(_, compiled)| sections.of_symbol(compiled.symbol)).collect();
    let variables = module.symbols.entries().filter_map(|(id, symbol)| match &symbol.kind {
        SymbolKind::Variable(variable) if symbol.is_defined && symbol.linkage != Linkage::Common => {
            Some((id, variable, sections.of_symbol(id)))
        }
        _ => None,
    });
    let variables: Vec<_> = variables.collect();

    let mut contents = Contents { target, module, sections, writer, pointers: BTreeSet::new() };
    for (&body, section) in bodies.iter().zip(code) {
        contents.function(body, section)?;
        contents.literals(body)?;
        contents.exceptions(body)?;
    }
    for (id, variable, section) in variables {
        contents.variable(id, variable, section)?;
    }
    contents.constructors(".init_array", &module.constructors)?;
    contents.constructors(".fini_array", &module.destructors)?;
    for symbol in std::mem::take(&mut contents.pointers) {
        contents.pointer(Section::named(b".data.rel.ro"), Some(Name::Pointer(symbol)), symbol)?;
    }
    if !module.debug.nodes.nodes.is_empty() {
        contents.debug_info(bodies)?;
    }
    Ok(contents.sections)
}

struct Contents<'a, 'w, W> {
    target: &'a Target,
    module: &'a Module,
    sections: Sections<'a>,
    writer: &'w mut W,
    /// The symbols that tables refer to by way of a word that holds their address.
    pointers: BTreeSet<SymbolId>,
}

impl<'a, W: Writer<'a>> Contents<'a, '_, W> {
    fn begin(&mut self, section: SectionId, alignment: u32) -> Result<()> {
        self.writer.enter(section, &self.sections.all[section]);
        self.writer.align(alignment.max(1))
    }

    fn function(&mut self, body: Body<'a>, section: SectionId) -> Result<()> {
        let (format, compiled) = (&self.target.object, body.1);
        let alignment = match self.module.symbols[compiled.symbol].alignment {
            0 => format.function_alignment,
            asked => asked.max(format.instruction_alignment),
        };
        self.begin(section, alignment.max(if compiled.tables.is_empty() { 1 } else { 4 }))?;
        self.writer.define(Name::Symbol(compiled.symbol), compiled.bytes.len() as u64);
        self.writer.function(body);
        Ok(())
    }

    fn literals(&mut self, (code, compiled): Body) -> Result<()> {
        for (index, literal) in code.literals[compiled.literals].iter().enumerate() {
            let bytes = &code.data[literal.bytes];
            let section = self.sections.add(Section::for_constant(bytes.len() as u64, literal.alignment));
            self.begin(section, literal.alignment)?;
            self.writer.define(Name::Literal(compiled.symbol, index as u32), bytes.len() as u64);
            self.writer.bytes(bytes);
        }
        Ok(())
    }

    fn exceptions(&mut self, (code, compiled): Body) -> Result<()> {
        if compiled.personality.is_none() {
            return Ok(());
        }
        self.pointers.insert(compiled.personality);
        let section = self.sections.of_exceptions(compiled.symbol);
        self.begin(section, 4)?;
        self.writer.define(Name::Exceptions(compiled.symbol), 0);
        self.writer.bytes(&code.data[compiled.actions]);
        for &symbol in &code.types[compiled.types] {
            if symbol.is_some() {
                self.pointers.insert(symbol);
                self.writer.field(Field::distance(Name::Pointer(symbol)));
            } else {
                self.writer.zeros(4)?;
            }
        }
        self.writer.bytes(&code.data[compiled.filters]);
        Ok(())
    }

    fn variable(&mut self, id: SymbolId, variable: &Variable, section: SectionId) -> Result<()> {
        self.begin(section, self.module.symbols[id].alignment)?;
        self.writer.define(Name::Symbol(id), variable.size);
        // Distinct variables have distinct addresses, even empty ones.
        let size = variable.size.max(self.module.symbols[id].section.is_empty().into());
        if self.sections.all[section].kind == object::elf::SHT_NOBITS {
            if !variable.references.is_empty() || variable.bytes.iter().any(|&byte| byte != 0) {
                bail!("`{}` is in a section without contents, but is not zero", self.module.display_name(id));
            }
            return self.writer.zeros(size);
        }
        let mut written = 0;
        for reference in &variable.references {
            self.plain(variable, written, reference.offset)?;
            let (target, minus) = (reference.target.into(), reference.minus.map(Name::from));
            self.writer.field(Field { bytes: reference.bytes, target, addend: reference.addend, minus });
            written = reference.offset + u64::from(reference.bytes);
        }
        self.plain(variable, written, size)
    }

    /// Writes a stretch of `variable` that refers to nothing.
    fn plain(&mut self, variable: &Variable, start: u64, end: u64) -> Result<()> {
        let known = |offset: u64| offset.min(variable.bytes.len() as u64) as usize;
        let bytes = &variable.bytes[known(start)..known(end)];
        self.writer.bytes(bytes);
        self.writer.zeros(end - start - bytes.len() as u64)
    }

    fn debug_info(&mut self, bodies: &[Body]) -> Result<()> {
        let functions = bodies.iter().flat_map(|(code, compiled)| {
            code.described[compiled.described].iter().map(|own| (compiled.symbol, compiled.bytes.len() as u32, own))
        });
        for DebugSection { name, bytes, fields } in write_dwarf(self.target, self.module, &Vec::from_iter(functions))? {
            let section = self.sections.add(Section::for_debug_info(name));
            self.begin(section, 1)?;
            self.writer.define(Name::Section(name), 0);
            let mut written = 0;
            for (offset, size, target, addend) in fields {
                self.writer.bytes(&bytes[written..offset]);
                self.writer.field(Field { bytes: size, target, addend, minus: None });
                written = offset + usize::from(size);
            }
            self.writer.bytes(&bytes[written..]);
        }
        Ok(())
    }

    fn constructors(&mut self, array: &'static str, entries: &[Constructor]) -> Result<()> {
        for entry in entries {
            let comdat = match self.module.symbols.get(entry.associated.index()) {
                Some(associated) if !associated.is_defined => continue,
                Some(associated) => associated.comdat,
                None => ComdatId::NONE,
            };
            let section = match entry.priority {
                DEFAULT_PRIORITY => Section::named(array.as_bytes()),
                priority => Section::named(format!("{array}.{priority}").into_bytes()),
            };
            self.pointer(Section { comdat, ..section }, None, entry.function)?;
        }
        Ok(())
    }

    fn pointer(&mut self, section: Section, name: Option<Name>, symbol: SymbolId) -> Result<()> {
        let field = Field::address(self.target, Name::Symbol(symbol));
        let section = self.sections.add(section);
        self.begin(section, field.bytes.into())?;
        if let Some(name) = name {
            self.writer.define(name, field.bytes.into());
        }
        self.writer.field(field);
        Ok(())
    }
}
