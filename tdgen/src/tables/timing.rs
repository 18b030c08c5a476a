//! The counters and the hazards of a machine that does not wait for results by itself.

use super::{opcode_constant, optional};
use crate::mistake::Result;
use crate::model::{Model, OperandKind};
use crate::source::{Entry, Node, Word};
use proc_macro2::TokenStream;
use quote::quote;

const MOST_DISTANCES: usize = 4;

/// A target's `timing`.
pub fn table(model: &Model) -> Result<TokenStream> {
    let Some(timing) = model.description.get("timing") else { return Ok(quote!(None)) };
    let constant = |key| opcode(model, timing, key).map(opcode_constant);
    let (wait, idle, settle, lists) = (constant("wait")?, constant("idle")?, constant("settle")?, lists(model)?);
    Ok(quote!(Some(&Timing { wait: #wait, idle: #idle, settle: #settle, #lists })))
}

/// The fields `counters` and `hazards`.
pub fn lists(model: &Model) -> Result<TokenStream> {
    let timing = model.description.need("timing")?;
    let counter = |operand: &crate::model::Operand| {
        let (OperandKind::Number(ty), table) = (&operand.kind, timing.need("counters")?.need(&operand.name)?) else {
            return Err(operand.place.mistake("each operand of the `wait` is a number"));
        };
        let (in_order, out_of_order) = (traits(model, table, "in_order")?, traits(model, table, "out_of_order")?);
        let (counts_stores, most) = (table.flag("counts_stores")?, ty.range.map_or(u8::MAX, |(_, most)| most as u8));
        Ok(
            quote!(WaitCounter { in_order: #in_order, out_of_order: #out_of_order, counts_stores: #counts_stores, most: #most }),
        )
    };
    let counters = opcode(model, timing, "wait")?.operands.iter().map(counter).collect::<Result<Vec<_>>>()?;
    let mut hazards = Vec::new();
    for entry in timing.section("hazards")? {
        if Model::mask(&entry.value.words_at("needs")?, &model.features, "feature")? & !model.available == 0 {
            hazards.push(hazard(model, entry)?);
        }
    }
    Ok(quote!(counters: &[#(#counters),*], hazards: &[#(#hazards),*]))
}

fn opcode<'a>(model: &'a Model, timing: &Node, key: &str) -> Result<&'a crate::model::Opcode> {
    let name = timing.need(key)?.word()?;
    let found = model.opcodes.iter().find(|opcode| opcode.name == name.text);
    found.ok_or_else(|| name.place.unknown("opcode", &name.text, model.opcode_names()))
}

fn traits(model: &Model, table: &Node, key: &str) -> Result<u32> {
    Ok(Model::mask(&table.words_at(key)?, &model.traits, "trait")? as u32)
}

fn hazard(model: &Model, Entry { key, value }: &Entry) -> Result<TokenStream> {
    let (first, then) = (traits(model, value, "first")?, traits(model, value, "then")?);
    let (name, unless, read_width) = (&key.text, traits(model, value, "unless")?, value.int_or("read_width", 0u8)?);
    let (bank, banks) = (value.need("bank")?.word()?, &model.registers.banks);
    let bank =
        banks.get_index_of(&bank.text).ok_or_else(|| bank.place.unknown("bank", &bank.text, banks.keys()))? as u8;
    let operands = value
        .get("operands")
        .map(|list| list.list()?.iter().try_fold(0u8, |mask, position| Ok(mask | 1u8.unbounded_shl(position.int()?))));
    let (operands, settled_by) =
        (operands.unwrap_or(Ok(u8::MAX))?, value.get("settled_by").map(Node::int::<i64>).transpose()?);
    let kind = |name: &Word| match name.text.as_str() {
        "any" => Ok(0),
        _ => Model::mask(std::slice::from_ref(name), &model.traits, "trait").map(|mask| mask as u32),
    };
    let apart = value.need("apart")?.entries()?.map(|entry| Ok((kind(&entry.key)?, entry.value.int::<u8>()?)));
    let apart = apart.collect::<Result<Vec<_>>>()?;
    if !(1..=MOST_DISTANCES).contains(&apart.len()) || settled_by.is_none() && apart[0].0 != 0 {
        let mistake = key.place.mistake(format_args!("`apart` has 1 to {MOST_DISTANCES} distances"));
        return Err(mistake.help("the first is `any`, unless the hazard has `settled_by`"));
    }
    let overwrites = value.flag("overwrites")?;
    let apart = apart.iter().map(|(kind, distance)| quote!((#kind, #distance)));
    let settled_by = optional(settled_by.map(|number| quote!(#number)));
    Ok(quote!(Hazard {
        name: #name, first: #first, then: #then, unless: #unless, bank: #bank, read_width: #read_width,
        overwrites: #overwrites, operands: #operands, apart: &[#(#apart),*], settled_by: #settled_by,
    }))
}
