//! A qemu plugin that counts how often each instruction of a one-threaded guest runs.
//!
//! `-plugin libqemu_count.so,out=FILE` writes a line `ADDRESS COUNT` for each, in decimal. The declarations are
//! those of version 1 of qemu's plugin interface (qemu 7.2), for which Debian ships no header.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

type Handle = *mut c_void;
const INLINE_ADD_U64: c_int = 0;

unsafe extern "C" {
    safe fn qemu_plugin_register_vcpu_tb_trans_cb(id: u64, callback: unsafe extern "C" fn(u64, Handle));
    safe fn qemu_plugin_register_atexit_cb(id: u64, callback: extern "C" fn(u64, Handle), data: Handle);
    fn qemu_plugin_register_vcpu_tb_exec_inline(block: Handle, operation: c_int, counter: *mut u64, amount: u64);
    fn qemu_plugin_tb_n_insns(block: Handle) -> usize;
    fn qemu_plugin_tb_get_insn(block: Handle, index: usize) -> Handle;
    fn qemu_plugin_insn_vaddr(instruction: Handle) -> u64;
}

struct Block {
    addresses: Vec<u64>,
    runs: &'static AtomicU64,
}

static BLOCKS: Mutex<Vec<Block>> = Mutex::new(Vec::new());
static OUTPUT: OnceLock<String> = OnceLock::new();

#[unsafe(export_name = "qemu_plugin_version")]
pub static VERSION: c_int = 1;

/// # Safety
/// `arguments` points to `count` C strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qemu_plugin_install(
    id: u64,
    _: Handle,
    count: c_int,
    arguments: *const *const c_char,
) -> c_int {
    // SAFETY: the caller's promise, with one string to read.
    let argument = (count == 1).then(|| unsafe { CStr::from_ptr(*arguments) });
    let Some(path) = argument.and_then(|argument| argument.to_str().ok()?.strip_prefix("out=")) else {
        eprintln!("qemu-count takes one argument, out=FILE");
        return 1;
    };
    OUTPUT.get_or_init(|| path.to_owned());
    qemu_plugin_register_vcpu_tb_trans_cb(id, count_block);
    qemu_plugin_register_atexit_cb(id, write_counts, std::ptr::null_mut());
    0
}

unsafe extern "C" fn count_block(_: u64, block: Handle) {
    let runs: &AtomicU64 = Box::leak(Box::default());
    // SAFETY: qemu keeps `block` alive during this call, the indices are in range, and the counter is never freed.
    let addresses = unsafe {
        qemu_plugin_register_vcpu_tb_exec_inline(block, INLINE_ADD_U64, runs.as_ptr(), 1);
        let indices = 0..qemu_plugin_tb_n_insns(block);
        indices.map(|index| qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(block, index))).collect()
    };
    BLOCKS.lock().expect("no holder panics").push(Block { addresses, runs });
}

extern "C" fn write_counts(_: u64, _: Handle) {
    let mut counts = BTreeMap::<u64, u64>::new();
    for block in BLOCKS.lock().expect("no holder panics").iter() {
        for &address in &block.addresses {
            *counts.entry(address).or_default() += block.runs.load(Relaxed);
        }
    }
    let text: String = counts.iter().map(|(address, count)| format!("{address} {count}\n")).collect();
    std::fs::write(OUTPUT.get().expect("set on installation"), text).expect("the counts can be written");
}
