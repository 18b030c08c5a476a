//! Blocks, branches and calls.

use super::{FunctionBuilder, Parameter, Signature};
use crate::ids::Span;
use crate::ir::{Argument, Block, Build, Call, CallFlags, Case, Edge, Inst, Op, PassingFlags, SymbolId, Type, Value};
use crate::{Result, bail};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

impl FunctionBuilder<'_> {
    /// A new block, to branch to and to [`enter`](Self::enter).
    pub fn block(&mut self) -> Block {
        self.ir.new_block()
    }

    /// Goes on building in `block`, which is still empty. The current block must have ended.
    pub fn enter(&mut self, block: Block) {
        if self.is_open {
            self.fail("enter", "the block has not ended");
        } else if self.ir.blocks.get(block.index()).is_none_or(|data| !data.body.is_empty()) {
            self.fail("enter", format_args!("{block} is written already, or is not of this function"));
        } else {
            self.ir.begin_block(block);
            self.is_open = true;
        }
    }

    /// Whether the current block has ended, so that only [`enter`](Self::enter) or [`finish`](Self::finish) may follow.
    pub fn has_ended(&self) -> bool {
        !self.is_open
    }

    fn end(&mut self, name: &str, inst: Inst, targets: &[Block]) {
        let is_foreign = |&&to: &&Block| to == Block::ENTRY || to.index() >= self.ir.blocks.len();
        if let Some(to) = targets.iter().find(is_foreign) {
            self.fail(name, format_args!("{to} is not a block of this function"));
        } else if let Err(error) = self.check(&inst, targets.len()) {
            self.fail(name, error);
        } else {
            self.store_variables(!targets.is_empty());
            self.ir.build(inst);
            self.ir.set_edges(targets.iter().map(|&to| Edge::to(to)));
        }
        self.is_open = false;
    }

    /// Ends the block, and goes to another.
    pub fn jump(&mut self, to: Block) {
        self.end("jump", Inst::new(Op::Jump, Type::VOID, []), &[to]);
    }

    /// Ends the block, and goes one way if the `I1` `condition` is set and the other if it is not.
    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        if then == otherwise && self.type_of(condition) == Type::I1 {
            return self.jump(then);
        }
        self.end("branch", Inst::new(Op::Br, Type::VOID, [condition]), &[then, otherwise]);
    }

    /// Ends the block, and goes to the case that equals the integer `value`, or else to `otherwise`.
    pub fn switch(&mut self, value: Value, cases: &[(i64, Block)], otherwise: Block) {
        let (ty, start) = (self.type_of(value), self.ir.cases.len());
        let (mut targets, mut edges) = (vec![otherwise], FxHashMap::from_iter([(otherwise, 0)]));
        let mut seen = rustc_hash::FxHashSet::default();
        for &(number, to) in cases.iter().filter(|_| ty.is_scalar_int()) {
            if !seen.insert(ty.sign_extend(number)) {
                self.fail("switch", format_args!("two cases are {number}"));
            }
            let edge = *edges.entry(to).or_insert_with(|| Span::push(&mut targets, [to]).start);
            let value = self.int(ty, number);
            self.ir.cases.push(Case { value, edge, weight: 0 });
        }
        let inst = Inst::new(Op::Switch, Type::VOID, [value]).with_span(Span::new(start, self.ir.cases.len()));
        self.end("switch", inst, &targets);
    }

    /// Ends a block whose end is never reached.
    pub fn unreachable(&mut self) {
        self.end("unreachable", Inst::new(Op::Unreachable, Type::VOID, []), &[]);
    }

    /// Ends the block, and returns a value for each of the function's results.
    pub fn ret(&mut self, results: &[Value]) {
        let Signature { results: wanted, convention, .. } =
            self.signature_of(self.ir.symbol).expect("it is a function");
        match self.pass(Op::Ret, &wanted, false, results) {
            Ok(arguments) => {
                let call = self.ir.calls.add(Call { arguments, convention, ..Call::default() });
                self.end("ret", Inst::new(Op::Ret, Type::VOID, []).with_imm(call.0), &[]);
            }
            Err(error) => _ = self.fail("ret", error),
        }
        self.is_open = false;
    }

    /// Calls a function of the module, and gives its results.
    pub fn call(&mut self, function: SymbolId, arguments: &[Value]) -> SmallVec<Value, 2> {
        let Some(signature) = self.signature_of(function) else {
            return [self.fail("call", format_args!("{function} is not a function of this module"))][..].into();
        };
        let is_intrinsic = self.module.ir.name(function).starts_with(b"llvm.");
        let callee = self.address_of(function);
        self.add_call(if is_intrinsic { Op::Intrinsic } else { Op::Call }, callee, &signature, arguments)
    }

    /// Calls the function at an address, and gives its results.
    pub fn call_indirect(&mut self, address: Value, signature: &Signature, arguments: &[Value]) -> SmallVec<Value, 2> {
        self.add_call(Op::Call, address, signature, arguments)
    }

    fn signature_of(&self, function: SymbolId) -> Option<Signature> {
        self.module.functions.get(function.index())?.as_ref().map(|(signature, _)| signature.clone())
    }

    fn add_call(&mut self, op: Op, callee: Value, signature: &Signature, arguments: &[Value]) -> SmallVec<Value, 2> {
        let (id, convention, flags) = (self.ir.calls.next_id(), signature.convention, signature.flags);
        let inst = Inst::new(op, Type::VOID, [callee]).with_imm(id.0);
        let passed = self.pass(op, &signature.parameters, flags.contains(CallFlags::VARIADIC), arguments);
        let results: SmallVec<_, _> = signature.results.iter().map(|own| self.ir.new_result(id, own.ty)).collect();
        match passed.and_then(|arguments| self.check(&inst, 0).map(|()| arguments)) {
            Ok(_) if signature.has_void() => _ = self.fail("call", "a result is of type void"),
            Ok(arguments) => {
                let received = results.iter().zip(&signature.results);
                let received = received.map(|(&value, own)| Argument { value, passing: own.passing });
                let results = Span::push(&mut self.ir.arguments, received);
                self.ir.calls.push(Call { arguments, results, convention, flags, detail: 0 });
                self.ir.build(inst);
            }
            Err(error) => _ = self.fail("call", error),
        }
        results
    }

    fn pass(&mut self, user: Op, wanted: &[Parameter], is_variadic: bool, values: &[Value]) -> Result<Span> {
        if values.len() < wanted.len() || (values.len() > wanted.len() && !is_variadic) {
            bail!("it needs {} values, but has {}", wanted.len(), values.len());
        }
        let start = self.ir.arguments.len();
        for (index, &value) in values.iter().enumerate() {
            self.check_use(value, user)?;
            let given = self.ir.ty(value);
            let Parameter { ty, mut passing } = wanted.get(index).copied().unwrap_or(given.into());
            if given != ty {
                bail!("value {index} must be {ty}, but is {given}");
            }
            passing.flags.set(PassingFlags::VARIADIC, index >= wanted.len());
            self.ir.arguments.push(Argument { value, passing });
        }
        Ok(Span::new(start, self.ir.arguments.len()))
    }
}
