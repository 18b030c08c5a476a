//! Splits assembly text into statements.

use crate::target::Target;
use crate::{Result, bail};
use std::fmt;

#[derive(Clone, Debug)]
pub enum Statement {
    Label(String),
    /// Its name, with the dot, and its arguments.
    Directive(String, Vec<String>),
    Instruction(String),
}

impl Statement {
    pub fn defined_name(&self) -> Option<&str> {
        match self {
            Statement::Label(name) => Some(name),
            Statement::Directive(name, arguments) if matches!(&name[..], ".set" | ".equ") => {
                Some(unquoted(arguments.first()?))
            }
            _ => None,
        }
    }
}

impl fmt::Display for Statement {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Statement::Label(name) => write!(out, "{name}:"),
            Statement::Directive(name, arguments) => {
                out.write_str(format!("{name} {}", arguments.join(", ")).trim_end())
            }
            Statement::Instruction(text) => out.write_str(text),
        }
    }
}

pub fn is_name_letter(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '.' | '$')
}

pub fn unquoted(name: &str) -> &str {
    name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(name)
}

/// The length of the string literal that `text` starts with.
fn string_length(text: &str) -> Option<usize> {
    let mut is_escaped = false;
    let ends = |(_, letter): &(usize, char)| {
        let ends = *letter == '"' && !is_escaped;
        is_escaped = *letter == '\\' && !is_escaped;
        ends
    };
    text.char_indices().skip(1).find(ends).map(|(index, _)| index + 1)
}

/// Takes a name, quoted or not, off the front of `text`.
pub fn take_name<'a>(text: &mut &'a str) -> Option<&'a str> {
    let plain = || text.find(|letter| !is_name_letter(letter)).unwrap_or(text.len());
    let (name, rest) = text.split_at(if text.starts_with('"') { string_length(text)? } else { plain() });
    *text = rest;
    Some(unquoted(name)).filter(|name| !name.is_empty())
}

/// The pieces of `text` between the `separators` that are outside strings, without comments.
fn split(text: &str, separators: &[char], comment: Option<&str>) -> Result<Vec<String>> {
    let (mut pieces, mut piece, mut rest) = (Vec::new(), String::new(), text);
    while let Some(letter) = rest.chars().next() {
        let starts_comment =
            |comment| rest.starts_with(comment) || rest.starts_with("//") || (letter == '#' && piece.trim().is_empty());
        let length = if letter == '"' {
            let Some(length) = string_length(rest) else { bail!("a string in assembly text does not end") };
            piece.push_str(&rest[..length]);
            length
        } else if comment.is_some_and(starts_comment) {
            rest.find('\n').unwrap_or(rest.len())
        } else if rest.starts_with("/*") {
            piece.push(' ');
            rest.find("*/").map_or(rest.len(), |end| end + 2)
        } else if separators.contains(&letter) {
            pieces.push(std::mem::take(&mut piece));
            1
        } else {
            piece.push(letter);
            letter.len_utf8()
        };
        rest = &rest[length..];
    }
    pieces.push(piece);
    Ok(pieces.iter().map(|piece| piece.trim().to_owned()).collect())
}

pub fn parse(text: &str, target: &Target) -> Result<Vec<Statement>> {
    let mut statements = Vec::new();
    for line in split(text, &['\n', ';'], Some(target.object.comment))? {
        let mut line = line.as_str();
        while !line.is_empty() {
            let mut rest = line;
            let (name, rest) = (take_name(&mut rest).unwrap_or_default(), rest.trim_start());
            if let Some(after) = rest.strip_prefix(':').filter(|_| !name.is_empty()) {
                statements.push(Statement::Label(name.to_owned()));
                line = after.trim_start();
                continue;
            }
            statements.push(match rest.strip_prefix('=') {
                Some(value) => Statement::Directive(".set".into(), vec![name.to_owned(), value.trim().to_owned()]),
                None if name.starts_with('.') => {
                    let arguments = if rest.is_empty() { Vec::new() } else { split(rest, &[','], None)? };
                    Statement::Directive(target.assembly.canonical(name).to_ascii_lowercase(), arguments)
                }
                None => Statement::Instruction(line.to_owned()),
            });
            break;
        }
    }
    Ok(statements)
}
