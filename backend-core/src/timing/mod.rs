//! The waits and the idle instructions that a target's `timing` asks for. Only AMDGPU has one.
//!
//! Takes a function that is laid out, with registers assigned and no pseudo-instruction left. Both steps follow a small
//! state forwards through the blocks, and look at a block again only when the state at its start has grown.

mod hazards;
mod waits;

pub use hazards::avoid_hazards;
pub use waits::insert_waits;

use crate::ids::IdVec;
use crate::machine::{Block, Function, Inst, Operand};
use crate::target::{Opcode, OpcodeInfo, OperandInfo, Target};
use smallvec::SmallVec;
use std::ops::Range;

/// An instruction that has to come before another.
struct Remedy {
    opcode: Opcode,
    numbers: SmallVec<Operand, 3>,
}

trait Watch: Clone {
    /// Moves past `inst`, and past what it tells `needs` to put before that.
    fn step(&mut self, function: &Function, inst: Inst, needs: impl FnMut(Remedy));

    /// Allows for `other` too, and says whether that changed anything.
    fn join(&mut self, other: &Self) -> bool;
}

/// Puts in the remedies, and counts them.
fn remedy<W: Watch>(function: &mut Function, at_entry: W) -> u64 {
    let mut at_start: IdVec<Block, Option<W>> = IdVec::default();
    at_start.reset(function.blocks.len(), None);
    at_start[Block::ENTRY] = Some(at_entry);
    let mut remedies = Vec::from_iter(function.layout.iter().map(|_| Vec::new()));
    let mut is_stale = Vec::from_iter(function.blocks.ids().map(|block| block == Block::ENTRY));
    while function.layout.iter().any(|block| is_stale[block.index()]) {
        for (&block, found) in function.layout.iter().zip(&mut remedies) {
            if !std::mem::take(&mut is_stale[block.index()]) {
                continue;
            }
            let mut state = at_start[block].clone().expect("a stale block has been reached");
            found.clear();
            for index in function.blocks[block].body.range() {
                state.step(function, function.insts[index], |remedy| found.push((index, remedy)));
            }
            for edge in function.edges_of(block) {
                is_stale[edge.to.index()] |= match &mut at_start[edge.to] {
                    Some(known) => known.join(&state),
                    unreached => unreached.replace(state.clone()).is_none(),
                };
            }
        }
    }
    for (position, found) in remedies.iter().enumerate().filter(|(_, found)| !found.is_empty()) {
        insert(function, function.layout[position], found);
    }
    remedies.iter().map(|found| found.len() as u64).sum()
}

fn insert(function: &mut Function, block: Block, remedies: &[(usize, Remedy)]) {
    let (start, mut rest) = (function.insts.len(), function.blocks[block].body.range());
    for (index, remedy) in remedies {
        function.insts.extend_from_within(rest.start..*index);
        function.location = function.insts[*index].location;
        function.emit(remedy.opcode, &remedy.numbers);
        rest.start = *index;
    }
    function.insts.extend_from_within(rest);
    function.set_body(block, start);
}

/// The units of each register that an instruction encodes, with its position.
fn registers<'a>(
    target: &'a Target,
    info: &'a OpcodeInfo,
    operands: &'a [Operand],
) -> impl Iterator<Item = (usize, &'a Operand, Range<u16>)> {
    info.operands.iter().zip(operands).enumerate().filter_map(|(position, (info, operand))| {
        let class = match *info {
            _ if !operand.is_register() => return None,
            OperandInfo::Register { class, .. } | OperandInfo::Base { class, .. } => class,
            OperandInfo::Source(source) => source.class,
            _ => return None,
        };
        Some((position, operand, operand.reg.0..operand.reg.0 + u16::from(target.class(class).width)))
    })
}

fn overlap(a: &Range<u16>, b: &Range<u16>) -> bool {
    a.start < b.end && b.start < a.end
}
