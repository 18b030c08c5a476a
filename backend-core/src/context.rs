//! What every stage may consult.

use crate::ir::Module;
use crate::stats::{Counter, CounterSet, Stats};
use crate::target::Target;

#[derive(Clone, Debug)]
pub struct Options {
    /// False at `-O0`.
    pub optimize: bool,
    pub position_independent: bool,
    pub large_code_model: bool,
    /// The code is linked where it will run, by [`Linker`](crate::object::Linker). What the module does not settle may
    /// be any distance away, and thread-local variables are found by a call.
    pub in_memory: bool,
    /// Give each function a section of its own.
    pub function_sections: bool,
    /// Give each variable a section of its own.
    pub data_sections: bool,
    /// Features that are switched on or off after each function's own, as in `+a,-b`.
    pub features: String,
    /// Check the IR, the machine IR and the allocation after each stage.
    pub verify: bool,
    /// Allocate from at most this many registers of each bank.
    pub max_registers: Option<u16>,
    /// The transformations that are switched off.
    pub disabled: CounterSet,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            optimize: true,
            position_independent: true,
            large_code_model: false,
            in_memory: false,
            function_sections: false,
            data_sections: false,
            features: String::new(),
            verify: false,
            max_registers: None,
            disabled: CounterSet::default(),
        }
    }
}

/// One worker's view of a compilation.
pub struct Context<'a> {
    pub target: &'a Target,
    pub module: &'a Module,
    pub options: &'a Options,
    /// Whether the function at hand is optimized; `optnone` ones are not.
    pub optimize: bool,
    /// The target's features that the function at hand may use.
    pub features: u64,
    pub stats: Stats,
}

impl<'a> Context<'a> {
    pub fn new(target: &'a Target, module: &'a Module, options: &'a Options) -> Self {
        let features = target.default_features;
        Context { target, module, options, optimize: options.optimize, features, stats: Stats::default() }
    }

    #[inline]
    pub fn is_enabled(&self, transformation: Counter) -> bool {
        !self.options.disabled.contains(transformation)
    }

    /// Ask last, just before making the change: it counts the transformation, or says that it is switched off.
    #[inline]
    pub fn apply(&mut self, transformation: Counter) -> bool {
        let is_enabled = self.is_enabled(transformation);
        self.stats.add(transformation, is_enabled.into());
        is_enabled
    }
}
