//! The table that tells a personality routine where each call unwinds to, in the format of the Itanium C++ ABI.

use super::binary::Buffers;
use super::{Code, Compiled, INDIRECT_POINTER, write_signed, write_unsigned};
use crate::ids::Span;
use crate::ir::{Clause, LandingPad, Module, SymbolId, SymbolKind};
use crate::machine::Function;
use crate::{Result, bail};
use std::collections::HashMap;

const OMITTED: u8 = 0xff;
const UNSIGNED: u8 = 0x01;

pub fn write_table(
    module: &Module,
    function: &Function,
    buffers: &Buffers,
    code: &mut Code,
    compiled: &mut Compiled,
) -> Result<()> {
    if function.landing_pads.is_empty() {
        return Ok(());
    }
    compiled.personality = match &module.symbols[function.symbol].kind {
        SymbolKind::Function(header) if header.personality.is_some() => header.personality,
        _ => bail!("a function with a landing pad needs a personality"),
    };
    let mut actions = Actions::new(&function.exception_types);
    let firsts: Vec<u64> = function.landing_pads.iter().map(|pad| actions.add(pad)).collect();

    // A call that no entry covers would end the program, so those without a pad get entries too.
    let mut sites = Vec::new();
    let mut unwinding = buffers.sites.iter().filter(|site| !site.code.is_empty()).peekable();
    while let Some(site) = unwinding.next() {
        let mut end = site.code.end;
        while let Some(next) = unwinding.next_if(|next| next.pad == site.pad) {
            end = next.code.end;
        }
        let pad = function.blocks.get(site.pad.index()).and_then(|block| block.landing_pad);
        for field in [site.code.start, end - site.code.start, buffers.start_of(site.pad)] {
            write_unsigned(&mut sites, field.into());
        }
        write_unsigned(&mut sites, pad.map_or(0, |pad| firsts[pad as usize]));
    }

    let mut body = vec![UNSIGNED];
    write_unsigned(&mut body, sites.len() as u64);
    body.extend(sites);
    body.extend(actions.records);
    let start = code.data.len();
    if actions.types.is_empty() && actions.filters.is_empty() {
        code.data.extend([OMITTED, OMITTED]);
    } else {
        // The distance to the end of the types takes a fixed four bytes, so that the padding before them is known.
        body.resize((body.len() + 6).next_multiple_of(4) - 6, 0);
        let distance = body.len() + 4 * actions.types.len();
        code.data.extend([OMITTED, INDIRECT_POINTER]);
        code.data.extend([0, 7, 14].map(|shift| (distance >> shift) as u8 | 0x80));
        code.data.push((distance >> 21) as u8);
    }
    code.data.extend(body);
    compiled.actions = Span::new(start, code.data.len());
    code.types.extend(actions.types.iter().rev());
    compiled.filters = Span::push(&mut code.data, actions.filters);
    Ok(())
}

struct Actions {
    records: Vec<u8>,
    /// One more than the offset of the record that has this selector and goes on to that record.
    known: HashMap<(i64, u64), u64>,
    types: Vec<SymbolId>,
    selectors: HashMap<SymbolId, i64>,
    filters: Vec<u8>,
}

impl Actions {
    fn new(types: &[SymbolId]) -> Self {
        let selectors = types.iter().copied().zip(1..).collect();
        Actions { records: Vec::new(), known: HashMap::new(), types: types.to_vec(), selectors, filters: Vec::new() }
    }

    /// Returns what a call site holds for the first action of `pad`.
    fn add(&mut self, pad: &LandingPad) -> u64 {
        let mut next = if pad.is_cleanup && !pad.clauses.is_empty() { self.record(0, 0) } else { 0 };
        for clause in pad.clauses.iter().rev() {
            let selector = match clause {
                Clause::Catch(caught) => self.selector(*caught),
                Clause::Filter(allowed) => self.filter(allowed),
            };
            next = self.record(selector, next);
        }
        next
    }

    fn selector(&mut self, symbol: SymbolId) -> i64 {
        *self.selectors.entry(symbol).or_insert_with(|| {
            self.types.push(symbol);
            self.types.len() as i64
        })
    }

    fn filter(&mut self, allowed: &[SymbolId]) -> i64 {
        let start = self.filters.len() as i64;
        for &symbol in allowed {
            let selector = self.selector(symbol);
            write_unsigned(&mut self.filters, selector as u64);
        }
        self.filters.push(0);
        -1 - start
    }

    fn record(&mut self, selector: i64, next: u64) -> u64 {
        *self.known.entry((selector, next)).or_insert_with(|| {
            let own = self.records.len() as u64 + 1;
            write_signed(&mut self.records, selector);
            let distance = if next == 0 { 0 } else { next as i64 - 1 - self.records.len() as i64 };
            write_signed(&mut self.records, distance);
            own
        })
    }
}
