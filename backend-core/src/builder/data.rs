//! The contents of a global variable.

use crate::ir::{Address, Reference, SymbolId, Variable};
use crate::{Result, bail};

/// The first contents of a global variable. It is aligned to 16 bytes unless it says otherwise.
#[derive(Clone, Debug)]
pub struct Data {
    bytes: Vec<u8>,
    size: u64,
    is_constant: bool,
    pub(super) alignment: u32,
    pub(super) addresses: Vec<(u64, SymbolId)>,
}

impl Data {
    /// Bytes that are only read.
    pub fn constant(bytes: impl Into<Vec<u8>>) -> Self {
        Data { is_constant: true, ..Data::writable(bytes) }
    }

    /// Bytes that may be written.
    pub fn writable(bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        Data { size: bytes.len() as u64, bytes, is_constant: false, alignment: 16, addresses: Vec::new() }
    }

    /// Writable zeros, which take no room in a file.
    pub fn zeros(size: u64) -> Self {
        Data { size, ..Data::writable([]) }
    }

    /// Puts it at a multiple of `alignment`, a power of two.
    pub fn aligned(self, alignment: u32) -> Self {
        Data { alignment, ..self }
    }

    /// Puts the address of `symbol` in the word at `offset`.
    pub fn with_address(mut self, offset: u64, symbol: SymbolId) -> Self {
        self.addresses.push((offset, symbol));
        self
    }

    pub(super) fn into_variable(mut self, word: u8) -> Result<Variable> {
        if !self.alignment.is_power_of_two() {
            bail!("its alignment, {}, is not a power of two", self.alignment);
        }
        self.addresses.sort_unstable();
        let limits = self.addresses.iter().skip(1).map(|next| next.0).chain([self.size]);
        if let Some(((offset, _), _)) =
            self.addresses.iter().zip(limits).find(|(own, limit)| own.0.saturating_add(word.into()) > *limit)
        {
            bail!("the address at offset {offset} overlaps another, or the end");
        }
        let reference = |&(offset, symbol): &(u64, SymbolId)| Reference {
            offset,
            bytes: word,
            target: Address::Symbol(symbol),
            addend: 0,
            minus: None,
        };
        let references = self.addresses.iter().map(reference).collect();
        Ok(Variable {
            size: self.size,
            is_constant: self.is_constant,
            bytes: self.bytes,
            references,
            character_bytes: 0,
        })
    }
}
