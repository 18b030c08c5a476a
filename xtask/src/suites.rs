//! The suites that come from packages: Csmith, GCC's torture tests, llvm-stress and LLVM's own tests.

use crate::cache;
use crate::check::Suite;
use crate::module::{Ir, Module};
use crate::shell::{Job, command, files_in, run, stem};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// What the longer tasks need.
pub const PACKAGES: &[&str] = &["gcc-12-source", "xz-utils", "googletest", "dpkg-dev", "time"];

#[derive(clap::Args)]
pub struct Seeds {
    /// How many seeds to try
    #[arg(long, default_value = "50")]
    count: u64,
    /// The first seed
    #[arg(long, default_value = "1")]
    seed: u64,
}

impl Seeds {
    pub fn all(&self) -> Vec<u64> {
        (self.seed..self.seed + self.count).collect()
    }
}

fn strings(flags: &[&str]) -> Vec<String> {
    flags.iter().map(|&flag| flag.to_owned()).collect()
}

pub fn csmith(suite: &Suite, seeds: &Seeds) -> Result<()> {
    /// A Csmith program either ends at once or runs for very long.
    const SECONDS: u32 = 2;
    suite.run(&suite.with_each_ir(seeds.all()), |&(seed, ir)| {
        let name = format!("csmith/{seed}");
        let source = cache::entry(format!("{name}.c"), (), |out| {
            // In a job's directory, because Csmith leaves a file where it runs.
            Ok(fs::write(out, Job::new()?.run(&mut command!("csmith", "--seed", seed.to_string()))?)?)
        })?;
        let sources = [(source, strings(&["-w", "-I/usr/include/csmith", "-Wno-error=incompatible-pointer-types"]))];
        suite.check_if_llc_passes(Ok(Module::from_sources(suite.target, &name, ir, &sources, "")?), SECONDS)
    })
}

const TORTURE_FLAGS: &[&str] = &[
    "-std=gnu89",
    "-w",
    "-Wno-error=incompatible-pointer-types",
    "-Wno-int-conversion",
    "-Wno-implicit-int",
    "-Wno-implicit-function-declaration",
    "-Wno-return-mismatch",
    "-Wno-incompatible-function-pointer-types",
];

/// The flags that change what a test means, and that clang knows; a test asks for them in a `dg-` comment.
const REQUESTED_FLAGS: &[&str] =
    &["-fwrapv", "-fno-strict-overflow", "-fno-strict-aliasing", "-fgnu89-inline", "-std=c99", "-std=gnu99"];

pub fn torture(suite: &Suite, names: &[String], sample: Option<usize>) -> Result<()> {
    const SECONDS: u32 = 10;
    let mut tests = torture_tests()?;
    for name in names {
        ensure!(tests.iter().any(|(known, _)| known == name), "there is no torture test {name}");
    }
    tests.retain(|(name, _)| names.is_empty() || names.contains(name));
    let count = sample.unwrap_or(tests.len()).min(tests.len());
    let chosen = (0..count).map(|index| &tests[index * tests.len() / count]);
    // Optimized, its `main` is `unreachable`. llc's code passes only by running on into the next function.
    let mut cases = suite.with_each_ir(chosen);
    cases.retain(|((name, _), ir)| name != "921202-1" || matches!(ir, Ir::O0));
    suite.run(&cases, |&((name, source), ir)| {
        let text = String::from_utf8_lossy(&fs::read(source)?).into_owned();
        let is_requested = |flag: &&&str| text.lines().any(|line| line.contains("dg-") && line.contains(**flag));
        let flags: Vec<_> = TORTURE_FLAGS.iter().chain(REQUESTED_FLAGS.iter().filter(is_requested)).copied().collect();
        let sources = [(source.clone(), strings(&flags))];
        let module = Module::from_sources(suite.target, &format!("torture/{name}"), ir, &sources, "");
        suite.check_if_llc_passes(module.map(Module::self_checking), SECONDS)
    })
}

