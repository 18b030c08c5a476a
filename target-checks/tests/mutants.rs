//! No description makes tdgen panic, and none that it accepts makes rustc fail. `SEED` chooses other mutants.

use fastrand::Rng;
use std::path::{Path, PathBuf};
use std::process::Command;
use tdgen::source::Sources;

const TOY: &str = include_str!("../../tdgen/tests/toy.toml");
const MUTANTS: usize = 3000;
/// Of those that are accepted and give other Rust than any before.
const MOST_COMPILED: usize = 100;
const ODD_WORDS: &[&str] = &[
    "0",
    "-1",
    "64",
    "65",
    "256",
    "9223372036854775807",
    "self",
    "type",
    "_",
    "é",
    "v",
    "cx",
    "it",
    "out",
    "i64",
    "f32x4",
    "true",
    "",
];

/// Runs of letters and digits, and single other characters.
fn tokens(text: &str) -> Vec<&str> {
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    text.as_bytes().chunk_by(|a, b| is_letter(a) && is_letter(b)).map(|token| str::from_utf8(token).unwrap()).collect()
}

fn mutant(random: &mut Rng) -> String {
    let mut tokens = tokens(TOY);
    let words = Vec::from_iter((0..tokens.len()).filter(|&at| tokens[at].starts_with(char::is_alphanumeric)));
    let [at, other] = [(); 2].map(|()| words[random.usize(..words.len())]);
    let (old, new) =
        (tokens[at], if random.bool() { tokens[other] } else { ODD_WORDS[random.usize(..ODD_WORDS.len())] });
    match random.u8(..6) {
        0 => tokens.iter_mut().filter(|token| **token == old).for_each(|token| *token = new),
        1 => drop(tokens.drain(at..(at + random.usize(1..6)).min(tokens.len()))),
        2 => drop(tokens.splice(at..at, Vec::from_iter(tokens[at..].iter().copied().take(random.usize(2..6))))),
        _ => tokens[at] = new,
    }
    tokens.concat()
}

/// The folders of all that cargo has built beside this test: `build/PACKAGE/HASH/out`.
fn built_folders() -> Vec<PathBuf> {
    let test = std::env::current_exe().unwrap();
    let builds = entries(test.ancestors().nth(4).unwrap()).flat_map(|package| entries(&package));
    builds.map(|build| build.join("out")).collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path())
}

/// The newest full build of `backend-core`. Clippy leaves only metadata.
fn core_library() -> PathBuf {
    let is_it = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("libbackend_core-") && name.ends_with(".rlib")
    };
    let libraries = built_folders().into_iter().flat_map(|folder| entries(&folder)).filter(is_it);
    libraries.max_by_key(|path| path.metadata().unwrap().modified().unwrap()).unwrap().with_extension("rmeta")
}

#[test]
fn mutants_are_refused_or_compile() {
    let mut random = Rng::with_seed(std::env::var("SEED").map_or(0, |seed| seed.parse().unwrap()));
    let (mut accepted, mut panics) = (Vec::<(String, String)>::new(), Vec::new());
    for text in (0..MUTANTS).map(|_| mutant(&mut random)) {
        let change = Vec::from_iter(text.lines().filter(|line| !TOY.lines().any(|own| own == *line))).join(" ... ");
        let sources = Sources::new([("toy.toml".to_owned(), text)]);
        let wants_rust = accepted.len() < MOST_COMPILED;
        let generate = || {
            tdgen::manual(&sources)
                .ok()
                .filter(|manual| manual.site() != manual.markdown() && wants_rust)
                .map(|_| tdgen::generate(&sources).unwrap())
        };
        match std::panic::catch_unwind(generate) {
            Ok(Some(rust)) if accepted.iter().all(|(_, known)| *known != rust) => accepted.push((change, rust)),
            Ok(_) => {}
            Err(_) => panics.push(change),
        }
    }
    let (folder, library) = (tempfile::tempdir().unwrap(), core_library());
    let module = |(index, (_, rust)): (usize, &(String, String))| {
        std::fs::write(folder.path().join(format!("mutant{index}.rs")), rust).unwrap();
        format!("pub mod mutant{index};")
    };
    std::fs::write(folder.path().join("lib.rs"), String::from_iter(accepted.iter().enumerate().map(module))).unwrap();
    let mut rustc = Command::new("rustc");
    rustc.args([
        "--edition=2024",
        "--crate-type=lib",
        "--emit=metadata",
        "--error-format=short",
        "-Dwarnings",
        "lib.rs",
    ]);
    rustc.arg("--extern").arg(format!("backend_core={}", library.display()));
    rustc.args(built_folders().iter().map(|folder| format!("-Ldependency={}", folder.display())));
    let output = rustc.current_dir(&folder).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    let culprits = accepted.iter().enumerate().filter(|(index, _)| errors.contains(&format!("mutant{index}.rs")));
    let culprits = Vec::from_iter(culprits.map(|(index, (change, _))| format!("mutant{index}: {change}")));
    assert!(panics.is_empty() && output.status.success(), "{}\n{}\n{errors}", panics.join("\n"), culprits.join("\n"));
    assert_eq!(accepted.len(), MOST_COMPILED);
}
