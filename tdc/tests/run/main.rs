//! Each C, C++ or LLVM file here is a program that exits with 0. It is compiled at both levels, as an object and by way
//! of assembly text, linked by GNU ld and by lld, and run for each target, under qemu unless that is the host.
//!
//! - `// flags: ..` gives tdc's flags, `// clang: ..` those that make the IR, and `// qemu: ..` the emulator's. Several
//!   `flags` lines are several runs.
//! - `// targets: ..` names the targets, if not all.
//! - A file that mentions `OTHER_UNIT` is also compiled by clang with that macro defined, and linked in.

#[path = "../common/mod.rs"]
mod common;

use libtest_mimic::{Arguments, Failed};
use std::path::Path;
use std::process::Command;

const TARGETS: [&str; 3] = ["aarch64", "riscv64", "x86_64"];

fn main() {
    libtest_mimic::run(&Arguments::from_args(), common::trials("run", &["c", "cpp", "ll"], check)).exit()
}

fn check(path: &Path, source: &str) -> Result<(), Failed> {
    let targets = common::settings(source, "targets").next().unwrap_or(TARGETS.into());
    targets.into_iter().filter(|name| tdc::target(name).is_ok()).try_for_each(|architecture| {
        check_on(architecture, path, source)
            .map_err(|error| format!("{architecture}: {}", error.message().unwrap_or_default()).into())
    })
}

fn check_on(architecture: &str, path: &Path, source: &str) -> Result<(), Failed> {
    let triple = &*format!("{architecture}-linux-gnu");
    let abi = if architecture == "riscv64" { "-mattr=+d,+c" } else { "-mattr=" };
    let folder = tempfile::tempdir()?;
    let run = |program: &str, arguments: &[&[&str]]| -> Result<Vec<u8>, Failed> {
        let mut command = Command::new(program);
        let output = command.args(arguments.concat()).current_dir(&folder).output();
        let output = output.map_err(|error| format!("{program}: {error}; `cargo xtask install` installs the tools"))?;
        let errors = String::from_utf8_lossy(&output.stderr);
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(format!("{command:?}: {}\n{errors}", output.status).into())
        }
    };
    let setting = |key| common::settings(source, key).flatten().collect::<Vec<_>>();
    let (path, target) = (path.to_str().unwrap(), &*format!("--target={triple}"));
    let clang = [target, "-Wall", "-Wextra", "-Werror", "-fno-vectorize", "-fno-slp-vectorize", "-c", path];
    let others: &[&str] = if source.contains("OTHER_UNIT") { &["other.o"] } else { &[] };
    for other in others {
        run("clang-22", &[&clang, &setting("clang"), &["-O1", "-DOTHER_UNIT", "-o", other]])?;
    }
    let mut variants: Vec<_> = common::settings(source, "flags").collect();
    variants.resize(variants.len().max(1), Vec::new());
    for (level, linkers) in [("-O0", ["bfd", "lld"]), ("-O2", ["lld", "bfd"])] {
        let input = if path.ends_with(".ll") { path } else { "input.bc" };
        if input != path {
            run("clang-22", &[&clang, &[level, "-emit-llvm", "-o", input], &setting("clang")])?;
        }
        for flags in &variants {
            for output in ["direct.o", "text.s"] {
                run(
                    env!("CARGO_BIN_EXE_tdc"),
                    &[&[level, "-mtriple", triple, "--verify", input, "-o", output], flags],
                )?;
            }
            run("llvm-mc-22", &[&["-triple", triple, abi, "-filetype=obj", "text.s", "-o", "text.o"]])?;
            let [direct, text] =
                ["direct.o", "text.o"].map(|object| run("llvm-objcopy-22", &[&["-Obinary", "-j.text", object, "-"]]));
            assert!(direct? == text?, "the assembly text gives other code than the object at {level}");
            let driver = if path.ends_with(".cpp") { "clang++-22" } else { "clang-22" };
            let kind = if flags.contains(&"-relocation-model=static") { "-static" } else { "-pie" };
            for (object, linker) in ["direct.o", "text.o"].into_iter().zip(linkers) {
                let options = [target, kind, &format!("-fuse-ld={linker}"), "-Wl,--fatal-warnings,--gc-sections"];
                run(driver, &[&options, &[object, "-o", "program"], others])?;
                let (emulator, libraries) = (format!("qemu-{architecture}"), format!("/usr/{triple}"));
                let emulated = [&[&*emulator][..], &setting("qemu"), &["-L", &libraries]].concat();
                run("env", &[if architecture == std::env::consts::ARCH { &[] } else { &emulated }, &["./program"]])
                    .map_err(|error| format!("{level} {flags:?} {object}: {}", error.message().unwrap_or_default()))?;
            }
        }
    }
    Ok(())
}
