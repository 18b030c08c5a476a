use std::{env, fs, io, path::PathBuf};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("operations.rs"), tdgen::ir::operations_rust())?;
    fs::write(out.join("shared_rules.rs"), tdgen::shared_rules_rust())
}
