//! Runs outside tools, and remembers the commands so that a failure can be repeated by hand.

use anyhow::{Context, Result, bail};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A `Command` from a program and arguments of mixed types.
macro_rules! command {
    ($program:expr $(, $argument:expr)* $(,)?) => {{
        let mut command = std::process::Command::new($program);
        command.stdin(std::process::Stdio::null())$(.arg($argument))*;
        command
    }};
}
pub(crate) use command;

/// How much of a failing tool's complaint is worth showing.
const ERROR_LINES: usize = 12;

/// The command as a shell would take it.
pub fn quote(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args()).map(|word| word.to_string_lossy());
    words.map(|word| shlex::try_quote(&word).map_or(word.to_string(), String::from)).collect::<Vec<_>>().join(" ")
}

/// Runs a command, and gives its standard output. The error names the command.
pub fn run(command: &mut Command) -> Result<String> {
    capture(command).with_context(|| quote(command))
}

/// Runs a command whose output the user should see.
pub fn run_visibly(command: &mut Command) -> Result<()> {
    run(command.stdout(Stdio::inherit()).stderr(Stdio::inherit())).map(drop)
}

/// An error's first line is the tool's own, so that failures can be grouped by it.
fn capture(command: &mut Command) -> Result<String> {
    let output = command.output().context("cannot start the command; `cargo xtask install` installs the tools")?;
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success() {
        return Ok(printed);
    }
    if command.get_program() == "timeout" && output.status.code() == Some(124) {
        bail!("timed out");
    }
    let (status, errors) = (output.status.to_string(), String::from_utf8_lossy(&output.stderr));
    let mut lines: Vec<_> = errors.lines().filter(|line| !line.is_empty()).take(ERROR_LINES).collect();
    lines.push(&status);
    lines.extend(printed.lines().next_back());
    bail!("{}", lines.join("\n"))
}

/// A scratch directory, and the commands that were run to fill it.
pub struct Job {
    directory: tempfile::TempDir,
    commands: Vec<String>,
}

impl Job {
    pub fn new() -> Result<Self> {
        Ok(Self { directory: tempfile::Builder::new().prefix("tdc-").tempdir()?, commands: Vec::new() })
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn run(&mut self, command: &mut Command) -> Result<String> {
        self.commands.push(quote(command));
        capture(command.current_dir(&self.directory))
    }

    /// Keeps the directory, and gives the commands one to a line.
    pub fn keep(self) -> String {
        let _ = self.directory.keep();
        self.commands.iter().map(|command| format!("    {command}\n")).collect()
    }
}

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the workspace")
}

pub fn cargo() -> Command {
    let mut cargo = command!(env!("CARGO"));
    cargo.current_dir(workspace());
    cargo
}

/// Builds a package of the workspace, and gives the path of one of its products.
pub fn build(package: &str, profile: &str, product: &str) -> Result<PathBuf> {
    Ok(build_with(&["--package", package], profile)?.join(product))
}

/// The same for the crate in `folder`, which is outside the workspace.
pub fn build_in(folder: &str, product: &str, profile: &str) -> Result<PathBuf> {
    Ok(build_with(&["--manifest-path", &format!("{folder}/Cargo.toml")], profile)?.join(product))
}

pub fn target_directory() -> PathBuf {
    workspace().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

fn build_with(which: &[&str], profile: &str) -> Result<PathBuf> {
    let directory = target_directory();
    run_visibly(cargo().arg("build").args(which).args(["--profile", profile, "--target-dir"]).arg(&directory))?;
    Ok(directory.join(if profile == "dev" { "debug" } else { profile }))
}

/// The files of a directory that have an extension, sorted.
pub fn files_in(directory: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let entries = directory.read_dir().with_context(|| format!("cannot list {}", directory.display()))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|found| found == extension));
    files.sort();
    Ok(files)
}

pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
