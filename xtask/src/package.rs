//! Installs tdc outside the checkout, from its packages and from its git URL, and has each command do its main job.

use crate::shell::{Job, cargo, command, files_in, run, run_visibly, stem, workspace};
use anyhow::{Result, ensure};
use std::fs;

const JOBS: &str = r#"
tdc --version; tdgen --version; tdc-cc --version
echo 'int main(void) { return 0; }' > main.c
tdc-cc -O2 main.c -o program; ./program
tdc-cc -c -emit-llvm main.c; tdc run main.bc; tdc main.bc -o main.o
tdgen new "$1/mine"; tdgen check "$1/mine"
cargo new "$1/user"; cd "$1/user"; echo "tdc = { $2 }" >> Cargo.toml
echo 'fn main() { tdc::Compiler::default().compile(b"define void @f() { ret void }").unwrap(); }' > src/main.rs
cargo run
"#;

pub fn run_all() -> Result<()> {
    let mut job = Job::new()?;
    let flags = "package --workspace --no-verify --allow-dirty --target-dir";
    run_visibly(cargo().args(flags.split(' ')).arg(job.path("made")))?;
    // The unpacked packages stand in for the registry's.
    let mut patches = "[patch.crates-io]\n".to_owned();
    for package in files_in(&job.path("made/package"), "crate")? {
        job.run(&mut command!("tar", "-xf", &package))?;
        let folder = stem(&package);
        patches += &format!("{} = {{ path = '{folder}' }}\n", folder.rsplit_once('-').unwrap_or_default().0);
    }
    fs::create_dir(job.path(".cargo"))?;
    fs::write(job.path(".cargo/config.toml"), patches)?;

    let (version, url) = (env!("CARGO_PKG_VERSION"), format!("file://{}", workspace().display()));
    for (root, dependency) in [("packages", format!("version = '{version}'")), ("git", format!("git = '{url}'"))] {
        for name in ["tdc", "tdgen"] {
            let mut install = command!(env!("CARGO"), "install", "--debug", "--root", root);
            match root {
                "git" => install.args(["--git", &url, name]),
                _ => install.arg("--path").arg(format!("{name}-{version}")),
            };
            run_visibly(install.env("CARGO_TARGET_DIR", job.path("target")).current_dir(job.path("")))?;
        }
        let path = format!("{}:{}", job.path(root).join("bin").display(), std::env::var("PATH")?);
        let mut jobs = command!("sh", "-ec", JOBS, "jobs", root, dependency);
        let printed =
            run(jobs.env("PATH", path).env("CARGO_TARGET_DIR", job.path("target")).current_dir(job.path("")))?;
        ensure!(printed.contains(&format!("tdc {version}")), "another tdc ran:\n{printed}");
        println!("Installed from {root}, the commands and the library work.");
    }
    Ok(())
}
