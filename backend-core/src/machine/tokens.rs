//! The words, strings and marks of machine IR text.

use crate::{Error, Result};
use std::fmt::{Display, Write};
use std::str::FromStr;

/// The first word of the text, and the version of the format.
pub const MAGIC: &str = "machine-ir";
pub const VERSION: u32 = 1;

const MARKS: &str = ",()[]{}=:+$@";

fn is_in_word(character: char) -> bool {
    character.is_ascii_graphic() && !MARKS.contains(character) && !matches!(character, ';' | '"' | '\\')
}

/// A name as a word if it can be one, or else as a string.
pub fn spell(name: impl AsRef<[u8]>) -> String {
    let name = name.as_ref();
    if name.first().is_some_and(|first| !first.is_ascii_digit()) && name.iter().all(|&byte| is_in_word(byte.into())) {
        return String::from_utf8_lossy(name).into_owned();
    }
    let mut text = String::from('"');
    for &byte in name {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => text.push(byte.into()),
            _ => _ = write!(text, "\\{byte:02x}"),
        }
    }
    text + "\""
}

/// What is left of one line.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    whole: &'a str,
    rest: &'a str,
    number: usize,
}

/// The lines that hold more than a comment.
pub fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let all = text.lines().zip(1..).map(|(whole, number)| Line { whole, rest: whole.trim_start(), number });
    all.filter(|line| !line.is_done())
}

impl<'a> Line<'a> {
    pub fn error(&self, message: impl Display) -> Error {
        let column = self.whole[..self.whole.len() - self.rest.len()].chars().count() + 1;
        Error::new(message).at(format_args!("{}:{column}", self.number))
    }

    pub fn expected(&self, what: impl Display) -> Error {
        self.error(format_args!("expected {what}"))
    }

    pub fn is_done(&self) -> bool {
        self.rest.is_empty() || self.rest.starts_with(';')
    }

    pub fn finish(&self) -> Result<()> {
        if self.is_done() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    /// The next word or mark; empty before a string and at the end.
    pub fn peek(&self) -> &'a str {
        let is_mark = self.rest.starts_with(|first| MARKS.contains(first));
        let length = if is_mark { 1 } else { self.rest.find(|next| !is_in_word(next)).unwrap_or(self.rest.len()) };
        &self.rest[..length]
    }

    fn skip(&mut self, bytes: usize) {
        self.rest = self.rest[bytes..].trim_start();
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let is_next = self.peek() == token;
        self.skip(if is_next { token.len() } else { 0 });
        is_next
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(format_args!("`{token}`"))) }
    }

    /// Takes a word that is `prefix` and a number, such as `b3`.
    pub fn numbered<T: FromStr>(&mut self, prefix: &str) -> Option<T> {
        let word = self.peek();
        let number = word.strip_prefix(prefix)?.parse().ok()?;
        self.skip(word.len());
        Some(number)
    }

    pub fn number<T: FromStr>(&mut self) -> Result<T> {
        self.numbered("").ok_or_else(|| self.expected("a number in range"))
    }

    /// Takes a word or a string.
    pub fn name(&mut self) -> Result<Vec<u8>> {
        let Some(inside) = self.rest.strip_prefix('"') else {
            let word = self.peek();
            if !word.starts_with(is_in_word) {
                return Err(self.expected("a name"));
            }
            self.skip(word.len());
            return Ok(word.into());
        };
        let (inside, _) = inside.split_once('"').ok_or_else(|| self.error("this string never ends"))?;
        let mut parts = inside.split('\\');
        let mut name = Vec::from(parts.next().unwrap_or_default());
        for part in parts {
            let escape =
                part.split_at_checked(2).and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest)));
            let (byte, rest) = escape.ok_or_else(|| self.expected("two hexadecimal digits after each `\\`"))?;
            name.push(byte);
            name.extend(rest.bytes());
        }
        self.skip(inside.len() + 2);
        Ok(name)
    }

    /// Takes a name, and returns what `find` makes of it.
    pub fn known<T>(&mut self, what: &str, find: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        let start = *self;
        let name = self.name()?;
        let name = String::from_utf8_lossy(&name);
        find(&name).ok_or_else(|| start.error(format_args!("there is no {what} `{name}`")))
    }
}
