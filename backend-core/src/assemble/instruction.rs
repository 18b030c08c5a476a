//! Matches an instruction's text against the syntax of each opcode, and then against the aliases.

use super::Assembler;
use super::expression::Term;
use super::statements::is_name_letter;
use crate::machine::{Function, Operand, Operands};
use crate::target::{Fixup, Form, NumberType, Opcode, OpcodeInfo, OperandInfo, Piece, Reg, Spelling};
use crate::{Result, bail};

/// An alias may lead to another, this many times.
const DEEPEST_ALIAS: u32 = 3;

/// A field that does not reach this far is only for labels of the same text.
const LEAST_REACH: i64 = 1024;

/// Takes `pattern` off the front of `text`. Case, `#` and spaces do not matter, but a space does separate words.
fn take_text<'t>(mut text: &'t str, pattern: &str, is_in_word: &mut bool) -> Option<&'t str> {
    for wanted in pattern.chars() {
        if wanted == ' ' && *is_in_word && text.starts_with(is_name_letter) {
            return None;
        }
        if !(*is_in_word && is_name_letter(wanted)) {
            text = text.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '#');
        }
        if !matches!(wanted, ' ' | '#') {
            text = text.strip_prefix(|letter: char| letter.eq_ignore_ascii_case(&wanted))?;
        }
        *is_in_word = is_name_letter(wanted);
    }
    Some(text)
}

/// The operands that `text` gives the `{name}`s of `form`, if it has that form.
fn match_alias<'f, 't>(form: &'f str, mut text: &'t str) -> Option<Vec<(&'f str, &'t str)>> {
    let (mut operands, mut rest, mut is_in_word) = (Vec::new(), form, false);
    while let Some((before, (name, after))) =
        rest.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        text = take_text(text, before, &mut is_in_word)?.trim_start();
        let mut depth = 0;
        let ends = |letter: char| {
            depth += i32::from(letter == '(' || letter == '{') - i32::from(letter == ')' || letter == '}');
            depth < 0 || (depth == 0 && ",[]".contains(letter)) || (after.starts_with(' ') && letter.is_whitespace())
        };
        let (operand, remaining) = text.split_at(text.find(ends).unwrap_or(text.len()));
        operands.push((name, Some(operand.trim()).filter(|operand| !operand.is_empty())?));
        (text, rest, is_in_word) = (remaining, after, false);
    }
    take_text(text, rest, &mut is_in_word)?.trim().is_empty().then_some(operands)
}

fn fill_alias(form: &str, operands: &[(&str, &str)]) -> String {
    let mut pieces = form.split('{');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| {
        let known =
            piece.split_once('}').and_then(|(name, rest)| Some((operands.iter().find(|own| own.0 == name)?.1, rest)));
        known.map_or_else(|| format!("{text}{{{piece}"), |(operand, rest)| format!("{text}{operand}{rest}"))
    })
}

