//! How many scalar registers and literals an instruction may read.

use crate::names::{FEATURE_gfx11, REG_v0, TRAIT_selects_lane, TRAIT_valu, TRAIT_wide_shift};
use backend_core::Context;
use backend_core::machine::{Function, Kind, Operand};
use backend_core::target::{Form, Opcode, OperandInfo};

pub fn misfits(cx: &Context, function: &Function, opcode: Opcode, operands: &[Operand]) -> u32 {
    let (simt, info) = (crate::simt(cx.target), cx.target.opcode(opcode));
    let is_in_bank = |class| cx.target.class(class).bank == simt.scalar_bank;
    let is_valu = info.traits & TRAIT_valu != 0;
    let mut room = match info.traits & TRAIT_wide_shift {
        _ if !is_valu || info.traits & TRAIT_selects_lane != 0 => u32::MAX,
        0 if cx.features & FEATURE_gfx11 != 0 => 2,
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
                let has_room = || takes_literal || is_short_with_literal(cx, function, opcode, operands, place);
                let fits = word >= 0 && has_room() && (literal == Some(word) || literal.is_none() && take());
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

/// Before gfx11 only a short encoding takes a literal, as its first source, and all else is in plain vector registers.
fn is_short_with_literal(
    cx: &Context,
    function: &Function,
    opcode: Opcode,
    operands: &[Operand],
    place: usize,
) -> bool {
    let (simt, Form::Encoded(encoding)) = (crate::simt(cx.target), cx.target.opcode(opcode).form) else { return false };
    let is_vector =
        |own: &Operand| own.is_virtual() && cx.target.class(function.vregs[own.vreg()]).bank != simt.scalar_bank;
    if place != 1
        || operands.iter().enumerate().any(|(index, own)| own.modifiers() != 0 || index != place && !is_vector(own))
    {
        return false;
    }
    let (placed, mut bytes) = (operands.iter().map(|&own| Operand { reg: REG_v0, ..own }), Vec::new());
    (encoding.encode)(encoding.bits, &Vec::from_iter(placed), &mut bytes);
    bytes.len() == 8
}
