//! Unwind information. Each `UNWIND` holds a whole row of the table, so the rules to write are the difference between
//! two rows, whatever the order of the blocks.

use super::{write_signed, write_unsigned};
use crate::ids::{IdVec, Span};
use crate::machine::{Block, FrameFlags, Function, Operand};
use crate::target::{Opcode, Target};

/// Saved registers lie at multiples of this from the canonical frame address.
pub const DATA_FACTOR: i64 = -4;

/// A change to the current row. Registers are numbered as in DWARF.
#[derive(Clone, Copy, Debug)]
pub enum Rule {
    Frame { base: i64, offset: i64 },
    FrameOffset(i64),
    Saved { register: i64, offset: i64 },
    Restored(i64),
}

impl Rule {
    pub(super) fn between(old: &[Operand], new: &[Operand], mut write: impl FnMut(Rule)) {
        if old[0].value != new[0].value {
            write(Rule::Frame { base: new[0].value, offset: new[1].value });
        } else if old[1].value != new[1].value {
            write(Rule::FrameOffset(new[1].value));
        }
        let (old, new) = (old[2..].as_chunks::<2>().0.iter(), new[2..].as_chunks::<2>().0.iter());
        let shared = old
            .clone()
            .zip(new.clone())
            .take_while(|(old, new)| old[0].value == new[0].value && old[1].value == new[1].value)
            .count();
        old.skip(shared).for_each(|save| write(Rule::Restored(save[0].value)));
        new.skip(shared).for_each(|save| write(Rule::Saved { register: save[0].value, offset: save[1].value }));
    }
}

const ADVANCE: u8 = 0x40;
const OFFSET: u8 = 0x80;
const RESTORE: u8 = 0xc0;
const ADVANCE_1: u8 = 0x02;
const ADVANCE_2: u8 = 0x03;
const ADVANCE_4: u8 = 0x04;
const RESTORE_EXTENDED: u8 = 0x06;
const DEFINE_FRAME: u8 = 0x0c;
const DEFINE_FRAME_OFFSET: u8 = 0x0e;
const OFFSET_EXTENDED_SIGNED: u8 = 0x11;

/// Appends the call frame instructions that step over `advance` units of code and then apply `rule`.
pub fn encode_rule(out: &mut Vec<u8>, advance: u32, rule: Rule) {
    let [a, b, c, d] = advance.to_le_bytes();
    match advance {
        0 => {}
        1..0x40 => out.push(ADVANCE | a),
        0x40..0x100 => out.extend([ADVANCE_1, a]),
        0x100..0x1_0000 => out.extend([ADVANCE_2, a, b]),
        _ => out.extend([ADVANCE_4, a, b, c, d]),
    }
    let mut write = |opcode: u8, operands: &[i64]| {
        out.push(opcode);
        operands.iter().for_each(|&operand| write_unsigned(out, operand as u64));
    };
    match rule {
        Rule::Frame { base, offset } => write(DEFINE_FRAME, &[base, offset]),
        Rule::FrameOffset(offset) => write(DEFINE_FRAME_OFFSET, &[offset]),
        Rule::Saved { register: register @ 0..0x40, offset: offset @ ..0 } => {
            write(OFFSET | register as u8, &[offset / DATA_FACTOR]);
        }
        Rule::Saved { register, offset } => {
            write(OFFSET_EXTENDED_SIGNED, &[register]);
            write_signed(out, offset / DATA_FACTOR);
        }
        Rule::Restored(register @ 0..0x40) => write(RESTORE | register as u8, &[]),
        Rule::Restored(register) => write(RESTORE_EXTENDED, &[register]),
    }
}

#[derive(Default)]
pub struct Rows {
    /// The row where each block starts, in the function's `operands`; empty for one that is never reached.
    pub at_start: IdVec<Block, Span>,
    work: Vec<Block>,
}

impl Rows {
    pub fn compute(&mut self, target: &Target, function: &mut Function) {
        let is_arranged = function.frame.flags.contains(FrameFlags::REARRANGED);
        let initial = [target.unit(target.frame.stack_pointer).dwarf.into(), target.frame.call_pushes.into()];
        let initial = Span::push(&mut function.operands, initial.map(Operand::number));
        let last_row =
            |block| function.body(block).iter().rfind(|inst| inst.opcode == Opcode::UNWIND).map(|inst| inst.operands);
        let shared = if is_arranged { Span::default() } else { last_row(Block::ENTRY).unwrap_or(initial) };
        self.at_start.reset(function.blocks.len(), shared);
        self.at_start[Block::ENTRY] = initial;
        self.work.extend(is_arranged.then_some(Block::ENTRY));
        while let Some(block) = self.work.pop() {
            let row = last_row(block).unwrap_or(self.at_start[block]);
            for edge in function.edges_of(block) {
                if self.at_start[edge.to].is_empty() {
                    self.at_start[edge.to] = row;
                    self.work.push(edge.to);
                }
            }
        }
    }
}
