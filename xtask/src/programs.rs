//! Whole programs. Their C comes from the crates that ship it, and their drivers from `workloads/`.

use crate::cache;
use crate::check::Suite;
use crate::module::{Form, Ir, Module};
use crate::shell::{cargo, files_in, run, stem, workspace};
use crate::target::Target;
use anyhow::Result;
use clap::ValueEnum;
use rayon::prelude::*;
use std::fs;
use std::path::{Path, PathBuf};

/// The time that a workload may take when `llc-22` compiled it.
pub const SECONDS: u32 = 60;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Program {
    Sqlite,
    Lua,
    Zstd,
    Zlib,
    Bzip2,
    Lz4,
    Pcre2,
    Quickjs,
    /// C++: googletest's own tests
    Googletest,
    /// Rust, with its standard library
    Rust,
}

struct Recipe {
    package: &'static str,
    version: &'static str,
    /// The folder of the crate with the public header, and what to compile in that one: folders, or files less `.c`.
    root: &'static str,
    parts: &'static [&'static str],
    flags: &'static [&'static str],
    /// What keeps the program's own vector code out.
    scalar_flags: &'static [&'static str],
}

const RECIPES: [Recipe; 8] = [
    Recipe {
        package: "libsqlite3-sys",
        version: "0.41.0",
        root: "sqlite3",
        parts: &["."],
        flags: &["-DSQLITE_THREADSAFE=0", "-DSQLITE_OMIT_LOAD_EXTENSION"],
        scalar_flags: &[],
    },
    Recipe {
        package: "lua-src",
        version: "551.1.1",
        root: "lua-5.4.9",
        parts: &["."],
        // Lua seeds its hashes and pivots from the clock, and instruction counts would not repeat.
        flags: &["-Dluai_makeseed(L)=0", "-Dl_randomizePivot()=0"],
        scalar_flags: &[],
    },
    Recipe {
        package: "zstd-sys",
        version: "2.2.1",
        root: "zstd/lib",
        parts: &["common", "compress", "decompress"],
        flags: &["-DZSTD_DISABLE_ASM"],
        scalar_flags: &["-DZSTD_NO_INTRINSICS", "-DDYNAMIC_BMI2=0"],
    },
    Recipe {
        package: "libz-sys",
        version: "1.1.33",
        root: "src/zlib",
        parts: &["."],
        flags: &["-DHAVE_UNISTD_H"],
        scalar_flags: &[],
    },
    Recipe {
        package: "bzip2-sys",
        version: "0.1.13",
        root: "bzip2-1.0.8",
        parts: &["blocksort", "bzlib", "compress", "crctable", "decompress", "huffman", "randtable"],
        flags: &[],
        scalar_flags: &[],
    },
    Recipe {
        package: "lz4-sys",
        version: "1.11.1",
        root: "liblz4/lib",
        parts: &["lz4", "lz4frame", "lz4hc", "xxhash"],
        flags: &[],
        scalar_flags: &[],
    },
    Recipe {
        package: "pcre2-sys",
        version: "0.2.10",
        root: "upstream/include",
        parts: &["../src"],
        flags: &["-DPCRE2_CODE_UNIT_WIDTH=8", "-DHAVE_CONFIG_H", "-DHAVE_MEMMOVE", "-DSUPPORT_UNICODE"],
        scalar_flags: &[],
    },
    Recipe {
        package: "rquickjs-sys",
        version: "0.15.0",
        root: "quickjs",
        parts: &["dtoa", "libregexp", "libunicode", "quickjs"],
        flags: &["-D_GNU_SOURCE", "-DNDEBUG"],
        scalar_flags: &[],
    },
];

/// Sources that are for another platform, or that others include.
const LEFT_OUT: [&str; 4] = ["wasm32-wasi-vfs", "pcre2_jit_match", "pcre2_jit_misc", "pcre2_ucptables"];

impl Program {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// The programs named, or the four that tdc was tuned on if none is.
    pub fn or_all(named: &[Self]) -> Vec<Self> {
        if named.is_empty() { &Self::value_variants()[..4] } else { named }.to_vec()
    }

    pub fn module(self, target: &'static Target, ir: Ir) -> Result<Module> {
        let recipe = match self {
            Program::Googletest => return googletest(target, ir).map(Module::self_checking),
            Program::Rust => return crate::rust::module(target, ir),
            _ => &RECIPES[self as usize],
        };
        let root = crates()?.join(recipe.package).join(recipe.root);
        let scalar_flags = if ir.is_scalar() { recipe.scalar_flags } else { &[] };
        let flags = |more: &[&str]| {
            let flags = [recipe.flags, scalar_flags, more].concat().into_iter().map(String::from);
            flags.chain([format!("-I{}", root.display())]).collect::<Vec<_>>()
        };
        let workloads = workspace().join("xtask/workloads");
        let driver = workloads.join(self.name()).with_extension("c");
        let version = fs::read_to_string(&driver)? + &fs::read_to_string(workloads.join("common.h"))? + recipe.version;
        let mut sources = vec![(driver, flags(&["-std=gnu23", "-Wall", "-Wextra", "-Werror"]))];
        for part in recipe.parts.iter().map(|part| root.join(part)) {
            let files = if part.is_dir() { files_in(&part, "c")? } else { vec![part.with_extension("c")] };
            let files = files.into_iter().filter(|file| !LEFT_OUT.contains(&&*stem(file)));
            sources.extend(files.map(|file| (file, flags(&["-w"]))));
        }
        Module::from_sources(target, &self.name(), ir, &sources, &version)
    }
}

fn googletest(target: &'static Target, ir: Ir) -> Result<Module> {
    let root = Path::new("/usr/src/googletest/googletest");
    let flags = vec!["-w".to_owned(), format!("-I{}", root.display()), format!("-I{}/include", root.display())];
    let files = ["src/gtest-all.cc", "src/gtest_main.cc", "test/gtest_unittest.cc"];
    Module::from_sources(target, "googletest", ir, &files.map(|file| (root.join(file), flags.clone())), "")
}

/// The directory with the unpacked crates.
fn crates() -> Result<PathBuf> {
    let mut manifest = "[package]\nname = 'sources'\n[lib]\npath = 'none.rs'\n[workspace]\n[dependencies]\n".to_owned();
    for Recipe { package, version, .. } in RECIPES {
        manifest += &format!("{package} = {{ version = '={version}', default-features = false }}\n");
    }
    cache::entry("crates", &manifest, |out| {
        let manifest_path = out.with_file_name("Cargo.toml");
        fs::write(&manifest_path, &manifest)?;
        run(cargo().args(["vendor", "--respect-source-config", "--manifest-path"]).arg(manifest_path).arg(out))?;
        Ok(())
    })
}

pub fn check(suite: &Suite, named: &[Program]) -> Result<()> {
    let cases = suite.with_each_ir(Program::or_all(named));
    suite.run(&cases, |&(program, ir)| suite.check_program(&program.module(suite.target, ir)?, SECONDS))
}

/// Fills the cache, and prints where the modules are.
pub fn print_paths(target: &'static Target, named: &[Program], kinds: &[Ir]) -> Result<()> {
    for &ir in kinds {
        Program::or_all(named).into_par_iter().try_for_each(|program| {
            let module = program.module(target, ir)?;
            println!("{}\n{}", module.bitcode.display(), module.file(Form::Ll)?.display());
            anyhow::Ok(())
        })?;
    }
    Ok(())
}
