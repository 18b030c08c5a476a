//! Debug nodes and records in text. A node's id is its number.

use super::body::Body;
use super::constant::small_integer;
use super::names::NumberMap;
use super::scanner::Scanner;
use crate::debug::{EXPORT_SYMBOLS, LAYOUTS};
use crate::lower::Record;
use backend_core::ir::debug::{Bound, Datum, Field, Graph, NodeId, NodeKind, Nodes, Place};
use backend_core::{Result, bail};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// The words that stand for numbers, beside DWARF's own.
#[rustfmt::skip]
const WORDS: &[(&str, u64)] = &[
    ("true", 1), ("FullDebug", 1), ("LineTablesOnly", 2), ("DW_OP_LLVM_fragment", 0x1000),
    ("DIFlagPrivate", 1), ("DIFlagProtected", 2), ("DIFlagPublic", 3), ("DIFlagFwdDecl", 1 << 2),
    ("DIFlagVirtual", 1 << 5), ("DIFlagArtificial", 1 << 6), ("DIFlagPrototyped", 1 << 8),
    ("DIFlagObjectPointer", 1 << 10), ("DIFlagVector", 1 << 11), ("DIFlagStaticMember", 1 << 12),
    ("DIFlagBitField", 1 << 19), ("DIFlagNoReturn", 1 << 20), ("DIFlagTypePassByValue", 1 << 22),
    ("DIFlagTypePassByReference", 1 << 23), ("DIFlagEnumClass", 1 << 24),
    ("DISPFlagVirtual", 1), ("DISPFlagPureVirtual", 2), ("DISPFlagLocalToUnit", 1 << 2), ("DISPFlagDefinition", 1 << 3),
];

static NUMBERS: LazyLock<FxHashMap<&[u8], u64>> = LazyLock::new(|| {
    let dwarf = (0..=u8::MAX).flat_map(|n| {
        let names = [gimli::DwTag(n.into()).static_string(), gimli::DwLang(n.into()).static_string()];
        let names = names.into_iter().chain([gimli::DwAte(n).static_string(), gimli::DwOp(n).static_string()]);
        names.flatten().map(move |name| (name, n.into()))
    });
    let vendor = (0x4100..0x4110).filter_map(|n| Some((gimli::DwTag(n).static_string()?, n.into())));
    dwarf.chain(vendor).chain(WORDS.iter().copied()).map(|(word, number)| (word.as_bytes(), number)).collect()
});

/// Reads all of a module's numbered nodes. The nodes that those hold in place are numbered after them.
pub fn read_nodes(bytes: &[u8], definitions: &NumberMap) -> Result<Nodes> {
    let (mut nodes, positions) = (Nodes::default(), definitions.dense_values());
    nodes.nodes.resize(positions.len(), Default::default());
    for (number, position) in positions.enumerate().filter_map(|(number, position)| Some((number, position?))) {
        let mut text = Scanner::at(bytes, position as usize);
        text.eat_word(b"distinct");
        node(&mut text, &mut nodes, 0, true)?;
        nodes.nodes[number] = nodes.nodes.pop().expect("it was just read");
    }
    Ok(nodes)
}

/// Reads a node that is written out, and adds it to `nodes`, whose first has the id `base`.
fn node(text: &mut Scanner, nodes: &mut Nodes, base: usize, may_nest: bool) -> Result<NodeId> {
    text.expect(b'!')?;
    let name = text.take_word();
    let layout = LAYOUTS.iter().find(|layout| layout.name.as_bytes() == name);
    let mut fields = smallvec::SmallVec::<(Field, Datum), 16>::new();
    let (kind, close) = match (name, layout) {
        (b"", _) => (NodeKind::Tuple, b'}'),
        (b"DIExpression", _) => (NodeKind::Expression, b')'),
        (_, layout) => (layout.map_or(NodeKind::Other, |layout| layout.kind), b')'),
    };
    if kind == NodeKind::Other {
        text.skip_brackets()?;
    } else {
        text.expect(if close == b')' { b'(' } else { b'{' })?;
        while !text.eat(close) {
            let field = layout.map_or(Ok(Some(Field::Element)), |layout| {
                let key = text.take_word();
                text.expect(b':').map(|()| layout.fields.iter().find(|own| own.0.as_bytes() == key).map(|own| own.3))
            })?;
            if let Some(field) = field {
                match datum(text, nodes, base, may_nest)? {
                    Datum::Number(1) if kind == NodeKind::Namespace => {
                        fields.push((field, Datum::Number(EXPORT_SYMBOLS)))
                    }
                    datum => fields.push((field, datum)),
                }
            }
            if !matches!(text.peek(), b',' | b')' | b'}') {
                text.skip_item()?;
            }
            if !text.eat(b',') && text.peek() != close {
                return Err(text.expected("the end of the node"));
            }
        }
    }
    if name == b"DITemplateValueParameter" {
        fields.push((Field::Tag, Datum::Number(gimli::DW_TAG_template_value_parameter.0.into())));
    }
    let start = nodes.fields.len();
    nodes.fields.extend(fields);
    nodes.close(kind, start);
    Ok(NodeId((base + nodes.nodes.len() - 1) as u32))
}

