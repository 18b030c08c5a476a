//! Instructions as bytes.

use super::unwind::{Rule, encode_rule};
use super::walk::{Encoded, Mark, Part, Reach, Reaches, Sink};
use super::{Code, Compiled, LocalUse, Name, Relocation};
use crate::ids::{IdVec, Span};
use crate::ir::{Linkage, Module};
use crate::machine::{Block, Function, Inst, InstFlags, Kind, Location, Operand, Operands};
use crate::target::{Encoding, Extent, Fixup, OpcodeFlags, OpcodeInfo, OperandInfo, Target};
use crate::{Context, Error, Result, bail};

/// A field that holds the distance to a mark.
struct Patch {
    offset: u32,
    to: Mark,
    reaches: fn(i64) -> bool,
    encoding: &'static Encoding,
    operands: Span,
    position: u8,
    block: Block,
    is_branch: bool,
    /// What the block needs if this does not reach.
    fallback: Reach,
}

/// A call that may unwind.
pub struct Site {
    pub code: Span,
    pub pad: Block,
}

#[derive(Default)]
pub struct Buffers {
    /// By [`Part`].
    offsets: IdVec<Block, [u32; 3]>,
    patches: Vec<Patch>,
    /// The relocations against marks, by their index.
    marked: Vec<(usize, Mark)>,
    entries: Vec<Block>,
    pub sites: Vec<Site>,
    /// Where the location changes.
    pub marks: Vec<(u32, Location)>,
    encoded: Vec<u8>,
    /// For each opcode, whether it has an address among its operands.
    refers: Vec<bool>,
}

impl Buffers {
    fn offset(&self, mark: Mark) -> u32 {
        self.offsets[mark.block][mark.part as usize]
    }

    /// The function's own start stands for a block that is never reached.
    pub fn start_of(&self, block: Block) -> u32 {
        if block.is_some() { self.offset(Mark::start(block)) } else { 0 }
    }

    fn distance(&self, patch: &Patch) -> i64 {
        i64::from(self.offset(patch.to)) - i64::from(patch.offset)
    }

    /// Lengthens each branch that would not reach `margin` times its distance, and counts them. It foresees which
    /// others those push out of reach, so that one more encoding mostly does.
    pub fn relax(&self, margin: i64, reaches: &mut IdVec<Block, Reaches>) -> Result<u64> {
        /// The bytes that a branch is taken to grow by, and how often to look for more that must.
        const GROWTH: i64 = 4;
        const PASSES: usize = 6;
        let (patches, mut count) = (&self.patches, 0);
        // For each patch, whether it grows, and what those before it add.
        let (mut grows, mut added) = (vec![false; patches.len()], vec![0; patches.len() + 1]);
        for pass in 0..PASSES {
            let before = count;
            for (index, patch) in patches.iter().enumerate() {
                let reach = reaches[patch.block].of_mut(patch.is_branch);
                if patch.fallback <= *reach {
                    continue;
                }
                let to = self.offset(patch.to);
                let last = if pass == 0 { index } else { patches.partition_point(|other| other.offset < to) };
                if !(patch.reaches)((self.distance(patch) + added[last] - added[index]) * margin) {
                    (*reach, grows[index], count) = (patch.fallback, true, count + 1);
                }
            }
            if count == before {
                break;
            }
            (0..patches.len()).for_each(|index| added[index + 1] = added[index] + GROWTH * i64::from(grows[index]));
        }
        if count == 0 {
            return Err(Error::unsupported("a function that is longer than the target's jumps reach"));
        }
        Ok(count)
    }
}

pub struct Binary<'a> {
    target: &'a Target,
    module: &'a Module,
    in_memory: bool,
    code: &'a mut Code,
    buffers: &'a mut Buffers,
    /// Where the function starts in the code's `bytes`, and in its `tables`.
    start: usize,
    first_table: usize,
    /// The offset that the unwind rules have come to.
    described: u32,
    table: Option<u32>,
    /// The instructions to note as sites.
    site_flags: OpcodeFlags,
    location: Location,
}

