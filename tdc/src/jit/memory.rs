//! Memory for code and data.
//!
//! Code lives in a file in memory that is mapped only to be read and run, and is filled by writing to the file. So no
//! page of it is ever writable, and adding a function costs one system call, while other threads run its neighbours.
//! No address is used twice within a mapping, so no cache can hold older code for it.

use std::alloc::Layout;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

/// The least size of each half of a region. Pages that are not touched cost nothing.
const HALF: usize = 256 << 10;
/// A multiple of every host's page size.
const PAGE: usize = 64 << 10;

/// Code, then data. It is unmapped when all that lives in it is freed.
pub struct Region {
    start: usize,
    sizes: [usize; 2],
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: the range was mapped for this region alone, and nothing that was placed in it is left.
        unsafe { libc::munmap(self.start as *mut _, self.sizes[0] + self.sizes[1]) };
    }
}

/// The region that is being filled.
pub struct Arena {
    pub region: Arc<Region>,
    file: File,
    /// The first free address of each half.
    next: [usize; 2],
    /// After a `fork` both processes share the file, so the child must start another.
    process: u32,
}

fn map(address: usize, size: usize, protection: i32, flags: i32, file: i32) -> io::Result<usize> {
    // SAFETY: a fixed address is only ever given for a range that the caller has just mapped and not yet used.
    let start = unsafe { libc::mmap(address as *mut _, size, protection, flags, file, 0) };
    if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(start as usize) }
}

impl Arena {
    /// A debugger can write its breakpoints only into a private mapping, which then misses what is added to the file.
    /// So such an arena must be filled only once.
    pub fn new(needs: [Layout; 2], is_debugged: bool) -> io::Result<Self> {
        let sizes = needs.map(|need| (need.size() + need.align()).max(HALF).next_multiple_of(PAGE));
        // SAFETY: the name is a C string, and a descriptor that is returned has no other owner.
        let file = unsafe {
            match libc::memfd_create(c"tdc-jit".as_ptr(), libc::MFD_CLOEXEC) {
                -1 => return Err(io::Error::last_os_error()),
                descriptor => File::from_raw_fd(descriptor),
            }
        };
        file.set_len(sizes[0] as u64)?;
        let private = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let start = map(0, sizes[0] + sizes[1], libc::PROT_READ | libc::PROT_WRITE, private, -1)?;
        let region = Arc::new(Region { start, sizes });
        let sharing = if is_debugged { libc::MAP_PRIVATE } else { libc::MAP_SHARED };
        map(start, sizes[0], libc::PROT_READ | libc::PROT_EXEC, sharing | libc::MAP_FIXED, file.as_raw_fd())?;
        Ok(Arena { region, file, next: [start, start + sizes[0]], process: std::process::id() })
    }

    /// Where the next code and data would go, if they fit.
    pub fn room_for(&self, needs: [Layout; 2]) -> Option<[usize; 2]> {
        let Region { start, sizes } = *self.region;
        let ends = [start + sizes[0], start + sizes[0] + sizes[1]];
        let starts = [0, 1].map(|half| self.next[half].next_multiple_of(needs[half].align()));
        let fits = (0..2).all(|half| starts[half] + needs[half].size() <= ends[half]);
        (fits && self.process == std::process::id()).then_some(starts)
    }

    /// Fills the room that was found. Zeros follow `data`, up to `data_size`.
    pub fn fill(&mut self, starts: [usize; 2], [code, data]: &[Vec<u8>; 2], data_size: usize) -> io::Result<()> {
        let Region { start, sizes } = *self.region;
        self.next = [starts[0] + code.len(), starts[1] + data_size.max(data.len())];
        assert!(self.next[0] <= start + sizes[0] && self.next[1] <= start + sizes[0] + sizes[1]);
        self.file.write_all_at(code, (starts[0] - start) as u64)?;
        // SAFETY: both ranges lie in the region, as asserted, and nothing else has been given them.
        unsafe {
            std::ptr::copy_nonoverlapping(data.as_ptr(), starts[1] as *mut u8, data.len());
            flush_instructions(starts[0], self.next[0], 0);
        }
        Ok(())
    }
}

unsafe extern "C" {
    /// Makes the processors see new code. Only RISC-V's reads the third argument.
    #[cfg_attr(target_arch = "riscv64", link_name = "__riscv_flush_icache")]
    #[cfg_attr(not(target_arch = "riscv64"), link_name = "__clear_cache")]
    fn flush_instructions(start: usize, end: usize, flags: usize);
}
