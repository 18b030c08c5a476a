//! Gives the graph the shape that a wave can follow, and its blocks their order.
//!
//! Afterwards one block returns, and all others lead to it. Each loop has one entry, with one edge from a block that
//! only jumps, and one edge back from another such block. In the order, a loop's blocks are together; so are those that
//! a block dominates, but for the ones that lie outside its loop.

use crate::graph::{Analyses, Loop, Predecessor};
use crate::ids::{IdVec, Span};
use crate::ir::{Argument, Block, Build, Call, Edge, Function, Inst, IntCondition, Op, Type, Value};
use crate::{Error, Result};

/// Each cycle with several entries costs a new analysis of the graph.
const MOST_IRREDUCIBLE_CYCLES: usize = 1000;

pub fn shape(ir: &mut Function, flow: &mut Analyses) -> Result<Vec<Block>> {
    flow.compute(ir);
    if flow.graph.order.len() > 1 {
        let exit = merge_exits(ir, flow);
        make_reducible(ir, flow)?;
        if let Some(exit) = exit {
            open_endless_loops(ir, flow, exit);
        }
        frame_loops(ir, flow);
    }
    Ok(order(ir, flow))
}

fn edge_index(ir: &Function, from: Predecessor) -> usize {
    (ir.blocks[from.block].edges.start + from.edge) as usize
}

/// Starts a new block with parameters of these types.
fn begin_with(ir: &mut Function, types: &[Type]) -> (Block, Vec<Value>) {
    let block = ir.new_block();
    let params: Vec<Value> = types.iter().map(|&ty| ir.new_param(block, ty)).collect();
    ir.blocks[block].params = Span::push(&mut ir.lists, params.iter().copied());
    ir.begin_block(block);
    (block, params)
}

fn edge_with(ir: &mut Function, to: Block, args: &[Value]) -> Edge {
    Edge { args: Span::push(&mut ir.lists, args.iter().copied()), ..Edge::to(to) }
}

fn jump(ir: &mut Function, edge: Edge) {
    ir.build(Inst::new(Op::Jump, Type::VOID, []));
    ir.set_edges([edge]);
}

fn branch(ir: &mut Function, condition: Value, edges: [Edge; 2]) {
    ir.build(Inst::new(Op::Br, Type::VOID, [condition]));
    ir.set_edges(edges);
}

fn param_types(ir: &Function, block: Block) -> Vec<Type> {
    ir.params(block).iter().map(|&param| ir.ty(param)).collect()
}

fn edge_with_anything(ir: &mut Function, to: Block) -> Edge {
    let args: Vec<Value> = param_types(ir, to).into_iter().map(|ty| ir.undef(ty)).collect();
    edge_with(ir, to, &args)
}

/// Gives the one block that returns, if any does.
fn merge_exits(ir: &mut Function, flow: &mut Analyses) -> Option<Block> {
    let ends: Vec<Block> = flow.graph.order.iter().copied().filter(|&block| ir.edges_of(block).is_empty()).collect();
    let model = ends.iter().map(|&block| ir[ir.terminator(block)]).find(|end| end.op == Op::Ret)?;
    let returned = |ir: &Function, ret: &Inst| ir.arguments[ir.calls[ret.call()].arguments].to_vec();
    let results = returned(ir, &model);
    let types: Vec<Type> = results.iter().map(|result| ir.ty(result.value)).collect();
    let (exit, params) = begin_with(ir, &types);
    let results = results.iter().zip(params).map(|(&result, value)| Argument { value, ..result });
    let call = Call { arguments: Span::push(&mut ir.arguments, results), ..ir.calls[model.call()] };
    let call = ir.calls.add(call);
    ir.build(model.with_imm(call.0));
    for block in ends {
        let end = ir.terminator(block);
        let edge = match ir[end].op {
            Op::Ret => {
                let args: Vec<Value> = returned(ir, &ir[end]).iter().map(|result| result.value).collect();
                edge_with(ir, exit, &args)
            }
            _ => edge_with_anything(ir, exit),
        };
        ir[end].op = Op::Jump;
        ir.blocks[block].edges = Span::push(&mut ir.edges, [edge]);
    }
    flow.compute(ir);
    Some(exit)
}

fn make_reducible(ir: &mut Function, flow: &mut Analyses) -> Result<()> {
    for _ in 0..MOST_IRREDUCIBLE_CYCLES {
        let Analyses { graph, dominators, .. } = &*flow;
        let is_side_entry = |&block: &Block| {
            let mut sources = graph.predecessors(block).iter().map(|edge| edge.block);
            sources.any(|from| graph.goes_back(from, block) && !dominators.dominates(block, from))
        };
        let Some(entry) = graph.order.iter().copied().find(is_side_entry) else { return Ok(()) };
        let entries = entries_of_cycle(ir, flow, entry);
        dispatch(ir, flow, &entries);
        flow.compute(ir);
    }
    Err(Error::unsupported("this many loops with several entries"))
}

