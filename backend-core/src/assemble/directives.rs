//! The directives that put bytes in place or name a value.

use super::expression::Term;
use super::statements::unquoted;
use super::{Assembler, emit_bytes};
use crate::machine::Function;
use crate::{Error, Result, bail};

/// Each byte is an instruction of its own, so a directive may make only so many.
const MOST_BYTES: i64 = 1 << 20;

/// These say which instructions may follow, or annotate the file. The description alone decides the first.
const WITHOUT_EFFECT: [&str; 6] = [".arch", ".arch_extension", ".cpu", ".option", ".file", ".ident"];

/// The size of each value of a data directive.
pub fn value_bytes(directive: &str) -> Option<usize> {
    Some(match directive {
        ".byte" => 1,
        ".2byte" | ".short" | ".hword" | ".half" => 2,
        ".4byte" | ".long" | ".int" | ".word" | ".inst" => 4,
        ".8byte" | ".quad" | ".xword" | ".dword" => 8,
        _ => return None,
    })
}

fn string(literal: &str) -> Option<Vec<u8>> {
    let (mut rest, mut bytes) = (literal.strip_prefix('"')?.strip_suffix('"')?, Vec::new());
    while let Some((plain, escaped)) = rest.split_once('\\') {
        let (digits, radix, most) = escaped.strip_prefix('x').map_or((escaped, 8, 3), |digits| (digits, 16, 2));
        let count = digits.chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
        let (byte, after) = match count {
            0 => (b"\n\t\r\x08\x0c\"\\"["ntrbf\"\\".find(escaped.chars().next()?)?], &escaped[1..]),
            _ => (u32::from_str_radix(&digits[..count], radix).ok()? as u8, &digits[count..]),
        };
        bytes.extend(plain.bytes().chain([byte]));
        rest = after;
    }
    Some([&bytes, rest.as_bytes()].concat())
}

impl Assembler<'_> {
    pub(super) fn whole_expression(&mut self, mut text: &str, out: &mut Function) -> Result<Term> {
        let whole = text;
        let term = self.expression(&mut text, out).filter(|_| text.trim().is_empty());
        term.ok_or_else(|| Error::new(format_args!("`{whole}` cannot be worked out")))
    }

    pub(super) fn count(&mut self, text: &str, out: &mut Function) -> Result<i64> {
        match self.whole_expression(text, out)? {
            Term::Number(count @ 0..=MOST_BYTES) => Ok(count),
            _ => bail!("`{text}` must be a number from 0 to {MOST_BYTES} that is known at this point"),
        }
    }

    /// The alignment that a directive asks for, if it is such a directive.
    pub(super) fn alignment(&mut self, name: &str, arguments: &[String], out: &mut Function) -> Result<Option<u32>> {
        let ([amount, ..], ".balign" | ".p2align" | ".align") = (arguments, name) else { return Ok(None) };
        let amount = self.count(amount, out)? as u32;
        let alignment = if name == ".balign" { Some(amount.max(1)) } else { 1u32.checked_shl(amount) };
        match alignment.filter(|&alignment| alignment.is_power_of_two() && i64::from(alignment) <= MOST_BYTES) {
            None => bail!("an alignment must be a power of two, up to {MOST_BYTES}"),
            alignment => Ok(alignment),
        }
    }

    pub(super) fn directive(&mut self, name: &str, arguments: &[String], out: &mut Function) -> Result<bool> {
        match (name, arguments, value_bytes(name)) {
            (.., Some(size)) => {
                for argument in arguments {
                    match self.whole_expression(argument, out)? {
                        Term::Number(number) => emit_bytes(out, &number.to_le_bytes()[..size]),
                        Term::Unknown => emit_bytes(out, &[0; 8][..size]),
                        _ => bail!("an address cannot stand as data among instructions"),
                    }
                }
            }
            (".ascii" | ".asciz" | ".string", ..) => {
                for argument in arguments {
                    emit_bytes(out, &string(argument).ok_or_else(|| Error::new("expected a string"))?);
                    emit_bytes(out, &[0][..usize::from(name != ".ascii")]);
                }
            }
            (".zero" | ".space" | ".skip", [count, fill @ ..], _) => {
                let fill = fill.first().map_or(Ok(0), |fill| self.count(fill, out))? as u8;
                let count = self.count(count, out)? as usize;
                emit_bytes(out, &vec![fill; count]);
            }
            (".set" | ".equ", [name, value], _) => {
                let term = self.whole_expression(value, out)?;
                self.define(unquoted(name), term)?;
            }
            _ => return Ok(WITHOUT_EFFECT.contains(&name)),
        }
        Ok(true)
    }
}
