//! The machines that code is tested on: how to make IR for each, and how to link and run its objects.

use crate::shell::{command, run};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

pub struct Target {
    pub name: &'static str,
    /// LLVM's triple, which GNU's tools spell without the version of the architecture.
    triple: &'static str,
    /// The folder of the crate that compiles for it, if tdc itself does not.
    pub example: Option<&'static str>,
    /// What LLVM's tools must be told when no attribute in the IR says it.
    pub llvm_flags: &'static [&'static str],
    /// The Debian package with its C and C++ libraries.
    pub package: &'static str,
    runtime: OnceLock<Vec<PathBuf>>,
}

static TARGETS: [Target; 4] = [
    Target::new("aarch64", "aarch64-linux-gnu", None, &[], "g++-aarch64-linux-gnu"),
    Target::new(
        "riscv64",
        "riscv64-linux-gnu",
        None,
        &["-mattr=+m,+a,+f,+d,+c", "-target-abi=lp64d"],
        "g++-riscv64-linux-gnu",
    ),
    Target::new("x86_64", "x86_64-linux-gnu", None, &[], "g++"),
    Target::new("arm32", "armv7a-linux-gnueabi", Some("examples/arm32"), &[], "g++-arm-linux-gnueabi"),
];

/// The start files, then the libraries, then the end files of a static program.
const RUNTIME: [&str; 11] = [
    "crt1.o",
    "crti.o",
    "crtbeginT.o",
    "libstdc++.a",
    "libm.a",
    "libatomic.a",
    "libgcc.a",
    "libgcc_eh.a",
    "libc.a",
    "crtend.o",
    "crtn.o",
];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Linker {
    Lld,
    Gnu,
}

impl Target {
    const fn new(
        name: &'static str,
        triple: &'static str,
        example: Option<&'static str>,
        llvm_flags: &'static [&'static str],
        package: &'static str,
    ) -> Self {
        Self { name, triple, example, llvm_flags, package, runtime: OnceLock::new() }
    }

    pub fn named(name: &str) -> Result<&'static Self> {
        let known = || format!("the targets are {}", TARGETS.each_ref().map(|target| target.name).join(", "));
        TARGETS.iter().find(|target| target.name == name).with_context(known)
    }

    pub fn triple(&self) -> &'static str {
        self.triple
    }

    fn gnu_triple(&self) -> String {
        self.triple.replace("v7a", "")
    }

    pub fn qemu(&self) -> String {
        format!("qemu-{}", self.gnu_triple().split('-').next().unwrap_or_default())
    }

    pub fn clang(&self, source: &Path, bitcode: &Path) -> Command {
        command!("clang-22", format!("--target={}", self.triple()), "-fPIE", "-c", "-emit-llvm", source, "-o", bitcode)
    }

    pub fn link(&self, linker: Linker, object: &Path, program: &Path) -> Result<Command> {
        let runtime = self.runtime()?;
        let (start, libraries, end) = (&runtime[..3], &runtime[3..9], &runtime[9..]);
        let mut link = match linker {
            Linker::Lld => command!("ld.lld-22", "--threads=1"),
            Linker::Gnu => command!(format!("{}-ld", self.gnu_triple())),
        };
        link.args(["-static", "--eh-frame-hdr", "-o"]).arg(program).args(start).arg(object);
        link.arg("--start-group").args(libraries).arg("--end-group").args(end);
        Ok(link)
    }

    fn runtime(&self) -> Result<&[PathBuf]> {
        if let Some(files) = self.runtime.get() {
            return Ok(files);
        }
        let find = |name| {
            let path = run(&mut command!(format!("{}-gcc", self.gnu_triple()), format!("-print-file-name={name}")))?;
            Path::new(path.trim()).canonicalize().with_context(|| format!("no {name}: install {}", self.package))
        };
        let files = RUNTIME.into_iter().map(find).collect::<Result<_>>()?;
        Ok(self.runtime.get_or_init(|| files))
    }

    pub fn execute(&self, program: &Path, seconds: u32) -> Command {
        let mut execute = command!("timeout", seconds.to_string());
        // Otherwise googletest's output would hold times, and never repeat.
        execute.env("GTEST_PRINT_TIME", "0");
        execute.args((self.name != std::env::consts::ARCH).then(|| self.qemu())).arg(program);
        execute
    }
}
