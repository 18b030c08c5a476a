//! The bitstream container: blocks, abbreviations and records.

use super::bits::{Bits, Field, VBR6, WINDOW};
use backend_core::{Error, Result, bail};

const BLOCK_INFO: u32 = 0;

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;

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
    /// The code, if it is a literal and the other fields are plain numbers.
    quick_code: Option<u32>,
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
            let entry = stream.next_slowly()?;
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
    id_mask: u64,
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
            id_mask: (1 << block.width) - 1,
            inherited: abbreviations.len(),
            buffer: vec![0; abbreviations.iter().map(|known| known.fields.len()).fold(64, usize::max)],
            abbreviations,
            length: 1,
            blob: &[],
            nested: block,
        }
    }

    /// Starts on another block of the same kind.
    pub fn restart(&mut self, block: BlockSpan) {
        (self.block, self.bits.position, self.id_mask) = (block, block.start, (1 << block.width) - 1);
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

    /// A record whose code is `unwanted` may come without its fields.
    #[inline(always)]
    pub fn next(&mut self, unwanted: impl Fn(u32) -> bool) -> Result<Entry> {
        let (mut window, mut used) = (self.bits.peek(), self.block.width);
        let id = window & self.id_mask;
        window >>= used;
        // Nearly every record has its code and its scalars in one window, so they come out of a register.
        match self.abbreviations.get((id as usize).wrapping_sub(4)) {
            Some(&Abbreviation { quick_code: Some(code), ref fields, tail: Tail::None }) if unwanted(code) => {
                let mut bits = Bits { position: self.bits.position + used as usize, ..self.bits };
                fields[1..].iter().for_each(|field| _ = bits.read(field));
                return self.accept(code, 1, bits.position);
            }
            Some(Abbreviation { quick_code: Some(code), fields, tail }) => {
                let (code, length) = (*code, fields.len());
                for (slot, field) in self.buffer[1..length].iter_mut().zip(&fields[1..]) {
                    let width;
                    (*slot, width) = field.decode(window);
                    (window, used) = (window >> width, used + width);
                }
                if used <= WINDOW {
                    let mut bits = Bits { position: self.bits.position + used as usize, ..self.bits };
                    let length = match tail {
                        Tail::Array(field) => read_array(&mut bits, field, &mut self.buffer, length, self.block.end)?,
                        _ => length,
                    };
                    return self.accept(code, length, bits.position);
                }
            }
            None if id == UNABBREVIATED => {
                let mut bits = Bits { position: self.bits.position + used as usize, ..self.bits };
                let code = bits.read(&VBR6) as u32;
                let length = read_array(&mut bits, &VBR6, &mut self.buffer, 1, self.block.end)?;
                return self.accept(code, length, bits.position);
            }
            _ => {}
        }
        self.next_in_general()
    }

    #[inline(always)]
    fn accept(&mut self, code: u32, length: usize, position: usize) -> Result<Entry> {
        if position > self.block.end {
            return Err(cut_short());
        }
        (self.bits.position, self.length) = (position, length);
        Ok(Entry::Record(code))
    }

    #[inline(never)]
    fn next_in_general(&mut self) -> Result<Entry> {
        let id_field = Field::fixed(self.block.width);
        let mut id = self.bits.read(&id_field);
        while id == DEFINE_ABBREVIATION {
            self.define_abbreviation()?;
            id = self.bits.read(&id_field);
        }
        let unabbreviated = (&[VBR6][..], &Tail::Array(VBR6));
        let (fields, tail) = match id {
            END_BLOCK if self.bits.position.next_multiple_of(32) == self.block.end => return Ok(Entry::End),
            END_BLOCK => bail!("a block does not end where its header says"),
            ENTER_BLOCK => return self.step_over_block(),
            UNABBREVIATED => unabbreviated,
            _ if let Some(known) = self.abbreviations.get(id as usize - 4) => (&known.fields[..], &known.tail),
            _ => bail!("a record has an abbreviation that was never defined"),
        };
        let (mut bits, mut length) = (self.bits, fields.len());
        for (slot, field) in self.buffer.iter_mut().zip(fields) {
            *slot = field.character(bits.read_any(field));
        }
        match tail {
            Tail::None => {}
            Tail::Array(field) => length = read_array(&mut bits, field, &mut self.buffer, length, self.block.end)?,
            Tail::Blob => self.blob = bits.read_blob().ok_or_else(cut_short)?,
        }
        self.accept(self.buffer[0] as u32, length, bits.position)
    }

    fn step_over_block(&mut self) -> Result<Entry> {
        let id = self.bits.read(&const { Field::variable(8) }) as u32;
        let width = self.bits.read(&const { Field::variable(4) });
        self.bits.align();
        let length = self.bits.read(&const { Field::fixed(32) }) as usize * 32;
        let (start, end) = (self.bits.position, self.bits.position + length);
        if end > self.block.end {
            return Err(cut_short());
        }
        if !(2..=32).contains(&width) {
            bail!("a block has abbreviations of {width} bits");
        }
        (self.nested, self.bits.position) = (BlockSpan { id, width: width as u32, start, end }, end);
        Ok(Entry::Block)
    }

    fn define_abbreviation(&mut self) -> Result<()> {
        let bits = &mut self.bits;
        let (count, mut read) = (bits.read(&Field::variable(5)), |field| bits.read_any(&field));
        let (mut fields, mut is_array, mut tail) = (Vec::new(), false, Tail::None);
        // A literal takes no room in a record, so a long list of them would make short records slow.
        for remaining in (0..count.min(u8::MAX.into())).rev() {
            if read(Field::fixed(1)) == 1 {
                fields.push(Field::literal(read(Field::variable(8))));
                continue;
            }
            match read(Field::fixed(3)) {
                encoding @ (1 | 2) => match (encoding, read(Field::variable(5))) {
                    (_, 0) => fields.push(Field::literal(0)),
                    (1, width @ ..=32) => fields.push(Field::fixed(width as u32)),
                    (_, width @ 2..=32) => fields.push(Field::variable(width as u32)),
                    _ => return Err(bad_abbreviation()),
                },
                3 if remaining == 1 => is_array = true,
                4 => fields.push(Field::CHAR6),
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
        let is_plain = fields[1..].iter().all(|field| field.width > 0 && !field.is_char6);
        let is_quick = fields[0].width == 0 && is_plain && !matches!(tail, Tail::Blob);
        self.buffer.resize(self.buffer.len().max(fields.len()), 0);
        self.abbreviations.push(Abbreviation {
            quick_code: is_quick.then_some(fields[0].literal as u32),
            fields,
            tail,
        });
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
        self.next(|_| false)
    }
}

/// Reads a count and its items into `buffer`, after the `length` that are there. Returns the new length.
#[inline(always)]
fn read_array(bits: &mut Bits, field: &Field, buffer: &mut Vec<u64>, length: usize, end: usize) -> Result<usize> {
    let total = length + bits.read(&VBR6).min(u32::MAX.into()) as usize;
    if total > buffer.len() {
        if total - length > end.saturating_sub(bits.position) / field.width as usize {
            return Err(cut_short());
        }
        buffer.resize(total, 0);
    }
    for slot in &mut buffer[length..total] {
        *slot = field.character(bits.read(field));
    }
    Ok(total)
}

/// The numbers of a blob that holds six-bit variable ones.
pub fn packed_numbers(bytes: &[u8]) -> impl Iterator<Item = u64> {
    let mut bits = Bits { bytes, position: 0 };
    std::iter::from_fn(move || (bits.position < bytes.len() * 8).then(|| bits.read(&VBR6)))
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
