//! The tables of each further processor, and the names that a target's own Rust uses.

use super::{conventions, header, object, opcode_constant, opcodes, registers};
use crate::mistake::Mistakes;
use crate::model::Model;
use crate::processors::names;
use crate::rules::{class_id, reg};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

/// A module with the `TARGET` of the processor `name`. It shares the selector and the sequences of the first.
pub fn module(name: &str, model: &Model, first: &Model, mistakes: &Mistakes) -> TokenStream {
    let numbering = |model: &Model| {
        let opcodes = Vec::from_iter(model.opcodes.iter().map(|opcode| (opcode.full_name(), opcode.operands.len())));
        let registers = &model.registers;
        (opcodes, Vec::from_iter(registers.units.keys().chain(registers.classes.keys()).cloned()))
    };
    if numbering(model) != numbering(first) {
        let mistake =
            model.description.place.mistake(format_args!("`{name}` has other opcodes, operands or registers"));
        mistakes.add(mistake.help("an override changes what is there; `needs` leaves an opcode out"));
    }
    let part = |code| mistakes.note(code).unwrap_or_default();
    let (registers, opcodes) = (part(registers::tables(model)), opcodes::tables(model, mistakes));
    let (conventions, frame) = (part(conventions::table(model)), part(conventions::frame(model)));
    let (header, object, name) = (part(header(model)), part(object(model)), format_ident!("{name}"));
    let (functions, timing) = (model.definitions.rust(mistakes), part(super::timing::table(model)));
    quote! {
        mod #name {
            use super::*;

            pub static TARGET: Target = Target {
                #header
                units: UNITS,
                banks: BANKS,
                classes: CLASSES,
                opcodes: &OPCODES,
                conventions: CONVENTIONS,
                frame: FrameShape { #frame },
                object: ObjectFormat { #object },
                timing: #timing,
                ..super::TARGET
            };

            #registers
            #conventions
            #opcodes
            #functions
        }
    }
}

/// `PROCESSORS` and `names`, given the modules of all processors but the first.
pub fn exports(model: &Model, modules: TokenStream) -> TokenStream {
    let processors = names(model.description);
    let Some((first, others)) = processors.split_first() else { return quote!() };
    let idents = others.iter().map(|name| format_ident!("{name}"));
    let constant = |prefix: &str, name: &String, ty: TokenStream, value: TokenStream| {
        let name = format_ident!("{prefix}_{name}");
        quote!(pub const #name: #ty = #value;)
    };
    let opcodes = model.opcodes.iter().map(opcode_constant).map(|name| quote!(pub const #name: Opcode = super::#name;));
    let units = model.registers.units.keys().zip(0..).map(|(name, unit)| constant("REG", name, quote!(Reg), reg(unit)));
    let classes = model.registers.classes.keys().zip(0..);
    let classes = classes.map(|(name, class)| constant("CLASS", name, quote!(ClassId), class_id(class)));
    let features = model.features.iter().zip(0u32..);
    let features = features.map(|(name, bit)| constant("FEATURE", name, quote!(u64), quote!(1 << #bit)));
    let traits =
        model.traits.iter().zip(0u32..).map(|(name, bit)| constant("TRAIT", name, quote!(u32), quote!(1 << #bit)));
    quote! {
        #modules

        /// The target as each processor has it. Opcodes, registers and classes have the same numbers in all.
        pub static PROCESSORS: &[(&str, &Target)] = &[(#first, &TARGET), #((#others, &#idents::TARGET)),*];

        pub mod names {
            use super::*;
            #(#opcodes)*
            #(#units)*
            #(#classes)*
            #(#features)*
            #(#traits)*
        }
    }
}
