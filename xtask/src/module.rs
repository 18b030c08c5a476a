//! A whole program as one cached module of LLVM IR, and what `llc-22` makes of it.

use crate::cache;
use crate::compiler::llc;
use crate::shell::{Job, command, run};
use crate::target::{Linker, Target};
use anyhow::Result;
use clap::ValueEnum;
use std::fs;
use std::path::{Path, PathBuf};

/// How clang makes the IR.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum Ir {
    /// -O0
    O0,
    /// -O2 without vectorization or the program's own intrinsics
    O2,
    /// Plain -O2 -g
    O2g,
    /// Plain -O3
    O3,
}

impl Ir {
    pub fn flags(self) -> &'static [&'static str] {
        match self {
            Ir::O0 => &["-O0"],
            Ir::O2 => &["-O2", "-fno-vectorize", "-fno-slp-vectorize"],
            Ir::O2g => &["-O2", "-g"],
            Ir::O3 => &["-O3"],
        }
    }

    pub fn is_scalar(self) -> bool {
        matches!(self, Ir::O0 | Ir::O2)
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Form {
    Bc,
    Ll,
}

#[derive(Clone)]
pub struct Module {
    pub target: &'static Target,
    pub ir: Ir,
    pub bitcode: PathBuf,
    /// It gives its verdict by its exit status, and what it prints may differ from run to run.
    pub is_self_checking: bool,
}

/// Starts the cached output of a program that does not work even when `llc-22` compiles it.
const REFERENCE_FAILED: &str = "\0failed: ";

impl Module {
    pub fn new(target: &'static Target, ir: Ir, bitcode: PathBuf) -> Self {
        Module { target, ir, bitcode, is_self_checking: false }
    }

    pub fn self_checking(self) -> Self {
        Module { is_self_checking: true, ..self }
    }

    /// Compiles each source with its flags, and joins the parts. `version` stands for whatever else they depend on.
    pub fn from_sources(
        target: &'static Target,
        name: &str,
        ir: Ir,
        sources: &[(PathBuf, Vec<String>)],
        version: &str,
    ) -> Result<Self> {
        // Not the paths, which differ between checkouts.
        let recipe: Vec<_> = sources.iter().map(|(source, flags)| (source.file_name(), flags)).collect();
        let bitcode =
            cache::entry(format!("{}/{name}-{ir:?}.bc", target.name), (recipe, ir.flags(), version), |out| {
                let compile = |(source, flags): &(PathBuf, Vec<String>), part: &Path| {
                    run(target.clang(source, part).args(ir.flags()).args(flags)).map(drop)
                };
                if let [source] = sources {
                    return compile(source, out);
                }
                let mut link = command!("llvm-link-22", "-o", out);
                for (index, source) in sources.iter().enumerate() {
                    let part = out.with_extension(format!("{index}.bc"));
                    compile(source, &part)?;
                    link.arg(part);
                }
                run(&mut link).map(drop)
            })?;
        Ok(Self::new(target, ir, bitcode))
    }

    pub fn file(&self, form: Form) -> Result<PathBuf> {
        match form {
            Form::Bc => Ok(self.bitcode.clone()),
            Form::Ll => cache::derived(&self.bitcode, "ll", |out| {
                run(&mut command!("llvm-dis-22", &self.bitcode, "-o", out)).map(drop)
            }),
        }
    }

    pub fn llc_object(&self, level: u8) -> Result<PathBuf> {
        cache::derived(&self.bitcode, &format!("llc{level}.o"), |out| {
            run(&mut llc(level, &self.bitcode, out)).map(drop)
        })
    }

    /// The file with what the `llc-22` build prints, or why that build does not link or finish in time.
    pub fn reference(&self, seconds: u32) -> Result<Result<PathBuf, String>> {
        let object = self.llc_object(if self.ir == Ir::O0 { 0 } else { 2 })?;
        let file = cache::derived(&self.bitcode, "expected", |out| {
            let mut job = Job::new()?;
            let program = job.path("program");
            let linked = job.run(&mut self.target.link(Linker::Lld, &object, &program)?);
            let printed = linked.and_then(|_| job.run(&mut self.target.execute(&program, seconds)));
            Ok(fs::write(out, printed.unwrap_or_else(|error| format!("{REFERENCE_FAILED}{error}")))?)
        })?;
        Ok(fs::read_to_string(&file)?.strip_prefix(REFERENCE_FAILED).map_or(Ok(file), |why| Err(why.to_owned())))
    }
}
