//! Constants and constant expressions.

use super::keywords;
use super::parser::Parser;
use super::scanner::Scanner;
use crate::constants::{ConstantId, Form};
use crate::lower::float_predicate;
use crate::types::{Kind, Ty};
use backend_core::ir::{Promises, SymbolId, Type};
use backend_core::{Error, Result};

/// Steps over an integer that fits in a word, if that is what comes next.
#[inline(always)]
pub fn small_integer(text: &mut Scanner) -> Option<i64> {
    let is_negative = text.peek() == b'-';
    let (magnitude, length) = text.digits(is_negative.into())?;
    text.advance(length);
    Some(if is_negative { -(magnitude as i64) } else { magnitude as i64 })
}

#[inline(always)]
pub fn promises(text: &mut Scanner) -> Promises {
    let mut promises = Promises::empty();
    // No promise starts as the commonest types do.
    while !matches!((text.peek(), text.peek_at(1)), (b'p' | b'%' | b'[', _) | (_, b'0'..=b'9'))
        && let Some(promise) = text.keyword(keywords::promise)
    {
        promises |= promise;
    }
    promises
}

#[inline]
pub fn predicate(text: &mut Scanner, is_float: bool) -> Result<u32> {
    let predicate = text.keyword(|word| if is_float { float_predicate(word) } else { keywords::int_predicate(word) });
    predicate.ok_or_else(|| text.expected("a predicate"))
}

impl Parser<'_, '_> {
    pub fn symbol(&mut self) -> Result<SymbolId> {
        let (start, name) = (*self.text, self.text.name(b'@')?);
        let missing = || start.error(format_args!("`@{name}` {}", crate::UNDECLARED));
        self.names.symbols.get(&name).copied().ok_or_else(missing)
    }

    pub fn typed_constant(&mut self) -> Result<ConstantId> {
        let ty = self.ty()?;
        self.constant(ty)
    }

    pub fn constant(&mut self, ty: Ty) -> Result<ConstantId> {
        let start = *self.text;
        let form = match start.peek() {
            b'@' if ty.is_scalar_pointer() => Form::Symbol(self.symbol()?),
            b'-' | b'+' | b'0'..=b'9' => return self.number(ty),
            b'[' | b'{' | b'<' => return self.nested(|this| this.aggregate(ty)),
            _ => match self.text.take_word() {
                b"zeroinitializer" => Form::Zero,
                b"null" if ty.is_scalar_pointer() => Form::Zero,
                b"undef" | b"poison" => Form::Undef,
                b"true" if ty == Ty::BOOL => Form::Bits(-1),
                b"false" if ty == Ty::BOOL => Form::Bits(0),
                b"c" => {
                    let bytes = self.text.string()?;
                    let own = self.types.compound(Kind::Array { length: bytes.len() as u64 }, &[Ty::of(Type::I8)])?;
                    self.types.expect(ty, own)?;
                    return Ok(self.constants.add_bytes(ty, Form::Bytes, bytes.iter().copied()));
                }
                b"dso_local_equivalent" | b"no_cfi" if ty.is_scalar_pointer() => Form::Symbol(self.symbol()?),
                b"blockaddress" => {
                    let ((), function, ()) = (self.text.expect(b'(')?, self.symbol()?, self.text.expect(b',')?);
                    let (position, name, ()) = (self.text.position, self.text.name(b'%')?, self.text.expect(b')')?);
                    let foreign = self.names.foreign_labels.get(&position).copied();
                    Form::Label(function, foreign.unwrap_or_else(|| self.locals.slot(name, position)))
                }
                b"ptrauth" => self.text.skip_brackets().map(|_| Form::Refused("a `ptrauth` constant"))?,
                b"none" => Form::Refused("the type `token`"),
                word => return self.nested(|this| this.expression(word, ty, start)),
            },
        };
        if ty == Ty::VOID {
            return Err(self.mismatch(start, ty));
        }
        Ok(self.constants.add(ty, form))
    }

    #[cold]
    fn mismatch(&self, start: Scanner, ty: Ty) -> Error {
        start.expected(&format!("a value of type `{}`", self.types.show(ty)))
    }

    fn number(&mut self, ty: Ty) -> Result<ConstantId> {
        let start = *self.text;
        let is_int = ty.is_int() && !ty.ir.is_vector();
        if is_int && let Some(number) = small_integer(self.text) {
            return Ok(self.constants.add(ty, Form::Bits(number)));
        }
        let rest = start.rest();
        let length = rest.iter().position(|&byte| !byte.is_ascii_alphanumeric() && !b"+-.".contains(&byte));
        let literal = str::from_utf8(&rest[..length.unwrap_or(rest.len())]).unwrap_or_default();
        self.text.advance(literal.len());
        if let Some((Kind::Refused(what), _)) = self.types.parts(ty) {
            return Ok(self.constants.add(ty, Form::Refused(what)));
        }
        let bytes = if is_int {
            wide_integer(literal, ty.ir)
        } else {
            float(literal, ty.ir).map(|bits| bits.to_le_bytes().into())
        };
        let bytes = bytes.ok_or_else(|| self.mismatch(start, ty))?;
        Ok(match bytes.first_chunk() {
            Some(&word) if ty.ir.bits() <= 64 => self.constants.add(ty, Form::Bits(i64::from_le_bytes(word))),
            _ => self.constants.add_bytes(ty, Form::Bytes, bytes),
        })
    }

