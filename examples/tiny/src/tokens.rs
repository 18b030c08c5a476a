//! Splits source text into words, numbers and signs.

use tdc::{Error, Result};

pub struct Tokens<'a> {
    rest: &'a str,
    /// Empty at the end.
    pub next: &'a str,
    pub line: u32,
}

impl<'a> Tokens<'a> {
    pub fn new(source: &'a str) -> Self {
        let mut tokens = Tokens { rest: source, next: "", line: 1 };
        tokens.take();
        tokens
    }

    pub fn take(&mut self) -> &'a str {
        while let Some(first) = self.rest.chars().next().filter(|&first| first == '#' || first.is_whitespace()) {
            self.line += u32::from(first == '\n');
            let end = if first == '#' { self.rest.find('\n') } else { Some(first.len_utf8()) };
            self.rest = &self.rest[end.unwrap_or(self.rest.len())..];
        }
        let length = match self.rest.find(|letter: char| !letter.is_alphanumeric() && letter != '_') {
            Some(0) if ["<=", ">=", "==", "!="].iter().any(|sign| self.rest.starts_with(sign)) => 2,
            Some(0) => self.rest.ceil_char_boundary(1),
            end => end.unwrap_or(self.rest.len()),
        };
        let (next, rest) = self.rest.split_at(length);
        self.rest = rest;
        std::mem::replace(&mut self.next, next)
    }

    pub fn skip(&mut self, token: &str) -> bool {
        self.next == token && self.take() == token
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.skip(token) { Ok(()) } else { Err(self.error(format!("expected `{token}`"))) }
    }

    pub fn name(&mut self) -> Result<&'a str> {
        if self.next.starts_with(char::is_alphabetic) { Ok(self.take()) } else { Err(self.error("expected a name")) }
    }

    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        Error::new(format_args!("line {}: {message}", self.line))
    }
}
