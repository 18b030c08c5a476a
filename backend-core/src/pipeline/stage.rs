//! The stages by name, and the time spent in each.

use std::time::Duration;

macro_rules! stages {
    ($($(#[$doc:meta])* $variant:ident $name:literal,)*) => {
        /// In the order that they run.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Stage { $($(#[$doc])* $variant),* }

        impl Stage {
            pub const ALL: &[Stage] = &[$(Stage::$variant),*];

            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }
        }
    };
}

stages! {
    Read "read",
    Legalize "legalize",
    Optimize "optimize",
    Select "select",
    /// Optimizes machine IR in SSA form.
    Improve "improve",
    Coalesce "coalesce",
    /// One walk decides both spills and registers, so this leaves nothing for `Assign`.
    Spill "spill",
    Assign "assign",
    Frame "frame",
    /// Joins neighbouring instructions once their registers and offsets are known.
    Combine "combine",
    Layout "layout",
    Emit "emit",
    Object "object",
}

impl Stage {
    /// Whether `-O0` skips it.
    pub fn optimizes(self) -> bool {
        matches!(self, Stage::Optimize | Stage::Improve | Stage::Coalesce | Stage::Combine | Stage::Layout)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Times([Duration; Stage::ALL.len()]);

impl Times {
    pub fn add(&mut self, stage: Stage, time: Duration) {
        self.0[stage as usize] += time;
    }

    pub fn get(&self, stage: Stage) -> Duration {
        self.0[stage as usize]
    }

    pub fn merge(&mut self, other: &Times) {
        Stage::ALL.iter().for_each(|&stage| self.add(stage, other.get(stage)));
    }
}
