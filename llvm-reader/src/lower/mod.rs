//! Translates LLVM's instructions into ours, one at a time, checking their types.
//!
//! A front end calls [`Lower::begin`], then a method for each instruction, then [`Lower::finish`]. It names values by
//! slots and blocks by labels, both of which it numbers itself and may use before it defines them.

mod aggregate;
mod arithmetic;
mod call;
mod constant;
mod control;
mod debug;
mod finish;
mod intrinsic;
mod memory;
mod vector;

pub use arithmetic::float_predicate;
pub use call::{CallSite, Callee};
pub use debug::Record;
pub use memory::{Atomicity, MemoryUse, scope_named};

use crate::constants::{ConstantId, Constants};
use crate::globals::Globals;
use crate::types::{Ty, Types};
use backend_core::ids::Span;
use backend_core::ir::{BlockData, Dominance, Function, Inst, Op, Passing, SymbolId, Type, Value};
use backend_core::{Error, Result, bail};
use rustc_hash::FxHashMap;

/// A value of LLVM's. That of an aggregate is where its scalars start in `Lower::scalars`.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub ty: Ty,
    pub value: Value,
}

impl Operand {
    /// What an instruction with no result gives.
    pub const VOID: Operand = Operand { ty: Ty::VOID, value: Value::NONE };

    /// An argument of an intrinsic. All that is kept of it is the number of the float predicate that it may name.
    pub fn metadata(string: Option<&[u8]>) -> Operand {
        Operand { ty: Ty::METADATA, value: string.and_then(float_predicate).map_or(Value::NONE, Value) }
    }

    #[inline]
    fn of(ty: Type, value: Value) -> Operand {
        Operand { ty: Ty::of(ty), value }
    }
}

/// A value, or a constant that has not become one yet, or neither if it is not defined yet.
#[derive(Clone, Copy)]
pub struct Slot {
    pub ty: Ty,
    pub value: Value,
    pub constant: ConstantId,
}

impl Slot {
    pub const UNDEFINED: Slot = Slot { ty: Ty::VOID, value: Value::NONE, constant: ConstantId::NONE };

    pub fn of_constant(ty: Ty, constant: ConstantId) -> Slot {
        Slot { ty, value: Value::NONE, constant }
    }
}

impl From<Operand> for Slot {
    #[inline]
    fn from(operand: Operand) -> Slot {
        Slot { ty: operand.ty, value: operand.value, constant: ConstantId::NONE }
    }
}

const RECENT_CONSTANTS: usize = 256;

pub struct Lower<'a> {
    pub globals: &'a Globals,
    /// The module's types, and those that only this worker's bodies have named.
    pub types: Types,
    pub constants: Constants<'a>,
    pub function: Function,
    pub slots: Vec<Slot>,
    /// The arguments of the next call.
    pub arguments: Vec<Operand>,
    /// Where in the input the instruction is, in the front end's unit. After an error, where that is.
    pub place: usize,
    /// The slots at the start that all bodies share.
    shared_slots: usize,
    /// The shared slots that hold a value of this body.
    borrowed_slots: Vec<u32>,
    /// Stand-ins for the slots that were used before their definitions.
    awaited: FxHashMap<u32, Operand>,
    /// Each stand-in, and the value that it stood for.
    arrived: FxHashMap<Value, Value>,
    scalars: Vec<Value>,
    leaves: Vec<(Ty, u64)>,
    /// Small constants by hash, so that most are made once.
    recent: [Value; RECENT_CONSTANTS],
    result: (Ty, Passing),
    flow: control::Flow,
    dominance: Dominance,
    /// A lifetime marker names memory that may be any local, so none of them can be trusted.
    has_vague_lifetime: bool,
}

impl<'a> Lower<'a> {
    pub fn new(globals: &'a Globals, constants: Constants<'a>, shared_slots: Vec<Slot>) -> Self {
        Lower {
            globals,
            types: globals.types.clone(),
            constants,
            function: Function::default(),
            shared_slots: shared_slots.len(),
            slots: shared_slots,
            arguments: Vec::new(),
            place: 0,
            borrowed_slots: Vec::new(),
            awaited: FxHashMap::default(),
            arrived: FxHashMap::default(),
            scalars: Vec::new(),
            leaves: Vec::new(),
            recent: [Value::NONE; RECENT_CONSTANTS],
            result: (Ty::VOID, Passing::default()),
            flow: control::Flow::default(),
            dominance: Dominance::default(),
            has_vague_lifetime: false,
        }
    }

    /// Starts the body of `symbol`: its parameters take the next slots, and its entry block is open.
    pub fn begin(&mut self, symbol: SymbolId) -> Result<()> {
        self.function.reset(symbol);
        self.slots.truncate(self.shared_slots);
        for slot in self.borrowed_slots.drain(..) {
            self.slots[slot as usize].value = Value::NONE;
        }
        self.awaited.clear();
        self.arrived.clear();
        self.scalars.clear();
        self.recent.fill(Value::NONE);
        self.flow.clear();
        self.has_vague_lifetime = false;
        if self.globals.symbols[symbol].has_prefix {
            return Err(Error::unsupported("prefix or prologue data"));
        }
        self.open_block();
        self.receive_parameters(symbol)?;
        self.constants.restart(self.slots.len());
        Ok(())
    }

