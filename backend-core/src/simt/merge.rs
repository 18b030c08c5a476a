//! Makes one wide access of neighbouring ones, where the target has a rule for that.
//!
//! It takes legal IR. Loads from one base move up to the first of them, and stores down to the last, as long as nothing
//! between may touch the same memory. It costs a sort of each such group.

use crate::Context;
use crate::ir::{Access, Block, Build, Function, Inst, Op, Type, Value};
use crate::select::View;
use crate::stats::Counter;
use crate::target::Simt;

/// The sizes to try, in bytes.
const WIDTHS: [i64; 2] = [16, 8];
/// An access moves past at most so many instructions, as its value takes registers meanwhile.
const FURTHEST: usize = 400;
/// So many groups may be open at once.
const MOST_GROUPS: usize = 16;

#[derive(Clone, Copy)]
struct Member {
    offset: i64,
    bytes: i64,
    /// In the block.
    position: usize,
    value: Value,
}

struct Group {
    op: Op,
    /// A value; or a constant, without its offset.
    base: (Op, u32),
    how: Access,
    members: Vec<Member>,
}

struct Merger<'a, 'cx> {
    cx: &'a mut Context<'cx>,
    simt: &'a Simt,
    ir: &'a mut Function,
    /// For each position, the wide access that goes there, and whether the access that was there is part of one.
    wide: Vec<Vec<Member>>,
    is_merged: Vec<bool>,
}

pub fn merge_accesses(cx: &mut Context, simt: &Simt, ir: &mut Function) {
    let mut merger = Merger { cx, simt, ir, wide: Vec::new(), is_merged: Vec::new() };
    merger.ir.blocks.ids().for_each(|block| merger.block(block));
}

/// What an access is relative to, and how far from that.
fn base_of(ir: &Function, access: &Inst) -> ((Op, u32), i64) {
    let address = access.args[access.op.arity() - 1];
    match ir[address] {
        inst if matches!(inst.op, Op::Const | Op::Local | Op::Symbol) => ((inst.op, inst.imm), inst.bits()),
        inst if inst.op == Op::Add
            && let Some(offset) = ir.as_const(inst.args[1]) =>
        {
            ((Op::Add, inst.args[0].0), offset)
        }
        _ => ((Op::Add, address.0), 0),
    }
}

impl Merger<'_, '_> {
    fn block(&mut self, block: Block) {
        let (body, mut open) = (self.ir.blocks[block].body, Vec::<Group>::new());
        self.wide = vec![Vec::new(); body.len()];
        self.is_merged = vec![false; body.len()];
        for (position, index) in body.range().enumerate() {
            let (value, inst) = (self.ir.order[index], self.ir[self.ir.order[index]]);
            let is_plain = matches!(inst.op, Op::Load | Op::Store) && !inst.access().is_volatile();
            if !is_plain {
                if inst.has_side_effect() && !self.is_pure_intrinsic(&inst) {
                    open.drain(..).for_each(|group| self.close(group));
                }
                continue;
            }
            let ty = if inst.op == Op::Load { inst.ty } else { self.ir.ty(inst.args[0]) };
            let (base, offset) = base_of(self.ir, &inst);
            let member = Member { offset, bytes: ty.bytes().into(), position, value };
            let is_over = |group: &mut Group| {
                position - group.members[0].position > FURTHEST || self.conflicts(group, &inst, base, member)
            };
            let closed: Vec<Group> = open.extract_if(.., is_over).collect();
            closed.into_iter().for_each(|group| self.close(group));
            let (how, kind) = (inst.access(), |how: Access| (how.space(), how.is_invariant()));
            match open.iter_mut().find(|group| (group.op, group.base, kind(group.how)) == (inst.op, base, kind(how))) {
                Some(group) => group.members.push(member),
                None => open.push(Group { op: inst.op, base, how, members: vec![member] }),
            }
            if open.len() > MOST_GROUPS {
                self.close(open.remove(0));
            }
        }
        open.into_iter().for_each(|group| self.close(group));
        if self.is_merged.contains(&true) {
            for (position, index) in self.ir.begin_block(block).range().enumerate() {
                let members = std::mem::take(&mut self.wide[position]);
                if !members.is_empty() {
                    self.build_wide(&members);
                } else if !self.is_merged[position] {
                    self.ir.append(self.ir.order[index]);
                }
            }
        }
    }

    fn is_pure_intrinsic(&self, inst: &Inst) -> bool {
        let call = (inst.op == Op::Intrinsic).then(|| self.ir.calls[inst.call()]);
        call.is_some_and(|call| call.flags.contains(crate::ir::CallFlags::READ_NONE) && !call.results.is_empty())
    }

