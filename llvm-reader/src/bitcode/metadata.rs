//! Metadata, which is indexed by number and decoded only when it is asked for.

use super::stream::{BlockInfo, BlockSpan, Entry, Fields, Stream, packed_numbers, unknown};
use crate::constants::{ConstantId, Constants};
use backend_core::{Result, bail};

pub const VALUE: u32 = 2;
pub const NODE: u32 = 3;
const NAME: u32 = 4;
pub const DISTINCT_NODE: u32 = 5;
const KIND: u32 = 6;
const NAMED_NODE: u32 = 10;
const STRINGS: u32 = 35;
const GLOBAL_ATTACHMENT: u32 = 36;
const INDEX_OFFSET: u32 = 38;
const INDEX: u32 = 39;

const DEBUG_KIND: u64 = 0;

pub const BRANCH_WEIGHTS: &[u8] = b"branch_weights";

/// Where the metadata of one block are. Its strings are numbered first, and then its records.
#[derive(Default)]
pub struct Index<'a> {
    /// It has the block's abbreviations.
    stream: Option<Stream<'a>>,
    characters: &'a [u8],
    string_ends: Vec<u32>,
    records: Vec<u64>,
    flags: Vec<u64>,
    /// The symbols that have a `!dbg` node, each with that.
    pub described: Vec<(u64, u64)>,
    /// Whether any of its strings may be `branch_weights`.
    pub has_weights: bool,
}

impl<'a> Index<'a> {
    pub fn new(bytes: &'a [u8], block: BlockSpan, info: &BlockInfo) -> Result<Self> {
        let (mut index, mut stream, mut is_flags) = (Index::default(), Stream::new(bytes, block, info), false);
        let mut indexed_from = 0;
        loop {
            let position = stream.position() as u64;
            let code = match stream.next_slowly()? {
                Entry::End => return Ok(Index { stream: Some(stream), ..index }),
                Entry::Block => continue,
                Entry::Record(code) => code,
            };
            let mut fields = stream.fields();
            match code {
                STRINGS => index.add_strings(fields, stream.blob)?,
                INDEX_OFFSET => {
                    let [low, high] = fields.take()?;
                    indexed_from = stream.position() as u64;
                    stream.seek(indexed_from.saturating_add(low | high << 32))?;
                }
                INDEX => index.records.extend(fields.0.iter().map(|&step| {
                    indexed_from = indexed_from.wrapping_add(step);
                    indexed_from
                })),
                NAME => is_flags = fields.bytes().eq(*b"llvm.module.flags"),
                NAMED_NODE if is_flags => index.flags = fields.0.into(),
                GLOBAL_ATTACHMENT if let [symbol, pairs @ ..] = fields.0 => {
                    let described = pairs.as_chunks().0.iter().filter(|[kind, _]| *kind == DEBUG_KIND);
                    index.described.extend(described.map(|&[_, node]| (*symbol, node)));
                }
                NAMED_NODE | KIND | GLOBAL_ATTACHMENT => {}
                _ => index.records.push(position),
            }
        }
    }

    fn add_strings(&mut self, mut fields: Fields, blob: &'a [u8]) -> Result<()> {
        let [count, offset] = fields.take()?;
        let Some((lengths, characters)) = blob.split_at_checked(offset as usize) else {
            bail!("the strings of the metadata are malformed");
        };
        let mut end = 0u32;
        self.string_ends.extend(packed_numbers(lengths).take(count as usize).map(|length| {
            end = end.saturating_add(length as u32);
            end
        }));
        (self.characters, self.has_weights) = (characters, memchr::memmem::find(characters, BRANCH_WEIGHTS).is_some());
        Ok(())
    }

    fn len(&self) -> u64 {
        (self.string_ends.len() + self.records.len()) as u64
    }

    fn string(&self, index: u64) -> Option<&'a [u8]> {
        let end = *self.string_ends.get(index as usize)?;
        let start = index.checked_sub(1).map_or(0, |before| self.string_ends[before as usize]);
        self.characters.get(start as usize..end as usize)
    }
}

