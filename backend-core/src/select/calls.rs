//! Calls and returns, whose values legalization has given registers.

use super::Selector;
use crate::ids::Span;
use crate::ir::{self, CallFlags, Op, PassingFlags};
use crate::machine::{FrameFlags, InstFlags, Kind, Operand, Operands, UpperBits, VReg};
use crate::target::Opcode;
use crate::{Error, Result};

impl Selector<'_> {
    fn fixed_uses(&mut self, arguments: Span) -> Operands {
        let arguments = &self.view.ir.arguments[arguments];
        arguments.iter().map(|argument| self.register(argument.value).fixed(argument.passing.register)).collect()
    }

    /// Gives the last instruction a definition for each of `received` that is needed.
    fn define_received(&mut self, received: Span) {
        for argument in &self.view.ir.arguments[received] {
            let vreg = self.states[argument.value].vreg;
            if vreg.is_some() {
                self.out.extend_last(Operand::defining(vreg).fixed(argument.passing.register));
                if self.view.is_optimizing() {
                    self.note_extension(argument, vreg);
                }
            }
        }
    }

    /// An extension tells something only where it fills the register.
    fn note_extension(&mut self, argument: &ir::Argument, vreg: VReg) {
        let (ty, flags) = (self.view.ty(argument.value), argument.passing.flags);
        let register_bits = 8 * self.target.class(self.out.vregs[vreg]).bytes;
        if !ty.is_scalar_int() || self.target.conventions.iter().any(|own| own.extend_to < register_bits) {
            return;
        }
        if flags.contains(PassingFlags::SIGN_EXTEND) {
            self.out.received.push((vreg, UpperBits { signed: ty.bits() as u8, ..UpperBits::UNKNOWN }));
        } else if flags.contains(PassingFlags::ZERO_EXTEND) {
            self.out.received.push((vreg, UpperBits { clear: ty.bits() as u8, ..UpperBits::UNKNOWN }));
        }
    }

    pub(super) fn receive(&mut self, received: Span) {
        self.out.emit(Opcode::RECEIVE, &[]);
        self.define_received(received);
    }

    pub(super) fn landing_pad(&mut self, inst: &ir::Inst) {
        let call = self.view.ir.calls[inst.call()];
        self.out.blocks[inst.block].landing_pad = Some(call.detail);
        self.receive(call.results);
    }

    pub(super) fn ret(&mut self, inst: &ir::Inst) {
        let uses = self.fixed_uses(self.view.ir.calls[inst.call()].arguments);
        let simt = self.target.simt.filter(|_| self.target.convention(self.out.convention).is_entry);
        simt.map_or(self.target.sequences.ret, |simt| simt.sequences.end)(self.out, &[]);
        uses.into_iter().for_each(|operand| self.out.extend_last(operand));
    }

    pub(super) fn call(&mut self, inst: &ir::Inst) -> Result<()> {
        let (call, is_tail) = (self.view.ir.calls[inst.call()], inst.op == Op::TailCall);
        let convention = self.target.convention(self.target.convention_for(call.convention)?);
        let callee = match self.view.op(inst.args[0]) {
            _ if self.target.simt.is_some() => self.in_register(inst.args[0]),
            Op::Symbol | Op::Runtime if self.view.offset(inst.args[0]) == 0 => self.address(inst.args[0]),
            _ => self.register(inst.args[0]),
        };
        let uses = self.fixed_uses(call.arguments);
        let sequence = if is_tail { self.target.sequences.tail_call } else { self.target.sequences.call };
        if !sequence(self.out, &[callee]) {
            return Err(Error::unsupported("this call: the target has no sequence for it"));
        }
        let last = self.out.insts.len() - 1;
        if is_tail {
            for operand in self.out.operands[self.out.insts[last].operands].iter_mut().filter(|own| own.is_virtual()) {
                *operand = operand.fixed(convention.tail_callee);
            }
        }
        uses.into_iter().for_each(|operand| self.out.extend_last(operand));
        if is_tail {
            return Ok(());
        }
        let clobbers = self
            .clobbers
            .filter(|&(known, _)| known == call.convention)
            .map_or(self.out.clobbers.len() as u32, |(_, index)| index);
        if clobbers as usize == self.out.clobbers.len() {
            self.out.clobbers.push(convention.clobbers);
            self.clobbers = Some((call.convention, clobbers));
        }
        self.out.extend_last(Operand::new(Kind::Clobbers, clobbers, 0));
        self.out.frame.flags |= FrameFlags::CALLS;
        self.out.insts[last]
            .flags
            .set(InstFlags::NO_UNWIND, call.flags.contains(CallFlags::NO_UNWIND) && inst.op == Op::Call);
        if call.flags.contains(CallFlags::RETURNS_TWICE) {
            self.out.insts[last].flags |= InstFlags::RETURNS_TWICE;
            self.out.frame.flags |= FrameFlags::RETURNS_TWICE;
        }
        if inst.op == Op::Invoke {
            self.out.emit(Opcode::AFTER_INVOKE, &[]);
        } else {
            self.define_received(call.results);
        }
        Ok(())
    }

    /// Opens the block that an `invoke` returns to, once that block is selected and it is known which results it needs.
    pub(super) fn receive_invoked(&mut self, block: ir::Block) {
        let ir = self.view.ir;
        let terminator = &ir[ir.terminator(block)];
        if terminator.op == Op::Invoke {
            let (returned, start) = (ir.edges_of(block)[0].to, self.out.insts.len());
            self.receive(ir.calls[terminator.call()].results);
            let body = self.out.blocks[returned].body;
            self.out.insts.extend_from_within(body.range());
            self.out.set_body(returned, start);
        }
    }
}
