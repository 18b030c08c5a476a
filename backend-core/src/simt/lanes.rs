//! What a function saves, and where its spilled scalars go: each word into one lane of a vector register.
//!
//! Those registers are written whichever lanes are active. So they are ones that calls preserve, and a function that is
//! called gives back all of their lanes as it found them.

use crate::Context;
use crate::ids::IdVec;
use crate::machine::{Block, FrameFlags, Function, Inst, Kind, Operand, Slot, SlotData, SlotKind};
use crate::stats::Counter;
use crate::target::{ClassId, ConventionId, Opcode, OpcodeFlags, Reg, RegSet, Simt, Target};

/// The registers that may keep spilled scalars, in the order that they are preferred.
pub fn candidates(target: &Target, simt: &Simt, function: &Function) -> Vec<Reg> {
    let lost = &target.convention(ConventionId(0)).clobbers.whole;
    let lasts = |&reg: &Reg| !(function.frame.flags.contains(FrameFlags::CALLS) && lost.contains(reg));
    let order = target.class(simt.class(false, 1)).order.iter().copied();
    order.filter(|&reg| lasts(&reg) && !function.frame.reserved.contains(reg)).collect()
}

fn units_where(target: &Target, function: &Function, is_wanted: impl Fn(&Operand) -> bool) -> RegSet {
    let mut units = RegSet::EMPTY;
    let insts = function.layout.iter().flat_map(|&block| function.body(block));
    for operand in insts.flat_map(|&inst| function.operands_of(inst)).filter(|own| own.is_register() && is_wanted(own))
    {
        crate::frame::units(target, function, operand).for_each(|unit| units.insert(unit));
    }
    units
}

pub fn used_units(target: &Target, function: &Function) -> RegSet {
    units_where(target, function, |_| true)
}

/// Fails with how many registers it needs, if fewer of the `candidates` are unused.
pub fn spill_to_lanes(cx: &mut Context, simt: &Simt, function: &mut Function, candidates: &[Reg]) -> Result<(), usize> {
    let target = cx.target;
    let spilled = count_spills(target, simt, function);
    save_registers(target, simt, function);
    let class_of = |function: &Function, operand: &Operand| target.class(function.vregs[operand.vreg()]);
    let is_scalar_move = |function: &Function, inst: Inst| {
        matches!(inst.opcode, Opcode::SPILL | Opcode::RELOAD)
            && simt.is_scalar(target, function.operands_of(inst)[0].reg)
    };
    let (mut first_lanes, mut total): (IdVec<Slot, _>, _) = (function.frame.slots.iter().map(|_| None).collect(), 0);
    for &inst in
        function.layout.iter().flat_map(|&block| function.body(block)).filter(|&&inst| is_scalar_move(function, inst))
    {
        let &[value, slot] = function.operands_of(inst) else { continue };
        first_lanes[slot.slot()].get_or_insert_with(|| {
            total += usize::from(class_of(function, &value).width);
            total - usize::from(class_of(function, &value).width)
        });
    }
    let (lanes, used) = (32 * usize::from(target.class(simt.mask).width), used_units(target, function));
    let needed = total.div_ceil(lanes);
    let keepers: Vec<Reg> = candidates.iter().copied().filter(|&reg| !used.contains(reg)).take(needed).collect();
    if keepers.len() < needed {
        return Err(needed);
    }
    for position in (0..function.layout.len()).filter(|_| needed > 0) {
        let (block, start) = (function.layout[position], function.insts.len());
        for index in function.blocks[block].body.range() {
            let inst = function.insts[index];
            if !is_scalar_move(function, inst) {
                function.insts.push(inst);
                continue;
            }
            let (value, slot) = (function.operands_of(inst)[0], function.operands_of(inst)[1].slot());
            function.location = inst.location;
            for (unit, lane) in crate::frame::units(target, function, &value).zip(first_lanes[slot].unwrap_or(0)..) {
                let [scalar, vector] = [unit, keepers[lane / lanes]].map(Operand::physical);
                let lane = Operand::number((lane % lanes) as i64);
                match inst.opcode {
                    Opcode::SPILL => (simt.sequences.write_lane)(function, &[vector, scalar, lane]),
                    _ => (simt.sequences.read_lane)(function, &[scalar, vector, lane]),
                };
            }
        }
        function.set_body(block, start);
    }
    if !target.convention(function.convention).is_entry && needed > 0 {
        save_whole_wave(simt, target, function, &keepers);
    }
    for (name, counter, count) in
        [("scalar_spills", Counter::SpillToLanes, spilled[0]), ("vector_spills", Counter::VectorSpills, spilled[1])]
    {
        simt.note(&mut function.info, name, count);
        cx.stats.add(counter, count as u64);
    }
    simt.note(&mut function.info, "whole_wave_registers", needed as i64);
    simt.note(&mut function.info, "first_whole_wave_register", keepers.first().map_or(-1, |first| first.0.into()));
    Ok(())
}

