//! Checks that a function is well formed: types, edges, terminators, and that definitions dominate uses.
//!
//! Blocks that nothing reaches are not checked.

use super::{Block, Change, Dominance, Effect, Function, Inst, IntCondition, Op, Type, TypeRange, TypeSlot, Value};
use crate::{Error, Result, bail};

/// Checks the types of an instruction's inline operands and of its result against its operation's signature.
pub fn check_types(function: &Function, inst: &Inst) -> Result<()> {
    if fits_signature(function, inst) {
        return Ok(());
    }
    let operands: Vec<_> = inst.operands().iter().map(|&value| function.ty(value).to_string()).collect();
    bail!("`{}` cannot take ({}) and give {}", inst.op.info().name, operands.join(", "), inst.ty)
}

fn fits_signature(function: &Function, inst: &Inst) -> bool {
    let info = inst.op.info();
    let operands = info.operands.iter().copied().zip(inst.operands().iter().map(|&value| function.ty(value)));
    let mut slots = operands.chain(info.result.map(|slot| (slot, inst.ty)));
    let variable = |wanted| slots.clone().find(|slot| slot.0 == wanted).map_or(Type::VOID, |slot| slot.1);
    let (t, u) = (variable(TypeSlot::T), variable(TypeSlot::U));
    let is_in = |ty: Type, range| match range {
        None => true,
        Some(TypeRange::Int) => ty.is_int(),
        Some(TypeRange::Float) => ty.is_float(),
        Some(TypeRange::Vector) => ty.is_vector(),
        Some(TypeRange::Any) => ty != Type::VOID,
    };
    let same_shape = t.with_lane(Type::I1) == u.with_lane(Type::I1);
    let changes_rightly = match (info.changes, inst.op) {
        (Some(Change::Narrows), _) => same_shape && t.bits() < u.bits(),
        (Some(Change::Widens), _) => same_shape && t.bits() > u.bits(),
        (Some(Change::Shape), _) => t.bits() == u.bits(),
        (Some(Change::Kind), _) | (_, Op::Ldexp) => same_shape,
        (_, Op::Bswap) => t.lane_bits().is_multiple_of(8),
        (_, Op::Shuffle) => t.lane() == u.lane(),
        (_, Op::Powi | Op::ExtractLane | Op::InsertLane) => !u.is_vector(),
        (_, Op::Memcpy | Op::Memmove | Op::Memset | Op::Alloca | Op::Switch) => !t.is_vector(),
        _ => true,
    };
    let fits = |(slot, ty): (TypeSlot, Type)| match slot {
        TypeSlot::T => ty == t,
        TypeSlot::U => ty == u,
        TypeSlot::Ptr => ty.is_scalar_int(),
        TypeSlot::I1 => ty == Type::I1,
        TypeSlot::I8 => ty == Type::I8,
        TypeSlot::Bool => ty == t.with_lane(Type::I1),
        TypeSlot::Lane => ty == t.lane() && t.is_vector(),
    };
    let gives_rightly = info.result.is_some() || inst.ty == Type::VOID;
    is_in(t, info.t) && is_in(u, info.u) && changes_rightly && gives_rightly && slots.all(fits)
}

/// Checks what an operation asks beyond its types. `edges` counts those of its block.
pub fn check_details(function: &Function, inst: &Inst, edges: usize) -> Result<()> {
    let is_sound = match inst.op {
        Op::Icmp => (inst.imm as usize) < IntCondition::ALL.len(),
        Op::Fcmp => inst.imm < 16,
        Op::Shuffle => {
            let mask = function.numbers.get(inst.imm as usize..).and_then(|rest| rest.get(..inst.ty.lanes() as usize));
            let lanes = 2 * function.ty(inst.args[0]).lanes();
            mask.is_some_and(|mask| mask.iter().all(|&lane| lane < lanes || lane == Function::ANY_LANE))
        }
        Op::LifetimeStart | Op::LifetimeEnd => function[inst.args[0]].op == Op::Local,
        Op::TlsAddress => function[inst.args[0]].op == Op::Symbol,
        Op::Intrinsic => matches!(function[inst.args[0]].op, Op::Symbol | Op::Runtime),
        Op::Jump => edges == 1,
        Op::Br | Op::Invoke => edges == 2,
        Op::AsmGoto => edges > 0,
        Op::Unreachable => edges == 0,
        Op::Ret => {
            let returned = &function.arguments[function.calls[inst.call()].arguments];
            edges == 0
                && returned.iter().map(|result| function.ty(result.value)).eq(function.result_types.iter().copied())
        }
        Op::Switch => {
            let fits =
                |value: Value| function[value].op.is_constant() && function.ty(value) == function.ty(inst.args[0]);
            edges > 0 && function.cases[inst.span()].iter().all(|case| (case.edge as usize) < edges && fits(case.value))
        }
        Op::BrTable => function.numbers[inst.span()].iter().all(|&edge| (edge as usize) < edges),
        _ => true,
    };
    if !is_sound {
        bail!("its operands, immediate or edges are not those of its operation");
    }
    Ok(())
}

pub fn verify(function: &Function) -> Result<()> {
    if function.blocks.is_empty() {
        bail!("invalid IR: a function has no blocks");
    }
    if function
        .blocks
        .iter()
        .flat_map(|block| &function.edges[block.edges])
        .any(|edge| edge.to == Block::ENTRY || edge.to.index() >= function.blocks.len())
    {
        bail!("invalid IR: an edge leads to the entry, or to no block");
    }
    let mut flow = Dominance::default();
    flow.compute(function);
    let mut verifier = Verifier { function, flow: &flow, definitions: vec![None; function.insts.len()] };
    let invalid = |block, error| Error::new(format_args!("invalid IR in {block}: {error}"));
    for &block in flow.dominators.preorder() {
        verifier.define_all(block).map_err(|error| invalid(block, error))?;
    }
    for &block in flow.dominators.preorder() {
        verifier.check_block(block).map_err(|error| invalid(block, error))?;
    }
    Ok(())
}

