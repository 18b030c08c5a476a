//! Block parameters, edges, and the terminators whose edges cannot be split.

use super::Legalizer;
use super::types::{Form, Leaves};
use crate::ids::Span;
use crate::ir::{Argument, Block, Build, Call, Edge, Inst, IntCondition, Op, Type, Value};
use crate::{Error, Result};
use smallvec::SmallVec;

impl Legalizer<'_, '_> {
    pub(super) fn end_block(&mut self, terminator: Inst, edges: impl IntoIterator<Item = Edge>) {
        self.ir.build(terminator);
        self.ir.set_edges(edges);
    }

    pub(super) fn jump(&mut self, edge: Edge) {
        self.end_block(Inst::new(Op::Jump, Type::VOID, []), [edge]);
    }

    pub(super) fn branch(&mut self, condition: Value, taken: Edge, otherwise: Edge) {
        self.end_block(Inst::new(Op::Br, Type::VOID, [condition]), [taken, otherwise]);
    }

    /// Builds a loop. `turn` gives the next values and whether they are the last, which are then returned.
    pub(super) fn repeat<const N: usize>(
        &mut self,
        first: [Value; N],
        turn: impl FnOnce(&mut Self, [Value; N]) -> ([Value; N], Value),
    ) -> [Value; N] {
        let (again, done, mut params) = (self.ir.new_block(), self.ir.new_block(), Leaves::new());
        let edge_with = |own: &mut Self, values: [Value; N]| {
            let mut leaves = Leaves::new();
            values.into_iter().for_each(|value| own.push_leaves(value, &mut leaves));
            Edge { args: Span::push(&mut own.ir.lists, leaves), ..Edge::to(again) }
        };
        let entry = edge_with(self, first);
        self.jump(entry);
        self.ir.begin_block(again);
        let current = first.map(|value| self.new_params(again, self.ir.ty(value), &mut params));
        self.ir.blocks[again].params = Span::push(&mut self.ir.lists, params);
        let (next, is_done) = turn(self, current);
        let back = edge_with(self, next);
        self.branch(is_done, Edge::to(done), back);
        self.ir.begin_block(done);
        next
    }

    /// A value of type `ty`, whose leaves are new parameters of `block`.
    fn new_params(&mut self, block: Block, ty: Type, params: &mut Leaves) -> Value {
        self.assemble(ty, &mut |own, ty| {
            params.push(own.ir.new_param(block, ty));
            params[params.len() - 1]
        })
    }

    /// Replaces each parameter of an illegal type by its leaves. What a landing pad receives becomes parameters too, as
    /// each `invoke` gets a pad of its own.
    pub(super) fn lower_block_params(&mut self, block: Block) {
        let first = self.ir[self.ir.order[self.rest.start as usize]];
        let is_legal = |&param: &Value| self.buffers.forms[param] == Form::Legal;
        if first.op != Op::LandingPad && self.ir.params(block).iter().all(is_legal) {
            return;
        }
        let mut old = Leaves::from(self.ir.params(block));
        if first.op == Op::LandingPad {
            self.rest.start += 1;
            old.extend(self.ir.arguments[self.ir.calls[first.call()].results].iter().map(|result| result.value));
        }
        let mut params = Leaves::new();
        for param in old {
            let whole = self.new_params(block, self.ir.ty(param), &mut params);
            self.alias(param, whole);
        }
        self.ir.blocks[block].params = Span::push(&mut self.ir.lists, params);
    }

    /// Gives the current block the edges of the one being rewritten, with legal arguments.
    #[inline]
    pub(super) fn lower_edges(&mut self) {
        self.ir.blocks[self.ir.current].edges = self.edges;
        for index in self.edges.range() {
            let args = self.ir.edges[index].args;
            if self.ir.lists[args].iter().any(|&arg| self.buffers.forms[arg] != Form::Legal) {
                self.ir.edges[index] = self.lowered_edge(index - self.edges.start as usize, &[]);
            }
        }
    }

    /// A copy of an edge of the block being rewritten, with legal arguments, and `more` after them.
    pub(super) fn lowered_edge(&mut self, index: usize, more: &[Value]) -> Edge {
        let edge = self.ir.edges[self.edges][index];
        let mut leaves = Leaves::new();
        edge.args.range().for_each(|position| self.push_leaves(self.ir.lists[position], &mut leaves));
        Edge { args: Span::push(&mut self.ir.lists, leaves.into_iter().chain(more.iter().copied())), ..edge }
    }

