//! Replaces a jump with a copy of the small block that it leads to, where that block does not itself need one.

use super::{jump_target, size};
use crate::Context;
use crate::ir::FunctionFlags;
use crate::machine::{Block, Function, InstFlags, Kind};
use crate::stats::Counter;
use crate::target::{Form, OpcodeFlags};

/// The most instructions to copy with an indirect branch, which is predicted better when each source has its own.
const INDIRECT_SIZE: usize = 20;
/// How many edges the copies of indirect branches may have in all.
const INDIRECT_EDGES: usize = 1 << 20;
/// How many instructions the code may grow by, for a jump saved at least so often in a run of the function.
const GROWTH: [(f32, usize); 3] = [(2.0, 5), (0.2, 3), (0.02, 1)];
/// The most blocks to copy for one jump.
const PATH: usize = 3;

/// Returns whether anything changed.
pub fn duplicate_tails(cx: &mut Context, function: &mut Function) -> bool {
    let attributes = cx.module.attributes_of(function.symbol);
    let saves_size = attributes.is_some_and(|own| own.flags.contains(FunctionFlags::OPTIMIZE_SIZE));
    let (mut changed, mut indirect_edges) = (false, 0);
    for position in 0..function.layout.len() {
        let (block, next) = (function.layout[position], function.layout.get(position + 1).copied());
        let Some(first) = jump_target(function, block).filter(|&to| Some(to) != next) else { continue };
        let Some(path) = path_from(function, first).filter(|path| !path.contains(&block)) else { continue };
        let last = path[path.len() - 1];
        let (info, edges) = (cx.target.opcode(function.terminator(last).opcode), function.edges_of(last));
        let copied: usize = path.iter().map(|&own| size(function.body(own))).sum();
        let frequency = function.blocks[block].frequency;
        let allows = |saved: f32, growth: usize| {
            growth <= GROWTH.iter().find(|row| saved >= row.0 && !saves_size).map_or(0, |row| row.1)
        };
        let is_worth = if !matches!(info.form, Form::Encoded(_)) {
            false
        } else if info.flags.contains(OpcodeFlags::RETURNS) {
            allows(frequency, copied - 1)
        } else if !info.flags.contains(OpcodeFlags::BRANCHES) {
            indirect_edges += edges.len();
            indirect_edges <= INDIRECT_EDGES && copied <= if saves_size { 1 } else { INDIRECT_SIZE }
        } else if edges.iter().any(|edge| Some(edge.to) == next) {
            allows(frequency, copied - 1)
        } else {
            allows(frequency * edges[0].probability.max(edges[1].probability), copied)
        };
        if is_worth && path.iter().all(|&own| may_copy(function, own)) && cx.apply(Counter::DuplicateTails) {
            append(function, block, &path);
            changed = true;
        }
    }
    changed
}

/// The small blocks from `first` to one that does not jump.
fn path_from(function: &Function, first: Block) -> Option<smallvec::SmallVec<Block, PATH>> {
    let blocks = std::iter::successors(Some(first), |&block| jump_target(function, block)).take(PATH);
    let path: smallvec::SmallVec<_, _> = blocks.collect();
    let is_small = path.iter().all(|&block| function.blocks[block].body.len() <= 2 * INDIRECT_SIZE);
    (is_small && jump_target(function, *path.last()?).is_none()).then_some(path)
}

/// A jump table is emitted with its block, and is too large to copy.
fn may_copy(function: &Function, block: Block) -> bool {
    function.body(block).iter().all(|&inst| {
        !inst.flags.contains(InstFlags::RETURNS_TWICE)
            && function.operands_of(inst).iter().all(|operand| operand.kind != Kind::Table)
    })
}

fn append(function: &mut Function, block: Block, path: &[Block]) {
    let (start, frequency) = (function.insts.len(), function.blocks[block].frequency);
    function.insts.extend_from_within(function.blocks[block].body.range());
    for &copied in path {
        function.insts.pop();
        function.insts.extend_from_within(function.blocks[copied].body.range());
        function.blocks[block].edges = function.blocks[copied].edges;
        function.blocks[copied].frequency = (function.blocks[copied].frequency - frequency).max(0.0);
    }
    function.set_body(block, start);
}