/// How many scalar words are stored, and how many vector ones.
fn count_spills(target: &Target, simt: &Simt, function: &Function) -> [i64; 2] {
    let mut counts = [0; 2];
    for &inst in
        function.layout.iter().flat_map(|&block| function.body(block)).filter(|inst| inst.opcode == Opcode::SPILL)
    {
        let value = function.operands_of(inst)[0];
        counts[usize::from(!simt.is_scalar(target, value.reg))] +=
            crate::frame::units(target, function, &value).count() as i64;
    }
    counts
}

/// A register with a slot of its own.
fn with_slot(target: &Target, function: &mut Function, reg: Reg, class: ClassId) -> [Operand; 2] {
    let info = target.class(class);
    let slot = function.frame.slots.add(SlotData {
        kind: SlotKind::Spill,
        bytes: info.bytes.into(),
        alignment: info.alignment,
    });
    [Operand { reg, ..Operand::reading(function.vregs.add(class)) }, Operand::in_slot(slot, 0)]
}

fn transfer(function: &mut Function, saves: &[[Operand; 2]], is_entry: bool) {
    for &[value, slot] in saves {
        let (opcode, value) = if is_entry { (Opcode::SPILL, value) } else { (Opcode::RELOAD, value.as_def()) };
        function.emit(opcode, &[value, slot]);
    }
}

fn save_registers(target: &Target, simt: &Simt, function: &mut Function) {
    let convention = target.convention(function.convention);
    if convention.is_entry {
        return;
    }
    let written = units_where(target, function, |operand| operand.kind == Kind::Def);
    let mut saved: Vec<_> = convention.callee_saved.iter().copied().filter(|&(reg, _)| written.contains(reg)).collect();
    if function.frame.flags.contains(FrameFlags::CALLS) {
        saved.push((target.frame.return_address, simt.class(true, 2)));
    }
    let saves: Vec<_> = saved.into_iter().map(|(reg, class)| with_slot(target, function, reg, class)).collect();
    surround(target, function, |function, is_entry| transfer(function, &saves, is_entry));
}

fn save_whole_wave(simt: &Simt, target: &Target, function: &mut Function, keepers: &[Reg]) {
    let saves: Vec<_> = keepers.iter().map(|&reg| with_slot(target, function, reg, simt.class(false, 1))).collect();
    let [active, before] = [simt.active, simt.spare_mask].map(Operand::physical);
    surround(target, function, |function, is_entry| {
        (simt.sequences.copy_mask)(function, &[before, active]);
        (simt.sequences.set_mask)(function, &[active, Operand::number(-1)]);
        transfer(function, &saves, is_entry);
        (simt.sequences.copy_mask)(function, &[active, before]);
    });
}

/// Lets `write` add to the start of the function, and then before each return.
fn surround(target: &Target, function: &mut Function, write: impl Fn(&mut Function, bool)) {
    for position in 0..function.layout.len() {
        let (block, start) = (function.layout[position], function.insts.len());
        let (body, end) = (function.blocks[block].body, function.terminator(block));
        let returns = target.opcode(end.opcode).flags.contains(OpcodeFlags::RETURNS);
        if block == Block::ENTRY {
            write(function, true);
        } else if !returns {
            continue;
        }
        function.insts.extend_from_within(body.start as usize..body.end as usize - 1);
        if returns {
            write(function, false);
        }
        function.insts.push(end);
        function.set_body(block, start);
    }
}
