//! A function's part of the line table, and the entries for it, its blocks, its inlined calls and its variables.

use super::bind::FRAGMENT;
use super::dwarf::{Builder, DEEPEST};
use super::types::flag;
use super::{Described, Storage, Variable};
use crate::emit::Name;
use crate::ids::Span;
use crate::ir::SymbolId;
use crate::ir::debug::{Field, Graph, Node, NodeId, NodeKind};
use gimli::write::{Address, AttributeValue, Expression, Location, LocationList, Range, RangeList, UnitEntryId};
use rustc_hash::FxHashMap;

/// A scope, and the call that it was inlined at.
type Instance = (NodeId, NodeId);

/// The scopes that have code, each after the one around it.
#[derive(Default)]
struct Scopes {
    numbers: FxHashMap<Instance, usize>,
    all: Vec<Scope>,
}

struct Scope {
    instance: Instance,
    parent: Option<usize>,
    ranges: Vec<Span>,
    /// Each variable's node, and its pieces in the function's `variables`.
    variables: Vec<(NodeId, Vec<usize>)>,
}

/// The instance that `scope` is, and then those around it.
fn outwards<'a>(graph: Graph<'a>, (scope, inlined_at): Instance) -> impl Iterator<Item = Instance> + use<'a> {
    let next = move |&(scope, inlined_at): &Instance| {
        let (scope, call) = (graph.node(scope), graph.node(inlined_at));
        match scope.kind {
            NodeKind::Block | NodeKind::BlockFile => Some((scope.node(Field::Scope).id, inlined_at)),
            _ => call.exists().then(|| (call.node(Field::Scope).id, call.node(Field::InlinedAt).id)),
        }
    };
    let all = std::iter::successors(Some((scope, inlined_at)), next).take(DEEPEST);
    all.filter(move |&(scope, _)| graph.node(scope).kind != NodeKind::BlockFile)
}

impl Described {
    pub(super) fn subprogram<'a>(&self, graph: Graph<'a>) -> Node<'a> {
        let outermost =
            self.rows.first().and_then(|(_, place)| outwards(graph, (place.scope, place.inlined_at)).last());
        graph.node(outermost.map_or(NodeId::NONE, |(scope, _)| scope))
    }
}

impl Scopes {
    fn cover(&mut self, graph: Graph, instance: Instance, range: Span) {
        let mut missing = smallvec::SmallVec::<Instance, 4>::new();
        let known = outwards(graph, instance).find_map(|own| {
            let known = self.numbers.get(&own).copied();
            missing.extend(known.is_none().then_some(own));
            known
        });
        let mut scope = missing.iter().rev().fold(known, |parent, &instance| {
            self.numbers.insert(instance, self.all.len());
            self.all.push(Scope { instance, parent, ranges: Vec::new(), variables: Vec::new() });
            Some(self.all.len() - 1)
        });
        while let Some(Scope { ranges, parent, .. }) = scope.map(|number| &mut self.all[number]) {
            match ranges.last_mut().filter(|last| last.end == range.start) {
                Some(last) => last.end = range.end,
                None => ranges.push(range),
            }
            scope = *parent;
        }
    }

    /// A variable whose scope has no code is left out.
    fn declare(&mut self, graph: Graph, node: Node, inlined_at: NodeId, piece: Option<usize>) {
        let instance = outwards(graph, (node.node(Field::Scope).id, inlined_at)).next();
        if let Some(&number) = instance.and_then(|instance| self.numbers.get(&instance)) {
            self.all[number].variables.push((node.id, piece.into_iter().collect()));
        }
    }
}

impl<'a> Builder<'a> {
    pub(super) fn add_function(&mut self, symbol: SymbolId, size: u32, function: &'a Described, subprogram: Node<'a>) {
        self.function = symbol;
        let (graph, start) = (Graph(&self.module.debug.nodes, &function.nodes), self.address(Name::Within(symbol, 0)));
        self.ranges.push(Range::StartLength { begin: start, length: size.into() });
        self.add_lines(graph, start, size, function, subprogram);
        let mut scopes = Scopes::default();
        scopes.cover(graph, (subprogram.id, NodeId::NONE), Span::default());
        let ends = function.rows.iter().skip(1).map(|row| row.0).chain([size]);
        for (&(start, place), end) in function.rows.iter().zip(ends).filter(|(row, end)| row.0 < *end) {
            scopes.cover(graph, (place.scope, place.inlined_at), Span { start, end });
        }
        scopes.all[0].ranges = vec![Span { start: 0, end: size }];
        for (number, variable) in function.variables.iter().enumerate() {
            scopes.declare(graph, graph.node(variable.node), variable.inlined_at, Some(number));
        }
        let retained = subprogram.list(Field::Retained).filter(|node| node.kind == NodeKind::Variable);
        retained.for_each(|node| scopes.declare(graph, node, NodeId::NONE, None));
        let mut entries: Vec<UnitEntryId> = Vec::new();
        for (number, mut scope) in scopes.all.into_iter().enumerate() {
            let parent = scope.parent.map_or(entries.first().copied(), |parent| Some(entries[parent]));
            let entry = self.add_scope(graph, &scope, parent.filter(|_| number > 0), start);
            entries.push(entry);
            scope.variables.sort_by_cached_key(|&(node, _)| {
                (graph.node(node).number(Field::Argument).wrapping_sub(1), graph.node(node).number(Field::Line), node)
            });
            for same in scope.variables.chunk_by(|a, b| a.0 == b.0) {
                let pieces = same.iter().flat_map(|own| &own.1).map(|&number| &function.variables[number]);
                self.add_variable(graph, graph.node(same[0].0), pieces.collect(), entry, start);
            }
        }
    }

