//! Finds where the definitions of a module are, without parsing them, since each may refer to later ones.
//!
//! Each must start a line, or follow the body of a function.

use super::names::NumberMap;
use super::scanner::{Name, Scanner, line_length};
use backend_core::Result;
use memchr::{memchr, memchr3, memrchr2};

/// In the order in which they are parsed. Symbols are in the order that bitcode gives them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Property,
    Type,
    Comdat,
    Attributes,
    Variable,
    Function,
    Alias,
    Indirect,
    Ignored,
}

pub struct Entity<'a> {
    pub kind: Kind,
    pub name: Option<Name<'a>>,
    /// Where it starts, where what follows `name =` starts, and where the next entity does.
    pub start: usize,
    pub contents: usize,
    pub end: usize,
}

#[derive(Default)]
pub struct Outline<'a> {
    pub entities: Vec<Entity<'a>>,
    pub metadata: NumberMap,
    /// Where the list of module flags is.
    pub flags: Option<usize>,
}

pub fn outline(mut text: Scanner) -> Result<Outline> {
    let (mut outline, first) = (Outline::default(), text.position);
    while !text.rest().is_empty() {
        let start = text.position;
        if text.peek() == b'!' {
            outline.skip_metadata(&mut text)?;
            continue;
        }
        let Some((kind, mut name)) = head(&mut text) else {
            text.position = start;
            return Err(match start == first {
                true => text.error("this is not LLVM IR; for C or C++ source, `clang -emit-llvm` writes IR"),
                false => text.expected("a definition or a declaration"),
            });
        };
        let contents = text.position;
        skip_entity(&mut text, &mut name)?;
        outline.entities.push(Entity { kind, name, start, contents, end: text.position });
    }
    outline.entities.sort_by_key(|entity| entity.kind);
    Ok(outline)
}

impl Outline<'_> {
    fn skip_metadata(&mut self, text: &mut Scanner) -> Result<()> {
        let start = *text;
        match text.digits(1) {
            Some((number, length)) => {
                text.advance(length);
                text.expect(b'=')?;
                if number > u32::MAX.into() || self.metadata.get(number as u32).is_some() {
                    return Err(start.error(format_args!("`!{number}` is defined twice")));
                }
                self.metadata.insert(number as u32, text.position as u32);
            }
            None => {
                text.advance(memchr(b'=', text.rest()).map_or(1, |equals| equals + 1));
                if start.rest()[1..]
                    .strip_prefix(b"llvm.module.flags")
                    .is_some_and(|rest| matches!(rest, [b' ' | b'\t' | b'=', ..]))
                {
                    self.flags = Some(text.position);
                }
            }
        }
        // LLVM writes each node on a line of its own.
        let line = &text.rest()[..line_length(text.rest())];
        if matches!(line.last(), Some(b')' | b'}')) && text.peek_at(line.len() + 1) == b'!' {
            text.position += line.len() + 1;
            return Ok(());
        }
        text.eat_word(b"distinct");
        super::metadata::skip_node(text)
    }
}

/// Steps over the start of an entity, if that is what comes next.
fn head<'a>(text: &mut Scanner<'a>) -> Option<(Kind, Option<Name<'a>>)> {
    let sigil = text.peek();
    if !matches!(sigil, b'@' | b'%' | b'$' | b'^') {
        let kind = match text.word() {
            b"define" | b"declare" => Kind::Function,
            b"attributes" => Kind::Attributes,
            b"target" if text.peek_at(6) == b'(' => return None,
            b"target" | b"source_filename" | b"module" => Kind::Property,
            b"uselistorder" | b"uselistorder_bb" => Kind::Ignored,
            _ => return None,
        };
        return Some((kind, None));
    }
    // Not `name`, since making its error takes as long as the file is.
    let starts_name = Scanner { position: text.position + 1, ..*text };
    let name = (!starts_name.word().is_empty() || starts_name.peek() == b'"').then(|| text.name(sigil).ok())??;
    text.eat(b'=').then_some(())?;
    let kind = match sigil {
        b'%' => Kind::Type,
        b'$' => Kind::Comdat,
        b'^' => Kind::Ignored,
        _ => symbol_kind(*text),
    };
    Some((kind, Some(name)))
}

fn symbol_kind(mut text: Scanner) -> Kind {
    loop {
        match text.take_word() {
            b"alias" => return Kind::Alias,
            b"ifunc" => return Kind::Indirect,
            b"" if text.eat(b'(') || text.eat(b')') => {}
            b"global" | b"constant" | b"" => return Kind::Variable,
            _ => {}
        }
    }
}

/// Goes to the start of the next entity. An entity with no name yet takes the first that follows an `@`.
fn skip_entity<'a>(text: &mut Scanner<'a>, name: &mut Option<Name<'a>>) -> Result<()> {
    loop {
        let rest = text.rest();
        let is_mark = |&byte: &u8| matches!(byte, b'\n' | b';' | b'"' | b'{' | b'@');
        text.position += rest.iter().position(is_mark).unwrap_or(rest.len());
        match text.peek() {
            b'@' if name.is_none() => *name = Some(text.name(b'@')?),
            b'@' => {
                text.position += 1;
                continue;
            }
            b'"' => _ = text.string()?,
            b'{' => skip_braces(text)?,
            _ => text.advance(0),
        }
        let is_metadata = |mut text: Scanner| text.eat(b'!') && !text.take_word().is_empty() && text.peek() == b'=';
        if text.rest().is_empty() || head(&mut text.clone()).is_some() || is_metadata(*text) {
            return Ok(());
        }
    }
}

/// This passes over every body, so it looks only at braces and quotes, and then back for the start of a comment.
fn skip_braces(text: &mut Scanner) -> Result<()> {
    let (mut rest, mut depth) = (&text.rest()[1..], 1usize);
    while depth > 0 {
        let Some(found) = memchr3(b'{', b'}', b'"', rest) else { return Err(text.error("this brace is never closed")) };
        let (before, mark, after) = (&rest[..found], rest[found], &rest[found + 1..]);
        rest = after;
        match mark {
            _ if memrchr2(b'\n', b';', before).is_some_and(|last| before[last] == b';') => {
                rest = &after[line_length(after)..]
            }
            b'{' => depth += 1,
            b'}' => depth -= 1,
            _ => rest = memchr(b'"', after).map_or(&[], |end| &after[end + 1..]),
        }
    }
    text.advance(text.rest().len() - rest.len());
    Ok(())
}
