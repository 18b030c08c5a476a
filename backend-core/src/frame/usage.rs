//! Which registers and slots an allocated function uses.

use crate::ids::IdVec;
use crate::machine::{FrameFlags, Function, Inst, Kind, Operand, Slot, SlotData, SlotKind};
use crate::target::{ClassId, Opcode, OpcodeFlags, Reg, RegSet, Target};

#[derive(Default)]
pub struct Usage {
    /// The units that an operand writes.
    pub written: RegSet,
    /// The units that an operand reads.
    pub read: RegSet,
    /// Which of the function's `clobbers` an instruction has, other than one that leaves the function.
    is_clobbering: Vec<bool>,
    /// How often each slot is accessed: 0 for never, and less for one of the `guests`.
    pub weights: IdVec<Slot, f32>,
    /// Locals that lie in the memory of another, and that other. Their weights are part of its own.
    pub guests: Vec<(Slot, Slot)>,
    /// Where a register is put aside when none is free.
    pub emergency: Slot,
}

/// Whether it only says something about its operands, and accesses none.
#[inline]
pub fn is_marker(inst: &Inst) -> bool {
    matches!(inst.opcode, Opcode::LIFETIME_START | Opcode::LIFETIME_END | Opcode::DEBUG_VALUE)
}

/// The units of a register operand.
#[inline]
pub fn units(target: &Target, function: &Function, operand: &Operand) -> impl Iterator<Item = Reg> + use<> {
    let width = function.vregs.get(operand.id as usize).map_or(1, |&class| target.class(class).width);
    (operand.reg.0..operand.reg.0 + u16::from(width)).map(Reg)
}

impl Usage {
    pub fn compute(&mut self, target: &Target, function: &Function) {
        (self.written, self.read, self.emergency) = (RegSet::EMPTY, RegSet::EMPTY, Slot::NONE);
        self.weights.reset(function.frame.slots.len(), 0.0);
        self.guests.clear();
        self.is_clobbering.clear();
        self.is_clobbering.resize(function.clobbers.len(), false);
        let has_tuples = target.classes.iter().any(|class| class.width > 1);
        for &block in &function.layout {
            let weight = function.blocks[block].frequency.clamp(1e-6, 1e12);
            for inst in function.body(block).iter().filter(|inst| !is_marker(inst)) {
                for operand in function.operands_of(*inst) {
                    let set = match operand.kind {
                        Kind::Use => &mut self.read,
                        Kind::Def => &mut self.written,
                        Kind::Slot => {
                            self.weights[operand.slot()] += weight;
                            continue;
                        }
                        Kind::Clobbers if !target.opcode(inst.opcode).flags.contains(OpcodeFlags::RETURNS) => {
                            self.is_clobbering[operand.id as usize] = true;
                            continue;
                        }
                        _ => continue,
                    };
                    set.insert(operand.reg);
                    if has_tuples {
                        units(target, function, operand).for_each(|unit| set.insert(unit));
                    }
                }
            }
        }
    }

    pub fn add_emergency_slot(&mut self, target: &Target, function: &mut Function) {
        let class = target.class(target.pointer_class);
        let slot = SlotData { kind: SlotKind::Spill, bytes: class.bytes.into(), alignment: class.alignment };
        self.emergency = function.frame.slots.add(slot);
        self.weights.push(f32::INFINITY);
    }

    /// Whether the function changes what `reg` holds as a value of `class`.
    pub fn changes(&self, target: &Target, function: &Function, reg: Reg, class: ClassId) -> bool {
        let (shape, flags, class) = (&target.frame, function.frame.flags, target.class(class));
        (reg.0..reg.0 + u16::from(class.width)).map(Reg).any(|unit| {
            self.written.contains(unit)
                || function.clobbers.iter().zip(&self.is_clobbering).filter(|pair| *pair.1).any(|(clobbers, _)| {
                    clobbers.whole.contains(unit)
                        || (clobbers.partly.contains(unit) && class.bytes > clobbers.kept_bytes)
                })
        }) || (reg == shape.base_pointer && flags.contains(FrameFlags::BASE_POINTER))
            || (reg == shape.return_address && flags.contains(FrameFlags::CALLS))
    }

    /// The registers that may hold an address for a moment if no value is in them: those that the caller gives up,
    /// and those that are saved for it anyway.
    pub fn spare_registers(&self, target: &Target, function: &Function) -> impl Iterator<Item = Reg> {
        let given_up = &target.convention(function.convention).clobbers.whole;
        target.class(target.pointer_class).order.iter().rev().copied().filter(move |&reg| {
            !function.frame.reserved.contains(reg)
                && (self.written.contains(reg) || (given_up.contains(reg) && reg != target.frame.return_address))
        })
    }

    /// A spare register that holds no value anywhere in the function.
    pub fn free_register(&self, target: &Target, function: &Function) -> Option<Reg> {
        self.spare_registers(target, function).find(|&reg| !self.written.contains(reg) && !self.read.contains(reg))
    }
}
