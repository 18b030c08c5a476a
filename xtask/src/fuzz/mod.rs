//! Compares generated programs with `llc-22`'s builds, and shrinks those that differ.

mod program;
mod types;
mod values;

use crate::cache;
use crate::check::Suite;
use crate::module::{Ir, Module};
use crate::shell::{Job, command, run};
use crate::suites::Seeds;
use anyhow::Result;
use program::Piece;
use std::fs;
use std::path::Path;

const SECONDS: u32 = 5;
/// How many failures are shrunk in one run.
const SHRUNK: usize = 3;

pub fn run_all(suite: &Suite, seeds: &Seeds) -> Result<()> {
    let widest = if suite.target.example.is_some() { 64 } else { 128 };
    let failed = std::sync::Mutex::new(Vec::new());
    let result = suite.run(&suite.with_each_ir(seeds.all()), |&(seed, ir)| {
        let (pieces, name) = (program::generate(seed, widest), format!("{seed}-{ir:?}.bc"));
        let text = String::from_iter(pieces.iter().map(|piece| &*piece.text));
        let entry = format!("{}/fuzz/{name}", suite.target.name);
        let bitcode = cache::entry(entry, &text, |out| prepare(suite, &text, ir, out))?;
        suite.check_if_llc_passes(Ok(Module::new(suite.target, Ir::O0, bitcode)), SECONDS)?;
        failed.lock().expect("no holder panics").extend(suite.has_failed(&name).then_some((seed, ir, pieces)));
        Ok(())
    });
    for (seed, ir, pieces) in failed.into_inner()?.into_iter().take(SHRUNK) {
        let name = format!("{}/fuzz/{seed}-{ir:?}-shrunk.ll", suite.target.name);
        let text = shrink(suite, pieces, ir)?;
        let flags = ["-S", "-internalize-public-api-list=main"];
        let write = |out: &Path| {
            prepare(suite, &text, ir, out)?;
            run(command!("opt-22", "-passes=internalize,globaldce", out, "-o", out).args(flags)).map(drop)
        };
        println!("shrunk: {}", cache::entry(name, &text, write)?.display());
    }
    result
}

/// Promotes the variables and, unless `ir` is `O0`, optimizes.
fn prepare(suite: &Suite, text: &str, ir: Ir, out: &Path) -> Result<()> {
    let (source, triple) = (out.with_extension("text"), format!("-mtriple={}", suite.target.triple()));
    fs::write(&source, text)?;
    let passes = if ir == Ir::O0 { "-passes=mem2reg,adce" } else { "-passes=default<O2>" };
    let features = suite.target.llvm_flags.iter().filter(|flag| flag.starts_with("-mattr"));
    run(command!("opt-22", triple, passes, source, "-o", out).args(features)).map(drop)
}

/// Leaves out statements, many and then few at a time, for as long as the program still fails.
fn shrink(suite: &Suite, mut pieces: Vec<Piece>, ir: Ir) -> Result<String> {
    let optional =
        |pieces: &[Piece]| Vec::from_iter((0..pieces.len()).rev().filter(|&index| pieces[index].is_optional));
    let without = |pieces: &[Piece], dropped: &[usize]| {
        String::from_iter((0..pieces.len()).filter(|index| !dropped.contains(index)).map(|index| &*pieces[index].text))
    };
    let mut size = optional(&pieces).len();
    while size > 1 {
        size = size.div_ceil(2);
        for dropped in optional(&pieces).chunks(size) {
            let job = Job::new()?;
            let module = Module::new(suite.target, Ir::O0, job.path("trial.bc"));
            prepare(suite, &without(&pieces, dropped), ir, &module.bitcode)?;
            if suite.fails(&module, SECONDS)? {
                dropped.iter().for_each(|&index| _ = pieces.remove(index));
            }
        }
    }
    Ok(without(&pieces, &[]))
}
