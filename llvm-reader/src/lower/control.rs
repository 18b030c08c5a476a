//! Terminators and phis. Until the body is finished, an edge leads to a label rather than to a block.

use super::{Lower, Operand};
use crate::types::Ty;
use backend_core::ids::Span;
use backend_core::ir::{Block, Case, Edge, Inst, Op, Type, Value};
use backend_core::{Result, bail};
use rustc_hash::FxHashMap;

pub(super) struct Phi {
    pub block: Block,
    pub ty: Ty,
    /// How many of the block's parameters come before its own.
    pub first_param: u32,
    /// Where its `incoming` values start. They end where those of the next phi do.
    pub start: u32,
    pub place: usize,
}

#[derive(Default)]
pub(super) struct Flow {
    pub phis: Vec<Phi>,
    /// A slot, and the label that its value comes from.
    pub incoming: Vec<(u32, u32)>,
    /// By label, the last edge made to it by a terminator that shares its edges.
    shared_edges: Vec<u32>,
    label_positions: FxHashMap<u32, u32>,
    case_values: Vec<i64>,
    pub has_invoke: bool,
    pub links: super::finish::Links,
}

impl Flow {
    pub fn clear(&mut self) {
        self.phis.clear();
        self.incoming.clear();
        self.shared_edges.clear();
        self.label_positions.clear();
        self.has_invoke = false;
    }
}

/// A `switch` or `indirectbr` whose targets are being read.
pub struct Multiway {
    subject: Operand,
    first_edge: usize,
    first_case: usize,
}

