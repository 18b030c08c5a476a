//! Drops the waits of a fence that another has just made, as on the two sides of a barrier.

use crate::names::{OP_s_waitcnt, OP_s_waitcnt_vscnt, TRAIT_lds, TRAIT_smem, TRAIT_vmem};
use backend_core::machine::{Function, Inst};
use backend_core::target::{OpcodeFlags, Target};

pub fn drop_repeated_waits(target: &Target, function: &mut Function) {
    let is_wait = |inst: &Inst| [OP_s_waitcnt, OP_s_waitcnt_vscnt].contains(&inst.opcode);
    for position in 0..function.layout.len() {
        let (block, start, mut made) = (function.layout[position], function.insts.len(), Vec::<Inst>::new());
        if !function.body(block).iter().any(is_wait) {
            continue;
        }
        for index in function.blocks[block].body.range() {
            let (inst, info) = (function.insts[index], target.opcode(function.insts[index].opcode));
            if made
                .iter()
                .any(|&own| own.opcode == inst.opcode && function.operands_of(own) == function.operands_of(inst))
            {
                continue;
            } else if is_wait(&inst) {
                made.push(inst);
            } else if info.traits & (TRAIT_lds | TRAIT_smem | TRAIT_vmem) != 0
                || info.flags.contains(OpcodeFlags::CALLS)
            {
                made.clear();
            }
            function.insts.push(inst);
        }
        function.set_body(block, start);
    }
}