/// The entries of the largest cycle through `block` that stays below its immediate dominator.
fn entries_of_cycle(ir: &Function, flow: &Analyses, block: Block) -> Vec<Block> {
    let above = flow.dominators.parent(block);
    let sources = |to| flow.graph.predecessors(to).iter().map(|edge| edge.block).collect::<Vec<_>>();
    let targets = |from| ir.edges_of(from).iter().map(|edge| edge.to).collect::<Vec<_>>();
    let reach = |neighbours: &dyn Fn(Block) -> Vec<Block>| {
        let (mut seen, mut work) = (vec![false; ir.blocks.len()], vec![block]);
        while let Some(next) = work.pop() {
            if next != above
                && flow.dominators.dominates(above, next)
                && !std::mem::replace(&mut seen[next.index()], true)
            {
                work.extend(neighbours(next));
            }
        }
        seen
    };
    let (before, after) = (reach(&sources), reach(&targets));
    let is_inside = |other: &Block| before[other.index()] && after[other.index()];
    flow.graph
        .order
        .iter()
        .copied()
        .filter(|other| is_inside(other) && !sources(*other).iter().all(is_inside))
        .collect()
}

/// Leads all edges to `entries` through one new block, which is told where they were going.
fn dispatch(ir: &mut Function, flow: &Analyses, entries: &[Block]) {
    let mut types = vec![Type::I32];
    entries.iter().for_each(|&entry| types.extend(param_types(ir, entry)));
    let (hub, params) = begin_with(ir, &types);
    let anything: Vec<Value> = types.iter().map(|&ty| ir.undef(ty)).collect();
    let mut first = 1;
    for (index, &entry) in entries.iter().enumerate() {
        let (own, number) = (first..first + ir.params(entry).len(), ir.constant(Type::I32, index as i64));
        first = own.end;
        for &from in flow.graph.predecessors(entry) {
            let (place, mut args) = (edge_index(ir, from), anything.clone());
            args[0] = number;
            args[own.clone()].copy_from_slice(&ir.lists[ir.edges[place].args]);
            ir.edges[place] = Edge { weight: ir.edges[place].weight, ..edge_with(ir, hub, &args) };
        }
        let edge = edge_with(ir, entry, &params[own]);
        if index + 1 == entries.len() {
            jump(ir, edge);
        } else {
            let (is_it, next) = (ir.icmp(IntCondition::Eq, params[0], number), ir.new_block());
            branch(ir, is_it, [edge, Edge::to(next)]);
            ir.begin_block(next);
        }
    }
}

/// Gives each loop that cannot be left a way out that is never taken, so that the `exit` comes after it.
fn open_endless_loops(ir: &mut Function, flow: &mut Analyses, exit: Block) {
    let mut is_left = vec![false; flow.loops.loops.len()];
    for &block in &flow.graph.order {
        for edge in ir.edges_of(block) {
            for inner in loops_around(flow, block).take_while(|&inner| !flow.loops.contains(inner, edge.to)) {
                is_left[inner.index()] = true;
            }
        }
    }
    for (_, data) in flow.loops.loops.entries().filter(|(id, _)| !is_left[id.index()]) {
        let place = edge_index(ir, *flow.graph.predecessors(data.header).last().expect("a loop has an edge back"));
        let (back, (block, _)) = (ir.edges[place], begin_with(ir, &[]));
        let (always, out) = (ir.constant(Type::I1, 1), edge_with_anything(ir, exit));
        branch(ir, always, [back, out]);
        ir.edges[place] = Edge::to(block);
    }
    if is_left.contains(&false) {
        flow.compute(ir);
    }
}

/// From the innermost.
fn loops_around(flow: &Analyses, block: Block) -> impl Iterator<Item = Loop> {
    let some = |inner: Loop| inner.is_some().then_some(inner);
    std::iter::successors(some(flow.loops.of(block)), move |&inner| some(flow.loops.loops[inner].parent))
}

/// Gives each loop a new block to enter by, and one to go back by.
fn frame_loops(ir: &mut Function, flow: &mut Analyses) {
    for data in flow.loops.loops.iter() {
        let all = flow.graph.predecessors(data.header);
        let (entering, returning) =
            all.split_at(all.partition_point(|from| !flow.graph.goes_back(from.block, data.header)));
        for group in [entering, returning] {
            let types = if group.len() > 1 { param_types(ir, data.header) } else { Vec::new() };
            let (block, params) = begin_with(ir, &types);
            let mut onwards = edge_with(ir, data.header, &params);
            for &from in group {
                let place = edge_index(ir, from);
                ir.edges[place].to = block;
                if group.len() == 1 {
                    onwards.args = std::mem::take(&mut ir.edges[place].args);
                }
            }
            jump(ir, onwards);
        }
    }
    if !flow.loops.loops.is_empty() {
        flow.compute(ir);
    }
}

/// A preorder of the dominator tree, in which a block that lies outside its dominator's loop comes after that loop.
fn order(ir: &Function, flow: &Analyses) -> Vec<Block> {
    let mut children: IdVec<Block, [Vec<Block>; 2]> = ir.blocks.iter().map(|_| Default::default()).collect();
    for &block in &flow.graph.order[1..] {
        let parent = flow.dominators.parent(block);
        match loops_around(flow, parent).take_while(|&inner| !flow.loops.contains(inner, block)).last() {
            Some(left) => children[flow.loops.loops[left].header][1].push(block),
            None => children[parent][0].push(block),
        }
    }
    let (mut order, mut work) = (Vec::new(), vec![Block::ENTRY]);
    while let Some(block) = work.pop() {
        order.push(block);
        work.extend(children[block].iter().flatten().rev());
    }
    order
}
