//! The block of a function.

use super::constants::ConstantReader;
use super::metadata::{BRANCH_WEIGHTS, Index, Metadata};
use super::stream::{BlockSpan, Entry, Fields, Stream, at, numbered, signed, unknown};
use super::{Bitcode, alignment, block};
use crate::constants::{Binary, Cast, ConstantId, Constants};
use crate::lower::{Atomicity, Lower, MemoryUse, Operand, Slot};
use crate::types::Ty;
use backend_core::ir::{self, Block, Function, Op, Ordering, Promises, SymbolId, Update};
use backend_core::{Error, Result, bail};

mod code {
    pub const DECLARE_BLOCKS: u32 = 1;
    pub const BINARY: u32 = 2;
    pub const CAST: u32 = 3;
    pub const EXTRACT_LANE: u32 = 6;
    pub const INSERT_LANE: u32 = 7;
    pub const SHUFFLE: u32 = 8;
    pub const RET: u32 = 10;
    pub const BR: u32 = 11;
    pub const SWITCH: u32 = 12;
    pub const INVOKE: u32 = 13;
    pub const UNREACHABLE: u32 = 15;
    pub const PHI: u32 = 16;
    pub const ALLOCA: u32 = 19;
    pub const LOAD: u32 = 20;
    pub const VA_ARG: u32 = 23;
    pub const EXTRACT_VALUE: u32 = 26;
    pub const INSERT_VALUE: u32 = 27;
    pub const COMPARE: u32 = 28;
    pub const SELECT: u32 = 29;
    pub const INDIRECT_BR: u32 = 31;
    pub const LOCATION_AGAIN: u32 = 33;
    pub const CALL: u32 = 34;
    pub const LOCATION: u32 = 35;
    pub const FENCE: u32 = 36;
    pub const RESUME: u32 = 39;
    pub const LANDING_PAD: u32 = 47;
    pub const ATOMIC_LOAD: u32 = 41;
    pub const ELEMENT_ADDRESS: u32 = 43;
    pub const STORE: u32 = 44;
    pub const ATOMIC_STORE: u32 = 45;
    pub const COMPARE_EXCHANGE: u32 = 46;
    pub const FIRST_WINDOWS_EH: u32 = 48;
    pub const LAST_WINDOWS_EH: u32 = 52;
    pub const BUNDLE: u32 = 55;
    pub const NEGATE: u32 = 56;
    pub const CALL_BR: u32 = 57;
    pub const FREEZE: u32 = 58;
    pub const ATOMIC_UPDATE: u32 = 59;
    pub const LABEL_USERS: u32 = 60;
    pub const FIRST_DEBUG_RECORD: u32 = 61;
    pub const LAST_DEBUG_RECORD: u32 = 66;
}

pub struct Reader<'a> {
    stream: Option<Stream<'a>>,
    body: Body<'a>,
}

pub struct Body<'a> {
    pub(super) file: &'a Bitcode<'a>,
    pub lower: Lower<'a>,
    constants: Option<Stream<'a>>,
    attachments: Option<Stream<'a>>,
    pub(super) metadata: Metadata<'a>,
    pub last_place: ir::debug::Place,
    /// The function's block of metadata, until something needs it.
    unread_metadata: Option<BlockSpan>,
    declared_blocks: u64,
    /// By block, the number of its terminator among the function's instructions.
    terminators: Vec<u32>,
    /// The tag of an operand bundle of the next call.
    pub bundle: Option<&'a [u8]>,
    pub labels: Vec<u32>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(file: &'a Bitcode<'a>) -> Self {
        let ids = (0..file.values.next_id().0).map(ConstantId);
        let slots = ids.map(|id| file.values.get(id).map_or(Slot::UNDEFINED, |value| Slot::of_constant(value.ty, id)));
        let body = Body {
            file,
            lower: Lower::new(&file.globals, Constants::within(&file.values), slots.collect()),
            constants: None,
            attachments: None,
            metadata: Metadata::new(&file.metadata),
            last_place: Default::default(),
            unread_metadata: None,
            declared_blocks: 0,
            terminators: Vec::new(),
            bundle: None,
            labels: Vec::new(),
        };
        Reader { stream: None, body }
    }
}

/// A stream over `block`, with the buffers of the last one of its kind.
fn reuse<'s, 'a>(stream: &'s mut Option<Stream<'a>>, file: &Bitcode<'a>, block: BlockSpan) -> &'s mut Stream<'a> {
    let stream = stream.get_or_insert_with(|| Stream::new(file.bytes, block, &file.info));
    stream.restart(block);
    stream
}

