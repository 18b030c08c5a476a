//! The one command that takes a fresh Debian 12 machine to a verdict.

use crate::Task;
use crate::shell::{self, cargo, command, run_visibly};
use crate::target::Target;
use anyhow::Result;
use clap::Parser;
use std::path::Path;

pub const TOOLS: &[&str] = &["clang-22", "llvm-22", "lld-22", "qemu-user", "csmith", "libcsmith-dev", "gdb-multiarch"];

const CARGO_STEPS: &[&str] = &[
    "fmt --all --check",
    "clippy --workspace --all-targets -- -D warnings",
    "test --workspace",
    "fmt --manifest-path examples/arm32/Cargo.toml --check",
    "clippy --manifest-path examples/arm32/Cargo.toml --target-dir target -- -D warnings",
    "test --manifest-path examples/arm32/Cargo.toml --target-dir target",
];

const SUITE_STEPS: &[&str] = &[
    "programs --form bc,ll",
    "programs --max-regs 8 --linker gnu",
    "programs --ir O2 --asm",
    "csmith --count 50",
    "programs --target riscv64 --asm",
    "programs --target riscv64 --ir O2 --max-regs 8 --linker gnu",
    "csmith --target riscv64 --count 25",
    "programs lua zlib zstd --target x86_64 --ir O3 --asm",
    "programs --target arm32 --ir O2 --asm",
    "tutorial",
];

pub fn run() -> Result<()> {
    let libraries = ["aarch64", "riscv64", "x86_64", "arm32"].into_iter().map(|name| Ok(Target::named(name)?.package));
    install(&[TOOLS, &libraries.collect::<Result<Vec<_>>>()?].concat())?;
    for step in CARGO_STEPS {
        eprintln!("== cargo {step}");
        run_visibly(cargo().args(step.split(' ')))?;
    }
    for step in SUITE_STEPS {
        eprintln!("== cargo xtask {step}");
        Task::try_parse_from(std::iter::once("xtask").chain(step.split(' ')))?.run()?;
    }
    Ok(())
}

/// Installs those of the packages that are missing.
pub fn install(packages: &[&str]) -> Result<()> {
    let known = shell::run(&mut command!("dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n"))?;
    let installed: Vec<_> = known.lines().filter_map(|line| line.strip_suffix(" installed")).collect();
    let missing: Vec<_> = packages.iter().filter(|package| !installed.contains(package)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let is_root = shell::run(&mut command!("id", "-u"))?.trim() == "0";
    let apt_get = || command!(if is_root { "env" } else { "sudo" }, "DEBIAN_FRONTEND=noninteractive", "apt-get");
    run_visibly(apt_get().arg("update"))?;
    run_visibly(apt_get().args(["install", "--yes", "--no-install-recommends"]).args(missing))
}

/// Downloads a Debian source package into `folder`, from the repositories that apt knows, and leaves apt as it is.
pub fn download_source(package: &str, folder: &Path) -> Result<()> {
    let format = "deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)";
    let known = ["Origin: Debian", "Created-By: Packages"];
    let list = shell::run(command!("apt-get", "indextargets", "--format", format).args(known))?;
    std::fs::write(folder.join("sources.list"), list)?;
    std::fs::create_dir_all(folder.join("lists/partial"))?;
    let places = [("Etc::SourceList", "sources.list"), ("Etc::SourceParts", "none"), ("State::Lists", "lists")];
    let options = places.map(|(key, name)| format!("-oDir::{key}={}", folder.join(name).display()));
    for step in [&["update"][..], &["source", "--download-only", package]] {
        shell::run(command!("apt-get", "-oDir::Cache=.").args(&options).args(step).current_dir(folder))?;
    }
    Ok(())
}
