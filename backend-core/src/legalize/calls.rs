//! Parameters, calls and returns, by the target's conventions.

use super::Legalizer;
use super::placement::{Part, Parts, Placer};
use super::types::{Form, Leaves, Step, half};
use crate::ids::{IdVec, Span};
use crate::ir::{
    Access, Argument, Block, Build, Call, CallFlags, CallId, Edge, Function, FunctionHeader, Inst, Local, LocalData,
    Op, Passing, PassingFlags, SymbolKind, Type, Value,
};
use crate::machine::SlotKind;
use crate::stats::Counter;
use crate::target::CallingConvention;
use crate::{Context, Error, Result};
use smallvec::SmallVec;

const EXTENSIONS: PassingFlags = PassingFlags::ZERO_EXTEND.union(PassingFlags::SIGN_EXTEND);

/// What is known of how the function at hand was called.
pub struct Abi {
    pub header: FunctionHeader,
    pub convention: &'static CallingConvention,
    /// What its parameters took.
    pub named: Placer,
    /// Where the unnamed arguments that came in registers are stored.
    pub saves: Value,
    /// Where its results go, if they do not fit the registers.
    results_address: Value,
    /// What it returns beside them, if the convention asks for their address.
    returned_address: Value,
    outgoing: Local,
    /// The address of the stack protector's copy of the guard.
    pub guard: Value,
    /// The call of each block that starts with a `landing_pad`.
    pub pads: IdVec<Block, CallId>,
}

impl Abi {
    pub fn new(cx: &Context, ir: &Function) -> Result<Abi> {
        let header = match cx.module.symbols[ir.symbol].kind {
            SymbolKind::Function(header) => header,
            _ => FunctionHeader::default(),
        };
        let pad = |block| {
            let first = ir.body(block).first().map(|&first| &ir[first]);
            first.filter(|first| first.op == Op::LandingPad).map_or(CallId::NONE, Inst::call)
        };
        Ok(Abi {
            header,
            convention: cx.target.convention(cx.target.convention_for(header.convention)?),
            named: Placer::default(),
            saves: Value::NONE,
            results_address: Value::NONE,
            returned_address: Value::NONE,
            outgoing: Local::NONE,
            guard: Value::NONE,
            pads: if ir.landing_pads.is_empty() { IdVec::default() } else { ir.blocks.ids().map(pad).collect() },
        })
    }
}

fn struct_return() -> Passing {
    Passing { flags: PassingFlags::STRUCT_RETURN, ..Passing::default() }
}

/// Places results. When they do not all fit the registers, lays them all out in memory and gives its size.
fn place_results(convention: &CallingConvention, parts: &mut [Part]) -> Option<u64> {
    if Placer::place(convention, convention.results, parts).stack_bytes == 0 {
        return None;
    }
    parts.iter_mut().try_fold(0, |end: u64, part| {
        part.passing.register = Default::default();
        part.offset = end.next_multiple_of(part.alignment());
        Some(part.offset + part.bytes())
    })
}

impl Legalizer<'_, '_> {
    /// A vector of integers that is shorter than any register crosses a call with wider lanes, as it does in LLVM.
    #[inline]
    fn passed_as(&self, ty: Type) -> Type {
        if ty.lanes() > 1 && ty.is_int() && ty.lanes().is_power_of_two() { self.filled_out(ty) } else { ty }
    }

    fn push_passed(&mut self, value: Value, leaves: &mut Leaves) {
        let ty = self.ir.ty(value);
        let value = if ty.is_vector() { self.resize(Op::Anyext, self.passed_as(ty), value) } else { value };
        self.push_leaves(value, leaves);
    }

