//! Operators, comparisons, casts and selects.

use super::{Lower, Operand};
use crate::constants::{Binary, Cast};
use crate::types::Ty;
use backend_core::ir::{self, Build, Inst, IntCondition, Op, Promises, Type, Value};
use backend_core::{Error, Result, bail};

/// LLVM's number for a predicate of `fcmp`.
pub fn float_predicate(name: &[u8]) -> Option<u32> {
    let names = "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true";
    names.split(' ').position(|known| known.as_bytes() == name).map(|number| number as u32)
}

impl Lower<'_> {
    /// Adds an instruction whose types nothing has checked yet.
    pub(super) fn checked(&mut self, inst: Inst) -> Result<Value> {
        ir::check_types(&self.function, &inst)?;
        Ok(self.emit(inst))
    }

    /// `b` has the type of `a`.
    #[inline(always)]
    pub fn binary(&mut self, operator: Binary, a: Operand, b: Value, promises: Promises) -> Result<Operand> {
        use Op::*;
        let op = match operator {
            _ if a.ty.is_int() => {
                [Add, Sub, Mul, Udiv, Sdiv, Urem, Srem, Shl, Lshr, Ashr, And, Or, Xor][operator as usize]
            }
            Binary::Add if a.ty.ir.is_float() => Fadd,
            Binary::Sub if a.ty.ir.is_float() => Fsub,
            Binary::Mul if a.ty.ir.is_float() => Fmul,
            Binary::Sdiv if a.ty.ir.is_float() => Fdiv,
            Binary::Srem if a.ty.ir.is_float() => Frem,
            _ => return Err(self.types.unexpected("an integer", a.ty)),
        };
        let mut inst = Inst::new(op, a.ty.ir, [a.value, b]).with_promises(promises);
        if op == Sub
            && let Some(bits) = self.function.as_const(b)
        {
            let negated = a.ty.ir.sign_extend(bits.wrapping_neg());
            (inst.op, inst.args[1]) = (Add, self.integer(a.ty.ir, negated));
            // The least integer is its own negation, and adding it overflows where subtracting it does not.
            inst.promises &= if negated == bits { Promises::empty() } else { Promises::NO_SIGNED_WRAP };
        }
        self.put_constant_last(&mut inst);
        Ok(Operand { value: self.emit(inst), ..a })
    }

    #[inline(always)]
    pub(super) fn put_constant_last(&self, inst: &mut Inst) {
        if self.is_out_of_order(inst.args[0], inst.args[1]) && inst.op.info().commutes {
            inst.args.swap(0, 1);
        }
    }

    /// Numbers go after addresses, and those after what is computed.
    #[inline(always)]
    fn is_out_of_order(&self, a: Value, b: Value) -> bool {
        let is_number = |value: Value| matches!(self.function[value].op, Op::Const | Op::WideConst);
        self.is_constant(a) && (!self.is_constant(b) || is_number(a) && !is_number(b))
    }

    pub fn negate(&mut self, a: Operand, promises: Promises) -> Result<Operand> {
        if !a.ty.ir.is_float() {
            return Err(self.types.unexpected("a float", a.ty));
        }
        Ok(Operand { value: self.emit(Inst::new(Op::Fneg, a.ty.ir, [a.value]).with_promises(promises)), ..a })
    }

    /// `predicate` is LLVM's number for it, and `b` has the type of `a`.
    #[inline(always)]
    pub fn compare(&mut self, predicate: u64, a: Operand, b: Value, promises: Promises) -> Result<Operand> {
        use IntCondition::*;
        let ty = a.ty.ir.with_lane(Type::I1);
        let swaps = a.ty.is_single() && self.is_out_of_order(a.value, b);
        let operands = if swaps { [b, a.value] } else { [a.value, b] };
        let inst = match predicate {
            32..42 if a.ty.ir.is_int() => {
                let condition = [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle][predicate as usize - 32];
                Inst::new(Op::Icmp, ty, operands).with_imm(if swaps { condition.swapped() } else { condition }.into())
            }
            0 | 15 if a.ty.ir.is_float() => return Ok(Operand::of(ty, self.integer(ty, predicate as i64))),
            1..15 if a.ty.ir.is_float() => {
                let outcomes = predicate as u32;
                let swapped = outcomes & 9 | (outcomes & 2) << 1 | (outcomes & 4) >> 1;
                Inst::new(Op::Fcmp, ty, operands)
                    .with_imm(if swaps { swapped } else { outcomes })
                    .with_promises(promises)
            }
            0..16 => return Err(self.types.unexpected("a float", a.ty)),
            32..42 => return Err(self.types.unexpected("an integer or a pointer", a.ty)),
            _ => bail!("there is no predicate {predicate}"),
        };
        Ok(Operand::of(ty, self.emit(inst)))
    }

    #[inline(always)]
    pub fn cast(&mut self, cast: Cast, a: Operand, to: Ty, promises: Promises) -> Result<Operand> {
        let from = a.ty;
        let same_shape = from.ir.with_lane(Type::I1) == to.ir.with_lane(Type::I1);
        let (narrows, widens) = (to.ir.lane_bits() < from.ir.lane_bits(), to.ir.lane_bits() > from.ir.lane_bits());
        let (ints, floats) = (from.is_int() && to.is_int(), from.ir.is_float() && to.ir.is_float());
        let op = match cast {
            Cast::Bits if from == to && from.is_single() => return Ok(a),
            Cast::Bits if from.is_single() && from.ir.bits() == to.ir.bits() && from.space() == to.space() => {
                if from.is_pointer() != to.is_pointer() {
                    return Err(self.invalid_cast(from, to));
                }
                Op::Bitcast
            }
            _ if !same_shape => return Err(self.invalid_cast(from, to)),
            Cast::Trunc if ints && narrows => Op::Trunc,
            Cast::Zext if ints && widens => Op::Zext,
            Cast::Sext if ints && widens => Op::Sext,
            Cast::FpToUi if from.ir.is_float() && to.is_int() => Op::Fptoui,
            Cast::FpToSi if from.ir.is_float() && to.is_int() => Op::Fptosi,
            Cast::UiToFp if from.is_int() && to.ir.is_float() => Op::Uitofp,
            Cast::SiToFp if from.is_int() && to.ir.is_float() => Op::Sitofp,
            Cast::FpTrunc if floats && narrows => Op::Fptrunc,
            Cast::FpExt if floats && widens => Op::Fpext,
            Cast::PtrToInt if from.is_pointer() && to.is_int() => {
                return Ok(Operand { ty: to, value: self.resize(a.value, to.ir, Op::Zext) });
            }
            Cast::IntToPtr if from.is_int() && to.is_pointer() => {
                return Ok(Operand { ty: to, value: self.resize(a.value, to.ir, Op::Zext) });
            }
            Cast::Space if from.is_pointer() && to.is_pointer() && from.space() != to.space() => {
                let spaces = u32::from(from.space()) | u32::from(to.space()) << 8;
                return Ok(Operand { ty: to, value: self.function.cast_space(to.ir, spaces, a.value) });
            }
            _ => return Err(self.invalid_cast(from, to)),
        };
        Ok(Operand { ty: to, value: self.emit(Inst::new(op, to.ir, [a.value]).with_promises(promises)) })
    }

    #[cold]
    fn invalid_cast(&self, from: Ty, to: Ty) -> Error {
        match [from, to].into_iter().find(|ty| !ty.is_single()) {
            Some(ty) => self.types.unexpected("a scalar or a vector", ty),
            None => Error::new(format_args!(
                "this cast cannot turn `{}` into `{}`",
                self.types.show(from),
                self.types.show(to)
            )),
        }
    }

    /// Truncates an integer, or widens it with `extend`, or leaves it.
    #[inline]
    pub(super) fn resize(&mut self, value: Value, to: Type, extend: Op) -> Value {
        let from = self.function.ty(value);
        if from == to {
            return value;
        }
        match self.function.as_const(value).filter(|_| to.bits() <= 64) {
            Some(bits) => self.integer(to, if extend == Op::Zext { from.zero_extend(bits) as i64 } else { bits }),
            None => self.emit(Inst::new(if from.bits() < to.bits() { extend } else { Op::Trunc }, to, [value])),
        }
    }

    /// `b` has the type of `a`.
    pub fn select(&mut self, condition: Operand, a: Operand, b: Value, promises: Promises) -> Result<Operand> {
        let op = if condition.ty == Ty::BOOL { Op::Select } else { Op::SelectLanes };
        if op == Op::SelectLanes {
            self.types.expect(Ty::of(a.ty.ir.with_lane(Type::I1)), condition.ty)?;
        }
        self.each_scalar(a.ty, |this, ty, index, _| {
            let operands = [condition.value, this.scalar(a, index), this.scalar(Operand { value: b, ..a }, index)];
            Ok(this.emit(Inst::new(op, ty.ir, operands).with_promises(promises)))
        })
    }

    pub fn freeze(&mut self, a: Operand) -> Result<Operand> {
        self.each_scalar(a.ty, |this, ty, index, _| {
            let value = this.scalar(a, index);
            Ok(if this.function[value].op == Op::Undef { this.integer(ty.ir, 0) } else { value })
        })
    }
}
