//! The bitstream container: blocks, abbreviations and records.

use backend_core::{Error, Result, bail};

const BLOCK_INFO: u32 = 0;
const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

/// A position in bits. Past the end there are zeros, which end a block, where the position is checked.
#[derive(Clone, Copy)]
struct Bits<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl Bits<'_> {
    /// At least the next 57 bits.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let start = self.position / 8;
        let word = match self.bytes.get(start..start + 8).and_then(|bytes| bytes.first_chunk()) {
            Some(word) => u64::from_le_bytes(*word),
            None => last_word(self.bytes, start),
        };
        word >> (self.position % 8)
    }

    #[inline(always)]
    fn read(&mut self, field: Field) -> u64 {
        let word = self.peek();
        self.position += field.width as usize;
        let first = word & u64::from(field.mask);
        if first & u64::from(field.more) == 0 {
            return first | field.literal;
        }
        // Most numbers that need more than one chunk need two.
        let (more, second) = (u64::from(field.more), word >> field.width & u64::from(field.mask));
        if second & more == 0 && field.width <= 28 {
            self.position += field.width as usize;
            return first ^ more | second << (field.width - 1);
        }
        let value;
        (value, self.position) = read_rest(self.bytes, self.position, field, first ^ more);
        value
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }
}

#[cold]
fn last_word(bytes: &[u8], start: usize) -> u64 {
    bytes.get(start..).unwrap_or(&[]).iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

#[inline(never)]
fn read_rest(bytes: &[u8], mut position: usize, field: Field, mut value: u64) -> (u64, usize) {
    for shift in (field.width - 1..64).step_by(field.width as usize - 1) {
        let chunk = Bits { bytes, position }.peek() & u64::from(field.mask);
        position += field.width as usize;
        value |= (chunk & !u64::from(field.more)) << shift;
        if chunk & u64::from(field.more) == 0 {
            break;
        }
    }
    (value, position)
}

/// A literal, a fixed field or a variable one, in a form that reads all three alike.
#[derive(Clone, Copy)]
struct Field {
    literal: u64,
    width: u32,
    mask: u32,
    /// The bit that says that another chunk follows.
    more: u32,
    is_char6: bool,
}

impl Field {
    const fn fixed(width: u32) -> Field {
        Field { literal: 0, width, mask: ((1u64 << width) - 1) as u32, more: 0, is_char6: false }
    }

    const fn variable(width: u32) -> Field {
        Field { more: ((1u64 << width) >> 1) as u32, ..Field::fixed(width) }
    }
}

const VBR6: Field = Field::variable(6);

#[derive(Clone, Copy)]
enum Tail {
    None,
    Array(Field),
    Blob,
}

#[derive(Clone)]
pub struct Abbreviation {
    /// The first is the record's code.
    fields: Vec<Field>,
    tail: Tail,
    has_char6: bool,
}

/// The abbreviations that each kind of block starts with.
#[derive(Default)]
pub struct BlockInfo(Vec<(u32, Abbreviation)>);

impl BlockInfo {
    /// Takes in `block` if it is the one that holds such abbreviations.
    pub fn learn(&mut self, bytes: &[u8], block: BlockSpan) -> Result<()> {
        if block.id != BLOCK_INFO {
            return Ok(());
        }
        let (mut stream, mut subject) = (Stream::new(bytes, block, &BlockInfo::default()), BLOCK_INFO);
        loop {
            let entry = stream.next()?;
            self.0.extend(stream.abbreviations.drain(..).map(|abbreviation| (subject, abbreviation)));
            match entry {
                Entry::End => return Ok(()),
                Entry::Record(1) => subject = stream.fields().next()? as u32,
                _ => {}
            }
        }
    }
}

/// Where the contents of a block are, in bits.
#[derive(Clone, Copy, Default)]
pub struct BlockSpan {
    pub id: u32,
    width: u32,
    pub start: usize,
    pub end: usize,
}

impl BlockSpan {
    /// All that follows the magic number.
    pub fn top(bytes: &[u8]) -> Self {
        BlockSpan { id: u32::MAX, width: 2, start: 32, end: bytes.len() * 8 }
    }
}

#[derive(Clone, Copy)]
pub enum Entry {
    Record(u32),
    /// A nested block, which the stream has stepped over.
    Block,
    End,
}

/// Reads the entries of one block.
#[derive(Clone)]
pub struct Stream<'a> {
    bits: Bits<'a>,
    block: BlockSpan,
    id_field: Field,
    abbreviations: Vec<Abbreviation>,
    /// How many of the abbreviations come from the block info.
    inherited: usize,
    /// The last record's code and fields, and then spare room.
    buffer: Vec<u64>,
    length: usize,
    pub blob: &'a [u8],
    pub nested: BlockSpan,
}

