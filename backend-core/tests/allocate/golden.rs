//! Each `golden/NAME.mir` is allocated for the small target and compared with `golden/NAME.snap`.
//!
//! A file named after a behaviour, up to any `-`, must count it, and must come out differently with it switched off.
//! A comment line may give `-O0` or `--max-regs N`.

use crate::toy;
use backend_core::allocate::Allocator;
use backend_core::ir::Module;
use backend_core::machine::{parse, print, verify};
use backend_core::stats::{Counter, Stats};
use backend_core::{Context, Options, Result};
use std::path::{Path, PathBuf};

pub fn inputs() -> Vec<PathBuf> {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/allocate/golden")).unwrap();
    let mut paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "mir"));
    paths.sort();
    paths
}

fn allocate(text: &str, options: &Options) -> Result<(String, Stats)> {
    let (target, mut module) = (toy::small(), Module::default());
    let functions = parse(text, &target, &mut module)?;
    let (mut cx, mut out) = (Context::new(&target, &module, options), String::new());
    for mut function in functions {
        Allocator::default().run(&mut cx, &mut function)?;
        verify(&function, &target, &module)?;
        out += &print(&function, &target, &module);
    }
    Ok((out, cx.stats))
}

pub fn run(path: &Path, name: &str) {
    let text = std::fs::read_to_string(path).unwrap();
    let max_registers = text.lines().find_map(|line| line.strip_prefix("; --max-regs ")?.parse().ok());
    let mut options =
        Options { verify: true, optimize: !text.contains("; -O0\n"), max_registers, ..Options::default() };
    let result = allocate(&text, &options);
    let out = result.as_ref().map_or_else(|error| format!("error: {error}"), |(out, _)| out.clone());
    insta::with_settings!({ snapshot_path => "golden", prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, out);
    });
    if let Some(&behaviour) = Counter::ALL.iter().find(|counter| Some(counter.name()) == name.split('-').next()) {
        assert_ne!(result.unwrap().1.get(behaviour), 0, "it is not counted");
        options.disabled.insert(behaviour);
        assert_ne!(allocate(&text, &options).unwrap().0, out, "switching it off changes nothing");
    }
}
