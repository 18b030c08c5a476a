//! Compile time, peak memory, executed instructions, run time and code size, beside the peers.

mod plot;

use crate::compiler::{Compiler, CompilerOptions, llc};
use crate::count::Counter;
use crate::module::{Form, Ir, Module};
use crate::programs::Program;
use crate::shell::{self, Job, command, quote, workspace};
use crate::table::Table;
use crate::target::Linker;
use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use rayon::prelude::*;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use wait4::Wait4;

#[derive(clap::Args)]
pub struct BenchOptions {
    /// By default SQLite, Lua, zstd and zlib
    names: Vec<Program>,
    /// Every program
    #[arg(long, conflicts_with = "names")]
    all: bool,
    #[command(flatten)]
    compiler: CompilerOptions,
    /// What to measure [default: everything]
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
    /// Draw compile time against executed instructions, as SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[arg(long, value_delimiter = ',', default_value = "0,2", value_parser = clap::value_parser!(u8).range(0..=3))]
    level: Vec<u8>,
    /// How clang makes the IR
    #[arg(long, value_delimiter = ',', default_value = "O2")]
    ir: Vec<Ir>,
    /// The forms of input to time
    #[arg(long, value_delimiter = ',', default_value = "bc,ll")]
    form: Vec<Form>,
    /// Turns that each compiler takes; its best time counts
    #[arg(long, default_value = "3")]
    rounds: std::num::NonZeroU32,
    /// Report user plus system time, which a busy machine disturbs less than wall time
    #[arg(long)]
    cpu_time: bool,
    /// The cargo profile to build tdc with [default: release, or quick when no compile time is measured]
    #[arg(long)]
    profile: Option<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// Compile time and peak memory
    Speed,
    /// Executed instructions and code size
    Quality,
    /// Run time, if the target is this machine
    Run,
    /// Two threads against one, and the time of each stage
    Stages,
    /// A module of one function
    Start,
}

#[derive(Clone, Copy)]
enum Contestant<'a> {
    Tdc(&'a Compiler, u8),
    Llc(u8),
    Tpde,
}

const TPDE: &str = "tpde-llc";
/// tdc, and the peer that it is measured against.
const MATCHES: [(&str, &str); 3] = [("tdc -O0", "llc -O0"), ("tdc -O0", TPDE), ("tdc -O2", "llc -O2")];
const SPEEDUPS: [(&str, &str); 3] = [("llc -O0", "tdc -O0"), (TPDE, "tdc -O0"), ("llc -O2", "tdc -O2")];

impl Contestant<'_> {
    fn name(&self) -> String {
        match self {
            Contestant::Tdc(_, level) => format!("tdc -O{level}"),
            Contestant::Llc(level) => format!("llc -O{level}"),
            Contestant::Tpde => TPDE.to_owned(),
        }
    }

    fn command(self, input: &Path, object: &Path) -> Command {
        match self {
            Contestant::Tdc(compiler, level) => compiler.command(level, &[], input, object),
            Contestant::Llc(level) => llc(level, input, object),
            Contestant::Tpde => command!(TPDE, input, "-o", object),
        }
    }

    /// TPDE refuses some of the programs, which leaves a gap in the table. Any other failure is an error.
    fn cell<T>(self, result: Result<T>) -> Result<Option<T>> {
        if matches!(self, Contestant::Tpde) { Ok(result.ok()) } else { result.map(Some) }
    }
}

struct Bench<'a> {
    options: &'a BenchOptions,
    contestants: Vec<Contestant<'a>>,
    modules: Vec<(String, Module)>,
}

