//! The parts of an encoding: little-endian words, written one after another, some only under a condition.

use crate::expression::{Expr, Kind, signature};
use crate::mistake::Result;
use crate::source::{Data, Entry, Node, Word};

/// Named parts may nest this deep; deeper, one must be defined by itself.
const MAX_DEPTH: usize = 16;

#[derive(Clone, Debug)]
pub struct Part {
    /// From the highest bit down.
    pub fields: Vec<Field>,
    pub when: Option<Expr>,
}

/// `width` bits of a value, from its bit `first` up.
#[derive(Clone, Debug)]
pub struct Field {
    pub value: Expr,
    pub first: u32,
    pub width: u32,
    /// It is all of the value, which must then fit.
    pub is_whole: bool,
}

impl Part {
    pub fn bytes(&self) -> usize {
        self.fields.iter().map(|field| field.width as usize).sum::<usize>() / 8
    }

    fn limit(&mut self, condition: &Expr) {
        let both = |own: Expr| Kind::Binary("&&".into(), condition.clone().into(), own.into());
        self.when = Some(self.when.take().map_or(condition.clone(), |own| Expr { place: own.place, kind: both(own) }));
    }
}

/// Reads one part, or a list of them. Of the `named` lists that share a name, the first counts.
pub fn read_parts(bits: &Node, named: &[&Entry]) -> Result<Vec<Part>> {
    read_list(bits, named, 0)
}

fn read_list(bits: &Node, named: &[&Entry], depth: usize) -> Result<Vec<Part>> {
    if depth > MAX_DEPTH {
        return Err(bits.place.mistake("these parts are defined by themselves"));
    }
    let items = if let Data::List(items) = &bits.data { &items[..] } else { std::slice::from_ref(bits) };
    let mut all = Vec::new();
    for item in items {
        let word = item.word()?;
        let (own, when) = split_condition(&word)?;
        let is_call = own.text.starts_with(char::is_alphabetic) && own.text.ends_with(')');
        let mut parts =
            if is_call { called(&own, named, depth)? } else { vec![Part { fields: read_fields(&own)?, when: None }] };
        when.iter().for_each(|when| parts.iter_mut().for_each(|part| part.limit(when)));
        all.append(&mut parts);
    }
    Ok(all)
}

/// The words of `text`, where white space in parentheses parts none.
fn outer_words(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let parts = move |letter: char| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        depth == 0 && letter.is_whitespace()
    };
    text.split(parts).filter(|word| !word.is_empty())
}

fn split_condition(word: &Word) -> Result<(Word, Option<Expr>)> {
    let Some(keyword) = outer_words(&word.text).find(|own| *own == "if") else { return Ok((word.clone(), None)) };
    let (own, rest) = word.text.split_at(keyword.as_ptr().addr() - word.text.as_ptr().addr());
    Ok((word.part(own.trim_end()), Some(Expr::parse(&word.part(&rest[keyword.len()..]))?)))
}

/// The parts that `name(arguments)` stands for.
fn called(word: &Word, named: &[&Entry], depth: usize) -> Result<Vec<Part>> {
    let Kind::Call(call) = Expr::parse(word)?.kind else { return Err(word.place.mistake("expected `name(..)`")) };
    let signatures = named.iter().map(|entry| signature(&entry.key)).collect::<Result<Vec<_>>>()?;
    let unknown = || word.place.unknown("list of parts", &call.name, signatures.iter().map(|(name, _)| name));
    let index = signatures.iter().position(|(name, _)| *name == call.name).ok_or_else(unknown)?;
    let parameters = &signatures[index].1;
    let arguments = call.takes(parameters.len())?;
    let argument = |name: &str| parameters.iter().position(|own| own == name).map(|index| arguments[index].clone());
    let mut parts = read_list(&named[index].value, named, depth + 1)?;
    for part in &mut parts {
        let values = part.fields.iter_mut().map(|field| &mut field.value).chain(&mut part.when);
        values.for_each(|value| *value = value.substitute(&argument));
    }
    Ok(parts)
}

/// Reads `0110`, `value` (one bit), `value:width` and `value[high:low]`. A value is a name, or is in parentheses.
fn read_field(word: &Word) -> Result<Field> {
    let text = word.text.as_str();
    if let Ok(literal) = i64::from_str_radix(text, 2) {
        let value = Expr { kind: Kind::Int(literal), place: word.place };
        return Ok(Field { value, first: 0, width: text.len() as u32, is_whole: true });
    }
    let end = text.rfind(')').map(|last| last + 1).or_else(|| text.find([':', '['])).unwrap_or(text.len());
    let (value, size) = text.split_at(end);
    let number = |text: &str| text.parse::<u32>().ok().filter(|&number| number <= 64);
    let extent = || match size.strip_prefix('[') {
        Some(range) => {
            let (high, low) = range.strip_suffix(']')?.split_once(':')?;
            Some((number(low)?, (number(high)? + 1).checked_sub(number(low)?)?, false))
        }
        None if size.is_empty() => Some((0, 1, true)),
        None => Some((0, number(size.strip_prefix(':')?)?, true)),
    };
    let malformed = || word.place.mistake("expected bits, `name`, `name:width` or `name[high:low]`");
    let (first, width, is_whole) = extent().filter(|&(_, width, _)| width > 0).ok_or_else(malformed)?;
    let value = if value.starts_with('(') { Expr::parse(&word.part(value))? } else { Expr::name(value, word.place) };
    Ok(Field { value, first, width, is_whole })
}

pub fn read_fields(bits: &Word) -> Result<Vec<Field>> {
    let fields = outer_words(&bits.text).map(|word| read_field(&bits.part(word))).collect::<Result<Vec<_>>>()?;
    match fields.iter().map(|field| field.width).sum::<u32>() {
        total if total % 8 == 0 && (8..=64).contains(&total) => Ok(fields),
        total => Err(bits
            .place
            .mistake(format_args!("these fields have {total} bits"))
            .help("an instruction, or a part of one, has 1 to 8 whole bytes")),
    }
}