impl<'a> Stream<'a> {
    pub fn new(bytes: &'a [u8], block: BlockSpan, info: &BlockInfo) -> Self {
        let abbreviations: Vec<_> = info.0.iter().filter(|row| row.0 == block.id).map(|row| row.1.clone()).collect();
        Stream {
            bits: Bits { bytes, position: block.start },
            block,
            id_field: Field::fixed(block.width),
            inherited: abbreviations.len(),
            abbreviations,
            buffer: vec![0; 64],
            length: 1,
            blob: &[],
            nested: block,
        }
    }

    /// Starts on another block of the same kind.
    pub fn restart(&mut self, block: BlockSpan) {
        (self.block, self.bits.position, self.id_field) = (block, block.start, Field::fixed(block.width));
        self.abbreviations.truncate(self.inherited);
    }

    #[inline]
    pub fn position(&self) -> usize {
        self.bits.position
    }

    pub fn remaining(&self) -> usize {
        self.block.end - self.bits.position
    }

    pub fn seek(&mut self, position: u64) -> Result<()> {
        if !(self.block.start as u64..self.block.end as u64).contains(&position) {
            bail!("an offset leads out of its block");
        }
        self.bits.position = position as usize;
        Ok(())
    }

    #[inline(always)]
    pub fn fields(&self) -> Fields<'_> {
        Fields(&self.buffer[1..self.length])
    }

    #[inline(always)]
    pub fn next(&mut self) -> Result<Entry> {
        let mut bits = self.bits;
        let mut id = bits.read(Field { more: 0, literal: 0, ..self.id_field });
        if id < 3 {
            self.bits = bits;
            match self.structure(id)? {
                Ok(entry) => return Ok(entry),
                Err(next) => (id, bits) = (next, self.bits),
            }
        }
        let (mut length, tail) = match self.abbreviations.get((id as usize).wrapping_sub(4)) {
            Some(abbreviation) => {
                for (slot, &field) in self.buffer.iter_mut().zip(&abbreviation.fields) {
                    *slot = bits.read(field);
                }
                if abbreviation.has_char6 {
                    let characters = self.buffer.iter_mut().zip(&abbreviation.fields).filter(|pair| pair.1.is_char6);
                    characters.for_each(|(slot, _)| *slot = CHAR6[*slot as usize].into());
                }
                (abbreviation.fields.len(), abbreviation.tail)
            }
            None if id == 3 => {
                self.buffer[0] = bits.read(VBR6);
                (1, Tail::Array(VBR6))
            }
            None => bail!("a record has an abbreviation that was never defined"),
        };
        match tail {
            Tail::None => {}
            Tail::Array(field) => {
                let count = bits.read(VBR6);
                if length as u64 + count.min(u32::MAX.into()) > self.buffer.len() as u64 {
                    self.grow(length, count, bits.position, field.width)?;
                }
                let items = &mut self.buffer[length..length + count as usize];
                items.iter_mut().for_each(|slot| *slot = bits.read(field));
                if field.is_char6 {
                    items.iter_mut().for_each(|slot| *slot = CHAR6[*slot as usize].into());
                }
                length += count as usize;
            }
            Tail::Blob => bits.position = self.read_blob(bits.position)?,
        }
        (self.bits.position, self.length) = (bits.position, length);
        if bits.position > self.block.end {
            return Err(cut_short());
        }
        Ok(Entry::Record(self.buffer[0] as u32))
    }

    #[cold]
    fn grow(&mut self, length: usize, count: u64, position: usize, width: u32) -> Result<()> {
        if count > (self.block.end.saturating_sub(position) / width as usize) as u64 {
            return Err(cut_short());
        }
        self.buffer.resize(length + count as usize, 0);
        Ok(())
    }

    #[inline(never)]
    fn read_blob(&mut self, position: usize) -> Result<usize> {
        let mut bits = Bits { position, ..self.bits };
        let length = bits.read(VBR6) as usize;
        bits.align();
        self.blob = bits.bytes.get(bits.position / 8..).and_then(|rest| rest.get(..length)).ok_or_else(cut_short)?;
        Ok((bits.position + length * 8).next_multiple_of(32))
    }

    /// Reads what is not a record. Gives the entry, or else the id of the record that follows some definitions.
    #[inline(never)]
    fn structure(&mut self, mut id: u64) -> Result<Result<Entry, u64>> {
        while id == 2 {
            self.define_abbreviation()?;
            id = self.bits.read(self.id_field);
        }
        match id {
            0 if self.bits.position.next_multiple_of(32) == self.block.end => Ok(Ok(Entry::End)),
            0 => bail!("a block does not end where its header says"),
            1 => {
                let (id, width) = (self.bits.read(Field::variable(8)) as u32, self.bits.read(Field::variable(4)));
                self.bits.align();
                let length = self.bits.read(Field::fixed(32)) as usize * 32;
                let (start, end) = (self.bits.position, self.bits.position + length);
                if end > self.block.end {
                    return Err(cut_short());
                }
                if !(2..=32).contains(&width) {
                    bail!("a block has abbreviations of {width} bits");
                }
                (self.nested, self.bits.position) = (BlockSpan { id, width: width as u32, start, end }, end);
                Ok(Ok(Entry::Block))
            }
            _ => Ok(Err(id)),
        }
    }

    fn define_abbreviation(&mut self) -> Result<()> {
        let count = self.bits.read(Field::variable(5));
        let (mut fields, mut is_array, mut tail) = (Vec::new(), false, Tail::None);
        // A literal takes no room in a record, so a long list of them would make short records slow.
        for remaining in (0..count.min(u8::MAX.into())).rev() {
            if self.bits.read(Field::fixed(1)) == 1 {
                fields.push(Field { literal: self.bits.read(Field::variable(8)), ..Field::fixed(0) });
                continue;
            }
            match self.bits.read(Field::fixed(3)) {
                encoding @ (1 | 2) => match (encoding, self.bits.read(Field::variable(5))) {
                    (1, width @ ..=32) => fields.push(Field::fixed(width as u32)),
                    (_, width @ (0 | 2..=32)) => fields.push(Field::variable(width as u32)),
                    _ => return Err(bad_abbreviation()),
                },
                3 if remaining == 1 => is_array = true,
                4 => fields.push(Field { is_char6: true, ..Field::fixed(6) }),
                5 if remaining == 0 && !is_array => tail = Tail::Blob,
                _ => return Err(bad_abbreviation()),
            }
        }
        if is_array {
            tail = Tail::Array(fields.pop().filter(|field| field.width > 0).ok_or_else(bad_abbreviation)?);
        }
        if fields.is_empty() || count > u8::MAX.into() || self.bits.position > self.block.end {
            return Err(bad_abbreviation());
        }
        self.buffer.resize(self.buffer.len().max(fields.len()), 0);
        self.abbreviations.push(Abbreviation { has_char6: fields.iter().any(|field| field.is_char6), fields, tail });
        Ok(())
    }

    /// Calls `visit` with the code and the fields of each remaining record.
    pub fn for_each(&mut self, mut visit: impl FnMut(u32, Fields) -> Result<()>) -> Result<()> {
        loop {
            let place = self.position();
            match self.next_slowly().map_err(|error| at(error, place))? {
                Entry::Record(code) => visit(code, self.fields()).map_err(|error| at(error, place))?,
                Entry::Block => {}
                Entry::End => return Ok(()),
            }
        }
    }

    /// `next`, for callers that are not worth a copy of it.
    #[inline(never)]
    pub fn next_slowly(&mut self) -> Result<Entry> {
        self.next()
    }
}

