//! One function's values and variables.

use super::{Module, Signature};
use crate::graph::{Dominators, Graph};
use crate::ids::{IdVec, Span};
use crate::ir::debug::{NodeId, Place};
use crate::ir::{
    Access, Argument, Block, Build, Function, Inst, Local, LocalData, Op, SymbolId, SymbolKind, Type, TypeSlot, Value,
    check_details, check_types,
};
use crate::optimize::Promoter;
use crate::{Error, Result, bail};

/// About how many bytes of bitcode an instruction is, for sharing work between threads.
const WEIGHT_PER_INSTRUCTION: u32 = 6;

/// A value that may be changed. Until the function is finished it is a stack object, which each block loads at most
/// once and stores at most once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable(Local);

#[derive(Clone, Copy, Default)]
struct VariableState {
    address: Value,
    /// What it holds at the end of what was built of `block`.
    value: Value,
    block: Block,
    is_changed: bool,
}

#[derive(Default)]
pub struct Buffers {
    variables: IdVec<Local, VariableState>,
    changed: Vec<Local>,
    /// Each use of a value outside its own block, and what uses it.
    far_uses: Vec<(Value, Block, Op)>,
    graph: Graph,
    dominators: Dominators,
    promoter: Promoter,
}

/// Writes a function's body. It starts in the entry block.
///
/// A mistake does not stop it: [`finish`](Self::finish) returns the first, with the instruction's name.
pub struct FunctionBuilder<'a> {
    pub(super) module: &'a mut Module,
    pub(super) ir: Function,
    /// The current block has no terminator yet.
    pub(super) is_open: bool,
    subprogram: NodeId,
    mistake: Option<Error>,
}

impl<'a> FunctionBuilder<'a> {
    pub(super) fn new(module: &'a mut Module, symbol: SymbolId) -> Self {
        let mut ir = module.bodies.get_mut(module.defined).map(std::mem::take).unwrap_or_default();
        ir.reset(symbol);
        ir.new_block();
        ir.begin_block(Block::ENTRY);
        let (signature, _) = module.functions[symbol].as_ref().expect("it is a function");
        for parameter in &signature.parameters {
            let value = ir.new_param(Block::ENTRY, parameter.ty);
            ir.arguments.push(Argument { value, passing: parameter.passing });
        }
        ir.parameters = Span::new(0, ir.arguments.len());
        ir.result_types.extend(signature.results.iter().map(|result| result.ty));
        module.buffers.variables.clear();
        module.buffers.changed.clear();
        module.buffers.far_uses.clear();
        FunctionBuilder { module, ir, is_open: true, subprogram: NodeId::NONE, mistake: None }
    }

    /// Declares a function, as [`Module::declare_function`] does.
    pub fn declare_function(&mut self, name: &str, signature: Signature) -> Result<SymbolId> {
        self.module.declare_function(name, signature)
    }

    /// Adds data, as [`Module::add_data`] does.
    pub fn add_data(&mut self, data: super::Data) -> Result<SymbolId> {
        self.module.add_data(data)
    }

    /// Keeps the first mistake, and returns a value to go on with.
    #[cold]
    pub(super) fn fail(&mut self, what: &str, error: impl std::fmt::Display) -> Value {
        let error = Error::new(format_args!("`{what}` in {}: {error}", self.ir.current));
        let place = self.ir.debug.places.get(self.ir.location.index());
        let error = place.into_iter().fold(error, |error, own| error.at(format_args!("{}:{}", own.line, own.column)));
        self.mistake.get_or_insert(error);
        self.ir.undef(Type::I64)
    }

    /// What is built from now on comes from this place in the [source file](Module::set_source_file).
    pub fn at(&mut self, line: u32, column: u32) {
        let Some(source) = self.module.source else {
            self.fail("at", "the module has no source file");
            return;
        };
        if self.subprogram.is_none() {
            self.subprogram = source.add_function(&mut self.module.ir, self.ir.symbol, line);
        }
        let place = Place { scope: self.subprogram, inlined_at: NodeId::NONE, line, column, block: self.ir.current };
        self.ir.location = self.ir.debug.places.add(place);
    }

    /// A parameter of the function, counted from 0.
    pub fn parameter(&mut self, index: usize) -> Value {
        match self.ir.arguments[self.ir.parameters].get(index) {
            Some(parameter) => parameter.value,
            None => self.fail("parameter", format_args!("the function has no parameter {index}")),
        }
    }

