//! Gives each affinity set that is spilled a slot, or a register of another bank. Sets whose lives are apart share.

use super::edits::{Action, Edit, Edits};
use super::values::{Position, Traits, Values};
use crate::Context;
use crate::ids::IdVec;
use crate::machine::{FrameFlags, Function, Kind, Slot, SlotData, SlotKind, VReg};
use crate::stats::Counter;
use crate::target::{ClassId, Reg, RegSet};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

#[derive(Clone, Copy)]
pub enum Storage {
    Slot(Slot),
    /// A register that nothing else uses, and a value of its class.
    Reg(Reg, VReg),
}

/// A set that needs storage, from `start` to `end` inclusive.
#[derive(Clone, Copy)]
struct Need {
    set: VReg,
    start: Position,
    end: Position,
    /// Some instruction addresses it.
    must_be_memory: bool,
    storage: Storage,
}

/// Slots, by when they become free.
type Pool = BinaryHeap<Reverse<(Position, Slot)>>;

#[derive(Default)]
pub struct Slots {
    needs: Vec<Need>,
    /// Where each set is in `needs`.
    places: IdVec<VReg, u32>,
    order: Vec<u32>,
    /// For each size and alignment.
    pools: Vec<((u32, u32), Pool)>,
}

/// Whether an edit turns out to have no purpose.
#[inline]
pub fn is_needless(edit: &Edit, values: &Values) -> bool {
    matches!(edit.action, Action::Evict { .. })
        && values.of[edit.vreg].traits & (Traits::RELOADED | Traits::HOISTED) != Traits::RELOADED
}

impl Slots {
    #[inline]
    pub fn storage(&self, values: &Values, owner: VReg) -> Storage {
        self.needs[self.places[values.of[owner].set] as usize].storage
    }

    pub fn assign(&mut self, cx: &mut Context, function: &mut Function, values: &Values, edits: &Edits) {
        self.needs.clear();
        self.gather(function, values, edits);
        self.order.clear();
        self.order.extend(0..self.needs.len() as u32);
        self.order.sort_unstable_by_key(|&place| (self.needs[place as usize].start, place));
        self.pools.iter_mut().for_each(|(_, pool)| pool.clear());
        let may_share = !function.frame.flags.contains(FrameFlags::RETURNS_TWICE);
        let mut idle = None;
        for index in 0..self.order.len() {
            let place = self.order[index] as usize;
            let need = self.needs[place];
            let class = values.of[need.set].class;
            let other = cx.target.class(class).spills_to;
            let mut storage = None;
            if other.is_some() && cx.optimize && may_share && !need.must_be_memory {
                let idle = idle.get_or_insert_with(|| idle_units(cx, function, edits));
                storage = spill_to_bank(cx, function, other, idle);
            }
            self.needs[place].storage =
                storage.unwrap_or_else(|| Storage::Slot(self.share_spill_slot(cx, function, class, need, may_share)));
        }
        for &(index, _) in &edits.slot_operands {
            let operand = &mut function.operands[index as usize];
            if let Storage::Slot(slot) = self.storage(values, VReg(operand.id)) {
                operand.id = slot.0;
            }
        }
    }

    fn gather(&mut self, function: &Function, values: &Values, edits: &Edits) {
        self.places.clear();
        for edit in edits.in_blocks.iter().chain(&edits.on_edges).chain(&edits.late) {
            match edit.action {
                Action::Store { owner, .. } | Action::Load { owner, .. } => _ = self.need(values, owner, edit.at),
                Action::Evict { .. } if !is_needless(edit, values) => _ = self.need(values, edit.vreg, edit.at),
                _ => {}
            }
        }
        for &vreg in &edits.reloaded {
            self.need(values, vreg, values.of[vreg].defined);
        }
        for &(index, at) in &edits.slot_operands {
            self.need(values, VReg(function.operands[index as usize].id), at).must_be_memory = true;
        }
    }

    fn need(&mut self, values: &Values, owner: VReg, at: Position) -> &mut Need {
        if self.places.is_empty() {
            self.places.reset(values.of.len(), u32::MAX);
        }
        let value = &values.of[owner];
        let place = &mut self.places[value.set];
        if *place == u32::MAX {
            *place = self.needs.len() as u32;
            let storage = Storage::Slot(Slot::NONE);
            self.needs.push(Need { set: value.set, start: at, end: at, must_be_memory: false, storage });
        }
        let need = &mut self.needs[*place as usize];
        need.start = need.start.min(at).min(value.defined);
        need.end = need.end.max(at).max(value.last);
        need
    }

    fn share_spill_slot(
        &mut self,
        cx: &mut Context,
        function: &mut Function,
        class: ClassId,
        need: Need,
        may_share: bool,
    ) -> Slot {
        let class = cx.target.class(class);
        let shape = (class.bytes, class.alignment);
        let pool = self.pools.iter().position(|(own, _)| *own == shape).unwrap_or_else(|| {
            self.pools.push((shape, BinaryHeap::new()));
            self.pools.len() - 1
        });
        let pool = &mut self.pools[pool].1;
        let slot = match pool.peek() {
            Some(&Reverse((end, slot))) if may_share && end < need.start && cx.apply(Counter::ShareSpillSlot) => {
                pool.pop();
                slot
            }
            _ => {
                function.frame.slots.add(SlotData { kind: SlotKind::Spill, bytes: shape.0.into(), alignment: shape.1 })
            }
        };
        pool.push(Reverse((need.end, slot)));
        slot
    }
}

/// The units that the function could use for nothing, and that none of its instructions touches.
fn idle_units(cx: &Context, function: &Function, edits: &Edits) -> RegSet {
    let mut used = function.frame.reserved;
    let mut note = |reg: Reg, class: ClassId| {
        (0..cx.target.class(class).width)
            .filter(|_| reg.is_some())
            .for_each(|lane| used.insert(Reg(reg.0 + u16::from(lane))));
    };
    cx.target.convention(function.convention).callee_saved.iter().for_each(|&(reg, class)| note(reg, class));
    for edit in edits.in_blocks.iter().chain(&edits.on_edges) {
        if let Action::Copy { to, .. } | Action::Load { to, .. } | Action::Repeat { to } = edit.action {
            note(to, function.vregs[edit.vreg]);
        }
    }
    let operands =
        || function.layout.iter().flat_map(|&block| function.body(block)).flat_map(|&inst| function.operands_of(inst));
    operands()
        .filter(|operand| operand.is_virtual())
        .for_each(|operand| note(operand.reg, function.vregs[operand.vreg()]));
    for operand in operands() {
        if operand.kind == Kind::Clobbers {
            let clobbers = &function.clobbers[operand.id as usize];
            clobbers.whole.iter().chain(clobbers.partly.iter()).for_each(|unit| used.insert(unit));
        } else if operand.is_register() && operand.reg.is_some() {
            used.insert(operand.reg);
        }
    }
    RegSet(used.0.map(|word| !word))
}

fn spill_to_bank(cx: &mut Context, function: &mut Function, other: ClassId, idle: &mut RegSet) -> Option<Storage> {
    let class = cx.target.class(other);
    let units = |reg: Reg| (reg.0..reg.0 + u16::from(class.width)).map(Reg);
    let within = cx.options.max_registers.map_or(usize::MAX, |limit| usize::from(limit / u16::from(class.width)));
    let &reg = class.order.iter().take(within).find(|&&reg| units(reg).all(|unit| idle.contains(unit)))?;
    cx.apply(Counter::SpillToBank).then(|| {
        units(reg).for_each(|unit| idle.remove(unit));
        Storage::Reg(reg, function.vregs.add(other))
    })
}
