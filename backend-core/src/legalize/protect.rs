//! Stack protectors, and the probing of a stack that grows while the function runs.

use super::Legalizer;
use crate::frame;
use crate::ids::Span;
use crate::ir::{Access, Build, Edge, FunctionFlags, Inst, IntCondition, LocalData, Op, Type, Value};
use crate::machine::SlotKind;
use crate::{Error, Result};

/// `ssp` leaves smaller buffers unprotected.
const LEAST_BUFFER: u64 = 8;

impl Legalizer<'_, '_> {
    /// Only what is reached through a pointer can overflow, so that stands in for "holds an array or has its address
    /// taken", which the IR no longer says.
    fn needs_protector(&self) -> bool {
        let ir = &*self.ir;
        let flags = self.cx.module.attributes_of(ir.symbol).map_or(FunctionFlags::empty(), |own| own.flags);
        let least = match () {
            _ if flags.contains(FunctionFlags::NAKED) => return false,
            _ if flags.contains(FunctionFlags::STACK_PROTECT_REQUIRED) => return true,
            _ if flags.contains(FunctionFlags::STACK_PROTECT_STRONG) => 0,
            _ if flags.contains(FunctionFlags::STACK_PROTECT) => LEAST_BUFFER,
            _ => return false,
        };
        let is_buffer = |value: Value| ir[value].op == Op::Local && ir.locals[ir[value].local()].bytes >= least;
        let exposes = |inst: &Inst| match inst.op {
            Op::Alloca => true,
            Op::Load | Op::LifetimeStart | Op::LifetimeEnd => false,
            Op::Store => is_buffer(inst.args[0]),
            _ => inst.operands().iter().copied().any(is_buffer),
        };
        ir.order.iter().any(|&value| exposes(&ir[value]))
            || ir.arguments.iter().map(|argument| argument.value).chain(ir.lists.iter().copied()).any(is_buffer)
    }

    fn guard_access(&self) -> Access {
        Access::aligned(self.cx.target.pointer().bytes().into()).volatile(true)
    }

    fn load_guard(&mut self) -> Value {
        let pointer = self.cx.target.pointer();
        let is_global = self.cx.module.flags.iter().any(|(key, _)| key == "stack-protector-guard");
        let address = match self.cx.target.frame.guard_offset.filter(|_| !is_global) {
            Some(offset) => {
                let thread = self.thread_pointer(pointer);
                self.offset_address(thread, offset.into())
            }
            None => self.ir.runtime_address(pointer, "__stack_chk_guard"),
        };
        self.load(pointer, self.guard_access(), address)
    }

    /// At the entry: puts a copy of the guard above the locals.
    pub(super) fn store_guard(&mut self) -> Result<()> {
        if !self.needs_protector() {
            return Ok(());
        }
        let is_other = |(key, value): &&(String, String)| key.starts_with("stack-protector-guard") && value != "global";
        if let Some((key, value)) = self.cx.module.flags.iter().find(is_other) {
            return Err(Error::unsupported(format_args!("a stack protector with `{key}` set to `{value}`")));
        }
        let bytes = self.cx.target.pointer().bytes();
        self.abi.guard = self.new_local(LocalData { bytes: bytes.into(), alignment: bytes, kind: SlotKind::Guard });
        let guard = self.load_guard();
        self.store(self.guard_access(), guard, self.abi.guard);
        Ok(())
    }

    /// Before a return: goes on only if the copy is whole.
    pub(super) fn check_guard(&mut self) -> Result<()> {
        if self.abi.guard.is_none() {
            return Ok(());
        }
        let (guard, copy) =
            (self.load_guard(), self.load(self.cx.target.pointer(), self.guard_access(), self.abi.guard));
        let (is_whole, whole, broken) =
            (self.icmp(IntCondition::Eq, guard, copy), self.ir.new_block(), self.ir.new_block());
        self.branch(is_whole, Edge::to(whole), Edge::to(broken));
        self.ir.begin_block(broken);
        self.call_runtime("__stack_chk_fail", &[], Type::VOID)?;
        self.end_block(Inst::new(Op::Unreachable, Type::VOID, []), []);
        self.ir.begin_block(whole);
        Ok(())
    }

    /// Moves the stack pointer from `top` down to `bottom`; if the function asks, in steps that cannot skip a guard page.
    pub(super) fn grow_stack(&mut self, top: Value, bottom: Value) {
        let Some(step) = frame::probe_step(self.cx.module, self.ir.symbol) else {
            self.stack_restore(bottom);
            return;
        };
        let (again, done, ty) = (self.ir.new_block(), self.ir.new_block(), self.ir.ty(top));
        let reached = self.ir.new_param(again, ty);
        self.ir.blocks[again].params = Span::push(&mut self.ir.lists, [reached]);
        let args = Span::push(&mut self.ir.lists, [top]);
        self.jump(Edge { args, ..Edge::to(again) });
        self.ir.begin_block(again);
        let lowered = self.with_number(Op::Add, reached, -step);
        let next = self.umax(lowered, bottom);
        self.stack_restore(next);
        self.load(Type::I8, Access::aligned(1).volatile(true), next);
        let (is_done, args) = (self.icmp(IntCondition::Eq, next, bottom), Span::push(&mut self.ir.lists, [next]));
        self.branch(is_done, Edge::to(done), Edge { args, ..Edge::to(again) });
        self.ir.begin_block(done);
    }
}
