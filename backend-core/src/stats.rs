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
    InlineCopy "inline_copy" "A short `memcpy`, `memmove` or `memset` became loads and stores.",
    JumpTable "jump_table" "Dense cases of a switch became a table.",
    BitTest "bit_test" "Nearby cases of a switch with few destinations became tests of a mask.",
    WeightedSwitch "weighted_switch" "The likely cases of a switch are tested first.",
    DivideByConstant "divide_by_constant" "A division by a constant became a multiplication or a shift.",
    NarrowLanes "narrow_lanes" "A product, distance or average of extended vectors is computed in narrower lanes.",
    Interleave "interleave" "An access and the shuffles that part or merge its fields became one instruction.",
    SplitBranch "split_branch" "A branch on `and` or `or` became two branches.",
    TailCall "tail_call" "A call just before a return became a jump.",

    // Optimize
    PromoteLocal "promote_local" "A local whose address goes nowhere became SSA values.",
    StepPointer "step_pointer" "A loop's index gave way to pointers that step.",
    Sink "sink" "An instruction moved down to the branch that needs it.",

    // Waves
    ExposeOffset "expose_offset" "The constant part of an address became the offset of its access.",
    MergeAccesses "merge_accesses" "Neighbouring loads or stores became a wide one.",
    PromoteArray "promote_array" "A small local that is indexed became SSA values.",
    DivergentBranches "divergent_branches" "Branches on which the lanes of a wave may disagree.",
    Schedule "schedule" "Blocks whose instructions were reordered, to load early or to need fewer registers.",
    RaiseOccupancy "raise_occupancy" "Functions allocated within fewer registers than they may use.",
    SpillToLanes "spill_to_lanes" "Scalar words stored in a lane of a vector register.",
    VectorSpills "vector_spills" "Vector words stored in the frame.",
    // Improve
    DropExtension "drop_extension" "An extension of bits that are known to be zero was dropped.",
    DropCompare "drop_compare" "A compare that repeats the last one was dropped.",
    Share "share" "An instruction took the result of an equal one before it.",
    Hoist "hoist" "An instruction moved out of a loop.",

    // Coalesce
    JoinCopy "join_copy" "Copies whose uses read the source instead.",
    JoinSubclass "join_subclass" "Copies joined across classes that have a common subclass.",
    JoinReserved "join_reserved" "Uses of a copy of a reserved register that read that register instead.",
    JoinParameter "join_parameter" "Parameters and tied operands joined with their sources into an affinity set.",
    JoinLanes "join_lanes" "Upper parts of tuples steered to their lanes.",
    SinkIncrement "sink_increment" "Steps of a value delayed until its last use, so that both share a register.",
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
    PassEarly "pass_early" "Arguments moved to their parameter early, to make way for the definition of another.",
    HoistEdgeMoves "hoist_edge_moves" "Edges whose moves go before the branch, rather than in a block of their own.",
    KeepFastPathFrameless "keep_fast_path_frameless" "Moves to a callee-saved register put off past an early exit.",

    // Frame
    DropDeadSlots "drop_dead_slots" "Stack objects that nothing refers to, and so take no room.",
    ShareLocals "share_locals" "Locals put in the memory of another whose life is apart.",
    OrderSlots "order_slots" "Frames whose most used slots were put nearest the base.",
    PairSaves "pair_saves" "Pairs of callee-saved registers stored by one instruction.",
    PushFrame "push_frame" "Frames whose locals are allocated by the store of the first saved registers.",
    OmitFrame "omit_frame" "Leaves that got no frame record.",
    RenameUnframed "rename_unframed" "Callee-saved registers replaced by others on the paths that need no frame.",
    ShrinkWrap "shrink_wrap" "Prologues moved off the paths that need no frame.",
    Scavenge "scavenge" "Offsets out of reach that went through a free register.",
    EmergencySlots "emergency_slots" "Frames with a slot to free a register for offsets out of reach.",

    // Combine
    PairAccesses "pair_accesses" "Two neighbouring loads or stores became one.",
    IndexAccess "index_access" "An access took over the step of its base register.",

    // Lay out
    ThreadJumps "thread_jumps" "Edges led past a block that only jumps.",
    MergeTails "merge_tails" "Blocks whose last instructions became a jump to the same ones elsewhere.",
    PlaceBlocks "place_blocks" "Functions whose blocks were ordered by frequency.",
    RotateLoops "rotate_loops" "Loops turned so that their test comes last.",
    DuplicateTails "duplicate_tails" "Jumps replaced by a copy of the small block that they led to.",

    // Timing
    Waits "waits" "Waits for a load.",
    HazardFixes "hazard_fixes" "Instructions that keep two others apart.",

    // Emit
    RelaxedBranches "relaxed_branches" "Branches that needed a jump to reach their block.",
    CodeBytes "code_bytes" "Bytes of instructions and jump tables.",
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