impl ir::BodyReader for Reader<'_> {
    fn read(&mut self, symbol: SymbolId, function: &mut Function) -> Result<()> {
        let Reader { stream, body } = self;
        let file = body.file;
        let Some(&Some(block)) = file.bodies.get(symbol.index()) else {
            bail!("`{}` has no body", file.globals.name(symbol));
        };
        std::mem::swap(function, &mut body.lower.function);
        body.lower.place = block.start;
        let result = body.read(symbol, reuse(stream, file, block));
        std::mem::swap(function, &mut body.lower.function);
        result.map_err(|error| at(error, body.lower.place).in_function(file.globals.name(symbol)))
    }
}

impl<'a> Body<'a> {
    fn read(&mut self, symbol: SymbolId, stream: &mut Stream) -> Result<()> {
        self.lower.begin(symbol)?;
        for &label in self.file.globals.labels.of(symbol) {
            self.lower.take_address(label);
        }
        (self.metadata.function, self.unread_metadata) = (Index::default(), None);
        (self.declared_blocks, self.bundle) = (0, None);
        self.terminators.clear();
        let (mut instructions, has_debug_info) = (0, self.file.has_debug_info);
        loop {
            self.lower.place = stream.position();
            let code = match stream.next(|code| !has_debug_info && is_debug_info(code))? {
                Entry::Record(code) => code,
                Entry::Block => {
                    self.nested(stream.nested)?;
                    continue;
                }
                Entry::End => break,
            };
            let mut fields = stream.fields();
            match code {
                _ if is_debug_info(code) => {
                    if has_debug_info {
                        self.debug_record(code, fields)?;
                    }
                    continue;
                }
                code::LABEL_USERS => continue,
                code::DECLARE_BLOCKS => {
                    self.declared_blocks = fields.next()?;
                    if self.declared_blocks > stream.remaining() as u64 {
                        bail!("the function declares more blocks than it has room for");
                    }
                    continue;
                }
                code::BUNDLE => {
                    self.bundle.get_or_insert(numbered(&self.file.bundle_tags, fields.next()?, "operand bundle")?);
                    continue;
                }
                _ if self.lower.is_closed() => bail!("an instruction follows the last block"),
                _ => {
                    if has_debug_info {
                        self.lower.next_place();
                    }
                    self.instruction(code, fields)?
                }
            }
            if self.lower.is_closed() {
                self.terminators.push(instructions);
                if (self.terminators.len() as u64) < self.declared_blocks {
                    self.lower.open_block();
                }
            }
            instructions += 1;
        }
        if has_debug_info {
            self.read_debug_nodes()?;
        }
        self.lower.finish(|_, label| Block(label))
    }

