//! The operands of an opcode.

use super::{MEMORY, Model, NumberType};
use crate::expression::Environment;
use crate::ir::Type;
use crate::mistake::{Place, Result};
use crate::source::{Entry, Word};

#[derive(Clone, Debug)]
pub struct Operand {
    pub name: String,
    pub kind: OperandKind,
    /// It stands for the operands of an addressing mode: always if its kind is `Any`, and else in a second opcode.
    pub may_be_memory: bool,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub enum OperandKind {
    Register(RegisterOperand),
    Number(Box<NumberType>),
    /// By the name of its fixup.
    Address(String),
    Any,
}

#[derive(Clone, Debug)]
pub struct RegisterOperand {
    pub role: Role,
    /// A type, or one of the variant's type variables.
    pub ty: Word,
    pub class: usize,
    pub view: usize,
    pub fixed: Option<usize>,
    /// The register that may stand for the constant 0 here.
    pub zero: Option<usize>,
    /// Its field can name the stack pointer.
    pub takes_sp: bool,
    /// The entry of `[sources]` that says what else it may be.
    pub source: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Def,
    Early,
    /// An early definition that is no result.
    Temp,
    Use,
    /// To the definition of this name, or else the first.
    Tied(Option<String>),
    Base,
}

impl Operand {
    /// Reads `[role] type [of class] [or source] [or_sp] [as view] [in register] [to definition]`, a number type, a fixup or `any`.
    pub fn new(model: &Model, Entry { key, value }: &Entry, environment: &Environment) -> Result<Operand> {
        let written = value.word()?;
        let spelling = environment.text(&written.text).unwrap_or(written);
        let in_register = spelling.text.strip_suffix(" or memory");
        let may_be_memory = in_register.is_some() || spelling.text == MEMORY;
        let words = in_register.map_or_else(|| spelling.split(), |own| spelling.part(own).split());
        let first = words.first().ok_or_else(|| spelling.place.mistake("expected an operand type"))?;
        let role = match first.text.as_str() {
            "def" => Some(Role::Def),
            "early" => Some(Role::Early),
            "temp" => Some(Role::Temp),
            "tied" => Some(Role::Tied(None)),
            "base" => Some(Role::Base),
            _ => None,
        };
        let kind = match role {
            Some(role) => OperandKind::Register(register(model, role, &words[1..], first.place, environment)?),
            None if environment.ty(first).is_ok() || first.text.starts_with(char::is_uppercase) => {
                OperandKind::Register(register(model, Role::Use, &words, first.place, environment)?)
            }
            None if spelling.text == "any" || may_be_memory => OperandKind::Any,
            None if model.fixups.contains_key(&spelling.text) => OperandKind::Address(spelling.text),
            None => OperandKind::Number(NumberType::new(model, &spelling, environment)?.into()),
        };
        Ok(Operand { name: key.as_name()?.to_owned(), kind, may_be_memory, place: value.place })
    }

    pub fn register(&self) -> Option<&RegisterOperand> {
        if let OperandKind::Register(register) = &self.kind { Some(register) } else { None }
    }

    pub fn is_def(&self) -> bool {
        self.register().is_some_and(|register| matches!(register.role, Role::Def | Role::Early | Role::Temp))
    }

    pub fn is_result(&self) -> bool {
        self.register().is_some_and(|register| matches!(register.role, Role::Def | Role::Early))
    }

    /// The type of a register operand in this variant.
    pub fn ty(&self, environment: &Environment) -> Option<Type> {
        environment.ty(&self.register()?.ty).ok()
    }
}

fn register(
    model: &Model,
    role: Role,
    words: &[Word],
    place: Place,
    environment: &Environment,
) -> Result<RegisterOperand> {
    let registers = &model.registers;
    let (ty, rest) = words.split_first().ok_or_else(|| place.mistake("expected a type after this"))?;
    let ((class, view), rest) = match rest {
        [of, name, rest @ ..] if of.text == "of" => (registers.class_for(name, environment.ty(ty)?)?, rest),
        _ => (registers.need_holder(environment.ty(ty)?, ty.place)?, rest),
    };
    let zero = registers.classes[class].zero.filter(|_| role == Role::Use);
    let mut operand = RegisterOperand {
        takes_sp: role == Role::Base,
        role,
        ty: ty.clone(),
        class,
        view,
        fixed: None,
        zero,
        source: None,
    };
    let mut rest = rest.iter();
    while let Some(word) = rest.next() {
        let mut next = || rest.next().ok_or_else(|| word.place.mistake("expected a name after this"));
        match word.text.as_str() {
            "or_sp" => (operand.takes_sp, operand.zero) = (true, None),
            "or" => {
                let (name, sources) = (next()?, model.description.section("sources")?);
                Model::mask(
                    std::slice::from_ref(name),
                    &Vec::from_iter(sources.iter().map(|own| own.key.text.clone())),
                    "source",
                )?;
                operand.source = Some(name.text.clone());
            }
            "as" => operand.view = registers.view(next()?)?,
            "in" => (operand.fixed, operand.zero) = (Some(registers.unit(next()?)?), None),
            "to" if operand.role == Role::Tied(None) => operand.role = Role::Tied(Some(next()?.text.clone())),
            other => return Err(word.place.unknown("word", other, ["or", "or_sp", "as", "in", "to"])),
        }
    }
    Ok(operand)
}