    /// Adds the legal parts of a value of type `ty`.
    fn push_parts(&self, ty: Type, mut passing: Passing, parts: &mut Parts) -> Result<()> {
        let mut ty = self.passed_as(ty);
        let (mut count, mut repeats) = (1, 1);
        loop {
            match self.step_for(ty) {
                Step::Legal => break,
                Step::Widen(wider) | Step::Mask(wider) | Step::Soften(wider) => ty = wider,
                Step::Pieces(piece, pieces) => (ty, repeats) = (piece, pieces),
                Step::Split => (ty, count) = (half(ty), count * 2),
                Step::Impossible => return Err(Error::unsupported(format_args!("passing a value of type {ty}"))),
            }
        }
        if count > 1 {
            passing.flags |= PassingFlags::PART;
            passing.alignment = passing.alignment.max(ty.bytes().ilog2() as u8 + 1);
        }
        for index in 0..count * repeats {
            parts.push(Part { ty, passing, offset: 0, registers_left: 0 });
            passing.flags.set(PassingFlags::CONTINUES, (index + 1) % count != 0);
        }
        Ok(())
    }

    /// The parts of what is received.
    fn received_parts(&self, arguments: Span, parts: &mut Parts) -> Result<()> {
        self.ir.arguments[arguments]
            .iter()
            .try_for_each(|own| self.push_parts(self.ir.ty(own.value), own.passing, parts))
    }

    /// The parts of what is sent, extended as it asks, and their values.
    fn sent_parts(
        &mut self,
        convention: &CallingConvention,
        arguments: Span,
        parts: &mut Parts,
        leaves: &mut Leaves,
    ) -> Result<()> {
        for index in arguments.range() {
            let Argument { mut value, passing } = self.ir.arguments[index];
            let ty = self.ir.ty(value);
            if ty.is_scalar_int() && (passing.flags.intersects(EXTENSIONS) || ty == Type::I1) {
                let op = if passing.flags.contains(PassingFlags::SIGN_EXTEND) { Op::Sext } else { Op::Zext };
                let least = if passing.flags.intersects(EXTENSIONS) { convention.extend_to } else { 8 };
                let bits = ty.bits().next_power_of_two().clamp(least, Type::MAX_BITS);
                value = self.resize(op, Type::int(bits), value);
            }
            self.push_parts(self.ir.ty(value), passing, parts)?;
            self.push_passed(value, leaves);
        }
        Ok(())
    }

    /// Makes each of `arguments` an alias of what `leaves` add up to.
    fn receive(&mut self, arguments: Span, leaves: &[Value]) {
        let mut leaves = leaves.iter().copied();
        for index in arguments.range() {
            let original = self.ir.arguments[index].value;
            let ty = self.ir.ty(original);
            let whole = self.assemble(self.passed_as(ty), &mut |_, _| leaves.next().expect("each part has a value"));
            let whole = self.resize(Op::Trunc, ty, whole);
            self.alias(original, whole);
        }
    }

    /// The address of an argument that the caller put on the stack.
    pub(super) fn incoming(&mut self, offset: u64, bytes: u64) -> Result<Value> {
        let offset = i32::try_from(offset).map_err(|_| Error::unsupported("arguments of more than 2 GiB"))?;
        Ok(self.new_local(LocalData { bytes, alignment: 1, kind: SlotKind::Fixed(offset) }))
    }

    /// The address of a callee's argument on the stack.
    fn outgoing(&mut self, offset: u64, total: u64) -> Value {
        if self.abi.outgoing.is_none() {
            let alignment = self.cx.target.frame.alignment;
            self.abi.outgoing = self.ir.locals.add(LocalData { bytes: 0, alignment, kind: SlotKind::Outgoing });
        }
        let area = &mut self.ir.locals[self.abi.outgoing];
        area.bytes = area.bytes.max(total.next_multiple_of(area.alignment.into()));
        self.ir.local_address(self.cx.target.stack_address(), self.abi.outgoing, offset as i64)
    }

