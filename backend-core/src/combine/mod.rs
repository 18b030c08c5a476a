//! Merges accesses once registers and offsets are known: two neighbours into a pair, and an access and the step of its
//! base into one instruction. Each looks a fixed distance ahead within its block.

use crate::Context;
use crate::machine::{Block, Function, Inst, InstFlags, Kind, Operand};
use crate::stats::Counter;
use crate::target::{Merges, Opcode, OpcodeFlags, OperandInfo, Reg, Target};

/// How many instructions may lie between two that merge.
const WINDOW: usize = 8;

/// A plain load or store of `value` at `base + offset`.
#[derive(Clone, Copy)]
struct Access {
    value: Operand,
    base: Operand,
    offset: i64,
    merges: &'static Merges,
}

/// What the instructions passed so far do.
#[derive(Default)]
struct Between {
    read: smallvec::SmallVec<Reg, 24>,
    written: smallvec::SmallVec<Reg, 12>,
    accesses: smallvec::SmallVec<Passed, WINDOW>,
}

/// Whether an access writes, and its bytes from the base in question; none for another base.
type Passed = (bool, Option<(i64, i64)>);

struct Combiner<'a, 'm> {
    cx: &'a mut Context<'m>,
    function: &'a mut Function,
}

pub fn combine(cx: &mut Context, function: &mut Function) {
    let mut combiner = Combiner { cx, function };
    for position in 0..combiner.function.layout.len() {
        combiner.block(combiner.function.layout[position]);
    }
}

fn fits(target: &Target, opcode: Opcode, offset: i64) -> bool {
    opcode.is_some()
        && matches!(target.opcode(opcode).operands.last(), Some(OperandInfo::Number(ty)) if (ty.fits)(offset))
}

impl Between {
    fn touches(&self, reg: Reg) -> bool {
        self.read.contains(&reg) || self.written.contains(&reg)
    }

    /// Whether `access` may move past all of them, either way.
    fn lets_past(&self, access: &Access) -> bool {
        let (is_store, end) = (access.value.kind == Kind::Use, access.offset + i64::from(access.merges.bytes));
        let is_apart = |&(writes, bytes): &Passed| {
            !(writes || is_store) || bytes.is_some_and(|(low, high)| high <= access.offset || end <= low)
        };
        let is_free =
            if is_store { !self.written.contains(&access.value.reg) } else { !self.touches(access.value.reg) };
        is_free && self.accesses.iter().all(is_apart)
    }
}

impl Combiner<'_, '_> {
    /// What has been merged away is left with no opcode, and then dropped.
    fn block(&mut self, block: Block) {
        let body = self.function.blocks[block].body;
        let mut end = body.start as usize;
        for position in body.range() {
            let ahead = position + 1..(position + 2 + WINDOW).min(body.end as usize);
            let inst = self.function.insts[position];
            if let Some(access) = self.access(inst) {
                self.merge_access(position, access, ahead);
            } else if let Some((base, amount)) = self.step(inst) {
                self.merge_step(position, base, amount, ahead);
            }
            if self.function.insts[position].opcode.is_some() {
                self.function.insts[end] = self.function.insts[position];
                end += 1;
            }
        }
        self.function.blocks[block].body.end = end as u32;
    }

    #[inline]
    fn access(&self, inst: Inst) -> Option<Access> {
        let merges = self.cx.target.opcodes.get(inst.opcode.index())?.merges?;
        let &[value, base, offset] = self.function.operands_of(inst) else { return None };
        (!inst.flags.contains(InstFlags::ORDERED)).then_some(Access { value, base, offset: offset.value, merges })
    }

    /// The register that `inst` adds a number to in place, and the number.
    #[inline]
    fn step(&self, inst: Inst) -> Option<(Reg, i64)> {
        let sign = self.cx.target.opcodes.get(inst.opcode.index()).map(|info| info.steps).filter(|&sign| sign != 0)?;
        let &[to, from, amount] = self.function.operands_of(inst) else { return None };
        (to.reg == from.reg && to.reg != self.cx.target.frame.stack_pointer)
            .then_some((to.reg, i64::from(sign) * amount.value))
    }

