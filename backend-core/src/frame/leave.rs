//! Some registers, once used, slow other functions down until they are cleared.

use crate::machine::{Function, Operand};
use crate::target::{ClassId, OpcodeFlags, Target};

/// Puts the `leave` sequence of each class that `function` uses before the calls and returns that pass nothing in it.
/// No convention preserves such a class, so nothing else of it is live there.
pub fn insert(target: &Target, function: &mut Function) {
    for (index, class) in target.classes.iter().enumerate() {
        let (Some(leave), id) = (class.leave, ClassId(index as u8)) else { continue };
        if class.needs & !function.features != 0 || !function.vregs.contains(&id) {
            continue;
        }
        for position in 0..function.layout.len() {
            let (block, start) = (function.layout[position], function.insts.len());
            for index in function.blocks[block].body.range() {
                let inst = function.insts[index];
                let is_of_class = |operand: &Operand| operand.is_virtual() && function.vregs[operand.vreg()] == id;
                if target.opcode(inst.opcode).flags.intersects(OpcodeFlags::CALLS | OpcodeFlags::RETURNS)
                    && !function.operands_of(inst).iter().any(is_of_class)
                {
                    function.location = inst.location;
                    leave(function, &[]);
                }
                function.insts.push(inst);
            }
            function.set_body(block, start);
        }
    }
}
