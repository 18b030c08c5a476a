//! Writes a checked description as the `Target` that `backend-core` reads.

mod assembly;
mod conventions;
mod encoders;
mod layouts;
mod opcodes;
mod processors;
mod registers;
mod simt;
pub mod timing;

pub use encoders::operand_scope;
pub use opcodes::opcode_constant;
pub use processors::module as processor;

use crate::ir::Type;
use crate::mistake::{Mistakes, Result};
use crate::model::Model;
use crate::rules::{selector::Rules, sequence};
use crate::source::{Entry, Node};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use std::collections::BTreeSet;

/// The sequences that every target must give, and how many operands each takes.
const REQUIRED_SEQUENCES: &[(&str, &str)] = &[
    ("add_offset", "to, base, offset"),
    ("add_registers", "to, base, index"),
    ("constant", "to, n"),
    ("align_down", "to, from, alignment"),
    ("jump", "target"),
    ("call", "callee"),
    ("tail_call", "callee"),
    ("ret", ""),
    ("nop", ""),
];

/// `others` are the modules of its further processors.
pub fn target(model: &Model, rules: &Rules, others: TokenStream, mistakes: &Mistakes) -> TokenStream {
    let (selector, exports) = (rules.selector(model), processors::exports(model, others));
    let public = (!exports.is_empty()).then(|| {
        quote!(
            pub use generated::{PROCESSORS, names};
        )
    });
    let target = with_selector(model, quote!(#selector #exports), rules.types.clone(), mistakes);
    quote!(#public #target)
}

/// Finds the same mistakes in less time.
pub fn without_selector(model: &Model, mistakes: &Mistakes) {
    with_selector(model, quote!(), BTreeSet::new(), mistakes);
}

fn with_selector(model: &Model, selector: TokenStream, mut types: BTreeSet<Type>, mistakes: &Mistakes) -> TokenStream {
    let part = |code| mistakes.note(code).unwrap_or_default();
    let functions = model.definitions.rust(mistakes);
    types.extend(model.registers.held_types());
    let types = types.iter().map(|ty| (ty, ty.constant())).map(|(name, ty)| quote!(const #name: Type = #ty;));
    let sequences = model.sequences.iter().map(|own| sequence::function(model, own, mistakes));
    let (registers, opcodes) = (part(registers::tables(model)), opcodes::tables(model, mistakes));
    let (conventions, frame) = (part(conventions::table(model)), part(conventions::frame(model)));
    let timing = part(timing::table(model));
    let assembly = part(assembly::syntax(model));
    let (header, object, required) = (part(header(model)), part(object(model)), part(required_sequences(model)));
    quote! {
        pub use generated::TARGET;

        #[allow(unused, irrefutable_let_patterns, non_snake_case, non_upper_case_globals, clippy::all)]
        mod generated {
            // A crate that depends only on tdc has `use tdc::backend_core`.
            use super::*;
            use backend_core::ir::{Op, Type, Value};
            use backend_core::machine::{Function, Kind, Operand, VReg};
            use backend_core::select::{Selector, View};
            use backend_core::target::*;

            pub static TARGET: Target = Target {
                #header
                units: UNITS,
                banks: BANKS,
                classes: CLASSES,
                opcodes: &OPCODES,
                conventions: CONVENTIONS,
                frame: FrameShape { #frame },
                sequences: Sequences { #required },
                timing: #timing,
                object: ObjectFormat { #object },
                selection: Selection { select, is_native, is_free, intrinsics: INTRINSICS, class_of, is_held },
                assembly: #assembly,
            };

            #(#types)*
            #registers
            #conventions
            #opcodes
            #(#sequences)*
            #selector
            #functions
        }
    }
}

fn header(model: &Model) -> Result<TokenStream> {
    let target = model.description.need("target")?;
    let name = target.need("name")?.word()?;
    let name = name.as_name()?;
    let architectures = target.need("architectures")?.words()?.into_iter().map(|word| word.text);
    let default_features = Model::mask(&target.words_at("default_features")?, &model.features, "feature")?;
    let implied = implied_features(model, target)?;
    let (unaligned_access, splits_branches) = (target.flag("unaligned_access")?, target.flag("splits_branches")?);
    let refused_switches = target.words_at("refused_switches")?.into_iter().map(|word| word.text);
    let (pointer_bits, features) = (model.pointer.lane_bits, &model.features);
    let pointer_class = model.registers.need_holder(model.pointer, target.need("pointer_bits")?.place)?.0 as u8;
    let usual_layout = format!("p:{pointer_bits}:{pointer_bits}-i64:64-i128:128");
    let data_layout = target.word_at("data_layout")?.map_or(usual_layout, |word| word.text);
    let simt = simt::table(model)?;
    let processors = if model.description.get("processors").is_some() { quote!(PROCESSORS) } else { quote!(&[]) };
    Ok(quote! {
        simt: #simt, processors: || #processors,
        name: #name, architectures: &[#(#architectures),*],
        pointer_bits: #pointer_bits,
        data_layout: #data_layout,
        unaligned_access: #unaligned_access,
        splits_branches: #splits_branches,
        refused_switches: &[#(#refused_switches),*],
        pointer_class: ClassId(#pointer_class),
        features: &[#(#features),*],
        default_features: #default_features,
        implied_features: &[#(#implied),*],
    })
}

/// For each feature, itself and all that it implies, however indirectly.
fn implied_features(model: &Model, target: &Node) -> Result<Vec<u64>> {
    let mut implied = Vec::from_iter((0..model.features.len()).map(|bit| 1u64 << bit));
    for Entry { key, value } in target.section("implies")? {
        let feature = Model::mask(std::slice::from_ref(key), &model.features, "feature")?.trailing_zeros();
        implied[feature as usize] |= Model::mask(&value.words()?, &model.features, "feature")?;
    }
    for bit in 0..implied.len() {
        let further = implied[bit];
        implied.iter_mut().filter(|own| **own >> bit & 1 != 0).for_each(|own| *own |= further);
    }
    Ok(implied)
}

fn object(model: &Model) -> Result<TokenStream> {
    let object = model.description.need("object")?;
    let by_size = |key| -> Result<Vec<u32>> {
        let table = object.need(key)?;
        ["8", "16", "32", "64"].iter().map(|bits| table.int_or(bits, 0)).collect()
    };
    let (absolute, relative) = (by_size("absolute")?, by_size("relative")?);
    let (machine, flags) = (object.need("elf_machine")?.int::<u16>()?, object.int_or("elf_flags", 0u32)?);
    let function_alignment = power_of_two(object.need("function_alignment")?)?;
    let instruction_alignment = power_of_two(object.need("instruction_alignment")?)?;
    let mapping_symbols = match &object.words_at("mapping_symbols")?[..] {
        [] => quote!(None),
        [code, data] => {
            let (code, data) = (&code.text, &data.text);
            quote!(Some((#code, #data)))
        }
        [other, ..] => return Err(other.place.mistake("expected two names: for code, and for data")),
    };
    let (explicit_addends, comment) = (!object.flag("addends_in_place")?, object.text_or("comment", "#")?);
    let reserved = object.words_at("reserved_words")?.into_iter().map(|word| word.text);
    let header = object.words_at("assembly_header")?.into_iter().map(|line| line.text);
    let (attributes, abi) =
        (optional(object.get("attributes").map(attributes).transpose()?), object.text_or("abi", "")?);
    let (bare_names, long_instruction) = (object.flag("bare_names")?, object.int_or("long_instruction", 0u32)?);
    let foreign_systems = object.words_at("foreign_systems")?.into_iter().map(|word| word.text);
    Ok(quote! {
        attributes: #attributes,
        abi: #abi,
        bare_names: #bare_names,
        long_instruction: #long_instruction,
        foreign_systems: &[#(#foreign_systems),*],
        elf_machine: #machine,
        elf_flags: #flags,
        explicit_addends: #explicit_addends,
        function_alignment: #function_alignment,
        instruction_alignment: #instruction_alignment,
        absolute: [#(#absolute),*],
        relative: [#(#relative),*],
        mapping_symbols: #mapping_symbols,
        comment: #comment,
        assembly_header: &[#(#header),*],
        reserved_words: &[#(#reserved),*],
    })
}

/// The name and contents of a section of build attributes: one vendor's tags, for the whole file.
fn attributes(table: &Node) -> Result<TokenStream> {
    let small = |number: &Node| number.int::<i8>().and_then(|_| number.int::<u8>());
    let mut tags = Vec::new();
    for Entry { key, value } in table.section("tags")? {
        let tag = key.text.parse::<u8>().ok().filter(u8::is_ascii);
        tags.push(tag.ok_or_else(|| key.place.mistake("a tag is a number below 128"))?);
        match value.word() {
            Ok(word) => tags.extend(word.text.bytes().chain([0])),
            Err(_) => tags.push(small(value)?),
        }
    }
    let (section, vendor) = (table.need("section")?.word()?.text, table.need("vendor")?.word()?.text);
    let length = |bytes: usize| (bytes as u32).to_le_bytes();
    let of_file = [&[1][..], &length(5 + tags.len()), &tags].concat();
    let bytes = [&b"A"[..], &length(5 + vendor.len() + of_file.len()), vendor.as_bytes(), &[0], &of_file].concat();
    Ok(quote!((#section, &[#(#bytes),*])))
}

fn power_of_two(node: &Node) -> Result<u32> {
    Some(node.int::<u32>()?)
        .filter(|n| n.is_power_of_two())
        .ok_or_else(|| node.place.mistake("expected a power of two"))
}

fn sequence_fields(model: &Model, wanted: &[(&str, &str)]) -> Result<TokenStream> {
    let field = |&(name, parameters): &(&str, &str)| {
        let count = parameters.split_terminator(',').count();
        let is_it = |own: &&crate::model::Sequence| own.name == name && own.parameters.len() == count;
        let place = model.description.need("sequences")?.place;
        let missing = || place.mistake(format_args!("the sequence `{name}({parameters})` is missing"));
        let (name, function) =
            (format_ident!("{name}"), model.sequences.iter().find(is_it).ok_or_else(missing)?.function());
        Ok(quote!(#name: #function,))
    };
    wanted.iter().map(field).collect()
}

fn required_sequences(model: &Model) -> Result<TokenStream> {
    let far_jump = model.sequences.iter().find(|own| own.name == "far_jump").map(|own| own.function());
    let far_jump = optional(far_jump.map(|function| quote!(#function)));
    let fields = sequence_fields(model, REQUIRED_SEQUENCES)?;
    Ok(quote!(#fields far_jump: #far_jump,))
}

fn optional(code: Option<TokenStream>) -> TokenStream {
    code.map_or(quote!(None), |code| quote!(Some(#code)))
}

fn reg_list(units: &[usize]) -> TokenStream {
    let units = units.iter().map(|&unit| crate::rules::reg(unit));
    quote!(&[#(#units),*])
}
