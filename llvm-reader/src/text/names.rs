//! What the names and numbers of a text stand for.

use super::scanner::Name;
use crate::attributes::AttributeSet;
use crate::types::Ty;
use backend_core::ir::{AttributesId, SymbolId};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::sync::OnceLock;

const ABSENT: u32 = u32::MAX;

/// A map from numbers that mostly count up from 0. One far ahead of the rest allocates no gap.
#[derive(Default)]
pub struct NumberMap {
    dense: Vec<u32>,
    sparse: FxHashMap<u32, u32>,
    count: usize,
}

impl NumberMap {
    #[inline(always)]
    pub fn get(&self, number: u32) -> Option<u32> {
        match self.dense.get(number as usize) {
            Some(&value) if value != ABSENT => Some(value),
            _ if self.sparse.is_empty() => None,
            _ => self.sparse.get(&number).copied(),
        }
    }

    #[inline]
    pub fn insert(&mut self, number: u32, value: u32) {
        self.count += 1;
        if self.dense.len() <= number as usize && (number as usize) < self.count * 8 + 4096 {
            self.dense.resize(number as usize + 64, ABSENT);
        }
        match self.dense.get_mut(number as usize) {
            Some(slot) => *slot = value,
            None => _ = self.sparse.insert(number, value),
        }
    }

    /// What each number from 0 up maps to, but for those far ahead of the rest.
    pub fn dense_values(&self) -> impl ExactSizeIterator<Item = Option<u32>> {
        self.dense.iter().map(|&value| (value != ABSENT).then_some(value))
    }

    fn clear(&mut self) {
        self.dense.clear();
        self.sparse.clear();
        self.count = 0;
    }
}

/// Gives the values and blocks of a function their slots, in the order that they are first mentioned.
#[derive(Default)]
pub struct Locals<'a> {
    numbered: NumberMap,
    named: FxHashMap<Cow<'a, [u8]>, u32>,
    /// By slot, where it is first mentioned.
    pub mentions: Vec<u32>,
}

impl<'a> Locals<'a> {
    pub fn clear(&mut self) {
        self.numbered.clear();
        self.named.clear();
        self.mentions.clear();
    }

    #[inline(always)]
    pub fn slot(&mut self, name: Name<'a>, position: usize) -> u32 {
        let next = self.mentions.len() as u32;
        let slot = match name {
            Name::Number(number) => self.numbered.get(number).unwrap_or_else(|| {
                self.numbered.insert(number, next);
                next
            }),
            Name::Text(text) => self.named_slot(text, next),
        };
        if slot == next { self.unnamed_slot(position) } else { slot }
    }

    #[inline(never)]
    fn named_slot(&mut self, text: Cow<'a, [u8]>, next: u32) -> u32 {
        *self.named.entry(text).or_insert(next)
    }

    #[inline]
    pub fn unnamed_slot(&mut self, position: usize) -> u32 {
        self.mentions.push(position as u32);
        self.mentions.len() as u32 - 1
    }
}

/// Where a named type is defined, and the type once something has needed it.
pub struct NamedType {
    pub position: usize,
    pub ty: OnceLock<Ty>,
}

/// The names of a module.
#[derive(Default)]
pub struct Names<'a> {
    pub symbols: FxHashMap<Name<'a>, SymbolId>,
    pub types: FxHashMap<Name<'a>, NamedType>,
    pub groups: FxHashMap<u64, (AttributeSet, AttributesId)>,
    /// Where each node is defined.
    pub metadata: NumberMap,
    /// By where a body names a block of another function, the module's number for that block.
    pub foreign_labels: FxHashMap<usize, u32>,
}
