//! Loads, stores and atomic updates, in each kind of memory.

use crate::compute::Evaluation;
use crate::decode::{Argument, Instruction};
use crate::memory::{Bytes, GlobalMemory, PRIVATE_APERTURE, SHARED_APERTURE, Word};
use crate::tables::{Act, traits};
use crate::wave::{Datum, Wave, lanes_of, ones, sign_extended};
use anyhow::{Result, ensure};

const MOST_WORDS: usize = 16;
/// The pair of scalar registers that says where scratch is, on a processor that does not know by itself.
pub const FLAT_SCRATCH: u16 = 102;
/// The bit of a buffer resource's last word that gives each lane its own words.
pub const ADDS_LANE: u32 = 1 << 23;

#[derive(Clone, Copy)]
enum Address {
    Global(u64),
    Shared(u64),
    Private(u64),
}

/// The memory that a wave reaches besides its own.
pub struct Memories<'a> {
    pub global: &'a mut GlobalMemory,
    pub shared: Bytes,
    pub needs_flat_scratch: bool,
}

impl Memories<'_> {
    pub fn access(&mut self, instruction: &Instruction, wave: &mut Wave) -> Result<()> {
        let settings = instruction.meaning.settings;
        let (result, data) = (instruction.named("d"), instruction.named("data"));
        let typed = data.or(result).expect("an access has a value").info.bits as usize / 8;
        let size = if settings.size != 0 { settings.size as usize } else { typed };
        let offsets = match settings.stride {
            0 => vec![instruction.number("offset")],
            stride => vec![instruction.number("offset0") * stride, instruction.number("offset1") * stride],
        };
        for lane in lanes_of(if instruction.is(traits::SMEM) { 1 } else { wave.exec()? }) {
            let (mut words, step) = ([Word::default(); MOST_WORDS], size.div_ceil(4));
            let sources = [data, instruction.named("other")].into_iter().flatten();
            sources.fold(0, |start, source| start + read_all(wave, source, lane, &mut words[start..]));
            for (&offset, start) in offsets.iter().zip((0..).step_by(step)) {
                let address = self.address(instruction, wave, lane, offset)?;
                let mut evaluation = Evaluation::new(instruction, wave);
                let stored = (instruction.meaning.act != Act::Load).then_some(size);
                let (bytes, offset) = match address {
                    Address::Global(address) => self.global.find(address, stored)?,
                    Address::Shared(offset) => (&mut self.shared, offset),
                    Address::Private(offset) => (&mut wave.scratch[lane], offset),
                };
                match instruction.meaning.act {
                    Act::Load => bytes.load(offset, size, &mut words[start..][..step])?,
                    Act::Store => bytes.store(offset, size, &words[start..])?,
                    _ => update(&mut evaluation, bytes, offset, size, &mut words)?,
                }
            }
            match result {
                Some(result) if size < 4 => {
                    let extend =
                        |bits| if instruction.is(traits::SIGNED) { sign_extended(bits, 8 * size as u32) } else { bits };
                    wave.write(result, lane, Datum::of(words[0], Word::default()).map(extend));
                }
                Some(result) => result.units().zip(words).for_each(|(code, word)| *wave.register(code, lane) = word),
                None => {}
            }
        }
        Ok(())
    }

    fn address(&self, instruction: &Instruction, wave: &mut Wave, lane: usize, offset: i64) -> Result<Address> {
        let mut read = |name| instruction.named(name).map_or(Ok(0), |own| wave.read(own, lane).sure("an address"));
        let (base, address, index) = (read("base")?, read("address")?, read("index")?);
        let sum = base.wrapping_add(address).wrapping_add(index).wrapping_add_signed(offset);
        Ok(match address >> 32 {
            _ if instruction.is(traits::SMEM) => Address::Global(sum & !3),
            _ if instruction.is(traits::GLOBAL) => Address::Global(sum),
            _ if instruction.is(traits::LDS) => Address::Shared(sum & ones(32)),
            _ if instruction.is(traits::SCRATCH) => {
                ensure!((base | address) >> 31 == 0, "a register that addresses scratch is negative");
                Address::Private(sum)
            }
            _ if instruction.is(traits::BUFFER) => {
                let mut resource = [Word::default(); 4];
                read_all(wave, instruction.named("resource").expect("it has one"), lane, &mut resource);
                let start = Datum::of(resource[0], resource[1]).sure("an address")? & ones(48);
                if Datum::of(resource[2], resource[3]).sure("an address")? >> 32 & u64::from(ADDS_LANE) == 0 {
                    return Ok(Address::Global(start + sum));
                }
                // The scalar offset counts the bytes of the whole wave.
                let shift = (start + base).wrapping_sub(wave.scratch_base);
                ensure!(shift.is_multiple_of(4 * wave.lanes as u64), "a scalar offset into scratch is not aligned");
                Address::Private(shift / wave.lanes as u64 + sum - base)
            }
            SHARED_APERTURE => Address::Shared(sum & ones(32)),
            PRIVATE_APERTURE => {
                let is_set = || {
                    Datum::of(*wave.register(FLAT_SCRATCH, 0), *wave.register(FLAT_SCRATCH + 1, 0)).value
                        == wave.scratch_base
                };
                ensure!(!self.needs_flat_scratch || { is_set }(), "`flat_scratch` has not been set");
                Address::Private(sum & ones(32))
            }
            _ => Address::Global(sum),
        })
    }
}

/// Gives how many words it has.
fn read_all(wave: &mut Wave, argument: &Argument, lane: usize, words: &mut [Word]) -> usize {
    argument.units().zip(&mut *words).for_each(|(code, word)| *word = *wave.register(code, lane));
    if argument.part.is_some() {
        words[0] = wave.read(argument, lane).word(0);
    }
    argument.info.width.into()
}

/// `words` has the data and what to compare with, and is left with what the memory held.
fn update(evaluation: &mut Evaluation, bytes: &mut Bytes, offset: u64, size: usize, words: &mut [Word]) -> Result<()> {
    ensure!(offset.is_multiple_of(size as u64), "an atomic access is not aligned");
    let datum = |words: &[Word]| Datum::of(words[0], if size == 8 { words[1] } else { Word::default() });
    let (data, other, instruction) = (datum(words), datum(&words[size / 4..]), evaluation.instruction);
    bytes.load(offset, size, words)?;
    let (old, typed) = (datum(words), instruction.named("data").expect("an update has data"));
    let convert =
        |own: Datum| if typed.info.is_float { evaluation.operand(typed, own.value, false) } else { own.value as i64 };
    let (memory, given, compared) = (convert(old), convert(data), convert(other));
    for (argument, operand) in instruction.arguments.iter().zip(&mut evaluation.inputs.operands) {
        *operand = if argument.info.name == "other" { compared } else { given };
    }
    (evaluation.inputs.memory, evaluation.inputs.other) = (memory, compared);
    let new = (instruction.meaning.computes)(&evaluation.inputs);
    let value = if typed.info.is_float { evaluation.result(typed, new) } else { new as u64 };
    let new = Datum { value, unknown: data.unknown | if new == given { 0 } else { old.unknown } };
    bytes.store(offset, size, &[new.word(0), new.word(1)])
}