    #[inline(never)]
    fn nested(&mut self, block: BlockSpan) -> Result<()> {
        let (file, lower) = (self.file, &mut self.lower);
        match block.id {
            block::CONSTANTS => {
                if lower.constants.next_id().index() != lower.slots.len() {
                    bail!("constants follow instructions");
                }
                let reader =
                    ConstantReader { table: &file.types, types: &lower.types, symbols: file.globals.symbols.len() };
                reader.read(reuse(&mut self.constants, file, block), &mut lower.constants)?;
                for id in (lower.slots.len() as u32..lower.constants.next_id().0).map(ConstantId) {
                    lower.slots.push(Slot::of_constant(lower.constants.get(id)?.ty, id));
                }
            }
            block::METADATA => self.unread_metadata = Some(block),
            block::ATTACHMENTS => {
                // Most functions have many attachments and no weights, whose name would be there as plain bytes.
                let mentions =
                    |own: BlockSpan| memchr::memmem::find(&file.bytes[own.start / 8..own.end / 8], BRANCH_WEIGHTS);
                let has_own = self.metadata.function.has_weights || self.unread_metadata.and_then(mentions).is_some();
                if self.terminators.len() > 1 && (file.metadata.has_weights || has_own) {
                    self.read_weights(block)?;
                }
                if self.lower.function.kernel.is_some() {
                    self.read_annotations(block)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The function's own record, if it has one, is the first.
    fn read_annotations(&mut self, block: BlockSpan) -> Result<()> {
        let (file, mut annotations) = (self.file, Vec::new());
        let mut stream = Stream::new(file.bytes, block, &file.info);
        if let Entry::Record(_) = stream.next_slowly()?
            && let (pairs, []) = stream.fields().0.as_chunks()
        {
            self.metadata()?;
            for &[kind, node] in pairs {
                let named = file
                    .metadata_kinds
                    .iter()
                    .filter_map(|own| own.split_first())
                    .find(|own| u64::from(*own.0) == kind);
                let name = String::from_utf8_lossy(named.map_or(&[], |own| own.1)).into_owned();
                annotations.push((name, self.metadata.texts(node, &self.lower.constants)?));
            }
        }
        self.lower.function.kernel.get_or_insert_default().annotations = annotations;
        Ok(())
    }

    fn read_weights(&mut self, block: BlockSpan) -> Result<()> {
        const PROFILE: u64 = 2;
        let mut stream = self.attachments.take();
        reuse(&mut stream, self.file, block).for_each(|_, fields| {
            // An instruction's record has its number and then pairs of a kind and a node; the function's only pairs.
            if let [instruction, pairs @ ..] = fields.0
                && let (pairs, []) = pairs.as_chunks()
                && let Some(&[_, node]) = pairs.iter().find(|pair| pair[0] == PROFILE)
                && let Ok(block) = self.terminators.binary_search(&(*instruction as u32))
            {
                self.metadata()?;
                let weights = self.metadata.weights(node, &self.lower.constants)?;
                self.lower.weigh(Block(block as u32), &weights);
            }
            Ok(())
        })?;
        self.attachments = stream;
        Ok(())
    }

    pub(super) fn metadata(&mut self) -> Result<&mut Metadata<'a>> {
        if let Some(block) = self.unread_metadata.take() {
            self.metadata.function = Index::new(self.file.bytes, block, &self.file.info)?;
        }
        Ok(&mut self.metadata)
    }

    #[inline(always)]
    pub fn ty(&self, fields: &mut Fields) -> Result<Ty> {
        numbered(&self.file.types, fields.next()?, "type").copied()
    }

    /// Operands are counted back from the instruction's own number.
    #[inline(always)]
    pub fn slot(&self, field: u64) -> u32 {
        (self.lower.slots.len() as u32).wrapping_sub(field as u32)
    }

    /// A value, with its type if it comes later.
    #[inline(always)]
    pub fn operand(&mut self, fields: &mut Fields) -> Result<Operand> {
        let slot = self.slot(fields.next()?);
        if (slot as usize) < self.lower.slots.len() {
            return self.lower.defined(slot);
        }
        let ty = self.ty(fields)?;
        self.lower.typed(slot, ty)
    }

    #[inline(always)]
    pub fn typed(&mut self, fields: &mut Fields, ty: Ty) -> Result<Operand> {
        self.lower.typed(self.slot(fields.next()?), ty)
    }

    #[inline(always)]
    pub fn label(&self, field: u64) -> Result<u32> {
        if field < self.declared_blocks { Ok(field as u32) } else { Err(unknown("block", field)) }
    }

    /// The instructions that most code is made of.
    #[inline(always)]
    fn instruction(&mut self, code: u32, mut record: Fields) -> Result<()> {
        let fields = &mut record;
        let result = match code {
            code::BR => {
                let taken = self.label(fields.next()?)?;
                match fields.optional() {
                    None => self.lower.jump(taken),
                    Some(not_taken) => {
                        let (not_taken, condition) = (self.label(not_taken)?, self.typed(fields, Ty::BOOL)?);
                        self.lower.branch(condition.value, taken, not_taken);
                    }
                }
                return Ok(());
            }
            code::ELEMENT_ADDRESS => {
                let (flags, source, base) = (fields.next()?, self.ty(fields)?, self.operand(fields)?);
                let mut address = self.lower.begin_address(source, base)?;
                address.never_wraps = flags & 4 != 0;
                while !fields.is_empty() {
                    let index = self.operand(fields)?;
                    self.lower.index(&mut address, index)?;
                }
                self.lower.finish_address(address)
            }
            code::LOAD => {
                let (address, ty) = (self.operand(fields)?, self.ty(fields)?);
                self.lower.load(ty, address, plain_use(fields)?)?
            }
            code::STORE => {
                let (address, stored) = (self.operand(fields)?, self.operand(fields)?);
                return self.lower.store(stored, address, plain_use(fields)?);
            }
            code::COMPARE => {
                let a = self.operand(fields)?;
                let (b, predicate) = (self.typed(fields, a.ty)?, fields.next()?);
                self.lower.compare(predicate, a, b.value, float_promises(fields.or_zero(0)))?
            }
            code::BINARY => {
                let a = self.operand(fields)?;
                let (b, operator) = (self.typed(fields, a.ty)?, *numbered(&Binary::ALL, fields.next()?, "operator")?);
                let flags = fields.or_zero(0);
                let promises = match operator {
                    _ if a.ty.ir.is_float() => float_promises(flags),
                    Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl => wrap_promises(flags),
                    Binary::Udiv | Binary::Sdiv | Binary::Lshr | Binary::Ashr if flags & 1 != 0 => Promises::EXACT,
                    Binary::Or if flags & 1 != 0 => Promises::DISJOINT,
                    _ => Promises::empty(),
                };
                self.lower.binary(operator, a, b.value, promises)?
            }
            code::CAST => {
                let (a, to, cast) =
                    (self.operand(fields)?, self.ty(fields)?, *numbered(&Cast::ALL, fields.next()?, "cast")?);
                let promises = match (cast, fields.or_zero(0)) {
                    (Cast::Zext | Cast::UiToFp, 1) => Promises::NON_NEGATIVE,
                    (Cast::Trunc, flags) => wrap_promises(flags),
                    (Cast::FpTrunc | Cast::FpExt, flags) => float_promises(flags),
                    _ => Promises::empty(),
                };
                self.lower.cast(cast, a, to, promises)?
            }
            code::PHI => {
                let result = self.lower.phi(self.ty(fields)?)?;
                for &[value, label] in fields.0.as_chunks().0 {
                    self.lower.add_incoming(self.slot(signed(value) as u64), self.label(label)?);
                }
                result
            }
            code::CALL => return self.call(Op::Call, record),
            _ => return self.rarer_instruction(code, record),
        };
        self.lower.define_next(result)
    }

    #[inline(never)]
    fn rarer_instruction(&mut self, code: u32, mut record: Fields) -> Result<()> {
        let fields = &mut record;
        let result = match code {
            code::SELECT => {
                let a = self.operand(fields)?;
                let (b, condition) = (self.typed(fields, a.ty)?, self.operand(fields)?);
                self.lower.select(condition, a, b.value, float_promises(fields.or_zero(0)))?
            }
            code::ALLOCA => {
                let (ty, count_type, [count, flags]) = (self.ty(fields)?, self.ty(fields)?, fields.take()?);
                if flags & 0xa0 != 0 {
                    return Err(Error::unsupported(if flags & 0x20 != 0 { "`inalloca`" } else { "`swifterror`" }));
                }
                let count = self.lower.typed(count as u32, count_type)?;
                let space = fields.optional().unwrap_or(self.lower.types.layout.stack_space);
                self.lower.alloca(ty, count, alignment(flags & 31 | (flags >> 8 & 7) << 5)?, space)?
            }
            code::NEGATE => {
                let a = self.operand(fields)?;
                self.lower.negate(a, float_promises(fields.or_zero(1)))?
            }
            code::FREEZE => {
                let a = self.operand(fields)?;
                self.lower.freeze(a)?
            }
            code::EXTRACT_VALUE => {
                let aggregate = self.operand(fields)?;
                self.lower.extract_value(aggregate, fields.0)?
            }
            code::INSERT_VALUE => {
                let (aggregate, member) = (self.operand(fields)?, self.operand(fields)?);
                self.lower.insert_value(aggregate, member, fields.0)?
            }
            code::EXTRACT_LANE => {
                let (vector, index) = (self.operand(fields)?, self.operand(fields)?);
                self.lower.extract_lane(vector, index)?
            }
            code::INSERT_LANE => {
                let vector = self.operand(fields)?;
                let (lane, index) = (self.typed(fields, vector.ty.lane())?, self.operand(fields)?);
                self.lower.insert_lane(vector, lane, index)?
            }
            code::SHUFFLE => {
                let a = self.operand(fields)?;
                let b = self.typed(fields, a.ty)?;
                self.lower.shuffle(a, b.value, ConstantId(self.slot(fields.next()?)))?
            }
            code::VA_ARG => {
                let list_type = self.ty(fields)?;
                let list = self.typed(fields, list_type)?;
                self.lower.next_variadic(list, self.ty(fields)?)?
            }
            code::LANDING_PAD => {
                let (ty, [is_cleanup, clauses]) = (self.ty(fields)?, fields.take()?);
                self.lower.arguments.clear();
                for _ in 0..clauses {
                    let (_kind, clause) = (fields.next()?, self.operand(fields)?);
                    self.lower.arguments.push(clause);
                }
                self.lower.landing_pad(ty, is_cleanup != 0)?
            }
            code::ATOMIC_LOAD => {
                let (address, ty, how) = (self.operand(fields)?, self.ty(fields)?, plain_use(fields)?);
                self.lower.load(ty, address, MemoryUse { atomic: Some(self.atomicity(fields)?), ..how })?
            }
            code::ATOMIC_UPDATE => {
                let (address, operand, [update, volatile]) =
                    (self.operand(fields)?, self.operand(fields)?, fields.take()?);
                let atomic = Some(self.atomicity(fields)?);
                let how = MemoryUse { alignment: alignment(fields.or_zero(0))?, is_volatile: volatile != 0, atomic };
                self.lower.update(*numbered(&Update::ALL, update, "atomic operation")?, address, operand, how)?
            }
            code::COMPARE_EXCHANGE => {
                let (address, expected) = (self.operand(fields)?, self.operand(fields)?);
                let (new, is_volatile) = (self.typed(fields, expected.ty)?, fields.next()? != 0);
                let (atomic, on_failure) = (Some(self.atomicity(fields)?), ordering(fields.next()?)?);
                let how = MemoryUse { alignment: alignment(fields.or_zero(1))?, is_volatile, atomic };
                self.lower.compare_exchange(address, expected, new.value, how, on_failure)?
            }
            _ => return self.statement(code, record),
        };
        self.lower.define_next(result)
    }

    fn statement(&mut self, code: u32, mut record: Fields) -> Result<()> {
        let fields = &mut record;
        match code {
            code::RET => {
                let operand = if fields.is_empty() { Operand::VOID } else { self.operand(fields)? };
                self.lower.ret(operand)?;
            }
            code::SWITCH => {
                let ty = self.ty(fields)?;
                let subject = self.typed(fields, ty)?;
                let switch = self.lower.begin_switch(subject, self.label(fields.next()?)?)?;
                while let Some(value) = fields.optional() {
                    let value = self.lower.defined(value as u32)?;
                    self.lower.add_case(&switch, value, self.label(fields.next()?)?)?;
                }
                self.lower.finish_multiway(switch)?;
            }
            code::INDIRECT_BR => {
                let ty = self.ty(fields)?;
                let address = self.typed(fields, ty)?;
                let branch = self.lower.begin_indirect_branch(address)?;
                for &label in fields.0 {
                    self.lower.add_target(&branch, self.label(label)?);
                }
                self.lower.finish_multiway(branch)?;
            }
            code::ATOMIC_STORE => {
                let (address, stored, how) = (self.operand(fields)?, self.operand(fields)?, plain_use(fields)?);
                self.lower.store(stored, address, MemoryUse { atomic: Some(self.atomicity(fields)?), ..how })?;
            }
            code::RESUME => {
                let exception = self.operand(fields)?;
                self.lower.resume(exception)?;
            }
            code::FENCE => self.lower.fence(self.atomicity(fields)?),
            code::UNREACHABLE => self.lower.unreachable(),
            code::INVOKE => self.call(Op::Invoke, record)?,
            code::CALL_BR => self.call(Op::AsmGoto, record)?,
            code::FIRST_WINDOWS_EH..=code::LAST_WINDOWS_EH => {
                return Err(Error::unsupported("Windows exception handling"));
            }
            _ => return Err(unknown("kind of instruction", code.into())),
        }
        Ok(())
    }

    fn atomicity(&self, fields: &mut Fields) -> Result<Atomicity> {
        Ok((ordering(fields.next()?)?, *numbered(&self.file.scopes, fields.next()?, "scope")?))
    }
}

#[inline(always)]
fn is_debug_info(code: u32) -> bool {
    matches!(code, code::LOCATION | code::LOCATION_AGAIN | code::FIRST_DEBUG_RECORD..=code::LAST_DEBUG_RECORD)
}

fn ordering(field: u64) -> Result<Ordering> {
    // 1 is `unordered`, which `monotonic` implies.
    numbered(&Ordering::ALL, if field == 1 { 0 } else { field.wrapping_sub(2) }, "ordering").copied()
}

#[inline(always)]
fn plain_use(fields: &mut Fields) -> Result<MemoryUse> {
    let [align, volatile] = fields.take()?;
    Ok(MemoryUse { alignment: alignment(align)?, is_volatile: volatile != 0, atomic: None })
}

#[inline(always)]
fn wrap_promises(flags: u64) -> Promises {
    let [unsigned, signed] = [Promises::NO_UNSIGNED_WRAP, Promises::NO_SIGNED_WRAP];
    [Promises::empty(), unsigned, signed, unsigned | signed][flags as usize & 3]
}

/// Our promises about floats are in the order of LLVM's, which start at its second bit.
#[inline(always)]
pub fn float_promises(flags: u64) -> Promises {
    Promises::from_bits_retain(((flags >> 1) as u16 & 0x7f) * Promises::NO_NANS.bits())
}
