//! Times tdc's JIT beside Cranelift's, from builder calls to a callable pointer, and then the code of each.

mod cranelift;
mod ours;
mod program;

use cranelift::Cranelift;
use ours::Tdc;
use program::Program;
use std::hint::black_box;
use std::time::Instant;

type Code = extern "C" fn(i64, i64) -> i64;

trait Contestant {
    fn compile(&mut self, name: &str, program: &Program) -> Code;
}

const ROUNDS: usize = 9;

/// The microseconds to compile a program and the nanoseconds to run it, and a digest of its results.
fn measure(contestant: &mut dyn Contestant, program: &Program, count: usize) -> ([f64; 2], i64) {
    let names: Vec<_> = (0..count).map(|index| format!("f{index}")).collect();
    let start = Instant::now();
    let code = names.iter().map(|name| contestant.compile(name, program)).reduce(|_, last| last).unwrap();
    let (compiled, calls) = (Instant::now(), 100 * count as i64);
    let digest = (0..calls).fold(0, |digest, index| digest ^ black_box(code)(index, index * index % 97));
    let times = [(compiled - start).as_secs_f64() * 1e6 / count as f64, compiled.elapsed().as_secs_f64() * 1e9 / calls as f64];
    (times, digest)
}

fn resident_kibibytes() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap().trim().to_owned()
}

fn main() {
    let small = Program::new(2, 8, false);
    let mut tdc = Tdc::new(true);
    for index in 1..=1_000_000 {
        let unit = tdc.add("f", &small);
        tdc.jit.free(unit);
        if matches!(index, 10_000 | 1_000_000) {
            println!("resident after {index} functions were defined and freed: {}", resident_kibibytes());
        }
    }

    println!("\n| instructions | levels | tdc, µs | Cranelift, µs | Cranelift / tdc | its code's time / tdc's |");
    println!("|--:|---|--:|--:|--:|--:|");
    let programs = [(10, small, 2000), (300, Program::new(8, 300, true), 100), (10_000, Program::new(24, 10_000, true), 4)];
    for (size, program, count) in &programs {
        for (level, peer_level) in [(0, "none"), (2, "speed")] {
            let mut best = [[f64::MAX; 2]; 2];
            for _ in 0..ROUNDS {
                let ours = measure(&mut Tdc::new(level > 0), program, *count);
                let theirs = measure(&mut Cranelift::new(peer_level), program, *count);
                assert_eq!(ours.1, theirs.1, "the two compute different results");
                for (best, times) in best.iter_mut().zip([ours.0, theirs.0]) {
                    *best = [best[0].min(times[0]), best[1].min(times[1])];
                }
            }
            let [[ours, our_code], [theirs, their_code]] = best;
            let (speed, code) = (theirs / ours, their_code / our_code);
            println!("| {size} | `-O{level}`, `{peer_level}` | {ours:.1} | {theirs:.1} | {speed:.1}x | {code:.2}x |");
        }
    }
}
