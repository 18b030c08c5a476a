//! Each `.ll` file under `read/` and `refuse/` is a test, beside what it must give. `RENEW=1` rewrites that.

use backend_core::ir::{self, Function, SymbolKind};
use libtest_mimic::{Arguments, Failed, Trial};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn printed(bytes: &[u8]) -> backend_core::Result<String> {
    let (module, bodies) = llvm_reader::read(bytes)?;
    let (mut text, mut reader, mut function) = (ir::print_module(&module), bodies.reader(), Function::default());
    for (id, symbol) in module.symbols.entries() {
        if symbol.is_defined && matches!(symbol.kind, SymbolKind::Function(_)) {
            reader.read(id, &mut function)?;
            let verdict = ir::verify(&function);
            assert!(verdict.is_ok(), "{verdict:?}\n{}", ir::print_function(&module, &function));
            text += &format!("\n{}", ir::print_function(&module, &function));
        }
    }
    Ok(text)
}

fn assembled(path: &Path) -> Result<Vec<u8>, Failed> {
    let output = Command::new("llvm-as-22")
        .arg(path)
        .args(["-o", "-"])
        .output()
        .map_err(|error| format!("llvm-as-22: {error}"))?;
    if output.status.success() { Ok(output.stdout) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

fn same(what: &str, expected: &str, found: &str) -> Result<(), Failed> {
    let mut pairs = (1..).zip(expected.split('\n').chain(["the end"]).zip(found.split('\n').chain(["the end"])));
    match pairs.find(|(_, (expected, found))| expected != found) {
        Some((line, (expected, found))) => {
            Err(format!("on line {line}, {what} gives\n{found}\ninstead of\n{expected}").into())
        }
        None => Ok(()),
    }
}

fn matches_file(path: PathBuf, found: &str) -> Result<(), Failed> {
    if env::var_os("RENEW").is_some() {
        fs::write(&path, found)?;
    }
    same("the text", &fs::read_to_string(path)?, found)
}

/// Text and bitcode give the same IR, however they are dressed.
fn read(path: &Path) -> Result<(), Failed> {
    let (text, bitcode) = (fs::read_to_string(path)?, assembled(path)?);
    let expected = printed(text.as_bytes())?;
    matches_file(path.with_extension("ir"), &expected)?;
    same("the bitcode", &expected, &printed(&bitcode)?)?;
    let header = [0x0b17_c0de, 0, 20, bitcode.len() as u32, 0].map(u32::to_le_bytes);
    same("wrapped bitcode", &expected, &printed(&[header.as_flattened(), &bitcode, b"padding"].concat())?)?;
    let foreign = format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n").replace("  ", "\t"));
    same("text with a byte-order mark, CRLF and tabs", &expected, &printed(foreign.as_bytes())?)
}

fn refuse(path: &Path) -> Result<(), Failed> {
    let error = printed(&fs::read(path)?).err().ok_or("it was accepted")?;
    matches_file(path.with_extension("error"), &format!("{error}\n"))?;
    match assembled(path) {
        // `llvm-as` makes them opaque.
        Ok(_) if error.message().contains("typed pointers") => Ok(()),
        Ok(bitcode) => {
            same("the bitcode", error.message(), printed(&bitcode).err().ok_or("its bitcode was accepted")?.message())
        }
        Err(invalid) if error.message().starts_with("cannot compile") => Err(invalid),
        Err(_) => Ok(()),
    }
}

/// Damaged input is refused, or read as well-typed IR; it never panics. `MUTATIONS` says how many to try.
fn mutate(path: &Path) -> Result<(), Failed> {
    let mutations = env::var("MUTATIONS").map_or(Ok(1500), |count| count.parse())?;
    let mut random = fastrand::Rng::with_seed(1);
    let (text, bitcode) = (fs::read(path)?, assembled(path)?);
    let words: Vec<_> = text.split_inclusive(|byte| b" ,\n()".contains(byte)).collect();
    let mut refused = 0;
    for _ in 0..mutations {
        let (mut swapped, mut flipped) = (words.clone(), bitcode.clone());
        for _ in 0..random.usize(1..3) {
            swapped[random.usize(..words.len())] = words[random.usize(..words.len())];
            flipped[random.usize(..bitcode.len())] ^= 1 << random.u8(..8);
        }
        let mut overwritten = text.clone();
        overwritten[random.usize(..text.len())] = random.u8(..);
        let cut = [&text, &bitcode].map(|whole| &whole[..random.usize(..whole.len())]);
        for damaged in [&swapped.concat(), &flipped, &overwritten, cut[0], cut[1]] {
            refused += usize::from(printed(damaged).is_err());
        }
    }
    if refused > mutations { Ok(()) } else { Err("most damage went unnoticed".into()) }
}

fn hostile() -> Result<(), Failed> {
    let deep = |open: &str| open.repeat(100_000);
    let chain: String = (0..100_000).map(|index| format!("%t{index} = type {{ %t{} }}\n", index + 1)).collect();
    let inputs = [
        (format!("@g = external global {}", deep("[1 x ")), "nests more than"),
        (format!("@g = global i64 {}", deep("add (i64 ")), "nests more than"),
        (chain, "nests more than"),
        ("@g = global { [4000000000 x i8], i8 } { [4000000000 x i8] undef, i8 1 }".into(), "first 2 GiB"),
        ("define i8 @f() {\n%4000000000 = add i8 1, 1\nret i8 %4000000001\n}".into(), "never defined"),
        ("\x7fELF\x02\x01\x01".into(), "an ELF file"),
    ];
    for (input, expected) in inputs {
        let error = printed(input.as_bytes()).err().ok_or("it was accepted")?;
        assert!(error.message().contains(expected), "{error}");
    }
    Ok(())
}

fn main() -> std::io::Result<()> {
    type Check = fn(&Path) -> Result<(), Failed>;
    let mut trials = vec![Trial::test("hostile", hostile)];
    for (name, folder, check) in
        [("read", "read", read as Check), ("mutate", "read", mutate), ("refuse", "refuse", refuse)]
    {
        for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(folder))? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "ll") {
                let stem = path.file_stem().unwrap_or_default().display().to_string();
                trials.push(Trial::test(format!("{name}::{stem}"), move || check(&path)));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}
