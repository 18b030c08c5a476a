//! Parses bitcode. The module is read once, stepping over bodies and metadata, whose places are kept.

mod bits;
mod body;
mod call;
mod constants;
mod debug;
mod metadata;
mod module;
mod stream;
mod tables;

use crate::constants::Constants;
use crate::globals::Globals;
use crate::types::Ty;
use backend_core::ids::IdVec;
use backend_core::ir::{self, Scope, SymbolId};
use backend_core::{Result, bail};
use stream::{BlockInfo, BlockSpan};

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

/// The kinds of block that are read.
mod block {
    pub const MODULE: u32 = 8;
    pub const ATTRIBUTE_LISTS: u32 = 9;
    pub const ATTRIBUTE_GROUPS: u32 = 10;
    pub const CONSTANTS: u32 = 11;
    pub const FUNCTION: u32 = 12;
    pub const METADATA: u32 = 15;
    pub const ATTACHMENTS: u32 = 16;
    pub const TYPES: u32 = 17;
    pub const BUNDLE_TAGS: u32 = 21;
    pub const METADATA_KINDS: u32 = 22;
    pub const STRINGS: u32 = 23;
    pub const SCOPES: u32 = 26;
}

/// What is kept of a module to read its bodies.
struct Bitcode<'a> {
    bytes: &'a [u8],
    info: BlockInfo,
    globals: Globals,
    types: Vec<Ty>,
    /// The symbols, and then the constants.
    values: Constants<'static>,
    bodies: IdVec<SymbolId, Option<BlockSpan>>,
    bundle_tags: Vec<Vec<u8>>,
    scopes: Vec<Scope>,
    /// Each is its number, and then its name. They are read only for a module with kernels.
    metadata_kinds: Vec<Vec<u8>>,
    metadata: metadata::Index<'a>,
    has_debug_info: bool,
}

impl ir::Bodies for Bitcode<'_> {
    fn reader(&self) -> Box<dyn ir::BodyReader + '_> {
        Box::new(body::Reader::new(self))
    }
}

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}

pub fn read<'a>(bytes: &'a [u8], reading: crate::Reading) -> Result<(ir::Module, Box<dyn ir::Bodies + 'a>)> {
    let Some(bytes) = unwrapped(bytes).filter(|bytes| bytes.starts_with(MAGIC)) else {
        bail!("the bitcode wrapper holds no bitcode");
    };
    let (module, bitcode) = module::read(bytes, reading)?;
    Ok((module, Box::new(bitcode)))
}

fn unwrapped(bytes: &[u8]) -> Option<&[u8]> {
    if !bytes.starts_with(WRAPPER_MAGIC) {
        return Some(bytes);
    }
    let word = |index: usize| Some(u32::from_le_bytes(*bytes.get(index * 4..)?.first_chunk()?) as usize);
    bytes.get(word(2)?..)?.get(..word(3)?)
}

/// An alignment is written as one more than its logarithm, or as 0.
#[inline(always)]
fn alignment(field: u64) -> Result<u32> {
    if field > 33 {
        return Err(stream::unknown("alignment", field));
    }
    Ok(((1u64 << field) >> 1).min(crate::limits::ALIGNMENT) as u32)
}
