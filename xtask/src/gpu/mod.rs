//! OpenCL programs, compiled for AMDGPU and run in the simulator.

pub mod kernels;
mod opencl;
pub mod piglit;

use crate::shell::{self, command};
use amdgpu_simulator::CodeObject;
use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(clap::Args)]
pub struct GpuOptions {
    #[arg(long, default_value = "gfx1100", value_parser = ["gfx1100", "gfx942", "gfx908"])]
    processor: String,
    /// Test this binary instead of building tdc
    #[arg(long, value_name = "PATH")]
    tdc: Option<PathBuf>,
    /// Run only llc's code, to check the simulator itself
    #[arg(long, conflicts_with = "tdc")]
    self_check: bool,
    #[arg(long, value_delimiter = ',', default_value = "2")]
    level: Vec<u8>,
    /// Passed on to tdc
    #[arg(long, value_name = "N")]
    max_regs: Option<u16>,
    /// Have tdc write a relocatable object, and link that with lld
    #[arg(long)]
    link: bool,
}

impl GpuOptions {
    /// None if only llc is to run.
    fn compiler(&self, profile: &str) -> Result<Option<Tdc<'_>>> {
        let path = match &self.tdc {
            _ if self.self_check => return Ok(None),
            Some(path) => std::path::absolute(path)?,
            None => shell::build("tdc", profile, "tdc")?,
        };
        Ok(Some(Tdc { path, options: self }))
    }
}

struct Tdc<'a> {
    path: PathBuf,
    options: &'a GpuOptions,
}

impl Tdc<'_> {
    fn command(&self, level: u8, bitcode: &Path, output: &Path) -> Command {
        let mut tdc = command!(&self.path, "--threads", "1", format!("-O{level}"), bitcode, "-o", output);
        tdc.arg(format!("-mcpu={}", self.options.processor));
        tdc.args(self.options.max_regs.map(|count| format!("--max-regs={count}")));
        tdc
    }

    /// The code object, which must describe each kernel's arguments as `reference` does; and the statistics.
    fn compile(&self, level: u8, bitcode: &Path, reference: &CodeObject) -> Result<(CodeObject, String)> {
        let folder = tempfile::tempdir()?;
        let [object, loadable] = ["out.o", "out.hsaco"].map(|name| folder.path().join(name));
        let mut tdc = self.command(level, bitcode, if self.options.link { &object } else { &loadable });
        let statistics = shell::run(tdc.args(["--verify", "--stats-file", "-"]))?;
        if self.options.link {
            opencl::link(&[&object], &loadable)?;
        }
        let listing = shell::run(&mut command!("llvm-objdump-22", "-d", &loadable))?;
        ensure!(
            !listing.contains(".long") && !listing.contains("<unknown>"),
            "llvm-objdump cannot decode an instruction"
        );
        let own = opencl::load(&loadable)?;
        for kernel in &reference.kernels {
            ensure!(own.kernel(&kernel.name)?.arguments == kernel.arguments, "a kernel's arguments differ from llc's");
        }
        Ok((own, statistics))
    }
}

/// The first number of this name in tdc's statistics; 0 if there is none.
fn figure(statistics: &str, name: &str) -> u64 {
    let after = statistics.split_once(&format!("\"{name}\":")).map_or("", |(_, after)| after.trim_start());
    after.split(|letter: char| !letter.is_ascii_digit()).next().and_then(|digits| digits.parse().ok()).unwrap_or(0)
}
