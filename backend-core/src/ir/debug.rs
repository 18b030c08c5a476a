//! What a front end says of the source program: LLVM's graph of debug metadata, with only the fields that are used.
//!
//! No stage that makes code reads any of this. An instruction carries a [`Location`], and that is all.

use super::{Block, Location, SymbolId, Value};
use crate::ids::{IdVec, Span};

crate::id! {
    /// A node of the module's graph or, numbered after those, of one function's.
    NodeId(u32), "!"
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NodeKind {
    #[default]
    Other,
    /// Its `Element`s are nodes.
    Tuple,
    /// Its `Element`s are numbers.
    Expression,
    Number,
    Location,
    File,
    Unit,
    Type,
    Signature,
    Subrange,
    Enumerator,
    Subprogram,
    Block,
    /// Part of its scope, in another file.
    BlockFile,
    Namespace,
    TemplateParameter,
    Global,
    GlobalExpression,
    Variable,
    Import,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Element,
    Tag,
    Name,
    LinkageName,
    Directory,
    Producer,
    File,
    Line,
    ScopeLine,
    Column,
    Scope,
    InlinedAt,
    Type,
    Size,
    Alignment,
    Offset,
    Encoding,
    Flags,
    SubprogramFlags,
    Elements,
    Templates,
    Discriminator,
    Extra,
    Count,
    LowerBound,
    Value,
    IsUnsigned,
    IsLocal,
    Argument,
    Unit,
    Declaration,
    Retained,
    Language,
    Emission,
    Enumerations,
    Globals,
    Imports,
    Entity,
    VirtualIndex,
    ContainingType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Datum {
    Number(u64),
    Node(NodeId),
    /// In the graph's `text`.
    Text(Span),
}

#[derive(Clone, Debug, Default)]
pub struct Nodes {
    /// Each one's fields are a span of `fields`.
    pub nodes: Vec<(NodeKind, Span)>,
    pub fields: Vec<(Field, Datum)>,
    pub text: Vec<u8>,
}

impl Nodes {
    /// Adds a node whose fields have been pushed from `start` on.
    pub fn close(&mut self, kind: NodeKind, start: usize) {
        self.nodes.push((kind, Span::new(start, self.fields.len())));
    }

    pub fn add_text(&mut self, text: &[u8]) -> Datum {
        let start = self.text.len();
        self.text.extend_from_slice(text);
        Datum::Text(Span::new(start, self.text.len()))
    }
}

#[derive(Clone, Debug, Default)]
pub struct ModuleDebug {
    /// Empty without debug info.
    pub nodes: std::sync::Arc<Nodes>,
    /// Each variable with a `GlobalExpression` that describes it.
    pub globals: Vec<(SymbolId, NodeId)>,
}

#[derive(Clone, Debug, Default)]
pub struct FunctionDebug {
    pub nodes: Nodes,
    /// One for each instruction of the input, in its order.
    pub places: IdVec<Location, Place>,
    /// In the order of their `before`.
    pub bindings: Vec<Binding>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// None for an instruction with no place in the source.
    pub scope: NodeId,
    pub inlined_at: NodeId,
    pub line: u32,
    pub column: u32,
    /// Where the instruction was when it was read.
    pub block: Block,
}

/// From an instruction on, a variable has a value.
#[derive(Clone, Copy, Debug)]
pub struct Binding {
    pub before: Location,
    pub variable: NodeId,
    pub expression: NodeId,
    /// A node that says which inlined copy of the variable it is.
    pub location: NodeId,
    pub value: Bound,
    /// The value is the variable's address.
    pub is_address: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    Unknown,
    Number(u64),
    Value(Value),
}

impl FunctionDebug {
    pub fn clear(&mut self) {
        self.nodes.nodes.clear();
        self.nodes.fields.clear();
        self.nodes.text.clear();
        self.places.clear();
        self.bindings.clear();
    }

    /// Puts what `replacement` gives in the place of each bound value.
    pub fn rebind(&mut self, replacement: impl Fn(Value) -> Bound) {
        for binding in &mut self.bindings {
            if let Bound::Value(value) = binding.value {
                binding.value = replacement(value);
            }
        }
    }
}

/// The module's graph, and one function's after it.
#[derive(Clone, Copy)]
pub struct Graph<'a>(pub &'a Nodes, pub &'a Nodes);

/// A node. One that does not exist has no fields, so a damaged graph needs no checks of its own.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub id: NodeId,
    pub kind: NodeKind,
    fields: &'a [(Field, Datum)],
    text: &'a [u8],
    graph: Graph<'a>,
}

impl<'a> Graph<'a> {
    pub fn node(self, id: NodeId) -> Node<'a> {
        let (owner, index) =
            id.index().checked_sub(self.0.nodes.len()).map_or((self.0, id.index()), |own| (self.1, own));
        let (kind, fields) = owner.nodes.get(index).copied().unwrap_or_default();
        Node { id, kind, fields: &owner.fields[fields], text: &owner.text, graph: self }
    }
}

impl<'a> Node<'a> {
    fn get(&self, field: Field) -> Option<Datum> {
        self.fields.iter().find(|own| own.0 == field).map(|own| own.1)
    }

    pub fn exists(&self) -> bool {
        self.id.is_some()
    }

    pub fn node(&self, field: Field) -> Node<'a> {
        self.graph.node(if let Some(Datum::Node(id)) = self.get(field) { id } else { NodeId::NONE })
    }

    /// A number, given in place or by a node.
    pub fn optional_number(&self, field: Field) -> Option<u64> {
        let datum = match self.get(field)? {
            Datum::Node(id) => {
                Some(self.graph.node(id)).filter(|node| node.kind == NodeKind::Number)?.get(Field::Value)?
            }
            other => other,
        };
        if let Datum::Number(number) = datum { Some(number) } else { None }
    }

    pub fn number(&self, field: Field) -> u64 {
        self.optional_number(field).unwrap_or(0)
    }

    /// Up to any zero byte, which DWARF cannot hold.
    pub fn text(&self, field: Field) -> &'a [u8] {
        let text = if let Some(Datum::Text(span)) = self.get(field) { &self.text[span.range()] } else { &[] };
        text.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    /// The members of the tuple in `field`.
    pub fn list(&self, field: Field) -> impl Iterator<Item = Node<'a>> + use<'a> {
        let (tuple, graph) = (self.node(field), self.graph);
        let members = if tuple.kind == NodeKind::Tuple { tuple.fields } else { &[] };
        members.iter().map(move |own| graph.node(if let Datum::Node(id) = own.1 { id } else { NodeId::NONE }))
    }

    /// The operators and operands of an expression.
    pub fn numbers(&self) -> impl Iterator<Item = u64> + use<'a> {
        self.fields
            .iter()
            .filter_map(|own| if let (Field::Element, Datum::Number(number)) = own { Some(*number) } else { None })
    }
}
