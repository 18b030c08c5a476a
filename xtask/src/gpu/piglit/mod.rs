//! piglit's OpenCL execution tests. tdc must pass each one that llc passes.

mod parse;

use super::{GpuOptions, Tdc, opencl};
use crate::shell::stem;
use amdgpu_simulator::{CodeObject, Device, Value};
use anyhow::{Context, Result, ensure};
use indicatif::{ParallelProgressIterator, ProgressBar};
use parse::Section;
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

const FOLDERS: [&str; 2] = ["tests/cl/program/execute", "generated_tests/cl"];
/// The share of the tests that llc's code must pass for the simulator to be believed.
const LEAST_SHARE: f64 = 0.98;
const COUNTERS: [&str; 4] = ["spills", "spill_to_bank", "waits", "hazard_fixes"];

#[derive(clap::Args)]
pub struct PiglitOptions {
    /// Only the programs whose names contain one of these
    names: Vec<String>,
    /// Only this many programs, evenly spread
    #[arg(long, value_name = "N")]
    sample: Option<usize>,
    /// How many programs to show for each cause of failure
    #[arg(long, value_name = "N", default_value_t = 4)]
    shown: usize,
    #[command(flatten)]
    gpu: GpuOptions,
}

/// What one compiler's code did.
#[derive(Default)]
struct Tally {
    tests: usize,
    instructions: u64,
    /// For each cause, the programs that fail by it, each with how many of its tests do and the first in full.
    failures: BTreeMap<String, BTreeMap<String, (usize, String)>>,
    counters: BTreeMap<&'static str, u64>,
}

impl Tally {
    fn note(&mut self, program: &str, test: &Section, outcome: Result<u64, &anyhow::Error>) {
        self.tests += 1;
        let error = match outcome {
            Ok(instructions) => return self.instructions += instructions,
            Err(error) => error,
        };
        let root = error.root_cause().to_string();
        let parts = root.lines().next().unwrap_or_default().split(": ");
        let cause = if root.starts_with("error") { parts.last() } else { parts.into_iter().next() };
        let cause = cause.unwrap_or_default().replace(|letter: char| letter.is_ascii_digit(), "");
        let details = format!("{}: {error:#}", test.get("name").unwrap_or_default());
        self.failures.entry(cause).or_default().entry(program.to_owned()).or_insert((0, details)).0 += 1;
    }

    fn merge(mut self, other: Tally) -> Tally {
        (self.tests, self.instructions) = (self.tests + other.tests, self.instructions + other.instructions);
        other
            .failures
            .into_iter()
            .for_each(|(cause, programs)| self.failures.entry(cause).or_default().extend(programs));
        other.counters.into_iter().for_each(|(name, count)| *self.counters.entry(name).or_default() += count);
        self
    }

    fn passed(&self) -> usize {
        self.tests - self.failures.values().flat_map(BTreeMap::values).map(|(count, _)| count).sum::<usize>()
    }

    fn print(&self, compiler: &str, shown: usize) {
        for (cause, programs) in &self.failures {
            let tests: usize = programs.values().map(|(count, _)| count).sum();
            println!("{compiler}: {tests} tests of {} programs: {cause}", programs.len());
            programs
                .iter()
                .take(shown)
                .for_each(|(name, (count, details))| println!("    {name} ({count}): {details}"));
        }
        let counters = String::from_iter(self.counters.iter().map(|(name, count)| format!(", {count} {name}")));
        println!(
            "{compiler}: {} of {} tests pass, in {} instructions{counters}",
            self.passed(),
            self.tests,
            self.instructions
        );
    }
}

pub fn run(options: &PiglitOptions) -> Result<()> {
    let root = opencl::unpacked("piglit")?.join(format!("usr/lib/{}-linux-gnu/piglit", std::env::consts::ARCH));
    let mut programs = Vec::new();
    FOLDERS.iter().try_for_each(|folder| find_programs(&root.join(folder), &mut programs))?;
    programs.sort();
    programs.retain(|path| options.names.is_empty() || options.names.iter().any(|name| stem(path).contains(name)));
    let count = options.sample.unwrap_or(usize::MAX).min(programs.len());
    ensure!(count > 0, "no program has such a name");
    let programs = Vec::from_iter((0..count).map(|index| &programs[index * programs.len() / count]));
    let (tdc, progress) = (options.gpu.compiler("dev")?, ProgressBar::new(count as u64));
    let tallies = programs.par_iter().progress_with(progress).map(|path| check(&options.gpu, tdc.as_ref(), path));
    let (llc, own) = tallies.try_reduce(Default::default, |a, b| Ok((a.0.merge(b.0), a.1.merge(b.1))))?;
    llc.print("llc", if tdc.is_some() { 0 } else { options.shown });
    if tdc.is_some() {
        own.print("tdc", options.shown);
    }
    ensure!(own.passed() == own.tests, "tdc fails tests that llc passes");
    let is_fair = !options.names.is_empty() || options.sample.is_some();
    let least = if is_fair { 1.0 } else { LEAST_SHARE * llc.tests as f64 };
    ensure!(llc.passed() as f64 >= least, "llc's code fails too many tests");
    Ok(())
}