    /// An integer: `number`, cut or sign-extended to `ty`.
    #[inline]
    pub fn int(&mut self, ty: Type, number: i64) -> Value {
        match ty.bits() {
            _ if !ty.is_scalar_int() => self.fail("int", format_args!("{ty} is not an integer type")),
            ..=64 => self.ir.constant(ty, number),
            bits => {
                let byte = |index: u32| {
                    (number >> (8 * index).min(63)) as u8 & (u8::MAX >> (8 * index + 8).saturating_sub(bits))
                };
                self.ir.wide_constant(ty, (0..ty.bytes()).map(byte))
            }
        }
    }

    /// A float of type `F32` or `F64`.
    pub fn float(&mut self, ty: Type, number: f64) -> Value {
        match ty {
            Type::F32 => self.ir.constant(ty, (number as f32).to_bits().into()),
            Type::F64 => self.ir.constant(ty, number.to_bits() as i64),
            _ => self.fail("float", format_args!("{ty} is neither f32 nor f64; convert one of those")),
        }
    }

    /// The address of a function or of data.
    pub fn address_of(&mut self, symbol: SymbolId) -> Value {
        match self.module.symbol(symbol) {
            Ok(_) => self.ir.symbol_address(self.module.pointer, symbol, 0),
            Err(error) => self.fail("address_of", error),
        }
    }

    /// The address of new memory in the function's frame.
    pub fn stack_object(&mut self, bytes: u64, alignment: u32) -> Value {
        if !alignment.is_power_of_two() {
            return self.fail("stack_object", format_args!("the alignment {alignment} is not a power of two"));
        }
        self.module.buffers.variables.push(VariableState::default());
        let local = self.ir.locals.add(LocalData::new(bytes, alignment));
        self.ir.local_address(self.module.pointer, local, 0)
    }

    /// Lanes of `a` then `b`, chosen by their numbers.
    pub fn shuffle(&mut self, mask: &[u32], a: Value, b: Value) -> Value {
        if !(1..=Type::MAX_LANES as usize).contains(&mask.len()) {
            return self.fail("shuffle", "the mask is empty, or too long");
        }
        let start = Span::push(&mut self.ir.numbers, mask.iter().copied()).start;
        Build::shuffle(self, self.type_of(a).vector(mask.len() as u32), start, a, b)
    }

    /// A variable of the type of `value`, which it is set to here.
    pub fn variable(&mut self, value: Value) -> Variable {
        let bytes = self.type_of(value).bytes().next_power_of_two();
        let address = self.stack_object(bytes.into(), bytes.min(16));
        let variable = Variable(self.ir[address].local());
        self.module.buffers.variables[variable.0] = VariableState { address, value, ..VariableState::default() };
        self.set(variable, value);
        variable
    }

    #[inline]
    fn state(&self, variable: Variable) -> Result<VariableState> {
        let state = self.module.buffers.variables.get(variable.0.index()).filter(|state| state.address.is_some());
        state.copied().ok_or_else(|| Error::new("the variable is not of this function"))
    }

    /// What a variable holds here.
    #[inline]
    pub fn get(&mut self, variable: Variable) -> Value {
        let state = match self.state(variable) {
            Ok(state) if state.block == self.ir.current => return state.value,
            Ok(state) if self.is_open && self.mistake.is_none() => state,
            Ok(_) => return self.fail("get", "the block has ended"),
            Err(error) => return self.fail("get", error),
        };
        let value = self.ir.load(self.ir.ty(state.value), self.access(variable.0), state.address);
        self.module.buffers.variables[variable.0] = VariableState { value, block: self.ir.current, ..state };
        value
    }

    /// Changes a variable.
    #[inline]
    pub fn set(&mut self, variable: Variable, value: Value) {
        let checked = self.check_use(value, Op::Store).and_then(|()| self.state(variable));
        match checked {
            Ok(state) if self.type_of(state.value) != self.ir.ty(value) => {
                let (own, given) = (self.type_of(state.value), self.ir.ty(value));
                self.fail("set", format_args!("the variable is {own}, but the value is {given}"));
            }
            Ok(state) => {
                let buffers = &mut self.module.buffers;
                buffers.changed.extend((!state.is_changed).then_some(variable.0));
                buffers.variables[variable.0] =
                    VariableState { value, block: self.ir.current, is_changed: true, ..state };
            }
            Err(error) => _ = self.fail("set", error),
        }
    }

    fn access(&self, local: Local) -> Access {
        Access::aligned(self.ir.locals[local].alignment.into())
    }

