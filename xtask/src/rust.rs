//! A Rust program and its standard library, as one module.

use crate::cache;
use crate::module::{Ir, Module};
use crate::shell::{Job, command, files_in, run, workspace};
use crate::target::Target;
use anyhow::{Context, Result};
use std::fs;
use std::path::PathBuf;

const MANIFEST: &str = "[package]\nname = 'program'\nedition = '2024'\n[[bin]]\nname = 'program'\npath = 'rust.rs'\n";

/// The folder of a toolchain of LLVM 22, so that llc can read its IR, with the standard library's source.
fn toolchain() -> Result<PathBuf> {
    let packages = ["rust", "rust-src", "rust-std-x86_64-unknown-linux-gnu"].map(|name| format!("{name}=1.95.0"));
    let prefix = cache::entry("rust", &packages, |out| {
        run(command!("micromamba", "create", "--yes", "--no-deps", "-c", "conda-forge", "-p", out).args(&packages))
            .map(drop)
    })?;
    Ok(prefix.join("bin"))
}

pub fn module(target: &'static Target, ir: Ir) -> Result<Module> {
    let (source, commands) = (fs::read_to_string(workspace().join("xtask/workloads/rust.rs"))?, toolchain()?);
    let (level, flags) = match ir {
        Ir::O0 => ("0", ""),
        Ir::O2 => ("2", "-Cno-vectorize-loops -Cno-vectorize-slp"),
        Ir::O2g => ("2", "-g"),
        Ir::O3 => ("3", ""),
    };
    let bitcode = cache::entry(format!("{}/rust-{ir:?}.bc", target.name), (&source, level, flags), |out| {
        let (mut job, triple) = (Job::new()?, format!("{}-unknown-linux-gnu", target.name.replace("v64", "v64gc")));
        fs::write(job.path("Cargo.toml"), MANIFEST)?;
        fs::write(job.path("rust.rs"), &source)?;
        let mut cargo = command!(commands.join("cargo"), "rustc", "--release", "-Zbuild-std", "--target", &triple);
        cargo.args(["--target-dir=.", "--", "--emit=llvm-bc", "-Clinker=true"]);
        cargo.env("RUSTC", commands.join("rustc")).env("RUSTC_BOOTSTRAP", "1").env("RUSTFLAGS", flags);
        job.run(cargo.env("CARGO_PROFILE_RELEASE_LTO", "fat").env("CARGO_PROFILE_RELEASE_OPT_LEVEL", level))?;
        let made = files_in(&job.path(triple).join("release/deps"), "bc")?;
        Ok(fs::copy(made.first().context("rustc wrote no bitcode")?, out).map(drop)?)
    })?;
    Ok(Module::new(target, ir, bitcode))
}
