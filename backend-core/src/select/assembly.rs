//! Inline assembly: its constraints become operands, and its template is rewritten to name those by position. The text
//! is assembled once they have registers.

use super::Selector;
use crate::ir::{self, Op, Value};
use crate::machine::{Kind, Operand, Operands};
use crate::target::{ClassId, Clobbers, Constraint, Opcode, Reg, Target};
use crate::{Error, Result, bail};
use std::fmt::Write;

/// The letters that mean the same on every target.
const COMMON: [(&str, Constraint); 5] = [
    ("m", Constraint::Memory),
    ("o", Constraint::Memory),
    ("i", Constraint::Constant),
    ("n", Constraint::Constant),
    ("s", Constraint::Constant),
];

/// Where one constraint's operand is among the instruction's.
#[derive(Clone, Copy)]
enum Place {
    Def(usize),
    Input(usize),
    /// An input that holds the address of the operand.
    Memory(usize),
    Nowhere,
}

#[derive(Default)]
struct Statement {
    defs: Operands,
    inputs: Operands,
    clobbers: Clobbers,
    places: Vec<Place>,
    /// For each place, the modifier that it has if the template gives none.
    modifiers: Vec<&'static str>,
    /// Results that are written to a register of another class, and then copied.
    copies: Vec<[Operand; 2]>,
    labels: u32,
    /// What follows the template, to set the outputs that are conditions.
    ending: String,
}

impl Statement {
    fn add_input(&mut self, operand: Operand) -> usize {
        self.inputs.push(operand);
        self.inputs.len() - 1
    }
}

/// The unit that assembly text calls `name`, by any of its views.
fn register_named(target: &Target, name: &str) -> Option<Reg> {
    let name = target.assembly.canonical(name);
    let is_it = |own: &&str| own.trim_start_matches('%') == name;
    let by_view = || target.assembly.modifiers.iter().find_map(|(_, names)| names.iter().position(is_it));
    target.units.iter().position(|unit| unit.name == name).or_else(by_view).map(|unit| Reg(unit as u16))
}

/// What any of `letters` allows. LLVM puts `^` before a code of two letters, and `@` and its length before a longer one.
fn allowed<'t>(target: &'t Target, letters: &'t str) -> impl Iterator<Item = Constraint> + Clone {
    let mut rest = letters;
    let codes = std::iter::from_fn(move || {
        let (skipped, length) = match rest.as_bytes() {
            [b'^', ..] => (1, 2),
            [b'@', length @ b'0'..=b'9', ..] => (2, usize::from(length - b'0')),
            _ => (0, 1),
        };
        let code = rest.get(skipped..skipped + length)?;
        rest = &rest[skipped + length..];
        Some(code)
    });
    codes
        .filter_map(|code| target.assembly.constraints.iter().chain(&COMMON).find(|own| own.0 == code).map(|own| own.1))
}

