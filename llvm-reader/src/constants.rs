//! Constants as the input states them, before they become data or values.

use crate::limits;
use crate::types::Ty;
use backend_core::ids::Span;
use backend_core::ir::SymbolId;
use backend_core::{Result, bail};

backend_core::id! {
    /// In bitcode, the number of the value.
    ConstantId(u32), "constant "
}

/// LLVM's binary operators, in the order of their numbers in bitcode. Each serves floats too, where it can.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Udiv,
    Sdiv,
    Urem,
    Srem,
    Shl,
    Lshr,
    Ashr,
    And,
    Or,
    Xor,
}

impl Binary {
    pub const ALL: [Self; 13] = {
        use Binary::*;
        [Add, Sub, Mul, Udiv, Sdiv, Urem, Srem, Shl, Lshr, Ashr, And, Or, Xor]
    };
}

/// LLVM's casts, in the order of their numbers in bitcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cast {
    Trunc,
    Zext,
    Sext,
    FpToUi,
    FpToSi,
    UiToFp,
    SiToFp,
    FpTrunc,
    FpExt,
    PtrToInt,
    IntToPtr,
    Bits,
    Space,
}

impl Cast {
    /// The last is `ptrtoaddr`.
    pub const ALL: [Self; 14] = {
        use Cast::*;
        [Trunc, Zext, Sext, FpToUi, FpToSi, UiToFp, SiToFp, FpTrunc, FpExt, PtrToInt, IntToPtr, Bits, Space, PtrToInt]
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Zero,
    Undef,
    /// A sign-extended integer or the bits of a float; in a vector, those of each lane.
    Bits(i64),
    /// The little-endian `bytes` of a wide scalar, or of the elements of an array or vector. Any more are zero.
    Bytes,
    Symbol(SymbolId),
    /// A block of that function, by the front end's number for it.
    Label(SymbolId, u32),
    /// `bytes` are the template, of this length, and then the constraints.
    Assembly {
        template: u32,
        has_side_effects: bool,
        other_dialect: bool,
    },
    Refused(&'static str),
    // The rest have `operands`.
    Aggregate,
    Cast(Cast),
    Binary(Binary),
    /// With LLVM's number for the predicate.
    Compare(u8),
    ElementAddress(Ty),
    Select,
    ExtractLane,
    InsertLane,
    Shuffle,
}

#[derive(Clone, Copy)]
struct Row {
    ty: Ty,
    form: Form,
    contents: Span,
}

#[derive(Clone, Copy)]
pub struct Constant<'a> {
    pub ty: Ty,
    pub form: Form,
    pub bytes: &'a [u8],
    pub operands: &'a [ConstantId],
}

/// The constants of a module, or those of a function on top of its module's. Nothing in it is checked yet.
#[derive(Default)]
pub struct Constants<'a> {
    outer: Option<&'a Constants<'a>>,
    first: usize,
    rows: Vec<Row>,
    operands: Vec<ConstantId>,
    bytes: Vec<u8>,
}

impl<'a> Constants<'a> {
    pub fn within(outer: &'a Constants<'a>) -> Self {
        Constants { outer: Some(outer), ..Default::default() }
    }

    /// Forgets its own constants, and numbers the next one `first`.
    pub fn restart(&mut self, first: usize) {
        self.first = first;
        self.rows.clear();
        self.operands.clear();
        self.bytes.clear();
    }

    pub fn next_id(&self) -> ConstantId {
        ConstantId((self.first + self.rows.len()) as u32)
    }

    #[inline]
    fn push(&mut self, ty: Ty, form: Form, contents: Span) -> ConstantId {
        let id = self.next_id();
        self.rows.push(Row { ty, form, contents });
        id
    }

    #[inline]
    pub fn add(&mut self, ty: Ty, form: Form) -> ConstantId {
        self.push(ty, form, Span::default())
    }

    pub fn add_bytes(&mut self, ty: Ty, form: Form, bytes: impl IntoIterator<Item = u8>) -> ConstantId {
        let contents = Span::push(&mut self.bytes, bytes);
        self.push(ty, form, contents)
    }

