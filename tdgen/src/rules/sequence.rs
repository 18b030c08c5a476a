//! Compiles a list of ways to emit something into a function that tries them in order.

use super::emit::{Emitter, Stage};
use crate::expression::{Language, Val};
use crate::mistake::Mistakes;
use crate::model::{Model, Sequence};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

pub fn function(model: &Model, sequence: &Sequence, mistakes: &Mistakes) -> TokenStream {
    let parameters: Vec<_> = sequence.parameters.iter().map(|name| format_ident!("{name}_")).collect();
    let ways = sequence.ways.iter().filter_map(|way| {
        let mut emitter = Emitter::new(model, &sequence.environment, Stage::Sequence);
        for (name, ident) in sequence.parameters.iter().zip(&parameters) {
            emitter.scope().bind(name, Val::Operand(quote!(#ident), None));
        }
        mistakes.note_variant(way.place, 0, emitter.body(way, None))?;
        Some(emitter.code(quote!(true)))
    });
    let name = sequence.function();
    quote! {
        fn #name(out: &mut Function, operands: &[Operand]) -> bool {
            let &[#(#parameters,)* ..] = operands else { return false };
            let start = out.insts.len();
            #({ #ways })*
            false
        }
    }
}
