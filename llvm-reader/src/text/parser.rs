//! Types, attributes and calling conventions, which are written alike inside and outside bodies.

use super::keywords;
use super::names::{Locals, Names};
use super::scanner::Scanner;
use crate::attributes::{Attribute, AttributeSet};
use crate::constants::Constants;
use crate::limits;
use crate::types::{self, Kind, Ty, Types};
use backend_core::Result;
use backend_core::ir::{AttributesId, Convention, Type};

pub struct Parser<'p, 'a> {
    pub text: &'p mut Scanner<'a>,
    pub names: &'p Names<'a>,
    pub types: &'p mut Types,
    pub constants: &'p mut Constants<'a>,
    /// Numbers the blocks that `blockaddress` names.
    pub locals: &'p mut Locals<'a>,
    pub depth: u32,
}

/// The attributes of a function that the module keeps beside its flags.
#[derive(Default)]
pub struct Extras {
    pub strings: Vec<(String, String)>,
    pub groups: Vec<AttributesId>,
}

/// Steps over the type that comes next if it is `ptr` or a small integer, with nothing to add to it.
#[inline(always)]
pub fn plain_type(text: &mut Scanner, types: &Types) -> Option<Ty> {
    let (ty, length) = match *text.rest().first_chunk()? {
        [b'p', b't', b'r', b' ', next] if next != b'a' => (types.pointer(0).ok()?, 3),
        [b'p', b't', b'r', b',', _] => (types.pointer(0).ok()?, 3),
        [b'i', tens @ b'1'..=b'9', ones @ b'0'..=b'9', b' ' | b',', _] => {
            (Ty::of(Type::int(u32::from(tens - b'0') * 10 + u32::from(ones - b'0'))), 3)
        }
        [b'i', ones @ b'1'..=b'9', b' ' | b',', ..] => (Ty::of(Type::int((ones - b'0').into())), 2),
        _ => return None,
    };
    let mut after = *text;
    after.advance(length);
    (!matches!(after.peek(), b'(' | b'*' | b'a')).then(|| {
        *text = after;
        ty
    })
}

