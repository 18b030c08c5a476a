//! What the functions of a module share: its symbols and its data.

use super::{Convention, Function};
use crate::Result;
use crate::ids::{IdVec, Span};
use std::borrow::Cow;

crate::id! {
    /// A function, variable or alias of the module.
    SymbolId(u32), "@"
}

crate::id! {
    /// A set of function attributes.
    AttributesId(u32), "#"
}

crate::id! {
    /// A group of sections that the linker keeps one copy of.
    ComdatId(u32), "$"
}

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub source_name: Vec<u8>,
    /// Empty when the input names none.
    pub triple: String,
    /// Empty when the input has none.
    pub data_layout: String,
    pub assembly: String,
    pub symbols: IdVec<SymbolId, Symbol>,
    pub attributes: IdVec<AttributesId, Attributes>,
    pub comdats: IdVec<ComdatId, Comdat>,
    /// The names of symbols, sections and comdats.
    pub names: Vec<u8>,
    pub constructors: Vec<Constructor>,
    pub destructors: Vec<Constructor>,
    /// The module flags whose values are integers or strings.
    pub flags: Vec<(String, String)>,
    /// ELF's `EI_OSABI` and `EI_ABIVERSION`, where the system has its own.
    pub system: Option<(u8, u8)>,
    pub debug: super::debug::ModuleDebug,
}

impl Module {
    /// Empty for a symbol that has no name.
    #[inline]
    pub fn name(&self, symbol: SymbolId) -> &[u8] {
        &self.names[self.symbols[symbol].name]
    }

    /// The name in an object file, where every symbol needs one.
    pub fn linker_name(&self, symbol: SymbolId) -> Cow<'_, [u8]> {
        match self.name(symbol) {
            [] => format!("__unnamed_{}", symbol.0).into_bytes().into(),
            name => name.into(),
        }
    }

    /// The name as messages show it.
    pub fn display_name(&self, symbol: SymbolId) -> Cow<'_, str> {
        match self.name(symbol) {
            [] => symbol.to_string().into(),
            name => String::from_utf8_lossy(name),
        }
    }

    /// The attributes of a symbol that is a function.
    #[inline]
    pub fn attributes_of(&self, function: SymbolId) -> Option<&Attributes> {
        match &self.symbols[function].kind {
            SymbolKind::Function(header) => self.attributes.get(header.attributes.index()),
            _ => None,
        }
    }
}

/// Where the bodies of a module's functions come from. Workers read them at the same time, in any order.
pub trait Bodies: Sync {
    /// A reader for one worker, with buffers of its own.
    fn reader(&self) -> Box<dyn BodyReader + '_>;
}

pub trait BodyReader {
    /// Replaces `function` with the body of `symbol`.
    fn read(&mut self, symbol: SymbolId, function: &mut Function) -> Result<()>;
}

#[derive(Clone, Debug, Default)]
pub struct Symbol {
    /// In the module's `names`, as the object file spells it.
    pub name: Span,
    pub kind: SymbolKind,
    /// False for a declaration, and for an `available_externally` definition.
    pub is_defined: bool,
    pub linkage: Linkage,
    pub visibility: Visibility,
    /// It resolves within the executable or library being linked.
    pub is_dso_local: bool,
    /// Only its contents matter, so it may be merged with its like.
    pub is_address_insignificant: bool,
    /// `llvm.used` lists it, so the linker must keep it.
    pub is_retained: bool,
    pub thread_local: Option<TlsModel>,
    pub address_space: u8,
    /// In bytes. 0 leaves a function's to the target.
    pub alignment: u32,
    /// In the module's `names`; empty for the usual one.
    pub section: Span,
    pub comdat: ComdatId,
}

#[derive(Clone, Debug)]
pub enum SymbolKind {
    Function(FunctionHeader),
    Variable(Variable),
    /// Another name for an address in a function or variable; never in another alias.
    Alias {
        target: SymbolId,
        offset: i64,
        size: u64,
        is_function: bool,
    },
    /// A function that `resolver` chooses when the program is loaded.
    Indirect {
        resolver: SymbolId,
    },
}

impl Default for SymbolKind {
    fn default() -> Self {
        SymbolKind::Function(FunctionHeader::default())
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct FunctionHeader {
    pub convention: Convention,
    pub is_variadic: bool,
    pub attributes: AttributesId,
    pub personality: SymbolId,
    /// Roughly how many bytes of input its body is, to share work out by.
    pub weight: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Variable {
    pub size: u64,
    pub is_constant: bool,
    /// The start of its contents. The rest is zero.
    pub bytes: Vec<u8>,
    /// In order of offset.
    pub references: Vec<Reference>,
    /// For a string that ends at its only zero, the bytes in a character; otherwise 0.
    pub character_bytes: u8,
}

/// A field of a variable that holds `target + addend - minus`.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    pub offset: u64,
    pub bytes: u8,
    pub target: Address,
    pub addend: i64,
    pub minus: Option<Address>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    Symbol(SymbolId),
    /// A position in that function's `labels`.
    Label(SymbolId, u32),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    #[default]
    External,
    Internal,
    /// Internal, and left out of the symbol table.
    Private,
    /// `weak`, `linkonce` and their `_odr` forms; for a declaration, `extern_weak`.
    Weak,
    Common,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    #[default]
    Default,
    Hidden,
    Protected,
}

/// From the most general to the fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TlsModel {
    GeneralDynamic,
    LocalDynamic,
    InitialExec,
    LocalExec,
}

#[derive(Clone, Copy, Debug)]
pub struct Comdat {
    /// In the module's `names`.
    pub name: Span,
    /// False for `nodeduplicate`.
    pub deduplicates: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Constructor {
    pub priority: u32,
    pub function: SymbolId,
    /// The entry is dropped with this symbol's comdat.
    pub associated: SymbolId,
}

#[derive(Clone, Debug, Default)]
pub struct Attributes {
    pub flags: FunctionFlags,
    /// The `"key"="value"` attributes.
    pub strings: Vec<(String, String)>,
}

impl Attributes {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.strings.iter().find(|(own, _)| own == key).map(|(_, value)| value.as_str())
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct FunctionFlags: u32 {
        const NO_UNWIND = 1;
        const UNWIND_TABLE = 1 << 1;
        const NO_RETURN = 1 << 2;
        const COLD = 1 << 3;
        const NAKED = 1 << 4;
        const OPTIMIZE_NONE = 1 << 5;
        const OPTIMIZE_SIZE = 1 << 6;
        const RETURNS_TWICE = 1 << 7;
        const NO_RED_ZONE = 1 << 8;
        const NO_IMPLICIT_FLOAT = 1 << 9;
        const STACK_PROTECT = 1 << 10;
        const STACK_PROTECT_STRONG = 1 << 11;
        const STACK_PROTECT_REQUIRED = 1 << 12;
        const SAFE_STACK = 1 << 13;
        const SHADOW_CALL_STACK = 1 << 14;
        const SPECULATIVE_LOAD_HARDENING = 1 << 15;
        /// `frame-pointer` is `all`.
        const KEEP_FRAME_POINTER = 1 << 16;
        /// `frame-pointer` is `non-leaf` or `all`.
        const KEEP_FRAME_POINTER_IF_CALLING = 1 << 17;
    }
}
