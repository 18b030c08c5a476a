//! Runs selected instructions by what their `does` says, for a processor that has no emulator.
//!
//! That shows a rule which is wrong about the instructions that it emits. It cannot show a wrong `does`. The bits of a
//! register that an instruction says nothing about get junk.

use super::case::{FRAME_ADDRESS, core_op, core_type, own_type};
use crate::Bench;
use crate::tools::Outcome;
use backend_core::ir::{self, Op, Type, TypeSlot};
use backend_core::machine::{Block, Function, Kind, Operand};
use backend_core::target::{GENERIC_OPCODES, Opcode, OpcodeFlags};
use fastrand::Rng;
use interpreter::{Datum, Lane, Memory, Stop};
use std::cmp::Reverse;
use tdgen::expression::{Expr, Language, Pure, Val};
use tdgen::model;
use tdgen::rules::outline::{Head, Outline, Tree};

/// What an emulator would report for a trap, and for any other stop.
const SIGTRAP: u8 = 5;
const SIGSEGV: u8 = 11;
const MOST_BLOCKS: usize = 1000;

pub struct Simulator<'a> {
    bench: &'a Bench<'a>,
    /// For each of the target's opcodes, what it does, the widest results first.
    meanings: Vec<Vec<&'a Outline>>,
    random: Rng,
    registers: Vec<u128>,
    memory: Memory,
}

enum Halt {
    Stopped(Stop),
    /// This reading of the instruction does not apply.
    Meaningless,
}

/// One instruction.
struct Instance<'a> {
    opcode: &'a model::Opcode,
    operands: &'a [Operand],
}

impl<'a> Simulator<'a> {
    pub fn new(bench: &'a Bench) -> Self {
        let mut meanings = vec![Vec::new(); bench.model.opcodes.len()];
        for rule in
            bench.rules.iter().filter(|rule| rule.is_meaning && rule.calls.is_empty() && rule.opcodes.len() == 1)
        {
            meanings[rule.opcodes[0]].push(rule);
        }
        meanings
            .iter_mut()
            .for_each(|own| own.sort_by_key(|rule| (Reverse(own_type(&rule.tree).map(Type::bits)), rule.alternative)));
        Simulator { bench, meanings, random: bench.random(), registers: Vec::new(), memory: Memory::default() }
    }