/// Decodes the metadata of a module, and those of one function, which are numbered after them.
pub struct Metadata<'m> {
    module: &'m Index<'m>,
    module_stream: Option<Stream<'m>>,
    pub function: Index<'m>,
}

impl<'m> Metadata<'m> {
    pub fn new(module: &'m Index<'m>) -> Self {
        Metadata { module, module_stream: None, function: Index::default() }
    }

    pub fn string(&self, id: u64) -> Option<&'m [u8]> {
        id.checked_sub(self.module.len()).map_or_else(|| self.module.string(id), |own| self.function.string(own))
    }

    /// The ids of the module's metadata.
    pub fn module_ids(&self) -> std::ops::Range<u64> {
        0..self.module.len()
    }

    pub fn function_ids(&self) -> std::ops::Range<u64> {
        self.module.len()..self.module.len() + self.function.len()
    }

    pub fn record(&mut self, id: u64) -> Result<(u32, Fields<'_>)> {
        let (strings, records, stream, own) = match id.checked_sub(self.module.len()) {
            Some(own) => (&self.function.string_ends, &self.function.records, &mut self.function.stream, own),
            None => {
                if self.module_stream.is_none() {
                    self.module_stream = self.module.stream.clone();
                }
                (&self.module.string_ends, &self.module.records, &mut self.module_stream, id)
            }
        };
        let position = records.get(own.wrapping_sub(strings.len() as u64) as usize);
        let Some((&position, stream)) = position.zip(stream.as_mut()) else { return Err(unknown("metadata node", id)) };
        stream.seek(position)?;
        match stream.next_slowly()? {
            Entry::Record(code) => Ok((code, stream.fields())),
            _ => Err(unknown("metadata node", id)),
        }
    }

    /// The ids in a tuple. A null is no valid id.
    fn tuple(&mut self, id: u64) -> Result<Vec<u64>> {
        let (code, fields) = self.record(id)?;
        let members = if let NODE | DISTINCT_NODE = code { fields.0 } else { &[] };
        Ok(members.iter().map(|member| member.wrapping_sub(1)).collect())
    }

    fn number(&mut self, id: u64, constants: &Constants) -> Option<u64> {
        match self.record(id).ok()? {
            (VALUE, Fields(&[_, value])) => constants.number(ConstantId(value as u32)),
            _ => None,
        }
    }

    /// None unless the node holds `branch_weights`.
    pub fn weights(&mut self, id: u64, constants: &Constants) -> Result<Vec<u32>> {
        let mut members = self.tuple(id)?.into_iter();
        if members.next().and_then(|first| self.string(first)) != Some(BRANCH_WEIGHTS) {
            return Ok(Vec::new());
        }
        let mut weights = Vec::new();
        for member in members {
            if self.string(member).is_none() {
                weights.extend(self.number(member, constants).map(|weight| weight.min(u32::MAX.into()) as u32));
            }
        }
        Ok(weights)
    }

    /// The strings and numbers of a tuple. Any other member is empty.
    pub fn texts(&mut self, id: u64, constants: &Constants) -> Result<Vec<String>> {
        let members = self.tuple(id)?.into_iter().map(|member| self.text(member, constants).unwrap_or_default());
        Ok(members.collect())
    }

    fn text(&mut self, id: u64, constants: &Constants) -> Option<String> {
        let string = self.string(id).map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        string.or_else(|| Some(self.number(id, constants)?.to_string()))
    }

    pub fn module_flags(&mut self, constants: &Constants) -> Result<Vec<(String, String)>> {
        let mut flags = Vec::new();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        for &id in &self.module.flags {
            if let [_, key, value] = self.tuple(id)?[..] {
                let value = self.text(value, constants);
                flags.extend(self.string(key).map(text).zip(value));
            }
        }
        Ok(flags)
    }
}
