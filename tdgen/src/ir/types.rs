//! The IR's types, as descriptions spell them.

use super::{Change, Range};
use crate::mistake::Result;
use crate::source::Word;
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Type {
    /// `i`, `f` or `bf`.
    pub kind: &'static str,
    pub lane_bits: u32,
    /// 0 for a scalar.
    pub lanes: u32,
}

impl Type {
    pub const fn int(lane_bits: u32) -> Type {
        Type { kind: "i", lane_bits, lanes: 0 }
    }

    pub fn parse(word: &Word) -> Result<Type> {
        let parse = |text: &str| {
            let (lane, lanes) = match text.split_once('x') {
                Some((lane, lanes)) => (lane, lanes.parse().ok().filter(|lanes| (1..=1024).contains(lanes))?),
                None => (text, 0),
            };
            let kind = ["i", "f", "bf"].into_iter().find(|kind| lane.starts_with(kind))?;
            let lane_bits = lane[kind.len()..].parse().ok()?;
            let exists = matches!((kind, lane_bits), ("i", 1..=1024) | ("f", 16 | 32 | 64 | 80 | 128) | ("bf", 16));
            exists.then_some(Type { kind, lane_bits, lanes })
        };
        parse(&word.text).ok_or_else(|| {
            let mistake = word.place.mistake(format_args!("`{}` is not a type", word.text));
            mistake.help("types are spelt `i32`, `f64`, `bf16` or, with a number of lanes, `i8x16`")
        })
    }

    pub fn bits(self) -> u32 {
        self.lane_bits * self.lanes.max(1)
    }

    pub fn lane(self) -> Type {
        Type { lanes: 0, ..self }
    }

    pub fn is_in(self, range: Range) -> bool {
        match range {
            Range::Int => self.kind == "i",
            Range::Float => self.kind != "i",
            Range::Vector => self.lanes > 0,
            Range::Any => true,
        }
    }

    /// Whether a conversion that makes this `change` can give this type from `source`.
    pub fn comes_from(self, source: Type, change: Change) -> bool {
        match change {
            Change::Shape => self.bits() == source.bits() && self != source,
            Change::Narrows => self.lanes == source.lanes && self.lane_bits < source.lane_bits,
            Change::Widens => self.lanes == source.lanes && self.lane_bits > source.lane_bits,
            Change::Kind => self.lanes == source.lanes,
        }
    }

    /// The definition of the constant that generated code calls it by.
    pub fn constant(self) -> TokenStream {
        let Type { lane_bits, lanes, .. } = self;
        let lane = match self.kind {
            "i" => quote!(Type::int(#lane_bits)),
            "f" => quote!(Type::float(#lane_bits)),
            _ => quote!(Type::BF16),
        };
        if lanes == 0 { lane } else { quote!(#lane.vector(#lanes)) }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", self.kind, self.lane_bits)?;
        if self.lanes > 0 { write!(out, "x{}", self.lanes) } else { Ok(()) }
    }
}

/// The name of its constant.
impl ToTokens for Type {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        format_ident!("{}", self.to_string().to_uppercase()).to_tokens(tokens);
    }
}