    /// Adds `inst` to `between`; false if nothing may move past it.
    fn pass(&self, inst: Inst, base: Reg, between: &mut Between) -> bool {
        let Some(info) = self.cx.target.opcodes.get(inst.opcode.index()) else { return true };
        if info.flags.intersects(OpcodeFlags::HAS_EFFECT | OpcodeFlags::CALLS | OpcodeFlags::ENDS)
            || inst.flags.contains(InstFlags::ORDERED)
        {
            return false;
        }
        for (operand, declared) in self.function.operands_of(inst).iter().zip(info.operands) {
            let width =
                if let OperandInfo::Register { class, .. } = declared { self.cx.target.class(*class).width } else { 1 };
            let units = (0..u16::from(width)).map(|unit| Reg(operand.reg.0.wrapping_add(unit)));
            match operand.kind {
                Kind::Use => between.read.extend(units),
                Kind::Def => between.written.extend(units),
                _ => {}
            }
        }
        if info.flags.intersects(OpcodeFlags::LOADS | OpcodeFlags::STORES) {
            let known = self.access(inst).filter(|other| other.base.reg == base);
            let bytes = known.map(|other| (other.offset, other.offset + i64::from(other.merges.bytes)));
            between.accesses.push((info.flags.contains(OpcodeFlags::STORES), bytes));
        }
        !between.written.contains(&base)
    }

    fn merge_access(&mut self, position: usize, first: Access, ahead: std::ops::Range<usize>) {
        let (base, mut between) = (first.base.reg, Between::default());
        if first.value.reg == base && first.value.kind == Kind::Def {
            return;
        }
        for later in ahead {
            let inst = self.function.insts[later];
            if let Some(second) = self.access(inst).filter(|second| second.base.reg == base) {
                if self.pair_accesses([position, later], [first, second], &between) {
                    return;
                }
            } else if let Some((_, amount)) = self.step(inst).filter(|&(reg, _)| reg == base && !between.touches(base))
            {
                let opcode = if first.offset == 0 { first.merges.step_after } else { first.merges.step_before };
                if first.offset == 0 || first.offset == amount {
                    self.index_access(position, later, opcode, first, amount);
                }
                return;
            }
            if !self.pass(inst, base, &mut between) {
                return;
            }
        }
    }

    fn merge_step(&mut self, position: usize, base: Reg, amount: i64, ahead: std::ops::Range<usize>) {
        let mut between = Between::default();
        for later in ahead {
            let inst = self.function.insts[later];
            if let Some(access) = self.access(inst).filter(|access| access.base.reg == base && access.offset == 0) {
                return self.index_access(later, position, access.merges.step_before, access, amount);
            }
            if !self.pass(inst, base, &mut between) || between.touches(base) {
                return;
            }
        }
    }

    fn pair_accesses(&mut self, positions: [usize; 2], [first, second]: [Access; 2], between: &Between) -> bool {
        let (low, high) = if first.offset < second.offset { (first, second) } else { (second, first) };
        let pairs = first.merges.pair == second.merges.pair
            && high.offset - low.offset == first.merges.bytes.into()
            && (first.value.kind == Kind::Use || first.value.reg != second.value.reg)
            && fits(self.cx.target, first.merges.pair, low.offset);
        let [kept, dropped] = match () {
            _ if !pairs => return false,
            _ if between.lets_past(&second) => positions,
            _ if between.lets_past(&first) => [positions[1], positions[0]],
            _ => return false,
        };
        let operands = [low.value, high.value, first.base, Operand::number(low.offset)];
        self.cx.apply(Counter::PairAccesses) && self.replace(kept, dropped, first.merges.pair, &operands)
    }

    fn index_access(&mut self, kept: usize, dropped: usize, opcode: Opcode, access: Access, amount: i64) {
        let Access { value, base, .. } = access;
        if value.reg != base.reg && fits(self.cx.target, opcode, amount) && self.cx.apply(Counter::IndexAccess) {
            let [a, b] = if value.kind == Kind::Def { [value, base.as_def()] } else { [base.as_def(), value] };
            self.replace(kept, dropped, opcode, &[a, b, base, Operand::number(amount)]);
        }
    }

    fn replace(&mut self, kept: usize, dropped: usize, opcode: Opcode, operands: &[Operand]) -> bool {
        let operands = crate::ids::Span::push(&mut self.function.operands, operands.iter().copied());
        self.function.insts[kept] = Inst { opcode, operands, ..self.function.insts[kept] };
        self.function.insts[dropped].opcode = Opcode::NONE;
        true
    }
}