fn find_programs(folder: &Path, found: &mut Vec<PathBuf>) -> Result<()> {
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if path.is_dir() {
            find_programs(&path, found)?;
        } else if path.extension().is_some_and(|extension| extension == "cl" || extension == "program_test") {
            found.push(path);
        }
    }
    Ok(())
}

/// What llc's code does, and what tdc's does on the tests that that passes.
fn check(options: &GpuOptions, tdc: Option<&Tdc>, path: &Path) -> Result<(Tally, Tally)> {
    let (config, mut tests) = parse::sections(&fs::read_to_string(path)?);
    let name = format!("{}-{}", stem(path.parent().expect("it is in a folder")), stem(path));
    let source = config.get("program_source_file").map_or(path.to_owned(), |file| path.with_file_name(file));
    let mut flags =
        Vec::from_iter(config.get("build_options").unwrap_or_default().split_whitespace().map(String::from));
    flags.extend((config.get("clc_version_min") == Some("20")).then(|| "-cl-std=CL2.0".to_owned()));
    let kernels = Vec::from_iter(tests.iter().filter_map(|test| test.get("kernel_name")));
    let bitcode = opencl::bitcode(&options.processor, &format!("piglit/{name}"), &source, &flags, &kernels)?;
    let reference = opencl::load(&opencl::reference(&options.processor, &bitcode)?)?;
    let (mut llc, mut own) = (Tally::default(), Tally::default());
    tests.retain(|test| {
        let outcome = run_test(&reference, test);
        llc.note(&name, test, outcome.as_ref().copied());
        outcome.is_ok()
    });
    for (tdc, level) in tdc.into_iter().flat_map(|tdc| options.level.iter().map(move |&level| (tdc, level))) {
        let name = format!("{name} -O{level}");
        match tdc.compile(level, &bitcode, &reference) {
            Ok((object, statistics)) => {
                tests.iter().for_each(|test| own.note(&name, test, run_test(&object, test).as_ref().copied()));
                COUNTERS
                    .iter()
                    .for_each(|name| *own.counters.entry(name).or_default() += super::figure(&statistics, name));
            }
            Err(error) => tests.iter().for_each(|test| own.note(&name, test, Err(&error))),
        }
    }
    Ok((llc, own))
}

/// Gives how many instructions it took.
fn run_test(object: &CodeObject, test: &Section) -> Result<u64> {
    let (inputs, outputs) = (test.arguments("arg_in")?, test.arguments("arg_out")?);
    let (kernel, mut device) =
        (object.kernel(test.get("kernel_name").context("a test names no kernel")?)?, Device::new(object));
    let mut values = Vec::new();
    for (index, declared) in kernel.arguments.iter().filter(|own| !own.kind.starts_with("hidden")).enumerate() {
        let [input, output] = [&inputs, &outputs].map(|list| list.iter().find(|own| own.index == index));
        let given = input.or(output).context("a test lacks an argument")?;
        let bytes = input.map_or_else(|| vec![0xa5; given.bytes().len()], |input| input.bytes());
        values.push(match given.is_buffer {
            true if declared.kind == "dynamic_shared_pointer" => Value::Shared(bytes.len()),
            true => Value::Address(device.buffer(&bytes)),
            false => Value::Bytes(bytes),
        });
    }
    let run = device.launch(&kernel.name, test.grid()?, &values)?;
    for output in &outputs {
        let Some(&Value::Address(address)) = values.get(output.index) else {
            anyhow::bail!("a result is in no buffer")
        };
        output.check(device.read(address, output.bytes().len())?)?;
    }
    Ok(run.instructions)
}
