//! What a kernel does first where scratch is reached through a buffer: it finds its wave's share of that.

use crate::names::{OP_s_add_u32, OP_s_addc_u32, REG_s0, REG_s102};
use backend_core::machine::{Block, FrameFlags, Function, Operand};
use backend_core::target::{Reg, Simt};

/// Where flat accesses find scratch.
const FLAT_SCRATCH: Reg = REG_s102;

pub fn set_up(simt: &Simt, function: &mut Function) {
    let [start, offset] = ["flat_scratch_start", "wave_offset"].map(|name| simt.noted(&function.info, name) as u16);
    if offset == 0
        || simt.noted(&function.info, "frame_bytes") == 0 && !function.frame.flags.contains(FrameFlags::CALLS)
    {
        return;
    }
    let (body, first, word) =
        (function.blocks[Block::ENTRY].body, function.insts.len(), |number| Operand::physical(Reg(number)));
    for (to, from) in [(FLAT_SCRATCH.0, REG_s0.0 + start - 1), (REG_s0.0, REG_s0.0)] {
        function.emit(OP_s_add_u32, &[word(to).as_def(), word(from), word(REG_s0.0 + offset - 1)]);
        function.emit(OP_s_addc_u32, &[word(to + 1).as_def(), word(from + 1), Operand::number(0)]);
    }
    function.insts.extend_from_within(body.range());
    function.set_body(Block::ENTRY, first);
}
