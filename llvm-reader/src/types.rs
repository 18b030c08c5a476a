//! LLVM's types. Two types are equal when their structure is: the name of a struct does not matter.

use crate::{layout::Layout, limits};
use backend_core::ids::Span;
use backend_core::ir::Type;
use backend_core::{Error, Result, bail};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;

/// A scalar or vector needs no table; any other type has a row in [`Types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C, align(8))]
pub struct Ty {
    /// `VOID` unless it is a scalar or a vector.
    pub ir: Type,
    tag: u32,
}

const FIRST_POINTER: u32 = 4;
const FIRST_ROW: u32 = FIRST_POINTER + 256;

impl Ty {
    pub const VOID: Ty = Ty::of(Type::VOID);
    pub const BOOL: Ty = Ty::of(Type::I1);
    pub const LABEL: Ty = Ty { ir: Type::VOID, tag: 1 };
    pub const METADATA: Ty = Ty { ir: Type::VOID, tag: 2 };

    #[inline]
    pub const fn of(ir: Type) -> Ty {
        Ty { ir, tag: 0 }
    }

    /// A scalar or a vector: one value of our IR.
    #[inline]
    pub fn is_single(self) -> bool {
        self.ir != Type::VOID
    }

    /// An integer or a vector of them; not a pointer.
    #[inline]
    pub fn is_int(self) -> bool {
        self.tag == 0 && self.ir.is_int()
    }

    /// A pointer or a vector of them.
    #[inline]
    pub fn is_pointer(self) -> bool {
        (FIRST_POINTER..FIRST_ROW).contains(&self.tag)
    }

    #[inline]
    pub fn is_scalar_pointer(self) -> bool {
        self.is_pointer() && !self.ir.is_vector()
    }

    /// The address space of a pointer.
    #[inline]
    pub fn space(self) -> u8 {
        self.tag.wrapping_sub(FIRST_POINTER) as u8
    }

    #[inline]
    pub fn lane(self) -> Ty {
        Ty { ir: self.ir.lane(), ..self }
    }

