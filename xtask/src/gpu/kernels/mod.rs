//! CLBlast's and hashcat's kernels: their results, and their cost beside llc's.

mod clblast;
mod hashcat;

use super::{GpuOptions, figure, opencl};
use crate::cache;
use crate::shell::{command, quote, run};
use crate::table::Table;
use amdgpu_simulator::{CodeObject, Run};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use wait4::Wait4;

#[derive(clap::Args)]
pub struct KernelOptions {
    /// Only the programs whose names contain one of these
    names: Vec<String>,
    /// Also time both compilers, and build tdc for speed
    #[arg(long)]
    time: bool,
    /// Show the instructions that tdc's code executes most often beyond llc's
    #[arg(long)]
    mnemonics: bool,
    #[command(flatten)]
    gpu: GpuOptions,
}

trait Program {
    fn name(&self) -> String;
    /// The one that runs.
    fn kernel(&self) -> String;
    fn bitcode(&self, processor: &str) -> Result<PathBuf>;
    /// Runs it, and checks its results against the host's.
    fn check(&self, object: &CodeObject) -> Result<Run>;
}

pub fn check(options: &KernelOptions) -> Result<()> {
    let (processor, tdc) = (&options.gpu.processor, options.gpu.compiler(if options.time { "quick" } else { "dev" })?);
    let columns = ["llc", "tdc"].map(String::from);
    let mut tables = ["instructions", "occupancy", "vector registers", "scratch bytes", "ms of CPU"].map(|title| {
        Table::new(title, &columns, &[if title.starts_with("ms") { ("llc", "tdc") } else { ("tdc", "llc") }])
    });
    let is_chosen = |name: String| options.names.is_empty() || options.names.iter().any(|part| name.contains(part));
    let mut failures = 0;
    for program in clblast::programs().chain(hashcat::programs()).filter(|program| is_chosen(program.name())) {
        let (bitcode, kernel) = (program.bitcode(processor)?, program.kernel());
        let reference = opencl::load(&opencl::reference(processor, &bitcode)?)?;
        let figures = |object: &CodeObject, run: &Run, occupancy: u64, compile: Command| {
            let [registers, scratch] = [".vgpr_count", ".private_segment_fixed_size"]
                .map(|key| Some(object.kernel(&kernel).ok()?.figure(key)));
            let counts = [Some(run.instructions), Some(occupancy), registers, scratch].map(|own| Some(own? as f64));
            anyhow::Ok([&counts[..], &[options.time.then(|| milliseconds(compile)).transpose()?]].concat())
        };
        let expected = program.check(&reference).with_context(|| format!("llc's {}", program.name()))?;
        let llc = opencl::llc(processor, &bitcode, Path::new("/dev/null"));
        let theirs = figures(&reference, &expected, occupancy_of_llc(processor, &bitcode, &kernel)?, llc)?;
        for &level in &options.gpu.level {
            let (name, output) =
                (format!("{} -O{level}", program.name()), tempfile::Builder::new().suffix(".o").tempfile()?);
            let ours = tdc.as_ref().map(|tdc| {
                let (object, statistics) = tdc.compile(level, &bitcode, &reference)?;
                let occupancy =
                    statistics.split_once(&format!("\"{kernel}\"")).map_or(0, |(_, own)| figure(own, "occupancy"));
                let run = program.check(&object)?;
                if options.mnemonics {
                    print_excess(&name, &run, &expected);
                }
                figures(&object, &run, occupancy, tdc.command(level, &bitcode, output.path()))
            });
            let ours = ours.transpose().unwrap_or_else(|error| {
                println!("{name}: {error:#}");
                failures += 1;
                None
            });
            for (index, table) in tables.iter_mut().enumerate() {
                table.push(&name, [theirs[index], ours.as_ref().and_then(|own| own[index])]);
            }
        }
    }
    tables.iter().take(tables.len() - usize::from(!options.time)).for_each(|table| println!("{table}"));
    ensure!(failures == 0, "{failures} programs fail");
    Ok(())
}

fn milliseconds(mut compile: Command) -> Result<f64> {
    let used = compile.spawn()?.wait4()?;
    ensure!(used.status.success(), "{}: {}", quote(&compile), used.status);
    Ok((used.rusage.utime + used.rusage.stime).as_secs_f64() * 1e3)
}

/// Only its assembly text says.
fn occupancy_of_llc(processor: &str, bitcode: &Path, kernel: &str) -> Result<u64> {
    let write =
        |out: &Path| run(&mut command!("llc-22", format!("-mcpu={processor}"), "-O2", bitcode, "-o", out)).map(drop);
    let text = fs::read_to_string(cache::derived(bitcode, "s", write)?)?;
    let after = text.split_once(&format!("\n{kernel}:")).and_then(|(_, rest)| rest.split_once("; Occupancy: "));
    Ok(after.and_then(|(_, rest)| rest.lines().next()).context("llc gives no occupancy")?.parse()?)
}

fn print_excess(name: &str, own: &Run, theirs: &Run) {
    let excess = |(name, &count)| (count as i64 - theirs.by_name.get(name).copied().unwrap_or(0) as i64, name);
    let mut counts = Vec::from_iter(own.by_name.iter().map(excess));
    counts.sort_by_key(|&(count, _)| -count);
    println!("{name}:{}", String::from_iter(counts.iter().take(10).map(|(count, name)| format!(" {name} {count:+}"))));
}
