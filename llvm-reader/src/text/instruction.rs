//! The syntax of each instruction.

use super::body::Body;
use super::constant::{predicate, promises};
use super::keywords;
use crate::attributes::checked_alignment;
use crate::lower::{Atomicity, MemoryUse, Operand, scope_named};
use crate::types::Ty;
use backend_core::ir::{CallFlags, Op, Ordering, Scope, Type};
use backend_core::{Error, Result};

impl Body<'_> {
    pub fn instruction(&mut self) -> Result<Operand> {
        let word = self.text.take_word();
        match word {
            b"br" => self.branch().map(|()| Operand::VOID),
            b"getelementptr" => {
                let promised = promises(&mut self.text);
                let (source, base) = (self.ty()?, self.next_operand()?);
                let mut address = self.lower.begin_address(source, base)?;
                address.never_wraps = promised.contains(backend_core::ir::Promises::NO_UNSIGNED_WRAP);
                while self.text.eat_separator() {
                    let index = self.operand()?;
                    self.lower.index(&mut address, index)?;
                }
                Ok(self.lower.finish_address(address))
            }
            b"load" => {
                let (is_atomic, is_volatile) = (self.text.eat_word(b"atomic"), self.text.eat_word(b"volatile"));
                let (ty, address, how) = (self.ty()?, self.next_operand()?, self.memory_use(is_atomic, is_volatile)?);
                self.lower.load(ty, address, how)
            }
            b"store" => {
                let (is_atomic, is_volatile) = (self.text.eat_word(b"atomic"), self.text.eat_word(b"volatile"));
                let (stored, address, how) =
                    (self.operand()?, self.next_operand()?, self.memory_use(is_atomic, is_volatile)?);
                self.lower.store(stored, address, how).map(|()| Operand::VOID)
            }
            b"icmp" | b"fcmp" => {
                let (promises, predicate) = (promises(&mut self.text), predicate(&mut self.text, word[0] == b'f')?);
                let (a, ()) = (self.operand()?, self.text.expect(b',')?);
                let b = self.value(a.ty)?;
                self.lower.compare(predicate.into(), a, b, promises)
            }
            b"phi" => self.phi(),
            b"call" => self.call(Op::Call, CallFlags::empty()),
            b"tail" | b"musttail" | b"notail" => {
                self.text.expect_word(b"call")?;
                let mut tail = CallFlags::empty();
                tail.set(CallFlags::MAY_TAIL, word != b"notail");
                tail.set(CallFlags::MUST_TAIL, word == b"musttail");
                self.call(Op::Call, tail)
            }
            _ if let Some((operator, is_float)) = keywords::binary(word) => {
                let (promises, a, ()) = (promises(&mut self.text), self.operand()?, self.text.expect(b',')?);
                if is_float != a.ty.ir.is_float() {
                    return Err(self.lower.types.unexpected(if is_float { "a float" } else { "an integer" }, a.ty));
                }
                let b = self.value(a.ty)?;
                self.lower.binary(operator, a, b, promises)
            }
            _ if let Some(cast) = keywords::cast(word) => {
                let (promises, a, (), to) =
                    (promises(&mut self.text), self.operand()?, self.text.expect_word(b"to")?, self.ty()?);
                self.lower.cast(cast, a, to, promises)
            }
            _ => self.rarer_instruction(word),
        }
    }

    #[inline(never)]
    fn rarer_instruction(&mut self, word: &[u8]) -> Result<Operand> {
        match word {
            b"select" => {
                let (promises, condition, a) = (promises(&mut self.text), self.operand()?, self.next_operand()?);
                let b = self.next_of_type(a.ty)?;
                self.lower.select(condition, a, b, promises)
            }
            b"alloca" => self.alloca(),
            b"invoke" => self.call(Op::Invoke, CallFlags::empty()),
            b"callbr" => self.call(Op::AsmGoto, CallFlags::empty()),
            b"fneg" => {
                let (promises, a) = (promises(&mut self.text), self.operand()?);
                self.lower.negate(a, promises)
            }
            b"freeze" => self.operand().and_then(|a| self.lower.freeze(a)),
            b"extractvalue" => {
                let (aggregate, ()) = (self.operand()?, self.read_path()?);
                self.lower.extract_value(aggregate, &self.path)
            }
            b"insertvalue" => {
                let (aggregate, member, ()) = (self.operand()?, self.next_operand()?, self.read_path()?);
                self.lower.insert_value(aggregate, member, &self.path)
            }
            b"extractelement" => {
                let (vector, index) = (self.operand()?, self.next_operand()?);
                self.lower.extract_lane(vector, index)
            }
            b"insertelement" => {
                let (vector, lane, index) = (self.operand()?, self.next_operand()?, self.next_operand()?);
                self.lower.insert_lane(vector, lane, index)
            }
            b"shufflevector" => {
                let a = self.operand()?;
                let (b, (), mask) =
                    (self.next_of_type(a.ty)?, self.text.expect(b',')?, self.parser().typed_constant()?);
                self.lower.shuffle(a, b, mask)
            }
            b"va_arg" => {
                let (list, (), ty) = (self.operand()?, self.text.expect(b',')?, self.ty()?);
                self.lower.next_variadic(list, ty)
            }
            b"landingpad" => {
                let (ty, is_cleanup) = (self.ty()?, self.text.eat_word(b"cleanup"));
                self.lower.arguments.clear();
                while self.text.eat_word(b"catch") || self.text.eat_word(b"filter") {
                    let clause = self.operand()?;
                    self.lower.arguments.push(clause);
                }
                self.lower.landing_pad(ty, is_cleanup)
            }
            b"atomicrmw" => {
                let is_volatile = self.text.eat_word(b"volatile");
                let update =
                    self.text.keyword(keywords::update).ok_or_else(|| self.text.expected("an atomic operation"))?;
                let (address, operand, how) =
                    (self.operand()?, self.next_operand()?, self.memory_use(true, is_volatile)?);
                self.lower.update(update, address, operand, how)
            }
            b"cmpxchg" => {
                let (_is_weak, is_volatile) = (self.text.eat_word(b"weak"), self.text.eat_word(b"volatile"));
                let (address, expected) = (self.operand()?, self.next_operand()?);
                let (new, atomic, on_failure) =
                    (self.next_of_type(expected.ty)?, Some(self.atomicity()?), self.ordering()?);
                let how = MemoryUse { atomic, ..self.memory_use(false, is_volatile)? };
                self.lower.compare_exchange(address, expected, new, how, on_failure)
            }
            _ => self.without_result(word).map(|()| Operand::VOID),
        }
    }

    fn without_result(&mut self, word: &[u8]) -> Result<()> {
        match word {
            b"ret" => {
                let ty = self.ty()?;
                let operand = if ty == Ty::VOID { Operand::VOID } else { Operand { ty, value: self.value(ty)? } };
                self.lower.ret(operand)
            }
            b"switch" => {
                let (subject, (), default) = (self.operand()?, self.text.expect(b',')?, self.label()?);
                let switch = self.lower.begin_switch(subject, default)?;
                self.text.expect(b'[')?;
                while !self.text.eat(b']') {
                    let (value, (), label) = (self.operand()?, self.text.expect(b',')?, self.label()?);
                    self.lower.add_case(&switch, value, label)?;
                }
                self.lower.finish_multiway(switch)
            }
            b"indirectbr" => {
                self.labels.clear();
                let (address, (), ()) = (self.operand()?, self.text.expect(b',')?, self.read_labels()?);
                let branch = self.lower.begin_indirect_branch(address)?;
                self.labels.iter().for_each(|&label| _ = self.lower.add_target(&branch, label));
                self.lower.finish_multiway(branch)
            }
            b"unreachable" => {
                self.lower.unreachable();
                Ok(())
            }
            b"resume" => self.operand().and_then(|exception| self.lower.resume(exception)),
            b"fence" => self.atomicity().map(|atomicity| self.lower.fence(atomicity)),
            b"catchswitch" | b"catchpad" | b"catchret" | b"cleanuppad" | b"cleanupret" => {
                Err(Error::unsupported("Windows exception handling"))
            }
            [] => Err(self.text.expected("an instruction")),
            _ if self.text.peek() == b':' => Err(Error::new("the block before this label has no terminator")),
            _ => Err(Error::new(format_args!("there is no instruction `{}`", word.escape_ascii()))),
        }
    }

    fn branch(&mut self) -> Result<()> {
        if self.text.peek() == b'l' {
            return self.label().map(|label| self.lower.jump(label));
        }
        let condition = self.operand()?;
        self.lower.types.expect(Ty::BOOL, condition.ty)?;
        let ((), taken, (), not_taken) =
            (self.text.expect(b',')?, self.label()?, self.text.expect(b',')?, self.label()?);
        self.lower.branch(condition.value, taken, not_taken);
        Ok(())
    }

    fn phi(&mut self) -> Result<Operand> {
        let (_, ty) = (promises(&mut self.text), self.ty()?);
        let result = self.lower.phi(ty)?;
        while self.text.eat(b'[') {
            let (slot, (), label, ()) =
                (self.incoming(ty)?, self.text.expect(b',')?, self.local()?, self.text.expect(b']')?);
            self.lower.add_incoming(slot, label);
            if !self.text.eat_separator() {
                break;
            }
        }
        Ok(result)
    }

    fn alloca(&mut self) -> Result<Operand> {
        if let word @ (b"inalloca" | b"swifterror") = self.text.word() {
            return Err(Error::unsupported(format_args!("`{}`", word.escape_ascii())));
        }
        let (ty, mut alignment, mut space) = (self.ty()?, 0, 0);
        let mut count = Operand { ty: Ty::of(Type::I32), value: self.lower.integer(Type::I32, 1) };
        while self.text.eat_separator() {
            if self.text.eat_word(b"align") {
                alignment = checked_alignment(self.text.number()?)?;
            } else if let Some(stated) = self.parser().address_space()? {
                space = stated;
            } else {
                count = self.operand()?;
            }
        }
        self.lower.alloca(ty, count, alignment, space)
    }

    #[inline]
    fn memory_use(&mut self, is_atomic: bool, is_volatile: bool) -> Result<MemoryUse> {
        let mut how = MemoryUse { alignment: 0, is_volatile, atomic: is_atomic.then(|| self.atomicity()).transpose()? };
        if self.text.eat_separator() {
            self.text.expect_word(b"align")?;
            how.alignment = checked_alignment(self.text.number()?)?;
        }
        Ok(how)
    }

    fn atomicity(&mut self) -> Result<Atomicity> {
        let mut scope = Scope::System;
        if self.text.eat_word(b"syncscope") {
            ((), scope, ()) = (self.text.expect(b'(')?, scope_named(&self.text.string()?), self.text.expect(b')')?);
        }
        Ok((self.ordering()?, scope))
    }

    fn ordering(&mut self) -> Result<Ordering> {
        self.text.keyword(keywords::ordering).ok_or_else(|| self.text.expected("an ordering"))
    }

    fn read_path(&mut self) -> Result<()> {
        self.path.clear();
        while self.text.eat_separator() {
            self.path.push(self.text.number()?);
        }
        Ok(())
    }

    /// Adds a list in square brackets to `labels`.
    pub fn read_labels(&mut self) -> Result<()> {
        self.text.expect(b'[')?;
        while self.text.peek() != b']' {
            let label = self.label()?;
            self.labels.push(label);
            if !self.text.eat(b',') {
                break;
            }
        }
        self.text.expect(b']')
    }
}
