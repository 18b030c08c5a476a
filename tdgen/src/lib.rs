//! Turns descriptions into Rust. Call [`build`] from a target's `build.rs`.
//!
//! A description is read into a tree that remembers where each value stood (`source`), checked into a `model` of
//! registers and opcodes, and written out as `tables`, with its `rules` compiled to decision trees.

pub mod expression;
pub mod ir;
pub mod mistake;
pub mod model;
pub mod rules;
pub mod source;

mod tables;

pub use rules::shared::shared_rules_rust;

use mistake::Mistakes;
use proc_macro2::TokenStream;
use rules::outline::Outline;
use source::Sources;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Writes `target.rs` in `OUT_DIR` from the `.toml` files of `folder`, or prints their mistakes.
pub fn build(folder: impl AsRef<Path>) -> ExitCode {
    let folder = folder.as_ref();
    println!("cargo::rerun-if-changed={}", folder.display());
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("target.rs");
    let written = Sources::read_folder(folder)
        .map_err(|error| format!("error: cannot read {}: {error}", folder.display()))
        .and_then(|sources| generate(&sources))
        .and_then(|rust| std::fs::write(&out, rust).map_err(|error| format!("error: {}: {error}", out.display())));
    match written {
        Ok(()) => ExitCode::SUCCESS,
        Err(report) => {
            eprintln!("{report}");
            ExitCode::FAILURE
        }
    }
}

/// The Rust for a description, or a report of all its mistakes.
pub fn generate(sources: &Sources) -> Result<String, String> {
    compile(sources, |description, mistakes| {
        let model = model::Model::new(description, mistakes)?;
        Some(tables::target(&model, mistakes))
    })
}

/// What `look` makes of a description's model and rules, or a report of the mistakes in those.
pub fn inspect<T>(sources: &Sources, look: impl FnOnce(&model::Model, &[Outline]) -> T) -> Result<T, String> {
    read(sources, |description, mistakes| {
        let model = model::Model::new(description, mistakes)?;
        let rules = rules::selector::outlines(&model, mistakes);
        mistakes.is_empty().then(|| look(&model, &rules))
    })
}

fn compile(
    sources: &Sources,
    write: impl FnOnce(&source::Node, &Mistakes) -> Option<TokenStream>,
) -> Result<String, String> {
    read(sources, write).map(render)
}

fn read<T>(sources: &Sources, write: impl FnOnce(&source::Node, &Mistakes) -> Option<T>) -> Result<T, String> {
    let mistakes = Mistakes::default();
    let description = sources.parse(&mistakes);
    let code = if mistakes.is_empty() { write(&description, &mistakes) } else { None };
    code.filter(|_| mistakes.is_empty()).ok_or_else(|| mistakes.report(sources))
}

/// Lays generated code out so that it can be read.
fn render(code: TokenStream) -> String {
    prettyplease::unparse(&syn::parse2(code).expect("the generator writes valid Rust"))
}
