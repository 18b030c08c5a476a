//! Generates RISC-V from a copy of its description with the faults of `faults.rs` in it.

use std::{env, fs, io, path::PathBuf};

include!("faults.rs");

fn main() -> io::Result<()> {
    const ORIGINAL: &str = "../../target-riscv64/description";
    println!("cargo::rerun-if-changed={ORIGINAL}");
    let copy = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("description");
    if copy.exists() {
        fs::remove_dir_all(&copy)?;
    }
    fs::create_dir(&copy)?;
    for entry in fs::read_dir(ORIGINAL)? {
        let entry = entry?;
        let text = FAULTS
            .iter()
            .fold(fs::read_to_string(entry.path())?, |text, (right, wrong)| text.replacen(right, wrong, 1));
        fs::write(copy.join(entry.file_name()), text)?;
    }
    let rust = tdgen::source::Sources::read_folder(&copy).and_then(|sources| tdgen::generate(&sources));
    fs::write(copy.with_file_name("target.rs"), rust.map_err(io::Error::other)?)
}
