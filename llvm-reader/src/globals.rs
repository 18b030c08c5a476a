//! Builds the module from what a front end finds outside function bodies.

use crate::attributes::AttributeList;
use crate::constants::{Budget, ConstantId, Constants, Form};
use crate::data::{Evaluator, Labels};
use crate::intrinsics::Intrinsic;
use crate::layout::Layout;
use crate::limits;
use crate::types::{Kind, Ty, Types};
use backend_core::ids::{IdVec, Span};
use backend_core::ir::{self, Address, AttributesId, Convention, Module, Symbol, SymbolId, SymbolKind};
use backend_core::{Error, Result, bail};

/// LLVM's linkages, as far as they differ for us.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Linkage {
    Plain(ir::Linkage),
    AvailableExternally,
    Appending,
}

#[derive(Clone, Copy)]
pub enum Entity {
    Variable { is_constant: bool },
    Function { convention: Convention, attributes: AttributesId, list: usize, has_prefix: bool },
    Alias,
    Indirect,
}

pub struct Declaration<'a> {
    pub name: &'a [u8],
    pub entity: Entity,
    /// Of what is at its address.
    pub ty: Ty,
    pub space: u64,
    pub linkage: Linkage,
    /// The fields that need no translation. `is_defined` says whether it has contents.
    pub symbol: Symbol,
}

/// What bodies need to know of a symbol.
pub struct Global {
    pub ty: Ty,
    pub pointer: Ty,
    pub name: Span,
    pub is_thread_local: bool,
    pub convention: Convention,
    /// Which of the attribute `lists` it has.
    pub list: usize,
    pub intrinsic: Option<Intrinsic>,
    /// False for an intrinsic that is only called, with whatever type each call states.
    pub is_declared: bool,
    pub has_prefix: bool,
    pub has_personality: bool,
}

/// What the bodies of a module share.
pub struct Globals {
    pub types: Types,
    pub symbols: IdVec<SymbolId, Global>,
    /// The first is empty.
    pub lists: Vec<AttributeList>,
    pub labels: Labels,
    names: Vec<u8>,
}

impl Globals {
    pub fn name(&self, symbol: SymbolId) -> String {
        match self.symbols.get(symbol.index()).map(|global| &self.names[global.name]) {
            None | Some([]) => symbol.to_string(),
            Some(name) => String::from_utf8_lossy(name).into(),
        }
    }
}

pub struct ModuleBuilder {
    pub module: Module,
    pub globals: Globals,
    budget: Budget,
}

impl ModuleBuilder {
    /// Starts from a module that has its triple and any data layout.
    pub fn new(module: Module, default_layout: crate::DefaultLayout) -> Result<Self> {
        let layout = if module.data_layout.is_empty() { default_layout(&module.triple) } else { &module.data_layout };
        let globals = Globals {
            types: Types::new(Layout::parse(layout)?),
            symbols: IdVec::default(),
            lists: vec![AttributeList::default()],
            labels: Labels::default(),
            names: Vec::new(),
        };
        Ok(ModuleBuilder { module, globals, budget: Budget::new(limits::DATA_PARTS) })
    }

    pub fn add_name(&mut self, name: &[u8]) -> Result<Span> {
        if memchr::memchr(0, name).is_some() {
            bail!("a name holds a zero byte");
        }
        if self.module.names.len() + name.len() > limits::INPUT_BYTES {
            bail!("the names are longer than {} bytes in all", limits::INPUT_BYTES);
        }
        Ok(Span::push(&mut self.module.names, name.strip_prefix(b"\x01").unwrap_or(name).iter().copied()))
    }

    pub fn add_comdat(&mut self, name: &[u8], deduplicates: bool) -> Result<ir::ComdatId> {
        let name = self.add_name(name)?;
        Ok(self.module.comdats.add(ir::Comdat { name, deduplicates }))
    }

