//! Turns the constants that initialize variables into bytes and references.

use crate::constants::{Binary, Budget, Cast, Constant, ConstantId, Constants, Form, Number};
use crate::limits;
use crate::types::{Kind, Ty, Types};
use backend_core::ir::{Address, Reference, SymbolId, Type, Variable};
use backend_core::{Error, Result, bail};
use rustc_hash::FxHashMap;

/// The blocks whose addresses are in data, by the front end's numbers for them.
#[derive(Default)]
pub struct Labels {
    by_function: FxHashMap<SymbolId, Vec<u32>>,
    positions: FxHashMap<(SymbolId, u32), u32>,
    /// The variable from which another function loads the address.
    pub holders: FxHashMap<(SymbolId, u32), SymbolId>,
}

impl Labels {
    pub fn position(&mut self, function: SymbolId, label: u32) -> u32 {
        *self.positions.entry((function, label)).or_insert_with(|| {
            let labels = self.by_function.entry(function).or_default();
            labels.push(label);
            labels.len() as u32 - 1
        })
    }

    pub fn of(&self, function: SymbolId) -> &[u32] {
        self.by_function.get(&function).map_or(&[], Vec::as_slice)
    }
}

/// `plus - minus + number`: all that a linker can work out.
#[derive(Clone, Copy, Default)]
struct Sum {
    plus: Option<Address>,
    minus: Option<Address>,
    number: i64,
}

impl Sum {
    fn of(number: i64) -> Sum {
        Sum { number, ..Sum::default() }
    }

    fn as_number(self) -> Result<i64> {
        if self.plus.is_none() && self.minus.is_none() { Ok(self.number) } else { Err(too_complex()) }
    }

    fn add(self, other: Sum) -> Result<Sum> {
        let (mut plus, mut minus) = ([self.plus, other.plus], [self.minus, other.minus]);
        for added in &mut plus {
            if let Some(same) = minus.iter_mut().find(|taken| *taken == added) {
                (*added, *same) = (None, None);
            }
        }
        let only = |[a, b]: [Option<Address>; 2]| if a.and(b).is_some() { Err(too_complex()) } else { Ok(a.or(b)) };
        Ok(Sum { plus: only(plus)?, minus: only(minus)?, number: self.number.wrapping_add(other.number) })
    }

    fn negated(self) -> Sum {
        Sum { plus: self.minus, minus: self.plus, number: self.number.wrapping_neg() }
    }
}

fn too_complex() -> Error {
    Error::unsupported("a constant expression that is not an address, plus a number, minus an address")
}

pub struct Evaluator<'a> {
    pub types: &'a Types,
    pub constants: &'a Constants<'a>,
    pub labels: &'a mut Labels,
}

