//! Runs one piece of source after another, in the JIT.

use crate::{Functions, translate};
use tdc::Result;
use tdc::builder::Module;
use tdc::jit::Jit;

pub struct Session {
    jit: Jit,
    functions: Functions,
    count: usize,
}

impl Session {
    pub fn new() -> Result<Self> {
        Ok(Session { jit: Jit::new()?, functions: Functions::new(), count: 0 })
    }

    /// Keeps the functions in `source`, and gives the value of its expressions, if it has any.
    pub fn evaluate(&mut self, source: &str) -> Result<Option<i64>> {
        self.count += 1;
        let entry = format!("line{}", self.count);
        let mut module = Module::new(self.jit.target());
        module.set_source_file("input");
        let mut functions = self.functions.clone();
        let has_value = translate(source, &entry, &mut functions, &mut module)?;
        let unit = self.jit.add(&module)?;
        // SAFETY: `translate` gives the entry this signature.
        let value = unsafe { self.jit.function::<extern "C" fn() -> i64>(&entry) }?();
        if functions == self.functions {
            self.jit.free(unit);
        }
        self.functions = functions;
        Ok(has_value.then_some(value))
    }
}
