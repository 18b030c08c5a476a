//! Names the commands, and says how they are linked.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is = |key: &str, value: &str| std::env::var(format!("CARGO_CFG_TARGET_{key}")).is_ok_and(|own| own == value);
    // The targets' tables are full of addresses. To relocate them takes longer than to compile a small module.
    if is("OS", "linux")
        && is("ENV", "gnu")
        && !std::env::var("CARGO_CFG_TARGET_FEATURE").unwrap_or_default().contains("crt-static")
    {
        println!("cargo::rustc-link-arg-bin=tdc=-no-pie");
    }
    // Cargo cannot name a command `tdc-c++`, so that is a link to `tdc-cc`, in the folder where Cargo puts commands.
    #[cfg(all(feature = "cc", unix))]
    if let Some(commands) = std::path::Path::new(&std::env::var_os("OUT_DIR").unwrap_or_default()).ancestors().nth(4) {
        // It fails if the link is there already.
        let _ = std::os::unix::fs::symlink("tdc-cc", commands.join("tdc-c++"));
    }
}
