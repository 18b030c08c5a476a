//! A compiler back end: LLVM IR in, ELF objects or assembly text out.
//!
//! ```
//! let ir = b"define i32 @answer() { ret i32 42 }";
//! let output = tdc::Compiler::default().compile(ir)?;
//! assert!(output.file.to_bytes().starts_with(b"\x7fELF"));
//! # Ok::<(), tdc::Error>(())
//! ```

pub mod command;
mod save;

/// For the code that tdgen writes.
pub use backend_core;
pub use backend_core::pipeline::{Output, Product, Request, Stage};
pub use backend_core::stats::Counter;
pub use backend_core::target::Target;
pub use backend_core::{Error, Options, Result, ir};
pub use save::save;

use backend_core::pipeline::{self, Source};
use backend_core::{bail, machine};
use std::time::Instant;

/// The targets that come with tdc, each behind a feature of its name.
pub const TARGETS: &[&Target] = &[
    #[cfg(feature = "aarch64")]
    &target_aarch64::TARGET,
    #[cfg(feature = "riscv64")]
    &target_riscv64::TARGET,
];

/// The systems whose objects are not ELF, by how that part of a triple starts.
const FOREIGN_SYSTEMS: &[&str] = &[
    "darwin", "macos", "ios", "tvos", "watchos", "xros", "windows", "win32", "mingw", "cygwin", "uefi", "macho", "coff",
];

#[derive(Clone)]
pub struct Compiler<'a> {
    /// Those to choose from. The first serves a module that names none.
    pub targets: &'a [&'a Target],
    /// Overrides the module's own.
    pub triple: Option<String>,
    pub options: Options,
    pub request: Request,
}

impl Default for Compiler<'_> {
    fn default() -> Self {
        Compiler::new(TARGETS)
    }
}

impl<'a> Compiler<'a> {
    pub fn new(targets: &'a [&'a Target]) -> Self {
        Compiler { targets, triple: None, options: Options::default(), request: Request::default() }
    }

    /// Compiles LLVM bitcode, LLVM text or machine IR text.
    pub fn compile(&self, input: &[u8]) -> Result<Output> {
        let head = String::from_utf8_lossy(&input[..input.len().min(4096)]);
        if let Some(name) = machine::target_name(&head) {
            return self.compile_machine_ir(&name, std::str::from_utf8(input).map_err(Error::new)?);
        }
        let start = Instant::now();
        let (module, bodies) = llvm_reader::read(input)?;
        let reading = start.elapsed();
        let mut output = self.compile_module(&module, &*bodies)?;
        output.times.add(Stage::Read, reading);
        Ok(output)
    }

    /// Compiles a module that is in tdc's own IR.
    pub fn compile_module(&self, module: &ir::Module, bodies: &dyn ir::Bodies) -> Result<Output> {
        if self.request.only.iter().any(|&stage| stage > Stage::Select) && !self.request.only.contains(&Stage::Select) {
            bail!("a stage after `select` needs machine IR; `-stop-after=select` writes it");
        }
        let target = self.target(self.triple.as_deref().unwrap_or(&module.triple))?;
        pipeline::compile(target, module, Source::Ir(bodies), &self.options, &self.request)
    }

    fn compile_machine_ir(&self, name: &str, text: &str) -> Result<Output> {
        let target = self.target(name)?;
        let mut module = ir::Module::default();
        let functions = machine::parse(text, target, &mut module)?;
        for function in &functions {
            if std::mem::replace(&mut module.symbols[function.symbol].is_defined, true) {
                bail!("`{}` is defined twice", module.display_name(function.symbol));
            }
        }
        pipeline::compile(target, &module, Source::Machine(&functions), &self.options, &self.request)
    }

    /// The target that serves `triple`.
    pub fn target(&self, triple: &str) -> Result<&'a Target> {
        let (architecture, system) = triple.split_once('-').unwrap_or((triple, ""));
        if system.split('-').any(|part| FOREIGN_SYSTEMS.iter().any(|foreign| part.starts_with(foreign))) {
            bail!("`{triple}` is a system whose objects are not ELF");
        }
        let serves =
            |own: &&Target| triple.is_empty() || own.name == triple || own.architectures.contains(&architecture);
        let target = self.targets.iter().copied().find(serves).ok_or_else(|| {
            let names: Vec<_> = self.targets.iter().map(|target| target.name).collect();
            Error::new(format_args!("there is no target for `{triple}`; the targets are: {}", names.join(", ")))
        })?;
        if let Some(part) = system.split('-').find(|part| target.object.foreign_systems.contains(part)) {
            bail!("{} does not have the conventions of `{part}`", target.name);
        }
        Ok(target)
    }
}