fn datum(text: &mut Scanner, nodes: &mut Nodes, base: usize, may_nest: bool) -> Result<Datum> {
    Ok(match (text.peek(), text.digits(1)) {
        (b'!', Some((number, length))) => {
            text.advance(length);
            Datum::Node(NodeId(number.try_into().unwrap_or(u32::MAX)))
        }
        (b'!', None) if may_nest && text.peek_at(1) != b'"' => Datum::Node(node(text, nodes, base, false)?),
        (b'!', None) => Datum::Node(NodeId::NONE),
        (b'"', _) => nodes.add_text(&text.string()?),
        (b'i', Some((_, length))) => {
            text.advance(length);
            let word = |text: &mut Scanner| {
                text.keyword(|word| str::from_utf8(word).ok()?.parse::<i128>().ok().or(Some((word == b"true").into())))
            };
            Datum::Number(word(text).unwrap_or(0) as u64)
        }
        (b'0'..=b'9' | b'-', _) => {
            Datum::Number(text.keyword(|word| str::from_utf8(word).ok()?.parse::<i128>().ok()).unwrap_or(0) as u64)
        }
        _ if text.eat_word(b"null") => Datum::Node(NodeId::NONE),
        _ => {
            let mut bits = 0;
            loop {
                let word = text.take_word();
                // An operator that is not known must not pass for none.
                bits |= NUMBERS.get(word).copied().unwrap_or(if word.starts_with(b"DW_OP") { u64::MAX } else { 0 });
                if !text.eat(b'|') {
                    break Datum::Number(bits);
                }
            }
        }
    })
}

impl Body<'_> {
    pub(super) fn debug_node(&mut self) -> Result<NodeId> {
        let base = self.file.debug.nodes.len();
        match datum(&mut self.text, &mut self.lower.function.debug.nodes, base, true)? {
            Datum::Node(id) => Ok(id),
            _ => bail!("expected a metadata node"),
        }
    }

    /// After `!dbg`.
    pub(super) fn debug_location(&mut self) -> Result<()> {
        let id = self.debug_node()?;
        let node = Graph(&self.file.debug, &self.lower.function.debug.nodes).node(id);
        let (scope, inlined_at) = (node.node(Field::Scope).id, node.node(Field::InlinedAt).id);
        let (line, column) = (node.number(Field::Line) as u32, node.number(Field::Column) as u32);
        self.lower.locate(Place { scope, inlined_at, line, column, ..Place::default() });
        Ok(())
    }

    fn debug_operand(&mut self) -> Result<Bound> {
        let (start, mut bound) = (self.text, Bound::Unknown);
        if self.text.peek() != b'!' {
            let ty = self.ty()?;
            if self.text.peek() == b'%' {
                bound = self.local().map(|slot| self.lower.bound(slot))?;
            } else if ty.is_int() || ty.is_pointer() {
                let is_true = self.text.word() == b"true";
                let named = matches!(self.text.word(), b"true" | b"false" | b"null").then_some(is_true.into());
                bound = named
                    .or_else(|| small_integer(&mut self.text))
                    .map_or(Bound::Unknown, |number| Bound::Number(ty.ir.zero_extend(number)));
            }
        }
        self.text = start;
        self.text.skip_item()?;
        self.text.expect(b',').map(|()| bound)
    }

    fn next_debug_node(&mut self) -> Result<NodeId> {
        let id = self.debug_node()?;
        self.text.expect(b',').map(|()| id)
    }

    /// After `#`.
    pub(super) fn debug_record(&mut self) -> Result<()> {
        let kind = self.text.take_word();
        if self.file.debug.nodes.is_empty() || !matches!(kind, b"dbg_value" | b"dbg_declare" | b"dbg_assign") {
            return self.text.skip_brackets().map(drop);
        }
        self.text.expect(b'(')?;
        let (value, variable, expression) = (self.debug_operand()?, self.next_debug_node()?, self.next_debug_node()?);
        let record = match kind {
            b"dbg_value" => Record::Value(value),
            b"dbg_declare" => Record::Declare(value),
            _ => Record::Assign(value, (self.next_debug_node()?, self.debug_operand()?, self.next_debug_node()?).1),
        };
        let (location, before) = (self.debug_node()?, self.lower.function.debug.places.next_id());
        self.lower.bind(before, record, [location, variable, expression]);
        self.text.expect(b')')
    }
}