    pub(super) fn lower_parameters(&mut self) -> Result<()> {
        let (convention, mut results, mut parts) = (self.abi.convention, Parts::new(), Parts::new());
        self.ir.result_types.iter().try_for_each(|&ty| self.push_parts(ty, Passing::default(), &mut results))?;
        let returns_in_memory = place_results(convention, &mut results).is_some();
        if returns_in_memory {
            self.push_parts(self.cx.target.stack_address(), struct_return(), &mut parts)?;
        }
        let original = self.ir.parameters;
        self.received_parts(original, &mut parts)?;
        self.abi.named = Placer::place(convention, convention.arguments, &mut parts);
        let (mut parameters, mut leaves) = (SmallVec::<Argument, 8>::new(), Leaves::new());
        for part in &parts {
            if part.passing.register.is_some() {
                let value = self.ir.new_param(Block::ENTRY, self.carrier(part));
                parameters.push(Argument { value, passing: part.passing });
                leaves.push(self.carried_as(part.ty, value));
                continue;
            }
            if part.registers_left > 0 {
                leaves.push(self.receive_head(part, &mut parameters));
                continue;
            }
            let address = self.incoming(part.offset, part.bytes())?;
            leaves.push(if part.is_by_value() {
                address
            } else {
                self.load(part.ty, Access::aligned(part.alignment()), address)
            });
        }
        if convention.returns_address && (returns_in_memory || results.is_empty()) {
            let position = parts.iter().position(|part| part.passing.flags.contains(PassingFlags::STRUCT_RETURN));
            self.abi.returned_address = position.map_or(Value::NONE, |position| leaves[position]);
        }
        if returns_in_memory {
            self.abi.results_address = leaves.remove(0);
        }
        self.receive(original, &leaves);
        if self.abi.header.is_variadic {
            self.save_unnamed_arguments(&mut parameters);
        }
        self.ir.parameters = Span::push(&mut self.ir.arguments, parameters);
        Ok(())
    }

    /// Stores the words of `byval` memory that came in registers just below the rest, and gives its address.
    fn receive_head(&mut self, part: &Part, parameters: &mut impl Extend<Argument>) -> Value {
        let ((registers, room), word) = (part.head(self.abi.convention), self.cx.target.pointer());
        let bytes = part.bytes().next_multiple_of(word.bytes().into());
        let address = self.new_local(LocalData { bytes, alignment: 1, kind: SlotKind::Fixed(-(room as i32)) });
        for (&register, offset) in registers.iter().zip((0..).step_by(word.bytes() as usize)) {
            let value = self.ir.new_param(Block::ENTRY, word);
            parameters.extend([Argument::in_register(value, register)]);
            self.store_at(Access::aligned(word.bytes().into()), value, address, offset);
        }
        address
    }

    /// Adds a part for each word of `byval` memory that goes in a register.
    fn send_heads(&mut self, convention: &CallingConvention, parts: &mut Parts, leaves: &mut Leaves) {
        let ty = self.cx.target.pointer();
        for index in 0..parts.len() {
            let (part, address) = (parts[index], leaves[index]);
            if part.registers_left == 0 {
                continue;
            }
            for (&register, offset) in part.head(convention).0.iter().zip((0..).step_by(ty.bytes() as usize)) {
                let present = Type::int(8 * (part.bytes() - offset).min(ty.bytes().into()) as u32);
                let word = self.load_at(present, Access::aligned(part.alignment()), address, offset);
                leaves.push(self.resize(Op::Anyext, ty, word));
                parts.push(Part::in_register(ty, register));
            }
        }
    }

    pub(super) fn lower_return(&mut self, value: Value) -> Result<()> {
        let (call, convention) = (self.ir[value].call(), self.abi.convention);
        let (original, mut parts, mut leaves) = (self.ir.calls[call].arguments, Parts::new(), Leaves::new());
        if self.abi.results_address.is_some() {
            self.received_parts(original, &mut parts)?;
            original.range().for_each(|index| self.push_passed(self.ir.arguments[index].value, &mut leaves));
            place_results(convention, &mut parts);
            for (part, leaf) in parts.drain(..).zip(leaves.drain(..)) {
                self.store_at(Access::aligned(part.alignment()), leaf, self.abi.results_address, part.offset);
            }
        } else {
            self.sent_parts(convention, original, &mut parts, &mut leaves)?;
            place_results(convention, &mut parts);
        }
        if self.abi.returned_address.is_some() {
            self.push_parts(self.cx.target.pointer(), Passing::default(), &mut parts)?;
            leaves.push(self.abi.returned_address);
            place_results(convention, &mut parts);
        }
        self.check_guard()?;
        if !convention.stacked.is_empty() {
            self.push_stacked(&mut parts, &mut leaves);
        }
        self.ir.calls[call].arguments = self.list_in_registers(&parts, &mut leaves);
        self.ir.result_types.clear();
        self.ir.result_types.extend(leaves.iter().map(|&leaf| self.ir.insts[leaf].ty));
        self.ir.append(value);
        self.ir.set_edges([]);
        Ok(())
    }

