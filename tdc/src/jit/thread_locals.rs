//! Thread-local variables. The loader gives out no more thread-local storage once a program runs, so each variable's
//! symbol stands for a [`ThreadLocal`], and code calls [`find`] for the copy of the thread that it is on.

use std::alloc::Layout;
use std::ffi::{CString, c_void};
use std::io;

pub struct ThreadLocal {
    key: libc::pthread_key_t,
    origin: Origin,
}

pub enum Origin {
    /// Each thread gets a copy of what is at this address.
    Contents(usize, Layout),
    /// The program or one of its libraries defines it.
    Host(CString),
}

impl ThreadLocal {
    pub fn new(origin: Origin) -> io::Result<Box<Self>> {
        let release = matches!(origin, Origin::Contents(..)).then_some(libc::free as unsafe extern "C" fn(_));
        let mut key = 0;
        // SAFETY: `free` is the destructor only of keys whose values come from `aligned_alloc`.
        match unsafe { libc::pthread_key_create(&mut key, release) } {
            0 => Ok(Box::new(ThreadLocal { key, origin })),
            error => Err(io::Error::from_raw_os_error(error)),
        }
    }

    pub fn address(&self) -> u64 {
        std::ptr::from_ref(self) as u64
    }
}

impl Drop for ThreadLocal {
    fn drop(&mut self) {
        // SAFETY: the key is this variable's, and no code that uses it is left.
        unsafe {
            if let Origin::Contents(..) = self.origin {
                libc::free(libc::pthread_getspecific(self.key));
            }
            libc::pthread_key_delete(self.key);
        }
    }
}

pub extern "C" fn find(variable: &ThreadLocal) -> *mut c_void {
    // SAFETY: the key lives as long as the variable, and so do the contents, which are `layout.size()` bytes.
    unsafe {
        let known = libc::pthread_getspecific(variable.key);
        if !known.is_null() {
            return known;
        }
        let copy = match &variable.origin {
            Origin::Host(name) => libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()),
            &Origin::Contents(contents, layout) => {
                let copy = libc::aligned_alloc(layout.align(), layout.size().max(1).next_multiple_of(layout.align()));
                if copy.is_null() {
                    std::alloc::handle_alloc_error(layout);
                }
                libc::memcpy(copy, contents as *const _, layout.size())
            }
        };
        libc::pthread_setspecific(variable.key, copy);
        copy
    }
}