impl<'a> Binary<'a> {
    pub fn new(
        cx: &Context<'a>,
        function: &Function,
        code: &'a mut Code,
        start: &Compiled,
        buffers: &'a mut Buffers,
    ) -> Self {
        buffers.offsets.reset(function.blocks.len(), [0; 3]);
        if buffers.refers.is_empty() {
            let refers = |info: &OpcodeInfo| info.operands.iter().any(|own| matches!(own, OperandInfo::Address(_)));
            buffers.refers = cx.target.opcodes.iter().map(refers).collect();
        }
        buffers.patches.clear();
        buffers.marked.clear();
        buffers.entries.clear();
        buffers.sites.clear();
        buffers.marks.clear();
        Binary {
            target: cx.target,
            module: cx.module,
            in_memory: cx.options.in_memory,
            code,
            buffers,
            start: start.bytes.start as usize,
            first_table: start.tables.start as usize,
            described: 0,
            table: None,
            location: Location::NONE,
            site_flags: if function.landing_pads.is_empty() { OpcodeFlags::empty() } else { OpcodeFlags::CALLS },
        }
    }

    #[inline]
    fn offset(&self) -> u32 {
        (self.code.bytes.len() - self.start) as u32
    }

    /// Notes what else there is to know of the instruction just encoded at `offset`.
    #[inline(never)]
    fn note(
        &mut self,
        function: &Function,
        block: Block,
        inst: Inst,
        form: Encoded,
        (offset, field): (u32, u8),
        fallback: Reach,
    ) -> Result<()> {
        let (info, extent) = (form.0, Extent { field, length: (self.offset() - offset) as u8 });
        for (position, operand) in info.operands.iter().enumerate() {
            if let OperandInfo::Address(fixup) = operand {
                self.refer(
                    function,
                    block,
                    Field { offset, extent, inst, form, position: position as u8, fixup },
                    fallback,
                )?;
            }
        }
        if info.flags.intersects(self.site_flags) {
            let may_unwind = !inst.flags.contains(InstFlags::NO_UNWIND);
            let code = Span { start: offset, end: if may_unwind { self.offset() } else { offset } };
            self.buffers.sites.push(Site { code, pad: Block::NONE });
        }
        Ok(())
    }

    /// Notes what the operand at `position` refers to, for the instruction just encoded at `offset`.
    #[inline]
    fn refer(&mut self, function: &Function, block: Block, field: Field, fallback: Reach) -> Result<()> {
        let Field { offset, extent, inst, form: (info, encoding), position, fixup } = field;
        let operands = &function.operands_of(inst)[..info.operands.len()];
        let operand = &operands[usize::from(position)];
        let mark = match operand.kind {
            Kind::Number => return Ok(()),
            Kind::Edge => Some(Mark::of(function, block, operand)),
            Kind::Table => {
                self.table = Some(operand.id);
                Some(Mark::of(function, block, operand))
            }
            Kind::Label if fixup.reaches.is_some() => {
                let label = function.labels[operand.id as usize];
                Some(Mark::start(if label.is_some() { label } else { Block::ENTRY }))
            }
            _ => None,
        };
        if let (Some(to), Some(reaches)) = (mark, fixup.reaches) {
            self.buffers.patches.push(Patch {
                offset,
                to,
                reaches,
                encoding,
                operands: inst.operands,
                position,
                block,
                is_branch: info.flags.contains(OpcodeFlags::BRANCHES),
                fallback,
            });
            return Ok(());
        }
        if !self.target.object.explicit_addends {
            self.code.bytes.truncate(self.start + offset as usize);
            encoding.encode_with(&mut Operands::from(operands), position.into(), operand.value, &mut self.code.bytes);
        }
        let target = match mark {
            Some(mark) => {
                self.buffers.marked.push((self.code.relocations.len(), mark));
                Name::Here
            }
            None => name_of(function, operand)?,
        };
        let mut keep = || {
            let operands = Span::push(&mut self.code.operands, operands.iter().copied());
            LocalUse { offset, extent, opcode: inst.opcode, position, operands }
        };
        if let Name::Symbol(symbol) = target
            && fixup.reaches.is_some()
            && (fixup.is_difference
                || matches!(self.module.symbols[symbol].linkage, Linkage::Internal | Linkage::Private))
        {
            self.code.local_uses.push(keep());
        } else {
            self.code.relocated.extend(self.in_memory.then(keep));
            self.code.relocations.push(Relocation { offset, extent, fixup, target, addend: operand.value });
        }
        Ok(())
    }

