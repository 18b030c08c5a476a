//! `tdc-cc` and `tdc-c++`: clang makes the IR, and tdc the code. `docs/cc.md` is their manual.
//!
//! clang's driver is asked what it would run, so every flag means what it does there. Those commands are then run,
//! with two changes: one that would make code makes bitcode, which tdc compiles; and the linker gets objects in place
//! of bitcode.

mod jobs;
mod link;

use crate::command::{self, tell};
use crate::{Compiler, Product, Target};
use backend_core::object::File;
use jobs::Job;
use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

/// An error is a message, which is empty if the tool that failed has said why.
type Result<T> = std::result::Result<T, String>;

/// Does what clang would with `arguments`, or with `is_cpp` what clang++ would.
pub fn main(targets: &[&Target], arguments: &[OsString], is_cpp: bool) -> ExitCode {
    match drive(targets, arguments, is_cpp) {
        Ok(()) => return ExitCode::SUCCESS,
        Err(message) => report(&message),
    }
    ExitCode::FAILURE
}

fn report(message: &str) {
    if !message.is_empty() {
        tell(&format!("tdc-cc: error: {message}\n"));
    }
}

fn drive(targets: &[&Target], arguments: &[OsString], is_cpp: bool) -> Result<()> {
    let program = std::env::var_os("TDC_CLANG").unwrap_or("clang-22".into());
    let clang = || {
        let mut clang = Command::new(&program);
        clang.args(is_cpp.then_some("--driver-mode=g++"));
        clang
    };
    let missing = |error| format!("cannot run {}: {error}; TDC_CLANG names another clang", program.display());
    let folder = tempfile::Builder::new().prefix("tdc-cc-").tempdir().map_err(|error| error.to_string())?;
    let plan = clang().arg("-###").args(arguments).env("TMPDIR", folder.path()).stdin(Stdio::null()).output();
    let plan = plan.map_err(missing)?;
    let (mut jobs, warnings) = jobs::parse(&plan.stderr);
    let only_shows = arguments.iter().any(|argument| argument == "-###");
    if only_shows || !plan.status.success() || !jobs.iter().any(|job| makes_code(job) || links(job)) {
        drop(folder);
        return Err(missing(clang().args(arguments).exec()));
    }
    let is_verbose = arguments.iter().any(|argument| argument == "-v" || argument == "--verbose");
    // CMake reads the linker's command from this.
    let _ = io::stderr().write_all(if is_verbose { &plan.stderr } else { &warnings });
    let mut result = Ok(());
    for job in &mut jobs {
        // As with clang, each source is compiled even if another fails, but nothing is linked.
        if links(job) {
            result.clone()?;
            link::compile_inputs(Compiler::new(targets), job, folder.path())?;
        }
        if let Err(message) = if makes_code(job) {
            make_code(Compiler::new(targets), job, folder.path())
        } else {
            run(job, folder.path())
        } {
            report(&message);
            result = Err(String::new());
        }
    }
    result
}

fn makes_code(job: &Job) -> bool {
    job.has("-cc1") && (job.has("-emit-obj") || job.has("-S")) && !job.has("-emit-llvm")
}

fn links(job: &Job) -> bool {
    let name = Path::new(&job.program).file_name().unwrap_or_default().to_string_lossy();
    name.split(['-', '.']).any(|part| matches!(part, "ld" | "lld" | "mold"))
}

fn run(job: &Job, folder: &Path) -> Result<()> {
    let mut command = Command::new(&job.program);
    if job.needs_file {
        let path = folder.join("arguments");
        std::fs::write(&path, jobs::quoted(&job.arguments)).map_err(|error| error.to_string())?;
        command.arg(OsString::from_iter([OsStr::new("@"), path.as_os_str()]));
    } else {
        command.args(&job.arguments);
    }
    let status = command.status().map_err(|error| format!("cannot run {}: {error}", job.program.display()))?;
    match status.code() {
        Some(0) => Ok(()),
        Some(_) if !links(job) => Err(String::new()),
        _ => Err(format!("{} failed: {status}", job.program.display())),
    }
}

fn make_code(mut compiler: Compiler, job: &mut Job, folder: &Path) -> Result<()> {
    let options = &mut compiler.options;
    options.optimize = !matches!(job.suffix("-O"), None | Some("0"));
    options.position_independent = job.value_after("-mrelocation-model").is_none_or(|model| model != "static");
    options.large_code_model = job.suffix("-mcmodel=") == Some("large");
    (options.function_sections, options.data_sections) = (job.has("-ffunction-sections"), job.has("-fdata-sections"));
    compiler.request.product = if job.has("-S") { Product::Assembly } else { Product::Object };

    let position = job.position_after("-o").ok_or("clang named no output")?;
    let bitcode = folder.join("module.bc");
    let output = std::mem::replace(&mut job.arguments[position], bitcode.clone().into());
    let action = job.arguments.iter_mut().find(|own| *own == "-emit-obj" || *own == "-S").expect("it makes code");
    *action = "-emit-llvm-bc".into();
    run(job, folder)?;
    let name = job.value_after("-main-file-name").unwrap_or_default().display();
    let bitcode = std::fs::read(bitcode).map_err(|error| format!("clang wrote no bitcode for {name}: {error}"))?;
    command::write(&compile(&compiler, &bitcode, &name)?, output.as_ref())
}

fn compile(compiler: &Compiler, bitcode: &[u8], name: &dyn Display) -> Result<File> {
    let output = command::compile_in_turn(compiler, bitcode).map_err(|error| format!("{name}: {error}"))?;
    Ok(output.file)
}
