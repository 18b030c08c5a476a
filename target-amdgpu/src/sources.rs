//! How many scalar registers and literals an instruction may read.

use crate::names::{FEATURE_gfx11, TRAIT_selects_lane, TRAIT_valu, TRAIT_wide_shift};
use backend_core::Context;
use backend_core::machine::{Function, Kind, Operand};
use backend_core::target::{Opcode, OperandInfo};

pub fn misfits(cx: &Context, function: &Function, opcode: Opcode, operands: &mut [Operand]) -> u32 {
    let (simt, info) = (crate::simt(cx.target), cx.target.opcode(opcode));
    let is_in_bank = |class| cx.target.class(class).bank == simt.scalar_bank;
    let is_valu = info.traits & TRAIT_valu != 0;
    let mut room = match info.traits & TRAIT_wide_shift {
        _ if !is_valu || info.traits & TRAIT_selects_lane != 0 => u32::MAX,
        0 => {
            if cx.features & FEATURE_gfx11 != 0 {
                2
            } else {
                1
            }
        }
        _ => 1,
    };
    let is_mask = |(own, kind): &(&Operand, &OperandInfo)| {
        own.kind != Kind::Def && matches!(kind, OperandInfo::Register { class, .. } if is_in_bank(*class))
    };
    room -= operands.iter().zip(info.operands).filter(is_mask).count() as u32;
    let takes_literal = !is_valu || cx.features & FEATURE_gfx11 != 0 && info.traits & TRAIT_selects_lane == 0;
    let (mut misfits, mut literal, mut read) = (0, None, None);
    for (place, (operand, kind)) in operands.iter().zip(info.operands).enumerate() {
        let OperandInfo::Source(source) = kind else { continue };
        let is_scalar = |own: &Operand| !own.is_virtual() || is_in_bank(function.vregs[own.vreg()]);
        let mut take = || room.checked_sub(1).inspect(|&left| room = left).is_some();
        let fits = match operand.kind {
            Kind::Number if source.is_inline(operand.value) => true,
            Kind::Number => {
                let word = (source.literal)(operand.value);
                let fits = takes_literal && word >= 0 && (literal == Some(word) || literal.is_none() && take());
                literal = if fits { Some(word) } else { literal };
                fits
            }
            _ if !is_scalar(operand) => !is_in_bank(source.class),
            _ => {
                let name = Some((operand.id, operand.reg, operand.value));
                let fits = read == name || take();
                read = if fits { name } else { read };
                fits
            }
        };
        misfits |= u32::from(!fits) << place;
    }
    misfits
}