    pub fn vector(self, lanes: u32) -> Ty {
        Ty { ir: self.ir.vector(lanes), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Its one member is its element.
    Array {
        length: u64,
    },
    Struct {
        is_packed: bool,
    },
    /// Its members are its result and then its parameters.
    Function {
        is_variadic: bool,
    },
    Opaque,
    /// A type that may be declared, but not used.
    Refused(&'static str),
}

#[derive(Clone, Copy)]
pub struct Member {
    pub ty: Ty,
    pub offset: u64,
    /// How many scalars come before it.
    pub first_scalar: u32,
}

#[derive(Clone)]
struct Row {
    kind: Kind,
    members: Span,
    /// The size and the alignment, if it has them.
    extent: Option<(u64, u64)>,
    scalars: u32,
    depth: u32,
    refused: Option<&'static str>,
}

#[derive(Clone)]
pub struct Types {
    pub layout: Layout,
    rows: Vec<Row>,
    members: Vec<Member>,
    by_hash: FxHashMap<u64, u32>,
}

impl Types {
    pub fn new(layout: Layout) -> Self {
        Types { layout, rows: Vec::new(), members: Vec::new(), by_hash: FxHashMap::default() }
    }

    #[inline]
    pub fn integer(&mut self, bits: u64) -> Result<Ty> {
        match bits {
            0 => bail!("an integer type needs at least one bit"),
            _ if bits > Type::MAX_BITS.into() => self.refused("an integer of more than 65535 bits"),
            _ => Ok(Ty::of(Type::int(bits as u32))),
        }
    }

    #[inline]
    pub fn pointer(&self, space: u64) -> Result<Ty> {
        let space = u8::try_from(space).map_err(|_| Error::unsupported("an address space above 255"))?;
        Ok(Ty { ir: Type::int(self.layout.pointer(space).0), tag: FIRST_POINTER + u32::from(space) })
    }

    pub fn vector(&mut self, lane: Ty, lanes: u64, is_scalable: bool) -> Result<Ty> {
        if is_scalable {
            self.refused("a scalable vector")
        } else if let Some((Kind::Refused(_), _)) = self.parts(lane) {
            Ok(lane)
        } else if lanes == 0 || !lane.is_single() || lane.ir.is_vector() {
            bail!("there is no vector of {lanes} x {}", self.show(lane))
        } else if lanes > Type::MAX_LANES.into() || lanes * u64::from(lane.ir.bits()) > limits::VECTOR_BITS {
            self.refused("a vector of more than 16383 lanes or 128 KiB")
        } else {
            Ok(lane.vector(lanes as u32))
        }
    }

    pub fn refused(&mut self, what: &'static str) -> Result<Ty> {
        self.compound(Kind::Refused(what), &[])
    }

    pub fn compound(&mut self, kind: Kind, members: &[Ty]) -> Result<Ty> {
        let mut hash = FxBuildHasher.hash_one((kind, members));
        while let Some(&index) = self.by_hash.get(&hash) {
            let row = &self.rows[index as usize];
            if row.kind == kind && self.members[row.members].iter().map(|member| &member.ty).eq(members) {
                return Ok(Ty { ir: Type::VOID, tag: FIRST_ROW + index });
            }
            hash = hash.wrapping_add(1);
        }
        let (row, index) = (self.lay_out(kind, members)?, self.rows.len() as u32);
        self.rows.push(row);
        self.by_hash.insert(hash, index);
        Ok(Ty { ir: Type::VOID, tag: FIRST_ROW + index })
    }

    fn lay_out(&mut self, kind: Kind, members: &[Ty]) -> Result<Row> {
        let start = self.members.len();
        let mut is_sized = matches!(kind, Kind::Array { .. } | Kind::Struct { .. });
        let mut refused = if let Kind::Refused(what) = kind { Some(what) } else { None };
        let (mut size, mut alignment, mut scalars, mut depth) = (0u64, 1, 0u32, 0);
        for &ty in members {
            let extent = self.extent_if_sized(ty);
            is_sized &= extent.is_some();
            let (bytes, natural) = extent.unwrap_or((0, 1));
            let own = if kind == (Kind::Struct { is_packed: true }) { 1 } else { natural };
            let offset = size.min(limits::TYPE_BYTES).next_multiple_of(own);
            self.members.push(Member { ty, offset, first_scalar: scalars });
            (size, alignment) = (offset + bytes, alignment.max(own));
            scalars = scalars.saturating_add(self.scalars(ty));
            if let Some(row) = self.row(ty) {
                (depth, refused) = (depth.max(row.depth + 1), refused.or(row.refused));
            }
        }
        match kind {
            Kind::Array { length } => {
                size = size.saturating_mul(length);
                scalars = u64::from(scalars).saturating_mul(length).min(u32::MAX.into()) as u32;
            }
            Kind::Struct { is_packed: false } => {
                alignment = alignment.max(self.layout.aggregate_alignment);
                size = size.next_multiple_of(alignment);
            }
            _ => {}
        }
        if depth > limits::NESTING {
            bail!("types nest more than {} deep", limits::NESTING);
        }
        if is_sized && size >= limits::TYPE_BYTES {
            (is_sized, refused) = (false, Some("a type of 2^62 bytes or more"));
        }
        let (members, extent) = (Span::new(start, self.members.len()), is_sized.then_some((size, alignment)));
        Ok(Row { kind, members, extent, scalars, depth, refused })
    }

    #[inline]
    fn row(&self, ty: Ty) -> Option<&Row> {
        self.rows.get(ty.tag.wrapping_sub(FIRST_ROW) as usize)
    }

    #[inline]
    pub fn parts(&self, ty: Ty) -> Option<(Kind, &[Member])> {
        self.row(ty).map(|row| (row.kind, &self.members[row.members]))
    }

    /// A function type's result, its parameters and whether it takes more.
    #[inline]
    pub fn signature(&self, ty: Ty) -> Result<(Ty, &[Member], bool)> {
        match self.parts(ty) {
            Some((Kind::Function { is_variadic }, [result, params @ ..])) => Ok((result.ty, params, is_variadic)),
            _ => Err(self.unexpected("a function type", ty)),
        }
    }

    /// How many members a struct or an array has.
    pub fn length(&self, ty: Ty) -> Option<u64> {
        match self.parts(ty)? {
            (Kind::Array { length }, _) => Some(length),
            (Kind::Struct { .. }, members) => Some(members.len() as u64),
            _ => None,
        }
    }

    /// A field of a struct, or an element of an array.
    pub fn member(&self, ty: Ty, index: u64) -> Result<Member> {
        match self.parts(ty) {
            Some((Kind::Struct { .. }, members)) if index < members.len() as u64 => Ok(members[index as usize]),
            Some((Kind::Array { length }, &[Member { ty, .. }])) if index < length => {
                let first_scalar = self.scalars(ty).saturating_mul(index as u32);
                Ok(Member { ty, offset: self.size(ty)?.saturating_mul(index), first_scalar })
            }
            _ => Err(self.unexpected(&format!("a struct or array with a member {index}"), ty)),
        }
    }

    #[inline]
    fn extent_if_sized(&self, ty: Ty) -> Option<(u64, u64)> {
        if !ty.is_single() {
            return self.row(ty)?.extent;
        }
        let alignment =
            if ty.is_scalar_pointer() { self.layout.pointer(ty.space()).1 } else { self.layout.alignment(ty.ir) };
        Some(((u64::from(ty.ir.bytes()) + alignment - 1) & !(alignment - 1), alignment))
    }

    /// The distance between two in an array, and their alignment.
    #[inline]
    pub fn extent(&self, ty: Ty) -> Result<(u64, u64)> {
        self.extent_if_sized(ty).ok_or_else(|| self.unexpected("a type with a size", ty))
    }

    #[inline]
    pub fn size(&self, ty: Ty) -> Result<u64> {
        // Optimized code does nearly all its address arithmetic in bytes.
        if ty == Ty::of(Type::I8) { Ok(1) } else { Ok(self.extent(ty)?.0) }
    }

    pub fn scalars(&self, ty: Ty) -> u32 {
        self.row(ty).map_or(ty.is_single().into(), |row| row.scalars)
    }

    /// The scalars of a value of this type, if there can be such a value.
    pub fn checked_scalars(&self, ty: Ty) -> Result<u32> {
        self.extent(ty)?;
        match self.scalars(ty) {
            count @ ..=limits::AGGREGATE_SCALARS => Ok(count),
            _ => Err(Error::unsupported(format_args!("a value of more than {} scalars", limits::AGGREGATE_SCALARS))),
        }
    }

    /// The scalars and vectors of a value, with their offsets in memory.
    pub fn flatten(&self, ty: Ty, leaves: &mut Vec<(Ty, u64)>) -> Result<()> {
        self.checked_scalars(ty)?;
        leaves.clear();
        self.add_leaves(ty, 0, leaves)
    }

    fn add_leaves(&self, ty: Ty, offset: u64, leaves: &mut Vec<(Ty, u64)>) -> Result<()> {
        if ty.is_single() {
            leaves.push((ty, offset));
        } else if self.scalars(ty) > 0 {
            for index in 0..self.length(ty).unwrap_or(0) {
                let member = self.member(ty, index)?;
                self.add_leaves(member.ty, offset + member.offset, leaves)?;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn expect(&self, expected: Ty, found: Ty) -> Result<()> {
        if expected == found { Ok(()) } else { Err(self.mismatch(expected, found)) }
    }

    #[cold]
    fn mismatch(&self, expected: Ty, found: Ty) -> Error {
        self.unexpected(&format!("`{}`", self.show(expected)), found)
    }

    /// A refusal if the type is one that cannot be compiled; otherwise a type error.
    #[cold]
    pub fn unexpected(&self, expected: &str, found: Ty) -> Error {
        match self.row(found).and_then(|row| row.refused) {
            Some(what) => Error::unsupported(what),
            None => Error::new(format_args!("expected {expected}, found `{}`", self.show(found))),
        }
    }

    /// The type as LLVM spells it, with deep or long parts left out.
    #[cold]
    pub fn show(&self, ty: Ty) -> String {
        self.show_to_depth(ty, 3)
    }

    fn show_to_depth(&self, ty: Ty, depth: u32) -> String {
        let Some((kind, members)) = self.parts(ty) else { return show_simple(ty) };
        if depth == 0 {
            return "...".into();
        }
        let mut shown: Vec<_> = members.iter().take(8).map(|member| self.show_to_depth(member.ty, depth - 1)).collect();
        shown.extend((members.len() > 8 || kind == Kind::Function { is_variadic: true }).then(|| "...".into()));
        match kind {
            Kind::Array { length } => format!("[{length} x {}]", shown[0]),
            Kind::Struct { is_packed: false } => format!("{{ {} }}", shown.join(", ")),
            Kind::Struct { is_packed: true } => format!("<{{ {} }}>", shown.join(", ")),
            Kind::Function { .. } => format!("{} ({})", shown[0], shown[1..].join(", ")),
            Kind::Opaque => "opaque".into(),
            Kind::Refused(what) => what.into(),
        }
    }
}

/// The types that are one word.
pub const NAMED: [(&str, Ty); 9] = [
    ("void", Ty::VOID),
    ("float", Ty::of(Type::F32)),
    ("double", Ty::of(Type::F64)),
    ("label", Ty::LABEL),
    ("metadata", Ty::METADATA),
    ("half", Ty::of(Type::F16)),
    ("bfloat", Ty::of(Type::BF16)),
    ("x86_fp80", Ty::of(Type::F80)),
    ("fp128", Ty::of(Type::F128)),
];

fn show_simple(ty: Ty) -> String {
    match NAMED.iter().find(|named| named.1 == ty) {
        Some(named) => named.0.into(),
        None if ty.ir.is_vector() => format!("<{} x {}>", ty.ir.lanes(), show_simple(ty.lane())),
        None if !ty.is_pointer() => ty.ir.to_string(),
        None if ty.space() == 0 => "ptr".into(),
        None => format!("ptr addrspace({})", ty.space()),
    }
}

#[cold]
pub fn typed_pointers() -> Error {
    Error::new("this module has typed pointers, as LLVM wrote before version 15; `opt` from a newer LLVM converts it")
}