    /// The error names an opcode whose meaning is not known.
    pub fn run(&mut self, function: &Function, frame: &[u8]) -> Result<Outcome, &'static str> {
        self.memory = Memory::new(FRAME_ADDRESS, frame.to_vec());
        self.registers = function.vregs.iter().map(|_| self.random.u128(..)).collect();
        let mut block = Block::ENTRY;
        for _ in 0..MOST_BLOCKS {
            let mut edge = 0;
            for &inst in function.body(block) {
                let (info, operands) = (self.bench.target.opcode(inst.opcode), function.operands_of(inst));
                let signal = match self.step(inst.opcode, operands) {
                    _ if info.flags.contains(OpcodeFlags::RETURNS) => 0,
                    Ok(taken) => {
                        edge = taken;
                        continue;
                    }
                    Err(Halt::Meaningless | Halt::Stopped(Stop::Unsupported(_) | Stop::Undefined)) => {
                        return Err(info.name);
                    }
                    Err(Halt::Stopped(stop)) => {
                        if stop == Stop::Trap {
                            SIGTRAP
                        } else {
                            SIGSEGV
                        }
                    }
                };
                return Ok(Outcome { signal, frame: std::mem::take(&mut self.memory.bytes) });
            }
            let edge = function.edges_of(block)[edge];
            let args = Vec::from_iter(function.operands[edge.args].iter().map(|arg| self.read(arg)));
            for (param, arg) in function.params(edge.to).iter().zip(args) {
                self.registers[param.vreg().index()] = arg.map_err(|_| "JUMP")?;
            }
            block = edge.to;
        }
        Ok(Outcome { signal: SIGSEGV, frame: frame.to_vec() })
    }

    fn read(&self, operand: &Operand) -> Result<u128, Halt> {
        let is_zero =
            || self.bench.model.registers.classes.values().any(|class| class.zero == Some(operand.reg.index()));
        match operand.kind {
            Kind::Number => Ok(operand.value as u128),
            _ if operand.is_virtual() => Ok(self.registers[operand.vreg().index()]),
            Kind::Use if is_zero() => Ok(0),
            _ => Err(Halt::Meaningless),
        }
    }

    /// Gives the edge to take, should the block end here.
    fn step(&mut self, opcode: Opcode, operands: &[Operand]) -> Result<usize, Halt> {
        let Some(number) = opcode.index().checked_sub(GENERIC_OPCODES.len()) else {
            match (opcode, operands) {
                (Opcode::COPY, [to, from]) => self.registers[to.vreg().index()] = self.read(from)?,
                (Opcode::RECEIVE, [frame]) => self.registers[frame.vreg().index()] = FRAME_ADDRESS.into(),
                (Opcode::JUMP | Opcode::UNDEF, _) | (Opcode::RECEIVE, []) => {}
                _ => return Err(Halt::Meaningless),
            }
            return Ok(0);
        };
        let instance = Instance { opcode: &self.bench.model.opcodes[number], operands };
        for index in 0..self.meanings[number].len() {
            let meaning = self.meanings[number][index];
            let is_branch = meaning.tree.is_op("br");
            let tree = if is_branch { &meaning.tree.args[0] } else { &meaning.tree };
            let result = match self
                .applies(meaning, &instance)
                .then(|| self.evaluate(tree, is_branch.then_some(Type::I1), &instance))
            {
                None | Some(Err(Halt::Meaningless)) => continue,
                Some(result) => result?,
            };
            if is_branch {
                return Ok(usize::from(result.lanes[0].bits == 0));
            }
            if let Some(position) = instance.opcode.operands.iter().position(model::Operand::is_result) {
                let Lane { bits, known } = result.cast(Type::I128).lanes[0];
                let extends = self.bench.target.opcode(opcode).extends_above.map(|extends| extends(operands));
                let unused = extends.map_or(0, |from| 128 - from.clamp(1, 128));
                let bits = ((bits | self.random.u128(..) & !known) as i128) << unused >> unused;
                let clear = self.bench.target.opcode(opcode).clears_above.map(|clears| clears(operands));
                let kept =
                    clear.and_then(|from| u128::MAX.checked_shl(from as u32)).map_or(u128::MAX, |cleared| !cleared);
                self.registers[operands[position].vreg().index()] = bits as u128 & kept;
            }
            return Ok(0);
        }
        Err(Halt::Meaningless)
    }

    fn known(&self, expr: &Expr, instance: &Instance) -> Option<Val> {
        let mut numbers = Pure::new(&self.bench.model.definitions, &instance.opcode.environment);
        for (own, operand) in
            instance.opcode.operands.iter().zip(instance.operands).filter(|(_, own)| own.kind == Kind::Number)
        {
            numbers.0.bind(&own.name, Val::Const(operand.value));
        }
        numbers.scalar(expr).ok()
    }

    /// Whether the operands are those that a reading is about.
    fn applies(&self, meaning: &Outline, instance: &Instance) -> bool {
        let is_set = |(name, value): &(String, Expr)| match (instance.operand(name), value.as_name()) {
            (Some(own), _) if own.kind == Kind::Number => {
                matches!(self.known(value, instance), Some(Val::Const(number)) if number == own.value)
            }
            (Some(own), Ok(other)) if own.is_virtual() => {
                instance.operand(other).is_some_and(|other| other.id == own.id)
            }
            (Some(own), Ok(other)) => own.is_register() && self.bench.target.unit(own.reg).name == other,
            _ => false,
        };
        meaning.settings.iter().all(is_set)
            && meaning.conditions.iter().all(|own| matches!(self.known(own, instance), Some(Val::Truth(true))))
    }

    fn evaluate(&mut self, tree: &Tree, expected: Option<Type>, instance: &Instance) -> Result<Datum, Halt> {
        let ty = own_type(tree).or(expected);
        let named = |name: &Option<String>| instance.operand(name.as_deref()?);
        let number = tree
            .number
            .or_else(|| named(&tree.number_name).filter(|own| own.kind == Kind::Number).map(|own| own.value));
        let op = match (&tree.head, named(&tree.name), ty) {
            (_, Some(operand), Some(ty)) => return Ok(Datum::new(Type::I128, self.read(operand)?).cast(ty)),
            (Head::Constant, _, Some(ty)) => return Ok(Datum::new(ty, number.ok_or(Halt::Meaningless)? as u128)),
            (Head::Op(op), ..) if op.name != "shuffle" && op.name != "atomic_rmw" => core_op(op),
            _ => return Err(Halt::Meaningless),
        };
        let info = op.info();
        let mut variables = [ty.filter(|_| info.result == Some(TypeSlot::T)), None];
        let mut args = Vec::new();
        for (&slot, arg) in info.operands.iter().zip(&tree.args) {
            let expected = match slot {
                TypeSlot::T => variables[0],
                TypeSlot::U => variables[1],
                TypeSlot::Ptr => Some(core_type(self.bench.model.pointer)),
                TypeSlot::Lane => variables[0].map(Type::lane),
                _ => None,
            };
            args.push(self.evaluate(arg, expected, instance)?);
            if matches!(slot, TypeSlot::T | TypeSlot::U) {
                variables[usize::from(slot == TypeSlot::U)] = args.last().map(|arg| arg.ty);
            }
        }
        let imm = if info.has_number { number.ok_or(Halt::Meaningless)? as u32 } else { 0 };
        let ty = if info.result.is_some() { ty.ok_or(Halt::Meaningless)? } else { Type::VOID };
        let result =
            self.memory.execute(&ir::Inst::new(op, ty, []).with_imm(imm), &args, &[]).map_err(Halt::Stopped)?;
        // The processor gives some value where the IR promises none, and a rule may rely on which.
        let is_open = op != Op::Anyext
            && ty != Type::VOID
            && result.lanes.iter().any(|lane| lane.exact(ty.lane_bits()).is_none());
        if is_open { Err(Halt::Meaningless) } else { Ok(result) }
    }
}

impl Instance<'_> {
    fn operand(&self, name: &str) -> Option<&Operand> {
        self.operands.get(self.opcode.operand(name)?.0)
    }
}
