//! The blocks and values of a function, and the operands of its instructions.

use super::constant::small_integer;
use super::names::Locals;
use super::parser::{Parser, plain_type};
use super::scanner::{Name, Scanner};
use super::{Definition, Text, metadata};
use crate::attributes::AttributeList;
use crate::constants::Constants;
use crate::lower::{Lower, Operand, Slot};
use crate::types::Ty;
use backend_core::ir::{self, Block, Function, SymbolId, Value};
use backend_core::{Result, bail};

pub struct Body<'a> {
    pub(super) file: &'a Text<'a>,
    pub text: Scanner<'a>,
    pub lower: Lower<'a>,
    locals: Locals<'a>,
    /// What the next value or block with no name is numbered.
    next_number: u32,
    pub attributes: AttributeList,
    pub labels: Vec<u32>,
    pub signature: Vec<Ty>,
    pub path: Vec<u64>,
}

impl ir::BodyReader for Body<'_> {
    fn read(&mut self, symbol: SymbolId, function: &mut Function) -> Result<()> {
        let file = self.file;
        let Some(&Some(definition)) = file.definitions.get(symbol.index()) else {
            bail!("`{}` has no body", file.globals.name(symbol));
        };
        std::mem::swap(function, &mut self.lower.function);
        self.lower.place = definition.start;
        let result = self.begin(symbol, definition).and_then(|()| self.blocks()).and_then(|()| self.finish(definition));
        std::mem::swap(function, &mut self.lower.function);
        result.map_err(|error| self.text.locate(error, self.lower.place).in_function(file.globals.name(symbol)))
    }
}

