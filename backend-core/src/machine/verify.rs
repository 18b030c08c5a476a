//! Checks that a function is well formed: all that a stage may assume of it.

use super::{Block, Function, Inst, Kind, Operand, OperandFlags, VReg};
use crate::graph::{Dominators, Graph};
use crate::ids::IdVec;
use crate::ir::Module;
use crate::target::{Class, Opcode, OpcodeFlags, OperandInfo, Target};
use crate::{Error, Result, bail};

struct Verifier<'a> {
    function: &'a Function,
    target: &'a Target,
    module: &'a Module,
    is_laid_out: IdVec<Block, bool>,
}

/// Holds a function in SSA form to the rules of that form, and an assigned one to having its registers.
pub fn verify(function: &Function, target: &Target, module: &Module) -> Result<()> {
    if function.symbol.index() >= module.symbols.len() {
        bail!("a function needs a symbol");
    }
    let mut verifier =
        Verifier { function, target, module, is_laid_out: function.blocks.iter().map(|_| false).collect() };
    verifier.function().map_err(|error| error.in_function(module.display_name(function.symbol)))
}

fn within(place: impl std::fmt::Display, error: Error) -> Error {
    Error::new(format_args!("{place}: {}", error.message()))
}

impl Verifier<'_> {
    fn function(&mut self) -> Result<()> {
        let function = self.function;
        if function.layout.first() != Some(&Block::ENTRY) || !function.params(Block::ENTRY).is_empty() {
            bail!("the first block must be {}, with no parameters", Block::ENTRY);
        }
        for &block in &function.layout {
            if std::mem::replace(&mut self.is_laid_out[block], true) {
                bail!("{block} appears twice");
            }
        }
        if let Some(block) = function.labels.iter().find(|&&block| block.is_some() && !self.has(block)) {
            bail!("a label names {block}, which is not there");
        }
        let alignments = function.frame.slots.iter().map(|slot| slot.alignment);
        if !alignments.chain(function.constants.iter().map(|constant| constant.alignment)).all(u32::is_power_of_two) {
            bail!("an alignment must be a power of two");
        }
        for &block in &function.layout {
            self.block(block).map_err(|error| within(block, error))?;
        }
        if function.is_assigned { Ok(()) } else { self.single_assignment() }
    }

    fn has(&self, block: Block) -> bool {
        self.is_laid_out.get(block.index()) == Some(&true)
    }

    fn class(&self, operand: &Operand) -> &'static Class {
        self.target.class(self.function.vregs[operand.vreg()])
    }

    fn is_plain(&self, operand: &Operand, kind: Kind) -> bool {
        operand.kind == kind && operand.vreg().index() < self.function.vregs.len() && operand.flags.is_empty()
    }

    fn block(&self, block: Block) -> Result<()> {
        let (data, body) = (self.function.blocks[block], self.function.body(block));
        if !(data.frequency.is_finite() && data.frequency >= 0.0) {
            bail!("its frequency is {}", data.frequency);
        }
        if data.landing_pad.is_some_and(|pad| pad as usize >= self.function.landing_pads.len()) {
            bail!("its landing pad is not declared");
        }
        if !self
            .function
            .params(block)
            .iter()
            .all(|param| self.is_plain(param, Kind::Def) && !self.function.is_assigned)
        {
            bail!("a parameter must be a virtual register with no constraint, in a function not yet assigned");
        }
        let ends = |inst: &Inst| self.target.opcode(inst.opcode).flags.contains(OpcodeFlags::ENDS);
        // Laying out and relaxing branches may leave several at the end of a block, or none.
        if !self.function.is_assigned && (body.is_empty() || body.iter().position(ends) != Some(body.len() - 1)) {
            bail!("its last instruction, and no other, must end it");
        }
        let mut status = 0;
        for (index, &inst) in body.iter().enumerate() {
            let info = self.target.opcode(inst.opcode);
            let mut check = || {
                if info.reads & !status != 0 && !self.function.is_assigned {
                    bail!("it reads a status register that the block has not written");
                }
                status |= info.writes;
                self.placement(block, body, index)?;
                self.instruction(block, inst)
            };
            check().map_err(|error| within(format_args!("`{}`, instruction {index}", info.name), error))?;
        }
        self.edges(block)
    }

    fn placement(&self, block: Block, body: &[Inst], index: usize) -> Result<()> {
        let edges = self.function.edges_of(block).len();
        let (opcode, flags) = (body[index].opcode, self.target.opcode(body[index].opcode).flags);
        let follows_call = index != 0 && self.target.opcode(body[index - 1].opcode).flags.contains(OpcodeFlags::CALLS);
        let wanted = match opcode {
            Opcode::RECEIVE if index != 0 && !self.function.is_assigned => bail!("it must open its block"),
            Opcode::AFTER_INVOKE if !follows_call => bail!("it must follow a call"),
            Opcode::AFTER_INVOKE => 2,
            Opcode::JUMP => 1,
            Opcode::UNREACHABLE => 0,
            _ if flags.contains(OpcodeFlags::BRANCHES) => 2,
            _ if flags.contains(OpcodeFlags::RETURNS) => 0,
            _ => edges,
        };
        if edges != wanted && !self.function.is_assigned {
            bail!("it needs {wanted} edges, not {edges}");
        }
        Ok(())
    }

    fn edges(&self, block: Block) -> Result<()> {
        for edge in self.function.edges_of(block) {
            if !self.has(edge.to) || edge.to == Block::ENTRY && !self.function.is_assigned {
                bail!("no edge can lead to {}", edge.to);
            }
            if !(0.0..=1.001).contains(&edge.probability) {
                bail!("the edge to {} has the probability {}", edge.to, edge.probability);
            }
            let (args, params) = (&self.function.operands[edge.args], self.function.params(edge.to));
            let shape = |operand| (self.class(operand).bank, self.class(operand).width, self.class(operand).bytes);
            let fits = |(arg, param)| {
                self.is_plain(arg, Kind::Use) && self.is_plain(param, Kind::Def) && shape(arg) == shape(param)
            };
            if args.len() != params.len() || !args.iter().zip(params).all(fits) {
                bail!("the arguments do not match the parameters of {}", edge.to);
            }
        }
        Ok(())
    }

    fn instruction(&self, block: Block, inst: Inst) -> Result<()> {
        let operands = self.function.operands_of(inst);
        let infos = self.target.opcode(inst.opcode).operands;
        if operands.len() < infos.len() {
            bail!("it needs {} operands", infos.len());
        }
        for (place, operand) in operands.iter().enumerate() {
            let check = self
                .reference(block, operand)
                .and_then(|()| infos.get(place).map_or(Ok(()), |info| self.fit(operand, info)));
            check.map_err(|error| within(format_args!("operand {place}"), error))?;
        }
        self.constraints(operands)?;
        if !self.has_generic_shape(inst.opcode, operands) {
            bail!("these are not the operands that it takes");
        }
        let is_repeatable =
            matches!(operands, [def, rest @ ..] if def.kind == Kind::Def && !rest.iter().any(Operand::is_virtual));
        if self.target.opcode(inst.opcode).flags.contains(OpcodeFlags::REMATERIALIZES) && !is_repeatable {
            bail!("it must define one register from no virtual ones");
        }
        Ok(())
    }

    fn reference(&self, block: Block, operand: &Operand) -> Result<()> {
        let function = self.function;
        let count = match operand.kind {
            Kind::Number => return Ok(()),
            Kind::Use | Kind::Def | Kind::Debug => {
                let needs_register =
                    operand.vreg().is_none() || function.is_assigned || operand.flags.contains(OperandFlags::FIXED);
                if needs_register && operand.reg.index() >= self.target.units.len() {
                    bail!("it has no register");
                } else if operand.vreg().is_none() {
                    return Ok(());
                }
                function.vregs.len()
            }
            Kind::Slot => function.frame.slots.len(),
            Kind::Symbol => self.module.symbols.len(),
            Kind::Runtime => function.runtime.len(),
            Kind::Constant => function.constants.len(),
            Kind::Table => function.tables.len(),
            Kind::Label => function.labels.len(),
            Kind::Edge => function.edges_of(block).len(),
            Kind::Clobbers => function.clobbers.len(),
        };
        if operand.id as usize >= count {
            bail!("what it names is not declared");
        }
        let entries = || &function.table_edges[function.tables[operand.id as usize]];
        let is_branch =
            || function.body(block).last().is_some_and(|&last| function.operands_of(last).contains(operand));
        if operand.kind == Kind::Table
            && is_branch()
            && entries().iter().any(|&edge| edge as usize >= function.edges_of(block).len())
        {
            bail!("its table names an edge that the block lacks");
        }
        Ok(())
    }

    fn fit(&self, operand: &Operand, info: &OperandInfo) -> Result<()> {
        match info {
            OperandInfo::Base { .. } if operand.kind == Kind::Slot => {}
            OperandInfo::Register { class, .. } | OperandInfo::Base { class, .. } => {
                let class = self.target.class(*class);
                let is_inside =
                    || self.class(operand).members.0.iter().zip(class.members.0).all(|(own, all)| own & !all == 0);
                if !operand.is_register() {
                    bail!("it must be a register");
                } else if operand.is_virtual() && operand.reg.is_none() && !is_inside() {
                    bail!(
                        "{} is of class `{}`, which is not within `{}`",
                        operand.vreg(),
                        self.class(operand).name,
                        class.name
                    );
                }
            }
            OperandInfo::Source(source) if !operand.is_register() && !source.holds(operand) => {
                bail!("it must be a register, or a number that the instruction can hold")
            }
            OperandInfo::Number(_) | OperandInfo::Address(_) if operand.is_register() => {
                bail!("it cannot be a register")
            }
            _ => {}
        }
        Ok(())
    }

    fn constraints(&self, operands: &[Operand]) -> Result<()> {
        let is_fixed = |operand: &&Operand| operand.is_virtual() && operand.flags.contains(OperandFlags::FIXED);
        let is_tied = |operand: &&Operand| operand.flags.contains(OperandFlags::TIED);
        for (place, operand) in operands.iter().enumerate() {
            if is_tied(&operand) {
                let def = operands
                    .get(operand.value as usize)
                    .filter(|def| def.kind == Kind::Def && operand.kind == Kind::Use);
                let is_pair = def.is_some_and(|def| {
                    let shape = |one: &Operand| one.is_virtual().then(|| (self.class(one).bank, self.class(one).width));
                    shape(def) == shape(operand)
                        && (def.reg == operand.reg || def.reg.is_none() || operand.reg.is_none())
                });
                if !is_pair || operands[..place].iter().filter(is_tied).any(|other| other.value == operand.value) {
                    bail!("operand {place} is tied to what it cannot share a register with");
                }
            }
            if !is_fixed(&operand) {
                continue;
            }
            let own = self.class(operand);
            let holds = |class: &Class| {
                (class.bank, class.width) == (own.bank, own.width) && class.members.contains(operand.reg)
            };
            if !self.target.classes.iter().any(holds) {
                bail!("operand {place} is fixed to a register that cannot hold a `{}`", own.name);
            }
            for other in operands[..place].iter().filter(is_fixed) {
                let overlap = other.reg.0 < operand.reg.0 + u16::from(own.width)
                    && operand.reg.0 < other.reg.0 + u16::from(self.class(other).width);
                let is_same = (other.id, other.reg) == (operand.id, operand.reg);
                if overlap && !is_same && other.kind == operand.kind {
                    bail!("{} and {} are fixed to one register", other.vreg(), operand.vreg());
                }
            }
        }
        Ok(())
    }

    fn has_generic_shape(&self, opcode: Opcode, operands: &[Operand]) -> bool {
        let kinds = |wanted: &[Kind]| operands.iter().map(|operand| operand.kind).eq(wanted.iter().copied());
        let tiles = |whole: &Operand, parts: &[Operand], [of_whole, of_parts]: [Kind; 2]| {
            let is_part = |part| self.is_plain(part, of_parts) && self.class(part).bank == self.class(whole).bank;
            let widths = parts.iter().map(|part| usize::from(self.class(part).width));
            !self.function.is_assigned
                && self.is_plain(whole, of_whole)
                && parts.iter().all(is_part)
                && widths.sum::<usize>() == self.class(whole).width.into()
        };
        match (opcode, operands) {
            (Opcode::COPY, _) => kinds(&[Kind::Def, Kind::Use]),
            (Opcode::UNDEF | Opcode::STACK_SAVE, _) => kinds(&[Kind::Def]),
            (Opcode::STACK_RESTORE, _) => kinds(&[Kind::Use]),
            (Opcode::SPILL, _) => kinds(&[Kind::Use, Kind::Slot]),
            (Opcode::RELOAD | Opcode::SLOT_ADDRESS, _) => kinds(&[Kind::Def, Kind::Slot]),
            (Opcode::LIFETIME_START | Opcode::LIFETIME_END, _) => kinds(&[Kind::Slot]),
            (Opcode::RECEIVE, _) => operands.iter().all(|one| one.kind == Kind::Def && one.reg.is_some()),
            (Opcode::COMPOSE, [whole, parts @ ..]) => tiles(whole, parts, [Kind::Def, Kind::Use]),
            (Opcode::SPLIT, [parts @ .., whole]) => tiles(whole, parts, [Kind::Use, Kind::Def]),
            (Opcode::DEBUG_VALUE, [variable, place @ ..]) => {
                variable.kind == Kind::Number && place.len() < 2 && !place.iter().any(Operand::is_register)
            }
            (Opcode::COMPOSE | Opcode::SPLIT | Opcode::DEBUG_VALUE, _) => false,
            (Opcode::JUMP | Opcode::AFTER_INVOKE | Opcode::UNREACHABLE, _) => operands.is_empty(),
            _ => !operands.iter().any(|operand| operand.kind == Kind::Debug),
        }
    }

    /// Each value is defined once, before all its uses; and the blocks are in an order that shows it.
    fn single_assignment(&self) -> Result<()> {
        let function = self.function;
        let mut graph = Graph::default();
        graph.compute_in_order(function, &function.layout);
        for &block in &function.layout[1..] {
            let predecessors = graph.predecessors(block);
            if predecessors.first().is_none_or(|from| graph.goes_back(from.block, block)) {
                bail!("{block} comes before all its predecessors, or has none");
            }
            let is_invoked =
                predecessors.iter().any(|from| function.terminator(from.block).opcode == Opcode::AFTER_INVOKE);
            if is_invoked && (predecessors.len() > 1 || !function.params(block).is_empty()) {
                bail!("{block} follows an invoke, so it can have no other predecessor and no parameter");
            }
        }
        let mut dominators = Dominators::default();
        dominators.compute(&graph);
        let mut origins: IdVec<VReg, Block> = function.vregs.iter().map(|_| Block::NONE).collect();
        for &block in &function.layout {
            let insts = function.body(block).iter().map(|&inst| function.operands_of(inst));
            let args = function.edges_of(block).iter().map(|edge| &function.operands[edge.args]);
            for operands in [function.params(block)].into_iter().chain(insts).chain(args) {
                let of_kind =
                    |kind| operands.iter().filter(move |one| one.kind == kind && one.is_virtual()).map(Operand::vreg);
                for vreg in of_kind(Kind::Use) {
                    if origins[vreg].is_none() || !dominators.dominates(origins[vreg], block) {
                        bail!("{block}: {vreg} is used where its definition may not have run");
                    }
                }
                for vreg in of_kind(Kind::Def) {
                    if std::mem::replace(&mut origins[vreg], block).is_some() {
                        bail!("{block}: {vreg} is defined a second time");
                    }
                }
            }
        }
        Ok(())
    }
}
