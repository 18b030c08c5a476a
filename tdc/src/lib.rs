//! A compiler back end: LLVM IR in, ELF objects or assembly text out.
//!
//! ```
//! let ir = b"define i32 @answer() { ret i32 42 }";
//! let output = tdc::Compiler::default().compile(ir)?;
//! assert!(output.file.to_bytes().starts_with(b"\x7fELF"));
//! # Ok::<(), tdc::Error>(())
//! ```

#![warn(missing_docs)]

#[cfg(all(feature = "cc", unix))]
mod cc;
pub mod command;
#[cfg(all(feature = "jit", target_os = "linux"))]
pub mod jit;
mod save;

/// ```
/// use tdc::builder::*;
///
/// // The sum of the numbers from 1 to n.
/// let mut module = Module::new(tdc::target("aarch64")?);
/// let sum = module.declare_function("sum", Signature::new([Type::I64]).returning(Type::I64))?;
/// let mut f = module.define(sum)?;
/// let (zero, one, first) = (f.int(Type::I64, 0), f.int(Type::I64, 1), f.parameter(0));
/// let (n, total) = (f.variable(first), f.variable(zero));
/// let (test, step, done) = (f.block(), f.block(), f.block());
/// f.jump(test);
///
/// f.enter(test);
/// let count = f.get(n);
/// let is_left = f.icmp(IntCondition::Sgt, count, zero);
/// f.branch(is_left, step, done);
///
/// f.enter(step);
/// let so_far = f.get(total);
/// let (more, fewer) = (f.add(so_far, count), f.sub(count, one));
/// f.set(total, more);
/// f.set(n, fewer);
/// f.jump(test);
///
/// f.enter(done);
/// let result = f.get(total);
/// f.ret(&[result]);
/// f.finish()?;
///
/// let mut compiler = tdc::Compiler::default();
/// compiler.request.product = tdc::Product::Assembly;
/// let text = compiler.build(&module)?.file.to_bytes();
/// assert!(String::from_utf8_lossy(&text).contains("sum:"));
/// # Ok::<(), tdc::Error>(())
/// ```
#[doc(inline)]
pub use backend_core::builder;
pub use backend_core::object::{File, Raw, RawRelocation, RawSection, RawSymbol};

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
    #[cfg(feature = "x86_64")]
    &target_x86_64::TARGET,
    #[cfg(feature = "amdgpu")]
    &target_amdgpu::TARGET,
];

/// The systems whose objects are not ELF, by how that part of a triple starts.
const FOREIGN_SYSTEMS: &[&str] = &[
    "darwin", "macos", "ios", "tvos", "watchos", "xros", "windows", "win32", "mingw", "cygwin", "uefi", "macho", "coff",
];

/// The one of the [`TARGETS`] that serves a triple or an architecture.
pub fn target(triple: &str) -> Result<&'static Target> {
    Compiler::default().target(triple)
}

/// The target for the processor that this runs on.
pub fn host() -> Result<&'static Target> {
    target(std::env::consts::ARCH)
}

/// Compiles modules to files.
#[derive(Clone)]
pub struct Compiler<'a> {
    /// Those to choose from. A module that names none gets the host's, or else the first.
    pub targets: &'a [&'a Target],
    /// Overrides the module's own.
    pub triple: Option<String>,
    /// Overrides the one that the module's functions name, for a target whose processors differ in more than features.
    pub processor: Option<String>,
    /// What shapes the code.
    pub options: Options,
    /// What to make of it.
    pub request: Request,
}

impl Default for Compiler<'_> {
    fn default() -> Self {
        Compiler::new(TARGETS)
    }
}

