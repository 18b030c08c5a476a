//! OpenCL source to IR, and IR to a code object.

use crate::cache;
use crate::shell::{command, run};
use amdgpu_simulator::CodeObject;
use anyhow::Result;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The files of a Debian package that is not installed, as its dependencies are large and of no use here.
pub fn unpacked(package: &str) -> Result<PathBuf> {
    cache::entry(package, (), |out| {
        let folder = tempfile::tempdir()?;
        run(command!("apt-get", "download", package).current_dir(&folder))?;
        let archive = crate::shell::files_in(folder.path(), "deb")?;
        run(command!("dpkg", "-x").args(archive).arg(out)).map(drop)
    })
}

/// Debian's device libraries are too old for LLVM 22.
fn device_libraries() -> Result<PathBuf> {
    const PACKAGE: &str = "rocm-device-libs=6.4.3";
    cache::entry("rocm-device-libs", PACKAGE, |out| {
        let prefix = out.with_extension("prefix");
        run(&mut command!("micromamba", "create", "-yq", "--no-deps", "-c", "conda-forge", "-p", &prefix, PACKAGE))?;
        Ok(fs::rename(prefix.join("lib/amdgcn/bitcode"), out)?)
    })
}

/// The optimized IR of `source`, with only these kernels and what they call.
pub fn bitcode(processor: &str, name: &str, source: &Path, flags: &[String], kernels: &[&str]) -> Result<PathBuf> {
    let libraries = device_libraries()?;
    cache::entry(format!("{processor}/{name}.bc"), (source, flags, kernels), |out| {
        let all = out.with_extension("all.bc");
        let mut clang = command!("clang-22", "-x", "cl", "-cl-std=CL1.2", "--target=amdgcn-amd-amdhsa", "-O2", "-w");
        clang.args([format!("-mcpu={processor}"), format!("--rocm-device-lib-path={}", libraries.display())]);
        clang.args(["-Wno-error=incompatible-pointer-types", "-emit-llvm", "-c"]).args(flags);
        run(clang.arg(source).arg("-o").arg(&all))?;
        let public = format!("-internalize-public-api-list={}", kernels.join(","));
        run(&mut command!("opt-22", "-passes=internalize,globaldce", public, all, "-o", out)).map(drop)
    })
}

/// What `llc-22 -O2` and the linker make of `bitcode`.
pub fn reference(processor: &str, bitcode: &Path) -> Result<PathBuf> {
    cache::derived(bitcode, "hsaco", |out| {
        let object = out.with_extension("o");
        run(&mut llc(processor, bitcode, &object))?;
        link(&[&object], out)
    })
}

pub fn llc(processor: &str, input: &Path, object: &Path) -> Command {
    command!("llc-22", format!("-mcpu={processor}"), "-O2", "-disable-verify", "-filetype=obj", input, "-o", object)
}

pub fn link(objects: &[&Path], out: &Path) -> Result<()> {
    run(command!("ld.lld-22", "-shared", "-o", out).args(objects)).map(drop)
}

pub fn load(path: &Path) -> Result<CodeObject> {
    CodeObject::read(&fs::read(path)?)
}