    pub fn declare(&mut self, declaration: Declaration) -> Result<SymbolId> {
        let Declaration { name, entity, ty, space, linkage, mut symbol } = declaration;
        symbol.name = self.add_name(name)?;
        let types = &self.globals.types;
        let mut global = Global {
            ty,
            pointer: types.pointer(space)?,
            name: symbol.name,
            is_thread_local: symbol.thread_local.is_some(),
            convention: Convention::C,
            list: 0,
            intrinsic: None,
            is_declared: true,
            has_prefix: false,
            has_personality: false,
        };
        let is_reserved = name.starts_with(b"llvm.");
        match linkage {
            Linkage::Plain(linkage) => symbol.linkage = linkage,
            Linkage::AvailableExternally => symbol.is_defined = false,
            Linkage::Appending if is_reserved => {}
            Linkage::Appending => return Err(Error::unsupported("a variable with `appending` linkage")),
        }
        let is_local = matches!(symbol.linkage, ir::Linkage::Internal | ir::Linkage::Private);
        if !symbol.is_defined && (is_local || symbol.linkage == ir::Linkage::Common) {
            bail!("`{}` has a linkage that needs a definition", String::from_utf8_lossy(name));
        }
        let may_be_missing = symbol.linkage == ir::Linkage::Weak && !symbol.is_defined;
        symbol.is_dso_local |= is_local || symbol.visibility != ir::Visibility::Default && !may_be_missing;
        symbol.is_defined &= !is_reserved && &self.module.names[symbol.section] != b"llvm.metadata";
        symbol.address_space = global.pointer.space();
        symbol.kind = match entity {
            Entity::Variable { is_constant } => {
                let extent = types.extent(ty);
                let (size, natural) = if symbol.is_defined { extent? } else { extent.unwrap_or((0, 1)) };
                if symbol.alignment == 0 {
                    // As LLVM does, so that wide loads of a large variable are aligned.
                    let is_large = symbol.is_defined && size > 16 && symbol.section.is_empty();
                    symbol.alignment = natural.clamp(if is_large { 16 } else { 1 }, limits::ALIGNMENT) as u32;
                }
                SymbolKind::Variable(ir::Variable { size, is_constant, ..Default::default() })
            }
            Entity::Function { convention, attributes, list, has_prefix } => {
                let (_, _, is_variadic) = types.signature(ty)?;
                (global.convention, global.list, global.has_prefix) = (convention, list, has_prefix);
                global.intrinsic = name.strip_prefix(b"llvm.").map(Intrinsic::named);
                SymbolKind::Function(ir::FunctionHeader { convention, is_variadic, attributes, ..Default::default() })
            }
            Entity::Alias => {
                let is_function = matches!(types.parts(ty), Some((Kind::Function { .. }, _)));
                SymbolKind::Alias { target: SymbolId::NONE, offset: 0, size: types.size(ty).unwrap_or(0), is_function }
            }
            Entity::Indirect => SymbolKind::Indirect { resolver: SymbolId::NONE },
        };
        self.globals.symbols.add(global);
        Ok(self.module.symbols.add(symbol))
    }

    /// Gives a variable its contents, an alias its target, an ifunc its resolver or a function its personality.
    pub fn define(&mut self, symbol: SymbolId, constants: &Constants, value: ConstantId) -> Result<()> {
        let result = match self.module.name(symbol) {
            name @ (b"llvm.used" | b"llvm.global_ctors" | b"llvm.global_dtors") => {
                self.read_list(name.to_owned().as_slice(), constants, value)
            }
            _ if self.module.symbols[symbol].is_defined => self.set_contents(symbol, constants, value),
            _ => Ok(()),
        };
        result.map_err(|error| Error::new(format_args!("in `{}`: {error}", self.module.display_name(symbol))))
    }

    fn set_contents(&mut self, symbol: SymbolId, constants: &Constants, value: ConstantId) -> Result<()> {
        let Globals { types, symbols, labels, .. } = &mut self.globals;
        let mut evaluator = Evaluator { types, constants, labels };
        match &mut self.module.symbols[symbol].kind {
            SymbolKind::Variable(variable) => evaluator.fill(variable, symbols[symbol].ty, value, &mut self.budget)?,
            SymbolKind::Function(header) => {
                header.personality = evaluator.symbol(value)?;
                symbols[symbol].has_personality = true;
            }
            SymbolKind::Alias { target, offset, .. } => (*target, *offset) = evaluator.symbol_and_offset(value)?,
            SymbolKind::Indirect { resolver } => *resolver = evaluator.symbol(value)?,
        }
        Ok(())
    }