    /// Fills in the fields that refer to marks, or says that one does not reach.
    pub fn resolve(self, function: &mut Function) -> bool {
        let bytes = &mut self.code.bytes[self.start..];
        let mut encoded = std::mem::take(&mut self.buffers.encoded);
        for patch in &self.buffers.patches {
            let (operands, position) = (&mut function.operands[patch.operands], usize::from(patch.position));
            let distance = self.buffers.distance(patch) + operands[position].value;
            if !(patch.reaches)(distance) {
                return false;
            }
            encoded.clear();
            patch.encoding.encode_with(operands, position, distance, &mut encoded);
            bytes[patch.offset as usize..][..encoded.len()].copy_from_slice(&encoded);
        }
        self.buffers.encoded = encoded;
        for &(index, mark) in &self.buffers.marked {
            self.code.relocations[index].target = Name::Within(function.symbol, self.buffers.offset(mark));
        }
        let mut entries = self.buffers.entries.iter();
        for table in &self.code.tables[self.first_table..] {
            for (field, &block) in bytes[table.range()].as_chunks_mut::<4>().0.iter_mut().zip(&mut entries) {
                field.copy_from_slice(&self.buffers.start_of(block).wrapping_sub(table.start).to_le_bytes());
            }
        }
        true
    }
}

struct Field {
    offset: u32,
    extent: Extent,
    inst: Inst,
    form: Encoded,
    position: u8,
    fixup: &'static Fixup,
}

impl Encoding {
    /// Appends the instruction with a number in place of the operand at `position`.
    #[inline]
    pub fn encode_with(&self, operands: &mut [Operand], position: usize, number: i64, out: &mut Vec<u8>) {
        let address = std::mem::replace(&mut operands[position], Operand::number(number));
        (self.encode)(self.bits, operands, out);
        operands[position] = address;
    }
}

pub fn name_of(function: &Function, operand: &Operand) -> Result<Name> {
    Ok(match operand.kind {
        Kind::Symbol => Name::Symbol(operand.symbol()),
        Kind::Runtime => Name::Runtime(function.runtime[operand.id as usize]),
        Kind::Constant => Name::Literal(function.symbol, operand.id),
        Kind::Label => Name::Label(function.symbol, operand.id),
        kind => bail!("an operand of kind {kind:?} stands where an address belongs"),
    })
}

impl Sink for Binary<'_> {
    #[inline]
    fn mark(&mut self, mark: Mark) {
        self.buffers.offsets[mark.block][mark.part as usize] = self.offset();
    }

    #[inline(always)]
    fn inst(&mut self, function: &Function, block: Block, inst: Inst, form: Encoded, fallback: Reach) -> Result<()> {
        let (info, encoding) = form;
        let offset = self.offset();
        if inst.location != self.location {
            self.location = inst.location;
            self.buffers.marks.push((offset, inst.location));
        }
        let field = (encoding.encode)(encoding.bits, function.operands_of(inst), &mut self.code.bytes);
        if self.buffers.refers[inst.opcode.index()] | info.flags.intersects(self.site_flags) {
            return self.note(function, block, inst, form, (offset, field), fallback);
        }
        Ok(())
    }

    #[inline]
    fn take_table(&mut self) -> Option<u32> {
        self.table.take()
    }

    fn table(&mut self, block: Block, entries: impl Iterator<Item = Block>) {
        let start = self.offset().next_multiple_of(4);
        let end = start + 4 * Span::push(&mut self.buffers.entries, entries).len() as u32;
        self.buffers.offsets[block][Part::Table as usize] = start;
        self.code.bytes.resize(self.start + end as usize, 0);
        self.code.tables.push(Span { start, end });
    }

    fn rule(&mut self, rule: Rule) {
        let offset = self.offset();
        let advance = (offset - self.described) / self.target.object.instruction_alignment;
        encode_rule(&mut self.code.unwind, advance, rule);
        self.described = offset;
    }

    fn unwinds_to(&mut self, pad: Block) {
        if let Some(site) = self.buffers.sites.last_mut() {
            site.pad = pad;
        }
    }
}