    /// Fills `pad`, which receives an exception and goes on along the second edge of the `invoke` being rewritten.
    pub(super) fn build_landing_pad(&mut self, pad: Block) -> Result<()> {
        let shared = self.ir.edges[self.edges][1].to;
        let original = self.abi.pads[shared];
        let registers = self.abi.convention.exception;
        let results: SmallVec<Argument, 2> = self.ir.arguments[self.ir.calls[original].results].into();
        if results.len() > registers.len() || results.iter().any(|result| !self.is_held(self.ir.ty(result.value))) {
            return Err(Error::unsupported("a landing pad of this type"));
        }
        self.ir.begin_block(pad);
        let (call, start) = (self.ir.calls.next_id(), self.ir.arguments.len());
        let values: Leaves = results.iter().map(|result| self.ir.new_result(call, self.ir.ty(result.value))).collect();
        for (&value, &register) in values.iter().zip(registers) {
            self.ir.arguments.push(Argument::in_register(value, register));
        }
        let results = Span::new(start, self.ir.arguments.len());
        let receiving = Call { results, ..self.ir.calls[original] };
        self.ir.calls.push(receiving);
        self.ir.build(Inst::new(Op::LandingPad, Type::VOID, []).with_imm(call.0));
        let edge = self.lowered_edge(1, &values);
        self.jump(edge);
        Ok(())
    }

    /// A label becomes the address of a new block on the branch's edge. It can be that for only one branch, so any
    /// later one (front ends make just one) compares its address with the label instead.
    pub(super) fn lower_indirect_branch(&mut self, inst: &Inst) -> Result<()> {
        let address = inst.args[0];
        if self.buffers.claimed.is_empty() {
            self.buffers.claimed.reset(self.buffers.graph.position.len(), (u32::MAX, false));
            for (label, &block) in self.ir.labels.iter().enumerate() {
                self.buffers.claimed[block].0 = label as u32;
            }
        }
        let mut own = Vec::new();
        for index in 0..self.edges.len() {
            let edge = self.lowered_edge(index, &[]);
            let (label, is_claimed) = self.buffers.claimed[edge.to];
            self.buffers.claimed[edge.to].1 = true;
            if label == u32::MAX {
                continue;
            }
            let next = self.ir.new_block();
            if is_claimed {
                let known = self.ir.block_address(self.ir.ty(address), label);
                let is_it = self.icmp(IntCondition::Eq, address, known);
                self.branch(is_it, Edge { weight: 0, ..edge }, Edge::to(next));
                self.ir.begin_block(next);
            } else {
                self.ir.labels[label as usize] = next;
                own.push((next, edge));
            }
        }
        let terminator = if own.is_empty() { Inst::new(Op::Unreachable, Type::VOID, []) } else { *inst };
        self.ir.build(terminator);
        self.go_by_own_blocks(&own);
        Ok(())
    }

    /// Gives the current block an edge to each of these new blocks, which then takes the edge beside it.
    fn go_by_own_blocks(&mut self, own: &[(Block, Edge)]) {
        self.ir.set_edges(own.iter().map(|&(to, edge)| Edge { weight: edge.weight, ..Edge::to(to) }));
        for &(block, edge) in own {
            self.ir.begin_block(block);
            self.jump(edge);
        }
    }

    pub(super) fn lower_assembly(&mut self, value: Value) -> Result<()> {
        let inst = self.ir[value];
        let call = self.ir.calls[inst.call()];
        if inst.op == Op::AsmGoto && !call.results.is_empty() {
            return Err(Error::unsupported("`asm goto` with outputs in registers"));
        }
        for index in call.arguments.range().chain(call.results.range()) {
            let operand = self.resolve(self.ir.arguments[index].value);
            if !self.is_held(self.ir.ty(operand)) {
                return Err(Error::unsupported(format_args!("inline assembly with a {} operand", self.ir.ty(operand))));
            }
            self.ir.arguments[index].value = operand;
        }
        self.store_tied_inputs(&call);
        self.place_call(value);
        if inst.op == Op::AsmGoto {
            let own: Vec<_> =
                (0..self.edges.len()).map(|index| (self.ir.new_block(), self.lowered_edge(index, &[]))).collect();
            self.go_by_own_blocks(&own);
        }
        Ok(())
    }

    /// An input that is tied to an output in memory is put there first.
    fn store_tied_inputs(&mut self, call: &crate::ir::Call) {
        let mut arguments = self.ir.arguments[call.arguments].iter().map(|argument| argument.value);
        let (mut addresses, mut stores) = (Vec::new(), Vec::new());
        for constraint in self.ir.assembly[call.detail as usize].constraints.split(',') {
            let is_in_memory = constraint.contains('*');
            let argument =
                (is_in_memory || !constraint.starts_with(['=', '~', '!'])).then(|| arguments.next()).flatten();
            let tie = constraint.split('|').find_map(|letters| letters.parse::<usize>().ok());
            stores.extend(argument.zip(tie.and_then(|output| *addresses.get(output)?)));
            addresses.push(argument.filter(|_| is_in_memory));
        }
        for (input, address) in stores {
            self.store(crate::ir::Access::aligned(1), input, address);
        }
    }
}
