//! What waits for the end of a body: where edges lead, their arguments, and uses that came before their definitions.

use super::Lower;
use super::control::Phi;
use backend_core::ids::Span;
use backend_core::ir::{Block, Function, Inst, Op, Value};
use backend_core::{Result, bail};

const NO_EDGE: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Links {
    /// By block, the last edge into it.
    last_into: Vec<u32>,
    /// By edge, the block that it leaves and the edge before it into the same block.
    sources: Vec<(Block, u32)>,
    /// By block, its edge into the block whose phis are being filled, if that is where the edge leads.
    edge_from: Vec<u32>,
    /// Instructions that a phi's constant needs, and the block that they must end.
    additions: Vec<(Block, Span)>,
}

impl Lower<'_> {
    /// `block_of` gives the block that a label names, or none.
    pub fn finish(&mut self, block_of: impl Fn(&Self, u32) -> Block) -> Result<()> {
        if !self.is_closed() {
            bail!("the last block has no terminator");
        }
        if !self.awaited.is_empty() {
            bail!("a value is used but never defined");
        }
        self.function.location = backend_core::ir::Location::NONE;
        let count = self.function.blocks.len();
        let target = |this: &Self, label: Block| match block_of(this, label.0) {
            Block::ENTRY => bail!("nothing may lead to the first block"),
            block if block.index() < count => Ok(block),
            _ => bail!("a block is used but never defined"),
        };
        for index in 0..self.function.edges.len() {
            self.function.edges[index].to = target(self, self.function.edges[index].to)?;
        }
        if !self.flow.phis.is_empty() {
            self.fill_edges(&block_of)?;
        }
        for index in 0..self.function.labels.len() {
            self.function.labels[index] = target(self, self.function.labels[index])?;
        }
        if !self.arrived.is_empty() {
            self.replace_stand_ins();
        }
        if self.has_vague_lifetime {
            drop_lifetimes(&mut self.function);
        }
        if self.flow.has_invoke || !self.function.landing_pads.is_empty() {
            check_unwinding(&self.function)?;
        }
        if count > 1 || !self.arrived.is_empty() {
            self.dominance.check(&self.function)?;
        }
        Ok(())
    }

    fn fill_edges(&mut self, block_of: &impl Fn(&Self, u32) -> Block) -> Result<()> {
        let (mut links, phis) = (std::mem::take(&mut self.flow.links), std::mem::take(&mut self.flow.phis));
        links.link(&self.function);
        let mut ends = phis.iter().skip(1).map(|phi| phi.start).chain([self.flow.incoming.len() as u32]);
        for phis in phis.chunk_by(|a, b| a.block == b.block) {
            let block = phis[0].block;
            self.place = phis[0].place;
            let sources = links.make_room(&mut self.function, block)?;
            for (phi, end) in phis.iter().zip(&mut ends) {
                self.place = phi.place;
                let mut filled = 0;
                for index in phi.start..end {
                    let (slot, label) = self.flow.incoming[index as usize];
                    filled += usize::from(self.pass(phi, slot, block_of(self, label), &mut links)?);
                }
                if filled < sources {
                    bail!("a phi lacks a value for a block that leads to it");
                }
            }
            if !self.function.assembly.is_empty() {
                links.copy_to_parallel_edges(&mut self.function, block);
            }
        }
        links.place_additions(&mut self.function);
        (self.flow.links, self.flow.phis) = (links, phis);
        Ok(())
    }

    /// Puts a phi's value on the edge from `source`. Returns false if one was there.
    #[inline(always)]
    fn pass(&mut self, phi: &Phi, slot: u32, source: Block, links: &mut Links) -> Result<bool> {
        let edge = links.edge_from.get(source.index()).and_then(|&edge| self.function.edges.get(edge as usize));
        let Some(edge) = edge.filter(|edge| edge.to == phi.block) else {
            bail!("a phi has a value for a block that does not lead to it");
        };
        let (first, scalars) = ((edge.args.start + phi.first_param) as usize, self.types.scalars(phi.ty));
        if scalars > 0 && self.function.lists[first].is_some() {
            return Ok(false);
        }
        let operand = match self.slots.get(slot as usize) {
            Some(slot) if slot.value.is_some() => super::Operand { ty: slot.ty, value: slot.value },
            _ => self.constant_in(slot, source, links)?,
        };
        self.types.expect(phi.ty, operand.ty)?;
        for index in 0..scalars {
            self.function.lists[first + index as usize] = self.scalar(operand, index);
        }
        Ok(true)
    }

    fn constant_in(&mut self, slot: u32, block: Block, links: &mut Links) -> Result<super::Operand> {
        let (start, body) = (self.function.order.len(), self.function.begin_block(block));
        let operand = self.defined(slot)?;
        self.function.blocks[block].body = body;
        let added = Span::new(start, self.function.order.len());
        links.additions.extend((!added.is_empty()).then_some((block, added)));
        self.function.current = Block::NONE;
        Ok(operand)
    }

    #[cold]
    fn replace_stand_ins(&mut self) {
        let function = &mut self.function;
        let mut real: Vec<Value> = function.insts.ids().collect();
        for (&stand_in, &value) in &self.arrived {
            real[stand_in.index()] = value;
            function[stand_in] = Inst::new(Op::Undef, function.ty(stand_in), []);
        }
        // A stand-in may stand for another. Doubling ends chains quickly; a circle, in dead code, ends on an `undef`.
        for _ in 0..=self.arrived.len().ilog2() {
            for stand_in in self.arrived.keys() {
                real[stand_in.index()] = real[real[stand_in.index()].index()];
            }
        }
        let first = self.arrived.keys().min().map_or(0, |first| first.index());
        let operands = function.insts.split_at_mut(first).1.iter_mut().flat_map(Inst::operands_mut);
        let arguments = function.arguments.iter_mut().map(|argument| &mut argument.value);
        operands.chain(arguments).chain(function.lists.iter_mut()).for_each(|value| *value = real[value.index()]);
    }
}

