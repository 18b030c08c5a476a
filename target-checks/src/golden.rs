//! Each `tests/golden/NAME.ll` compiles to the `NAME.s` beside it. `RENEW=1` writes those instead.

use crate::Subject;
use backend_core::Options;
use backend_core::pipeline::{self, Product, Request, Source};
use backend_core::target::Target;
use libtest_mimic::Trial;
use std::fs;
use std::path::Path;

pub fn trials(subject: &Subject) -> Vec<Trial> {
    let (target, entries) = (subject.target, fs::read_dir(subject.folder.join("tests/golden")));
    let mut paths: Vec<_> = entries.into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "ll"));
    paths.sort();
    let trial = |path: std::path::PathBuf| {
        let name = format!("golden/{}", path.file_stem().unwrap_or_default().display());
        Trial::test(name, move || {
            let text = compile(target, &fs::read(&path)?, true, Product::Assembly)?;
            Ok(compare(&path.with_extension("s"), &String::from_utf8_lossy(&text))?)
        })
    };
    paths.into_iter().map(trial).collect()
}

/// Compiles LLVM IR.
pub fn compile(target: &Target, input: &[u8], optimize: bool, product: Product) -> backend_core::Result<Vec<u8>> {
    let (options, request) =
        (Options { optimize, verify: true, ..Options::default() }, Request { product, ..Request::default() });
    llvm_reader::with_module(input, &|_| target.data_layout, |module, bodies| {
        Ok(pipeline::compile(target, module, Source::Ir(bodies), &options, &request)?.file.to_bytes())
    })
}

/// The file at `path` must hold `text`.
pub fn compare(path: &Path, text: &str) -> Result<(), String> {
    if std::env::var_os("RENEW").is_some() {
        return fs::write(path, text).map_err(|error| format!("cannot write {}: {error}", path.display()));
    }
    let kept = fs::read_to_string(path).unwrap_or_default();
    if kept.lines().eq(text.lines()) {
        return Ok(());
    }
    let same = kept.lines().zip(text.lines()).take_while(|(old, new)| old == new).count();
    let line = |text: &str| text.lines().nth(same).unwrap_or("(nothing)").to_owned();
    let (path, old, new) = (path.display(), line(&kept), line(text));
    Err(format!("{path}:{} is stale; `RENEW=1 cargo test` renews it\n- {old}\n+ {new}", same + 1))
}