    pub fn add_compound(&mut self, ty: Ty, form: Form, operands: impl IntoIterator<Item = ConstantId>) -> ConstantId {
        let contents = Span::push(&mut self.operands, operands);
        self.push(ty, form, contents)
    }

    #[inline]
    pub fn get(&self, id: ConstantId) -> Result<Constant<'_>> {
        let owner = if id.index() < self.first { self.outer.unwrap_or(self) } else { self };
        let Some(&Row { ty, form, contents }) = owner.rows.get(id.index().wrapping_sub(owner.first)) else {
            bail!("expected a constant");
        };
        Ok(match form {
            Form::Bytes | Form::Assembly { .. } => Constant { ty, form, bytes: &owner.bytes[contents], operands: &[] },
            _ => Constant { ty, form, bytes: &[], operands: &owner.operands[contents] },
        })
    }

    /// The value of an integer of up to 64 bits, zero-extended.
    pub fn number(&self, id: ConstantId) -> Option<u64> {
        let constant = self.get(id).ok().filter(|constant| constant.ty.ir.is_scalar_int())?;
        match constant.form {
            Form::Zero => Some(0),
            Form::Bits(bits) => Some(constant.ty.ir.zero_extend(bits)),
            _ => None,
        }
    }

    /// One lane of a vector, or the whole of a scalar, if it is a plain number.
    pub fn lane<'s>(&'s self, constant: &Constant<'s>, index: usize) -> Result<Option<Number<'s>>> {
        let ty = constant.ty.ir;
        Ok(match constant.form {
            Form::Zero => Some(Number::Bits(0)),
            Form::Undef => Some(Number::Undef),
            Form::Bits(bits) => Some(Number::Bits(bits)),
            Form::Bytes => Some(Number::Bytes(constant.bytes.get(index * ty.lane().bytes() as usize..).unwrap_or(&[]))),
            Form::Aggregate => {
                let Some(&id) = constant.operands.get(index).filter(|_| ty.is_vector()) else { return Ok(None) };
                let lane = self.get(id)?;
                if lane.ty != constant.ty.lane() || constant.operands.len() != ty.lanes() as usize {
                    bail!("the lanes of a constant do not match its type");
                }
                self.lane(&lane, 0)?
            }
            _ => None,
        })
    }
}

#[derive(Clone, Copy)]
pub enum Number<'a> {
    Undef,
    Bits(i64),
    Bytes(&'a [u8]),
}

impl Number<'_> {
    /// Its little-endian bytes as a number of `bits`, with the unused bits of the last one zero.
    pub fn bytes(self, bits: u32) -> impl Iterator<Item = u8> {
        (0..bits.div_ceil(8)).map(move |index| {
            let byte = match self {
                Number::Undef => 0,
                Number::Bits(value) => (value >> (index * 8).min(63)) as u8,
                Number::Bytes(bytes) => bytes.get(index as usize).copied().unwrap_or(0),
            };
            byte & (0xff >> (index * 8 + 8).saturating_sub(bits))
        })
    }

    /// Its low 64 bits.
    pub fn low_bits(self, bits: u32) -> i64 {
        self.bytes(bits.min(64)).enumerate().fold(0, |sum, (index, byte)| sum | i64::from(byte) << (index * 8))
    }
}

/// Bounds the work on a constant, whose parts may be shared or, in corrupt bitcode, circular.
pub struct Budget {
    parts: u32,
    depth: u32,
}

impl Budget {
    pub fn new(parts: u32) -> Self {
        Budget { parts, depth: 0 }
    }

    pub fn enter(&mut self) -> Result<()> {
        if self.depth == limits::NESTING {
            bail!("constants nest more than {} deep", limits::NESTING);
        }
        if self.parts == 0 {
            bail!("a constant has too many parts");
        }
        (self.parts, self.depth) = (self.parts - 1, self.depth + 1);
        Ok(())
    }

    pub fn leave(&mut self) {
        self.depth -= 1;
    }
}