impl Parser<'_, '_> {
    /// Runs `parse` one level deeper.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == limits::NESTING {
            return Err(self
                .text
                .error(format_args!("this nests more than {} deep, or holds itself", limits::NESTING)));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    /// Parses items between commas, up to and over `close`.
    pub fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.text.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.text.eat(b',') {
                return self.text.expect(close);
            }
        }
    }

    pub fn ty(&mut self) -> Result<Ty> {
        if let Some(ty) = plain_type(self.text, self.types) {
            return Ok(ty);
        }
        let ty = self.nested(Self::first_type)?;
        let ty = if self.text.eat(b'(') { self.nested(|this| this.function_type(ty))? } else { ty };
        if self.text.peek() == b'*' || !ty.is_pointer() && self.text.clone().eat_word(b"addrspace") {
            return Err(self.text.locate(types::typed_pointers(), self.text.position));
        }
        Ok(ty)
    }

    fn first_type(&mut self) -> Result<Ty> {
        let start = *self.text;
        match self.text.peek() {
            b'%' => return self.named_type(),
            b'{' => return self.struct_type(false),
            open @ (b'[' | b'<') => {
                self.text.advance(1);
                if open == b'<' && self.text.peek() == b'{' {
                    let ty = self.struct_type(true)?;
                    return self.text.expect(b'>').map(|()| ty);
                }
                let is_scalable = open == b'<' && self.text.eat_word(b"vscale") && self.text.eat_word(b"x");
                let (length, (), element) = (self.text.number()?, self.text.expect_word(b"x")?, self.ty()?);
                self.text.expect(open + 2)?;
                return match open {
                    b'[' => self.types.compound(Kind::Array { length }, &[element]),
                    _ => self.types.vector(element, length, is_scalable),
                };
            }
            b'i' if let Some((bits, length)) = self.text.digits(1) => {
                self.text.advance(length);
                return self.types.integer(bits);
            }
            _ => {}
        }
        match self.text.take_word() {
            b"ptr" => {
                let space = self.address_space()?;
                self.types.pointer(space.unwrap_or(0))
            }
            word if let Some(named) = types::NAMED.iter().find(|named| named.0.as_bytes() == word) => Ok(named.1),
            b"ppc_fp128" => self.types.refused("the type `ppc_fp128`"),
            b"x86_mmx" => self.types.refused("the type `x86_mmx`"),
            b"x86_amx" => self.types.refused("the type `x86_amx`"),
            b"token" => self.types.refused("the type `token`"),
            b"target" if self.text.peek() == b'(' => {
                self.text.skip_brackets()?;
                self.types.refused("a `target` type")
            }
            _ => Err(start.expected("a type")),
        }
    }

    fn named_type(&mut self) -> Result<Ty> {
        let (start, name) = (*self.text, self.text.name(b'%')?);
        let Some(named) = self.names.types.get(&name) else {
            return Err(start.error(format_args!("the type `%{name}` is never defined")));
        };
        if let Some(&ty) = named.ty.get() {
            return Ok(ty);
        }
        let after = std::mem::replace(&mut self.text.position, named.position);
        let ty = self.nested(Self::type_definition)?;
        self.text.position = after;
        Ok(*named.ty.get_or_init(|| ty))
    }

    pub fn type_definition(&mut self) -> Result<Ty> {
        self.text.expect_word(b"type")?;
        if self.text.eat_word(b"opaque") { self.types.compound(Kind::Opaque, &[]) } else { self.first_type() }
    }

    fn struct_type(&mut self, is_packed: bool) -> Result<Ty> {
        let mut members = Vec::new();
        self.text.expect(b'{')?;
        self.list(b'}', |this| this.ty().map(|ty| members.push(ty)))?;
        self.types.compound(Kind::Struct { is_packed }, &members)
    }

    fn function_type(&mut self, result: Ty) -> Result<Ty> {
        let (mut members, mut is_variadic) = (vec![result], false);
        self.list(b')', |this| {
            is_variadic = this.eat_ellipsis();
            if is_variadic { Ok(()) } else { this.ty().map(|ty| members.push(ty)) }
        })?;
        self.types.compound(Kind::Function { is_variadic }, &members)
    }

    /// Steps over a `...` that ends a list.
    pub fn eat_ellipsis(&mut self) -> bool {
        let mut after = *self.text;
        let is_there = after.eat_word(b"...") && after.peek() == b')';
        if is_there {
            *self.text = after;
        }
        is_there
    }

    pub fn address_space(&mut self) -> Result<Option<u64>> {
        self.text.eat_word(b"addrspace").then(|| self.text.number_in_parentheses()).transpose()
    }

    pub fn convention(&mut self) -> Result<Convention> {
        if self.text.eat_word(b"cc") {
            return Ok(Convention(self.text.number()?.min(u16::MAX.into()) as u16));
        }
        Ok(Convention(self.text.keyword(keywords::convention).unwrap_or(0)))
    }

    /// The attributes that come next. `extras` takes the strings and groups among them.
    #[inline]
    pub fn attributes(&mut self, set: &mut AttributeSet, mut extras: Option<&mut Extras>) -> Result<()> {
        loop {
            match self.text.peek() {
                b'#' if let Some((number, length)) = self.text.digits(1) => {
                    self.text.advance(length);
                    // LLVM takes a group that is never defined for an empty one.
                    let Some((group, id)) = self.names.groups.get(&number) else { continue };
                    set.merge(group);
                    extras.iter_mut().for_each(|extras| extras.groups.extend(id.is_some().then_some(*id)));
                }
                b'"' => {
                    let mut after = *self.text;
                    let key = after.string()?;
                    if after.peek() == b':' {
                        return Ok(());
                    }
                    let value = if after.eat(b'=') { after.string()? } else { Default::default() };
                    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
                    extras.iter_mut().for_each(|extras| extras.strings.push((text(&key), text(&value))));
                    *self.text = after;
                }
                b'a'..=b'z' => {
                    let meaning = |word: &[u8]| {
                        if keywords::is_idle_attribute(word) { Some(None) } else { Attribute::named(word).map(Some) }
                    };
                    let Some(attribute) = self.text.keyword(meaning) else { return Ok(()) };
                    self.attribute(attribute, set)?;
                }
                _ => return Ok(()),
            }
        }
    }

    #[inline]
    fn attribute(&mut self, attribute: Option<Attribute>, set: &mut AttributeSet) -> Result<()> {
        let (mut number, mut ty) = (0, Ty::VOID);
        match (attribute, self.text.peek()) {
            (Some(Attribute::Align | Attribute::AlignStack), b'(') => number = self.text.number_in_parentheses()?,
            (Some(Attribute::Align | Attribute::AlignStack), _) => {
                self.text.eat(b'=');
                number = self.text.number()?;
            }
            (Some(Attribute::Memory(_)), _) => {
                ((), ty, ()) = (self.text.expect(b'(')?, self.ty()?, self.text.expect(b')')?);
            }
            (Some(Attribute::Effects), b'(') => {
                let effects = self.text.skip_brackets()?;
                let has = |word: &[u8]| u64::from(effects.windows(word.len()).any(|window| window == word));
                number = has(b"read") | has(b"write") << 1;
            }
            (Some(Attribute::Effects), _) => return Err(self.text.expected("`(`")),
            (_, b'(') => _ = self.text.skip_brackets()?,
            _ => {}
        }
        attribute.map_or(Ok(()), |attribute| set.add(attribute, number, ty, self.types))
    }
}
