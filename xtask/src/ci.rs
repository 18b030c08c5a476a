//! The one command that takes a fresh Debian 12 machine to a verdict.

use crate::Task;
use crate::shell::{self, cargo, command, run_visibly};
use crate::target::Target;
use anyhow::Result;
use clap::Parser;
use std::ffi::OsStr;
use std::path::Path;
use std::time::Instant;

pub const TOOLS: &[&str] = &["clang-22", "llvm-22", "lld-22", "qemu-user", "csmith", "libcsmith-dev", "gdb-multiarch"];

/// They need no tools, so they run while those are installed.
const LINT_STEPS: &[&str] = &[
    "fmt --all --check",
    "fmt --manifest-path examples/arm32/Cargo.toml --check",
    "clippy --workspace --all-targets -- -D warnings",
];

const TEST_STEPS: &[&str] =
    &["test --workspace --no-fail-fast", "test --manifest-path examples/arm32/Cargo.toml --target-dir target"];

/// They test the `tdc` that the steps above have built, with its assertions.
const SUITE_STEPS: &[&str] = &[
    "programs --ir O2 --form bc,ll",
    "programs lua zlib --max-regs 8 --linker gnu --asm",
    "programs lua zlib --target riscv64 --ir O2 --asm",
    "programs lua zlib --target x86_64 --ir O2",
    "csmith --count 50 --ir O2",
    "torture --sample 25",
    "torture --sample 25 --target riscv64",
    "piglit --sample 40",
];

pub fn run() -> Result<()> {
    let libraries = ["aarch64", "riscv64", "arm32"].into_iter().map(|name| Ok(Target::named(name)?.package));
    let packages = [TOOLS, &["gcc-12-source", "xz-utils"], &libraries.collect::<Result<Vec<_>>>()?].concat();
    let (installed, linted) =
        rayon::join(|| install(&packages).and_then(|()| check_scripts()), || run_cargo(LINT_STEPS));
    installed.and(linted)?;
    run_cargo(TEST_STEPS)?;
    let tdc = shell::target_directory().join("debug/tdc");
    for step in SUITE_STEPS {
        let words = ["xtask"].into_iter().chain(step.split(' ')).chain(["--tdc"]).map(OsStr::new);
        timed(&format!("cargo xtask {step}"), || Task::try_parse_from(words.chain([tdc.as_os_str()]))?.run())?;
    }
    timed("cargo xtask tutorial", || crate::tutorial::run(&tdc.with_file_name("tdgen")))
}

fn check_scripts() -> Result<()> {
    let npm = |step: &str| {
        run_visibly(command!("npm").args(step.split(' ')).current_dir(shell::workspace().join("xtask/web")))
    };
    ["install --no-package-lock --no-audit", "run check"].into_iter().try_for_each(npm)
}

fn run_cargo(steps: &[&str]) -> Result<()> {
    steps.iter().try_for_each(|step| timed(&format!("cargo {step}"), || run_visibly(cargo().args(step.split(' ')))))
}

fn timed(name: &str, step: impl FnOnce() -> Result<()>) -> Result<()> {
    eprintln!("== {name}");
    let start = Instant::now();
    step().inspect(|()| eprintln!("== took {} s", start.elapsed().as_secs()))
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
