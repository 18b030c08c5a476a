//! Follows `docs/tutorial.md` in a folder outside the checkout.
//!
//! Its `sh` blocks are one script. A `text` block is part of what the block before it prints, and a `toml` block is part
//! of the example's description.

use crate::shell::{self, command, workspace};
use anyhow::{Context, Result, ensure};
use std::path::Path;
use std::{env, fs};

/// Printed between the outputs of two blocks.
const DIVIDER: &str = "=== next step";

pub fn run(tdgen: &Path) -> Result<()> {
    let page = fs::read_to_string(workspace().join("docs/tutorial.md"))?;
    let files = shell::files_in(&workspace().join("examples/arm32/description"), "toml")?;
    let example = files.iter().map(fs::read_to_string).collect::<Result<String, _>>()?;
    let (mut steps, mut expected) = (Vec::new(), Vec::new());
    for (language, text) in page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        match language {
            "sh" => steps.push(text),
            "toml" => ensure!(example.contains(text), "the example's description no longer has:\n{text}"),
            _ => expected.extend(text.lines().map(|line| (steps.len() - 1, line))),
        }
    }
    let (products, path) = (tdgen.parent().context("tdgen is in a folder")?, env::var_os("PATH").unwrap_or_default());
    let (folder, script) = (tempfile::tempdir()?, format!("exec 2>&1\n{}", steps.join(&format!("echo {DIVIDER}\n"))));
    let mut shell = command!("sh", "-ec", script);
    shell
        .current_dir(&folder)
        .env("TDC", workspace())
        .env("PATH", env::join_paths([products.to_owned()].into_iter().chain(env::split_paths(&path)))?);
    // What the workspace has built need not be built again.
    let output = shell.env("CARGO_TARGET_DIR", products.join("..")).output()?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let parts = Vec::from_iter(printed.split(DIVIDER));
    ensure!(output.status.success(), "this step failed:\n{}{}", steps[parts.len() - 1], parts[parts.len() - 1]);
    for (step, line) in expected {
        ensure!(parts[step].contains(line), "this step does not print `{line}`:\n{}{}", steps[step], parts[step]);
    }
    println!("The tutorial's {} steps work.", steps.len());
    Ok(())
}