impl Evaluator<'_> {
    pub fn fill(&mut self, variable: &mut Variable, ty: Ty, value: ConstantId, budget: &mut Budget) -> Result<()> {
        self.write(variable, 0, ty, value, budget)?;
        if let Some((Kind::Array { length }, [element])) = self.types.parts(ty)
            && [Type::I8, Type::I16, Type::I32].map(Ty::of).contains(&element.ty)
            && variable.references.is_empty()
        {
            let width = element.ty.ir.bytes() as usize;
            let mut characters = variable.bytes.chunks(width);
            if characters.len() as u64 + 1 == length && characters.all(|bytes| bytes.iter().any(|&byte| byte != 0)) {
                variable.character_bytes = width as u8;
            }
        }
        Ok(())
    }

    /// None for a null pointer.
    pub fn symbol_and_offset(&mut self, value: ConstantId) -> Result<(SymbolId, i64)> {
        match self.sum(value, &mut Budget::new(limits::CONSTANT_PARTS))? {
            Sum { plus: Some(Address::Symbol(symbol)), minus: None, number } => Ok((symbol, number)),
            Sum { plus: None, minus: None, number: 0 } => Ok((SymbolId::NONE, 0)),
            _ => bail!("expected the address of a symbol"),
        }
    }

    pub fn symbol(&mut self, value: ConstantId) -> Result<SymbolId> {
        let (symbol, 0) = self.symbol_and_offset(value)? else { bail!("expected a symbol, with no offset") };
        Ok(symbol)
    }

    fn write(&mut self, out: &mut Variable, at: u64, ty: Ty, value: ConstantId, budget: &mut Budget) -> Result<()> {
        budget.enter()?;
        let constant = self.constants.get(value)?;
        self.types.expect(ty, constant.ty)?;
        match constant.form {
            Form::Zero | Form::Undef => {}
            Form::Bytes if !ty.is_single() => self.write_elements(out, at, &constant)?,
            Form::Aggregate if self.types.length(ty) == Some(constant.operands.len() as u64) => {
                for (index, &operand) in constant.operands.iter().enumerate() {
                    let member = self.types.member(ty, index as u64)?;
                    self.write(out, at + member.offset, member.ty, operand, budget)?;
                }
            }
            Form::Refused(what) => return Err(Error::unsupported(what)),
            _ if !ty.is_single() => bail!("a constant does not match its type `{}`", self.types.show(ty)),
            _ => {
                let bits = ty.ir.lane_bits();
                for lane in 0..ty.ir.lanes() as usize {
                    let first_bit = lane as u64 * u64::from(bits);
                    let (at, shift) = (at + first_bit / 8, (first_bit % 8) as u32);
                    match self.constants.lane(&constant, lane)? {
                        Some(number) => put_number(out, at, shift, number, bits)?,
                        None => {
                            let is_lane = constant.form == Form::Aggregate && ty.ir.is_vector();
                            let part = constant.operands.get(lane).copied().filter(|_| is_lane).unwrap_or(value);
                            self.write_sum(out, at, shift, part, bits)?;
                        }
                    }
                }
            }
        }
        budget.leave();
        Ok(())
    }

    fn write_elements(&self, out: &mut Variable, at: u64, array: &Constant) -> Result<()> {
        let element = self.types.member(array.ty, 0).map_or(Ty::of(Type::I8), |member| member.ty);
        let (width, stride) = (u64::from(element.ir.bytes()), self.types.size(element)?);
        if width == stride {
            return put(out, at, array.bytes);
        }
        (0..)
            .zip(array.bytes.chunks(width as usize))
            .try_for_each(|(index, bytes)| put(out, at + index * stride, bytes))
    }

    fn write_sum(&mut self, out: &mut Variable, offset: u64, shift: u32, value: ConstantId, bits: u32) -> Result<()> {
        match self.sum(value, &mut Budget::new(limits::CONSTANT_PARTS))? {
            Sum { plus: None, minus: None, number } => put_number(out, offset, shift, Number::Bits(number), bits),
            Sum { plus: Some(target), minus, number } if matches!(bits, 8 | 16 | 32 | 64) => {
                reach(offset + 8)?;
                out.references.push(Reference { offset, bytes: (bits / 8) as u8, target, addend: number, minus });
                Ok(())
            }
            _ => Err(too_complex()),
        }
    }

    fn sum(&mut self, value: ConstantId, budget: &mut Budget) -> Result<Sum> {
        budget.enter()?;
        let constant = self.constants.get(value)?;
        let ty = constant.ty.ir;
        if !constant.ty.is_single() || ty.is_vector() || ty.bits() > 64 {
            return Err(too_complex());
        }
        let mut sum = match (constant.form, constant.operands) {
            (Form::Zero | Form::Undef, _) => Sum::of(0),
            (Form::Bits(bits), _) => Sum::of(bits),
            (Form::Symbol(symbol), _) => Sum { plus: Some(Address::Symbol(symbol)), ..Sum::default() },
            (Form::Label(function, label), _) => {
                Sum { plus: Some(Address::Label(function, self.labels.position(function, label))), ..Sum::default() }
            }
            (Form::Cast(cast), &[operand]) => {
                let (sum, from) = (self.sum(operand, budget)?, self.constants.get(operand)?.ty.ir);
                match cast {
                    Cast::Sext => Sum::of(sum.as_number()?),
                    Cast::PtrToInt if sum.plus.is_some() && sum.minus.is_none() => sum,
                    Cast::Zext | Cast::PtrToInt | Cast::IntToPtr if from.bits() < ty.bits() => {
                        Sum::of(from.zero_extend(sum.as_number()?) as i64)
                    }
                    Cast::Trunc | Cast::PtrToInt | Cast::IntToPtr | Cast::Bits => sum,
                    Cast::Space if from == ty => sum,
                    _ => return Err(too_complex()),
                }
            }
            (Form::Binary(operator), &[a, b]) if ty.is_int() => {
                let (a, b) = (self.sum(a, budget)?, self.sum(b, budget)?);
                match operator {
                    Binary::Add => a.add(b)?,
                    Binary::Sub => a.add(b.negated())?,
                    Binary::Mul => Sum::of(a.as_number()?.wrapping_mul(b.as_number()?)),
                    Binary::Shl => Sum::of(a.as_number()?.wrapping_shl(b.as_number()? as u32)),
                    Binary::And => Sum::of(a.as_number()? & b.as_number()?),
                    Binary::Or => Sum::of(a.as_number()? | b.as_number()?),
                    Binary::Xor => Sum::of(a.as_number()? ^ b.as_number()?),
                    _ => return Err(too_complex()),
                }
            }
            (Form::ElementAddress(source), &[base, ref indices @ ..]) => {
                let (mut sum, mut walk) = (self.sum(base, budget)?, Walk::new(source));
                for &index in indices {
                    let index = self.sum(index, budget)?.as_number()?;
                    let (offset, stride) = walk.step(self.types, Some(index))?;
                    sum.number = sum.number.wrapping_add(offset).wrapping_add(index.wrapping_mul(stride));
                }
                sum
            }
            (Form::Refused(what), _) => return Err(Error::unsupported(what)),
            _ => return Err(too_complex()),
        };
        sum.number = ty.sign_extend(sum.number);
        budget.leave();
        Ok(sum)
    }
}

