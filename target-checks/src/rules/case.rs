//! A function that computes one tree, with its open types and numbers chosen at random.
//!
//! The function takes the address of a frame. One block loads the inputs, the next computes the tree, and the last
//! stores the result. Values cross between them as parameters, so that no rule reaches beyond the tree.

use crate::numbers::{self, hex};
use crate::tools::FRAME_BYTES;
use backend_core::ids::Span;
use backend_core::ir::{
    self, Access, Block, Build, Call, Edge, Function, Inst, Op, Ordering, Promises, Scope, SymbolId, Type, TypeRange,
    TypeSlot, Update, Value,
};
use fastrand::Rng;
use interpreter::{Datum, Interpreter, Lane, Memory, Stop};
use tdgen::rules::outline::{Head, Tree};

pub const SLOT: usize = 32;
const OUTPUTS: usize = 6 * SLOT;
/// What loads and stores of the tree access.
const DATA: usize = 10 * SLOT;
/// Where the interpreter has the frame. No result depends on it.
pub const FRAME_ADDRESS: u64 = 0x10000;
/// The driver's names for the frame and for its thread's copy, by their ids. The even ones are sure to be near.
pub const SYMBOLS: [&str; 4] = ["near_frame", "far_frame", "near_copy", "far_copy"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Input {
    Value(Type),
    /// A distance from the frame, to be chosen so that an access lands on the data.
    Base,
    Choice,
}

pub struct Case {
    pub function: Function,
    inputs: Vec<Input>,
    constants: Vec<u128>,
}

/// A frame before a case runs, and after; none if the case traps.
pub struct Run {
    pub before: Vec<u8>,
    pub after: Option<Memory>,
}

struct Builder<'a> {
    random: &'a mut Rng,
    /// Those that an open type is chosen from.
    types: &'a [Type],
    pointer: Type,
    case: Case,
    params: Vec<Value>,
    named: Vec<(&'a str, Value)>,
    frame: Value,
    /// The next leaf is the base of an address.
    needs_base: bool,
}

pub fn core_type(ty: tdgen::ir::Type) -> Type {
    ty.to_string().parse().expect("both spell types alike")
}

pub fn core_op(op: &tdgen::ir::Operation) -> Op {
    Op::ALL[tdgen::ir::OPERATIONS.get_index_of(&op.name).expect("it is an operation")]
}

const BODY: Block = Block(1);
const EXIT: Block = Block(2);

impl Case {
    /// None if this try chose types that do not fit together.
    pub fn new(tree: &Tree, types: &[Type], pointer: Type, random: &mut Rng) -> Option<Case> {
        let mut function = Function::default();
        function.reset(SymbolId::NONE);
        (0..3).for_each(|_| _ = function.new_block());
        let frame = function.new_param(Block::ENTRY, pointer);
        function.parameters = Span::push(&mut function.arguments, [frame.into()]);
        function.begin_block(BODY);
        let case = Case { function, inputs: Vec::new(), constants: Vec::new() };
        let mut builder =
            Builder { random, types, pointer, case, params: vec![], named: vec![], frame, needs_base: false };
        let results = builder.root(tree)?;
        builder.finish(results)
    }

    /// A run on new inputs, unless the IR leaves what happens open.
    pub fn run(&self, pointer: Type, random: &mut Rng) -> Result<Run, Stop> {
        let mut before = vec![0; FRAME_BYTES];
        random.fill(&mut before);
        let mut earlier = self.constants.clone();
        let put = |frame: &mut [u8], at: usize, datum: Datum| {
            for (byte, new) in frame[at..].iter_mut().zip(datum.bytes().lanes) {
                *byte = *byte & !(new.known as u8) | new.bits as u8;
            }
        };
        let first = self.inputs.iter().find_map(|input| if let Input::Value(ty) = input { Some(*ty) } else { None });
        for (at, input) in
            (0..).step_by(SLOT).zip(self.inputs.iter().copied()).chain(first.map(|ty| (DATA, Input::Value(ty))))
        {
            let mut lane = |ty: Type| {
                earlier.push(numbers::scalar(random, ty, &earlier));
                Lane::new(earlier[earlier.len() - 1], ty.lane_bits())
            };
            match input {
                Input::Value(ty) => put(&mut before, at, Datum::from_fn(ty, |_| lane(ty))),
                Input::Base => put(&mut before, at, Datum::new(pointer, 0x1234_5678)),
                Input::Choice => put(&mut before, at, Datum::new(pointer, random.u128(..2))),
            }
        }
        let addresses = [0, 1, 2, 3].map(|symbol| (SymbolId(symbol), FRAME_ADDRESS));
        let mut bases = (0..self.inputs.len()).filter(|&index| self.inputs[index] == Input::Base);
        loop {
            let mut interpreter = Interpreter::new(Memory::new(FRAME_ADDRESS, before.clone()));
            interpreter.addresses = &addresses;
            match interpreter.call(&self.function, &[Datum::new(pointer, FRAME_ADDRESS.into())]) {
                Ok(_) => return Ok(Run { before, after: Some(interpreter.memory) }),
                Err(Stop::Trap) => return Ok(Run { before, after: None }),
                Err(Stop::OutOfBounds(address)) if let Some(base) = bases.next() => {
                    let moved = (0x1234_5678 + FRAME_ADDRESS + DATA as u64).wrapping_sub(address);
                    put(&mut before, base * SLOT, Datum::new(pointer, moved.into()));
                }
                Err(stop) => return Err(stop),
            }
        }
    }

    /// The inputs in `frame`, with the junk above the narrow ones.
    pub fn show_inputs(&self, frame: &[u8], pointer: Type) -> String {
        let show = |(input, slot): (&Input, &[u8])| {
            let ty = if let Input::Value(ty) = *input { loaded_as(ty, pointer) } else { pointer };
            hex(&slot[..ty.bytes() as usize])
        };
        Vec::from_iter(self.inputs.iter().zip(frame.chunks(SLOT)).map(show)).join(", ")
    }
}

/// An integer is cut from a wider one, so that the rest of its register holds junk.
fn loaded_as(ty: Type, pointer: Type) -> Type {
    if ty.is_scalar_int() { Type::int(ty.bits().next_power_of_two().max(pointer.bits())) } else { ty }
}

impl<'a> Builder<'a> {
    fn ir(&mut self) -> &mut Function {
        &mut self.case.function
    }

    /// Ends the body, and gives what its jump to the exit passes; none if it leaves some other way.
    fn root(&mut self, tree: &'a Tree) -> Option<Option<Vec<Value>>> {
        let pointer = self.pointer;
        if ["br", "br_table", "indirect_br", "block_address"].iter().any(|name| tree.is_op(name)) {
            return self.branch(tree).map(|()| None);
        }
        let (mut result, frame) = (self.value(tree, None)?, self.frame);
        if tree.is_op("symbol") {
            result = self.ir().sub(result, frame);
        } else if tree.is_op("tls_address") || tree.is_op("tls_index") {
            result = self.ir().load(pointer, Access::aligned(SLOT as u64), result);
        }
        let ty = self.ir().ty(result);
        let mut results = Vec::from_iter((ty != Type::VOID).then_some(result));
        // These show a wrong claim about the bits above the result.
        if ty.is_scalar_int() && !self.ir()[result].op.is_constant() && ty.bits() <= pointer.bits() {
            let extension = if self.random.bool() { Op::Zext } else { Op::Sext };
            results.extend((ty != pointer).then(|| self.ir().build(Inst::new(extension, pointer, [result]))));
            let mask = (u64::MAX >> (64 - self.random.u32(1..=ty.bits()))) as i64;
            let mask = self.ir().constant(ty, mask);
            results.push(self.ir().and(result, mask));
        }
        Some(Some(results))
    }

    /// Each way out passes its own number to the exit.
    fn branch(&mut self, tree: &'a Tree) -> Option<()> {
        let (pointer, ways) = (self.pointer, [self.ir().new_block(), self.ir().new_block()]);
        let terminator = if tree.is_op("br") {
            Inst::new(Op::Br, Type::VOID, [self.value(&tree.args[0], Some(Type::I1))?])
        } else if tree.is_op("br_table") {
            let table = Span::push(&mut self.ir().numbers, [1, 0]);
            Inst::new(Op::BrTable, Type::VOID, [self.input(Input::Choice)]).with_span(table)
        } else {
            self.ir().labels.extend(ways);
            let (choice, [a, b]) =
                (self.input(Input::Value(Type::I1)), [0, 1].map(|label| self.ir().block_address(pointer, label)));
            Inst::new(Op::IndirectBr, Type::VOID, [self.ir().select(choice, a, b)])
        };
        self.ir().build(terminator);
        self.ir().set_edges(ways.map(Edge::to));
        for (way, number) in ways.into_iter().zip(1..) {
            self.ir().begin_block(way);
            let number = self.ir().constant(pointer, number);
            self.jump(EXIT, vec![number]);
        }
        Some(())
    }

    fn jump(&mut self, to: Block, args: Vec<Value>) {
        let ir = self.ir();
        ir.build(Inst::new(Op::Jump, Type::VOID, []));
        let args = Span::push(&mut ir.lists, args);
        ir.set_edges([Edge { args, ..Edge::to(to) }]);
    }

    fn slot(&mut self, offset: usize) -> Value {
        let (pointer, frame) = (self.pointer, self.frame);
        let offset = self.ir().constant(pointer, offset as i64);
        self.ir().add(frame, offset)
    }

    fn finish(mut self, results: Option<Vec<Value>>) -> Option<Case> {
        let (pointer, frame, how) = (self.pointer, self.frame, Access::aligned(SLOT as u64));
        let types = results
            .as_ref()
            .map_or(vec![pointer], |results| results.iter().map(|&own| self.case.function.ty(own)).collect());
        results.into_iter().for_each(|results| self.jump(EXIT, results));
        self.ir().begin_block(EXIT);
        let received = Vec::from_iter(types.iter().map(|&ty| self.ir().new_param(EXIT, ty)));
        for (&value, offset) in received.iter().zip((OUTPUTS..).step_by(SLOT)) {
            let address = self.slot(offset);
            self.ir().store(how, value, address);
        }
        let call = self.ir().calls.add(Call::default());
        self.ir().build(Inst::new(Op::Ret, Type::VOID, []).with_imm(call.0));

        self.ir().begin_block(Block::ENTRY);
        let loaded = self.case.inputs.clone().into_iter().enumerate().map(|(index, input)| {
            let (address, ty) = (self.slot(index * SLOT), if let Input::Value(ty) = input { ty } else { pointer });
            let value = self.ir().load(loaded_as(ty, pointer), how, address);
            match input {
                Input::Base => self.ir().add(frame, value),
                _ if loaded_as(ty, pointer) != ty => self.ir().trunc(ty, value),
                _ => value,
            }
        });
        let loaded = loaded.collect();
        self.jump(BODY, loaded);
        let Builder { mut case, params, .. } = self;
        let ir = &mut case.function;
        ir.blocks[BODY].params = Span::push(&mut ir.lists, params);
        ir.blocks[EXIT].params = Span::push(&mut ir.lists, received);
        let fits = case.inputs.len() * SLOT <= OUTPUTS && ir.insts.iter().all(|inst| inst.ty.bytes() as usize <= SLOT);
        fits.then_some(case)
    }

    fn input(&mut self, input: Input) -> Value {
        let ty = if let Input::Value(ty) = input { ty } else { self.pointer };
        let param = self.ir().new_param(BODY, ty);
        self.case.inputs.push(input);
        self.params.push(param);
        param
    }

    fn any_type(&mut self, suits: impl Fn(Type) -> bool) -> Option<Type> {
        self.random.choice(Vec::from_iter(self.types.iter().copied().filter(|&ty| suits(ty))))
    }

    fn constant(&mut self, ty: Type, given: Option<i64>) -> Option<Value> {
        (ty.lane_bits() <= 128).then_some(())?;
        let is_splat = given.is_some() || self.random.u8(..4) != 0;
        let drawn =
            (0..if is_splat { 1 } else { ty.lanes() }).map(|_| numbers::scalar(self.random, ty, &self.case.constants));
        let lanes = Vec::from_iter(
            drawn.map(|drawn| given.map_or(drawn, |given| Lane::new(given as u128, ty.lane_bits()).bits)),
        );
        self.case.constants.push(lanes[0]);
        if !ty.is_vector() && ty.bits() <= 64 {
            return Some(self.ir().constant(ty, lanes[0] as i64));
        }
        let bytes = lanes
            .iter()
            .cycle()
            .take(ty.lanes() as usize)
            .flat_map(|lane| lane.to_le_bytes().into_iter().take(ty.lane().bytes() as usize));
        Some(self.ir().wide_constant(ty, bytes))
    }

    fn value(&mut self, tree: &'a Tree, expected: Option<Type>) -> Option<Value> {
        let known = self.named.iter().find(|(name, _)| Some(*name) == tree.name.as_deref()).map(|named| named.1);
        let ty = expected.or_else(|| own_type(tree));
        let value = match (&tree.head, known) {
            (_, Some(known)) => known,
            (Head::Any, _) if std::mem::take(&mut self.needs_base) => self.input(Input::Base),
            (Head::Op(op), _) if op.name != "wide_const" => self.operation(core_op(op), tree, ty)?,
            (Head::Target(_) | Head::Intrinsic(_), _) => return None,
            (head, _) => {
                let ty = ty.or_else(|| self.any_type(|_| true))?;
                match self.random.u8(..16) {
                    _ if !matches!(head, Head::Any) => self.constant(ty, tree.number)?,
                    0 => self.constant(ty, Some(0))?,
                    1 => self.constant(ty, None)?,
                    _ => self.input(Input::Value(ty)),
                }
            }
        };
        self.named.extend(tree.name.as_deref().map(|name| (name, value)));
        let found = self.ir().ty(value);
        [expected, own_type(tree)].iter().flatten().all(|&ty| ty == found).then_some(value)
    }

    fn operation(&mut self, op: Op, tree: &'a Tree, result: Option<Type>) -> Option<Value> {
        let (info, pointer) = (op.info(), self.pointer);
        let symbol = self.random.u32(..2);
        match op {
            Op::Symbol => {
                let any = Type::int(21).sign_extend(numbers::scalar(self.random, Type::I32, &[]) as i64)
                    * [0, 0, 1, 1, 1 << 32][self.random.usize(..5)];
                let offset = if std::mem::take(&mut self.needs_base) { DATA as i64 } else { any };
                return Some(self.ir().symbol_address(pointer, SymbolId(symbol), offset));
            }
            Op::TlsAddress | Op::TlsIndex => {
                let copy = self.ir().symbol_address(pointer, SymbolId(2 + symbol), 0);
                return Some(self.ir().tls_address(pointer, copy));
            }
            Op::Undef => return result.map(|ty| self.ir().undef(ty)),
            Op::Runtime => return Some(self.ir().runtime_address(pointer, "abort")),
            _ if op.is_constant() || op.has_call() || op.effect() == ir::Effect::Ends => return None,
            _ => {}
        }
        let mut variable = |slot, range: Option<TypeRange>| {
            let Some(range) = range else { return Some(Type::VOID) };
            let typed = info
                .operands
                .iter()
                .zip(&tree.args)
                .filter(|(own, _)| **own == slot)
                .find_map(|(_, arg)| own_type(arg));
            result.filter(|_| info.result == Some(slot)).or(typed).or_else(|| {
                self.any_type(|ty| match range {
                    TypeRange::Int => ty.is_int(),
                    TypeRange::Float => ty.is_float(),
                    TypeRange::Vector => ty.is_vector(),
                    TypeRange::Any => true,
                })
            })
        };
        let (t, u) = (variable(TypeSlot::T, info.t)?, variable(TypeSlot::U, info.u)?);
        let type_of = |slot| match slot {
            TypeSlot::T => t,
            TypeSlot::U => u,
            TypeSlot::Ptr => pointer,
            TypeSlot::I1 => Type::I1,
            TypeSlot::I8 => Type::I8,
            TypeSlot::Bool => t.with_lane(Type::I1),
            TypeSlot::Lane => t.lane(),
        };
        let mut inst = Inst::new(op, info.result.map_or(Type::VOID, type_of), []);
        for (index, (&slot, arg)) in info.operands.iter().zip(&tree.args).enumerate() {
            // Only a sum passes on the search for a base: the address then moves as the base does.
            let is_base_here = op == Op::Add || op == Op::Sub && index == 0;
            let needed = self.needs_base;
            self.needs_base = needed && is_base_here || info.has_access && slot == TypeSlot::Ptr;
            inst.args[index] = self.value(arg, Some(type_of(slot)))?;
            self.needs_base = if is_base_here { self.needs_base } else { needed };
        }
        inst.imm = tree.number.map_or_else(|| self.immediate(op, t, u), |number| number as u32);
        if info.has_access
            && t != Type::VOID
            && op != Op::Load
            && op != Op::Store
            && !(t.bits() >= 8 && t.bits().is_power_of_two() && (!t.is_vector() || tree.ty.is_some()))
        {
            return None;
        }
        let (halves, is_bytes) = (
            |whole: Type, half: Type| whole == half.vector(2 * half.lanes()),
            t.lane() == Type::I8 && u.lane() == Type::I8,
        );
        match op {
            Op::LowHalf | Op::HighHalf => halves(u, t).then_some(())?,
            Op::Concat => halves(t, u).then_some(())?,
            Op::LookUpBytes => is_bytes.then_some(())?,
            Op::SignBits => (!t.is_vector()).then_some(())?,
            Op::FcmpMask => (t == u.as_int()).then_some(())?,
            _ => {}
        }
        inst.promises = match op {
            _ if self.random.u8(..4) != 0 => Promises::empty(),
            Op::Zext | Op::Uitofp => Promises::NON_NEGATIVE,
            Op::Or => Promises::DISJOINT,
            Op::Add | Op::Sub | Op::Mul => {
                [Promises::NO_SIGNED_WRAP, Promises::NO_UNSIGNED_WRAP][self.random.usize(..2)]
            }
            _ => Promises::empty(),
        };
        ir::check_types(&self.case.function, &inst).ok()?;
        Some(self.ir().build(inst))
    }

    fn immediate(&mut self, op: Op, t: Type, u: Type) -> u32 {
        let plain = Access::aligned(if self.random.u8(..4) == 0 { 1 } else { t.bytes().next_power_of_two().into() });
        let atomic = Access::aligned(t.bytes().next_power_of_two().into());
        let mut ordered = |except: &[Ordering]| {
            let ordering =
                self.random.choice(Vec::from_iter(Ordering::ALL.into_iter().filter(|own| !except.contains(own))));
            atomic.atomic(ordering.expect("some are left"), Scope::System)
        };
        match op {
            Op::Load | Op::Store => plain.0,
            Op::AtomicLoad => ordered(&[Ordering::Release, Ordering::AcquireRelease]).0,
            Op::AtomicStore => ordered(&[Ordering::Acquire, Ordering::AcquireRelease]).0,
            Op::Fence => ordered(&[Ordering::Relaxed]).0,
            Op::Cmpxchg => ordered(&[]).0,
            Op::AtomicRmw => {
                use Update::*;
                let is_float = |update: &Update| matches!(update, Fadd | Fsub | Maxnum | Minnum | Maximum | Minimum);
                let updates = Vec::from_iter(
                    Update::ALL.into_iter().filter(|own| *own == Exchange || is_float(own) == t.is_float()),
                );
                ordered(&[]).updating(updates[self.random.usize(..updates.len())]).0
            }
            Op::Icmp | Op::IcmpMask => self.random.u32(..10),
            Op::Fcmp | Op::FcmpMask | Op::Prefetch => self.random.u32(..16),
            Op::IsFpclass => numbers::scalar(self.random, Type::int(10), &[]) as u32,
            Op::Shuffle => {
                let mask = numbers::mask(self.random, t.lanes(), u.lanes());
                Span::push(&mut self.ir().numbers, mask).start
            }
            _ => 0,
        }
    }
}

/// The type that a tree has whatever it stands in.
pub fn own_type(tree: &Tree) -> Option<Type> {
    let Head::Op(op) = tree.head else { return tree.ty.map(core_type) };
    let info = core_op(op).info();
    let t = || {
        info.operands
            .iter()
            .zip(&tree.args)
            .filter(|(slot, _)| **slot == TypeSlot::T)
            .find_map(|(_, arg)| own_type(arg))
    };
    match info.result? {
        TypeSlot::T => tree.ty.map(core_type).or_else(t),
        TypeSlot::Bool => t().map(|t| t.with_lane(Type::I1)),
        TypeSlot::Lane => t().map(Type::lane),
        _ => None,
    }
}
