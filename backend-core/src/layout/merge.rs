//! Lets blocks that end alike share one copy of their last instructions.
//!
//! A block that jumps anyway can as well jump earlier, into the tail of another that goes to the same place. Blocks that
//! leave the function pay a jump for it, so only cold ones do.

use super::{COLD, jump_target, size};
use crate::Context;
use crate::ids::Span;
use crate::machine::{Block, BlockData, Edge, Function, Inst, InstFlags, Operand};
use crate::stats::Counter;
use crate::target::{Form, Opcode, OpcodeFlags, Target};

/// The most instructions of a tail that are compared.
const LONGEST: usize = 64;
/// How many of the tails before it in the sorted order a tail is compared with.
const NEIGHBOURS: usize = 8;

#[derive(Clone, Copy)]
struct Tail {
    /// None for a block that leaves the function.
    to: Block,
    /// Of its last instructions, the very last in the highest bits, so that like tails sort together.
    hash: u64,
    /// It falls into `to`, so it must keep its tail.
    falls: bool,
    position: u32,
    /// Its instructions, without a final jump.
    body: Span,
    /// How many of those it gives up.
    given: u32,
}

#[derive(Default)]
pub struct Merger {
    tails: Vec<Tail>,
    /// The position of a block that keeps its tail, how long the shared part is, and the block that jumps there.
    cuts: Vec<(u32, u32, Block)>,
    /// The position of a block, and a piece that was cut from its end.
    pieces: Vec<(u32, Block)>,
    layout: Vec<Block>,
}

impl Merger {
    /// Returns whether anything changed.
    pub fn merge_tails(&mut self, cx: &mut Context, function: &mut Function) -> bool {
        self.collect(cx.target, function);
        self.cuts.clear();
        for group in self.tails.chunk_by_mut(|a, b| (a.to, a.hash >> 48) == (b.to, b.hash >> 48)) {
            let falling = group.iter().position(|tail| tail.falls);
            for index in (0..group.len()).filter(|&index| Some(index) != falling) {
                let tail = group[index];
                // A part that another has given up is no longer there to jump to.
                let best = (index.saturating_sub(NEIGHBOURS)..index)
                    .chain(falling.into_iter().chain([0]).filter(|&keeper| keeper != index))
                    .map(|keeper| (shared(cx.target, function, &group[keeper], &tail), keeper))
                    .filter(|&(length, keeper)| length > group[keeper].given)
                    .max();
                if let Some((length, keeper)) = best
                    && cx.apply(Counter::MergeTails)
                {
                    group[index].given = length;
                    self.cuts.push((group[keeper].position, length, function.layout[tail.position as usize]));
                }
            }
        }
        if !self.cuts.is_empty() {
            self.cut(function);
        }
        !self.cuts.is_empty()
    }

    fn collect(&mut self, target: &Target, function: &Function) {
        self.tails.clear();
        for (position, &block) in function.layout.iter().enumerate() {
            let data = &function.blocks[block];
            let (to, body) = match jump_target(function, block) {
                Some(to) => (to, Span { end: data.body.end - 1, ..data.body }),
                None if data.edges.is_empty() && data.frequency < COLD => (Block::NONE, data.body),
                None => continue,
            };
            if !body.is_empty() {
                let last = function.insts[body].iter().rev().filter(|inst| inst.opcode != Opcode::UNREACHABLE);
                let hash = last.zip([48, 32, 16, 0]).map(|(&inst, shift)| hash(target, function, inst) << shift).sum();
                let falls = function.layout.get(position + 1) == Some(&to);
                self.tails.push(Tail { to, hash, falls, position: position as u32, body, given: 0 });
            }
        }
        self.tails.sort_unstable_by_key(|tail| (tail.to, tail.hash, tail.position));
    }

