//! The assembler, for inline and module-level assembly. It reads back the syntax that the description gives each opcode,
//! so an instruction that the description lacks is refused by name.
//!
//! Text becomes machine instructions with physical registers, which are then emitted like any others. It takes two
//! passes: one to find the labels, and one to use them.

mod directives;
mod expression;
mod inline;
mod instruction;
mod module;
mod statements;

pub use inline::expand_inline;
pub use module::assemble_module;

use crate::machine::{Function, InstFlags, Operand};
use crate::target::{Form, Opcode, Target};
use crate::{Error, Result, bail};
use expression::Term;
use statements::Statement;
use std::collections::HashMap;

/// A stretch of output that is laid out as one: an `asm` statement, or a section of a module's assembly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Chunk(usize);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Position {
    chunk: Chunk,
    offset: i64,
}

/// What the text around a statement knows.
trait Surroundings {
    /// The operand for a name that the text does not define.
    fn symbol(&mut self, name: &str, out: &mut Function) -> Operand;
    /// The operand that `${index}` stands for.
    fn operand(&self, index: usize) -> Option<Operand>;
    /// The operand for a place in the text, where the linker has to fill it in.
    fn address_of(&self, position: Position) -> Option<Operand>;
}

struct Assembler<'a> {
    target: &'a Target,
    surroundings: &'a mut dyn Surroundings,
    /// Each definition of each name, with the number of its statement. A numeric label may have several.
    names: HashMap<String, Vec<(usize, Term)>>,
    /// The number of the statement at hand.
    statement: usize,
    here: Position,
    /// In the first pass, a name that is defined further on is taken to be right here.
    is_final: bool,
    is_other_dialect: bool,
}

impl<'a> Assembler<'a> {
    fn new(target: &'a Target, surroundings: &'a mut dyn Surroundings, statements: &[Statement]) -> Self {
        let mut names: HashMap<_, Vec<_>> = HashMap::new();
        for (number, statement) in statements.iter().enumerate() {
            if let Some(name) = statement.defined_name() {
                names.entry(name.to_owned()).or_default().push((number, Term::Unknown));
            }
        }
        Assembler {
            target,
            surroundings,
            names,
            statement: 0,
            here: Position::default(),
            is_final: false,
            is_other_dialect: false,
        }
    }

    fn start_pass(&mut self, is_final: bool) {
        (self.is_final, self.is_other_dialect) = (is_final, false);
    }

    fn define(&mut self, name: &str, term: Term) -> Result<()> {
        let definitions = self.names.get_mut(name).expect("every definition was listed");
        let is_label = term == Term::Place(self.here) && !name.starts_with(|first: char| first.is_ascii_digit());
        if is_label && definitions.len() > 1 {
            bail!("`{name}` is defined twice");
        }
        let index = definitions.partition_point(|&(number, _)| number < self.statement);
        let known = std::mem::replace(&mut definitions[index].1, term);
        if self.is_final && is_label && known != term {
            bail!("the size of what comes before `{name}` depends on where that is");
        }
        Ok(())
    }

    /// Does a statement that means the same everywhere; false for any other.
    fn run(&mut self, statement: &Statement, out: &mut Function) -> Result<bool> {
        let start = out.insts.len();
        let dialects = self.target.assembly.dialects;
        match statement {
            Statement::Directive(name, _) if dialects.contains(&name.as_str()) => {
                self.is_other_dialect = name != dialects[0]
            }
            Statement::Label(name) => self.define(name, Term::Place(self.here))?,
            Statement::Instruction(text) => return self.instruction(text, out).map(|()| true),
            Statement::Directive(name, arguments) if !self.directive(name, arguments, out)? => return Ok(false),
            Statement::Directive(..) => {}
        }
        self.advance(out, start).map(|()| true)
    }

    /// Moves past the instructions from `start` on.
    fn advance(&mut self, out: &mut Function, start: usize) -> Result<()> {
        let mut bytes = Vec::new();
        out.insts[start..].iter_mut().for_each(|inst| inst.flags |= InstFlags::EXACT);
        for &inst in &out.insts[start..] {
            let Form::Encoded(encoding) = self.target.opcode(inst.opcode).form else {
                bail!("the target's description expands this into a pseudo-instruction")
            };
            (encoding.encode)(encoding.bits, out.operands_of(inst), &mut bytes);
        }
        self.here.offset += bytes.len() as i64;
        Ok(())
    }
}

fn emit_bytes(out: &mut Function, bytes: &[u8]) {
    bytes.iter().for_each(|&byte| out.emit(Opcode::BYTE, &[Operand::number(byte.into())]));
}

fn in_statement(statement: &Statement, error: Error) -> Error {
    Error::unsupported(format_args!("the assembly `{statement}`: {}", error.message()))
}
