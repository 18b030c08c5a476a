//! Launches a kernel as the runtime and the hardware would: its arguments, its work-groups and their first registers.

use crate::access::{ADDS_LANE, Memories};
use crate::code_object::{CodeObject, Kernel};
use crate::decode::{EXEC, FIRST_VECTOR, Instruction, Limits, decode};
use crate::memory::{Bytes, GlobalMemory, PRIVATE_APERTURE, SHARED_APERTURE, Word};
use crate::step::step;
use crate::tables::features;
use crate::timing::Timing;
use crate::wave::{Datum, State, Wave, ones};
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeMap;

/// The descriptor's words.
const RESOURCES_3: usize = 44;
const RESOURCES_1: usize = 48;
const RESOURCES_2: usize = 52;
const PROPERTIES: usize = 56;

/// What each lane gets beyond its fixed scratch, if the kernel says that its stack has no known bound.
const DYNAMIC_STACK: usize = 16 << 10;
const MOST_SHARED: usize = 64 << 10;
const SCRATCH_BASE: u64 = 0x7000_ffff_0000;
const SCRATCH_OF_WAVE: u32 = 1 << 24;
/// A kernel that runs longer is taken to hang.
const MOST_INSTRUCTIONS: u64 = 20_000_000;

pub enum Value {
    Bytes(Vec<u8>),
    /// From [`Device::buffer`].
    Address(u64),
    /// So many bytes of the work-group's memory.
    Shared(usize),
}

#[derive(Clone, Copy)]
pub struct Grid {
    pub dimensions: u16,
    /// In work-items.
    pub size: [u32; 3],
    pub group: [u32; 3],
    pub offset: [u64; 3],
}

impl Grid {
    pub fn new(size: [u32; 3], group: [u32; 3]) -> Grid {
        let dimensions = size.iter().rposition(|&size| size > 1).unwrap_or(0) as u16 + 1;
        Grid { dimensions, size, group, offset: [0; 3] }
    }
}

#[derive(Default)]
pub struct Run {
    /// Counted once for each wave.
    pub instructions: u64,
    pub by_name: BTreeMap<&'static str, u64>,
}

/// A loaded code object, and global memory.
pub struct Device<'a> {
    object: &'a CodeObject,
    memory: GlobalMemory,
    base: u64,
}

/// What the waves of one launch share.
struct Launch<'a> {
    object: &'a CodeObject,
    kernel: &'a Kernel,
    grid: Grid,
    base: u64,
    arguments: u64,
    packet: u64,
    limits: Limits,
    /// By their offset in the code, each with how often it ran.
    decoded: Vec<Option<Box<(Instruction, u64)>>>,
    executed: u64,
}

impl<'a> Device<'a> {
    pub fn new(object: &'a CodeObject) -> Self {
        let (mut memory, mut image) = (GlobalMemory::default(), object.image.clone());
        let base = memory.next_base(4096);
        for &place in &object.addresses {
            let field = image[place..].first_chunk_mut().expect("its place was checked");
            *field = u64::from_le_bytes(*field).wrapping_add(base).to_le_bytes();
        }
        memory.add(Bytes::known(image), 4096, object.writable.clone());
        Device { object, memory, base }
    }

    /// The address of a copy of `contents`.
    pub fn buffer(&mut self, contents: &[u8]) -> u64 {
        self.memory.add(Bytes::known(contents.to_vec()), 128, 0..contents.len() as u64)
    }

    pub fn read(&mut self, address: u64, size: usize) -> Result<&[u8]> {
        let (bytes, offset) = self.memory.find(address, None)?;
        bytes.values.get(offset as usize..offset as usize + size).context("that is beyond the buffer")
    }

    pub fn launch(&mut self, name: &str, grid: Grid, values: &[Value]) -> Result<Run> {
        let (object, kernel) = (self.object, self.object.kernel(name)?);
        let items = grid.group.iter().fold(1u64, |items, &size| items.saturating_mul(size.into()));
        ensure!((1..=kernel.figure(".max_flat_workgroup_size")).contains(&items), "the work-group is too large");
        let (arguments, shared) = lay_out_arguments(kernel, &grid, values)?;
        let arguments = self.memory.add(Bytes::known(arguments), 64, 0..0);
        let packet = self.memory.add(Bytes::known(packet(kernel, &grid, shared, self.base, arguments)), 64, 0..0);
        let decoded = object.executable.clone().step_by(4).map(|_| None).collect();
        let limits = limits(object, kernel)?;
        let mut launch =
            Launch { object, kernel, grid, base: self.base, arguments, packet, limits, decoded, executed: 0 };
        for group in positions([0, 1, 2].map(|axis| grid.size[axis].div_ceil(grid.group[axis]))) {
            let needs_flat_scratch = !object.processor.has(features::FLAT_SCRATCH);
            launch.run_group(
                group,
                Memories { global: &mut self.memory, shared: Bytes::unwritten(shared), needs_flat_scratch },
            )?;
        }
        let mut run = Run { instructions: launch.executed, ..Run::default() };
        launch.decoded.iter().flatten().for_each(|own| *run.by_name.entry(own.0.name).or_default() += own.1);
        Ok(run)
    }
}