impl Selector<'_> {
    pub(super) fn assembly(&mut self, inst: &ir::Inst) -> Result<()> {
        let ir = self.view.ir;
        let call = ir.calls[inst.call()];
        let assembly = &ir.assembly[call.detail as usize];
        let (mut results, mut arguments) = (ir.arguments[call.results].iter(), ir.arguments[call.arguments].iter());
        let mut statement = Statement::default();
        for constraint in assembly.constraints.split_terminator(',') {
            let is_result = constraint.starts_with('=') && !constraint.contains('*');
            let value = match constraint.as_bytes() {
                [b'~' | b'!', ..] => Some(Value::NONE),
                _ => if is_result { results.next() } else { arguments.next() }.map(|argument| argument.value),
            };
            let Some(value) = value else {
                bail!("the constraints {:?} do not match their operands", assembly.constraints)
            };
            let place = self.constrain(constraint, value, assembly.template.trim().is_empty(), &mut statement)?;
            statement.places.push(place);
            statement.modifiers.push(self.usual_modifier(value, place, &statement));
        }
        let mut text = self.rewrite_template(assembly, &statement)? + "\n";
        if let [usual, other] = self.target.assembly.dialects
            && assembly.other_dialect
            && !text.trim().is_empty()
        {
            text = format!("{other}\n{text}{usual}\n");
        }
        let text = (text + &statement.ending).trim_end().to_owned();
        let is_silent = text.trim().is_empty() && inst.op == Op::InlineAsm;
        let opcode = match inst.op {
            _ if is_silent => Opcode::BARRIER,
            Op::AsmGoto => Opcode::ASSEMBLY_GOTO,
            _ => Opcode::ASSEMBLY,
        };
        self.out.emit(opcode, &statement.defs);
        if !is_silent {
            self.out.extend_last(Operand::number(self.out.assembly.len() as i64));
            self.out.assembly.push(text);
        }
        statement
            .inputs
            .iter()
            .filter(|input| !is_silent || input.is_register())
            .for_each(|&input| self.out.extend_last(input));
        let is_naked =
            self.view.module.attributes_of(ir.symbol).is_some_and(|own| own.flags.contains(ir::FunctionFlags::NAKED));
        if statement.clobbers != Clobbers::default() && !is_naked {
            self.out.extend_last(Operand::new(Kind::Clobbers, self.out.clobbers.len() as u32, 0));
            self.out.clobbers.push(statement.clobbers);
        }
        statement.copies.iter().for_each(|copy| self.out.emit(Opcode::COPY, copy));
        Ok(())
    }

    /// A register is spelt as the type of its value is, or as an integer of that size.
    fn usual_modifier(&self, value: Value, place: Place, statement: &Statement) -> &'static str {
        let operand = match place {
            Place::Def(def) => statement.defs[def],
            Place::Input(input) if statement.inputs[input].is_register() => statement.inputs[input],
            _ => return "",
        };
        let (class, ty) = (self.out.vregs[operand.vreg()], self.view.ty(value));
        let is_held = |ty: &ir::Type| (self.target.selection.class_of)(*ty) == class;
        let seen = [ty, ir::Type::int(ty.bits())].into_iter().find(is_held);
        self.target.assembly.typed.iter().find(|own| Some(own.0) == seen).map_or("", |own| own.1)
    }

    fn constrain(
        &mut self,
        constraint: &str,
        value: Value,
        is_silent: bool,
        statement: &mut Statement,
    ) -> Result<Place> {
        let letters = constraint.trim_start_matches(['=', '&', '*', '~', '%']);
        let name = letters.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
        let register = name.and_then(|name| register_named(self.target, name));
        let refusal =
            || Error::unsupported(format_args!("the constraint `{constraint}` of inline assembly on this operand"));
        if constraint.starts_with('~') {
            register.into_iter().for_each(|register| statement.clobbers.whole.insert(register));
            return Ok(Place::Nowhere);
        }
        if constraint.starts_with('!') {
            statement.labels += 1;
            return Ok(Place::Input(statement.add_input(Operand::edge(statement.labels))));
        }
        let flag_output = self.target.assembly.flag_output;
        if let Some(condition) = name.and_then(|name| name.strip_prefix("@cc")).filter(|_| !flag_output.is_empty()) {
            let position = statement.defs.len();
            statement.ending +=
                &(flag_output.replace("{cc}", condition).replace("{out", &format!("{{{position}")) + "\n");
            statement.defs.push(self.register(value).as_def());
            return Ok(Place::Def(position));
        }
        let (mut choices, is_anything) =
            (allowed(self.target, letters).filter(|_| name.is_none()), is_silent || letters.contains(['X', 'g']));
        if constraint.contains('*') {
            let address =
                (is_anything || choices.any(|own| matches!(own, Constraint::Memory))).then(|| self.register(value));
            return Ok(Place::Memory(statement.add_input(address.ok_or_else(refusal)?)));
        }
        let is_result = constraint.starts_with('=');
        let takes_constant = name.is_none()
            && (letters.contains(['X', 'g']) || choices.clone().any(|own| matches!(own, Constraint::Constant)));
        let constant = match self.view.op(value) {
            Op::Const if self.view.ty(value).is_int() => {
                Some(Operand::number(self.view.bits(value) & if self.view.ty(value) == ir::Type::I1 { 1 } else { -1 }))
            }
            Op::Symbol | Op::BlockAddress => Some(self.address(value)),
            _ => None,
        };
        let tie = letters
            .split('|')
            .find_map(|letters| letters.parse::<usize>().ok())
            .map(|output| statement.places.get(output));
        // The legalizer has stored it there.
        if let Some(Some(&place @ Place::Memory(_))) = tie {
            return Ok(place);
        }
        if let Some(constant) = constant.filter(|_| takes_constant && tie.is_none()) {
            return Ok(Place::Input(statement.add_input(constant)));
        }
        let own = (self.target.selection.class_of)(self.view.ty(value));
        let fits = |class: &ClassId| self.target.class(*class).bytes >= self.view.ty(value).bytes();
        let class = match (tie, register) {
            (Some(Some(&Place::Def(def))), _) => Some(self.out.vregs[statement.defs[def].vreg()]),
            (Some(_), _) => None,
            (_, Some(register)) => {
                let all = std::iter::once(own).chain((0..self.target.classes.len()).map(|class| ClassId(class as u8)));
                all.filter(fits).find(|&class| self.target.class(class).members.contains(register))
            }
            _ => {
                let classes = choices
                    .filter_map(|own| if let Constraint::Register(classes) = own { Some(classes) } else { None });
                let mut classes = classes.flatten().copied();
                classes
                    .clone()
                    .find(|&class| class == own)
                    .or_else(|| classes.find(fits))
                    .or(is_anything.then_some(own))
            }
        };
        let (class, held) = (class.ok_or_else(refusal)?, self.register(value));
        let mut operand = if class == self.out.vregs[held.vreg()] { held } else { self.temporary(class) };
        match (operand == held, is_result) {
            (true, _) => {}
            (false, true) => statement.copies.push([held.as_def(), operand]),
            (false, false) => self.out.emit(Opcode::COPY, &[operand.as_def(), held]),
        }
        if let Some(Some(&Place::Def(def))) = tie {
            statement.add_input(operand.tied(def));
            return Ok(Place::Def(def));
        }
        operand = if is_result { operand.as_def() } else { operand };
        operand = register.map_or(operand, |register| operand.fixed(register));
        if !is_result {
            return Ok(Place::Input(statement.add_input(operand)));
        }
        statement.defs.push(if constraint.contains('&') { operand.early() } else { operand });
        Ok(Place::Def(statement.defs.len() - 1))
    }

    /// Turns LLVM's notation into plain text with a `${position:modifier}` for each operand.
    fn rewrite_template(&self, assembly: &ir::Assembly, statement: &Statement) -> Result<String> {
        let malformed =
            || Error::new(format_args!("the inline assembly {:?} names an operand that it lacks", assembly.template));
        let (mut text, mut rest, mut dialect) = (String::new(), assembly.template.as_str(), None);
        loop {
            let (plain, escaped) = rest.split_once('$').unwrap_or((rest, ""));
            let is_shown = dialect.is_none_or(|dialect| dialect == usize::from(assembly.other_dialect));
            text.push_str(if is_shown { plain } else { "" });
            let digits = escaped.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(escaped.len());
            let (reference, after) = match escaped.chars().next() {
                None => return Ok(text),
                Some('{') => escaped[1..].split_once('}').ok_or_else(malformed)?,
                Some(first) => escaped.split_at(digits.max(first.len_utf8())),
            };
            rest = after;
            let (number, modifier) = reference.split_once(':').unwrap_or((reference, ""));
            match (number, modifier) {
                ("(", _) => dialect = Some(0),
                ("|", _) => dialect = dialect.map(|dialect| dialect + 1),
                (")", _) => dialect = None,
                _ if !is_shown => {}
                ("$", _) => text.push('$'),
                // Labels are the statement's own, so any number is unique enough.
                ("", "uid") => text.push('0'),
                ("", "comment") => text.push_str(self.target.object.comment),
                ("", "private") => text.push_str(".L"),
                _ => {
                    let number = number.parse::<usize>().map_err(|_| malformed())?;
                    let place = statement.places.get(number);
                    let (before, after) = self.target.assembly.memory;
                    let (position, is_memory) = match *place.ok_or_else(malformed)? {
                        Place::Def(def) => (def, false),
                        Place::Input(input) => (statement.defs.len() + 1 + input, false),
                        Place::Memory(input) => (statement.defs.len() + 1 + input, true),
                        Place::Nowhere => return Err(malformed()),
                    };
                    match modifier {
                        _ if is_memory || modifier == "a" => write!(text, "{before}${{{position}}}{after}"),
                        "n" => write!(text, "-${{{position}:c}}"),
                        "" => write!(text, "${{{position}:{}}}", statement.modifiers[number]),
                        _ => write!(text, "${{{position}:{modifier}}}"),
                    }
                    .expect("a string takes any text");
                }
            }
        }
    }
}