    #[inline(always)]
    pub fn open_block(&mut self) {
        let function = &mut self.function;
        let body = Span::new(function.order.len(), function.order.len());
        function.current = function.blocks.add(BlockData { body, ..BlockData::default() });
    }

    /// Whether the last block has its terminator.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.function.current.is_none()
    }

    /// The value in `slot`, which is defined.
    #[inline(always)]
    pub fn defined(&mut self, slot: u32) -> Result<Operand> {
        match self.slots.get(slot as usize) {
            Some(&Slot { ty, value, .. }) if value.is_some() => Ok(Operand { ty, value }),
            _ => Ok(Operand { value: self.first_use(slot)?, ty: self.slots[slot as usize].ty }),
        }
    }

    /// The value in `slot`, which must have this type but need not be defined yet.
    #[inline(always)]
    pub fn typed(&mut self, slot: u32, ty: Ty) -> Result<Operand> {
        match self.slots.get(slot as usize) {
            Some(found) if found.value.is_some() && found.ty == ty => Ok(Operand { ty, value: found.value }),
            _ => Ok(Operand { ty, value: self.typed_slowly(slot, ty)? }),
        }
    }

    fn typed_slowly(&mut self, slot: u32, ty: Ty) -> Result<Value> {
        let is_defined = self.slots.get(slot as usize).is_some_and(|slot| slot.ty != Ty::VOID);
        let operand = if is_defined { self.defined(slot)? } else { self.stand_in(slot, ty)? };
        self.types.expect(ty, operand.ty)?;
        Ok(operand.value)
    }

    fn first_use(&mut self, slot: u32) -> Result<Value> {
        let Some(constant) = self.slots.get(slot as usize).map(|slot| slot.constant).filter(|id| id.is_some()) else {
            bail!("a value is used but never defined");
        };
        let placed = self.function.order.len();
        let value = self.constant(constant)?.value;
        // One that took instructions is made again at each use, which those may not dominate.
        if self.function.order.len() == placed {
            self.slots[slot as usize].value = value;
            self.borrowed_slots.extend(((slot as usize) < self.shared_slots).then_some(slot));
        }
        Ok(value)
    }

    #[cold]
    fn stand_in(&mut self, slot: u32, ty: Ty) -> Result<Operand> {
        if let Some(&known) = self.awaited.get(&slot) {
            return Ok(known);
        }
        // A copy, since nothing folds through one.
        let operand =
            self.each_scalar(ty, |this, ty, _, _| Ok(this.function.insts.add(Inst::new(Op::Copy, ty.ir, []))))?;
        self.awaited.insert(slot, operand);
        Ok(operand)
    }

    /// Puts an instruction's result in the next slot.
    #[inline(always)]
    pub fn define_next(&mut self, operand: Operand) -> Result<()> {
        self.slots.push(operand.into());
        if self.awaited.is_empty() { Ok(()) } else { self.arrive(self.slots.len() as u32 - 1) }
    }

    #[inline(always)]
    pub fn slot_mut(&mut self, slot: u32) -> &mut Slot {
        if self.slots.len() <= slot as usize {
            self.slots.resize(slot as usize + 32, Slot::UNDEFINED);
        }
        &mut self.slots[slot as usize]
    }

    #[inline(always)]
    pub fn define(&mut self, slot: u32, operand: Operand) -> Result<()> {
        if std::mem::replace(self.slot_mut(slot), operand.into()).ty != Ty::VOID {
            bail!("this name is defined twice");
        }
        if self.awaited.is_empty() { Ok(()) } else { self.arrive(slot) }
    }

    #[cold]
    fn arrive(&mut self, slot: u32) -> Result<()> {
        let Some(stand_in) = self.awaited.remove(&slot) else { return Ok(()) };
        let operand = self.defined(slot)?;
        self.types.expect(stand_in.ty, operand.ty)?;
        for index in 0..self.types.scalars(operand.ty) {
            self.arrived.insert(self.scalar(stand_in, index), self.scalar(operand, index));
        }
        Ok(())
    }

    /// `Function::build` for the commonest instructions. The end of the block's body waits for its terminator.
    #[inline(always)]
    fn emit(&mut self, inst: Inst) -> Value {
        let function = &mut self.function;
        let value = function.insts.add(Inst { block: function.current, location: function.location, ..inst });
        function.order.push(value);
        value
    }

    #[inline]
    fn is_block_empty(&self) -> bool {
        self.function.blocks[self.function.current].body.start as usize == self.function.order.len()
    }

    #[inline]
    fn is_constant(&self, value: Value) -> bool {
        self.function[value].op.is_constant()
    }
}
