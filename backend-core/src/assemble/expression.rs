//! Expressions over numbers, labels and symbols, with the GNU assembler's precedence.

use super::statements::take_name;
use super::{Assembler, Position};
use crate::machine::{Function, Kind, Operand};

/// Parentheses and signs may nest this deep.
const DEEPEST: u32 = 64;

const LEVELS: [&[&str]; 3] = [&["+", "-"], &["|", "&", "^"], &["*", "/", "%", "<<", ">>"]];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term {
    Number(i64),
    Place(Position),
    /// Something outside the text, plus the operand's `value`.
    Outside(Operand),
    /// It depends on what the first pass has not reached.
    Unknown,
}

fn apply(operator: &str, a: Term, b: Term) -> Option<Term> {
    use Term::*;
    Some(match (operator, a, b) {
        (_, Unknown, _) | (_, _, Unknown) => Unknown,
        ("-", Place(a), Place(b)) if a.chunk == b.chunk => Number(a.offset.wrapping_sub(b.offset)),
        ("-", Place(_) | Outside(_), Number(b)) => apply("+", a, Number(b.wrapping_neg()))?,
        ("+", Number(_), Place(_) | Outside(_)) => apply("+", b, a)?,
        ("+", Place(a), Number(b)) => Place(Position { offset: a.offset.wrapping_add(b), ..a }),
        ("+", Outside(a), Number(b)) => Outside(Operand { value: a.value.wrapping_add(b), ..a }),
        (_, Number(a), Number(b)) => Number(match operator {
            "+" => a.wrapping_add(b),
            "-" => a.wrapping_sub(b),
            "*" => a.wrapping_mul(b),
            "/" => a.checked_div(b)?,
            "%" => a.checked_rem(b)?,
            "|" => a | b,
            "&" => a & b,
            "^" => a ^ b,
            "<<" => a.checked_shl(b.try_into().ok()?)?,
            _ => (a as u64).checked_shr(b.try_into().ok()?)? as i64,
        }),
        _ => return None,
    })
}

fn number(word: &str) -> Option<i64> {
    let (digits, radix) = match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&word[2..], 16),
        [b'0', b'b' | b'B', _, ..] => (&word[2..], 2),
        [b'0', _, ..] => (word, 8),
        _ => (word, 10),
    };
    u64::from_str_radix(digits, radix).ok().map(|number| number as i64)
}

impl Assembler<'_> {
    /// Takes an expression off the front of `text`.
    pub(super) fn expression(&mut self, text: &mut &str, out: &mut Function) -> Option<Term> {
        self.binary(text, 0, 0, out)
    }

    fn binary(&mut self, text: &mut &str, level: usize, depth: u32, out: &mut Function) -> Option<Term> {
        let Some(operators) = LEVELS.get(level) else { return self.primary(text, depth, out) };
        let mut left = self.binary(text, level + 1, depth, out)?;
        while let Some((operator, rest)) =
            operators.iter().find_map(|own| Some((own, text.trim_start().strip_prefix(own)?)))
        {
            *text = rest;
            left = apply(operator, left, self.binary(text, level + 1, depth, out)?)?;
        }
        Some(left)
    }

    fn primary(&mut self, text: &mut &str, depth: u32, out: &mut Function) -> Option<Term> {
        *text = text.trim_start();
        let first = text.chars().next().filter(|_| depth < DEEPEST)?;
        if let Some((index, rest)) = text.strip_prefix("${").and_then(|rest| rest.split_once('}')) {
            *text = rest;
            let operand = self.surroundings.operand(index.parse().ok()?)?;
            return Some(if operand.kind == Kind::Number {
                Term::Number(operand.value)
            } else {
                Term::Outside(operand)
            });
        }
        if !"(+-~'".contains(first) {
            let name = take_name(text)?;
            return self.named(name, out);
        }
        *text = &text[1..];
        match first {
            '(' => {
                let inner = self.binary(text, 0, depth + 1, out)?;
                *text = text.trim_start().strip_prefix(')')?;
                Some(inner)
            }
            '\'' => {
                let letter = text.chars().next()?;
                *text = text[letter.len_utf8()..].strip_prefix('\'')?;
                Some(Term::Number(letter as i64))
            }
            '~' => apply("^", self.primary(text, depth + 1, out)?, Term::Number(-1)),
            '-' => apply("-", Term::Number(0), self.primary(text, depth + 1, out)?),
            _ => self.primary(text, depth + 1, out),
        }
    }

    fn named(&mut self, name: &str, out: &mut Function) -> Option<Term> {
        if name == "." {
            return Some(Term::Place(self.here));
        }
        let is_numeric = name.starts_with(|first: char| first.is_ascii_digit());
        let label =
            if is_numeric { name.strip_suffix(['b', 'f']).filter(|_| number(name).is_none()) } else { Some(name) };
        let Some(label) = label else { return number(name).map(Term::Number) };
        let Some(definitions) = self.names.get(label) else {
            return (!is_numeric).then(|| Term::Outside(self.surroundings.symbol(name, out)));
        };
        let (before, after) = definitions.split_at(definitions.partition_point(|&(number, _)| number < self.statement));
        let definition = match (is_numeric, name.ends_with('f')) {
            (true, true) => after.first(),
            (true, false) => before.last(),
            (false, _) => before.last().or(after.first()),
        };
        definition.map(|&(_, term)| term).filter(|&term| term != Term::Unknown || !self.is_final)
    }
}