/// The first axis changes fastest.
fn positions([x, y, z]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..x * y * z).map(move |index| [index % x, index / x % y, index / x / y])
}

/// The bytes of the arguments, and how much memory a work-group then needs.
fn lay_out_arguments(kernel: &Kernel, grid: &Grid, values: &[Value]) -> Result<(Vec<u8>, usize)> {
    let (mut bytes, fixed) =
        (vec![0; kernel.figure(".kernarg_segment_size") as usize], kernel.field(0, 0, 32) as usize);
    let (mut values, mut shared) = (values.iter(), fixed);
    for argument in &kernel.arguments {
        let number = |number: u64| Vec::from_iter(number.to_le_bytes().into_iter().take(argument.size));
        let contents = match argument.kind.strip_prefix("hidden_") {
            Some(kind) => number(hidden(kind, grid, shared - fixed)),
            None => match values.next().context("the kernel takes more arguments")? {
                Value::Bytes(own) => own.clone(),
                Value::Address(address) => number(*address),
                Value::Shared(size) => {
                    shared = shared.next_multiple_of(128) + size;
                    number((shared - size) as u64)
                }
            },
        };
        ensure!(contents.len() == argument.size, "an argument has {} bytes, not {}", argument.size, contents.len());
        let place = bytes.get_mut(argument.offset..argument.offset + argument.size);
        place.context("an argument is beyond its segment")?.copy_from_slice(&contents);
    }
    ensure!(values.next().is_none(), "the kernel takes fewer arguments");
    ensure!(shared <= MOST_SHARED, "a work-group needs too much memory");
    Ok((bytes, shared))
}

fn hidden(kind: &str, grid: &Grid, dynamic_shared: usize) -> u64 {
    let axis = ["_x", "_y", "_z"].iter().enumerate().find_map(|(axis, end)| Some((kind.strip_suffix(end)?, axis)));
    match axis.unwrap_or((kind, 0)) {
        ("block_count", axis) => (grid.size[axis] / grid.group[axis]).into(),
        ("group_size", axis) => grid.group[axis].into(),
        ("remainder", axis) => (grid.size[axis] % grid.group[axis]).into(),
        ("global_offset", axis) => grid.offset[axis],
        ("grid_dims", _) => grid.dimensions.into(),
        ("dynamic_lds_size", _) => dynamic_shared as u64,
        ("private_base", _) => PRIVATE_APERTURE,
        ("shared_base", _) => SHARED_APERTURE,
        _ => 0,
    }
}

/// HSA's kernel dispatch packet.
fn packet(kernel: &Kernel, grid: &Grid, shared: usize, base: u64, arguments: u64) -> Vec<u8> {
    let ([x, y, z], [width, height, depth]) = (grid.group.map(|size| size as u16), grid.size);
    let halves = [2, grid.dimensions, x, y, z, 0].into_iter().flat_map(u16::to_le_bytes);
    let words = [width, height, depth, kernel.field(4, 0, 32), shared as u32].into_iter().flat_map(u32::to_le_bytes);
    halves.chain(words).chain([base + kernel.offset, arguments, 0, 0].into_iter().flat_map(u64::to_le_bytes)).collect()
}

fn limits(object: &CodeObject, kernel: &Kernel) -> Result<Limits> {
    let (processor, blocks) = (object.processor, |byte, first, width| kernel.field(byte, first, width) as u16 + 1);
    ensure!(processor.has(features::WAVE32) == (kernel.field(PROPERTIES, 10, 1) == 1), "its waves are of another size");
    let (all, scalars) = (blocks(RESOURCES_1, 0, 6), (8 * blocks(RESOURCES_1, 6, 4)).min(102));
    Ok(match () {
        _ if processor.has(features::GFX11) => Limits { scalars: 106, vectors: 8 * all, accumulators: 0 },
        _ if processor.has(features::GFX908) => Limits { scalars, vectors: 4 * all, accumulators: 4 * all },
        _ => {
            let vectors = 4 * blocks(RESOURCES_3, 0, 6);
            let accumulators = (8 * all).checked_sub(vectors).context("the accumulators start beyond the registers")?;
            Limits { scalars, vectors, accumulators }
        }
    })
}