impl<'a> Compiler<'a> {
    /// A compiler at `-O2` that writes objects, for targets of your choice.
    pub fn new(targets: &'a [&'a Target]) -> Self {
        Compiler { targets, triple: None, processor: None, options: Options::default(), request: Request::default() }
    }

    /// Compiles LLVM bitcode, LLVM text or machine IR text.
    pub fn compile(&self, input: &[u8]) -> Result<Output> {
        let head = String::from_utf8_lossy(&input[..input.len().min(4096)]);
        if let Some(name) = machine::target_name(&head) {
            return self.compile_machine_ir(&name, std::str::from_utf8(input).map_err(Error::new)?);
        }
        let start = Instant::now();
        let layout_for = |triple: &str| {
            self.target(self.triple.as_deref().unwrap_or(triple)).map_or("", |target| target.data_layout)
        };
        llvm_reader::with_module(input, &layout_for, |module, bodies| {
            let reading = start.elapsed();
            let mut output = self.compile_module(module, bodies)?;
            output.times.add(Stage::Read, reading);
            Ok(output)
        })
    }

    /// Compiles a module that was built in code.
    pub fn build(&self, module: &builder::Module) -> Result<Output> {
        self.compile_module(module.ir(), module)
    }

    /// The same, to bytes with relocations in place of a file.
    ///
    /// ```
    /// use tdc::builder::*;
    ///
    /// let mut module = Module::new(tdc::target("riscv64")?);
    /// let abort = module.declare_function("abort", Signature::default())?;
    /// let fail = module.declare_function("fail", Signature::default())?;
    /// let mut f = module.define(fail)?;
    /// f.call(abort, &[]);
    /// f.unreachable();
    /// f.finish()?;
    ///
    /// let raw = tdc::Compiler::default().build_raw(&module)?;
    /// let code = raw.sections.iter().find(|section| section.is_executable).unwrap();
    /// assert_eq!(raw.symbols[code.relocations[0].symbol].name, b"abort");
    /// # Ok::<(), tdc::Error>(())
    /// ```
    pub fn build_raw(&self, module: &builder::Module) -> Result<Raw> {
        let (target, options) = (self.target_of(module.ir())?, &self.options);
        let (request, mut raw) = (Request { threads: self.request.threads, ..Request::default() }, Raw::default());
        let mut finish = |module: &ir::Module, bodies: &[backend_core::object::Body]| {
            raw = backend_core::object::write_raw(target, module, options, bodies)?;
            Ok(File::default())
        };
        let (source, mut workspace) = (Source::Ir(module), Default::default());
        pipeline::compile_with(target, module.ir(), source, options, &request, &mut workspace, &mut finish)?;
        Ok(raw)
    }

    /// Compiles a module that is in tdc's own IR.
    pub fn compile_module(&self, module: &ir::Module, bodies: &dyn ir::Bodies) -> Result<Output> {
        if self.request.only.iter().any(|&stage| stage > Stage::Select) && !self.request.only.contains(&Stage::Select) {
            bail!("a stage after `select` needs machine IR; `-stop-after=select` writes it");
        }
        let target = self.target_of(module)?;
        pipeline::compile(target, module, Source::Ir(bodies), &self.options, &self.request)
    }

    fn compile_machine_ir(&self, name: &str, text: &str) -> Result<Output> {
        let target = self.for_processor(self.target(name)?, None)?;
        let mut module = ir::Module::default();
        let functions = machine::parse(text, target, &mut module)?;
        for function in &functions {
            if std::mem::replace(&mut module.symbols[function.symbol].is_defined, true) {
                bail!("`{}` is defined twice", module.display_name(function.symbol));
            }
        }
        pipeline::compile(target, &module, Source::Machine(&functions), &self.options, &self.request)
    }

    fn target_of(&self, module: &ir::Module) -> Result<&'a Target> {
        let named = module.attributes.iter().find_map(|attributes| attributes.get("target-cpu"));
        self.for_processor(self.target(self.triple.as_deref().unwrap_or(&module.triple))?, named)
    }

    fn for_processor(&self, target: &'a Target, named: Option<&str>) -> Result<&'a Target> {
        let all = (target.processors)();
        let Some(wanted) = self.processor.as_deref().or(named).filter(|_| !all.is_empty()) else { return Ok(target) };
        all.iter().find(|own| own.0 == wanted).map(|own| own.1).ok_or_else(|| {
            let names: Vec<_> = all.iter().map(|own| own.0).collect();
            Error::new(format_args!("{} has no processor `{wanted}`; it has: {}", target.name, names.join(", ")))
        })
    }

    /// The target that serves `triple`.
    pub fn target(&self, triple: &str) -> Result<&'a Target> {
        let (architecture, system) = triple.split_once('-').unwrap_or((triple, ""));
        if system.split('-').any(|part| FOREIGN_SYSTEMS.iter().any(|foreign| part.starts_with(foreign))) {
            bail!("`{triple}` is a system whose objects are not ELF");
        }
        let architecture = if triple.is_empty() { std::env::consts::ARCH } else { architecture };
        let serves = |own: &&Target| own.name == triple || own.architectures.contains(&architecture);
        let first = self.targets.first().copied().filter(|_| triple.is_empty());
        let target = self.targets.iter().copied().find(serves).or(first).ok_or_else(|| {
            let names: Vec<_> = self.targets.iter().map(|target| target.name).collect();
            Error::new(format_args!("there is no target for `{triple}`; the targets are: {}", names.join(", ")))
        })?;
        if let Some(part) = system.split('-').find(|part| target.object.foreign_systems.contains(part)) {
            bail!("{} does not have the conventions of `{part}`", target.name);
        }
        Ok(target)
    }
}
