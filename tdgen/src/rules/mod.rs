//! Rules: patterns over the IR, what they emit, and the decision trees that choose between them.

pub mod outline;
pub mod selector;
pub mod sequence;
pub mod shared;

mod emit;
mod matcher;
mod pattern;
mod tree;

pub use emit::{class_id, reg};
pub use pattern::{Expander, Pattern, Shape};

use proc_macro2::{TokenStream, TokenTree};

/// Whether `code` has an identifier that `is_wanted` accepts.
fn mentions(code: &TokenStream, is_wanted: &impl Fn(&str) -> bool) -> bool {
    code.clone().into_iter().any(|token| match token {
        TokenTree::Ident(ident) => is_wanted(&ident.to_string()),
        TokenTree::Group(group) => mentions(&group.stream(), is_wanted),
        _ => false,
    })
}
