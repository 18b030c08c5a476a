//! What is known to be where.

use crate::machine::{Slot, VReg};
use crate::target::Reg;
use std::collections::BTreeMap;

/// One unit's worth of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lane(pub VReg, pub u8);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Location {
    Unit(Reg),
    Slot(Slot, u8),
    /// The lane is undefined, so whatever is read will do.
    Anywhere,
}

impl Location {
    pub fn above(self, lanes: u8) -> Location {
        match self {
            Location::Unit(reg) => Location::Unit(Reg(reg.0.saturating_add(lanes.into()))),
            Location::Slot(slot, lane) => Location::Slot(slot, lane + lanes),
            Location::Anywhere => self,
        }
    }
}

/// For each location, the lanes that it holds and how many of their low bytes.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Facts(BTreeMap<(Location, Lane), u32>);

impl Facts {
    pub fn bytes(&self, location: Location, lane: Lane) -> u32 {
        let known = self.0.get(&(location, lane)).max(self.0.get(&(Location::Anywhere, lane)));
        known.copied().unwrap_or(0)
    }

    pub fn all(&self) -> impl Iterator<Item = (Location, Lane, u32)> {
        self.0.iter().map(|(&(location, lane), &bytes)| (location, lane, bytes))
    }

    pub fn contents(&self, location: Location) -> Vec<(Lane, u32)> {
        let range = self.0.range((location, Lane(VReg(0), 0))..=(location, Lane(VReg::NONE, u8::MAX)));
        range.map(|(&(_, lane), &bytes)| (lane, bytes)).collect()
    }

    pub fn add(&mut self, location: Location, lane: Lane, bytes: u32) {
        if bytes != 0 {
            self.0.insert((location, lane), bytes);
        }
    }

    /// Keeps only the low `bytes` of what `location` holds.
    pub fn truncate(&mut self, location: Location, bytes: u32) {
        for (lane, known) in self.contents(location) {
            self.0.remove(&(location, lane));
            self.add(location, lane, known.min(bytes));
        }
    }

    pub fn forget(&mut self, is_forgotten: impl Fn(Location, VReg) -> bool) {
        self.0.retain(|&(location, lane), _| !is_forgotten(location, lane.0));
    }

    /// What is true on both ways in.
    pub fn meet(&self, other: &Facts) -> Facts {
        let mut both = Facts::default();
        for (location, lane, _) in self.all().chain(other.all()) {
            both.add(location, lane, self.bytes(location, lane).min(other.bytes(location, lane)));
        }
        both
    }
}