    fn read_list(&mut self, name: &[u8], constants: &Constants, value: ConstantId) -> Result<()> {
        let mut evaluator = Evaluator { types: &self.globals.types, constants, labels: &mut self.globals.labels };
        for &id in constants.get(value)?.operands {
            let entry = constants.get(id)?;
            if name == b"llvm.used" {
                if let Some(symbol) = self.module.symbols.get_mut(evaluator.symbol_and_offset(id)?.0.index()) {
                    symbol.is_retained = true;
                }
            } else if let (Form::Aggregate, &[priority, function, ref rest @ ..]) = (entry.form, entry.operands) {
                let Some(priority) = constants.number(priority) else { bail!("a priority must be a number") };
                let associated = rest.first().map_or(Ok(SymbolId::NONE), |&id| evaluator.symbol(id))?;
                let entry =
                    ir::Constructor { priority: priority as u32, function: evaluator.symbol(function)?, associated };
                let is_constructor = name == b"llvm.global_ctors";
                let list = if is_constructor { &mut self.module.constructors } else { &mut self.module.destructors };
                list.extend(entry.function.is_some().then_some(entry));
            }
        }
        Ok(())
    }

    /// Adds a variable with the address of a block. It comes after every symbol of the input.
    pub fn hold_label(&mut self, function: SymbolId, label: u32) -> Result<()> {
        let Globals { symbols, labels, .. } = &mut self.globals;
        let Some(global) = symbols.get(function.index()) else { bail!("a `blockaddress` names no function") };
        if !labels.holders.contains_key(&(function, label)) {
            let (bytes, target) =
                (global.pointer.ir.bytes(), Address::Label(function, labels.position(function, label)));
            let references = vec![ir::Reference { offset: 0, bytes: bytes as u8, target, addend: 0, minus: None }];
            let variable = ir::Variable { size: bytes.into(), is_constant: true, references, ..Default::default() };
            let holder = Symbol {
                kind: SymbolKind::Variable(variable),
                is_defined: true,
                linkage: ir::Linkage::Private,
                is_dso_local: true,
                alignment: bytes,
                ..Symbol::default()
            };
            labels.holders.insert((function, label), self.module.symbols.add(holder));
        }
        Ok(())
    }

    pub fn set_weight(&mut self, function: SymbolId, bytes: usize) {
        if let SymbolKind::Function(header) = &mut self.module.symbols[function].kind {
            header.weight = bytes as u32;
        }
    }

    pub fn finish(mut self) -> Result<(Module, Globals)> {
        for symbol in self.module.symbols.ids() {
            self.shorten_alias(symbol)?;
            self.check_references(symbol)?;
        }
        self.globals.names = self.module.names.clone();
        Ok((self.module, self.globals))
    }

    fn check_references(&self, symbol: SymbolId) -> Result<()> {
        let is_body = |id: SymbolId| {
            let symbol = self.module.symbols.get(id.index());
            symbol.is_some_and(|symbol| symbol.is_defined && matches!(symbol.kind, SymbolKind::Function(_)))
        };
        let is_sound = match &self.module.symbols[symbol].kind {
            SymbolKind::Indirect { resolver } => resolver.is_some(),
            SymbolKind::Variable(variable) => variable
                .references
                .iter()
                .flat_map(|reference| [Some(reference.target), reference.minus])
                .all(|address| !matches!(address, Some(Address::Label(function, _)) if !is_body(function))),
            _ => true,
        };
        if !is_sound {
            bail!("`{}` refers to a function that is not defined", self.module.display_name(symbol));
        }
        Ok(())
    }

    /// Points an alias of an alias at what that one names.
    fn shorten_alias(&mut self, alias: SymbolId) -> Result<()> {
        if !matches!(self.module.symbols[alias].kind, SymbolKind::Alias { .. }) {
            return Ok(());
        }
        let (mut end, mut sum) = (alias, 0i64);
        for _ in 0..limits::NESTING {
            match self.module.symbols.get(end.index()) {
                Some(&Symbol { kind: SymbolKind::Alias { target, offset, .. }, .. }) => {
                    (end, sum) = (target, sum.wrapping_add(offset));
                }
                Some(Symbol { is_defined, .. }) if *is_defined || !self.module.symbols[alias].is_defined => {
                    if let SymbolKind::Alias { target, offset, .. } = &mut self.module.symbols[alias].kind {
                        (*target, *offset) = (end, sum);
                    }
                    return Ok(());
                }
                _ => break,
            }
        }
        bail!("the alias `{}` leads to no definition", self.module.display_name(alias))
    }
}