impl Launch<'_> {
    fn run_group(&mut self, group: [u32; 3], mut memories: Memories) -> Result<()> {
        let Grid { size, group: full, .. } = self.grid;
        let items =
            Vec::from_iter(positions([0, 1, 2].map(|axis| full[axis].min(size[axis] - group[axis] * full[axis]))));
        let waves =
            items.chunks(self.object.processor.lanes()).zip(0..).map(|(items, index)| self.wave(group, items, index));
        let mut waves = waves.collect::<Result<Vec<_>>>()?;
        while waves.iter().any(|wave| wave.state != State::Ended) {
            for wave in waves.iter_mut().filter(|wave| wave.state != State::Ended) {
                wave.state = State::Running;
                while wave.state == State::Running {
                    self.advance(wave, &mut memories)?;
                }
            }
        }
        Ok(())
    }

    fn advance(&mut self, wave: &mut Wave, memories: &mut Memories) -> Result<()> {
        let (object, offset) = (self.object, wave.pc.wrapping_sub(self.base));
        ensure!(object.executable.contains(&offset) && offset % 4 == 0, "a wave leaves the code: at {offset:#x}");
        let slot = &mut self.decoded[(offset - object.executable.start) as usize / 4];
        let (instruction, count) = &mut **match slot {
            Some(known) => known,
            None => {
                let instruction = decode(object.processor, self.limits, &object.image[offset as usize..]);
                slot.insert(Box::new((instruction.with_context(|| format!("at {offset:#x}"))?, 0)))
            }
        };
        *count += 1;
        self.executed += 1;
        if self.executed > MOST_INSTRUCTIONS {
            bail!("it does not end");
        }
        step(object.processor, instruction, wave, memories)
            .with_context(|| format!("{} at {offset:#x}", instruction.name))
    }

    fn wave(&self, group: [u32; 3], items: &[[u32; 3]], index: u32) -> Result<Wave> {
        let (kernel, processor) = (self.kernel, self.object.processor);
        let scratch = kernel.field(4, 0, 32) as usize + DYNAMIC_STACK * kernel.field(PROPERTIES, 11, 1) as usize;
        let scratch = scratch * kernel.field(RESOURCES_2, 0, 1) as usize;
        let mut wave =
            Wave::new(self.base + kernel.entry(), processor.lanes(), self.limits, scratch, Timing::new(processor));
        let scratch_offset = SCRATCH_OF_WAVE * (index + 1);
        (wave.mode, wave.scratch_base) = (kernel.field(RESOURCES_1, 12, 8), SCRATCH_BASE + u64::from(scratch_offset));
        ensure!(wave.mode & 15 == 0, "only rounding to nearest is simulated");
        wave.set_mask(EXEC, Datum::known(ones(items.len() as u32)));
        for (word, code) in self.first_scalars(group, scratch_offset)?.into_iter().zip(0..) {
            *wave.register(code, 0) = word;
        }
        let axes = kernel.field(RESOURCES_2, 11, 2) as usize + 1;
        for (lane, item) in items.iter().enumerate() {
            if processor.has(features::GFX908) {
                (FIRST_VECTOR..)
                    .zip(&item[..axes])
                    .for_each(|(code, &id)| *wave.register(code, lane) = Word::known(id));
            } else {
                let packed = item[..axes].iter().rev().fold(0, |packed, id| packed << 10 | id);
                *wave.register(FIRST_VECTOR, lane) = Word::known(packed);
            }
        }
        Ok(wave)
    }

    fn first_scalars(&self, group: [u32; 3], scratch_offset: u32) -> Result<Vec<Word>> {
        let (kernel, pair) = (self.kernel, |number: u64| vec![number as u32, (number >> 32) as u32]);
        let resource = [pair(SCRATCH_BASE), vec![u32::MAX, ADDS_LANE]].concat();
        let (queue, id, size) = (pair(0), pair(0), vec![kernel.field(4, 0, 32)]);
        let optional = [resource, pair(self.packet), queue, pair(self.arguments), id, pair(SCRATCH_BASE), size];
        let asked = optional.into_iter().zip(0..).filter(|&(_, bit)| kernel.field(PROPERTIES, bit, 1) == 1);
        let mut words = Vec::from_iter(asked.flat_map(|(words, _)| words).map(Word::known));
        let count = kernel.field(RESOURCES_2, 1, 5) as usize;
        ensure!(words.len() <= count, "the descriptor asks for more registers than it counts");
        ensure!(kernel.field(PROPERTIES, 16, 7) == 0, "preloaded arguments are not simulated");
        words.resize(count, Word::UNWRITTEN);
        let ids = group.into_iter().zip(7..).filter(|&(_, bit)| kernel.field(RESOURCES_2, bit, 1) == 1);
        words.extend(ids.map(|(id, _)| Word::known(id)));
        words.extend((kernel.field(RESOURCES_2, 10, 1) == 1).then_some(Word::UNWRITTEN));
        let has_offset = kernel.field(RESOURCES_2, 0, 1) == 1 && !self.object.processor.has(features::FLAT_SCRATCH);
        words.extend(has_offset.then_some(Word::known(scratch_offset)));
        Ok(words)
    }
}
