//! What code and data refer to, and how assembly text spells it.

use crate::ir::{Address, Linkage, Module, SymbolId};
use std::fmt;
use std::io::Write;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    Symbol(SymbolId),
    /// The module's symbol of this name if it has one, and otherwise an undefined one.
    Runtime(&'static str),
    /// This many bytes into a function's own code, whichever definition the linker gives its symbol.
    Within(SymbolId, u32),
    /// One of a function's `labels`.
    Label(SymbolId, u32),
    /// One of a function's `constants`.
    Literal(SymbolId, u32),
    /// A function's exception table.
    Exceptions(SymbolId),
    /// A word that holds the symbol's address.
    Pointer(SymbolId),
    /// The start of a section of debug info.
    Section(&'static str),
    /// The field that refers to it.
    Here,
}

impl From<Address> for Name {
    fn from(address: Address) -> Self {
        match address {
            Address::Symbol(symbol) => Name::Symbol(symbol),
            Address::Label(function, label) => Name::Label(function, label),
        }
    }
}

/// Assembly text being written. The compiler's own labels start with `.L` and a digit, and no others do.
pub struct Text<'a> {
    pub module: &'a Module,
    pub out: &'a mut Vec<u8>,
}

impl<'a> Text<'a> {
    pub fn new(module: &'a Module, out: &'a mut Vec<u8>) -> Self {
        Text { module, out }
    }

    pub fn put(&mut self, text: &str) -> &mut Self {
        self.out.extend_from_slice(text.as_bytes());
        self
    }

    /// Lets `write!` add to it.
    pub fn write_fmt(&mut self, text: fmt::Arguments) -> &mut Self {
        self.out.write_fmt(text).expect("a vector takes any bytes");
        self
    }

    pub fn name(&mut self, name: Name) -> &mut Self {
        match name {
            Name::Symbol(symbol) => self.symbol(symbol),
            Name::Runtime(name) => self.word(name.as_bytes()),
            Name::Within(function, offset) => write!(self, ".L{}_start", function.0).addend(offset.into()),
            Name::Label(function, label) => write!(self, ".L{}_label{label}", function.0),
            Name::Literal(function, index) => write!(self, ".L{}_constant{index}", function.0),
            Name::Exceptions(function) => write!(self, ".L{}_exceptions", function.0),
            Name::Pointer(symbol) => write!(self, ".L{}_pointer", symbol.0),
            Name::Section(name) => write!(self, ".L0{name}"),
            Name::Here => self.put("."),
        }
    }

    fn symbol(&mut self, symbol: SymbolId) -> &mut Self {
        match (self.module.symbols[symbol].linkage, self.module.name(symbol)) {
            (Linkage::Private, [] | [b'0'..=b'9', ..]) => write!(self, ".L{}_private", symbol.0),
            (Linkage::Private, name) => self.word(&[b".L", name].concat()),
            _ => self.word(&self.module.linker_name(symbol)),
        }
    }

    pub fn addend(&mut self, addend: i64) -> &mut Self {
        if addend == 0 { self } else { write!(self, "{addend:+}") }
    }

    /// The name of a symbol or a section, in quotes if an assembler could take it for anything else.
    pub fn word(&mut self, name: &[u8]) -> &mut Self {
        let is_plain = name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_.$".contains(byte));
        if is_plain && !matches!(name, [] | [b'.'] | [b'0'..=b'9' | b'$', ..] | [b'.', b'0'..=b'9', ..]) {
            self.out.extend_from_slice(name);
            return self;
        }
        self.quoted(name)
    }

    pub fn quoted(&mut self, name: &[u8]) -> &mut Self {
        self.out.push(b'"');
        for &byte in name {
            if matches!(byte, b'"' | b'\\') {
                self.out.push(b'\\');
            }
            self.out.push(byte);
        }
        self.put("\"")
    }

    pub fn string(&mut self, bytes: &[u8]) -> &mut Self {
        self.out.push(b'"');
        for &byte in bytes {
            match byte {
                b'"' | b'\\' => self.out.extend([b'\\', byte]),
                b' '..=b'~' => self.out.push(byte),
                _ => self.out.extend([b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)]),
            }
        }
        self.put("\"")
    }
}
