//! What the names in a module stand for: first what the JIT has been given, and then what the process exports.

use super::Unit;
use super::thread_locals::{self, Origin, ThreadLocal};
use crate::{Error, Result};
use backend_core::bail;
use backend_core::object::{FIND_THREAD_LOCAL, Surroundings};
use rustc_hash::FxHashMap;
use std::alloc::Layout;
use std::ffi::CString;
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct Definition {
    pub address: u64,
    /// None for what the host bound.
    pub unit: Option<Unit>,
    pub is_thread_local: bool,
}

pub type Definitions = FxHashMap<Arc<[u8]>, Definition>;

/// Resolves the names of one module, and notes what that module comes to depend on.
pub struct Resolver<'a> {
    pub definitions: &'a Definitions,
    /// What names the module to the C library.
    pub handle: u64,
    pub needs: Vec<Unit>,
    #[expect(clippy::vec_box, reason = "code holds their addresses")]
    pub thread_locals: Vec<Box<ThreadLocal>>,
}

unsafe extern "C" {
    fn at_quick_exit();
}

impl Resolver<'_> {
    fn keep(&mut self, origin: Origin) -> Result<u64> {
        let variable = ThreadLocal::new(origin);
        let variable = variable.map_err(|error| Error::new(format_args!("no more thread-local variables: {error}")))?;
        Ok(self.thread_locals.push_mut(variable).address())
    }

    /// What the C library leaves to a linker to put into each program.
    fn linked_in(&self, name: &[u8]) -> Option<u64> {
        let function = match name {
            b"__dso_handle" => return Some(self.handle),
            b"atexit" => libc::atexit as *const (),
            b"at_quick_exit" => at_quick_exit as *const (),
            b"pthread_atfork" => libc::pthread_atfork as *const (),
            _ if name == FIND_THREAD_LOCAL.as_bytes() => thread_locals::find as *const (),
            _ => return None,
        };
        Some(function as u64)
    }
}

impl Surroundings for Resolver<'_> {
    fn resolve(&mut self, name: &[u8], is_defined: bool, is_thread_local: bool) -> Result<Option<u64>> {
        if let Some(definition) = self.definitions.get(name) {
            if definition.is_thread_local != is_thread_local {
                bail!("`{}` is thread-local in only one of its declaration and its definition", name.escape_ascii());
            }
            self.needs.extend(definition.unit);
            return Ok(Some(definition.address));
        }
        if is_defined {
            return Ok(None);
        }
        let text = CString::new(name).map_err(Error::new)?;
        // SAFETY: the name is a C string.
        match unsafe { libc::dlsym(libc::RTLD_DEFAULT, text.as_ptr()) } as u64 {
            0 => Ok(self.linked_in(name)),
            _ if is_thread_local => self.keep(Origin::Host(text)).map(Some),
            address => Ok(Some(address)),
        }
    }

    fn add_thread_local(&mut self, contents: u64, layout: Layout) -> Result<u64> {
        self.keep(Origin::Contents(contents as usize, layout))
    }
}

/// Lets the symbols of a shared library be found.
///
/// # Safety
/// The library's initializers run.
pub unsafe fn load_library(path: &[u8]) -> Result<()> {
    let path = CString::new(path).map_err(Error::new)?;
    // SAFETY: the path is a C string, and `dlerror` gives one after a failure.
    unsafe {
        if libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL).is_null() {
            bail!("{}", std::ffi::CStr::from_ptr(libc::dlerror()).to_string_lossy());
        }
    }
    Ok(())
}