    fn add_lines(&mut self, graph: Graph, start: Address, size: u32, function: &Described, subprogram: Node) {
        let opening = Some(subprogram.number(Field::ScopeLine))
            .filter(|&line| line != 0)
            .unwrap_or(subprogram.number(Field::Line));
        let prologue = (function.rows[0].0 > 0).then_some((0, subprogram.id, opening as u32, 0));
        let rows = function.rows.iter().map(|&(offset, place)| (offset, place.scope, place.line, place.column));
        self.unit.line_program.begin_sequence(Some(start));
        let (mut last_scope, mut last_line, mut file, mut has_begun) = (NodeId::NONE, 0, None, false);
        for (number, (offset, scope, line, column)) in prologue.into_iter().chain(rows).enumerate() {
            if scope != last_scope {
                file = Some(self.file(graph.node(scope).node(Field::File)));
            }
            let row = self.unit.line_program.row();
            (row.address_offset, row.line, row.column) = (offset.into(), line.into(), column.into());
            row.file = file.unwrap_or(row.file);
            row.prologue_end = !has_begun && line != 0 && (number > 0 || prologue.is_none());
            row.is_statement = line != 0 && (line != last_line || row.prologue_end);
            has_begun |= row.prologue_end;
            self.unit.line_program.generate_row();
            (last_scope, last_line) = (scope, if line == 0 { last_line } else { line });
        }
        self.unit.line_program.end_sequence(size.into());
    }

