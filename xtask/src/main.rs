//! Tests that need outside tools, and benchmarks. `cargo xtask --help` lists them.

mod bench;
mod cache;
mod check;
mod ci;
mod compiler;
mod count;
mod elf;
mod fuzz;
mod gpu;
mod module;
mod package;
mod profile;
mod programs;
mod rust;
mod scale;
mod shell;
mod suites;
mod table;
mod target;
mod tutorial;

use anyhow::Result;
use check::{CheckOptions, Suite};
use clap::Parser;
use module::Ir;
use programs::Program;
use target::Target;

/// Tests that need outside tools, and benchmarks.
///
/// Sources, IR and llc's results are cached in $TDC_CACHE, by default ~/.cache/tdc.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Compile whole programs (by default SQLite, Lua, zstd and zlib), run them, and compare their output with that of llc's builds
    Programs {
        names: Vec<Program>,
        #[command(flatten)]
        options: CheckOptions,
    },
    /// Compare random C programs with llc's builds
    Csmith {
        #[command(flatten)]
        seeds: suites::Seeds,
        #[command(flatten)]
        options: CheckOptions,
    },
    /// The same for programs of odd widths, vectors, irreducible loops and wide signatures; shrink those that fail
    Fuzz {
        #[command(flatten)]
        seeds: suites::Seeds,
        #[command(flatten)]
        options: CheckOptions,
    },
    /// Run those of GCC's torture tests that pass with llc
    Torture {
        /// Such as pr23135 or ieee-fp-cmp-1
        names: Vec<String>,
        /// Only this many, evenly spread
        #[arg(long, value_name = "N")]
        sample: Option<usize>,
        #[command(flatten)]
        options: CheckOptions,
    },
    /// Compile random modules from llvm-stress
    Stress {
        #[command(flatten)]
        seeds: suites::Seeds,
        #[command(flatten)]
        options: CheckOptions,
    },
    /// Run googletest's own tests
    Googletest(CheckOptions),
    /// Compile the files of LLVM's test/CodeGen/Generic
    Generic(CheckOptions),
    /// Check that time and memory grow no faster than the input
    Scale(scale::ScaleOptions),
    /// Run piglit's OpenCL tests in the AMDGPU simulator, with llc's code and with tdc's
    Piglit(gpu::piglit::PiglitOptions),
    /// Run CLBlast's and hashcat's kernels in the AMDGPU simulator, and set their cost beside llc's
    Kernels(gpu::kernels::KernelOptions),
    /// Measure compile time, memory, executed instructions and code size beside llc and tpde-llc
    Bench(bench::BenchOptions),
    /// Measure the JIT beside Cranelift's
    BenchJit,
    /// Show where tdc's code executes more instructions than llc's
    Profile(profile::ProfileOptions),
    /// Install the Debian packages that the other tasks need
    Install {
        /// Whose C and C++ libraries to install
        #[arg(long, default_value = "aarch64", value_parser = Target::named)]
        target: &'static Target,
    },
    /// Install the tools, then check formatting, lints, tests, the programs and a sample of each suite
    Ci,
    /// Install from the packages and from the git URL, outside the checkout, and try the commands
    Package,
    /// Follow docs/tutorial.md outside the checkout
    Tutorial,
    /// Make the programs' bitcode and text, and print the paths
    Ir {
        names: Vec<Program>,
        #[arg(long, default_value = "aarch64", value_parser = Target::named)]
        target: &'static Target,
        #[arg(long, value_delimiter = ',', default_value = "O0,O2")]
        ir: Vec<Ir>,
    },
}

impl Task {
    fn run(self) -> Result<()> {
        match self {
            Task::Programs { names, options } => programs::check(&Suite::new(options)?, &names),
            Task::Csmith { seeds, options } => suites::csmith(&Suite::new(options)?, &seeds),
            Task::Fuzz { seeds, options } => fuzz::run_all(&Suite::new(options)?, &seeds),
            Task::Torture { names, sample, options } => suites::torture(&Suite::new(options)?, &names, sample),
            Task::Stress { seeds, options } => suites::stress(&Suite::new(options)?, &seeds),
            Task::Googletest(options) => programs::check(&Suite::new(options)?, &[Program::Googletest]),
            Task::Generic(options) => suites::generic(&Suite::new(options)?),
            Task::Scale(options) => scale::run(&options),
            Task::Piglit(options) => gpu::piglit::run(&options),
            Task::Kernels(options) => gpu::kernels::check(&options),
            Task::Bench(options) => bench::run(&options),
            Task::BenchJit => bench::jit(),
            Task::Profile(options) => profile::run(&options),
            Task::Install { target } => ci::install(&[ci::TOOLS, suites::PACKAGES, &[target.package]].concat()),
            Task::Package => package::run_all(),
            Task::Tutorial => tutorial::run(&shell::build("tdgen", "dev", "tdgen")?),
            Task::Ci => ci::run(),
            Task::Ir { names, target, ir } => programs::print_paths(target, &names, &ir),
        }
    }
}

fn main() {
    // Listings are often cut short by `head`.
    sigpipe::reset();
    if let Err(error) = Task::parse().run() {
        eprintln!("error: {error:#}");
        std::process::exit(1);
    }
}
