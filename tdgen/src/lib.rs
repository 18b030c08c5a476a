//! Turns descriptions into Rust. Call [`build`] from a target's `build.rs`.
//!
//! A description is read into a tree that remembers where each value stood (`source`), checked into a `model` of
//! registers and opcodes, and written out as `tables`, with its `rules` compiled to decision trees.

pub mod coverage;
pub mod expression;
pub mod ir;
pub mod keys;
pub mod manual;
pub mod mistake;
pub mod model;
pub mod processors;
pub mod rules;
pub mod source;

mod consistency;
mod simulator;
mod tables;

pub use rules::shared::shared_rules_rust;

use mistake::Mistakes;
use model::Model;
use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use rules::outline::Outline;
use rules::selector::Rules;
use source::Sources;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// The environment variable that asks for generated code to be laid out.
const READABLE: &str = "TDGEN_READABLE";

/// Writes `target.rs` in `OUT_DIR` from the `.toml` files of `folder`, or prints their mistakes.
pub fn build(folder: impl AsRef<Path>) -> ExitCode {
    write_out(folder.as_ref(), "target.rs", generate)
}

/// Writes `simulator.rs` instead: the tables from which a simulator decodes and runs the target's code.
pub fn build_simulator(folder: impl AsRef<Path>) -> ExitCode {
    write_out(folder.as_ref(), "simulator.rs", |sources| {
        let write = |description: &source::Node, mistakes: &Mistakes| {
            let mut writer = mistakes.note(simulator::Writer::new(&Model::new(description, mistakes)?, mistakes))?;
            for (number, name) in processors::names(description).iter().enumerate() {
                let description = sources.for_processor(number).parse(mistakes);
                mistakes.note(writer.add_processor(name, &Model::new(&description, mistakes)?, mistakes));
            }
            Some(writer.finish())
        };
        read(sources, write).map(render)
    })
}

fn write_out(folder: &Path, name: &str, generate: impl FnOnce(&Sources) -> Result<String, String>) -> ExitCode {
    println!("cargo::rerun-if-changed={}", folder.display());
    println!("cargo::rerun-if-env-changed={READABLE}");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join(name);
    let written = Sources::read_folder(folder)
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
    let write = |model: &Model, rules: &Rules, mistakes: &Mistakes| {
        Some(tables::target(model, rules, other_processors(sources, model, mistakes), mistakes))
    };
    examine(sources, write).map(render)
}

fn other_processors(sources: &Sources, first: &Model, mistakes: &Mistakes) -> TokenStream {
    let module = |(number, name): (usize, &String)| {
        let description = sources.for_processor(number).parse(mistakes);
        keys::check(&description, mistakes);
        Some(tables::processor(name, &Model::new(&description, mistakes)?, first, mistakes))
    };
    processors::names(first.description).iter().enumerate().skip(1).filter_map(module).collect()
}

/// What `look` makes of a description's model and rules, or a report of all its mistakes.
pub fn check<T>(sources: &Sources, look: impl FnOnce(&Model, &[Outline]) -> T) -> Result<T, String> {
    examine(sources, |model, rules, mistakes| {
        tables::without_selector(model, mistakes);
        other_processors(sources, model, mistakes);
        mistakes.is_empty().then(|| look(model, &rules.outlines))
    })
}

/// What `look` makes of the model alone. Processors share the rules of the first, but each has a model of its own.
pub fn with_model<T>(sources: &Sources, look: impl FnOnce(&Model) -> T) -> Result<T, String> {
    let mistakes = Mistakes::default();
    let description = sources.parse(&mistakes);
    Model::new(&description, &mistakes).map(|model| look(&model)).ok_or_else(|| mistakes.report(sources))
}

/// A description's manual, or a report of all its mistakes.
pub fn manual(sources: &Sources) -> Result<manual::Manual, String> {
    check(sources, |model, rules| manual::Manual::new(sources, model, rules))?
        .map_err(|mistake| mistake.render(sources))
}

fn examine<T>(sources: &Sources, then: impl FnOnce(&Model, &Rules, &Mistakes) -> Option<T>) -> Result<T, String> {
    read(sources, |description, mistakes| {
        keys::check(description, mistakes);
        // An unknown key need not keep the rules from being checked, so the model counts its own mistakes.
        let of_model = Mistakes::default();
        let model = Model::new(description, &of_model);
        mistakes.extend(of_model);
        let model = model?;
        let rules = Rules::gather(&model, mistakes);
        consistency::check(&model, &rules.outlines, mistakes);
        then(&model, &rules, mistakes)
    })
}

fn read<T>(sources: &Sources, write: impl FnOnce(&source::Node, &Mistakes) -> Option<T>) -> Result<T, String> {
    let mistakes = Mistakes::default();
    let description = sources.parse(&mistakes);
    let code = if mistakes.is_empty() { write(&description, &mistakes) } else { None };
    code.filter(|_| mistakes.is_empty()).ok_or_else(|| mistakes.report(sources))
}

/// Laying the code out to be read takes longer than generating it, so it is asked for.
fn render(code: TokenStream) -> String {
    if std::env::var_os(READABLE).is_some() {
        return prettyplease::unparse(&syn::parse2(code).expect("the generator writes valid Rust"));
    }
    let mut text = String::new();
    write_tokens(code, &mut text);
    text
}

/// Keeps lines short, as rustc counts a line's characters each time that it needs a position.
fn write_tokens(code: TokenStream, text: &mut String) {
    for token in code {
        match token {
            TokenTree::Group(group) => {
                let [open, close] = match group.delimiter() {
                    Delimiter::Parenthesis => ["(", ") "],
                    Delimiter::Bracket => ["[", "] "],
                    Delimiter::Brace => ["{\n", "}\n"],
                    Delimiter::None => ["", ""],
                };
                text.push_str(open);
                write_tokens(group.stream(), text);
                text.push_str(close);
            }
            TokenTree::Punct(mark) if mark.spacing() == Spacing::Joint => text.push(mark.as_char()),
            TokenTree::Punct(mark) => text.extend([mark.as_char(), if mark.as_char() == ';' { '\n' } else { ' ' }]),
            other => text.extend([&other.to_string(), " "]),
        }
    }
}
