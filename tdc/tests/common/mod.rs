//! Tests that are files, found by their folder.

use libtest_mimic::{Failed, Trial};
use std::path::{Path, PathBuf};

/// A trial for each file under `tests/FOLDER` that has one of the `extensions`, named by its path.
pub fn trials(folder: &str, extensions: &[&str], test: fn(&Path, &str) -> Result<(), Failed>) -> Vec<Trial> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(folder);
    let (mut pending, mut files) = (vec![root.clone()], Vec::<PathBuf>::new());
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|own| extensions.iter().any(|&wanted| own == wanted)) {
            files.push(path);
        }
    }
    files.sort();
    let trial = |path: PathBuf| {
        let name = path.strip_prefix(&root).unwrap().with_extension("").display().to_string();
        Trial::test(name, move || test(&path, &std::fs::read_to_string(&path)?))
    };
    files.into_iter().map(trial).collect()
}

/// The words after each comment in `text` that starts with `key:`.
pub fn settings<'a>(text: &'a str, key: &str) -> impl Iterator<Item = Vec<&'a str>> {
    let comments = text.lines().filter_map(|line| line.strip_prefix("; ").or(line.strip_prefix("// ")));
    comments.filter_map(move |line| Some(line.strip_prefix(key)?.strip_prefix(':')?.split_whitespace().collect()))
}
