//! The IR's operations, as `shared/operations.toml` defines them.

mod generate;
mod types;

pub use generate::operations_rust;
pub use types::Type;

use indexmap::IndexMap;
use serde::Deserialize;
use std::sync::LazyLock;

/// One operation of the IR.
#[derive(Debug)]
pub struct Operation {
    pub name: String,
    pub group: String,
    /// The values that it takes, by name.
    pub operands: Vec<(String, Slot)>,
    pub immediate: Option<Immediate>,
    /// More operands live in a table of the function.
    pub has_table: bool,
    pub result: Option<Slot>,
    pub t: Option<Range>,
    pub u: Option<Range>,
    pub effect: Effect,
    pub changes: Option<Change>,
    pub commutes: bool,
    pub traps: bool,
    pub llvm: Vec<String>,
    pub means: String,
}

/// The type of an operand or a result, in terms of the operation's type variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    T,
    U,
    Ptr,
    I1,
    I8,
    Bool,
    Lane,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Immediate {
    Number(String),
    Access,
}

/// What a type variable ranges over.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Range {
    Int,
    Float,
    Vector,
    Any,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    #[default]
    None,
    Constant,
    Defined,
    Reads,
    Writes,
    Ends,
}

/// How a conversion's `T` relates to its `U`.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Narrows,
    Widens,
    Shape,
    Kind,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    is: String,
    #[serde(rename = "T")]
    t: Option<Range>,
    #[serde(rename = "U")]
    u: Option<Range>,
    #[serde(default)]
    effect: Effect,
    changes: Option<Change>,
    #[serde(default)]
    commutes: bool,
    #[serde(default)]
    traps: bool,
    #[serde(default)]
    llvm: String,
    means: String,
}

/// Every operation, in the order of the `Op` enum.
pub static OPERATIONS: LazyLock<IndexMap<String, Operation>> = LazyLock::new(|| {
    let groups: IndexMap<String, IndexMap<String, Row>> =
        toml::from_str(include_str!("../../shared/operations.toml")).expect("operations.toml is valid");
    let rows = groups.into_iter().flat_map(|(group, rows)| rows.into_iter().map(move |row| (group.clone(), row)));
    rows.map(|(group, (name, row))| (name.clone(), Operation::new(name, group, row))).collect()
});

/// The names that descriptions use for the conditions of `icmp`, in the order of their numbers.
pub const INT_CONDITIONS: [&str; 10] = ["EQ", "NE", "SLT", "SGE", "SGT", "SLE", "ULT", "UGE", "UGT", "ULE"];

/// The same for `fcmp`.
pub const FLOAT_CONDITIONS: [&str; 16] = [
    "F_FALSE", "F_OEQ", "F_OGT", "F_OGE", "F_OLT", "F_OLE", "F_ONE", "F_ORD", "F_UNO", "F_UEQ", "F_UGT", "F_UGE",
    "F_ULT", "F_ULE", "F_UNE", "F_TRUE",
];

impl Operation {
    fn new(name: String, group: String, row: Row) -> Self {
        let (parameters, result) = row.is[1..].split_once(')').expect("a signature has parentheses");
        let mut operation = Operation {
            name,
            group,
            operands: Vec::new(),
            immediate: None,
            has_table: parameters.ends_with(".."),
            result: result.strip_prefix(" -> ").map(Slot::parse),
            t: row.t,
            u: row.u,
            effect: row.effect,
            changes: row.changes,
            commutes: row.commutes,
            traps: row.traps,
            llvm: row.llvm.split_whitespace().map(String::from).collect(),
            means: row.means,
        };
        for (name, kind) in parameters.split(", ").filter_map(|parameter| parameter.split_once(": ")) {
            match kind {
                "number" => operation.immediate = Some(Immediate::Number(name.into())),
                "access" => operation.immediate = Some(Immediate::Access),
                _ => operation.operands.push((name.into(), Slot::parse(kind))),
            }
        }
        operation
    }

    /// The first operand whose type is `slot`.
    pub fn operand_of(&self, slot: Slot) -> Option<usize> {
        self.operands.iter().position(|(_, own)| *own == slot)
    }

    /// The name of its variant of `Op`.
    pub fn variant(&self) -> proc_macro2::Ident {
        quote::format_ident!("{}", heck::AsUpperCamelCase(&self.name).to_string())
    }
}

impl Slot {
    fn parse(text: &str) -> Slot {
        match text {
            "T" => Slot::T,
            "U" => Slot::U,
            "ptr" => Slot::Ptr,
            "i1" => Slot::I1,
            "i8" => Slot::I8,
            "bool" => Slot::Bool,
            "lane" => Slot::Lane,
            _ => panic!("operations.toml names the unknown type `{text}`"),
        }
    }
}
