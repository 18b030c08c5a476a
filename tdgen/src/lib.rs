//! Turns descriptions into Rust. Call it from a `build.rs`.

pub mod ir;

use proc_macro2::TokenStream;

/// Lays generated code out so that it can be read.
fn render(code: TokenStream) -> String {
    prettyplease::unparse(&syn::parse2(code).expect("the generator writes valid Rust"))
}