    /// Puts the results that belong on a stack of registers there, the first on top, and leaves the others.
    fn push_stacked(&mut self, parts: &mut Parts, leaves: &mut Leaves) {
        for index in (0..parts.len()).rev() {
            if self.abi.convention.stacked.contains(&parts[index].passing.register) {
                parts.remove(index);
                self.push_result(leaves.remove(index));
            }
        }
    }

    /// The type that `part` has in its register: a float in a register of another bank is its bits.
    fn carrier(&self, part: &Part) -> Type {
        let (target, register) = (self.cx.target, part.passing.register);
        let is_astray = || target.unit(register).bank != target.class((target.selection.class_of)(part.ty)).bank;
        if part.ty.is_float() && register.is_some() && is_astray() { part.ty.as_int() } else { part.ty }
    }

    fn carried_as(&mut self, ty: Type, value: Value) -> Value {
        if self.ir.ty(value) == ty { value } else { self.bitcast(ty, value) }
    }

    fn list_in_registers(&mut self, parts: &[Part], leaves: &mut [Value]) -> Span {
        parts.iter().zip(&mut *leaves).for_each(|(part, leaf)| *leaf = self.carried_as(self.carrier(part), *leaf));
        let all = parts.iter().zip(&*leaves).map(|(part, &value)| Argument { value, passing: part.passing });
        Span::push(&mut self.ir.arguments, all.filter(|argument| argument.passing.register.is_some()))
    }

    /// Puts a call in the current block, along with its results.
    pub(super) fn place_call(&mut self, value: Value) {
        self.ir.append(value);
        for index in self.ir.calls[self.ir[value].call()].results.range() {
            let result = self.ir.arguments[index].value;
            self.ir[result].block = self.ir.current;
        }
    }

    /// Selection knows which intrinsics there are. None takes a type that no class holds.
    pub(super) fn lower_intrinsic(&mut self, value: Value) -> Result<()> {
        let call = self.ir.calls[self.ir[value].call()];
        for index in call.arguments.range().chain(call.results.range()) {
            let operand = self.resolve(self.ir.arguments[index].value);
            if self.form(operand) != Form::Legal {
                let name = self.cx.module.display_name(self.ir[self.ir[value].args[0]].symbol());
                return Err(Error::unsupported(format_args!("the intrinsic `{name}`")));
            }
            self.ir.arguments[index].value = operand;
        }
        self.place_call(value);
        Ok(())
    }

