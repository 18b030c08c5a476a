//! The syntax of `call`, `invoke` and `callbr`.

use super::body::Body;
use super::constant::promises;
use crate::attributes::AttributeSet;
use crate::constants::Form;
use crate::lower::{CallSite, Callee, Operand};
use crate::types::{Kind, Ty};
use backend_core::ir::{CallFlags, Op};
use backend_core::{Result, bail};
use std::borrow::Cow;

impl<'a> Body<'a> {
    pub fn call(&mut self, op: Op, tail: CallFlags) -> Result<Operand> {
        self.attributes.clear();
        let (promises, convention, of_result) =
            (promises(&mut self.text), self.parser().convention()?, self.attribute_set()?);
        self.attributes.set_result(&of_result);
        let (space, stated) = (self.parser().address_space()?, self.ty()?);
        let callee = self.callee(space.unwrap_or(self.lower.types.layout.program_space))?;
        let ty = self.arguments(stated)?;
        let of_function = self.attribute_set()?;
        self.attributes.set_function(&of_function);
        let bundle = self.bundle()?;
        self.labels.clear();
        if op != Op::Call {
            let ((), normal) = (self.text.expect_word(b"to")?, self.label()?);
            self.labels.push(normal);
        }
        if op == Op::Invoke {
            let ((), pad) = (self.text.expect_word(b"unwind")?, self.label()?);
            self.labels.push(pad);
        } else if op == Op::AsmGoto {
            self.read_labels()?;
        }
        let (attributes, labels, bundle) = (&self.attributes, &self.labels[..], bundle.as_deref());
        self.lower.call(&CallSite { op, callee, ty, convention, tail, promises, attributes, labels, bundle })
    }

    fn attribute_set(&mut self) -> Result<AttributeSet> {
        let mut set = AttributeSet::default();
        self.parser().attributes(&mut set, None).map(|()| set)
    }

    fn callee(&mut self, space: u64) -> Result<Callee> {
        if self.text.peek() == b'@' {
            return self.parser().symbol().map(Callee::Symbol);
        }
        let ty = self.lower.types.pointer(space)?;
        if !self.text.eat_word(b"asm") {
            return Ok(Callee::Address(Operand { ty, value: self.value(ty)? }));
        }
        let text = &mut self.text;
        let (has_side_effects, _, other_dialect) =
            (text.eat_word(b"sideeffect"), text.eat_word(b"alignstack"), text.eat_word(b"inteldialect"));
        let (_, template, (), constraints) =
            (text.eat_word(b"unwind"), text.string()?, text.expect(b',')?, text.string()?);
        let form = Form::Assembly { template: template.len() as u32, has_side_effects, other_dialect };
        Ok(Callee::Assembly(self.lower.constants.add_bytes(ty, form, template.iter().chain(&*constraints).copied())))
    }

    /// `stated` is the function's type or only its result's. Returns the function's.
    fn arguments(&mut self, stated: Ty) -> Result<Ty> {
        self.lower.arguments.clear();
        self.text.expect(b'(')?;
        while self.text.peek() != b')' {
            if self.parser().eat_ellipsis() {
                return Err(backend_core::Error::unsupported("a `musttail` call that passes on variable arguments"));
            }
            let (ty, set) = (self.ty()?, self.attribute_set()?);
            self.attributes.set_param(self.lower.arguments.len() as u32, &set);
            let argument =
                if ty == Ty::METADATA { self.metadata_argument()? } else { Operand { ty, value: self.value(ty)? } };
            self.lower.arguments.push(argument);
            if !self.text.eat(b',') {
                break;
            }
        }
        self.text.expect(b')')?;
        let (types, arguments) = (&mut self.lower.types, &self.lower.arguments);
        let Some((Kind::Function { is_variadic }, [_, params @ ..])) = types.parts(stated) else {
            self.signature.clear();
            self.signature.extend([stated].into_iter().chain(arguments.iter().map(|argument| argument.ty)));
            return types.compound(Kind::Function { is_variadic: false }, &self.signature);
        };
        if arguments.len() < params.len() || arguments.len() > params.len() && !is_variadic {
            bail!("a call of type `{}` has {} arguments", types.show(stated), arguments.len());
        }
        params.iter().zip(arguments).try_for_each(|(param, argument)| types.expect(param.ty, argument.ty))?;
        Ok(stated)
    }

    fn metadata_argument(&mut self) -> Result<Operand> {
        let is_string = self.text.rest().starts_with(b"!\"") && self.text.eat(b'!');
        let string = is_string.then(|| self.text.string()).transpose()?;
        self.text.skip_item()?;
        Ok(Operand::metadata(string.as_deref()))
    }

    /// Steps over any operand bundles, and returns the tag of the first.
    fn bundle(&mut self) -> Result<Option<Cow<'a, [u8]>>> {
        let mut inside = self.text;
        if !inside.eat(b'[') {
            return Ok(None);
        }
        self.text.skip_brackets()?;
        inside.string().map(Some)
    }
}
