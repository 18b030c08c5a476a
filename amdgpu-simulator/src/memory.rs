//! Memory that knows which of its bits were never written.

use anyhow::{Result, bail, ensure};

/// What a never-written register or byte holds.
const JUNK: u32 = 0xbaad_f00d;

/// The upper halves of the flat addresses of shared and of private memory.
pub const SHARED_APERTURE: u64 = 0x1_0000;
pub const PRIVATE_APERTURE: u64 = 0x2_0000;

/// Each region has this many bits of address to itself.
const REGION_BITS: u32 = 33;
const FIRST_REGION: u64 = 0x100;

#[derive(Clone, Copy, Default)]
pub struct Word {
    pub value: u32,
    /// The bits that depend on something never written.
    pub unknown: u32,
}

impl Word {
    pub const UNWRITTEN: Word = Word { value: JUNK, unknown: u32::MAX };

    pub fn known(value: u32) -> Word {
        Word { value, unknown: 0 }
    }
}

#[derive(Clone, Default)]
pub struct Bytes {
    pub values: Vec<u8>,
    unknown: Vec<u8>,
}

impl Bytes {
    pub fn known(values: Vec<u8>) -> Bytes {
        Bytes { unknown: vec![0; values.len()], values }
    }

    pub fn unwritten(size: usize) -> Bytes {
        Bytes { values: vec![JUNK as u8; size], unknown: vec![u8::MAX; size] }
    }

    fn check(&self, offset: u64, size: usize) -> Result<usize> {
        let length = self.values.len();
        ensure!(
            offset.saturating_add(size as u64) <= length as u64,
            "it reaches beyond its memory: {size} bytes at {offset} of {length}"
        );
        Ok(offset as usize)
    }

    pub fn load(&self, offset: u64, size: usize, words: &mut [Word]) -> Result<()> {
        let start = self.check(offset, size)?;
        words.fill(Word::default());
        for index in 0..size {
            words[index / 4].value |= u32::from(self.values[start + index]) << (index % 4 * 8);
            words[index / 4].unknown |= u32::from(self.unknown[start + index]) << (index % 4 * 8);
        }
        Ok(())
    }

    pub fn store(&mut self, offset: u64, size: usize, words: &[Word]) -> Result<()> {
        let start = self.check(offset, size)?;
        for index in 0..size {
            self.values[start + index] = words[index / 4].value.to_le_bytes()[index % 4];
            self.unknown[start + index] = words[index / 4].unknown.to_le_bytes()[index % 4];
        }
        Ok(())
    }
}

struct Region {
    base: u64,
    /// Padded with unknown bytes to a multiple of its alignment, which an aligned load may take in.
    bytes: Bytes,
    /// The part that may be written.
    writable: std::ops::Range<u64>,
}

/// Each region starts just short of a multiple of 2³², so that a lost carry shows.
#[derive(Default)]
pub struct GlobalMemory {
    regions: Vec<Region>,
}

impl GlobalMemory {
    pub fn next_base(&self, alignment: u64) -> u64 {
        ((FIRST_REGION + self.regions.len() as u64) << REGION_BITS) + (1 << 32) - alignment
    }

    pub fn add(&mut self, mut bytes: Bytes, alignment: u64, writable: std::ops::Range<u64>) -> u64 {
        let (base, padded) =
            (self.next_base(alignment), bytes.values.len().next_multiple_of(alignment.min(64) as usize));
        bytes.values.resize(padded, JUNK as u8);
        bytes.unknown.resize(padded, u8::MAX);
        self.regions.push(Region { base, bytes, writable });
        base
    }

    /// The bytes that hold an address, and where it is in them.
    pub fn find(&mut self, address: u64, stored: Option<usize>) -> Result<(&mut Bytes, u64)> {
        let region = self.regions.get_mut((address >> REGION_BITS).wrapping_sub(FIRST_REGION) as usize);
        let Some(Region { base, bytes, writable }) = region.filter(|region| address >= region.base) else {
            bail!("it reaches no memory: {address:#x}");
        };
        let offset = address - *base;
        let may_store = |size| writable.contains(&offset) && offset + size as u64 <= writable.end;
        ensure!(stored.is_none_or(may_store), "it stores outside writable memory: at {offset}, not in {writable:?}");
        Ok((bytes, offset))
    }
}
