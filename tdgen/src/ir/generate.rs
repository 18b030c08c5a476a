//! Writes the `Op` enum, its table and the builder's methods.

use super::{Effect, Immediate, OPERATIONS, Operation, Slot};
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};
use std::fmt::Debug;

/// The Rust that `backend-core` includes for the IR's operations.
pub fn operations_rust() -> String {
    let variants: Vec<_> = OPERATIONS.values().map(Operation::variant).collect();
    let docs = OPERATIONS.values().map(|operation| format!(" {}", operation.means));
    let count = Literal::usize_unsuffixed(variants.len());
    let rows = OPERATIONS.values().map(info);
    let effects = OPERATIONS.values().map(|operation| variant_of("Effect", operation.effect));
    let arities = OPERATIONS.values().map(|operation| Literal::usize_unsuffixed(operation.operands.len()));
    let methods = OPERATIONS.values().filter_map(builder_method);
    let intrinsics = OPERATIONS.values().flat_map(|operation| {
        let variant = operation.variant();
        operation.llvm.iter().map(move |name| quote!((#name, Op::#variant)))
    });
    crate::render(quote! {
        /// What an instruction does.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Op { #(#[doc = #docs] #variants),* }

        impl Op {
            pub const ALL: [Op; #count] = [#(Op::#variants),*];
            /// The LLVM intrinsics (without `llvm.` and type suffixes) that are exactly one operation.
            pub const INTRINSICS: &[(&str, Op)] = &[#(#intrinsics),*];
        }

        static INFO: [OpInfo; #count] = [#(#rows),*];
        static EFFECTS: [Effect; #count] = [#(#effects),*];
        static ARITIES: [u8; #count] = [#(#arities),*];

        /// A method per operation, for whatever can take an instruction.
        pub trait Build {
            /// Adds `inst` after what was built last.
            fn build(&mut self, inst: Inst) -> Value;
            /// The type of a value that was built.
            fn type_of(&self, value: Value) -> Type;
            #(#methods)*
        }
    })
}

fn variant_of(kind: &str, value: impl Debug) -> TokenStream {
    let (kind, variant) = (format_ident!("{kind}"), format_ident!("{}", format!("{value:?}")));
    quote!(#kind::#variant)
}

fn optional(kind: &str, value: Option<impl Debug>) -> TokenStream {
    value.map(|value| variant_of(kind, value)).map_or(quote!(None), |value| quote!(Some(#value)))
}

fn info(operation: &Operation) -> TokenStream {
    let Operation { name, commutes, traps, .. } = operation;
    let operands = operation.operands.iter().map(|(_, slot)| variant_of("TypeSlot", slot));
    let result = optional("TypeSlot", operation.result);
    let (t, u) = (optional("TypeRange", operation.t), optional("TypeRange", operation.u));
    let changes = optional("Change", operation.changes);
    let has_number = matches!(operation.immediate, Some(Immediate::Number(_)));
    let has_access = operation.immediate == Some(Immediate::Access);
    quote!(OpInfo {
        name: #name, operands: &[#(#operands),*], result: #result, t: #t, u: #u, changes: #changes,
        has_number: #has_number, has_access: #has_access, commutes: #commutes, traps: #traps,
    })
}

fn builder_method(operation: &Operation) -> Option<TokenStream> {
    if operation.has_table || matches!(operation.effect, Effect::Constant | Effect::Defined | Effect::Ends) {
        return None;
    }
    let names: Vec<_> = operation.operands.iter().map(|(name, _)| format_ident!("{name}")).collect();
    let t = operation.operand_of(Slot::T).map(|index| &names[index]).map(|name| quote!(self.type_of(#name)));
    let (type_parameter, ty) = match (operation.result, t) {
        (None, _) => (None, quote!(Type::VOID)),
        (Some(Slot::T), Some(t)) => (None, t),
        (Some(Slot::Bool), Some(t)) => (None, quote!(#t.with_lane(Type::I1))),
        (Some(Slot::Lane), Some(t)) => (None, quote!(#t.lane())),
        _ => (Some(quote!(ty: Type,)), quote!(ty)),
    };
    let (immediate_parameter, immediate) = match &operation.immediate {
        None => (None, None),
        Some(Immediate::Access) => (Some(quote!(how: Access,)), Some(quote!(.with_imm(how.into())))),
        Some(Immediate::Number(name)) => {
            let name = format_ident!("{name}");
            (Some(quote!(#name: impl Into<u32>,)), Some(quote!(.with_imm(#name.into()))))
        }
    };
    let (method, variant, doc) = (format_ident!("{}", operation.name), operation.variant(), &operation.means);
    Some(quote! {
        #[doc = #doc]
        #[inline]
        fn #method(&mut self, #type_parameter #immediate_parameter #(#names: Value),*) -> Value {
            let inst = Inst::new(Op::#variant, #ty, [#(#names),*])#immediate;
            self.build(inst)
        }
    })
}
