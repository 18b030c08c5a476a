//! Compile time, peak memory, executed instructions and code size, beside the peers.

use crate::compiler::{Compiler, CompilerOptions, llc};
use crate::count::Counter;
use crate::module::{Form, Ir, Module};
use crate::programs::Program;
use crate::shell::{Job, command, quote};
use crate::table::Table;
use anyhow::{Result, ensure};
use rayon::prelude::*;
use std::path::Path;
use std::process::Command;
use std::time::Instant;
use wait4::Wait4;

#[derive(clap::Args)]
pub struct BenchOptions {
    names: Vec<Program>,
    #[command(flatten)]
    compiler: CompilerOptions,
    /// Measure one half only
    #[arg(long)]
    only: Option<Half>,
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
    /// The cargo profile to build tdc with [default: release, or quick for the quality half alone]
    #[arg(long)]
    profile: Option<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Half {
    /// Compile time and peak memory
    Speed,
    /// Executed instructions and code size
    Quality,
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
    let default_profile = if options.only == Some(Half::Quality) { "quick" } else { "release" };
    let compiler = options.compiler.compiler(options.profile.as_deref().unwrap_or(default_profile))?;
    let pair = |&level| [Contestant::Tdc(&compiler, level), Contestant::Llc(level)];
    let mut contestants: Vec<_> = options.level.iter().flat_map(pair).collect();
    contestants.extend(which::which(TPDE).is_ok().then_some(Contestant::Tpde));
    let mut modules = Vec::new();
    for &ir in &options.ir {
        for program in Program::or_all(&options.names) {
            modules.push((format!("{}-{ir:?}", program.name()), program.module(options.compiler.target, ir)?));
        }
    }
    let bench = Bench { options, contestants, modules };
    if options.only != Some(Half::Quality) {
        bench.speed()?;
    }
    if options.only != Some(Half::Speed) {
        bench.quality()?;
    }
    Ok(())
}

impl Bench<'_> {
    fn table(&self, title: &str, ratios: &[(&str, &str)]) -> Table {
        Table::new(title, &self.contestants.iter().map(Contestant::name).collect::<Vec<_>>(), ratios)
    }

    fn speed(&self) -> Result<()> {
        let job = Job::new()?;
        for &form in &self.options.form {
            let source = if form == Form::Bc { "bitcode" } else { "text" };
            let clock = if self.options.cpu_time { "CPU ms" } else { "ms" };
            let mut times = self.table(&format!("{clock} from {source}"), &MATCHES.map(|(tdc, peer)| (peer, tdc)));
            let mut memory = self.table(&format!("peak MiB from {source}"), &MATCHES);
            for (name, module) in &self.modules {
                let input = module.file(form)?;
                let mut samples = vec![Vec::new(); self.contestants.len()];
                for round in 1..=self.options.rounds.get() {
                    eprintln!("timing {name} from {source}, round {round} of {}", self.options.rounds);
                    for (contestant, samples) in self.contestants.iter().zip(&mut samples) {
                        samples.extend(contestant.cell(self.time(contestant.command(&input, &job.path("out.o"))))?);
                    }
                }
                times.push(name, samples.iter().map(|runs| runs.iter().map(|run| run.0).reduce(f64::min)));
                memory.push(name, samples.iter().map(|runs| runs.iter().map(|run| run.1).reduce(f64::max)));
            }
            println!("{times}\n{memory}");
        }
        Ok(())
    }

    /// The milliseconds and peak mebibytes of a whole process.
    fn time(&self, mut command: Command) -> Result<(f64, f64)> {
        let start = Instant::now();
        let used = command.spawn()?.wait4()?;
        let time = if self.options.cpu_time { used.rusage.utime + used.rusage.stime } else { start.elapsed() };
        ensure!(used.status.success(), "{}: {}", quote(&command), used.status);
        Ok((time.as_secs_f64() * 1e3, used.rusage.maxrss as f64 / f64::from(1 << 20)))
    }

    fn quality(&self) -> Result<()> {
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
        Ok(())
    }
}
