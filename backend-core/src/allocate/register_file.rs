//! The target's registers as one function may use them.

use super::units::Units;
use crate::Context;
use crate::ids::{IdVec, Span};
use crate::machine::Function;
use crate::target::{Class, ClassId, Clobbers, ConventionId, Reg, RegSet, Target};

/// Each set holds the first units of registers.
#[derive(Clone, Copy)]
pub struct ClassUnits<const W: usize> {
    /// The members that are not reserved.
    pub usable: Units<W>,
    /// Those of them within the limit on registers.
    pub allowed: Units<W>,
    /// The registers in which a value outlives a usual call.
    pub preserved: Units<W>,
    /// The registers that the function must save before it writes them.
    pub saved: Units<W>,
    pub width: u8,
    unit_bytes: u32,
    runs: Span,
}

impl<const W: usize> ClassUnits<W> {
    /// The units in which a value of this class does not survive `clobbers`.
    #[inline]
    pub fn destroyed_by(&self, clobbers: &Clobbers) -> Units<W> {
        let partly = if self.unit_bytes > clobbers.kept_bytes { Units::of(&clobbers.partly) } else { Units::EMPTY };
        Units::of(&clobbers.whole) | partly
    }
}

#[derive(Default)]
pub struct RegisterFile<const W: usize> {
    pub classes: IdVec<ClassId, ClassUnits<W>>,
    /// The units that the function must save before it writes them.
    pub saved: Units<W>,
    /// Each class's order of preference, cut into ascending runs.
    runs: Vec<Units<W>>,
    built_for: Option<(usize, ConventionId, Option<u16>, RegSet)>,
}

impl<const W: usize> RegisterFile<W> {
    /// Allows at most `limit` units of each bank.
    pub fn prepare(&mut self, cx: &Context, function: &Function, limit: Option<u16>) {
        let key = Some((cx.target.classes.as_ptr().addr(), function.convention, limit, function.frame.reserved));
        if self.built_for == key {
            return;
        }
        self.built_for = key;
        let convention = cx.target.convention(function.convention);
        let unreserved = !Units::of(&function.frame.reserved);
        let within = limit.map_or(unreserved, |limit| first_of_each_bank(cx.target, unreserved, limit));
        self.saved = Units::one(cx.target.frame.return_address);
        for &(reg, class) in convention.callee_saved.iter().filter(|_| !convention.is_entry) {
            self.saved |= Units::span(reg, cx.target.class(class).width);
        }
        self.classes.clear();
        self.runs.clear();
        for class in cx.target.classes {
            let runs = class.order.chunk_by(|a, b| a < b).map(|run| Units::of(&RegSet::of(run)));
            let mut units = ClassUnits {
                usable: Units::of(&class.members) & unreserved.starts(class.width),
                allowed: Units::of(&class.members) & within.starts(class.width),
                preserved: Units::EMPTY,
                saved: !(!self.saved).starts(class.width),
                width: class.width,
                unit_bytes: class.bytes / u32::from(class.width),
                runs: Span::push(&mut self.runs, runs),
            };
            units.preserved = (!units.destroyed_by(&convention.clobbers)).starts(class.width);
            self.classes.push(units);
        }
    }

    /// The register of `among` that the class's order puts first.
    #[inline]
    pub fn first(&self, class: &ClassUnits<W>, among: Units<W>) -> Option<Reg> {
        self.runs[class.runs].iter().find_map(|&run| (run & among).first()).or_else(|| among.first())
    }

    /// The register of `among` that adds least to the saves, given the units `touched` already, and that is least
    /// likely to be in the way of the operands that are `fixed`.
    #[inline]
    pub fn cheapest(&self, class: &ClassUnits<W>, among: Units<W>, touched: Units<W>, fixed: Units<W>) -> Option<Reg> {
        self.first(class, among.preferring(!class.saved).preferring(!class.saved | touched).preferring(!fixed))
    }
}

/// Takes units in the order of each bank's largest class of single ones.
fn first_of_each_bank<const W: usize>(target: &Target, unreserved: Units<W>, limit: u16) -> Units<W> {
    let mut within = Units::EMPTY;
    for bank in 0..target.banks.len() {
        let classes = target.classes.iter().rev().filter(|class| class.bank.index() == bank);
        let Some(class) = classes.max_by_key(|class| (class.width == 1, class.order.len())) else { continue };
        let units = class.order.iter().flat_map(|&reg| Units::<W>::span(reg, class.width).iter());
        units.filter(|&unit| unreserved.contains(unit)).take(limit.into()).for_each(|unit| within |= Units::one(unit));
    }
    within
}

/// Whether every register of `inner` is one of `outer`.
pub fn is_subclass(inner: &Class, outer: &Class) -> bool {
    inner.members.0.iter().zip(&outer.members.0).all(|(inner, outer)| inner & !outer == 0)
}

/// Whether the two differ only in their members, so that a value is moved and spilled alike in both.
pub fn is_same_shape(a: &Class, b: &Class) -> bool {
    (a.bank, a.width, a.bytes) == (b.bank, b.width, b.bytes)
}
