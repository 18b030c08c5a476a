//! Makes every value cross a call as words of 32 bits, which then take a register each.
//!
//! Lanes of 16 bits go two to a word; any other lane starts a word of its own. What has its register already stays.

use super::{redefine, rewrite_blocks};
use crate::ids::Span;
use crate::ir::{Argument, Block, Build, Function, Op, PassingFlags, Type, Value};

pub fn pass_in_words(ir: &mut Function) {
    let types = std::mem::take(&mut ir.result_types);
    ir.result_types = types.into_iter().flat_map(|ty| std::iter::repeat_n(Type::I32, count(ty) as usize)).collect();
    let body = ir.begin_block(Block::ENTRY);
    ir.parameters = receive(ir, ir.parameters, |ir| ir.new_param(Block::ENTRY, Type::I32));
    body.range().for_each(|position| ir.append(ir.order[position]));
    let Ok(()) = rewrite_blocks::<std::convert::Infallible>(ir, |ir, value| {
        let inst = ir[value];
        if !matches!(inst.op, Op::Call | Op::Ret) {
            ir.append(value);
            return Ok(());
        }
        let id = inst.call();
        ir.calls[id].arguments = send(ir, ir.calls[id].arguments);
        ir.append(value);
        ir.calls[id].results = receive(ir, ir.calls[id].results, |ir| ir.new_result(id, Type::I32));
        Ok(())
    });
}

fn is_paired(ty: Type) -> bool {
    ty.is_vector() && ty.lane_bits() == 16
}

fn count(ty: Type) -> u32 {
    if is_paired(ty) { ty.lanes().div_ceil(2) } else { ty.lanes() * ty.lane_bits().div_ceil(32) }
}

fn stays(ir: &Function, argument: &Argument) -> bool {
    argument.passing.register.is_some() || ir.ty(argument.value) == Type::I32
}

/// The word that holds the start of a lane, and the bit at which it does.
fn place_of(ty: Type, lane: u32) -> (usize, u32) {
    if is_paired(ty) { (lane as usize / 2, lane % 2 * 16) } else { ((lane * ty.lane_bits().div_ceil(32)) as usize, 0) }
}

fn resized(ir: &mut Function, op: Op, ty: Type, value: Value) -> Value {
    match ir.ty(value).bits().cmp(&ty.bits()) {
        std::cmp::Ordering::Equal => value,
        std::cmp::Ordering::Greater => ir.trunc(ty, value),
        std::cmp::Ordering::Less => ir.build(crate::ir::Inst::new(op, ty, [value])),
    }
}

fn shifted(ir: &mut Function, op: Op, value: Value, count: u32) -> Value {
    if count == 0 {
        return value;
    }
    let (ty, count) = (ir.ty(value), ir.constant(Type::I32, count.into()));
    let count = resized(ir, Op::Zext, ty, count);
    ir.build(crate::ir::Inst::new(op, ty, [value, count]))
}

fn with_word(argument: Argument, value: Value) -> Argument {
    let flags = argument.passing.flags & PassingFlags::IN_REGISTER;
    Argument { value, passing: crate::ir::Passing { flags, ..Default::default() } }
}

fn send(ir: &mut Function, arguments: Span) -> Span {
    let mut sent = Vec::new();
    for index in arguments.range() {
        let mut argument = ir.arguments[index];
        if stays(ir, &argument) {
            argument.passing.flags -= PassingFlags::ELEMENT | PassingFlags::CONTINUES;
            sent.push(argument);
            continue;
        }
        let (ty, mut words) = (ir.ty(argument.value), Vec::<Value>::new());
        let extension = if argument.passing.flags.contains(PassingFlags::SIGN_EXTEND) { Op::Sext } else { Op::Zext };
        for lane in 0..ty.lanes() {
            let position = ir.constant(Type::I32, lane.into());
            let bits = if ty.is_vector() { ir.extract_lane(argument.value, position) } else { argument.value };
            let bits = if ty.is_float() { ir.bitcast(ty.lane().as_int(), bits) } else { bits };
            for first in (0..ty.lane_bits()).step_by(32) {
                let word = shifted(ir, Op::Lshr, bits, first);
                let word = resized(ir, extension, Type::I32, word);
                let word = shifted(ir, Op::Shl, word, place_of(ty, lane).1);
                let lower = words.pop_if(|_| place_of(ty, lane).1 != 0);
                words.push(lower.map_or(word, |lower| ir.or(word, lower)));
            }
        }
        sent.extend(words.into_iter().map(|word| with_word(argument, word)));
    }
    Span::push(&mut ir.arguments, sent)
}

fn receive(ir: &mut Function, arguments: Span, new_word: impl Fn(&mut Function) -> Value) -> Span {
    let mut received = Vec::new();
    for index in arguments.range() {
        let mut argument = ir.arguments[index];
        if stays(ir, &argument) {
            argument.passing.flags -= PassingFlags::ELEMENT | PassingFlags::CONTINUES;
            received.push(argument);
            continue;
        }
        let ty = ir.ty(argument.value);
        let words: Vec<Value> = (0..count(ty)).map(|_| new_word(ir)).collect();
        let (int, mut whole) = (ty.lane().as_int(), ir.undef(ty));
        for lane in 0..ty.lanes() {
            let (start, bit) = place_of(ty, lane);
            let mut bits = None;
            for (&word, first) in words[start..].iter().zip((0..int.bits()).step_by(32)) {
                let word = shifted(ir, Op::Lshr, word, bit);
                let word = resized(ir, Op::Zext, int, word);
                let word = shifted(ir, Op::Shl, word, first);
                bits = Some(bits.map_or(word, |lower| ir.or(word, lower)));
            }
            let (bits, position) = (bits.expect("a lane has bits"), ir.constant(Type::I32, lane.into()));
            let value = if ty.is_float() { ir.bitcast(ty.lane(), bits) } else { bits };
            whole = if ty.is_vector() { ir.insert_lane(whole, value, position) } else { value };
        }
        redefine(ir, argument.value, whole);
        received.extend(words.into_iter().map(|word| with_word(argument, word)));
    }
    Span::push(&mut ir.arguments, received)
}
