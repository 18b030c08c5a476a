//! Replaces a function's `ASSEMBLY` instructions, once their operands have registers.

use super::statements::{self, Statement};
use super::{Assembler, Position, Surroundings, in_statement};
use crate::machine::{Function, Inst, Kind, Operand, Operands};
use crate::target::{Opcode, Target};
use crate::{Context, Error, Result, bail};
use std::fmt::Write;

struct InFunction {
    operands: Operands,
}

impl Surroundings for InFunction {
    fn symbol(&mut self, name: &str, out: &mut Function) -> Operand {
        // The object's writer looks such a name up among the module's.
        let name = crate::legalize::intern(name.to_owned());
        let known = out.runtime.iter().position(|&other| other == name);
        let index = known.unwrap_or_else(|| crate::ids::Span::push(&mut out.runtime, [name]).start as usize);
        Operand::new(Kind::Runtime, index as u32, 0)
    }

    fn operand(&self, index: usize) -> Option<Operand> {
        self.operands.get(index).copied()
    }

    fn address_of(&self, _: Position) -> Option<Operand> {
        None
    }
}

pub fn expand_inline(cx: &Context, function: &mut Function) -> Result<()> {
    let is_assembly = |inst: &Inst| matches!(inst.opcode, Opcode::ASSEMBLY | Opcode::ASSEMBLY_GOTO);
    for position in 0..function.layout.len() {
        let (block, start) = (function.layout[position], function.insts.len());
        if !function.body(block).iter().any(is_assembly) {
            continue;
        }
        for index in function.blocks[block].body.range() {
            let inst = function.insts[index];
            if !is_assembly(&inst) {
                function.insts.push(inst);
                continue;
            }
            function.location = inst.location;
            expand(cx, function, inst)?;
            if inst.opcode == Opcode::ASSEMBLY_GOTO {
                function.emit(Opcode::JUMP, &[]);
            }
        }
        function.set_body(block, start);
    }
    Ok(())
}

fn expand(cx: &Context, function: &mut Function, inst: Inst) -> Result<()> {
    let operands = Operands::from(function.operands_of(inst));
    let template = operands.iter().find(|operand| operand.kind == Kind::Number);
    let template = template.and_then(|number| function.assembly.get(number.value as usize));
    let text = with_registers(cx.target, template.ok_or_else(|| Error::new("`ASSEMBLY` names no text"))?, &operands)?;
    let statements = statements::parse(&text, cx.target)?;
    let has_labels = statements.iter().any(|statement| statement.defined_name().is_some());
    let mut surroundings = InFunction { operands };
    let (mut assembler, start) = (Assembler::new(cx.target, &mut surroundings, &statements), function.insts.len());
    for is_final in [false, true] {
        function.insts.truncate(start);
        assembler.start_pass(is_final);
        assembler.here = Position::default();
        for (number, statement) in statements.iter().enumerate() {
            assembler.statement = number;
            run(&mut assembler, statement, function, has_labels).map_err(|error| in_statement(statement, error))?;
        }
    }
    if assembler.here.offset % i64::from(cx.target.object.instruction_alignment) != 0 {
        return Err(Error::unsupported("inline assembly whose size is no whole number of instructions"));
    }
    Ok(())
}

/// Text without labels cannot tell whether it was aligned, so there that is only a hint.
fn run(assembler: &mut Assembler, statement: &Statement, function: &mut Function, has_labels: bool) -> Result<()> {
    if let (false, Statement::Directive(name, arguments)) = (assembler.run(statement, function)?, statement) {
        let least = assembler.target.object.instruction_alignment;
        let alignment = assembler.alignment(name, arguments, function)?;
        let needs_padding = |alignment| alignment > least || assembler.here.offset % i64::from(alignment) != 0;
        if alignment.is_none_or(|alignment| has_labels && needs_padding(alignment)) {
            bail!("this directive is not supported within a function");
        }
    }
    Ok(())
}

/// Spells each `${position:modifier}` that is a register or a number. The others stay, without their modifier, for
/// expressions.
fn with_registers(target: &Target, template: &str, operands: &[Operand]) -> Result<String> {
    let mut pieces = template.split("${");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let malformed = || Error::new(format_args!("an operand of the inline assembly {template:?} is malformed"));
        let (reference, rest) = piece.split_once('}').ok_or_else(malformed)?;
        let (position, modifier) = reference.split_once(':').unwrap_or((reference, ""));
        let operand = position.parse().ok().and_then(|position: usize| operands.get(position)).ok_or_else(malformed)?;
        if operand.is_register() {
            let views =
                target.assembly.modifiers.iter().filter(|(letter, _)| modifier.is_empty() || *letter == modifier);
            let name = views.map(|(_, names)| names[operand.reg.index()]).find(|name| !name.is_empty());
            let unknown =
                || Error::unsupported(format_args!("the modifier `{modifier}` on this operand of {template:?}"));
            text.push_str(name.or(modifier.is_empty().then_some(target.unit(operand.reg).name)).ok_or_else(unknown)?);
        } else {
            let prefix = if modifier.is_empty() { target.assembly.constant } else { "" };
            match operand.kind {
                Kind::Number => write!(text, "{prefix}{}", operand.value),
                Kind::Edge => write!(text, "${{{position}}}"),
                _ => write!(text, "{prefix}${{{position}}}"),
            }
            .expect("a string takes any text");
        }
        text.push_str(rest);
    }
    Ok(text)
}