    /// Splits the blocks that keep their tails, shortest tail first, and points the others at the pieces.
    fn cut(&mut self, function: &mut Function) {
        self.tails.sort_unstable_by_key(|tail| tail.position);
        self.cuts.sort_unstable_by_key(|&(keeper, length, _)| (length, keeper));
        self.pieces.clear();
        let mut last_cut = (u32::MAX, 0, Block::NONE);
        for &(keeper, length, giver) in &self.cuts {
            let tail = self.tails[self.tails.partition_point(|tail| tail.position < keeper)];
            if (keeper, length) != (last_cut.0, last_cut.1) {
                let block = function.layout[keeper as usize];
                let (data, kept) = (function.blocks[block], tail.body.len() as u32 - length);
                let body = Span { start: data.body.start + kept, ..data.body };
                let piece = function.blocks.add(BlockData { body, landing_pad: None, ..data });
                end_with_jump(function, block, kept, piece);
                self.pieces.push((keeper, piece));
                last_cut = (keeper, length, piece);
            }
            let jump = u32::from(tail.to.is_some());
            end_with_jump(function, giver, function.blocks[giver].body.len() as u32 - jump - length, last_cut.2);
        }
        // The piece that was cut last comes first.
        self.pieces.sort_unstable_by_key(|&(position, piece)| (position, !piece.0));
        let mut pieces = self.pieces.iter().peekable();
        self.layout.clear();
        for (&block, position) in function.layout.iter().zip(0..) {
            self.layout.push(block);
            self.layout.extend(std::iter::from_fn(|| pieces.next_if(|piece| piece.0 == position).map(|piece| piece.1)));
        }
        std::mem::swap(&mut self.layout, &mut function.layout);
    }
}

/// Leaves `block` its first `kept` instructions, and a jump to `to`.
fn end_with_jump(function: &mut Function, block: Block, kept: u32, to: Block) {
    let (start, body) = (function.insts.len(), function.blocks[block].body);
    function.insts.extend_from_within(Span { end: body.start + kept, ..body }.range());
    function.emit(Opcode::JUMP, &[]);
    function.set_body(block, start);
    function.blocks[block].edges =
        Span::push(&mut function.edges, [Edge { to, args: Span::default(), probability: 1.0 }]);
}

/// What each operand of `inst` adds to the code.
fn encoded(target: &Target, function: &Function, inst: Inst) -> impl Iterator<Item = (u8, u32, i64)> {
    let info = target.opcode(inst.opcode);
    let count = if matches!(info.form, Form::Encoded(_)) { info.operands.len() } else { usize::MAX };
    function.operands_of(inst).iter().take(count).map(|operand: &Operand| match operand.is_register() {
        true => (0, operand.reg.0.into(), 0),
        false => (operand.kind as u8, operand.id, operand.value),
    })
}

/// 16 bits.
fn hash(target: &Target, function: &Function, inst: Inst) -> u64 {
    let mix = |hash: u64, word: u64| (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    let words = encoded(target, function, inst).map(|(_, id, value)| u64::from(id) << 32 ^ value as u64);
    words.fold(mix(0, inst.opcode.0.into()), mix) & 0xffff
}

/// How many instructions at the end of `b` may become a jump into `a`.
fn shared(target: &Target, function: &Function, a: &Tail, b: &Tail) -> u32 {
    let body = &function.insts[b.body];
    let is_same = |&(&a, &b): &(&Inst, &Inst)| {
        (a.opcode, a.flags) == (b.opcode, b.flags) && encoded(target, function, a).eq(encoded(target, function, b))
    };
    let length = function.insts[a.body].iter().rev().zip(body.iter().rev()).take(LONGEST).take_while(is_same).count();
    // A row of the unwind table stays right behind the instruction that it follows, as does a part of a sequence.
    let is_attached = |inst: &&Inst| inst.opcode == Opcode::UNWIND || inst.flags.contains(InstFlags::ATTACHED);
    let same = &body[body.len() - length..];
    let same = &same[same.iter().take_while(is_attached).count()..];
    // Status registers live within one block.
    let mut same = same;
    while let Some(first) = same.iter().position(|inst| target.opcode(inst.opcode).touches_status())
        && target.opcode(same[first].opcode).reads != 0
    {
        same = &same[first + 1..];
        same = &same[same.iter().take_while(is_attached).count()..];
    }
    // Blocks that neither call nor return may differ in whether they have a frame.
    let fixes_frame =
        |inst: &Inst| target.opcode(inst.opcode).flags.intersects(OpcodeFlags::CALLS | OpcodeFlags::RETURNS);
    let is_worth = if b.to.is_some() { size(same) > 0 } else { size(same) > 1 && same.iter().any(fixes_frame) };
    if is_worth { same.len() as u32 } else { 0 }
}