impl Links {
    fn link(&mut self, function: &Function) {
        for by_block in [&mut self.last_into, &mut self.edge_from] {
            by_block.clear();
            by_block.resize(function.blocks.len(), NO_EDGE);
        }
        self.sources.clear();
        self.additions.clear();
        // Blocks were closed in order, so their edges are too.
        for (block, data) in function.blocks.entries() {
            for edge in data.edges.range() {
                let before = std::mem::replace(&mut self.last_into[function.edges[edge].to.index()], edge as u32);
                self.sources.push((block, before));
            }
        }
    }

    /// Gives each edge into `block` its arguments, all none. Returns how many blocks those edges leave.
    fn make_room(&mut self, function: &mut Function, block: Block) -> Result<usize> {
        let (params, mut edge) = (function.blocks[block].params.len(), self.last_into[block.index()]);
        let (mut sources, mut last_source) = (0, Block::NONE);
        while let Some(&(source, before)) = self.sources.get(edge as usize) {
            if function.lists.len() > crate::limits::FUNCTION_VALUES {
                bail!("the phis have more than {} values", crate::limits::FUNCTION_VALUES);
            }
            function.edges[edge as usize].args =
                Span::push(&mut function.lists, std::iter::repeat_n(Value::NONE, params));
            self.edge_from[source.index()] = edge;
            sources += usize::from(source != last_source);
            (edge, last_source) = (before, source);
        }
        Ok(sources)
    }

    /// An `asm goto` may have several edges to one block, of which only the first has been filled.
    fn copy_to_parallel_edges(&self, function: &mut Function, block: Block) {
        let mut edge = self.last_into[block.index()];
        while let Some(&(source, before)) = self.sources.get(edge as usize) {
            let (from, to) =
                (function.edges[self.edge_from[source.index()] as usize].args, function.edges[edge as usize].args);
            function.lists.copy_within(from.range(), to.start as usize);
            edge = before;
        }
    }

    fn place_additions(&mut self, function: &mut Function) {
        self.additions.sort_by_key(|addition| addition.0);
        for additions in self.additions.chunk_by(|a, b| a.0 == b.0) {
            let old = function.begin_block(additions[0].0).range();
            let added = additions.iter().flat_map(|addition| addition.1.range());
            for position in (old.start..old.end - 1).chain(added).chain([old.end - 1]) {
                function.append(function.order[position]);
            }
        }
        function.current = Block::NONE;
    }
}

#[cold]
fn drop_lifetimes(function: &mut Function) {
    for block in function.blocks.ids() {
        for position in function.begin_block(block).range() {
            let value = function.order[position];
            if !matches!(function[value].op, Op::LifetimeStart | Op::LifetimeEnd) {
                function.append(value);
            }
        }
    }
    function.current = Block::NONE;
}

fn check_unwinding(function: &Function) -> Result<()> {
    for block in function.blocks.ids() {
        let invokes = function[function.terminator(block)].op == Op::Invoke;
        for (index, edge) in function.edges_of(block).iter().enumerate() {
            if (function[function.body(edge.to)[0]].op == Op::LandingPad) != (invokes && index == 1) {
                bail!("an `invoke` must unwind to a `landingpad`, and nothing else may lead to one");
            }
        }
    }
    Ok(())
}
