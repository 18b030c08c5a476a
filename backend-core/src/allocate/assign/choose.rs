//! Which register a value gets, and which values make room.

use super::{Held, Walk};
use crate::allocate::plan::Plan;
use crate::allocate::units::Units;
use crate::allocate::values::{NEVER, Traits};
use crate::machine::VReg;
use crate::target::Reg;

impl<const W: usize> Walk<'_, '_, W> {
    /// The register that the plan keeps for `vreg` here.
    #[inline]
    pub(super) fn planned(&self, vreg: VReg) -> Option<Reg> {
        let value = self.value(vreg);
        let plan = self.plan.filter(|_| value.is(Traits::PLANNED))?;
        let home = if value.is(Traits::SPLIT) { plan.home_at(value.set, self.at) } else { value.home };
        home.is_some().then_some(home)
    }

    /// The same, unless writing it would cost this block a frame.
    #[inline]
    pub(super) fn home(&self, vreg: VReg) -> Option<Reg> {
        self.planned(vreg).filter(|&home| !(self.is_frameless && self.class(vreg).saved.contains(home)))
    }

    /// A register among the `vacant` units; none if it has a home and that is not among them.
    #[inline(always)]
    pub(super) fn vacant_for<const PLANNED: bool>(&self, vreg: VReg, vacant: Units<W>) -> Option<Reg> {
        let class = self.class(vreg);
        let free = class.allowed & vacant.starts(class.width);
        if !PLANNED {
            return self.pick_unplanned(vreg, free);
        }
        match self.home(vreg) {
            Some(home) => free.contains(home).then_some(home),
            None => self.pick(vreg, free),
        }
    }

    /// The best of the `free` registers for a value that cannot have its home.
    #[inline]
    pub(super) fn pick(&self, vreg: VReg, free: Units<W>) -> Option<Reg> {
        match self.plan {
            Some(plan) => self.hinted_or_cheapest(vreg, self.unclaimed(plan, vreg, free)),
            None => self.pick_unplanned(vreg, free),
        }
    }

    #[inline(always)]
    fn pick_unplanned(&self, vreg: VReg, free: Units<W>) -> Option<Reg> {
        let must_last = self.value(vreg).traits & (Traits::CROSSES_CALL | Traits::REPEATABLE) == Traits::CROSSES_CALL;
        self.hinted_or_cheapest(vreg, free.preferring(if must_last { self.class(vreg).preserved } else { Units::ALL }))
    }

    #[inline(always)]
    fn hinted_or_cheapest(&self, vreg: VReg, free: Units<W>) -> Option<Reg> {
        let (value, class) = (self.value(vreg), self.class(vreg));
        let param = self.values.of.get(value.link as usize).filter(|_| !value.is(Traits::REPEATABLE));
        let hint = param.map(|param| param.home).filter(|home| home.is_some()).unwrap_or(value.home);
        if free.contains(hint) {
            return Some(hint);
        }
        self.file.cheapest(class, free, self.touched, self.fixed)
    }

    /// Those of the `free` registers that cost no save, and that the plan leaves alone for longest.
    #[inline]
    fn unclaimed(&self, plan: &Plan<W>, vreg: VReg, mut free: Units<W>) -> Units<W> {
        let (value, class) = (self.value(vreg), self.class(vreg));

        free = free.preferring(!class.saved | if self.is_frameless { Units::EMPTY } else { self.touched });
        let mut length = value.end.saturating_sub(self.at).max(1);
        while length != 0 && !free.is_empty() {
            let unclaimed = (!plan.claimed(self.at, self.at + length)).starts(class.width);
            if free.meets(unclaimed) {
                return free & unclaimed;
            }
            length = (length / 2).min(self.extent.exit - self.at);
        }
        free
    }

    /// One of `candidates`, although values outside the `vacant` units may have to leave it.
    pub(super) fn choose(&self, vreg: VReg, candidates: Units<W>, vacant: Units<W>, hint: Reg) -> Option<Reg> {
        let width = self.class(vreg).width;
        let free = candidates & vacant.starts(width);
        let others = |reg| (Units::span(reg, width) & !vacant).iter().map(|unit| self.held_in(unit));
        if let Some(home) = self.home(vreg).filter(|&home| candidates.contains(home))
            && others(home).all(|other| self.planned(other.vreg) != Some(other.reg))
        {
            return Some(home);
        }
        if free.contains(hint) {
            return Some(hint);
        }
        if !free.is_empty() {
            return self.pick(vreg, free);
        }
        candidates.iter().min_by_key(|&reg| others(reg).map(|other| u64::from(self.worth(other))).sum::<u64>())
    }

    /// How much is lost by taking its register from a value: most when its next use is nearest.
    fn worth(&self, held: Held) -> u32 {
        const BEYOND_BLOCK: u32 = 1 << 24;
        let value = self.value(held.vreg);
        // Without a plan, next uses are not followed.
        let next = if self.plan.is_some() { value.next } else { value.end };
        let mut distance = next.saturating_sub(self.at).min(BEYOND_BLOCK);
        if self.plan.is_some() && value.next >= self.extent.exit {
            // One that has a home must come back to it at the next join, so the least used should go.
            let rarity = self.plan.map_or(0, |plan| plan.rarity(value.set));
            distance = BEYOND_BLOCK + if self.planned(held.vreg).is_some() { rarity } else { BEYOND_BLOCK + rarity };
        } else if value.is(Traits::REPEATABLE) || !held.is_dirty {
            distance = (distance * 2).min(BEYOND_BLOCK);
        }
        NEVER - distance
    }

    /// Where a value that must leave its register goes, given the units that are `safe` from the instruction. Without
    /// an answer it goes to its slot.
    pub(super) fn refuge(&self, held: Held, safe: Units<W>, is_call: bool) -> Option<Reg> {
        let (value, class) = (self.value(held.vreg), self.class(held.vreg));
        let mut free = class.allowed & (safe & !self.occupied).starts(class.width);
        let Some(plan) = self.plan else {
            return if value.is(Traits::REPEATABLE) { None } else { self.pick(held.vreg, free) };
        };
        let home = if is_call { self.planned(held.vreg) } else { self.home(held.vreg) };
        if let Some(home) = home.filter(|&home| safe.starts(class.width).contains(home)) {
            let mut others = (self.span(held.vreg, home) & self.occupied).iter().map(|unit| self.held_in(unit));
            if others.all(|other| self.planned(other.vreg) != Some(other.reg)) {
                return Some(home);
            }
        }
        let is_wanted_soon = value.next < self.extent.exit;
        let is_worth_a_move = if is_call { is_wanted_soon } else { is_wanted_soon || held.is_dirty };
        if value.is(Traits::CHEAP) || !is_worth_a_move {
            return None;
        }
        free &= !class.saved | self.touched;
        free &= (!plan.claimed(self.at, value.next.min(self.extent.exit + 1).max(self.at + 1))).starts(class.width);
        self.pick(held.vreg, free)
    }
}
