//! Debug nodes and records in bitcode. A node's id is its metadata number; strings take numbers too.

use super::body::Body;
use super::metadata::{DISTINCT_NODE, Metadata, NODE, VALUE};
use super::stream::{Fields, signed};
use crate::constants::{ConstantId, Constants};
use crate::debug::{EXPORT_SYMBOLS, Holds, LAYOUTS};
use crate::lower::Record;
use backend_core::Result;
use backend_core::ir::Location;
use backend_core::ir::debug::{Bound, Datum, Field, NodeId, NodeKind, Nodes, Place};

const EXPRESSION: u32 = 29;

const LOCATION_AGAIN: u32 = 33;
const LOCATION: u32 = 35;
const RECORD_VALUE: u32 = 61;
const RECORD_DECLARE: u32 = 62;
const RECORD_ASSIGN: u32 = 63;
const RECORD_SIMPLE_VALUE: u32 = 64;

fn node_id(id: u64) -> NodeId {
    NodeId(id.try_into().unwrap_or(u32::MAX))
}

impl Metadata<'_> {
    /// Adds a node for each of `ids`.
    pub fn read_nodes(&mut self, ids: std::ops::Range<u64>, constants: &Constants, nodes: &mut Nodes) -> Result<()> {
        let mut record = Vec::new();
        for id in ids {
            let start = nodes.fields.len();
            if self.string(id).is_some() {
                nodes.close(NodeKind::Other, start);
                continue;
            }
            let (code, fields) = self.record(id)?;
            record.clear();
            record.extend_from_slice(fields.0);
            let kind = self.add_fields(code, &record, constants, nodes);
            nodes.close(kind, start);
        }
        Ok(())
    }

    fn add_fields(&self, code: u32, record: &[u64], constants: &Constants, nodes: &mut Nodes) -> NodeKind {
        let at = |position: usize| record.get(position).copied().unwrap_or(0);
        let Some(layout) = LAYOUTS.iter().find(|layout| layout.code == code) else {
            let number = |number: u64| (Field::Element, Datum::Number(number));
            let (kind, value) = match code {
                NODE | DISTINCT_NODE => {
                    nodes
                        .fields
                        .extend(record.iter().map(|id| (Field::Element, Datum::Node(node_id(id.wrapping_sub(1))))));
                    return NodeKind::Tuple;
                }
                EXPRESSION => {
                    nodes.fields.extend(record.iter().skip(1).copied().map(number));
                    return NodeKind::Expression;
                }
                VALUE => (NodeKind::Number, constants.number(ConstantId(at(1) as u32))),
                _ => (NodeKind::Other, None),
            };
            nodes.fields.extend(value.map(|value| (Field::Value, Datum::Number(value))));
            return kind;
        };
        for &(_, position, holds, field) in layout.fields {
            let datum = match (holds, at(position)) {
                _ if position == 0 => Datum::Number(match field {
                    Field::Value => signed(at(3)) as u64,
                    Field::IsUnsigned => at(0) >> 1 & 1,
                    _ => (at(0) >> 1 & 1) * EXPORT_SYMBOLS,
                }),
                (Holds::Id, id) => Datum::Node(node_id(id)),
                (_, 0) => continue,
                (Holds::Number, number) => Datum::Number(number),
                (Holds::NodeIf(bit), number) if at(0) & bit == 0 => Datum::Number(number),
                (_, id) => self.string(id - 1).map_or(Datum::Node(node_id(id - 1)), |text| nodes.add_text(text)),
            };
            nodes.fields.push((field, datum));
        }
        layout.kind
    }
}

impl Body<'_> {
    pub(super) fn read_debug_nodes(&mut self) -> Result<()> {
        let ids = self.metadata()?.function_ids();
        self.metadata.read_nodes(ids, &self.lower.constants, &mut self.lower.function.debug.nodes)
    }

    /// What the metadata `id` wraps.
    fn debug_operand(&mut self, id: u64) -> Result<Bound> {
        Ok(match self.metadata()?.record(id) {
            Ok((VALUE, Fields(&[_, slot]))) => self.lower.bound(slot as u32),
            _ => Bound::Unknown,
        })
    }

    /// Each of these follows the instruction that it is about.
    pub(super) fn debug_record(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        if code == LOCATION {
            let [line, column, scope, inlined_at] = fields.take()?;
            let (scope, inlined_at) = (node_id(scope.wrapping_sub(1)), node_id(inlined_at.wrapping_sub(1)));
            self.last_place = Place { scope, inlined_at, line: line as u32, column: column as u32, ..Place::default() };
        }
        let record = match code {
            LOCATION | LOCATION_AGAIN => {
                self.lower.locate(self.last_place);
                return Ok(());
            }
            RECORD_VALUE => Record::Value(self.debug_operand(fields.or_zero(3))?),
            RECORD_DECLARE => Record::Declare(self.debug_operand(fields.or_zero(3))?),
            RECORD_ASSIGN => {
                Record::Assign(self.debug_operand(fields.or_zero(3))?, self.debug_operand(fields.or_zero(6))?)
            }
            RECORD_SIMPLE_VALUE => Record::Value(self.lower.bound(self.slot(fields.or_zero(3)))),
            _ => return Ok(()),
        };
        let before = Location((self.lower.function.debug.places.len() as u32).wrapping_sub(1));
        self.lower.bind(before, record, fields.take()?.map(node_id));
        Ok(())
    }
}
