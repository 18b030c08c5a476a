//! Control flow and calls.

use crate::{Datum, Lane, Memory, Result, Stop};
use backend_core::ir::{Block, Function, Inst, Op, SymbolId, Value};
use smallvec::SmallVec;

const DEEPEST_CALL: u32 = 200;

pub struct Interpreter<'a> {
    pub memory: Memory,
    /// Those that may be called by name.
    pub functions: &'a [Function],
    /// Where each variable is, for this thread. The address of any other symbol is unspecified.
    pub addresses: &'a [(SymbolId, u64)],
    /// How many more instructions it may run.
    pub fuel: u64,
    depth: u32,
}

/// One run of a function.
struct Activation<'f> {
    function: &'f Function,
    values: Vec<Datum>,
    locals: Vec<u64>,
}

impl<'a> Interpreter<'a> {
    pub fn new(memory: Memory) -> Self {
        Interpreter { memory, functions: &[], addresses: &[], fuel: 1 << 20, depth: 0 }
    }

    /// Runs a verified function, and gives its results.
    pub fn call(&mut self, function: &Function, arguments: &[Datum]) -> Result<Vec<Datum>> {
        if self.depth == DEEPEST_CALL {
            return Err(Stop::OutOfFuel);
        }
        let length = self.memory.bytes.len();
        let locals =
            function.locals.iter().map(|local| self.memory.grow(local.bytes, local.alignment.into())).collect();
        let mut own = Activation { function, values: vec![Datum::default(); function.insts.len()], locals };
        own.receive(function.parameters, arguments);
        self.depth += 1;
        let results = self.run(&mut own);
        self.depth -= 1;
        self.memory.resize(length);
        results
    }

    fn run(&mut self, own: &mut Activation) -> Result<Vec<Datum>> {
        let (function, mut block) = (own.function, Block::ENTRY);
        loop {
            let (&last, body) = function.body(block).split_last().ok_or(Stop::Undefined)?;
            self.fuel = self.fuel.checked_sub(body.len() as u64 + 1).ok_or(Stop::OutOfFuel)?;
            for &value in body {
                own.values[value.index()] = self.execute(own, &function[value])?;
            }
            if function[last].op == Op::Ret {
                return self.sent(own, &function[last]);
            }
            let edge = function.edges_of(block)[self.edge(own, block, &function[last])?];
            let args = self.values(own, &function.lists[edge.args])?;
            function.params(edge.to).iter().zip(args).for_each(|(param, arg)| own.values[param.index()] = arg);
            block = edge.to;
        }
    }

    fn execute(&mut self, own: &mut Activation, inst: &Inst) -> Result<Datum> {
        let (function, args) = (own.function, self.values(own, inst.operands())?);
        match inst.op {
            Op::TlsAddress => Ok(args[0].clone()),
            Op::ThreadPointer => Ok(Datum::unknown(inst.ty)),
            Op::Call => {
                let named = Some(&function[inst.args[0]]).filter(|callee| callee.op == Op::Symbol).map(Inst::symbol);
                let callee = self.functions.iter().find(|callee| Some(callee.symbol) == named);
                let results = self.call(callee.ok_or(Stop::Unsupported(Op::Call))?, &self.sent(own, inst)?)?;
                own.receive(function.calls[inst.call()].results, &results);
                Ok(Datum::default())
            }
            op => self.memory.execute(inst, &args, if op == Op::Shuffle { function.mask(inst) } else { &[] }),
        }
    }

    /// Which edge of `block` its `terminator` takes.
    fn edge(&self, own: &Activation, block: Block, terminator: &Inst) -> Result<usize> {
        let function = own.function;
        let subject = || self.value(own, terminator.args[0])?.decisive();
        match terminator.op {
            Op::Jump => Ok(0),
            Op::Br => Ok(usize::from(subject()? == 0)),
            Op::Switch => {
                let (subject, cases) = (subject()?, &function.cases[terminator.span()]);
                let case =
                    cases.iter().find(|case| self.value(own, case.value).and_then(|own| own.decisive()) == Ok(subject));
                Ok(case.map_or(0, |case| case.edge as usize))
            }
            Op::BrTable => function.numbers[terminator.span()]
                .get(subject()? as usize)
                .map(|&edge| edge as usize)
                .ok_or(Stop::Undefined),
            Op::IndirectBr => {
                let to = function.labels.get((subject()? as usize).wrapping_sub(1));
                function.edges_of(block).iter().position(|edge| Some(&edge.to) == to).ok_or(Stop::Undefined)
            }
            Op::Unreachable => Err(Stop::Undefined),
            op => Err(Stop::Unsupported(op)),
        }
    }

    fn sent(&self, own: &Activation, inst: &Inst) -> Result<Vec<Datum>> {
        let arguments = &own.function.arguments[own.function.calls[inst.call()].arguments];
        arguments.iter().map(|argument| self.value(own, argument.value)).collect()
    }

    fn values(&self, own: &Activation, values: &[Value]) -> Result<SmallVec<Datum, 3>> {
        values.iter().map(|&value| self.value(own, value)).collect()
    }

    fn value(&self, own: &Activation, value: Value) -> Result<Datum> {
        let inst = &own.function[value];
        let (ty, width) = (inst.ty, inst.ty.lane_bits());
        let at = |address: u64| Datum::new(ty, address.wrapping_add_signed(inst.bits()).into());
        Ok(match inst.op {
            op if width > 128 => return Err(Stop::Unsupported(op)),
            Op::Const => Datum::new(ty, inst.bits() as u128),
            Op::WideConst => {
                let lanes = own.function.bytes[inst.span()].chunks(ty.lane().bytes() as usize);
                let lane = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
                Datum { ty, lanes: lanes.map(|bytes| Lane::new(lane(bytes), width)).collect() }
            }
            Op::Symbol => {
                let known = self.addresses.iter().find(|(symbol, _)| *symbol == inst.symbol());
                known.map_or_else(|| Datum::unknown(ty), |&(_, address)| at(address))
            }
            Op::Local => at(own.locals[inst.local().index()]),
            Op::BlockAddress => Datum::new(ty, u128::from(inst.imm) + 1),
            Op::Undef | Op::Runtime => Datum::unknown(ty),
            _ => own.values[value.index()].clone(),
        })
    }
}

impl Activation<'_> {
    fn receive(&mut self, span: backend_core::ids::Span, values: &[Datum]) {
        for (argument, value) in self.function.arguments[span].iter().zip(values) {
            self.values[argument.value.index()] = value.clone();
        }
    }
}