/// Follows the indices of a `getelementptr` through its source type.
pub struct Walk {
    ty: Ty,
    is_first: bool,
}

impl Walk {
    #[inline]
    pub fn new(source: Ty) -> Self {
        Walk { ty: source, is_first: true }
    }

    /// Takes the next index, if it is known. Returns a number to add, and another to multiply the index by.
    #[inline(always)]
    pub fn step(&mut self, types: &Types, index: Option<i64>) -> Result<(i64, i64)> {
        if !std::mem::take(&mut self.is_first) {
            self.ty = match types.parts(self.ty) {
                Some((Kind::Struct { .. }, members)) => {
                    let Some(member) = index.and_then(|index| members.get(index as usize)) else {
                        bail!("an index into `{}` must be the constant number of a field", types.show(self.ty));
                    };
                    self.ty = member.ty;
                    return Ok((member.offset as i64, 0));
                }
                Some((Kind::Array { .. }, [element])) => element.ty,
                _ if self.ty.ir.is_vector() => {
                    self.ty = self.ty.lane();
                    return Ok((0, self.ty.ir.bytes().into()));
                }
                _ => return Err(types.unexpected("a type to index into", self.ty)),
            };
        }
        Ok((0, types.size(self.ty)? as i64))
    }
}

fn reach(end: u64) -> Result<usize> {
    if end > limits::INITIALIZED_BYTES {
        return Err(Error::unsupported("a variable with contents beyond its first 2 GiB"));
    }
    Ok(end as usize)
}

/// Lanes that are not whole bytes are packed, so a number may start `shift` bits into a byte.
fn put_number(out: &mut Variable, at: u64, shift: u32, number: Number, bits: u32) -> Result<()> {
    if bits <= 64 {
        return put(out, at, &(u128::from(number.low_bits(bits) as u64) << shift).to_le_bytes());
    }
    (at..).zip(number.bytes(bits)).try_for_each(|(at, byte)| put(out, at, &(u16::from(byte) << shift).to_le_bytes()))
}

fn put(out: &mut Variable, at: u64, bytes: &[u8]) -> Result<()> {
    let Some(last) = bytes.iter().rposition(|&byte| byte != 0) else { return Ok(()) };
    let end = reach(at + last as u64 + 1)?;
    if let Some(more) = end.checked_sub(out.bytes.len()) {
        out.bytes.try_reserve(more).map_err(|_| Error::new("a variable does not fit in memory"))?;
        out.bytes.resize(end, 0);
    }
    out.bytes[at as usize..end].iter_mut().zip(bytes).for_each(|(old, new)| *old |= new);
    Ok(())
}