    /// Whether no access of `group` may move past `inst`.
    fn conflicts(&self, group: &Group, inst: &Inst, base: (Op, u32), member: Member) -> bool {
        let spaces = [group.how.space(), inst.access().space()];
        let is_own_memory = |space| space == self.simt.shared_space || space == self.simt.stack_space;
        let is_apart = spaces[0] != spaces[1] && !spaces.contains(&0) && spaces.into_iter().any(is_own_memory);
        if group.op == Op::Load && inst.op == Op::Load
            || is_apart
            || group.how.is_invariant()
            || inst.access().is_invariant()
        {
            return false;
        }
        let overlaps = |own: &Member| {
            own.offset.wrapping_sub(member.offset) < member.bytes && member.offset.wrapping_sub(own.offset) < own.bytes
        };
        match (group.base, base) {
            // A later load would move up past this store.
            _ if group.base == base && group.op == Op::Load => true,
            _ if group.base == base => group.members.iter().any(overlaps),
            ((Op::Local, _), (Op::Local, _)) => false,
            _ => true,
        }
    }

    fn close(&mut self, mut group: Group) {
        group.members.retain(|member| member.bytes >= 4);
        group.members.sort_by_key(|member| member.offset);
        let mut rest = &group.members[..];
        while !rest.is_empty() {
            let count = WIDTHS.into_iter().find_map(|width| self.run_of(rest, width)).unwrap_or(1);
            let (run, later) = rest.split_at(count);
            if count > 1 && self.cx.apply(Counter::MergeAccesses) {
                let positions = run.iter().map(|member| member.position);
                let place = if group.op == Op::Load { positions.clone().min() } else { positions.clone().max() };
                positions.for_each(|position| self.is_merged[position] = true);
                self.wide[place.expect("a run has members")] = run.to_vec();
            }
            rest = later;
        }
    }

    /// How many of the first `members` fill `width` bytes, each at a multiple of its size, if a rule covers that.
    fn run_of(&mut self, members: &[Member], width: i64) -> Option<usize> {
        let (mut filled, mut count) = (0, 0);
        while filled < width {
            let next = members.get(count)?;
            if next.offset.wrapping_sub(members[0].offset) != filled || filled % next.bytes != 0 {
                return None;
            }
            (filled, count) = (filled + next.bytes, count + 1);
        }
        let (mut probe, known, ty) = (self.ir[members[0].value], self.ir.insts.len(), Type::int(8 * width as u32));
        if probe.op == Op::Load {
            probe.ty = ty
        } else {
            probe.args[0] = self.ir.undef(ty)
        }
        let probe = self.ir.insts.add(probe);
        let is_native = (self.cx.target.selection.is_native)(&View::new(self.cx, self.ir), probe);
        self.ir.insts.truncate(known);
        (is_native && filled == width && count > 1).then_some(count)
    }

    fn build_wide(&mut self, members: &[Member]) {
        let first = self.ir[members[0].value];
        let ty = Type::int(members.iter().map(|member| 8 * member.bytes as u32).sum());
        self.ir.location = first.location;
        let mut address = first.args[first.op.arity() - 1];
        if self.ir[address].op == Op::Add && self.ir.as_const(self.ir[address].args[1]).is_some() {
            address = self.ir.build(self.ir[address]);
        }
        if first.op == Op::Load {
            let whole = self.ir.load(ty, first.access(), address);
            for &Member { value, offset, .. } in members {
                let part = Inst::new(Op::WordsOf, self.ir.ty(value), [whole])
                    .with_imm((offset - members[0].offset) as u32 / 4);
                self.ir[value] = Inst { location: self.ir.location, ..part };
                self.ir.append(value);
            }
        } else {
            let whole = self.put_together(ty, members);
            self.ir.store(first.access(), whole, address);
        }
    }

    fn put_together(&mut self, ty: Type, members: &[Member]) -> Value {
        if let [only] = members {
            let value = self.ir[only.value].args[0];
            return if self.ir.ty(value) == ty { value } else { self.ir.bitcast(ty, value) };
        }
        let (half, low, high) = halves(ty, members);
        let (lower, upper) = (self.put_together(half, low), self.put_together(half, high));
        self.ir.join_halves(ty, lower, upper)
    }
}

fn halves(ty: Type, members: &[Member]) -> (Type, &[Member], &[Member]) {
    let is_low = |member: &Member| member.offset.wrapping_sub(members[0].offset) < i64::from(ty.bytes() / 2);
    let (low, high) = members.split_at(members.partition_point(is_low));
    (Type::int(ty.bits() / 2), low, high)
}
