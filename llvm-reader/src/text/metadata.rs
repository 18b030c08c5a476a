//! Metadata, which is stepped over unless it is asked for.

use super::names::NumberMap;
use super::scanner::Scanner;
use backend_core::Result;
use std::borrow::Cow;

/// Steps over a node that is written out: `!{...}` or `!Name(...)`.
pub fn skip_node(text: &mut Scanner) -> Result<()> {
    text.expect(b'!')?;
    text.take_word();
    if !matches!(text.peek(), b'{' | b'(') {
        return Err(text.expected("a metadata node"));
    }
    text.skip_brackets().map(drop)
}

/// Steps over a node or its number, and returns where the node is written out.
#[inline]
pub fn node(text: &mut Scanner, definitions: &NumberMap) -> Result<usize> {
    let Some((number, length)) = text.digits(1).filter(|_| text.peek() == b'!') else {
        let position = text.position;
        return skip_node(text).map(|()| position);
    };
    let Some(position) = u32::try_from(number).ok().and_then(|number| definitions.get(number)) else {
        return Err(text.error(format_args!("`!{number}` is never defined")));
    };
    text.advance(length);
    Ok(position as usize)
}

/// Steps over `!kind node`, and returns the kind and where the node is.
#[inline]
pub fn attachment<'a>(text: &mut Scanner<'a>, definitions: &NumberMap) -> Result<(&'a [u8], usize)> {
    text.expect(b'!')?;
    Ok((text.take_word(), node(text, definitions)?))
}

enum Member<'a> {
    String(Cow<'a, [u8]>),
    Number(u64),
    Node(usize),
    Other,
}

/// The members of the node at `position`; none unless it is a tuple.
fn tuple<'a>(bytes: &'a [u8], position: usize, definitions: &NumberMap) -> Result<Vec<Member<'a>>> {
    let (mut text, mut members) = (Scanner::at(bytes, position), Vec::new());
    text.eat_word(b"distinct");
    if !(text.eat(b'!') && text.eat(b'{')) || text.eat(b'}') {
        return Ok(members);
    }
    loop {
        members.push(match (text.peek(), text.peek_at(1), text.digits(1)) {
            (b'!', b'"', _) => Member::String(text.expect(b'!').and_then(|()| text.string())?),
            (b'!', ..) => Member::Node(node(&mut text, definitions)?),
            (b'i', _, Some((bits @ 1..=64, length))) => {
                text.advance(length);
                let number = text.keyword(|word| match word {
                    b"true" | b"false" => Some((word == b"true").into()),
                    _ => str::from_utf8(word).ok()?.parse::<i128>().ok(),
                });
                number.map_or(Member::Other, |number| Member::Number(number as u64 & u64::MAX >> (64 - bits)))
            }
            _ => Member::Other,
        });
        text.skip_item()?;
        if !text.eat(b',') {
            return text.expect(b'}').map(|()| members);
        }
    }
}

/// None unless the node holds `branch_weights`.
pub fn weights(bytes: &[u8], position: usize, definitions: &NumberMap) -> Result<Vec<u32>> {
    let members = tuple(bytes, position, definitions)?;
    let is_weights = matches!(members.first(), Some(Member::String(name)) if **name == *b"branch_weights");
    let numbers =
        members.iter().filter_map(|member| if let Member::Number(number) = member { Some(*number) } else { None });
    Ok(numbers.filter(|_| is_weights).map(|weight| weight.min(u32::MAX.into()) as u32).collect())
}

/// The strings and numbers of a tuple. Any other member is empty.
pub fn texts(bytes: &[u8], position: usize, definitions: &NumberMap) -> Result<Vec<String>> {
    let text = |member| match member {
        Member::String(string) => String::from_utf8_lossy(&string).into_owned(),
        Member::Number(number) => number.to_string(),
        _ => String::new(),
    };
    Ok(tuple(bytes, position, definitions)?.into_iter().map(text).collect())
}

pub fn module_flags(bytes: &[u8], position: usize, definitions: &NumberMap) -> Result<Vec<(String, String)>> {
    let (mut flags, text) = (Vec::new(), |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned());
    for member in tuple(bytes, position, definitions)? {
        let Member::Node(position) = member else { continue };
        match &tuple(bytes, position, definitions)?[..] {
            [_, Member::String(key), Member::String(value)] => flags.push((text(key), text(value))),
            [_, Member::String(key), Member::Number(value)] => flags.push((text(key), value.to_string())),
            _ => {}
        }
    }
    Ok(flags)
}
