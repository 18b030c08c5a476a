//! A module's symbols.

use super::function::{Buffers, FunctionBuilder};
use super::lines::SourceFile;
use super::{Data, Signature};
use crate::ids::{IdVec, Span};
use crate::ir::{
    self, Attributes, Bodies, BodyReader, CallFlags, Function, FunctionHeader, Linkage, Symbol, SymbolId, SymbolKind,
    Type,
};
use crate::target::Target;
use crate::{Error, Result, bail};
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

/// Functions and data that are compiled together. What it declares and never defines is left to the linker.
pub struct Module {
    pub(super) ir: ir::Module,
    pub(super) pointer: Type,
    /// For a function, its signature and its place in `bodies`.
    pub(super) functions: IdVec<SymbolId, Option<(Signature, u32)>>,
    /// The first `defined` are in use. The others keep their memory.
    pub(super) bodies: Vec<Function>,
    pub(super) defined: usize,
    pub(super) source: Option<SourceFile>,
    pub(super) buffers: Buffers,
    by_name: HashTable<SymbolId>,
}

impl Module {
    /// An empty module for `target`.
    pub fn new(target: &Target) -> Self {
        Module {
            ir: ir::Module { triple: target.name.into(), ..ir::Module::default() },
            pointer: target.pointer(),
            functions: IdVec::default(),
            bodies: Vec::new(),
            defined: 0,
            source: None,
            buffers: Buffers::default(),
            by_name: HashTable::new(),
        }
    }

    /// Empties it and keeps its memory, which is faster than making another. Its symbols' ids mean nothing afterwards.
    pub fn clear(&mut self) {
        self.ir.symbols.clear();
        self.ir.names.clear();
        self.ir.attributes.clear();
        if self.source.take().is_some() {
            self.ir.debug = Default::default();
        }
        self.functions.clear();
        self.by_name.clear();
        self.defined = 0;
    }

    /// The type of an address.
    pub fn pointer(&self) -> Type {
        self.pointer
    }

    /// The function or data of this name.
    pub fn find(&self, name: &str) -> Option<SymbolId> {
        self.by_name.find(FxBuildHasher.hash_one(name.as_bytes()), |&id| self.ir.name(id) == name.as_bytes()).copied()
    }

    /// Declares a function, to call it or to [`define`](Self::define) it. Declaring it again in the same way gives the
    /// same id.
    pub fn declare_function(&mut self, name: &str, signature: Signature) -> Result<SymbolId> {
        if signature.has_void() {
            bail!("`{name}` has a parameter or a result of type void");
        }
        let is_variadic = signature.flags.contains(CallFlags::VARIADIC);
        let header = FunctionHeader { convention: signature.convention, is_variadic, ..FunctionHeader::default() };
        self.declare(name, SymbolKind::Function(header), Some(signature))
    }

    /// Declares a global variable, to take its address or to [`define_data`](Self::define_data) it.
    pub fn declare_data(&mut self, name: &str) -> Result<SymbolId> {
        self.declare(name, SymbolKind::Variable(ir::Variable::default()), None)
    }

    fn declare(&mut self, name: &str, kind: SymbolKind, signature: Option<Signature>) -> Result<SymbolId> {
        if name.is_empty() {
            bail!("a declaration needs a name");
        }
        if let Some(known) = self.find(name) {
            if self.functions[known].as_ref().map(|own| &own.0) != signature.as_ref() {
                bail!("`{name}` is already declared in another way");
            }
            return Ok(known);
        }
        self.functions.push(signature.map(|signature| (signature, 0)));
        let name = Span::push(&mut self.ir.names, name.bytes());
        let id = self.ir.symbols.add(Symbol { name, kind, ..Symbol::default() });
        let hash = |&id: &SymbolId| FxBuildHasher.hash_one(self.ir.name(id));
        self.by_name.insert_unique(hash(&id), id, hash);
        Ok(id)
    }

    pub(super) fn symbol(&mut self, id: SymbolId) -> Result<&mut Symbol> {
        self.ir.symbols.get_mut(id.index()).ok_or_else(|| Error::new(format_args!("{id} is not of this module")))
    }

    /// Starts the body of a function that was declared.
    pub fn define(&mut self, function: SymbolId) -> Result<FunctionBuilder<'_>> {
        if self.symbol(function)?.is_defined || self.functions[function].is_none() {
            bail!("`{}` is data, or is defined already", self.ir.display_name(function));
        }
        Ok(FunctionBuilder::new(self, function))
    }

    /// Gives its contents to a global variable that was declared.
    pub fn define_data(&mut self, variable: SymbolId, data: Data) -> Result<()> {
        if self.symbol(variable)?.is_defined || self.functions[variable].is_some() {
            bail!("`{}` is a function, or is defined already", self.ir.display_name(variable));
        }
        data.addresses.iter().try_for_each(|&(_, symbol)| self.symbol(symbol).map(drop))?;
        let alignment = data.alignment;
        let contents = data
            .into_variable(self.pointer.bytes() as u8)
            .map_err(|error| Error::new(format_args!("in `{}`: {error}", self.ir.display_name(variable))))?;
        let symbol = &mut self.ir.symbols[variable];
        (symbol.kind, symbol.alignment, symbol.is_defined) = (SymbolKind::Variable(contents), alignment, true);
        Ok(())
    }

    /// Adds data that has no name, such as a string.
    pub fn add_data(&mut self, data: Data) -> Result<SymbolId> {
        self.functions.push(None);
        let kind = SymbolKind::Variable(ir::Variable::default());
        let id = self.ir.symbols.add(Symbol { kind, linkage: Linkage::Private, ..Symbol::default() });
        self.define_data(id, data).map(|()| id)
    }

    /// Says whether other modules see a symbol. By default they do.
    pub fn set_linkage(&mut self, symbol: SymbolId, linkage: Linkage) -> Result<()> {
        if linkage == Linkage::Common {
            bail!("`Common` linkage is only for LLVM IR; use `Weak`");
        }
        self.symbol(symbol).map(|symbol| symbol.linkage = linkage)
    }

    /// Gives a function one of LLVM's string attributes, such as `target-features`.
    pub fn set_attribute(&mut self, function: SymbolId, key: &str, value: &str) -> Result<()> {
        self.symbol(function)?;
        let SymbolKind::Function(header) = &mut self.ir.symbols[function].kind else {
            bail!("`{}` is not a function", self.ir.display_name(function));
        };
        if header.attributes.is_none() {
            header.attributes = self.ir.attributes.add(Attributes::default());
        }
        self.ir.attributes[header.attributes].strings.insert(0, (key.into(), value.into()));
        Ok(())
    }

    /// Names the file that [`FunctionBuilder::at`] refers to from now on. The module gets a DWARF line table.
    pub fn set_source_file(&mut self, path: &str) {
        self.source = Some(SourceFile::new(&mut self.ir, path));
    }

    /// Its symbols and data, as the compiler reads them.
    pub fn ir(&self) -> &ir::Module {
        &self.ir
    }
}

impl Bodies for Module {
    fn reader(&self) -> Box<dyn BodyReader + '_> {
        Box::new(self)
    }
}

impl BodyReader for &Module {
    fn read(&mut self, symbol: SymbolId, function: &mut Function) -> Result<()> {
        let (_, place) = self.functions[symbol].as_ref().expect("only a function has a body");
        function.copy_plain(&self.bodies[*place as usize]);
        Ok(())
    }
}