impl Lower<'_> {
    /// Ends the current block, whose edges start at `first_edge`.
    #[inline(always)]
    pub(super) fn close_block(&mut self, first_edge: usize) {
        let function = &mut self.function;
        let block = &mut function.blocks[function.current];
        (block.edges, block.body.end) = (Span::new(first_edge, function.edges.len()), function.order.len() as u32);
        function.current = Block::NONE;
    }

    #[inline(always)]
    pub(super) fn terminate<const N: usize>(&mut self, inst: Inst, labels: [u32; N]) {
        let first_edge = self.function.edges.len();
        for label in labels {
            self.function.edges.push(Edge::to(Block(label)));
        }
        self.emit(inst);
        self.close_block(first_edge);
    }

    #[inline(always)]
    pub fn jump(&mut self, label: u32) {
        self.terminate(Inst::new(Op::Jump, Type::VOID, []), [label]);
    }

    /// `condition` is an `i1`.
    #[inline(always)]
    pub fn branch(&mut self, condition: Value, taken: u32, not_taken: u32) {
        if taken == not_taken {
            return self.jump(taken);
        }
        self.terminate(Inst::new(Op::Br, Type::VOID, [condition]), [taken, not_taken]);
    }

    pub fn unreachable(&mut self) {
        self.terminate(Inst::new(Op::Unreachable, Type::VOID, []), []);
    }

    pub fn begin_switch(&mut self, subject: Operand, default: u32) -> Result<Multiway> {
        if !subject.ty.is_int() || subject.ty.ir.is_vector() {
            return Err(self.types.unexpected("an integer", subject.ty));
        }
        let switch = self.begin_multiway(subject);
        self.add_target(&switch, default);
        Ok(switch)
    }

    pub fn begin_indirect_branch(&mut self, address: Operand) -> Result<Multiway> {
        self.expect_pointer(address)?;
        Ok(self.begin_multiway(address))
    }

    fn begin_multiway(&self, subject: Operand) -> Multiway {
        Multiway { subject, first_edge: self.function.edges.len(), first_case: self.function.cases.len() }
    }

    /// Returns which of the block's edges leads to `label`.
    pub fn add_target(&mut self, multiway: &Multiway, label: u32) -> u32 {
        let (edges, shared) = (&mut self.function.edges, &mut self.flow.shared_edges);
        if shared.len() <= label as usize {
            shared.resize(label as usize + 1, u32::MAX);
        }
        let edge = &mut shared[label as usize];
        if !(multiway.first_edge..edges.len()).contains(&(*edge as usize)) {
            *edge = edges.len() as u32;
            edges.push(Edge::to(Block(label)));
        }
        *edge - multiway.first_edge as u32
    }

    pub fn add_case(&mut self, switch: &Multiway, value: Operand, label: u32) -> Result<()> {
        self.types.expect(switch.subject.ty, value.ty)?;
        if !matches!(self.function[value.value].op, Op::Const | Op::WideConst) {
            bail!("a case must be a constant integer");
        }
        let edge = self.add_target(switch, label);
        self.function.cases.push(Case { value: value.value, edge, weight: 0 });
        Ok(())
    }

    pub fn finish_multiway(&mut self, multiway: Multiway) -> Result<()> {
        let Multiway { subject, first_edge, first_case } = multiway;
        let cases = Span::new(first_case, self.function.cases.len());
        if self.repeats_a_case(cases) {
            bail!("two cases have the same value");
        }
        self.emit(match subject.ty.is_pointer() {
            true => Inst::new(Op::IndirectBr, Type::VOID, [subject.value]),
            false => Inst::new(Op::Switch, Type::VOID, [subject.value]).with_span(cases),
        });
        self.close_block(first_edge);
        Ok(())
    }

    fn repeats_a_case(&mut self, cases: Span) -> bool {
        fn repeats<T: Ord>(items: &mut [T]) -> bool {
            items.sort_unstable();
            items.windows(2).any(|pair| pair[0] == pair[1])
        }
        let (function, narrow) = (&self.function, &mut self.flow.case_values);
        let values = || function.cases[cases].iter().map(|case| &function[case.value]);
        narrow.clear();
        narrow.extend(values().filter(|inst| inst.op == Op::Const).map(Inst::bits));
        let wide = values().filter(|inst| inst.op == Op::WideConst).map(|inst| &function.bytes[inst.span()]);
        repeats(narrow) || repeats(&mut wide.collect::<Vec<_>>())
    }

    /// Takes the `branch_weights` of a closed block's terminator, one for each successor as LLVM counts them.
    pub fn weigh(&mut self, block: Block, weights: &[u32]) {
        let function = &mut self.function;
        let (terminator, edges) = (function[function.terminator(block)], function.blocks[block].edges);
        let edges = &mut function.edges[edges];
        if terminator.op == Op::Switch && weights.len() == terminator.span().len() + 1 {
            edges[0].weight = weights[0];
            for (case, &weight) in function.cases[terminator.span()].iter_mut().zip(&weights[1..]) {
                case.weight = weight;
                edges[case.edge as usize].weight = edges[case.edge as usize].weight.saturating_add(weight);
            }
        } else if terminator.op != Op::Switch && weights.len() == edges.len() && edges.len() > 1 {
            edges.iter_mut().zip(weights).for_each(|(edge, &weight)| edge.weight = weight);
        }
    }

    /// Returns the position of `label` among those whose address is taken.
    pub fn take_address(&mut self, label: u32) -> u32 {
        let labels = &mut self.function.labels;
        *self.flow.label_positions.entry(label).or_insert_with(|| Span::push(labels, [Block(label)]).start)
    }

    /// Its values follow, by `add_incoming`.
    #[inline]
    pub fn phi(&mut self, ty: Ty) -> Result<Operand> {
        let block = self.function.current;
        let data = self.function.blocks[block];
        if !self.is_block_empty() || block == Block::ENTRY {
            bail!("a phi must be at the start of a block other than the first");
        }
        let (first_param, start) = (data.params.len() as u32, self.flow.incoming.len() as u32);
        self.flow.phis.push(Phi { block, ty, first_param, start, place: self.place });
        let operand = self.each_scalar(ty, |this, ty, _, _| {
            let param = this.function.new_param(block, ty.ir);
            this.function.lists.push(param);
            Ok(param)
        })?;
        let start = if data.params.is_empty() {
            self.function.lists.len() - self.types.scalars(ty) as usize
        } else {
            data.params.start as usize
        };
        self.function.blocks[block].params = Span::new(start, self.function.lists.len());
        Ok(operand)
    }

    #[inline]
    pub fn add_incoming(&mut self, slot: u32, label: u32) {
        self.flow.incoming.push((slot, label));
    }
}
