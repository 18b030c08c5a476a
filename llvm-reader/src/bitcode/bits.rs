//! The numbers that bitcode is made of.

/// How many bits one load gives, wherever in a byte they start.
pub const WINDOW: u32 = 57;

pub const VBR6: Field = Field::variable(6);

/// How many chunks of a variable field are decoded without a branch.
const QUICK_CHUNKS: usize = 4;

/// A fixed field, a variable one (in chunks whose top bit says that another follows), or a literal of no width.
#[derive(Clone, Copy)]
pub struct Field {
    /// The top bits of the quick chunks.
    continuations: u64,
    /// The bit at which it ends if none of those says so. For a variable field that is outside the window.
    last_bit: u64,
    /// Where each chunk's payload is in the value.
    payloads: [u64; QUICK_CHUNKS],
    pub literal: u64,
    pub width: u32,
    pub is_char6: bool,
}

impl Field {
    pub const CHAR6: Field = Field { is_char6: true, ..Field::fixed(6) };

    pub const fn literal(literal: u64) -> Field {
        Field { continuations: 0, last_bit: 0, payloads: [0; QUICK_CHUNKS], literal, width: 0, is_char6: false }
    }

    pub const fn fixed(width: u32) -> Field {
        Field { last_bit: 1 << (width - 1), payloads: [(1 << width) - 1, 0, 0, 0], width, ..Field::literal(0) }
    }

    pub const fn variable(width: u32) -> Field {
        let (mut field, mut chunk) = (Field { last_bit: 1 << WINDOW, width, ..Field::literal(0) }, 0);
        while chunk < QUICK_CHUNKS as u32 && (chunk + 1) * width <= WINDOW {
            field.continuations |= 1 << ((chunk + 1) * width - 1);
            field.payloads[chunk as usize] = ((1 << (width - 1)) - 1) << (chunk * (width - 1));
            chunk += 1;
        }
        field
    }

    /// The value at the start of `window` and its width, which is more than `WINDOW` if it has too many chunks.
    ///
    /// How many chunks an operand takes cannot be predicted, so this does not branch.
    #[inline(always)]
    pub fn decode(&self, window: u64) -> (u64, u32) {
        let ends = !window & self.continuations | self.last_bit;
        let (own, [a, b, c, d]) = (window & (ends ^ (ends - 1)), self.payloads);
        (own & a | own >> 1 & b | own >> 2 & c | own >> 3 & d, ends.trailing_zeros() + 1)
    }

    #[inline(always)]
    pub fn character(&self, value: u64) -> u64 {
        const CHARACTERS: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        if self.is_char6 { CHARACTERS[value as usize % 64].into() } else { value }
    }
}

/// A position in bits. Past the end there are zeros, which end a block, where the position is checked.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    pub bytes: &'a [u8],
    pub position: usize,
}

impl<'a> Bits<'a> {
    /// At least the next `WINDOW` bits.
    #[inline(always)]
    pub fn peek(&self) -> u64 {
        let start = self.position / 8;
        let word = match self.bytes.get(start..start + 8).and_then(|bytes| bytes.first_chunk()) {
            Some(word) => u64::from_le_bytes(*word),
            None => last_word(self.bytes, start),
        };
        word >> (self.position % 8)
    }

    /// `field` is no literal.
    #[inline(always)]
    pub fn read(&mut self, field: &Field) -> u64 {
        let (mut value, mut width) = field.decode(self.peek());
        if width > WINDOW {
            (value, width) = long_number(*self, field.width);
        }
        self.position += width as usize;
        value
    }

    #[inline]
    pub fn read_any(&mut self, field: &Field) -> u64 {
        if field.width == 0 { field.literal } else { self.read(field) }
    }

    pub fn read_blob(&mut self) -> Option<&'a [u8]> {
        let length = self.read(&VBR6) as usize;
        self.align();
        let blob = self.bytes.get(self.position / 8..)?.get(..length)?;
        self.position += length * 8;
        self.align();
        Some(blob)
    }

    pub fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }
}

#[cold]
fn last_word(bytes: &[u8], start: usize) -> u64 {
    bytes.get(start..).unwrap_or(&[]).iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// A variable field of any length, and its width.
#[cold]
fn long_number(mut bits: Bits, width: u32) -> (u64, u32) {
    let (more, start, mut value, mut shift) = (1 << (width - 1), bits.position, 0, 0);
    loop {
        let chunk = bits.peek();
        value |= (chunk & (more - 1)) << shift;
        (bits.position, shift) = (bits.position + width as usize, shift + width - 1);
        if chunk & more == 0 || shift >= 64 {
            return (value, (bits.position - start) as u32);
        }
    }
}
