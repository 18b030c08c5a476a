//! SQLite, Lua, zstd and zlib: their C comes from the crates that ship it, their drivers from `workloads/`.

use crate::cache;
use crate::check::Suite;
use crate::module::{Form, Ir, Module};
use crate::shell::{cargo, files_in, run, workspace};
use crate::target::Target;
use anyhow::Result;
use clap::ValueEnum;
use rayon::prelude::*;
use std::fs;
use std::path::PathBuf;

/// The time that a workload may take when `llc-22` compiled it.
pub const SECONDS: u32 = 60;

#[derive(Clone, Copy, ValueEnum)]
pub enum Program {
    Sqlite,
    Lua,
    Zstd,
    Zlib,
}

struct Recipe {
    name: &'static str,
    package: &'static str,
    version: &'static str,
    /// The folder of the crate with the public header, and the folders in that one to compile.
    root: &'static str,
    folders: &'static [&'static str],
    flags: &'static [&'static str],
    /// What keeps the program's own vector code out.
    scalar_flags: &'static [&'static str],
}

const RECIPES: [Recipe; 4] = [
    Recipe {
        name: "sqlite",
        package: "libsqlite3-sys",
        version: "0.41.0",
        root: "sqlite3",
        folders: &["."],
        flags: &["-DSQLITE_THREADSAFE=0", "-DSQLITE_OMIT_LOAD_EXTENSION"],
        scalar_flags: &[],
    },
    Recipe {
        name: "lua",
        package: "lua-src",
        version: "551.1.1",
        root: "lua-5.4.9",
        folders: &["."],
        // Lua seeds its hashes and pivots from the clock, and instruction counts would not repeat.
        flags: &["-Dluai_makeseed(L)=0", "-Dl_randomizePivot()=0"],
        scalar_flags: &[],
    },
    Recipe {
        name: "zstd",
        package: "zstd-sys",
        version: "2.2.1",
        root: "zstd/lib",
        folders: &["common", "compress", "decompress"],
        flags: &["-DZSTD_DISABLE_ASM"],
        scalar_flags: &["-DZSTD_NO_INTRINSICS", "-DDYNAMIC_BMI2=0"],
    },
    Recipe {
        name: "zlib",
        package: "libz-sys",
        version: "1.1.33",
        root: "src/zlib",
        folders: &["."],
        flags: &["-DHAVE_UNISTD_H"],
        scalar_flags: &[],
    },
];

/// Shipped beside SQLite, for another platform.
const FOREIGN_SOURCE: &str = "wasm32-wasi-vfs.c";

impl Program {
    pub fn name(self) -> &'static str {
        RECIPES[self as usize].name
    }

    /// The programs named, or all of them if none is.
    pub fn or_all(named: &[Self]) -> Vec<Self> {
        if named.is_empty() { Self::value_variants() } else { named }.to_vec()
    }

    pub fn module(self, target: &'static Target, ir: Ir) -> Result<Module> {
        let recipe = &RECIPES[self as usize];
        let root = crates()?.join(recipe.package).join(recipe.root);
        let scalar_flags = if ir.is_scalar() { recipe.scalar_flags } else { &[] };
        let flags = |more: &[&str]| {
            let flags = [recipe.flags, scalar_flags, more].concat().into_iter().map(String::from);
            flags.chain([format!("-I{}", root.display())]).collect::<Vec<_>>()
        };
        let workloads = workspace().join("xtask/workloads");
        let driver = workloads.join(recipe.name).with_extension("c");
        let version = fs::read_to_string(&driver)? + &fs::read_to_string(workloads.join("common.h"))? + recipe.version;
        let mut sources = vec![(driver, flags(&["-std=gnu23", "-Wall", "-Wextra", "-Werror"]))];
        for folder in recipe.folders {
            let files = files_in(&root.join(folder), "c")?.into_iter().filter(|file| !file.ends_with(FOREIGN_SOURCE));
            sources.extend(files.map(|file| (file, flags(&["-w"]))));
        }
        Module::from_sources(target, recipe.name, ir, &sources, &version)
    }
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
