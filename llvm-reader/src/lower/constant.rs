//! Constants as values. An expression that does not fold becomes instructions where it is used.

use super::{Lower, Operand, RECENT_CONSTANTS};
use crate::constants::{Binary, Budget, Constant, ConstantId, Constants, Form, Number};
use crate::limits;
use crate::types::Ty;
use backend_core::ir::{Access, Build, Op, Promises, SymbolId, Type, Value};
use backend_core::{Error, Result, bail};

impl Lower<'_> {
    /// `bits`, sign-extended, in each lane of `ty`.
    #[inline]
    pub fn integer(&mut self, ty: Type, bits: i64) -> Value {
        if ty.is_vector() || ty.lane_bits() > 64 {
            return self.wide_integer(ty, bits);
        }
        let bits = ty.sign_extend(bits);
        let hash = (bits as u64 ^ u64::from(ty.lane_bits()) << 20).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56;
        let recent = &mut self.recent[hash as usize % RECENT_CONSTANTS];
        if !self.function.insts.get(recent.index()).is_some_and(|inst| inst.ty == ty && inst.bits() == bits) {
            *recent = self.function.constant(ty, bits);
        }
        *recent
    }

    #[inline(never)]
    fn wide_integer(&mut self, ty: Type, bits: i64) -> Value {
        self.lanes_constant(ty, |_| bits)
    }

    /// A wide scalar or a vector, from the sign-extended bits of each lane.
    pub(super) fn lanes_constant(&mut self, ty: Type, lane: impl Fn(u32) -> i64) -> Value {
        self.function
            .wide_constant(ty, (0..ty.lanes()).flat_map(|index| Number::Bits(lane(index)).bytes(ty.lane_bits())))
    }

    #[inline]
    pub fn symbol(&mut self, symbol: SymbolId) -> Operand {
        let global = &self.globals.symbols[symbol];
        let (ty, address) = (global.pointer, self.function.symbol_address(global.pointer.ir, symbol, 0));
        Operand { ty, value: if global.is_thread_local { self.function.tls_address(ty.ir, address) } else { address } }
    }

    pub fn constant(&mut self, id: ConstantId) -> Result<Operand> {
        let Constant { ty, form, .. } = self.constants.get(id)?;
        match form {
            Form::Symbol(symbol) => return Ok(self.symbol(symbol)),
            Form::Zero if ty.is_single() => return Ok(Operand { ty, value: self.integer(ty.ir, 0) }),
            Form::Bits(bits) => return Ok(Operand { ty, value: self.integer(ty.ir, bits) }),
            _ => {}
        }
        let constants = std::mem::take(&mut self.constants);
        let operand = self.evaluate(&constants, id, &mut Budget::new(limits::CONSTANT_PARTS));
        self.constants = constants;
        operand
    }

    fn evaluate(&mut self, constants: &Constants, id: ConstantId, budget: &mut Budget) -> Result<Operand> {
        budget.enter()?;
        self.next_aggregate()?;
        let constant = constants.get(id)?;
        let ty = constant.ty;
        let operand = match constant.form {
            Form::Zero => self.each_scalar(ty, |this, ty, _, _| Ok(this.integer(ty.ir, 0)))?,
            Form::Undef => self.each_scalar(ty, |this, ty, _, _| Ok(this.function.undef(ty.ir)))?,
            Form::Bits(bits) => Operand { ty, value: self.integer(ty.ir, bits) },
            Form::Bytes => self.each_scalar(ty, |this, ty, index, _| {
                let start = index as usize * ty.ir.bytes() as usize;
                let part = Constant { ty, bytes: constant.bytes.get(start..).unwrap_or(&[]), ..constant };
                this.numbers(constants, &part)
            })?,
            Form::Symbol(symbol) => self.symbol(symbol),
            Form::Label(function, label) if function == self.function.symbol && ty.is_scalar_pointer() => {
                let position = self.take_address(label);
                Operand { ty, value: self.function.block_address(ty.ir, position) }
            }
            Form::Label(function, label) => {
                let holder = self.globals.labels.holders.get(&(function, label)).filter(|_| ty.is_scalar_pointer());
                let holder = *holder.ok_or_else(|| Error::unsupported(crate::FOREIGN_LABEL))?;
                let address = self.function.symbol_address(ty.ir, holder, 0);
                Operand { ty, value: self.function.load(ty.ir, Access::aligned(ty.ir.bytes().into()), address) }
            }
            Form::Assembly { .. } => bail!("inline assembly can only be called"),
            Form::Refused(what) => return Err(Error::unsupported(what)),
            Form::Aggregate if ty.ir.is_vector() => self.vector_constant(constants, &constant, budget)?,
            _ => {
                let evaluated = if constant.form == Form::Shuffle { 2 } else { usize::MAX };
                let operands = constant.operands.iter().take(evaluated).map(|&id| self.evaluate(constants, id, budget));
                let operands = operands.collect::<Result<Vec<_>>>()?;
                self.combine(constants, &constant, &operands)?
            }
        };
        self.types.expect(ty, operand.ty)?;
        budget.leave();
        Ok(operand)
    }

    /// The lanes of a scalar or vector that are plain numbers, with zero in the others.
    fn numbers(&mut self, constants: &Constants, constant: &Constant) -> Result<Value> {
        let ty = constant.ty.ir;
        let lane = |index| Ok(constants.lane(constant, index as usize)?.unwrap_or(Number::Undef));
        if !ty.is_vector() && ty.bits() <= 64 {
            return Ok(self.integer(ty, lane(0)?.low_bits(ty.bits())));
        }
        let lanes = (0..ty.lanes()).map(lane).collect::<Result<Vec<_>>>()?;
        Ok(self.function.wide_constant(ty, lanes.into_iter().flat_map(|lane| lane.bytes(ty.lane_bits()))))
    }

    fn vector_constant(&mut self, constants: &Constants, vector: &Constant, budget: &mut Budget) -> Result<Operand> {
        let mut value = self.numbers(constants, vector)?;
        if vector.operands.len() != vector.ty.ir.lanes() as usize {
            bail!("the lanes of a constant do not match its type");
        }
        for (index, &id) in vector.operands.iter().enumerate() {
            if constants.lane(vector, index)?.is_none() {
                let (lane, index) = (self.evaluate(constants, id, budget)?, self.integer(Type::I32, index as i64));
                value = self.function.insert_lane(value, lane.value, index);
            }
        }
        Ok(Operand { ty: vector.ty, value })
    }

    #[inline(never)]
    fn combine(&mut self, constants: &Constants, constant: &Constant, operands: &[Operand]) -> Result<Operand> {
        let (ty, none) = (constant.ty, Promises::empty());
        match (constant.form, operands) {
            (Form::Aggregate, _) if self.types.length(ty) == Some(operands.len() as u64) => {
                self.types.checked_scalars(ty)?;
                let value = self.next_aggregate()?;
                for (index, &member) in (0..).zip(operands) {
                    self.types.expect(self.types.member(ty, index)?.ty, member.ty)?;
                    for index in 0..self.types.scalars(member.ty) {
                        self.scalars.push(self.scalar(member, index));
                    }
                }
                Ok(Operand { ty, value })
            }
            (Form::Cast(cast), &[a]) => self.cast(cast, a, ty, none),
            (Form::Binary(operator), &[a, b]) if a.ty == b.ty => {
                let number = if a.ty.ir.is_scalar_int() { self.function.as_const(b.value) } else { None };
                match (operator, number) {
                    (Binary::Add, Some(number)) => Ok(Operand { value: self.offset(a.value, number), ..a }),
                    _ => self.binary(operator, a, b.value, none),
                }
            }
            (Form::Compare(predicate), &[a, b]) if a.ty == b.ty => self.compare(predicate.into(), a, b.value, none),
            (Form::ElementAddress(source), &[base, ref indices @ ..]) => {
                let mut address = self.begin_address(source, base)?;
                indices.iter().try_for_each(|&index| self.index(&mut address, index))?;
                Ok(self.finish_address(address))
            }
            (Form::Select, &[condition, a, b]) if a.ty == b.ty => self.select(condition, a, b.value, none),
            (Form::ExtractLane, &[vector, index]) => self.extract_lane(vector, index),
            (Form::InsertLane, &[vector, lane, index]) => self.insert_lane(vector, lane, index),
            (Form::Shuffle, &[a, b]) if a.ty == b.ty && constant.operands.len() == 3 => {
                let mask = mask(constants, constant.operands[2], &self.types)?;
                self.shuffle_by(a, b.value, mask)
            }
            _ => bail!("the parts of a constant do not match its type `{}`", self.types.show(ty)),
        }
    }

    /// The value of an argument that must be a constant integer.
    pub(super) fn immediate(&self, operand: Operand) -> Result<u64> {
        match operand.ty.is_int().then(|| &self.function[operand.value]) {
            Some(inst) if inst.op == Op::Const => Ok(inst.ty.zero_extend(inst.bits())),
            _ => bail!("expected a constant integer"),
        }
    }
}

/// The lanes that a `shufflevector` takes.
pub(super) fn mask(constants: &Constants, id: ConstantId, types: &crate::types::Types) -> Result<Vec<u32>> {
    let mask = constants.get(id)?;
    if !mask.ty.ir.is_vector() || mask.ty.lane() != Ty::of(Type::I32) {
        return Err(types.unexpected("a vector of `i32`", mask.ty));
    }
    let lane = |index| match constants.lane(&mask, index)? {
        Some(Number::Undef) => Ok(backend_core::ir::Function::ANY_LANE),
        Some(number) => Ok(number.low_bits(32) as u32),
        None => bail!("a mask must hold plain numbers"),
    };
    (0..mask.ty.ir.lanes() as usize).map(lane).collect()
}
