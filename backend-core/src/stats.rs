//! A counter per transformation. Its name is also that of its function, its switch and its test.

macro_rules! counters {
    ($($variant:ident $name:literal $means:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Counter { $(#[doc = $means] $variant),* }

        impl Counter {
            pub const ALL: &[Counter] = &[$(Counter::$variant),*];

            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            pub fn means(self) -> &'static str {
                [$($means),*][self as usize]
            }
        }
    };
}

counters! {
    // Totals
    Functions "functions" "Functions compiled.",
    IrInstructions "ir_instructions" "IR instructions read.",

    // Legalize

    // Optimize

    // Select

    // Coalesce
    JoinCopy "join_copy" "Copies whose uses read the source instead.",
    JoinSubclass "join_subclass" "Copies joined across classes that have a common subclass.",
    JoinReserved "join_reserved" "Uses of a copy of a reserved register that read that register instead.",
    JoinParameter "join_parameter" "Parameters and tied operands joined with their sources into an affinity set.",
    JoinLanes "join_lanes" "Upper parts of tuples steered to their lanes.",
    Commute "commute" "Two-address instructions commuted to save a copy.",
    RematerializeCopy "rematerialize_copy" "Cheap definitions repeated in place of a copy.",
    RemoveDeadCopy "remove_dead_copy" "Copies that nothing reads.",
    RemoveUndefinedCopy "remove_undefined_copy" "Copies of undefined values left out.",

    // Spill
    Spills "spills" "Stores of a register to its spill slot.",
    Reloads "reloads" "Loads of a register from its spill slot.",
    SplitAtLoops "split_at_loops" "Values with no register for their whole life, offered one in each loop that uses them.",
    SplitAroundCalls "split_around_calls" "Values kept in a register that the calls they cross, being rare, destroy.",
    Rematerialize "rematerialize" "Definitions repeated in place of a reload.",
    DropUnusedDefinition "drop_unused_definition" "Repeatable definitions whose register nothing reads.",
    ShareParameterSlot "share_parameter_slot" "Arguments passed by being in the parameter's slot; part of `join_parameter`.",
    DropRedundantStore "drop_redundant_store" "Stores left out because the slot holds the value already.",
    HoistSpill "hoist_spill" "Values stored once, at their definition.",
    MergeSpills "merge_spills" "Values stored once, in a block that dominates their evictions.",
    FoldReload "fold_reload" "Operands read straight from a spill slot.",
    FoldSpill "fold_spill" "Results written straight to a spill slot.",
    SpillToBank "spill_to_bank" "Values spilled to a register of another bank.",
    ShareSpillSlot "share_spill_slot" "Spill slots used again by a value whose life is apart.",
    TrackDebugValue "track_debug_value" "Debug locations that follow a value's move, spill or reload.",

    // Assign
    Copies "copies" "Moves between registers that allocation adds.",
    KeepFastPathFrameless "keep_fast_path_frameless" "Moves to a callee-saved register put off past an early exit.",

    // Frame

    // Lay out

    // Emit
}

const COUNT: usize = Counter::ALL.len();

#[derive(Clone, Copy, Debug, Default)]
pub struct CounterSet([u64; COUNT.div_ceil(64)]);

impl CounterSet {
    #[inline]
    pub fn contains(&self, counter: Counter) -> bool {
        self.0[counter as usize / 64] >> (counter as usize % 64) & 1 != 0
    }

    pub fn insert(&mut self, counter: Counter) {
        self.0[counter as usize / 64] |= 1 << (counter as usize % 64);
    }
}

#[derive(Clone, Debug)]
pub struct Stats([u64; COUNT]);

impl Default for Stats {
    fn default() -> Self {
        Stats([0; COUNT])
    }
}

impl Stats {
    #[inline]
    pub fn add(&mut self, counter: Counter, amount: u64) {
        self.0[counter as usize] += amount;
    }

    pub fn get(&self, counter: Counter) -> u64 {
        self.0[counter as usize]
    }

    pub fn merge(&mut self, other: &Stats) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own += other);
    }
}
