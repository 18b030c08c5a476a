//! Parses LLVM's text. One quick pass finds the definitions; then all but bodies and metadata are parsed.

mod body;
mod call;
mod constant;
mod debug;
mod instruction;
mod keywords;
mod metadata;
mod module;
mod names;
mod outline;
mod parser;
mod scanner;

pub use module::read;

use crate::globals::Globals;
use backend_core::ids::{IdVec, Span};
use backend_core::ir::{self, SymbolId};

/// Where the parts of a function's definition are.
#[derive(Clone, Copy)]
struct Definition {
    /// In `parameters`.
    parameters: Span,
    /// Where its attachments start, if it has any.
    attachments: Option<usize>,
    /// Its opening brace, and the start of the next definition.
    start: usize,
    end: usize,
}

/// What is kept of a module to read its bodies.
struct Text<'a> {
    bytes: &'a [u8],
    names: names::Names<'a>,
    globals: Globals,
    definitions: IdVec<SymbolId, Option<Definition>>,
    /// Where the name of each parameter is, or would be.
    parameters: Vec<u32>,
    /// Where the name of each block that data refers to is.
    labels: Vec<u32>,
    /// The module's debug nodes.
    debug: std::sync::Arc<ir::debug::Nodes>,
}

impl ir::Bodies for Text<'_> {
    fn reader(&self) -> Box<dyn ir::BodyReader + '_> {
        Box::new(body::Body::new(self))
    }
}
