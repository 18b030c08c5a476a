//! The tables of units, banks, views and classes.

use super::{optional, reg_list};
use crate::ir::Type;
use crate::mistake::Result;
use crate::model::Model;
use crate::rules::{class_id, reg};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

/// The sequences that a class has if there is a variant for the type that it is `saved_as`.
const OPTIONAL_SEQUENCES: [&str; 8] =
    ["leave", "swap", "store_pair", "load_pair", "push", "pop", "push_pair", "pop_pair"];

pub fn view_constant(model: &Model, view: usize) -> Ident {
    format_ident!("VIEW_{}", model.registers.views.get_index(view).expect("it is a view's number").0)
}

pub fn tables(model: &Model) -> Result<TokenStream> {
    let registers = &model.registers;
    let units = registers.units.iter().map(|(name, unit)| {
        let (bank, encoding, dwarf) = (unit.bank as u8, unit.encoding, unit.dwarf);
        quote!(Unit { name: #name, bank: BankId(#bank), encoding: #encoding, dwarf: #dwarf })
    });
    let encodings = registers.units.values().map(|unit| unit.encoding);
    let banks = registers.banks.iter().map(|(name, &(first, count))| {
        let (first, count) = (reg(first), count as u16);
        quote!(Bank { name: #name, first: #first, count: #count })
    });
    let views = registers.views.values().enumerate().map(|(number, view)| {
        let (constant, names) = (view_constant(model, number), &view.names);
        quote!(static #constant: &[&str] = &[#(#names),*];)
    });
    let classes = (0..registers.classes.len()).map(|number| class(model, number)).collect::<Result<Vec<_>>>()?;
    let holders = registers.classes.values().enumerate().flat_map(|(number, class)| {
        class.holds.iter().map(move |(ty, _)| (ty, class_id(number))).map(|(ty, class)| quote!(#ty => #class,))
    });
    let held = registers.classes.values().map(|class| {
        let (needs, types) =
            (Model::mask(&class.needs, &model.features, "feature")?, class.holds.iter().map(|own| &own.0));
        Ok(quote!(#(#types => features & #needs == #needs,)*))
    });
    let held = held.collect::<Result<TokenStream>>()?;
    Ok(quote! {
        fn is_held(ty: Type, features: u64) -> bool { match ty { #held _ => false } }
        fn class_of(ty: Type) -> ClassId { match ty { #(#holders)* _ => ClassId::NONE } }
        static UNITS: &[Unit] = &[#(#units),*];
        const ENCODINGS: &[u16] = &[#(#encodings),*];
        static BANKS: &[Bank] = &[#(#banks),*];
        #(#views)*
        static CLASSES: &[Class] = &[#(#classes),*];
    })
}

fn sequence_for(model: &Model, name: &str, types: &[Type]) -> Option<TokenStream> {
    let suits = |own: &&crate::model::Sequence| {
        let variables = own.environment.types.values();
        own.name == name && variables.len() >= types.len() && variables.zip(types).all(|(own, ty)| own.contains(ty))
    };
    let function = model.sequences.iter().find(suits)?.function();
    Some(quote!(#function))
}

fn class(model: &Model, number: usize) -> Result<TokenStream> {
    let registers = &model.registers;
    let (name, class) = registers.classes.get_index(number).expect("it is a class's number");
    let ty = class.saved_as;
    let required = |sequence: &str| {
        // With waves, the stages spell copies out themselves, and keep scalars in lanes.
        let spare = model.has_waves().then(|| quote!(|_, _| false));
        sequence_for(model, sequence, &[ty]).or(spare).ok_or_else(|| {
            let mistake = class.place.mistake(format_args!("there is no sequence `{sequence}` for `{ty}`"));
            mistake.help("each class needs `copy`, `store` and `load` for the type that it is `saved_as`")
        })
    };
    let (copy, store, load) = (required("copy")?, required("store")?, required("load")?);
    let others = registers.classes.values().enumerate().filter(|&(other, _)| other != number);
    let copies = others.filter_map(|(other, from)| {
        let is_alike = registers.bank_of(other) == registers.bank_of(number) && from.width == class.width;
        let sequence =
            if is_alike { Some(copy.clone()) } else { sequence_for(model, "transfer", &[ty, from.saved_as]) }?;
        let other = class_id(other);
        Some(quote!((#other, #sequence)))
    });
    let optionals = OPTIONAL_SEQUENCES.map(|name| {
        let (field, sequence) = (format_ident!("{name}"), optional(sequence_for(model, name, &[ty])));
        quote!(#field: #sequence)
    });
    let spills_to = class.spills_to.as_ref().map(|other| registers.class(other)).transpose()?;
    let spills_to = spills_to.map_or(quote!(ClassId::NONE), class_id);
    let zero = class.zero.map_or(quote!(Reg::NONE), reg);
    let (order, own, bank) = (reg_list(&class.order), class_id(number), registers.bank_of(number) as u8);
    let (bytes, holds) = (ty.bits().div_ceil(8).next_power_of_two(), class.holds.iter().map(|(ty, _)| ty));
    let (width, vetoes_joins, alignment) = (class.width, class.vetoes_joins, bytes.min(16));
    let needs = Model::mask(&class.needs, &model.features, "feature")?;
    Ok(quote!(Class {
        needs: #needs,
        name: #name,
        bank: BankId(#bank),
        width: #width,
        members: RegSet::of(#order),
        order: #order,
        bytes: #bytes,
        alignment: #alignment,
        holds: &[#(#holds),*],
        vetoes_joins: #vetoes_joins,
        spills_to: #spills_to,
        zero: #zero,
        copies: &[(#own, #copy), #(#copies),*],
        store: #store,
        load: #load,
        #(#optionals),*
    }))
}
