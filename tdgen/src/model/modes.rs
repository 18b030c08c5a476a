//! Addressing modes. An opcode with a `memory` operand is written out as a family: one that rules call, and that is
//! never emitted, and right after it one for each mode.

use super::{Body, Model, Opcode, Operand, OperandKind};
use crate::expression::Environment;
use crate::mistake::Result;
use crate::source::{Entry, Word};

/// The operation that finds an address's mode.
pub const MEMORY: &str = "memory";

#[derive(Clone)]
pub enum Family {
    None,
    /// The head. If it `loads` a type, that takes the place of a register of the opcode just before it.
    Head {
        loads: Option<Word>,
    },
    /// So many opcodes after its head.
    Member(usize),
}

/// The pseudo-instruction that carries a mode's operands from `memory(..)` to the opcode that asked.
pub fn carrier_name(mode: &Word) -> String {
    format!("mode_{}", mode.text)
}

/// `opcode` for a register if it may take one, and then its family. `encoded` gives its body in a mode.
pub fn written_out(model: &Model, opcode: Opcode, encoded: &dyn Fn(&Entry) -> Result<Body>) -> Result<Vec<Opcode>> {
    let Some(position) = opcode.operands.iter().position(|operand| operand.may_be_memory) else {
        return Ok(vec![opcode]);
    };
    let (operand, modes) = (&opcode.operands[position], model.description.section("modes")?);
    if modes.is_empty() {
        return Err(operand.place.mistake("a `memory` operand needs `[modes]`"));
    }
    let loads = operand.register().map(|register| register.ty.clone());
    let mut head =
        Opcode { body: Body::Pseudo(Vec::new()), family: Family::Head { loads: loads.clone() }, ..opcode.clone() };
    head.operands[position].kind = OperandKind::Any;
    head.name.push_str(if loads.is_some() { "_m" } else { "" });
    let member = |(index, mode): (usize, &&Entry)| {
        let mut own = Opcode { does: None, folds: None, family: Family::Member(index + 1), ..head.clone() };
        own.name = format!("{}_{}", head.name, mode.key.text);
        own.environment = own.environment.join(&settings(mode)?);
        let operands = mode.value.section("operands")?.into_iter();
        let operands = operands.map(|entry| Operand::new(model, entry, &own.environment));
        own.operands.splice(position..=position, operands.collect::<Result<Vec<_>>>()?);
        own.body = encoded(mode)?;
        if let Body::Encoded { syntax, .. } = &mut own.body {
            syntax.text = syntax.text.replace(&format!("{{{}}}", operand.name), &mode.value.text_or("syntax", "")?);
        }
        Ok(own)
    };
    let members = modes.iter().enumerate().map(member).collect::<Result<Vec<_>>>()?;
    head.folds = None;
    Ok(loads.map(|_| opcode.clone()).into_iter().chain([head]).chain(members).collect())
}

fn settings(mode: &Entry) -> Result<Environment> {
    let mut settings = Environment::default();
    let is_setting = |entry: &&Entry| !crate::keys::names("mode").any(|key| key == entry.key.text);
    mode.value.entries()?.filter(is_setting).try_for_each(|entry| settings.add(entry))?;
    Ok(settings)
}
