//! Calls of intrinsics that become operations, or nothing.

use super::{CallSite, Lower, Operand};
use crate::intrinsics::Intrinsic;
use crate::types::Ty;
use backend_core::ir::{Access, Build, CallFlags, Inst, Op, Promises, SymbolId, Type, Value};
use backend_core::{Error, Result, bail};

// LLVM's numbers for these predicates.
const UNSIGNED_GREATER: u64 = 34;
const UNSIGNED_LESS: u64 = 36;
const SIGNED_GREATER: u64 = 38;
const SIGNED_LESS: u64 = 40;

pub(super) fn wrong_arguments() -> Error {
    Error::new("its arguments are not those of the intrinsic")
}

impl Lower<'_> {
    /// Returns none for an intrinsic that the target must compile.
    pub(super) fn intrinsic(
        &mut self,
        symbol: SymbolId,
        intrinsic: Intrinsic,
        site: &CallSite,
        ty: Ty,
    ) -> Result<Option<Operand>> {
        let name = || self.globals.name(symbol);
        match intrinsic {
            Intrinsic::Refused(what) => return Err(Error::unsupported(what)),
            _ if site.op != Op::Call => return Err(Error::unsupported(format_args!("an `invoke` of `{}`", name()))),
            Intrinsic::Target if self.arguments.iter().any(|argument| argument.ty == Ty::METADATA) => {
                return Err(Error::unsupported(format_args!("`{}`", name())));
            }
            Intrinsic::Target => return Ok(None),
            _ => {}
        }
        let arguments = std::mem::take(&mut self.arguments);
        let result = self.expand(intrinsic, site, &arguments, ty).and_then(|result| {
            self.types.expect(ty, result.ty)?;
            Ok(Some(result))
        });
        self.arguments = arguments;
        result.map_err(|error| Error::new(format_args!("in a call of `{}`: {error}", self.globals.name(symbol))))
    }

    fn expand(&mut self, intrinsic: Intrinsic, site: &CallSite, arguments: &[Operand], ty: Ty) -> Result<Operand> {
        use Intrinsic::*;
        let value = match (intrinsic, arguments) {
            (Nothing, _) if ty == Ty::VOID => return Ok(Operand::VOID),
            (Nothing, _) => return self.each_scalar(ty, |this, ty, _, _| Ok(this.integer(ty.ir, 0))),
            (FirstArgument, &[first, ..]) => return Ok(first),
            (True, _) if ty == Ty::BOOL => self.integer(ty.ir, 1),
            (IsConstant, &[a]) if ty == Ty::BOOL => {
                let is_number = a.ty.is_single() && matches!(self.function[a.value].op, Op::Const | Op::WideConst);
                self.integer(ty.ir, is_number.into())
            }
            (Operation(op), _) => self.operation(op, arguments, ty, 0, site.promises)?,
            (Numbered(op), [operands @ .., number]) => {
                self.operation(op, operands, ty, self.immediate(*number)? as u32, site.promises)?
            }
            // The front end has put the number of the predicate in the place of its name.
            (ConstrainedCompare, &[a, b, predicate, _]) if a.ty == b.ty => {
                return self.compare(predicate.value.0.into(), a, b.value, Promises::empty());
            }
            _ if !arguments.iter().all(|argument| argument.ty.is_single()) => {
                let odd = arguments.iter().find(|argument| !argument.ty.is_single());
                return Err(self.types.unexpected("a scalar or a vector", odd.map_or(ty, |argument| argument.ty)));
            }
            (Lifetime(op), &[.., address]) => return Ok(self.lifetime(op, address.value)),
            (Memory { op, is_inline }, &[to, from, bytes, is_volatile]) => {
                self.expect_pointer(to)?;
                let stated = |index: usize| u64::from(site.attributes.pointer_alignments[index].max(1));
                let mut access =
                    Access::aligned(stated(0)).in_space(to.ty.space()).volatile(self.immediate(is_volatile)? != 0);
                if op != Op::Memset {
                    self.expect_pointer(from)?;
                    access = access.at_offset(stated(1)).with_source_space(from.ty.space());
                }
                let access = if is_inline { access.always_inline() } else { access };
                self.operation(op, &[to, from, bytes], ty, access.0, Promises::empty())?
            }
            (WithOverflow(op, test), &[a, b]) => {
                let none = Promises::empty();
                let result = self.operation(op, &[a, b], a.ty, 0, none)?;
                let overflows = match test {
                    Op::Icmp => self.compare(UNSIGNED_LESS, a, b.value, none)?.value,
                    _ => self.operation(test, &[a, b], Ty::of(a.ty.ir.with_lane(Type::I1)), 0, none)?,
                };
                return self.pair(ty, [result, overflows]);
            }
            (ObjectSize, &[_, wants_least, ..]) if ty.is_int() => {
                self.integer(ty.ir, if self.immediate(wants_least)? != 0 { 0 } else { -1 })
            }
            (Prefetch, &[address, writes, locality, is_data]) => {
                let is_code = self.immediate(is_data)? == 0;
                let hint = self.immediate(locality)? & 3 | (self.immediate(writes)? & 1) << 2 | u64::from(is_code) << 3;
                self.operation(Op::Prefetch, &[address], ty, hint as u32, Promises::empty())?
            }
            (TypeId, &[descriptor]) if ty.is_int() => {
                let selector = self.exception_type(descriptor.value)?.1;
                self.integer(ty.ir, selector.into())
            }
            (PointerMask, &[address, mask]) => self.operation(Op::And, &[address, mask], ty, 0, Promises::empty())?,
            (ThreeWay { is_signed }, &[a, b]) if a.ty == b.ty && ty.is_int() && ty.ir.lane_bits() > 1 => {
                let [greater, less] =
                    if is_signed { [SIGNED_GREATER, SIGNED_LESS] } else { [UNSIGNED_GREATER, UNSIGNED_LESS] }.map(
                        |predicate| {
                            let holds = self.compare(predicate, a, b.value, Promises::empty())?;
                            self.checked(Inst::new(Op::Zext, ty.ir, [holds.value]))
                        },
                    );
                self.function.sub(greater?, less?)
            }
            (LoadRelative, &[base, offset])
                if base.ty == ty && ty.is_scalar_pointer() && offset.ty.ir.is_scalar_int() =>
            {
                let offset = self.resize(offset.value, ty.ir, Op::Sext);
                let field = self.function.add(base.value, offset);
                let distance = self.function.load(Type::I32, Access::aligned(4).in_space(ty.space()), field);
                let distance = self.resize(distance, ty.ir, Op::Sext);
                self.function.add(base.value, distance)
            }
            (ClearCache, &[_, _]) => {
                return self.call_runtime("__clear_cache", arguments, Ty::VOID, CallFlags::NO_UNWIND);
            }
            (FromHalf, &[bits]) => {
                let half = self.checked(Inst::new(Op::Bitcast, Type::F16, [bits.value]))?;
                self.checked(Inst::new(Op::Fpext, ty.ir, [half]))?
            }
            (ToHalf, &[a]) => {
                let half = self.checked(Inst::new(Op::Fptrunc, Type::F16, [a.value]))?;
                self.checked(Inst::new(Op::Bitcast, ty.ir, [half]))?
            }
            (SinCos, &[a]) => {
                let [sine, cosine] = [Op::Sin, Op::Cos].map(|op| self.operation(op, &[a], a.ty, 0, site.promises));
                return self.pair(ty, [sine?, cosine?]);
            }
            (Modf, &[a]) if a.ty.ir.is_float() => {
                let parts = self.fraction_and_whole(a.value);
                return self.pair(ty, parts);
            }
            (Frexp, &[a]) if a.ty.ir.is_float() => {
                let parts = self.fraction_and_exponent(a.value, self.types.member(ty, 1)?.ty)?;
                return self.pair(ty, parts);
            }
            _ => return self.expand_vector(intrinsic, arguments, ty),
        };
        Ok(Operand { ty, value })
    }

    fn operation(&mut self, op: Op, arguments: &[Operand], ty: Ty, imm: u32, promises: Promises) -> Result<Value> {
        let Some(operands) = arguments.get(..op.arity()) else { return Err(wrong_arguments()) };
        let mut inst = Inst::new(op, ty.ir, []).with_imm(imm).with_promises(promises);
        for (slot, operand) in inst.args.iter_mut().zip(operands) {
            if !operand.ty.is_single() {
                return Err(self.types.unexpected("a scalar or a vector", operand.ty));
            }
            *slot = operand.value;
        }
        if !ty.is_single() && ty != Ty::VOID {
            return Err(self.types.unexpected("a scalar or a vector", ty));
        }
        if op.info().commutes {
            self.put_constant_last(&mut inst);
        }
        self.checked(inst)
    }

    fn lifetime(&mut self, op: Op, address: Value) -> Operand {
        let inst = &self.function[address];
        match inst.op {
            Op::Local if inst.bits() == 0 => _ = self.function.build(Inst::new(op, Type::VOID, [address])),
            Op::Alloca | Op::Undef | Op::Const | Op::Symbol => {}
            // A parameter of the function is no local of its own.
            Op::Param if inst.block.0 == 0 => {}
            _ => self.has_vague_lifetime = true,
        }
        Operand::VOID
    }

    fn fraction_and_whole(&mut self, a: Value) -> [Value; 2] {
        const INFINITIES: u32 = 0x204;
        let (ty, whole) = (self.function.ty(a), self.function.ftrunc(a));
        let (difference, zero) = (self.function.fsub(a, whole), self.integer(ty, 0));
        let is_infinite = self.function.is_fpclass(INFINITIES, a);
        let select = if ty.is_vector() { Op::SelectLanes } else { Op::Select };
        let magnitude = self.function.build(Inst::new(select, ty, [is_infinite, zero, difference]));
        [self.function.copysign(magnitude, a), whole]
    }

    /// Calls C's `frexp` for each lane.
    fn fraction_and_exponent(&mut self, a: Value, exponents: Ty) -> Result<[Value; 2]> {
        let ty = self.function.ty(a);
        if !exponents.is_int() || exponents.ir.with_lane(ty.lane()) != ty {
            bail!("the exponent must be an integer in the shape of the fraction");
        }
        let (name, wide) = match ty.lane() {
            Type::F16 | Type::BF16 | Type::F32 => ("frexpf", Type::F32),
            Type::F64 => ("frexp", Type::F64),
            Type::F128 if self.types.layout.has_extended_float() => ("frexpf128", Type::F128),
            lane => ("frexpl", lane),
        };
        let pointer = self.types.pointer(self.types.layout.stack_space)?;
        let cell = Operand { ty: pointer, value: self.new_local(pointer, 4, 4) };
        let mut results = [self.function.undef(ty), self.function.undef(exponents.ir)];
        for index in 0..ty.lanes() {
            let lane = self.lane_of(a, index);
            let lane = if wide == ty.lane() { lane } else { self.function.fpext(wide, lane) };
            let fraction =
                self.call_runtime(name, &[Operand::of(wide, lane), cell], Ty::of(wide), CallFlags::NO_UNWIND)?.value;
            let fraction = if wide == ty.lane() { fraction } else { self.function.fptrunc(ty.lane(), fraction) };
            let exponent = self.function.load(Type::I32, Access::aligned(4).in_space(pointer.space()), cell.value);
            let exponent = self.resize(exponent, exponents.ir.lane(), Op::Sext);
            results = [self.with_lane(results[0], index, fraction), self.with_lane(results[1], index, exponent)];
        }
        Ok(results)
    }
}