    fn aggregate(&mut self, ty: Ty) -> Result<ConstantId> {
        let start = *self.text;
        let marks: &[u8] = match self.types.parts(ty) {
            Some((Kind::Array { .. }, _)) => b"[]",
            Some((Kind::Struct { is_packed: false }, _)) => b"{}",
            Some((Kind::Struct { is_packed: true }, _)) => b"<{}>",
            _ => b"<>",
        };
        let ((opening, closing), mut members) = (marks.split_at(marks.len() / 2), Vec::new());
        if !opening.iter().all(|&mark| self.text.eat(mark)) {
            return Err(self.mismatch(start, ty));
        }
        self.list(closing[0], |this| this.typed_constant().map(|member| members.push(member)))?;
        closing[1..].iter().try_for_each(|&mark| self.text.expect(mark))?;
        Ok(self.constants.add_compound(ty, Form::Aggregate, members))
    }

    fn expression(&mut self, word: &[u8], ty: Ty, start: Scanner) -> Result<ConstantId> {
        promises(self.text);
        let mut form = match word {
            b"getelementptr" => {
                if self.text.eat_word(b"inrange") {
                    self.text.skip_brackets()?;
                }
                Form::ElementAddress(Ty::VOID)
            }
            b"splat" => Form::Aggregate,
            b"select" => Form::Select,
            b"extractelement" => Form::ExtractLane,
            b"insertelement" => Form::InsertLane,
            b"shufflevector" => Form::Shuffle,
            b"icmp" | b"fcmp" => Form::Compare(predicate(self.text, word == b"fcmp")? as u8),
            _ if let Some(cast) = keywords::cast(word) => Form::Cast(cast),
            _ if let Some((operator, _)) = keywords::binary(word) => Form::Binary(operator),
            _ => return Err(self.mismatch(start, ty)),
        };
        self.text.expect(b'(')?;
        if let Form::ElementAddress(source) = &mut form {
            (*source, ()) = (self.ty()?, self.text.expect(b',')?);
        }
        let mut operands = Vec::new();
        self.list(b')', |this| {
            this.text.eat_word(b"inrange");
            operands.push(this.typed_constant()?);
            if let Form::Cast(_) = form {
                let ((), to) = (this.text.expect_word(b"to")?, this.ty()?);
                this.types.expect(ty, to)?;
            }
            Ok(())
        })?;
        if form == Form::Aggregate {
            operands = operands.repeat(ty.ir.lanes() as usize * usize::from(operands.len() == 1));
        }
        Ok(self.constants.add_compound(ty, form, operands))
    }
}

/// The two's complement bytes of a decimal number, in whole words.
fn wide_integer(literal: &str, ty: Type) -> Option<Vec<u8>> {
    let digits = literal.strip_prefix('-').unwrap_or(literal);
    // A digit holds more than three bits.
    if digits.is_empty() || digits.len() > Type::MAX_BITS as usize / 3 {
        return None;
    }
    let mut words = vec![0u64; ty.bits().div_ceil(64) as usize];
    for digit in digits.chars() {
        let mut carry = u64::from(digit.to_digit(10)?);
        words.iter_mut().for_each(|word| (*word, carry) = word.carrying_mul(10, carry));
    }
    if digits.len() < literal.len() {
        let mut borrow = false;
        words.iter_mut().for_each(|word| (*word, borrow) = 0u64.borrowing_sub(*word, borrow));
    }
    Some(words.into_iter().flat_map(u64::to_le_bytes).collect())
}

/// The bits of a float. A literal with no letter for its type is a double, which the type must hold exactly.
fn float(literal: &str, ty: Type) -> Option<u128> {
    let hex = |digits| u128::from_str_radix(digits, 16).ok();
    let double = match (literal.split_at_checked(3), ty) {
        (Some(("0xH", digits)), Type::F16) | (Some(("0xR", digits)), Type::BF16) => return hex(digits),
        (Some(("0xK", digits)), Type::F80) => return hex(digits),
        // The low half comes first.
        (Some(("0xL", digits)), Type::F128) if digits.len() == 32 => return Some(hex(digits)?.rotate_left(64)),
        _ if let Some(digits) = literal.strip_prefix("0x") => u64::try_from(hex(digits)?).ok()?,
        _ => literal.parse::<f64>().ok().filter(|_| literal.contains('.'))?.to_bits(),
    };
    match ty {
        Type::F64 => Some(double),
        Type::F32 => narrowed(double, 8, 23),
        Type::F16 => narrowed(double, 5, 10),
        Type::BF16 => narrowed(double, 8, 7),
        _ => None,
    }
    .map(u128::from)
}

/// A double in a narrower format, if that loses nothing. A NaN keeps its payload, which a cast would not promise.
fn narrowed(double: u64, exponent_bits: u32, fraction_bits: u32) -> Option<u64> {
    let (exponent, fraction, top) = ((double >> 52 & 0x7ff) as i64, double & ((1 << 52) - 1), (1 << exponent_bits) - 1);
    let (exponent, significand, extra_shift) = match exponent - 1023 + top / 2 {
        _ if exponent == 0x7ff => (top, fraction, 0),
        _ if exponent == 0 && fraction == 0 => (0, 0, 0),
        rebased if rebased >= top => return None,
        rebased @ 1.. => (rebased, fraction, 0),
        rebased => (0, fraction | 1 << 52, (1 - rebased) as u32),
    };
    let shift = 52 - fraction_bits + extra_shift;
    let kept = significand.checked_shr(shift).filter(|kept| kept << shift == significand)?;
    Some(((double >> 63) << exponent_bits | exponent as u64) << fraction_bits | kept)
}
