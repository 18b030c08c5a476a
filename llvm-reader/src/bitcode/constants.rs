//! The block of constants, of a module or of a function.

use super::stream::{Fields, Stream, numbered, signed, too_short, unknown};
use super::tables::skip_range;
use crate::constants::{Binary, Cast, ConstantId, Constants, Form};
use crate::types::{Kind, Ty, Types};
use backend_core::ir::{SymbolId, Type};
use backend_core::{Result, bail};

const SET_TYPE: u32 = 1;

pub const BLOCK_ADDRESS: u32 = 21;

pub struct ConstantReader<'r> {
    pub table: &'r [Ty],
    pub types: &'r Types,
    pub symbols: usize,
}

impl ConstantReader<'_> {
    pub fn read(&self, stream: &mut Stream, constants: &mut Constants) -> Result<()> {
        let mut ty = Ty::of(Type::I32);
        stream.for_each(|code, mut fields| {
            if code == SET_TYPE {
                ty = *numbered(self.table, fields.next()?, "type")?;
                if ty == Ty::VOID {
                    bail!("a constant cannot be `void`");
                }
                return Ok(());
            }
            self.add(code, ty, fields, constants).map(drop)
        })
    }

    #[inline]
    fn add(&self, code: u32, ty: Ty, mut fields: Fields, constants: &mut Constants) -> Result<ConstantId> {
        let form = match code {
            2 => Form::Zero,
            3 | 26 => Form::Undef,
            4 if ty.is_int() => Form::Bits(signed(fields.next()?)),
            6 if ty.ir.is_float() && ty.ir.lane_bits() <= 64 => Form::Bits(fields.next()? as i64),
            // Of a type that is refused, which a use will say.
            4..=6 if matches!(self.types.parts(ty), Some((Kind::Refused(_), _))) => Form::Undef,
            _ => return self.add_compound(code, ty, fields, constants),
        };
        Ok(constants.add(ty, form))
    }

    fn add_compound(&self, code: u32, ty: Ty, mut fields: Fields, constants: &mut Constants) -> Result<ConstantId> {
        let id = |field: u64| ConstantId(field.min(u32::MAX.into()) as u32);
        let mut pick = |form, positions: &[usize], fields: Fields| {
            if positions.iter().any(|&position| position >= fields.0.len()) {
                return Err(too_short());
            }
            Ok(constants.add_compound(ty, form, positions.iter().map(|&position| id(fields.0[position]))))
        };
        let first = fields.or_zero(0);
        Ok(match code {
            5 if ty.is_int() => {
                let bytes = fields.0.iter().flat_map(|&word| signed(word).to_le_bytes());
                add_wide(constants, ty, bytes.collect())
            }
            6 if ty.ir.is_float() => {
                let [first, second] = fields.take()?.map(u128::from);
                let bits = if ty.ir.lane() == Type::F80 { first << 16 | second & 0xffff } else { second << 64 | first };
                add_wide(constants, ty, bits.to_le_bytes().into())
            }
            7 => constants.add_compound(ty, Form::Aggregate, fields.0.iter().copied().map(id)),
            // A string, one that ends in a zero, and numbers.
            8 | 9 | 22 => {
                let (element, length) = match self.types.parts(ty) {
                    Some((Kind::Array { length }, [element])) => (element.ty, length),
                    Some((Kind::Refused(_), _)) => return Ok(constants.add(ty, Form::Undef)),
                    _ => (ty.lane(), ty.ir.lanes().into()),
                };
                let is_plain = matches!(element.ir.bits(), 8 | 16 | 32 | 64) && !element.ir.is_vector();
                if !is_plain || fields.0.len() as u64 + u64::from(code == 9) != length {
                    bail!("a constant does not match its type `{}`", self.types.show(ty));
                }
                match element.ir.bytes() as usize {
                    1 => constants.add_bytes(ty, Form::Bytes, fields.bytes()),
                    width => {
                        let bytes = fields.0.iter().flat_map(|field| field.to_le_bytes().into_iter().take(width));
                        constants.add_bytes(ty, Form::Bytes, bytes)
                    }
                }
            }
            10 => pick(Form::Binary(*numbered(&Binary::ALL, first, "operator")?), &[1, 2], fields)?,
            11 => pick(Form::Cast(*numbered(&Cast::ALL, first, "cast")?), &[2], fields)?,
            13 => pick(Form::Select, &[0, 1, 2], fields)?,
            14 => pick(Form::ExtractLane, &[1, 3], fields)?,
            15 => pick(Form::InsertLane, &[0, 1, 3], fields)?,
            16 => pick(Form::Shuffle, &[0, 1, 2], fields)?,
            17 => pick(Form::Compare(fields.or_zero(3) as u8), &[1, 2], fields)?,
            19 => pick(Form::Shuffle, &[1, 2, 3], fields)?,
            // `getelementptr`, as it has been written over the versions: with flags, and with a range too.
            12 | 20 | 24 | 31 | 32 => {
                let source = *numbered(self.table, fields.next()?, "type")?;
                if code >= 24 {
                    fields.next()?;
                }
                if code == 31 {
                    skip_range(fields.next()?, &mut fields)?;
                }
                constants.add_compound(
                    ty,
                    Form::ElementAddress(source),
                    fields.0.iter().skip(1).step_by(2).copied().map(id),
                )
            }
            BLOCK_ADDRESS => {
                let [_, function, block] = fields.take()?;
                constants.add(ty, Form::Label(self.symbol(function)?, id(block).0))
            }
            // `dso_local_equivalent` and `no_cfi`.
            27 | 29 => {
                let symbol = self.symbol(fields.take::<2>()?[1])?;
                self.types.expect(constants.get(ConstantId(symbol.0))?.ty, ty)?;
                constants.add(ty, Form::Symbol(symbol))
            }
            30 => {
                let [_, flags, length] = fields.take()?;
                let (template, length) = (fields.split(length)?, fields.next()?);
                let (has_side_effects, other_dialect) = (flags & 1 != 0, flags & 4 != 0);
                let form = Form::Assembly { template: template.0.len() as u32, has_side_effects, other_dialect };
                constants.add_bytes(ty, form, template.bytes().chain(fields.split(length)?.bytes()))
            }
            25 => constants.add(ty, Form::Refused("a constant `fneg`")),
            33 | 34 => constants.add(ty, Form::Refused("a `ptrauth` constant")),
            4..=6 => bail!("a constant does not match its type `{}`", self.types.show(ty)),
            _ => return Err(unknown("kind of constant", code.into())),
        })
    }

    fn symbol(&self, field: u64) -> Result<SymbolId> {
        if field < self.symbols as u64 { Ok(SymbolId(field as u32)) } else { Err(unknown("symbol", field)) }
    }
}

/// A scalar of more than 64 bits, or a vector with that in each lane.
fn add_wide(constants: &mut Constants, ty: Ty, mut lane: Vec<u8>) -> ConstantId {
    lane.resize(ty.ir.lane().bytes() as usize, 0);
    constants.add_bytes(ty, Form::Bytes, lane.repeat(ty.ir.lanes() as usize))
}