struct Verifier<'a> {
    function: &'a Function,
    flow: &'a Dominance,
    /// By value, its block and how many of the block's instructions run before it may be used.
    definitions: Vec<Option<(Block, usize)>>,
}

impl Verifier<'_> {
    fn inst(&self, value: Value) -> Result<&Inst> {
        self.function.insts.get(value.index()).ok_or_else(|| Error::new(format_args!("there is no value {value}")))
    }

    fn define(&mut self, value: Value, block: Block, position: usize, op: Option<Op>) -> Result<()> {
        let inst = self.inst(value)?;
        let belongs = op.map_or(!matches!(inst.op.effect(), Effect::Constant | Effect::Defined), |op| op == inst.op);
        if !belongs || inst.block != block {
            bail!("{value}, a `{}` of {}, does not belong where it is listed", inst.op.info().name, inst.block);
        }
        if self.definitions[value.index()].replace((block, position)).is_some() {
            bail!("{value} is defined twice");
        }
        Ok(())
    }

    fn define_all(&mut self, block: Block) -> Result<()> {
        let function = self.function;
        if block == Block::ENTRY {
            for parameter in &function.arguments[function.parameters] {
                self.define(parameter.value, block, 0, Some(Op::Param))?;
            }
        }
        for &param in function.params(block) {
            self.define(param, block, 0, Some(Op::Param))?;
        }
        for (position, &value) in (1..).zip(function.body(block)) {
            self.define(value, block, position, None)?;
            let inst = &function[value];
            if inst.op.has_call() {
                let Some(call) = function.calls.get(inst.call().index()) else { bail!("{value} has no call") };
                for result in &function.arguments[call.results] {
                    self.define(result.value, block, position, Some(Op::Result))?;
                    if function[result.value].call() != inst.call() {
                        bail!("{} is the result of another call", result.value);
                    }
                }
            }
        }
        Ok(())
    }

    /// Checks a use that comes after `position` instructions of `block`.
    fn check_use(&self, value: Value, block: Block, position: usize) -> Result<()> {
        let inst = self.inst(value)?;
        if inst.op.is_constant() {
            return self.check_constant(inst);
        }
        let is_available = self.definitions[value.index()].is_some_and(|(home, defined)| match home == block {
            true => defined <= position,
            false => self.flow.dominators.dominates(home, block) && self.flow.has_returned(self.function, value, block),
        });
        if !is_available || inst.ty == Type::VOID {
            bail!("{value}, a `{}`, is used where it is not defined", inst.op.info().name);
        }
        Ok(())
    }

    fn check_constant(&self, inst: &Inst) -> Result<()> {
        let (function, ty, index) = (self.function, inst.ty, inst.imm as usize);
        let is_sound = match inst.op {
            Op::Const => !ty.is_vector() && ty.bits() <= 64 && ty.sign_extend(inst.bits()) == inst.bits(),
            Op::WideConst => function
                .bytes
                .get(inst.span().range())
                .is_some_and(|bytes| bytes.len() as u32 == ty.lane().bytes() * ty.lanes()),
            Op::Local => index < function.locals.len(),
            Op::Runtime => index < function.runtime.len(),
            Op::BlockAddress => index < function.labels.len(),
            _ => true,
        };
        if !is_sound {
            bail!("a `{}` of type {ty} is malformed", inst.op.info().name);
        }
        check_types(function, inst)
    }

    fn check_block(&self, block: Block) -> Result<()> {
        let (function, body) = (self.function, self.function.body(block));
        if body.is_empty() {
            bail!("it has no terminator");
        }
        for (position, &value) in body.iter().enumerate() {
            let (inst, mut uses) = (&function[value], Ok(()));
            if (inst.op.effect() == Effect::Ends) != (position + 1 == body.len()) {
                bail!("its last instruction, and no other, must be a terminator");
            }
            function.for_each_operand(inst, |operand| {
                if uses.is_ok() {
                    uses = self.check_use(operand, block, position);
                }
            });
            let checked = uses
                .and_then(|()| check_types(function, inst))
                .and_then(|()| check_details(function, inst, function.edges_of(block).len()));
            checked.map_err(|error| {
                Error::new(format_args!("instruction {position} (`{}`): {error}", inst.op.info().name))
            })?;
        }
        self.check_edges(block)
    }

    fn check_edges(&self, block: Block) -> Result<()> {
        let function = self.function;
        let (op, length) = (function[function.terminator(block)].op, function.body(block).len());
        for (index, edge) in function.edges_of(block).iter().enumerate() {
            let (args, params) = (&function.lists[edge.args], function.params(edge.to));
            let position = length - usize::from(op == Op::Invoke && index == 1);
            args.iter().try_for_each(|&arg| self.check_use(arg, block, position))?;
            if !args.iter().map(|&arg| function.ty(arg)).eq(params.iter().map(|&param| function.ty(param))) {
                bail!("the arguments of its edge to {} do not match that block's parameters", edge.to);
            }
        }
        if matches!(op, Op::Switch | Op::BrTable | Op::IndirectBr) {
            let mut targets: Vec<_> = function.edges_of(block).iter().map(|edge| edge.to).collect();
            targets.sort_unstable();
            if targets.windows(2).any(|pair| pair[0] == pair[1]) {
                bail!("two of its edges lead to the same block");
            }
        }
        Ok(())
    }
}
