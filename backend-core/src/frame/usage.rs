//! Which registers and slots an allocated function uses.

use crate::ids::IdVec;
use crate::machine::{Block, FrameFlags, Function, Inst, Kind, Operand, Slot, SlotData, SlotKind};
use crate::target::{ClassId, Clobbers, Form, Opcode, OpcodeFlags, Reg, RegSet, Target};

/// A power of two above the number of any unit.
const UNIT_LIMIT: usize = (RegSet::WORDS * 64 + 1).next_power_of_two();
const _: () = assert!(Kind::Use as usize == 0 && Kind::Def as usize == 1);

#[derive(Default)]
pub struct Usage {
    /// The units that an operand writes.
    pub written: RegSet,
    /// The units that an operand reads.
    pub read: RegSet,
    /// Which of the function's `clobbers` an instruction has, other than one that leaves the function.
    is_clobbering: Vec<bool>,
    /// For each of the function's `insts`, whether it stays as it is.
    pub is_final: Vec<bool>,
    /// For each unit, whether it is read and whether it is written. All false between functions.
    accessed: Vec<[bool; 2]>,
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
        self.emergency = Slot::NONE;
        self.weights.reset(function.frame.slots.len(), 0.0);
        self.guests.clear();
        self.is_clobbering.clear();
        self.is_clobbering.resize(function.clobbers.len(), false);
        self.is_final.clear();
        self.is_final.resize(function.insts.len(), false);
        self.accessed.resize(UNIT_LIMIT, [false; 2]);
        for &block in &function.layout {
            self.scan(target, function, block);
        }
        if target.classes.iter().any(|class| class.width > 1) {
            let insts = function.layout.iter().flat_map(|&block| function.body(block));
            for operand in insts.flat_map(|&inst| function.operands_of(inst)).filter(|operand| operand.is_register()) {
                units(target, function, operand)
                    .for_each(|unit| self.accessed[unit.index()][operand.kind as usize] = true);
            }
        }
        (self.read, self.written) = (RegSet::EMPTY, RegSet::EMPTY);
        for (unit, accessed) in self.accessed[..target.units.len()].iter_mut().enumerate() {
            let [is_read, is_written] = std::mem::take(accessed);
            self.read.0[unit / 64] |= u64::from(is_read) << (unit % 64);
            self.written.0[unit / 64] |= u64::from(is_written) << (unit % 64);
        }
    }

    #[inline]
    fn scan(&mut self, target: &Target, function: &Function, block: Block) {
        let data = &function.blocks[block];
        let accessed = &mut self.accessed[..UNIT_LIMIT];
        for (inst, is_final) in function.insts[data.body].iter().zip(&mut self.is_final[data.body]) {
            let (operands, info) = (function.operands_of(*inst), target.opcode(inst.opcode));
            if is_marker(inst) {
                continue;
            }
            // An operand that is no register has none, and so marks a unit that no target has. That saves a branch.
            let mut kinds = 0u32;
            for operand in operands {
                accessed[operand.reg.index() % UNIT_LIMIT][operand.kind as usize % 2] = true;
                kinds |= 1 << operand.kind as u32;
            }
            let has = |kind: Kind| kinds & 1 << kind as u32 != 0;
            *is_final = (matches!(info.form, Form::Encoded(_)) | (inst.opcode == Opcode::JUMP)) & !has(Kind::Slot);
            if has(Kind::Slot) | has(Kind::Clobbers) {
                for operand in operands {
                    if operand.kind == Kind::Slot {
                        self.weights[operand.slot()] += data.frequency.clamp(1e-6, 1e12);
                    } else if operand.kind == Kind::Clobbers && !info.flags.contains(OpcodeFlags::RETURNS) {
                        self.is_clobbering[operand.id as usize] = true;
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

    /// Tells whether the function changes what a register holds as a value of a class.
    pub fn changes<'a>(&self, target: &'a Target, function: &Function) -> impl Fn(Reg, ClassId) -> bool + use<'a> {
        let (shape, flags) = (&target.frame, function.frame.flags);
        let mut all = Clobbers { whole: self.written, partly: RegSet::EMPTY, kept_bytes: u32::MAX };
        for (clobbers, _) in function.clobbers.iter().zip(&self.is_clobbering).filter(|pair| *pair.1) {
            all.whole.0.iter_mut().zip(clobbers.whole.0).for_each(|(all, own)| *all |= own);
            all.partly.0.iter_mut().zip(clobbers.partly.0).for_each(|(all, own)| *all |= own);
            if clobbers.partly != RegSet::EMPTY {
                all.kept_bytes = all.kept_bytes.min(clobbers.kept_bytes);
            }
        }
        for (reg, flag) in [(shape.base_pointer, FrameFlags::BASE_POINTER), (shape.return_address, FrameFlags::CALLS)] {
            if reg.is_some() && flags.contains(flag) {
                all.whole.insert(reg);
            }
        }
        move |reg, class| {
            let class = target.class(class);
            let is_changed =
                |unit| all.whole.contains(unit) || (class.bytes > all.kept_bytes && all.partly.contains(unit));
            (reg.0..reg.0 + u16::from(class.width)).map(Reg).any(is_changed)
        }
    }

    /// Whether `reg` may hold an address for a moment if no value is in it: the caller gives it up, or it is saved for
    /// the caller anyway.
    pub fn is_spare(&self, target: &Target, function: &Function, reg: Reg) -> bool {
        let given_up = &target.convention(function.convention).clobbers.whole;
        target.class(target.pointer_class).members.contains(reg)
            && !function.frame.reserved.contains(reg)
            && (self.written.contains(reg) || (given_up.contains(reg) && reg != target.frame.return_address))
    }

    pub fn spare_registers(&self, target: &Target, function: &Function) -> impl Iterator<Item = Reg> {
        target
            .class(target.pointer_class)
            .order
            .iter()
            .rev()
            .copied()
            .filter(|&reg| self.is_spare(target, function, reg))
    }

    /// A spare register that holds no value anywhere in the function.
    pub fn free_register(&self, target: &Target, function: &Function) -> Option<Reg> {
        self.spare_registers(target, function).find(|&reg| !self.written.contains(reg) && !self.read.contains(reg))
    }
}
