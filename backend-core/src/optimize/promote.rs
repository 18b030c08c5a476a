//! Turns the fields of a local whose address goes nowhere into SSA values.
//!
//! A block gets a parameter for a field where the field is live and different values meet. The work for a field is the
//! size of its live range.

use crate::graph::Graph;
use crate::ids::{IdVec, Span};
use crate::ir::{Block, Function, Inst, Local, Op, Type, Value};
use crate::machine::SlotKind;

/// Fields stay in memory once their live ranges have covered this many blocks for each instruction.
const WORK_PER_INSTRUCTION: usize = 16;

/// A load or a store of a field.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Touch {
    local: Local,
    offset: i64,
    ty: Type,
    /// In reverse postorder, so that those of one block are together and in order.
    position: u32,
    value: Value,
}

#[derive(Clone, Copy, Default)]
struct BlockState {
    /// The field that the rest is about.
    field: u32,
    is_live: bool,
    /// What the block stores last, and what the field holds at its start.
    stored: Value,
    incoming: Value,
}

#[derive(Default)]
pub struct Promoter {
    escapes: IdVec<Local, bool>,
    touches: Vec<Touch>,
    states: IdVec<Block, BlockState>,
    field: u32,
    live: Vec<Block>,
    /// The parameters to add, and the arguments to add by the index of their edge.
    params: Vec<(Block, Value)>,
    args: Vec<(u32, Value)>,
}

impl Promoter {
    /// `allows` is asked once for each local that can be promoted.
    pub fn promote_locals(&mut self, ir: &mut Function, graph: &Graph, mut allows: impl FnMut() -> bool) {
        if ir.locals.is_empty() || ir.calls.iter().any(|call| call.flags.contains(crate::ir::CallFlags::RETURNS_TWICE))
        {
            return;
        }
        self.find_touches(ir, graph);
        if self.touches.is_empty() {
            return;
        }
        self.states.reset(ir.blocks.len(), BlockState::default());
        self.field = 0;
        let (touches, mut budget) = (std::mem::take(&mut self.touches), WORK_PER_INSTRUCTION * ir.order.len());
        for local in touches.chunk_by(|a, b| a.local == b.local) {
            let is_same = |a: &Touch, b: &Touch| (a.offset, a.ty) == (b.offset, b.ty);
            let is_apart = |pair: &[Touch]| pair[0].offset.saturating_add(pair[0].ty.bytes().into()) <= pair[1].offset;
            if budget > 0 && local.windows(2).all(|pair| is_same(&pair[0], &pair[1]) || is_apart(pair)) && allows() {
                for field in local.chunk_by(is_same) {
                    self.promote_field(ir, graph, field);
                    budget = budget.saturating_sub(self.live.len());
                }
            } else {
                self.escapes[local[0].local] = true;
            }
        }
        self.touches = touches;
        self.rewrite(ir, graph);
    }

    fn find_touches(&mut self, ir: &Function, graph: &Graph) {
        self.touches.clear();
        self.escapes.clear();
        self.escapes.extend(ir.locals.iter().map(|local| local.kind != SlotKind::Local));
        let escape = |escapes: &mut IdVec<Local, bool>, value: Value| {
            if ir[value].op == Op::Local {
                escapes[ir[value].local()] = true;
            }
        };
        for &block in &graph.order {
            for &value in ir.body(block) {
                let inst = &ir[value];
                let (address, ty) = match inst.op {
                    Op::Load if !inst.access().is_volatile() => (&ir[inst.args[0]], inst.ty),
                    Op::Store if !inst.access().is_volatile() => {
                        escape(&mut self.escapes, inst.args[0]);
                        (&ir[inst.args[1]], ir.ty(inst.args[0]))
                    }
                    Op::LifetimeStart | Op::LifetimeEnd => continue,
                    _ => {
                        ir.for_each_operand(inst, |operand| escape(&mut self.escapes, operand));
                        continue;
                    }
                };
                if address.op == Op::Local && !self.escapes[address.local()] {
                    let position = self.touches.len() as u32;
                    self.touches.push(Touch { local: address.local(), offset: address.bits(), ty, position, value });
                }
            }
            ir.edges_of(block)
                .iter()
                .flat_map(|edge| &ir.lists[edge.args])
                .for_each(|&arg| escape(&mut self.escapes, arg));
        }
        self.touches.retain(|touch| !self.escapes[touch.local]);
        self.touches.sort_unstable();
    }

    fn state(&mut self, block: Block) -> &mut BlockState {
        let state = &mut self.states[block];
        if state.field != self.field {
            *state = BlockState { field: self.field, ..BlockState::default() };
        }
        state
    }

    fn mark_live(&mut self, block: Block) {
        if !std::mem::replace(&mut self.state(block).is_live, true) {
            self.live.push(block);
        }
    }

    fn outgoing(&mut self, block: Block) -> Value {
        let state = self.state(block);
        if state.stored.is_some() { state.stored } else { state.incoming }
    }

