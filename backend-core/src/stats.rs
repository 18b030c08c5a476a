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

    // Spill
    Spills "spills" "Stores of a register to its spill slot.",
    Reloads "reloads" "Loads of a register from its spill slot.",

    // Assign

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
