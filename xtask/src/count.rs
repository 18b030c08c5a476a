//! Counts the instructions that a workload executes, those in the C library included, with the `qemu-count` plugin.

use crate::check::compare_output;
use crate::module::Module;
use crate::shell::{self, Job, command, run};
use crate::target::Linker;
use crate::{cache, elf, programs};
use anyhow::{Context, Result, anyhow};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const PROGRAM: &str = "program";
const COUNTS: &str = "counts";

pub struct Counter {
    plugin: PathBuf,
}

/// One run of a workload whose output was right.
pub struct Execution {
    pub program: PathBuf,
    pub code_size: usize,
    /// How often the instruction at each address ran.
    pub counts: BTreeMap<u64, u64>,
    _scratch: Option<Job>,
}

impl Counter {
    pub fn new() -> Result<Self> {
        Ok(Self { plugin: shell::build("qemu-count", "dev", "libqemu_count.so")? })
    }

    /// Runs `llc-22`'s code, unless the cache has its counts.
    pub fn llc(&self, module: &Module, level: u8) -> Result<Execution> {
        let object = module.llc_object(level)?;
        let directory = cache::derived(&object, "run", |out| {
            fs::create_dir(out)?;
            self.count(module, &object, out)
        })?;
        Execution::read(&object, &directory, None)
    }

    /// Runs the code that `compile` writes to the path that it is given.
    pub fn compiled(&self, module: &Module, compile: impl Fn(&Path) -> Command) -> Result<Execution> {
        let job = Job::new()?;
        let (object, directory) = (job.path("code.o"), job.path(""));
        run(&mut compile(&object))?;
        self.count(module, &object, &directory).with_context(|| shell::quote(&compile(&object)))?;
        Execution::read(&object, &directory, Some(job))
    }

    fn count(&self, module: &Module, object: &Path, directory: &Path) -> Result<()> {
        let expected = module.reference(programs::SECONDS)?.map_err(|why| anyhow!("fails with llc-22: {why}"))?;
        run(&mut module.target.link(Linker::Lld, object, &directory.join(PROGRAM))?)?;
        // A doubled comma is a plain one to qemu.
        let plugin = format!("{},out={COUNTS}", self.plugin.to_string_lossy().replace(',', ",,"));
        let mut qemu = command!("timeout", programs::SECONDS.to_string(), module.target.qemu(), "-plugin", plugin);
        // The guest's start-up reads its environment, which would change the count.
        qemu.arg(PROGRAM).current_dir(directory).env_clear().env("PATH", std::env::var("PATH")?);
        let printed = run(qemu.env("QEMU_UNSET_ENV", "PATH,QEMU_UNSET_ENV"))?;
        if module.is_self_checking { Ok(()) } else { compare_output(&printed, &expected) }
    }
}

impl Execution {
    fn read(object: &Path, directory: &Path, scratch: Option<Job>) -> Result<Self> {
        let parse = |line: &str| {
            let (address, count) = line.split_once(' ').context("a count is an address and a number")?;
            Ok((address.parse()?, count.parse()?))
        };
        let counts = fs::read_to_string(directory.join(COUNTS))?.lines().map(parse).collect::<Result<_>>()?;
        Ok(Self { program: directory.join(PROGRAM), code_size: elf::code_size(object)?, counts, _scratch: scratch })
    }

    pub fn total(&self) -> u64 {
        self.counts.values().sum()
    }
}