fn torture_tests() -> Result<Vec<(String, PathBuf)>> {
    const TARBALL: &str = "/usr/src/gcc-12/gcc-12.2.0-dfsg.tar.xz";
    // Some tests include files from gcc.dg.
    const FOLDERS: [&str; 2] = ["*/gcc/testsuite/gcc.c-torture/execute", "*/gcc/testsuite/gcc.dg"];
    let root = cache::entry("gcc-testsuite", (TARBALL, FOLDERS), |out| {
        fs::create_dir(out)?;
        run(command!("tar", "-xf", TARBALL, "-C", out, "--strip-components=3", "--wildcards").args(FOLDERS)).map(drop)
    })?;
    let mut tests = Vec::new();
    for (prefix, folder) in [("", "gcc.c-torture/execute"), ("ieee-", "gcc.c-torture/execute/ieee")] {
        let files = files_in(&root.join(folder), "c")?;
        tests.extend(files.into_iter().map(|file| (format!("{prefix}{}", stem(&file)), file)));
    }
    Ok(tests)
}

pub fn stress(suite: &Suite, seeds: &Seeds) -> Result<()> {
    const SIZE: &str = "-size=200";
    suite.run(&seeds.all(), |seed| {
        let bitcode = cache::entry(format!("{}/stress/{seed}.bc", suite.target.name), SIZE, |out| {
            let text = out.with_extension("ll");
            run(&mut command!("llvm-stress-22", SIZE, format!("-seed={seed}"), "-o", &text))?;
            // With no passes, opt only writes in the triple and its data layout.
            run(&mut command!("opt-22", format!("-mtriple={}", suite.target.triple()), text, "-o", out)).map(drop)
        })?;
        suite.check_object(&Module::new(suite.target, Ir::O0, bitcode), |_, _| Ok(()))
    })
}

/// Those of LLVM's target-independent tests that `llc-22` compiles must compile, but for a twentieth that may be refused.
pub fn generic(suite: &Suite) -> Result<()> {
    const PACKAGE: &str = "llvm-toolchain-22";
    let root = cache::entry("llvm-generic", PACKAGE, |out| {
        let job = Job::new()?;
        crate::ci::download_source(PACKAGE, &job.path(""))?;
        let is_upstream = |file: &PathBuf| stem(file).ends_with(".orig.tar");
        let tarball = files_in(&job.path(""), "xz")?.into_iter().find(is_upstream).context("no upstream tarball")?;
        fs::create_dir(out)?;
        let members = ["--strip-components=5", "--wildcards", "*/llvm/test/CodeGen/Generic"];
        run(command!("tar", "-xf", tarball, "-C", out).args(members)).map(drop)
    })?;
    let [tried, refused] = [0, 0].map(AtomicUsize::new);
    suite.run(&files_in(&root, "ll")?, |source| {
        let bitcode = cache::entry(format!("{}/generic/{}.bc", suite.target.name, stem(source)), (), |out| {
            run(&mut command!("opt-22", format!("-mtriple={}", suite.target.triple()), source, "-o", out)).map(drop)
        });
        let module = bitcode.map(|bitcode| Module::new(suite.target, Ir::O0, bitcode));
        match module.and_then(|module| module.llc_object(2).map(|_| module)) {
            Ok(module) => {
                tried.fetch_add(1, Relaxed);
                let Some(why) = suite.refusal(&module)? else { return suite.check_object(&module, |_, _| Ok(())) };
                refused.fetch_add(1, Relaxed);
                print!("{why}");
                Ok(())
            }
            Err(error) => suite.drop_if_refused(error),
        }
    })?;
    let [tried, refused] = [tried, refused].map(AtomicUsize::into_inner);
    println!("{refused} of {tried} files were refused");
    ensure!(20 * refused <= tried, "that is too many");
    Ok(())
}