/// The numbers of a blob that holds six-bit variable ones.
pub fn packed_numbers(bytes: &[u8]) -> impl Iterator<Item = u64> {
    let mut bits = Bits { bytes, position: 0 };
    std::iter::from_fn(move || (bits.position < bytes.len() * 8).then(|| bits.read(VBR6)))
}

#[cold]
pub fn at(error: Error, position: usize) -> Error {
    error.at(format_args!("bit {position}"))
}

#[cold]
fn cut_short() -> Error {
    Error::new("the bitcode is cut short or corrupt")
}

#[cold]
fn bad_abbreviation() -> Error {
    Error::new("an abbreviation is malformed")
}

#[cold]
pub fn too_short() -> Error {
    Error::new("a record has too few fields")
}

/// The fields of a record that have not been read yet.
#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a [u64]);

impl<'a> Fields<'a> {
    #[inline(always)]
    pub fn next(&mut self) -> Result<u64> {
        self.optional().ok_or_else(too_short)
    }

    #[inline(always)]
    pub fn optional(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    #[inline(always)]
    pub fn take<const N: usize>(&mut self) -> Result<[u64; N]> {
        let (first, rest) = self.0.split_first_chunk().ok_or_else(too_short)?;
        self.0 = rest;
        Ok(*first)
    }

    pub fn split(&mut self, count: u64) -> Result<Fields<'a>> {
        self.0.split_off(..count as usize).map(Fields).ok_or_else(too_short)
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A field that older versions do not write.
    #[inline]
    pub fn or_zero(&self, index: usize) -> u64 {
        self.0.get(index).copied().unwrap_or(0)
    }

    pub fn bytes(self) -> impl Iterator<Item = u8> + use<'a> {
        self.0.iter().map(|&field| field as u8)
    }

    pub fn text(self) -> String {
        String::from_utf8(self.bytes().collect())
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())
    }
}

/// A number whose lowest bit is its sign.
#[inline]
pub fn signed(field: u64) -> i64 {
    match field {
        1 => i64::MIN,
        _ if field & 1 == 0 => (field >> 1) as i64,
        _ => -((field >> 1) as i64),
    }
}

/// Looks up what a field numbers.
#[inline(always)]
pub fn numbered<'t, T>(table: &'t [T], number: u64, what: &'static str) -> Result<&'t T> {
    table.get(number as usize).ok_or_else(|| unknown(what, number))
}

#[cold]
pub fn unknown(what: &str, number: u64) -> Error {
    Error::new(format_args!("there is no {what} {number}"))
}