pub fn run(options: &BenchOptions) -> Result<()> {
    let wants = |part| options.only.is_empty() || options.only.contains(&part);
    let default_profile =
        if [Part::Speed, Part::Stages, Part::Start].into_iter().any(wants) { "release" } else { "quick" };
    let compiler = options.compiler.compiler(options.profile.as_deref().unwrap_or(default_profile))?;
    let pair = |&level| [Contestant::Tdc(&compiler, level), Contestant::Llc(level)];
    let mut contestants: Vec<_> = options.level.iter().flat_map(pair).collect();
    contestants.extend(which::which(TPDE).is_ok().then_some(Contestant::Tpde));
    let mut modules = Vec::new();
    for &ir in &options.ir {
        for program in Program::or_all(if options.all { Program::value_variants() } else { &options.names }) {
            modules.push((format!("{}-{ir:?}", program.name()), program.module(options.compiler.target, ir)?));
        }
    }
    let bench = Bench { options, contestants, modules };
    let times = wants(Part::Speed).then(|| bench.speed()).transpose()?;
    let executed = wants(Part::Quality).then(|| bench.quality()).transpose()?;
    if wants(Part::Run) && options.compiler.target.name == std::env::consts::ARCH {
        bench.run_time()?;
    }
    if wants(Part::Stages) {
        bench.stages(&compiler)?;
    }
    if wants(Part::Start) {
        bench.start()?;
    }
    if let Some(path) = &options.plot {
        let (times, executed) = times.zip(executed).context("a plot needs speed and quality")?;
        std::fs::write(path, plot::draw(&times[0], &executed, "llc -O2").context("a plot needs level 2")?)?;
    }
    Ok(())
}

