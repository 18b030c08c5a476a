//! Tells the unwinder, gdb and `perf` about code.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

unsafe extern "C" {
    fn __register_frame(table: usize);
    fn __deregister_frame(table: usize);
}

/// An unwind table that the unwinder knows, until this is dropped.
pub struct Frames(usize);

impl Frames {
    /// # Safety
    /// `table` is the address of a finished `.eh_frame` that outlives the result.
    pub unsafe fn register(table: usize) -> Self {
        // SAFETY: as the caller promises.
        unsafe { __register_frame(table) };
        Frames(table)
    }
}

impl Drop for Frames {
    fn drop(&mut self) {
        // SAFETY: it was registered, and is still there.
        unsafe { __deregister_frame(self.0) };
    }
}

/// The two structures and the two symbols of gdb's JIT interface.
#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    object: *const u8,
    size: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

#[unsafe(no_mangle)]
static mut __jit_debug_descriptor: Descriptor =
    Descriptor { version: 1, action: 0, relevant: null_mut(), first: null_mut() };

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn __jit_debug_register_code() {
    std::hint::black_box(&raw const __jit_debug_descriptor);
}

/// Guards the descriptor and the links of every entry.
static DESCRIPTOR: Mutex<()> = Mutex::new(());

/// An object that gdb knows, until this is dropped.
pub struct Debugged {
    entry: usize,
    _object: Vec<u8>,
}

impl Debugged {
    pub fn register(object: Vec<u8>) -> Self {
        let _guard = DESCRIPTOR.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the lock is held, and each entry in the list lives until it is taken out.
        unsafe {
            let next = __jit_debug_descriptor.first;
            let entry = Entry { next, previous: null_mut(), object: object.as_ptr(), size: object.len() as u64 };
            let entry = Box::into_raw(Box::new(entry));
            if let Some(next) = next.as_mut() {
                next.previous = entry;
            }
            __jit_debug_descriptor = Descriptor { version: 1, action: REGISTER, relevant: entry, first: entry };
            __jit_debug_register_code();
            Debugged { entry: entry as usize, _object: object }
        }
    }
}

impl Drop for Debugged {
    fn drop(&mut self) {
        let _guard = DESCRIPTOR.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: as above; the entry came from `Box::into_raw`.
        unsafe {
            let entry = self.entry as *mut Entry;
            let Entry { next, previous, .. } = *entry;
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => __jit_debug_descriptor.first = next,
            }
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
            (__jit_debug_descriptor.action, __jit_debug_descriptor.relevant) = (UNREGISTER, entry);
            __jit_debug_register_code();
            drop(Box::from_raw(entry));
        }
    }
}

pub fn is_being_debugged() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().filter_map(|line| line.strip_prefix("TracerPid:")).any(|tracer| tracer.trim() != "0")
}

/// Adds functions to the file in which `perf` looks up this process's code.
pub fn name_for_perf<'a>(functions: impl Iterator<Item = (Range<u64>, &'a [u8])>) -> io::Result<()> {
    let mut lines = Vec::new();
    for (code, name) in functions {
        writeln!(lines, "{:x} {:x} {}", code.start, code.end - code.start, name.escape_ascii())?;
    }
    let path = format!("/tmp/perf-{}.map", std::process::id());
    File::options().append(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW).open(path)?.write_all(&lines)
}
