//! Cargo cannot name a command `tdc-c++`, so this links that name to `tdc-cc`, in the folder where Cargo puts commands.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(all(feature = "cc", unix))]
    if let Some(commands) = std::path::Path::new(&std::env::var_os("OUT_DIR").unwrap_or_default()).ancestors().nth(3) {
        // It fails if the link is there already.
        let _ = std::os::unix::fs::symlink("tdc-cc", commands.join("tdc-c++"));
    }
}
