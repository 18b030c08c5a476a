//! The command lines of the compiler under test and of its reference.

use crate::shell::{self, command};
use crate::target::Target;
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(clap::Args, Clone)]
pub struct CompilerOptions {
    /// aarch64, riscv64, x86_64 or arm32 (the example)
    #[arg(long, default_value = "aarch64", value_parser = Target::named)]
    pub target: &'static Target,
    /// Test this binary instead of building tdc
    #[arg(long, value_name = "PATH")]
    tdc: Option<PathBuf>,
    /// Put llc-22 in tdc's place, to check the harness itself
    #[arg(long, conflicts_with = "tdc")]
    self_check: bool,
}

impl CompilerOptions {
    /// The compiler to test, built with the given cargo profile unless the options name one.
    pub fn compiler(&self, profile: &str) -> Result<Compiler> {
        Ok(match &self.tdc {
            Some(path) => Compiler::Tdc(std::path::absolute(path)?),
            None if self.self_check => Compiler::Llc,
            None => Compiler::Tdc(match self.target.example {
                Some(folder) => shell::build_in(folder, &format!("tdc-{}", self.target.name), profile)?,
                None => shell::build("tdc", profile, "tdc")?,
            }),
        })
    }
}

#[derive(Clone)]
pub enum Compiler {
    Tdc(PathBuf),
    Llc,
}

impl Compiler {
    /// Compiles on one thread; `tdc_flags` are those that llc does not have.
    pub fn command(&self, level: u8, tdc_flags: &[String], input: &Path, output: &Path) -> Command {
        let Compiler::Tdc(path) = self else { return llc(level, input, output) };
        let mut tdc = with_shared_flags(command!(path, "--threads", "1"), level, input, output);
        tdc.args(tdc_flags);
        tdc
    }
}

/// `llc-22` at its fastest for the level.
pub fn llc(level: u8, input: &Path, output: &Path) -> Command {
    with_shared_flags(command!("llc-22", "-global-isel=0", "-disable-verify"), level, input, output)
}

fn with_shared_flags(mut compile: Command, level: u8, input: &Path, output: &Path) -> Command {
    let is_assembly = output.extension().is_some_and(|extension| extension == "s");
    compile.args([&format!("-O{level}"), "-relocation-model=pic"]);
    compile.arg(if is_assembly { "-filetype=asm" } else { "-filetype=obj" }).arg(input).arg("-o").arg(output);
    compile
}
