//! The table of a machine whose threads are the lanes of a wave.

use super::opcode_constant;
use crate::mistake::Result;
use crate::model::Model;
use crate::rules::{class_id, reg};
use crate::source::Node;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

const MOVES: &[&str] =
    &["scalar", "scalar_pair", "vector", "scalar_constant", "vector_constant", "first_lane", "put_aside", "take_back"];

const SEQUENCES: &[(&str, &str)] = &[
    ("set_mask", "to, n"),
    ("copy_mask", "to, from"),
    ("and_masks", "to, a, b"),
    ("and_not_masks", "to, a, b"),
    ("or_masks", "to, a, b"),
    ("narrow_active", "before, mask"),
    ("branch_if_idle", "target"),
    ("write_lane", "vector, scalar, lane"),
    ("read_lane", "scalar, vector, lane"),
    ("frame_address", "to, base, offset"),
    ("grow_stack", "amount"),
    ("end", ""),
];

pub fn table(model: &Model) -> Result<TokenStream> {
    let Some(simt) = model.description.get("simt") else { return Ok(quote!(None)) };
    let registers = &model.registers;
    let class = |key| registers.class(&simt.need(key)?.word()?);
    let unit = |key| registers.unit(&simt.need(key)?.word()?).map(reg);
    let texts = |key| simt.words_at(key).map(|words| Vec::from_iter(words.into_iter().map(|word| word.text)));
    let (scalar, mask) = (class("scalar")?, class("mask")?);
    let (scalars, vectors) = (by_width(model, scalar, mask), by_width(model, class("vector")?, mask));
    let (bank, mask, active, no_base) =
        (registers.bank_of(scalar) as u8, class_id(mask), unit("active")?, unit("no_base")?);
    let spare_mask = unit("spare_mask")?;
    let per_lane = Model::mask(&simt.words_at("per_lane")?, &model.traits, "trait")? as u32;
    let (stack, shared) = (simt.need("stack_space")?.int::<u8>()?, simt.need("shared_space")?.int::<u8>()?);
    let private = simt.items("private_spaces")?.iter().map(Node::int).collect::<Result<Vec<u8>>>()?;
    let (intrinsics, info) = (texts("scalar_intrinsics")?, texts("info")?);
    let limits = simt.section("limits")?.into_iter().map(|entry| {
        let (name, number) = (&entry.key.text, entry.value.int::<u32>()?);
        Ok(quote!((#name, #number),))
    });
    let limits = limits.collect::<Result<TokenStream>>()?;
    let moves = MOVES.iter().map(|&key| {
        let name = simt.need("moves")?.need(key)?.word()?;
        let found = model.opcodes.iter().find(|opcode| opcode.name == name.text);
        let opcode = found.ok_or_else(|| name.place.unknown("opcode", &name.text, model.opcode_names()))?;
        let (field, constant) = (format_ident!("{key}"), opcode_constant(opcode));
        Ok(quote!(#field: #constant,))
    });
    let (moves, sequences) = (moves.collect::<Result<TokenStream>>()?, super::sequence_fields(model, SEQUENCES)?);
    Ok(quote!(Some(&Simt {
        scalar_bank: BankId(#bank), scalar_classes: &[#(#scalars),*], vector_classes: &[#(#vectors),*], mask: #mask,
        active: #active, spare_mask: #spare_mask, no_base: #no_base, per_lane: #per_lane, stack_space: #stack, shared_space: #shared,
        private_spaces: &[#(#private),*], scalar_intrinsics: &[#(#intrinsics),*], info: &[#(#info),*],
        limits: &[#limits], moves: Moves { #moves }, sequences: WaveSequences { #sequences }, passes: &PASSES,
    })))
}

/// For each width, the first class in the bank of `word` that has it.
fn by_width(model: &Model, word: usize, mask: usize) -> Vec<TokenStream> {
    let registers = &model.registers;
    let class_for = |width| {
        let suits = |&class: &usize| {
            class != mask
                && registers.bank_of(class) == registers.bank_of(word)
                && registers.classes[class].width == width
        };
        (0..registers.classes.len()).find(suits).map_or(quote!(ClassId::NONE), class_id)
    };
    (0..=16).map(class_for).collect()
}
