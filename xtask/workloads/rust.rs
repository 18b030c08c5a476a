//! Panics, threads, thread-locals, `u128`, collections and formatting.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Mutex, mpsc};
use std::{panic, thread};

static DROPPED: AtomicU32 = AtomicU32::new(0);

thread_local!(static STATE: Cell<u128> = const { Cell::new(1) });

/// On AArch64 the standard library calls this in `compiler_builtins`, for which libgcc stands in here.
#[unsafe(no_mangle)]
extern "C" fn __rust_enable_lse() {}

struct Guard;

impl Drop for Guard {
    fn drop(&mut self) {
        DROPPED.fetch_add(1, SeqCst);
    }
}

fn random() -> u64 {
    STATE.set(STATE.get().wrapping_mul(0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645).wrapping_add(7));
    (STATE.get() >> 64) as u64
}

fn descend(depth: usize, table: &[u64]) -> u64 {
    let _guard = Guard;
    if table[depth] == 0 { 0 } else { table[depth] + descend(depth + 1, table) }
}

fn count_words() {
    let mut counts: HashMap<String, u32, BuildHasherDefault<DefaultHasher>> = HashMap::default();
    for _ in 0..60_000 {
        let word: String = (0..1 + random() % 4).filter_map(|_| "etaoinšß".chars().nth(random() as usize % 8)).collect();
        *counts.entry(word.to_uppercase()).or_default() += 1;
    }
    let mut ranked: Vec<_> = counts.iter().map(|(word, count)| (count, word)).collect();
    ranked.sort();
    let lengths: BTreeMap<_, _> = ranked.iter().map(|(count, word)| (word.len(), **count)).collect();
    println!("{} words, {:?}, {lengths:?}", ranked.len(), ranked.last());
}

fn main() {
    count_words();
    let mut floats: Vec<_> = (0..50_000).map(|_| (random() as f64).sqrt() / 3.0).collect();
    floats.sort_unstable_by(f64::total_cmp);
    let reread: f64 = floats.iter().step_by(10).map(|float| format!("{float:e}").parse::<f64>().unwrap()).sum();
    println!("{reread} {:.3}", floats[25_000] as f32);
    println!("{} {}", STATE.get() / u128::from(random()), STATE.get() as i128 % -1_000_000_000_000_000_000_007);

    panic::set_hook(Box::new(|info| println!("caught: {}", info.payload_as_str().unwrap_or_default())));
    let failed = panic::catch_unwind(|| descend(0, &[1; 9])).is_err();
    let joined = thread::spawn(|| descend(0, &[2; 3])).join().is_err();
    println!("{failed} {joined}, {} dropped", DROPPED.load(SeqCst));

    let (total, (sender, receiver)) = (&Mutex::new(0u128), mpsc::channel());
    thread::scope(|scope| {
        for (index, sender) in std::iter::repeat_n(sender, 4).enumerate() {
            scope.spawn(move || {
                (0..1000 * index).for_each(|_| *total.lock().unwrap() += u128::from(random()));
                sender.send(random()).unwrap();
            });
        }
    });
    println!("{} {}", total.lock().unwrap(), receiver.iter().fold(0, |all, own| all ^ own));
}