impl Bench<'_> {
    fn table(&self, title: &str, ratios: &[(&str, &str)]) -> Table {
        Table::new(title, &self.contestants.iter().map(Contestant::name).collect::<Vec<_>>(), ratios)
    }

    fn clock(&self) -> &'static str {
        if self.options.cpu_time { "CPU ms" } else { "ms" }
    }

    /// Lets the contestants take turns, and gives the least milliseconds and mebibytes of each.
    fn in_turns(&self, rounds: u32, command: impl Fn(usize, Contestant) -> Command) -> Result<[Vec<Option<f64>>; 2]> {
        let mut samples = vec![Vec::new(); self.contestants.len()];
        for _ in 0..rounds {
            for (index, (&contestant, samples)) in self.contestants.iter().zip(&mut samples).enumerate() {
                samples.extend(contestant.cell(self.time(command(index, contestant)))?);
            }
        }
        Ok([0, 1].map(|kind| samples.iter().map(|runs| runs.iter().map(|run| run[kind]).reduce(f64::min)).collect()))
    }

    /// Gives the table of times for each form.
    fn speed(&self) -> Result<Vec<Table>> {
        let (job, mut tables) = (Job::new()?, Vec::new());
        for &form in &self.options.form {
            let source = if form == Form::Bc { "bitcode" } else { "text" };
            let mut times = self.table(&format!("{} from {source}", self.clock()), &SPEEDUPS);
            let mut memory = self.table(&format!("peak MiB from {source}"), &MATCHES);
            for (name, module) in &self.modules {
                eprintln!("timing {name} from {source}");
                let input = module.file(form)?;
                let [time, peak] =
                    self.in_turns(self.options.rounds.get(), |_, own| own.command(&input, &job.path("out.o")))?;
                times.push(name, time);
                memory.push(name, peak);
            }
            println!("{times}\n{memory}");
            tables.push(times);
        }
        Ok(tables)
    }

    fn start(&self) -> Result<()> {
        let (job, triple) = (Job::new()?, format!("-mtriple={}", self.options.compiler.target.triple()));
        let input = job.path("gcd.bc");
        shell::run(&mut command!("opt-22", triple, workspace().join("examples/gcd.ll"), "-o", &input))?;
        let mut times = self.table(self.clock(), &SPEEDUPS);
        let [time, _] =
            self.in_turns(10 * self.options.rounds.get(), |_, own| own.command(&input, &job.path("out.o")))?;
        times.push("one function", time);
        println!("{times}");
        Ok(())
    }

    fn run_time(&self) -> Result<()> {
        let mut times = self.table(&format!("{} to run", self.clock()), &MATCHES);
        for (name, module) in &self.modules {
            eprintln!("running {name}");
            let mut job = Job::new()?;
            for (index, &contestant) in self.contestants.iter().enumerate() {
                let object = match contestant {
                    Contestant::Llc(level) => Some(module.llc_object(level)?),
                    _ => contestant
                        .cell(job.run(&mut contestant.command(&module.bitcode, "out.o".as_ref())))?
                        .map(|_| job.path("out.o")),
                };
                if let Some(object) = object {
                    job.run(&mut module.target.link(Linker::Lld, &object, &job.path(index.to_string()))?)?;
                }
            }
            let [time, _] =
                self.in_turns(5 * self.options.rounds.get(), |index, _| command!(job.path(index.to_string())))?;
            times.push(name, time);
        }
        println!("{times}");
        Ok(())
    }

    fn stages(&self, compiler: &Compiler) -> Result<()> {
        let job = Job::new()?;
        let mut threads = Table::new("ms", &["one thread".into(), "two".into()], &[("one thread", "two")]);
        let mut stages: Option<Table> = None;
        for ((name, module), &level) in
            self.modules.iter().flat_map(|own| self.options.level.iter().map(move |level| (own, level)))
        {
            let compile = |flags: [&str; 2]| {
                compiler.command(level, &flags.map(String::from), &module.bitcode, &job.path("out.o"))
            };
            let (name, mut best) = (format!("{name} -O{level}"), [f64::MAX; 2]);
            for _ in 0..self.options.rounds.get() {
                for (count, best) in ["1", "2"].into_iter().zip(&mut best) {
                    *best = best.min(self.time(compile(["--threads", count]))?[0]);
                }
            }
            threads.push(&name, best.map(Some));
            let statistics: serde_json::Value =
                serde_json::from_str(&shell::run(&mut compile(["--stats-file", "-"]))?)?;
            let seconds = statistics["seconds"].as_object().context("the statistics have no seconds")?;
            let table = stages.get_or_insert_with(|| Table::new("ms", &Vec::from_iter(seconds.keys().cloned()), &[]));
            table.push(&name, seconds.values().map(|own| Some(own.as_f64()? * 1e3)));
        }
        println!("{threads}\n{}", stages.context("there is no program")?);
        Ok(())
    }

    /// The milliseconds and peak mebibytes of a whole process.
    fn time(&self, mut command: Command) -> Result<[f64; 2]> {
        let start = Instant::now();
        let used = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?.wait4()?;
        let time = if self.options.cpu_time { used.rusage.utime + used.rusage.stime } else { start.elapsed() };
        ensure!(used.status.success(), "{}: {}", quote(&command), used.status);
        Ok([time.as_secs_f64() * 1e3, used.rusage.maxrss as f64 / f64::from(1 << 20)])
    }

    /// Gives the table of executed instructions.
    fn quality(&self) -> Result<Table> {
        let counter = Counter::new()?;
        let measure = |module: &Module, contestant: Contestant| {
            let execution = match contestant {
                Contestant::Llc(level) => counter.llc(module, level),
                _ => counter.compiled(module, |object| contestant.command(&module.bitcode, object)),
            };
            contestant.cell(execution.map(|run| (run.total() as f64 / 1e6, run.code_size as f64 / 1024.0)))
        };
        let row = |(name, module): &(String, Module)| {
            eprintln!("counting {name}");
            self.contestants.par_iter().map(|&contestant| measure(module, contestant)).collect::<Result<Vec<_>>>()
        };
        let rows = self.modules.par_iter().map(row).collect::<Result<Vec<_>>>()?;
        let mut executed = self.table("million instructions", &MATCHES);
        let mut sizes = self.table("KiB of code", &MATCHES);
        for ((name, _), cells) in self.modules.iter().zip(rows) {
            executed.push(name, cells.iter().map(|cell| cell.map(|cell| cell.0)));
            sizes.push(name, cells.iter().map(|cell| cell.map(|cell| cell.1)));
        }
        println!("{executed}\n{sizes}");
        Ok(executed)
    }
}

/// Builds and runs the benchmark that sets the JIT beside Cranelift's.
pub fn jit() -> Result<()> {
    shell::run_visibly(&mut command!(shell::build_in("xtask/jit-bench", "jit-bench", "release")?))
}