    fn add_scope(
        &mut self,
        graph: Graph<'a>,
        scope: &Scope,
        parent: Option<UnitEntryId>,
        start: Address,
    ) -> UnitEntryId {
        let (node, call) = (graph.node(scope.instance.0), graph.node(scope.instance.1));
        let entry = match parent {
            Some(parent) if node.kind == NodeKind::Subprogram => {
                let (entry, file) = (
                    self.add(parent, gimli::DW_TAG_inlined_subroutine),
                    self.file(call.node(Field::Scope).node(Field::File)),
                );
                self.set_reference(entry, gimli::DW_AT_abstract_origin, node);
                self.set(entry, gimli::DW_AT_call_file, AttributeValue::FileIndex(Some(file)));
                self.set_number(entry, gimli::DW_AT_call_line, call.number(Field::Line));
                self.set_number(entry, gimli::DW_AT_call_column, call.number(Field::Column));
                entry
            }
            Some(parent) => self.add(parent, gimli::DW_TAG_lexical_block),
            None => {
                let around = Some(node.node(Field::Scope))
                    .filter(|around| around.kind == NodeKind::Namespace && !node.node(Field::Declaration).exists());
                let parent = around.and_then(|around| self.entry(around)).unwrap_or(self.unit.root());
                let (entry, mut base) = (self.add(parent, gimli::DW_TAG_subprogram), Expression::new());
                self.fill_subprogram(node, entry);
                base.op(gimli::DW_OP_call_frame_cfa);
                self.set(entry, gimli::DW_AT_frame_base, AttributeValue::Exprloc(base));
                self.bodies.insert(self.key(node), entry);
                entry
            }
        };
        if let ([range], Address::Symbol { symbol, .. }) = (&scope.ranges[..], start) {
            self.set(
                entry,
                gimli::DW_AT_low_pc,
                AttributeValue::Address(Address::Symbol { symbol, addend: range.start.into() }),
            );
            self.set_number(entry, gimli::DW_AT_high_pc, range.len() as u64);
        } else {
            let pairs =
                scope.ranges.iter().map(|range| Range::OffsetPair { begin: range.start.into(), end: range.end.into() });
            let ranges = self
                .unit
                .ranges
                .add(RangeList([Range::BaseAddress { address: start }].into_iter().chain(pairs).collect()));
            self.set(entry, gimli::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
        }
        entry
    }

    fn add_variable(
        &mut self,
        graph: Graph<'a>,
        node: Node<'a>,
        mut pieces: Vec<&Variable>,
        parent: UnitEntryId,
        start: Address,
    ) {
        let entry = self.add(
            parent,
            if node.number(Field::Argument) != 0 { gimli::DW_TAG_formal_parameter } else { gimli::DW_TAG_variable },
        );
        self.set_origin(entry, node);
        self.set_reference(entry, gimli::DW_AT_type, node.node(Field::Type));
        self.set_flag(entry, gimli::DW_AT_artificial, node.number(Field::Flags) & flag::ARTIFICIAL != 0);
        if node.number(Field::Flags) & flag::OBJECT_POINTER != 0
            && self.unit.get(parent).tag() == gimli::DW_TAG_subprogram
        {
            self.set(parent, gimli::DW_AT_object_pointer, AttributeValue::UnitRef(entry));
        }
        pieces.sort_by_key(|piece| (piece.piece, piece.home.is_none()));
        let mut bounds: Vec<u32> =
            pieces.iter().flat_map(|piece| &piece.ranges).flat_map(|(range, _)| [range.start, range.end]).collect();
        if bounds.is_empty() || pieces[0].home.is_some() {
            let location = self.location(graph, &pieces, None);
            return location
                .into_iter()
                .for_each(|location| self.set(entry, gimli::DW_AT_location, AttributeValue::Exprloc(location)));
        }
        bounds.sort_unstable();
        bounds.dedup();
        let stretches = bounds.windows(2).filter_map(|pair| {
            Some(Location::OffsetPair {
                begin: pair[0].into(),
                end: pair[1].into(),
                data: self.location(graph, &pieces, Some(pair[0]))?,
            })
        });
        let list = LocationList([Location::BaseAddress { address: start }].into_iter().chain(stretches).collect());
        let list = self.unit.locations.add(list);
        self.set(entry, gimli::DW_AT_location, AttributeValue::LocationListRef(list));
    }

    /// Where the pieces are at an offset in the code, or throughout.
    fn location(&self, graph: Graph, pieces: &[&Variable], offset: Option<u32>) -> Option<Expression> {
        let (mut location, mut covered) = (Expression::new(), 0);
        for variable in pieces {
            let current = offset.and_then(|offset| {
                let found = variable.ranges.get(variable.ranges.partition_point(|(range, _)| range.end <= offset));
                found.filter(|(range, _)| range.start <= offset).map(|&(_, storage)| storage)
            });
            let steps = variable.address.map_or(Some(Vec::new()), |expression| address_steps(graph.node(expression)));
            let ((first, bits), is_indirect) = (variable.piece, variable.home.is_none() && variable.address.is_some());
            let Some((storage, steps)) =
                variable.home.or(current).zip(steps).filter(|_| first >= covered && (first | bits) % 8 == 0)
            else {
                continue;
            };
            if first > covered {
                location.op_piece((first - covered) / 8);
            }
            let dwarf = |reg| gimli::Register(self.target.unit(reg).dwarf);
            match storage {
                Storage::Register(reg) if is_indirect => location.op_breg(dwarf(reg), 0),
                Storage::Register(reg) => location.op_reg(dwarf(reg)),
                Storage::Memory(base, offset) => location.op_breg(dwarf(base), offset),
                Storage::Number(number) => location.op_consts(number),
                Storage::Slot(..) => unreachable!("slots have their addresses by now"),
            }
            match (storage, is_indirect) {
                (Storage::Memory(..), true) => location.op_deref(),
                (Storage::Number(_), false) => location.op(gimli::DW_OP_stack_value),
                _ => {}
            }
            for step in steps {
                match step {
                    Some(offset) => location.op_plus_uconst(offset),
                    None => location.op_deref(),
                }
            }
            if bits == 0 {
                return Some(location);
            }
            location.op_piece(bits / 8);
            covered = first.saturating_add(bits);
        }
        (covered > 0).then_some(location)
    }
}

/// What an expression does to an address: adds a number, or with none, follows it. None if it does anything else.
fn address_steps(expression: Node) -> Option<Vec<Option<u64>>> {
    let (mut numbers, mut steps) = (expression.numbers(), Vec::new());
    while let Some(op) = numbers.next().filter(|&op| op != FRAGMENT) {
        steps.push(match gimli::DwOp(op.try_into().ok()?) {
            gimli::DW_OP_deref => None,
            gimli::DW_OP_plus_uconst => Some(numbers.next()?),
            _ => return None,
        });
    }
    Some(steps)
}