    /// Before a terminator, stores the variables that the block changed, if any block follows it.
    pub(super) fn store_variables(&mut self, are_needed: bool) {
        while let Some(local) = self.module.buffers.changed.pop() {
            let state = &mut self.module.buffers.variables[local];
            state.is_changed = false;
            let VariableState { address, value, .. } = *state;
            if are_needed {
                self.ir.store(self.access(local), value, address);
            }
        }
    }

    #[inline]
    pub(super) fn check_use(&mut self, value: Value, user: Op) -> Result<()> {
        let Some(inst) = self.ir.insts.get(value.index()).filter(|inst| inst.ty != Type::VOID) else {
            bail!("{value} is not a value of this function");
        };
        if !self.is_open {
            bail!("the block has ended");
        }
        if inst.block != self.ir.current && inst.block.is_some() && inst.block != Block::ENTRY {
            self.module.buffers.far_uses.push((value, self.ir.current, user));
        }
        Ok(())
    }

    #[inline]
    pub(super) fn check(&mut self, inst: &Inst, edges: usize) -> Result<()> {
        if !self.is_open {
            bail!("the block has ended");
        }
        inst.operands().iter().try_for_each(|&operand| self.check_use(operand, inst.op))?;
        check_types(&self.ir, inst)?;
        let info = inst.op.info();
        let types = inst.operands().iter().map(|&operand| self.ir.ty(operand)).chain([inst.ty]);
        let mut slots = info.operands.iter().chain(&info.result).zip(types);
        if let Some((_, ty)) = slots.find(|&(&slot, ty)| slot == TypeSlot::Ptr && ty != self.module.pointer)
            && !(info.has_access && inst.access().space() != 0)
        {
            bail!("an address is {}, not {ty}", self.module.pointer);
        }
        check_details(&self.ir, inst, edges)
    }

    /// Checks the body, turns its variables into SSA values, and adds it to the module. After a mistake the function is
    /// still only declared.
    pub fn finish(mut self) -> Result<()> {
        let symbol = self.ir.symbol;
        let checked = self.mistake.take().map_or_else(|| self.check_flow(), Err);
        checked.map_err(|error| error.in_function(self.module.ir.display_name(symbol)))?;
        let FunctionBuilder { module, mut ir, .. } = self;
        let Buffers { graph, promoter, .. } = &mut module.buffers;
        if ir.blocks.len() > 1 {
            promoter.promote_locals(&mut ir, graph, || true);
        }
        if let SymbolKind::Function(header) = &mut module.ir.symbols[symbol].kind {
            header.weight = (ir.insts.len() as u32).saturating_mul(WEIGHT_PER_INSTRUCTION);
        }
        module.ir.symbols[symbol].is_defined = true;
        module.functions[symbol].iter_mut().for_each(|(_, place)| *place = module.defined as u32);
        match module.bodies.get_mut(module.defined) {
            Some(spare) => *spare = ir,
            None => module.bodies.push(ir),
        }
        module.defined += 1;
        Ok(())
    }

    fn check_flow(&mut self) -> Result<()> {
        let (ir, Buffers { graph, dominators, far_uses, .. }) = (&self.ir, &mut self.module.buffers);
        if self.is_open {
            bail!("{} has no `jump`, `branch`, `switch`, `ret` or `unreachable` at its end", ir.current);
        }
        if ir.blocks.len() == 1 {
            return Ok(());
        }
        graph.compute(ir);
        if let Some(block) = graph.order.iter().find(|&&block| ir.body(block).is_empty()) {
            bail!("a branch leads to {block}, which was never written");
        }
        if !far_uses.is_empty() {
            dominators.compute(graph);
        }
        for &(value, block, user) in far_uses.iter().filter(|own| graph.is_reached(own.1)) {
            let (user, maker, home) = (user.info().name, ir[value].op.info().name, ir[value].block);
            if !graph.is_reached(home) || !dominators.dominates(home, block) {
                bail!("`{user}` in {block}: the `{maker}` in {home} does not run on every way here; use a variable");
            }
        }
        Ok(())
    }
}

impl Build for FunctionBuilder<'_> {
    #[inline]
    fn build(&mut self, inst: Inst) -> Value {
        use crate::ir::Effect::{Constant, Defined, Ends};
        if inst.op.has_call() || matches!(inst.op.effect(), Constant | Defined | Ends) {
            return self.fail(inst.op.info().name, "it has a method of its own");
        }
        match self.check(&inst, 0) {
            Ok(()) => self.ir.build(inst),
            Err(error) => self.fail(inst.op.info().name, error),
        }
    }

    #[inline]
    fn type_of(&self, value: Value) -> Type {
        self.ir.insts.get(value.index()).map_or(Type::VOID, |inst| inst.ty)
    }
}
