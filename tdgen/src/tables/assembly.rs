//! What the `[assembly]` table says for inline assembly.

use super::registers::view_constant;
use crate::mistake::Result;
use crate::model::{Model, expand};
use crate::rules::class_id;
use crate::source::{Data, Entry, Node};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

pub fn syntax(model: &Model) -> Result<TokenStream> {
    let Some(table) = model.description.get("assembly") else { return Ok(quote!(AssemblySyntax::NONE)) };
    let rows = |key, value: &dyn Fn(&Entry) -> Result<TokenStream>| {
        let row = |entry: &&Entry| {
            value(entry).map(|value| (&entry.key.text, value)).map(|(key, value)| quote!((#key, #value),))
        };
        table.section(key)?.iter().map(row).collect::<Result<TokenStream>>()
    };
    let aliases = rows("aliases", &alias)?;
    let synonyms = table.section("synonyms")?.into_iter().map(synonyms).collect::<Result<TokenStream>>()?;
    let constraints = rows("constraints", &|entry| match &entry.value.words()?[..] {
        [word] if word.text == "memory" => Ok(quote!(Constraint::Memory)),
        [word] if word.text == "constant" => Ok(quote!(Constraint::Constant)),
        classes => {
            let classes =
                classes.iter().map(|class| model.registers.class(class).map(class_id)).collect::<Result<Vec<_>>>()?;
            Ok(quote!(Constraint::Register(&[#(#classes),*])))
        }
    })?;
    let modifiers = rows("modifiers", &|entry| {
        let names = view_constant(model, model.registers.view(&entry.value.word()?)?);
        Ok(quote!(#names))
    })?;
    let memory = table.need("memory")?.word()?;
    let (before, after) =
        memory.text.split_once("{}").ok_or_else(|| memory.place.mistake("expected `{}` for the register"))?;
    let mut typed = TokenStream::new();
    for Entry { key, value } in if table.flag("by_type")? { table.section("modifiers")? } else { Vec::new() } {
        let (letter, view) = (&key.text, model.registers.view(&value.word()?)?);
        let held = model.registers.classes.values().flat_map(|class| &class.holds);
        typed.extend(held.filter(|own| own.1 == view).map(|(ty, _)| quote!((#ty, #letter),)));
    }
    let (constant, flag_output) = (table.text_or("constant", "")?, table.text_or("flag_output", "")?);
    let dialects = table.words_at("dialects")?.into_iter().map(|word| word.text);
    let spellings = table.word_at("spellings")?.map(|name| name.as_name().map(|name| format_ident!("{name}")));
    let spellings = super::optional(spellings.transpose()?.map(|name| quote!(#name)));
    Ok(quote!(AssemblySyntax {
        constant: #constant,
        typed: &[#typed],
        flag_output: #flag_output,
        dialects: &[#(#dialects),*],
        spellings: #spellings,
        aliases: &[#aliases],
        synonyms: &[#synonyms],
        constraints: &[#constraints],
        modifiers: &[#modifiers],
        memory: (#before, #after),
    }))
}

/// Both sides may be lists, with ranges.
fn synonyms(Entry { key, value }: &Entry) -> Result<TokenStream> {
    let (others, names) = (expand(&Node { data: Data::Text(key.text.clone()), place: key.place })?, expand(value)?);
    if others.len() != names.len() {
        return Err(value.place.mistake(format_args!("{} names for {} synonyms", names.len(), others.len())));
    }
    let (others, names) = (others.iter().map(|word| &word.text), names.iter().map(|word| &word.text));
    Ok(quote!(#((#others, #names),)*))
}

/// One form, or a list of them, that uses only the operands of its key.
fn alias(Entry { key, value }: &Entry) -> Result<TokenStream> {
    let forms = value.word().map_or_else(|_| value.words(), |form| Ok(vec![form]))?;
    fn operands(form: &str) -> impl Iterator<Item = &str> + Clone {
        form.split('{').skip(1).filter_map(|piece| Some(piece.split_once('}')?.0))
    }
    for form in &forms {
        if let Some(name) = operands(&form.text).find(|&name| !operands(&key.text).any(|own| own == name)) {
            return Err(form.part(name).place.unknown("operand", name, operands(&key.text)));
        }
    }
    let forms = forms.iter().map(|form| &form.text);
    Ok(quote!(&[#(#forms),*]))
}
