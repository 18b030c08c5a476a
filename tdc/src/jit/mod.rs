//! Compiles into this process's memory, on Linux. `docs/jit.md` is its manual.
//!
//! ```
//! use tdc::builder::*;
//!
//! let mut jit = tdc::jit::Jit::new()?;
//! let mut module = Module::new(jit.target());
//! let square = module.declare_function("square", Signature::new([Type::I64]).returning(Type::I64))?;
//! let mut body = module.define(square)?;
//! let x = body.parameter(0);
//! let product = body.mul(x, x);
//! body.ret(&[product]);
//! body.finish()?;
//!
//! let unit = jit.add(&module)?;
//! // SAFETY: that is its signature, and it is not called once it is freed.
//! let square: extern "C" fn(i64) -> i64 = unsafe { jit.function("square") }?;
//! assert_eq!(square(12), 144);
//! jit.free(unit);
//! # Ok::<(), tdc::Error>(())
//! ```

mod features;
mod memory;
mod observers;
mod store;
mod symbols;
mod thread_locals;

use crate::{Compiler, Error, Options, Request, Result, Target, builder, ir};
use backend_core::bail;
use backend_core::object::{Body, Linker};
use backend_core::pipeline::{self, Source, Workspace};
use std::ffi::{CString, OsStr, c_int, c_void};
use store::{Store, Strings, environ};
use symbols::Definition;

/// A module that was added to a [`Jit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Unit(u64);

/// Holds compiled code and data, and the names by which later modules find them. Dropping it frees them all.
pub struct Jit {
    /// How code is compiled. It starts at `-O2`, with the features of this processor.
    pub options: Options,
    /// Lets gdb name the functions and read their debug info. It starts true under a debugger.
    pub tells_debugger: bool,
    /// Writes the functions' names to `/tmp/perf-PID.map`. It starts true if `TDC_PERF_MAP` is set.
    pub tells_perf: bool,
    target: &'static Target,
    workspace: Box<Workspace>,
    store: Store,
}

impl Jit {
    /// It fails on a processor that tdc was built without a target for.
    pub fn new() -> Result<Self> {
        Ok(Jit {
            options: Options { features: features::host_features(), ..Options::default() },
            tells_debugger: observers::is_being_debugged(),
            tells_perf: std::env::var_os("TDC_PERF_MAP").is_some(),
            target: crate::host()?,
            workspace: Box::default(),
            store: Store::default(),
        })
    }

    /// The target that its modules must be for.
    pub fn target(&self) -> &'static Target {
        self.target
    }

    /// Makes `name` stand for an address, however far away, in the modules that are added from now on.
    pub fn bind(&mut self, name: &str, address: *const ()) {
        let definition = Definition { address: address as u64, unit: None, is_thread_local: false };
        self.store.definitions.insert(name.as_bytes().into(), definition);
    }

    /// Loads a shared library, so that modules find its symbols too. It stays loaded.
    ///
    /// # Safety
    /// The library's initializers run.
    pub unsafe fn load_library(&mut self, path: impl AsRef<OsStr>) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { symbols::load_library(path.as_ref().as_encoded_bytes()) }
    }

    /// Compiles a module and links it. What it only declares must have been added or bound, or be exported by the
    /// process. What it defines must not have been, unless it is weak.
    pub fn add(&mut self, module: &builder::Module) -> Result<Unit> {
        self.load(module.ir(), module)
    }

    /// The same for LLVM bitcode or text. Its constructors then run, and its destructors when it is freed.
    ///
    /// # Safety
    /// Those must be sound to run.
    pub unsafe fn add_llvm(&mut self, input: &[u8]) -> Result<Unit> {
        let unit = self.load_llvm(input)?;
        // SAFETY: as the caller promises.
        unsafe { self.store.construct(unit, 0, [std::ptr::null()].as_ptr()) };
        Ok(unit)
    }

    /// Runs an LLVM module as a program: its constructors, its `main`, and `exit`. It returns only an error.
    ///
    /// # Safety
    /// The program must be sound to run in this process.
    pub unsafe fn run(mut self, input: &[u8], arguments: Vec<CString>) -> Result<std::convert::Infallible> {
        extern "C" fn finish(jit: *mut c_void) {
            // SAFETY: it is the JIT below, which is never dropped, since other threads may still run its code.
            unsafe { &*jit.cast::<Jit>() }.store.run_destructors();
        }
        let unit = self.load_llvm(input)?;
        let count = arguments.len() as c_int;
        let list = arguments.into_iter().map(|own| own.into_raw().cast_const()).chain([std::ptr::null()]);
        let list = Vec::from_iter(list).leak().as_ptr();
        // SAFETY: as the caller promises. The JIT is given away only once this has no more use for it.
        unsafe {
            let main: unsafe extern "C-unwind" fn(c_int, Strings, Strings) -> c_int = self.function("main")?;
            let jit = Box::into_raw(Box::new(self));
            __cxa_atexit(finish, jit.cast(), 0);
            (*jit).store.construct(unit, count, list);
            libc::exit(main(count, list, environ))
        }
    }

    /// The address of a function or of data that was added or bound.
    pub fn address(&self, name: &str) -> Result<*const ()> {
        match self.store.definitions.get(name.as_bytes()) {
            Some(definition) if definition.is_thread_local => bail!("`{name}` is thread-local"),
            Some(definition) => Ok(definition.address as *const ()),
            None => bail!("`{name}` is not defined"),
        }
    }

    /// The same, as a function pointer. Make it `extern "C-unwind"` if a panic or an exception may pass through.
    ///
    /// # Safety
    /// `F` is a function pointer of the right signature, and is not called once its unit is freed.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        const { assert!(size_of::<F>() == size_of::<usize>(), "the type must be a function pointer") };
        // SAFETY: as the caller promises.
        self.address(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }

    /// Forgets a unit's names, so that they may be defined again. Its memory is released once no other unit refers to
    /// it. Freeing it twice does nothing.
    pub fn free(&mut self, unit: Unit) {
        self.store.free(unit);
    }

    fn load_llvm(&mut self, input: &[u8]) -> Result<Unit> {
        let layout = self.target.data_layout;
        llvm_reader::with_module(input, &|_| layout, |module, bodies| self.load(module, bodies))
    }

    fn load(&mut self, module: &ir::Module, bodies: &dyn ir::Bodies) -> Result<Unit> {
        let Jit { options, target, workspace, store, tells_debugger, tells_perf } = self;
        if module.triple != target.name && Compiler::new(&[target]).target(&module.triple).is_err() {
            bail!("the module is for `{}`, but this process runs on {}", module.triple, target.name);
        }
        (options.in_memory, options.position_independent, options.large_code_model) = (true, true, false);
        let mut finish = |module: &ir::Module, bodies: &[Body]| {
            let mut linker = Linker::new(target, module, options, bodies)?;
            let (loaded, definitions) = store.place(module, &mut linker, *tells_debugger)?;
            if *tells_perf {
                let functions = bodies.iter().map(|(_, own)| (linker.extent(own.symbol), module.name(own.symbol)));
                observers::name_for_perf(functions).map_err(|error| Error::new(format_args!("perf's map: {error}")))?;
            }
            store.insert(loaded, definitions);
            Ok(Default::default())
        };
        pipeline::compile_with(
            target,
            module,
            Source::Ir(bodies),
            options,
            &Request::default(),
            workspace,
            &mut finish,
        )?;
        Ok(store.newest())
    }
}

unsafe extern "C" {
    fn __cxa_atexit(function: extern "C" fn(*mut c_void), argument: *mut c_void, handle: u64) -> c_int;
}