    /// Makes each load a copy of what it would read.
    fn promote_field(&mut self, ir: &mut Function, graph: &Graph, touches: &[Touch]) {
        self.field += 1;
        self.live.clear();
        for touch in touches {
            let inst = ir[touch.value];
            match (inst.op, self.state(inst.block).stored) {
                (Op::Store, _) => self.state(inst.block).stored = inst.args[0],
                (_, Value::NONE) => self.mark_live(inst.block),
                (_, stored) => ir[touch.value] = copy_of(&inst, stored),
            }
        }
        let mut next = 0;
        while let Some(&block) = self.live.get(next) {
            next += 1;
            for edge in graph.predecessors(block) {
                if self.state(edge.block).stored.is_none() {
                    self.mark_live(edge.block);
                }
            }
        }
        self.live.sort_unstable_by_key(|&block| graph.position[block]);
        self.find_incoming(ir, graph, touches[0].ty);
        for touch in touches {
            let inst = ir[touch.value];
            if inst.op == Op::Load {
                ir[touch.value] = copy_of(&inst, self.state(inst.block).incoming);
            }
        }
    }

    /// Starts with no parameters, and adds one wherever different values meet, until nothing changes. Each round is
    /// right for one more level of loops.
    fn find_incoming(&mut self, ir: &mut Function, graph: &Graph, ty: Type) {
        const MOST_ROUNDS: usize = 6;
        let (undefined, first_param) = (ir.undef(ty), self.params.len());
        for round in 0.. {
            let mut is_settled = true;
            for index in 0..self.live.len() {
                let block = self.live[index];
                let known = self.state(block).incoming;
                if known.is_some() && known > undefined && ir[known].block == block {
                    continue;
                }
                let (mut value, mut differs) = (Value::NONE, false);
                let edges = graph.predecessors(block);
                for edge in edges {
                    let arriving = self.outgoing(edge.block);
                    differs |= value.is_some() && arriving.is_some() && arriving != value;
                    value = if arriving.is_some() { arriving } else { value };
                }
                let is_header = edges.last().is_some_and(|edge| graph.goes_back(edge.block, block));
                // A value that has changed since the last round has not come round the loop yet.
                let is_stale = is_header && known.is_some() && round < MOST_ROUNDS && {
                    let entering = self.outgoing(edges[0].block);
                    value = entering;
                    entering != known
                };
                if (differs && !is_stale) || (is_header && round >= MOST_ROUNDS) {
                    value = ir.new_param(block, ty);
                    self.params.push((block, value));
                }
                let value = if value.is_none() { undefined } else { value };
                is_settled &= value == known || (round == 0 && !is_header);
                self.state(block).incoming = value;
            }
            if is_settled {
                break;
            }
        }
        for index in first_param..self.params.len() {
            for edge in graph.predecessors(self.params[index].0) {
                let arg = self.outgoing(edge.block);
                self.args.push((ir.blocks[edge.block].edges.start + edge.edge, arg));
            }
        }
    }

    fn rewrite(&mut self, ir: &mut Function, graph: &Graph) {
        let mut params = std::mem::take(&mut self.params);
        params.sort_by_key(|&(block, _)| block);
        for added in params.chunk_by(|a, b| a.0 == b.0) {
            let block = &mut ir.blocks[added[0].0];
            block.params = extended(&mut ir.lists, block.params, added.iter().map(|&(_, param)| param));
        }
        self.args.sort_by_key(|&(edge, _)| edge);
        for added in self.args.chunk_by(|a, b| a.0 == b.0) {
            let edge = &mut ir.edges[added[0].0 as usize];
            edge.args = extended(&mut ir.lists, edge.args, added.iter().map(|&(_, arg)| arg));
        }
        self.args.clear();
        for &block in &graph.order {
            for position in ir.begin_block(block).range() {
                let value = ir.order[position];
                ir.replace_operands(value, Function::original);
                let inst = &ir[value];
                let address = inst.operands().last().map(|&address| &ir[address]);
                let is_gone = matches!(inst.op, Op::Store | Op::LifetimeStart | Op::LifetimeEnd)
                    && address.is_some_and(|address| address.op == Op::Local && !self.escapes[address.local()]);
                if !is_gone && inst.op != Op::Copy {
                    ir.append(value);
                }
            }
            ir.replace_edge_arguments(block, Function::original);
        }
    }
}

fn copy_of(inst: &Inst, value: Value) -> Inst {
    Inst { op: Op::Copy, args: [value, Value::NONE, Value::NONE], imm: 0, ..*inst }
}

/// A new list: `list`, then `more`.
pub fn extended(pool: &mut Vec<Value>, list: Span, more: impl IntoIterator<Item = Value>) -> Span {
    let start = pool.len();
    pool.extend_from_within(list.range());
    pool.extend(more);
    Span::new(start, pool.len())
}
