//! Words, names, numbers and strings, read in place. Between calls the position is at the start of one, or at the end.

use backend_core::{Error, Result};
use std::borrow::Cow;
use std::fmt;

/// What follows a `%`, `@` or `$`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Name<'a> {
    Number(u32),
    Text(Cow<'a, [u8]>),
}

impl Name<'_> {
    /// Empty for a number.
    pub fn text(&self) -> &[u8] {
        if let Name::Text(text) = self { text } else { &[] }
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Name::Number(number) => number.fmt(out),
            Name::Text(text) => String::from_utf8_lossy(text).fmt(out),
        }
    }
}

static IN_WORD: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-');
        byte += 1;
    }
    table
};

#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    pub bytes: &'a [u8],
    pub position: usize,
}

impl<'a> Scanner<'a> {
    pub fn at(bytes: &'a [u8], position: usize) -> Self {
        let mut scanner = Scanner { bytes, position };
        scanner.advance(0);
        scanner
    }

    /// 0 at the end.
    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    #[inline(always)]
    pub fn peek_at(&self, distance: usize) -> u8 {
        self.bytes.get(self.position + distance).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.position..).unwrap_or(&[])
    }

    /// Steps over `length` bytes, and the space and comments after them.
    #[inline(always)]
    pub fn advance(&mut self, length: usize) {
        self.position += length;
        self.position += usize::from(self.peek() == b' ');
        if matches!(self.peek(), 0..=b' ' | b';' | b'/') {
            self.skip_space();
        }
    }

    fn skip_space(&mut self) {
        let mut rest = self.rest();
        loop {
            rest = match rest {
                // LLVM pads a label with spaces up to its comment.
                [b' ', b' ', b' ', b' ', b' ', b' ', b' ', b' ', more @ ..] => more,
                [b'\n', b' ', b' ', more @ ..] | [b' ' | b'\n' | b'\t' | b'\r', more @ ..] => more,
                [b';', more @ ..] => &more[line_length(more)..],
                [b'/', b'*', more @ ..] => memchr::memmem::find(more, b"*/").map_or(&[], |end| &more[end + 2..]),
                _ => break,
            }
        }
        self.position = self.bytes.len() - rest.len();
    }

    pub fn skip_line(&mut self) {
        self.advance(line_length(self.rest()));
    }

    #[inline(always)]
    pub fn eat(&mut self, mark: u8) -> bool {
        let is_there = self.peek() == mark;
        if is_there {
            self.advance(1);
        }
        is_there
    }

    #[inline(always)]
    pub fn expect(&mut self, mark: u8) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected_mark(mark)) }
    }

    /// The letters and digits that come next, without stepping over them.
    #[inline(always)]
    pub fn word(&self) -> &'a [u8] {
        let rest = self.rest();
        &rest[..rest.iter().position(|&byte| !IN_WORD[byte as usize]).unwrap_or(rest.len())]
    }

    #[inline(always)]
    pub fn take_word(&mut self) -> &'a [u8] {
        let word = self.word();
        self.advance(word.len());
        word
    }

    #[inline(always)]
    pub fn eat_word<const N: usize>(&mut self, word: &[u8; N]) -> bool {
        let after = self.peek_at(N);
        let is_there = self.rest().first_chunk() == Some(word) && !IN_WORD[after as usize] && after != b':';
        if is_there {
            self.advance(N);
        }
        is_there
    }

    #[inline]
    pub fn expect_word<const N: usize>(&mut self, word: &[u8; N]) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(&format!("`{}`", word.escape_ascii()))) }
    }

    /// Steps over the next word if `meaning` gives it one.
    #[inline(always)]
    pub fn keyword<T>(&mut self, meaning: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let word = self.word();
        let meaning = meaning(word).filter(|_| self.peek_at(word.len()) != b':')?;
        self.advance(word.len());
        Some(meaning)
    }

    /// Steps over a comma, unless metadata follows it.
    #[inline(always)]
    pub fn eat_separator(&mut self) -> bool {
        let mut after = *self;
        let is_there = after.eat(b',') && after.peek() != b'!';
        if is_there {
            *self = after;
        }
        is_there
    }

    /// The value and the length of up to 18 digits that start `distance` bytes on and end a word.
    #[inline(always)]
    pub fn digits(&self, distance: usize) -> Option<(u64, usize)> {
        let (mut value, mut length) = (0u64, 0);
        loop {
            let byte = self.peek_at(distance + length);
            if !byte.is_ascii_digit() {
                return ((1..=18).contains(&length) && !IN_WORD[byte as usize]).then_some((value, distance + length));
            }
            (value, length) = (value.wrapping_mul(10).wrapping_add(u64::from(byte - b'0')), length + 1);
        }
    }

    #[inline]
    pub fn number(&mut self) -> Result<u64> {
        if let Some((value, length)) = self.digits(0) {
            self.advance(length);
            return Ok(value);
        }
        self.keyword(|word| str::from_utf8(word).ok()?.parse().ok()).ok_or_else(|| self.expected("a number"))
    }

    pub fn number_in_parentheses(&mut self) -> Result<u64> {
        let ((), number, ()) = (self.expect(b'(')?, self.number()?, self.expect(b')')?);
        Ok(number)
    }

    #[inline(always)]
    pub fn name(&mut self, sigil: u8) -> Result<Name<'a>> {
        if self.peek() != sigil {
            return Err(self.expected_mark(sigil));
        }
        self.position += 1;
        self.bare_name()
    }

    #[inline(always)]
    pub fn bare_name(&mut self) -> Result<Name<'a>> {
        if let Some((number @ ..0xffff_ffff, length)) = self.digits(0) {
            self.advance(length);
            return Ok(Name::Number(number as u32));
        }
        self.text_name().map(Name::Text)
    }

    fn text_name(&mut self) -> Result<Cow<'a, [u8]>> {
        match self.word() {
            [] if self.peek() == b'"' => self.string(),
            [] => Err(self.expected("a name")),
            word => {
                self.advance(word.len());
                Ok(word.into())
            }
        }
    }

    pub fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        let Some(inside) = self.rest().strip_prefix(b"\"") else { return Err(self.expected("a string")) };
        let Some(length) = memchr::memchr(b'"', inside) else { return Err(self.error("this string never ends")) };
        self.advance(length + 2);
        Ok(unescaped(&inside[..length]))
    }

    pub fn text(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.string()?).into())
    }

    /// Steps over a bracket, all that it holds and its partner, and returns those.
    pub fn skip_brackets(&mut self) -> Result<&'a [u8]> {
        let (rest, mut depth, mut length) = (self.rest(), 0usize, 0);
        while let Some(&byte) = rest.get(length) {
            length += 1;
            match byte {
                b'(' | b'{' | b'[' => depth += 1,
                b')' | b'}' | b']' if depth > 1 => depth -= 1,
                b')' | b'}' | b']' => {
                    self.advance(length);
                    return Ok(&rest[..length]);
                }
                b'"' => length += memchr::memchr(b'"', &rest[length..]).map_or(rest.len(), |end| end + 1),
                b';' => length += line_length(&rest[length..]),
                _ => {}
            }
        }
        Err(self.error("this bracket is never closed"))
    }

    /// Steps over an item of a list, up to its comma or the list's end.
    pub fn skip_item(&mut self) -> Result<()> {
        let mut angles = 0usize;
        loop {
            match self.peek() {
                b',' if angles == 0 => return Ok(()),
                b')' | b'}' | b']' | 0 => return Ok(()),
                b'(' | b'{' | b'[' => _ = self.skip_brackets()?,
                b'"' => _ = self.string()?,
                byte => {
                    angles = (angles + usize::from(byte == b'<')).saturating_sub((byte == b'>').into());
                    self.advance(self.word().len().max(1));
                }
            }
        }
    }

    /// Gives `error` the line and column of `position`, unless it has a place.
    #[cold]
    pub fn locate(&self, error: Error, position: usize) -> Error {
        let before = &self.bytes[..position.min(self.bytes.len())];
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
        let column = String::from_utf8_lossy(&before[line_start..]).chars().count() + 1;
        error.at(format_args!("{}:{column}", memchr::memchr_iter(b'\n', before).count() + 1))
    }

    #[cold]
    pub fn error(&self, message: impl fmt::Display) -> Error {
        self.locate(Error::new(message), self.position)
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        match self.rest().get(..self.word().len().clamp(1, 40)) {
            Some(found) => self.error(format_args!("expected {what}, found `{}`", found.escape_ascii())),
            None => self.error(format_args!("expected {what}, but the file ends")),
        }
    }

    #[cold]
    fn expected_mark(&self, mark: u8) -> Error {
        self.expected(&format!("`{}`", mark as char))
    }
}

#[inline]
pub fn line_length(bytes: &[u8]) -> usize {
    memchr::memchr(b'\n', bytes).unwrap_or(bytes.len())
}

fn unescaped(mut rest: &[u8]) -> Cow<'_, [u8]> {
    if !rest.contains(&b'\\') {
        return rest.into();
    }
    let (mut bytes, hex) = (Vec::with_capacity(rest.len()), |digit: &u8| char::from(*digit).to_digit(16));
    loop {
        let byte;
        (byte, rest) = match rest {
            [b'\\', b'\\', more @ ..] => (b'\\', more),
            [b'\\', high, low, more @ ..] if let Some((high, low)) = hex(high).zip(hex(low)) => {
                ((high * 16 + low) as u8, more)
            }
            [byte, more @ ..] => (*byte, more),
            [] => return bytes.into(),
        };
        bytes.push(byte);
    }
}