    pub(super) fn lower_call(&mut self, value: Value) -> Result<()> {
        let id = self.ir[value].call();
        let call = self.ir.calls[id];
        let convention = self.cx.target.convention(self.cx.target.convention_for(call.convention)?);
        let (mut results, mut parts, mut leaves) = (Parts::new(), Parts::new(), Leaves::new());
        self.received_parts(call.results, &mut results)?;
        let memory = place_results(convention, &mut results).map(|bytes| self.new_local(LocalData::new(bytes, 16)));
        if let Some(address) = memory {
            self.push_parts(self.cx.target.stack_address(), struct_return(), &mut parts)?;
            leaves.push(address);
        }
        self.sent_parts(convention, call.arguments, &mut parts, &mut leaves)?;
        let placer = Placer::place(convention, convention.arguments, &mut parts);
        let stack_bytes = placer.stack_bytes;
        let fits_own_frame =
            memory.is_none() && std::ptr::eq(convention, self.abi.convention) && !parts.iter().any(Part::is_by_value);
        let callee = self.ir[self.ir[value].args[0]];
        let count = convention.variadic_count.filter(|_| call.flags.contains(CallFlags::VARIADIC));
        let has_register = convention.tail_callee.is_some() && count.is_none_or(|own| own.0 != convention.tail_callee);
        let can_jump = has_register || (callee.op == Op::Symbol && callee.bits() == 0);
        let is_tail = self.decide_tail_call(value, fits_own_frame && can_jump, stack_bytes)?;
        if is_tail {
            self.check_guard()?;
        }
        if stack_bytes > 0 {
            self.store_arguments(&parts, &leaves, stack_bytes, is_tail)?;
        }
        self.send_heads(convention, &mut parts, &mut leaves);
        if let Some((register, counted)) = count {
            leaves.push(self.number(Type::I32, placer.used_of(counted) as i64));
            parts.push(Part::in_register(Type::I32, register));
        }
        self.ir.calls[id].arguments = self.list_in_registers(&parts, &mut leaves);
        if is_tail {
            self.ir.calls[id].results = Span::default();
            self.ir[value].op = Op::TailCall;
            self.ir.append(value);
            self.ir.set_edges([]);
            self.rest.start = self.rest.end;
            return Ok(());
        }
        let is_stacked = |part: &Part| convention.stacked.contains(&part.passing.register);
        let in_registers: Parts =
            results.iter().filter(|part| memory.is_none() && !is_stacked(part)).copied().collect();
        let mut received: Leaves = in_registers.iter().map(|part| self.ir.new_result(id, self.carrier(part))).collect();
        self.ir.calls[id].results = self.list_in_registers(&in_registers, &mut received);
        self.ir.append(value);
        let returned = (self.ir[value].op == Op::Invoke).then(|| self.open_invoke_edges()).transpose()?;
        if let Some(address) = memory {
            received
                .extend(results.iter().map(|part| self.load_at(part.ty, Access::aligned(16), address, part.offset)));
        }
        for (index, part) in results.iter().enumerate().filter(|(_, part)| is_stacked(part)) {
            received.insert(index, self.pop_result(part.ty));
        }
        results.iter().zip(&mut received).for_each(|(part, leaf)| *leaf = self.carried_as(part.ty, *leaf));
        self.receive(call.results, &received);
        if returned.is_some() {
            let edge = self.lowered_edge(0, &[]);
            self.jump(edge);
        }
        Ok(())
    }

    /// Gives the `invoke` that ends the current block new blocks to go to, and goes on in the one for a return.
    fn open_invoke_edges(&mut self) -> Result<()> {
        let (returned, pad) = (self.ir.new_block(), self.ir.new_block());
        self.ir.set_edges([Edge::to(returned), Edge::to(pad)]);
        self.build_landing_pad(pad)?;
        self.ir.begin_block(returned);
        Ok(())
    }

    /// Copies come first, as each may be a call of its own.
    fn store_arguments(&mut self, parts: &[Part], leaves: &[Value], total: u64, is_tail: bool) -> Result<()> {
        let on_stack = parts.iter().zip(leaves).filter(|(part, _)| part.passing.register.is_none());
        for (part, &leaf) in on_stack.clone().filter(|(part, _)| part.is_by_value()) {
            let head = (u64::from(part.registers_left) * u64::from(self.cx.target.pointer().bytes())).min(part.bytes());
            let (to, leaf) = (self.outgoing(part.offset, total), self.offset_address(leaf, head as i64));
            let bytes = self.number(self.cx.target.pointer(), (part.bytes() - head) as i64);
            self.memcpy(Access::aligned(part.alignment().min(self.abi.convention.stack_slot.into())), to, leaf, bytes);
        }
        for (part, &leaf) in on_stack.filter(|(part, _)| !part.is_by_value()) {
            let to =
                if is_tail { self.incoming(part.offset, part.bytes())? } else { self.outgoing(part.offset, total) };
            self.store(Access::aligned(part.alignment()), leaf, to);
        }
        Ok(())
    }

