//! The debug nodes that source lines need: a unit, a file, and a subprogram for each function.

use crate::ir::debug::{Datum, Field, NodeId, NodeKind, Nodes};
use crate::ir::{self, SymbolId};
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct SourceFile {
    file: NodeId,
    unit: NodeId,
}

fn add<const N: usize>(nodes: &mut Nodes, kind: NodeKind, fields: [(Field, Datum); N]) -> NodeId {
    let start = nodes.fields.len();
    nodes.fields.extend(fields);
    nodes.close(kind, start);
    NodeId(nodes.nodes.len() as u32 - 1)
}

impl SourceFile {
    pub fn new(module: &mut ir::Module, path: &str) -> Self {
        let nodes = Arc::make_mut(&mut module.debug.nodes);
        let name = nodes.add_text(path.as_bytes());
        let file = add(nodes, NodeKind::File, [(Field::Name, name)]);
        let language = Datum::Number(gimli::DW_LANG_C.0.into());
        let fields =
            [(Field::File, Datum::Node(file)), (Field::Language, language), (Field::Emission, Datum::Number(1))];
        SourceFile { file, unit: add(nodes, NodeKind::Unit, fields) }
    }

    pub fn add_function(self, module: &mut ir::Module, function: SymbolId, line: u32) -> NodeId {
        let nodes = Arc::make_mut(&mut module.debug.nodes);
        let fields = [
            (Field::Name, nodes.add_text(&module.names[module.symbols[function].name])),
            (Field::File, Datum::Node(self.file)),
            (Field::Unit, Datum::Node(self.unit)),
            (Field::Line, Datum::Number(line.into())),
        ];
        add(nodes, NodeKind::Subprogram, fields)
    }
}