impl<'a> Body<'a> {
    pub(super) fn new(file: &'a Text<'a>) -> Self {
        Body {
            file,
            text: Scanner { bytes: file.bytes, position: 0 },
            lower: Lower::new(&file.globals, Constants::default(), Vec::new()),
            locals: Locals::default(),
            next_number: 0,
            attributes: AttributeList::default(),
            labels: Vec::new(),
            signature: Vec::new(),
            path: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn parser(&mut self) -> Parser<'_, 'a> {
        let Body { text, file, lower: Lower { types, constants, .. }, locals, .. } = self;
        Parser { text, names: &file.names, types, constants, locals, depth: 0 }
    }

    fn begin(&mut self, symbol: SymbolId, definition: Definition) -> Result<()> {
        self.lower.begin(symbol)?;
        self.locals.clear();
        self.next_number = 0;
        for (index, &position) in (0..).zip(&self.file.parameters[definition.parameters]) {
            self.text.position = position as usize;
            let name = (self.text.peek() == b'%').then(|| self.text.name(b'%')).transpose()?;
            if self.slot_to_define(name, position as usize)? != index {
                bail!("two parameters have the same name");
            }
        }
        for &label in self.file.globals.labels.of(symbol) {
            self.text.position = self.file.labels[label as usize] as usize;
            let slot = self.local()?;
            self.lower.take_address(slot);
        }
        if let Some((kernel, position)) = self.lower.function.kernel.as_mut().zip(definition.attachments) {
            self.text.position = position;
            while self.text.peek() == b'!' {
                let (name, node) = metadata::attachment(&mut self.text, &self.file.names.metadata)?;
                let texts = metadata::texts(self.file.bytes, node, &self.file.names.metadata)?;
                kernel.annotations.push((String::from_utf8_lossy(name).into_owned(), texts));
            }
        }
        self.text.position = definition.start;
        self.text.expect(b'{')
    }

    #[inline(always)]
    fn slot_to_define(&mut self, name: Option<Name<'a>>, position: usize) -> Result<u32> {
        let name = name.unwrap_or(Name::Number(self.next_number));
        if let Name::Number(number) = name {
            if number < self.next_number {
                bail!("numbers must go up, and the next is {} or more", self.next_number);
            }
            self.next_number = number.saturating_add(1);
        }
        Ok(self.locals.slot(name, position))
    }

    fn blocks(&mut self) -> Result<()> {
        loop {
            self.lower.place = self.text.position;
            let (block, name) = (self.lower.function.current, self.block_name()?);
            let slot = self.slot_to_define(name, self.lower.place)?;
            self.lower.define(slot, Operand { ty: Ty::LABEL, value: Value(block.0) })?;
            while !self.lower.is_closed() {
                self.statement(block)?;
            }
            while self.text.peek() == b'u'
                && (self.text.eat_word(b"uselistorder") || self.text.eat_word(b"uselistorder_bb"))
            {
                self.text.skip_line();
            }
            if self.text.peek() == b'}' {
                return Ok(());
            }
            self.lower.open_block();
        }
    }

    fn block_name(&mut self) -> Result<Option<Name<'a>>> {
        if self.text.peek() != b'"' && self.text.peek_at(self.text.word().len()) != b':' {
            return Ok(None);
        }
        let (name, ()) = (self.text.bare_name()?, self.text.expect(b':')?);
        Ok(Some(name))
    }

    #[inline(always)]
    fn statement(&mut self, block: Block) -> Result<()> {
        let start = self.text.position;
        self.lower.place = start;
        let name = match self.text.peek() {
            b'%' => Some((self.text.name(b'%')?, self.text.expect(b'=')?).0),
            b'#' if self.text.rest().starts_with(b"#dbg_") => {
                self.text.advance(1);
                return self.debug_record();
            }
            _ => None,
        };
        let has_debug_info = !self.file.debug.nodes.is_empty();
        if has_debug_info {
            self.lower.next_place();
        }
        let result = self.instruction()?;
        if result.ty != Ty::VOID {
            let slot = self.slot_to_define(name, start)?;
            self.lower.define(slot, result)?;
        } else if name.is_some() {
            bail!("an instruction with no result cannot have a name");
        }
        while self.text.eat(b',') {
            let definitions = &self.file.names.metadata;
            if has_debug_info && self.text.rest().starts_with(b"!dbg ") {
                self.text.advance("!dbg".len());
                self.debug_location()?;
            } else if let (b"prof", node) = metadata::attachment(&mut self.text, definitions)?
                && self.lower.is_closed()
            {
                self.lower.weigh(block, &metadata::weights(self.file.bytes, node, definitions)?);
            }
        }
        Ok(())
    }

    fn finish(&mut self, definition: Definition) -> Result<()> {
        self.lower.place = self.text.position;
        self.text.expect(b'}')?;
        if self.text.position != definition.end {
            return Err(self.text.expected("a definition or a declaration"));
        }
        let is_defined = |slot: usize| self.lower.slots.get(slot).is_some_and(|slot| slot.ty != Ty::VOID);
        if let Some(missing) = (0..self.locals.mentions.len()).find(|&slot| !is_defined(slot)) {
            let mention = Scanner { position: self.locals.mentions[missing] as usize, ..self.text };
            return Err(mention.error(format_args!("`%{}` is never defined", mention.clone().name(b'%')?)));
        }
        self.lower.finish(|lower, label| match lower.slots.get(label as usize) {
            Some(&Slot { ty: Ty::LABEL, value, .. }) => Block(value.0),
            _ => Block::NONE,
        })
    }

    #[inline(always)]
    pub fn ty(&mut self) -> Result<Ty> {
        match plain_type(&mut self.text, &self.lower.types) {
            Some(ty) => Ok(ty),
            None => self.parser().ty(),
        }
    }

    #[inline(always)]
    pub fn local(&mut self) -> Result<u32> {
        let (position, name) = (self.text.position, self.text.name(b'%')?);
        Ok(self.locals.slot(name, position))
    }

    pub fn label(&mut self) -> Result<u32> {
        self.text.expect_word(b"label")?;
        self.local()
    }

    /// A value whose type has been read.
    pub fn value(&mut self, ty: Ty) -> Result<Value> {
        let operand = match self.text.peek() {
            b'%' => {
                let slot = self.local()?;
                return Ok(self.lower.typed(slot, ty)?.value);
            }
            b'@' => {
                let symbol = self.parser().symbol()?;
                self.lower.symbol(symbol)
            }
            _ if ty.is_int()
                && !ty.ir.is_vector()
                && let Some(number) = small_integer(&mut self.text) =>
            {
                return Ok(self.lower.integer(ty.ir, number));
            }
            _ => {
                let constant = self.parser().constant(ty)?;
                self.lower.constant(constant)?
            }
        };
        self.lower.types.expect(ty, operand.ty).map(|()| operand.value)
    }

    /// A type and a value.
    pub fn operand(&mut self) -> Result<Operand> {
        let ty = self.ty()?;
        Ok(Operand { ty, value: self.value(ty)? })
    }

    #[inline]
    pub fn next_operand(&mut self) -> Result<Operand> {
        self.text.expect(b',')?;
        self.operand()
    }

    /// A comma, and then a type that must be `ty` and a value.
    pub fn next_of_type(&mut self, ty: Ty) -> Result<Value> {
        let operand = self.next_operand()?;
        self.lower.types.expect(ty, operand.ty).map(|()| operand.value)
    }

    /// The slot of a phi's value. A constant gets one too, since it is made in another block.
    pub fn incoming(&mut self, ty: Ty) -> Result<u32> {
        if self.text.peek() == b'%' {
            return self.local();
        }
        let (slot, constant) = (self.locals.unnamed_slot(self.text.position), self.parser().constant(ty)?);
        *self.lower.slot_mut(slot) = Slot::of_constant(ty, constant);
        Ok(slot)
    }
}