    fn decide_tail_call(&mut self, value: Value, fits_own_frame: bool, stack_bytes: u64) -> Result<bool> {
        let call = self.ir.calls[self.ir[value].call()];
        if call.flags.contains(CallFlags::MUST_TAIL) {
            let is_possible =
                fits_own_frame && stack_bytes <= self.abi.named.stack_bytes && !self.abi.header.is_variadic;
            return if is_possible { Ok(true) } else { Err(Error::unsupported("this `musttail` call")) };
        }
        let is_allowed = |own: &crate::ir::Attributes| own.get("disable-tail-calls") != Some("true");
        Ok(self.cx.optimize
            && self.ir[value].op == Op::Call
            && call.flags & (CallFlags::MAY_TAIL | CallFlags::RETURNS_TWICE | CallFlags::NO_RETURN)
                == CallFlags::MAY_TAIL
            && fits_own_frame
            && stack_bytes == 0
            // Front ends mark a call that is passed a `va_list`, which points into this frame.
            && !self.abi.header.is_variadic
            && self.abi.results_address.is_none()
            && self.abi.returned_address.is_none()
            && self.is_returned_next(&call)
            && self.cx.module.attributes_of(self.ir.symbol).is_none_or(is_allowed)
            && self.cx.apply(Counter::TailCall))
    }

    /// Whether all that is left is to return the results of `call`, here or in the next block.
    fn is_returned_next(&self, call: &Call) -> bool {
        let ir = &*self.ir;
        let next = |body: &[Value]| body.iter().map(|&value| ir[value]).find(|inst| inst.op != Op::LifetimeEnd);
        let (ret, edge) = match next(&ir.order[self.rest]) {
            Some(inst) if inst.op == Op::Jump => {
                let edge = ir.edges[self.edges][0];
                (next(ir.body(edge.to)), Some(edge))
            }
            other => (other, None),
        };
        let Some(ret) = ret.filter(|ret| ret.op == Op::Ret) else { return false };
        let (returned, results) = (&ir.arguments[ir.calls[ret.call()].arguments], &ir.arguments[call.results]);
        let passed = |value: Value| {
            let position = edge.and_then(|edge| ir.params(edge.to).iter().position(|&param| param == value));
            edge.zip(position).map_or(value, |(edge, position)| ir.lists[edge.args][position])
        };
        let is_same = |(own, result): (&Argument, &Argument)| {
            passed(own.value) == result.value && result.passing.flags.contains(own.passing.flags & EXTENSIONS)
        };
        // A result on a stack of registers must be taken off it, even if nobody wants it.
        let is_stacked =
            |result: &Argument| !self.abi.convention.stacked.is_empty() && ir.ty(result.value) == Type::F80;
        (returned.is_empty() && !results.iter().any(is_stacked))
            || (returned.len() == results.len() && returned.iter().zip(results).all(is_same))
    }

    /// Calls a function of the runtime library, and gives its result.
    pub(super) fn call_runtime(&mut self, name: &'static str, arguments: &[Argument], result: Type) -> Result<Value> {
        if self.cx.target.simt.is_some() {
            return Err(Error::unsupported(format_args!("what needs `{name}`, as there is no runtime library")));
        }
        let (callee, id) = (self.ir.runtime_address(self.cx.target.pointer(), name), self.ir.calls.next_id());
        let result = (result != Type::VOID).then(|| self.ir.new_result(id, result));
        let arguments = Span::push(&mut self.ir.arguments, arguments.iter().copied());
        let results = Span::push(&mut self.ir.arguments, result.map(Argument::from));
        self.ir.calls.push(Call { arguments, results, flags: CallFlags::NO_UNWIND, ..Call::default() });
        let call = self
            .ir
            .insts
            .add(Inst { location: self.ir.location, ..Inst::new(Op::Call, Type::VOID, [callee]).with_imm(id.0) });
        self.track_new_values();
        self.lower_call(call)?;
        Ok(self.resolve(result.unwrap_or(call)))
    }
}