impl Assembler<'_> {
    pub(super) fn instruction(&mut self, text: &str, out: &mut Function) -> Result<()> {
        let all = self.target.assembly.spellings.map(|spellings| spellings(text, self.is_other_dialect));
        let all = all.unwrap_or_else(|| vec![vec![text.to_owned()]]);
        if all.iter().all(|spellings| spellings.iter().any(|text| self.try_one(text, out))) {
            return Ok(());
        }
        bail!("the description of {} has no such instruction, or none with these operands", self.target.name)
    }

    /// A distance counts from its own instruction, which may come after others of the statement.
    fn try_one(&mut self, text: &str, out: &mut Function) -> bool {
        let start = out.insts.len();
        self.try_forms(text, 0, out) && self.advance(out, start).is_ok()
    }

    fn try_forms(&mut self, text: &str, depth: u32, out: &mut Function) -> bool {
        for (number, info) in self.target.opcodes.iter().enumerate() {
            let emitted = match info.form {
                Form::Encoded(encoding) => {
                    let operands = self.operands(info, encoding.syntax.iter().copied(), text, out);
                    operands.map(|operands| out.emit(Opcode(number as u16), &operands)).is_some()
                }
                // Only an alias can name a pseudo-instruction, as machine IR does.
                Form::Pseudo(expand) if depth > 0 => {
                    let separators = std::iter::once(" ").chain(std::iter::repeat(", ")).map(Piece::Text);
                    let pieces = separators
                        .zip(0..info.operands.len() as u8)
                        .flat_map(|(text, index)| [text, Piece::Operand(index)]);
                    let operands =
                        self.operands(info, std::iter::once(Piece::Text(info.name)).chain(pieces), text, out);
                    operands.is_some_and(|operands| expand(out, &operands))
                }
                _ => false,
            };
            if emitted {
                return true;
            }
        }
        self.target.assembly.aliases.iter().filter(|_| depth < DEEPEST_ALIAS).any(|(form, meanings)| {
            let operands = match_alias(form, text);
            operands.is_some_and(|operands| {
                meanings.iter().any(|own| self.try_forms(&fill_alias(own, &operands), depth + 1, out))
            })
        })
    }

    fn operands(
        &mut self,
        info: &OpcodeInfo,
        syntax: impl Iterator<Item = Piece>,
        mut text: &str,
        out: &mut Function,
    ) -> Option<Operands> {
        let (mut given, mut is_in_word) = (smallvec::from_elem::<_, 8>(None, info.operands.len()), false);
        for piece in syntax {
            let index = match piece {
                Piece::Text(pattern) => {
                    text = take_text(text, pattern, &mut is_in_word)?;
                    continue;
                }
                Piece::Chosen(_, texts) => {
                    text = take_text(text, texts[0], &mut is_in_word)?;
                    continue;
                }
                Piece::Operand(index) => usize::from(index),
            };
            let operand = match info.operands[index] {
                OperandInfo::Register { class, names } | OperandInfo::Base { class, names } => {
                    let reg = Reg(self.take_word(&mut text, names, false)? as u16);
                    Operand::physical(Some(reg).filter(|&reg| {
                        self.target.class(class).members.contains(reg) || self.allows_reserved(info, index, names, reg)
                    })?)
                }
                OperandInfo::Source(source) => match self.take_word(&mut text, source.names, false) {
                    Some(unit) => Operand::physical(Reg(unit as u16)),
                    None => Some(self.expression(&mut text, out).and_then(|term| self.for_linker(term))?)
                        .filter(|own| source.holds(own))?,
                },
                OperandInfo::Number(ty) => Operand::number(self.take_number(&mut text, ty, is_in_word, out)?),
                OperandInfo::Address(fixup) => self.take_address(&mut text, fixup, out)?,
                OperandInfo::Any => {
                    let term = self.expression(&mut text, out)?;
                    self.for_linker(term)?
                }
            };
            if given[index].replace(operand).is_some_and(|earlier| earlier != operand) {
                return None;
            }
            is_in_word = true;
        }
        let operands = given.iter().zip(info.operands).map(|(given, declared)| match declared {
            OperandInfo::Register { class, .. } => {
                given.or(Some(Operand::physical(self.target.class(*class).order[0])))
            }
            _ => *given,
        });
        let operands: Operands = operands.collect::<Option<_>>()?;
        (text.trim().is_empty() && info.accepts.is_none_or(|accepts| accepts(&operands))).then_some(operands)
    }

    /// Two reserved registers may share an encoding; which of them a field then means is up to the opcode.
    fn allows_reserved(&self, info: &OpcodeInfo, index: usize, names: &[&str], reg: Reg) -> bool {
        let (target, stack_pointer) = (self.target, self.target.frame.stack_pointer);
        let is_twin = |other: usize| {
            other != reg.index()
                && !names[other].is_empty()
                && target.units[other].encoding == target.unit(reg).encoding
        };
        let is_reserved = !target.classes.iter().any(|class| class.members.contains(reg));
        is_reserved
            && (!(0..names.len()).any(is_twin)
                || (reg == stack_pointer) == (info.stack_pointer_operands >> index & 1 != 0))
    }

    /// Takes one of `names`. Unless it `is_part` of a longer word, it must end where the word does.
    fn take_word(&self, text: &mut &str, names: &[&str], is_part: bool) -> Option<usize> {
        let rest = if is_part { *text } else { text.trim_start() };
        let goes_on = |letter: char| letter.is_alphanumeric() || "_%".contains(letter) || (is_part && letter == '.');
        let length = rest.find(|letter| !goes_on(letter)).unwrap_or(rest.len());
        (if is_part { 0 } else { length.max(1) }..=length).rev().find_map(|length| {
            let word = self.target.assembly.canonical(rest.get(..length)?);
            let index = names.iter().position(|name| name.eq_ignore_ascii_case(word))?;
            *text = &rest[length..];
            Some(index)
        })
    }

    fn take_number(&mut self, text: &mut &str, ty: &NumberType, is_in_word: bool, out: &mut Function) -> Option<i64> {
        let number = match ty.spelling {
            Spelling::Names(names) => self.take_word(text, names, is_in_word)? as i64,
            _ => match self.expression(text, out)? {
                Term::Number(number) => number,
                Term::Unknown => (0..=64).find(|&number| (ty.fits)(number))?,
                _ => return None,
            },
        };
        // A 32-bit pattern may be written signed or unsigned.
        let shown = (ty.shown)(number);
        ((ty.fits)(number) && (shown == number || i64::from(shown as i32) == number)).then_some(number)
    }

    fn take_address(&mut self, text: &mut &str, fixup: &Fixup, out: &mut Function) -> Option<Operand> {
        let mut rest = take_text(text.trim_start().trim_start_matches('#'), fixup.prefix, &mut false)?;
        let term = self.expression(&mut rest, out)?;
        *text = take_text(rest, fixup.suffix, &mut false)?;
        let distance = match (term, fixup.reaches) {
            (Term::Place(place), Some(_)) if place.chunk == self.here.chunk => place.offset - self.here.offset,
            (Term::Number(distance), Some(_)) => distance,
            (Term::Outside(_), Some(reaches)) if !reaches(LEAST_REACH) => return None,
            _ => return self.for_linker(term),
        };
        fixup.reaches.is_some_and(|reaches| reaches(distance)).then_some(Operand::number(distance))
    }

    pub(super) fn for_linker(&self, term: Term) -> Option<Operand> {
        match term {
            Term::Outside(operand) => Some(operand),
            Term::Place(place) => self.surroundings.address_of(place),
            Term::Unknown => Some(Operand::number(0)),
            Term::Number(_) => None,
        }
    }
}
