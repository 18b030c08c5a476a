//! The `tdc` command, for any list of targets. `docs/command.md` is its manual.
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     tdc::command::main(&[&target_aarch64::TARGET])
//! }
//! ```

mod flags;
#[cfg(all(feature = "jit", target_os = "linux"))]
mod run;
mod threads;

pub use flags::{Action, Invocation};
pub(crate) use threads::compile_in_turn;

use crate::{Counter, Output, Stage, Target, save};
use backend_core::object::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

const REFUSED: u8 = 1;
const WRONG_USAGE: u8 = 2;

/// Does what the process's arguments say, and returns its exit status.
pub fn main(targets: &[&Target]) -> ExitCode {
    std::sync::LazyLock::force(&threads::JOBSERVER);
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let result = match arguments.first().and_then(|first| first.to_str()) {
        #[cfg(all(feature = "jit", target_os = "linux"))]
        Some("run") => run::run(&arguments[1..]).map(drop),
        #[cfg(all(feature = "cc", unix))]
        Some(driver @ ("cc" | "c++")) => return crate::cc::main(targets, &arguments[1..], driver == "c++"),
        _ => match Action::parse(targets, arguments) {
            Ok(Action::Print(text)) => {
                write(&text.into_bytes().into(), Path::new("-")).map_err(|error| (REFUSED, error))
            }
            Ok(Action::Compile(invocation)) => invocation.run().map_err(|error| (REFUSED, error)),
            Err(error) => Err((WRONG_USAGE, format!("{error}\n`tdc --help` lists the options"))),
        },
    };
    let Err((status, message)) = result else { return ExitCode::SUCCESS };
    tell(&format!("tdc: error: {message}\n"));
    status.into()
}

impl Invocation<'_> {
    /// Reads the input, compiles it and writes the files. An error is a message that names its file.
    pub fn run(&self) -> Result<(), String> {
        let start = Instant::now();
        self.warnings.iter().for_each(|warning| tell(&format!("tdc: warning: {warning}\n")));
        let name = if is_standard(&self.input) { "<stdin>".into() } else { self.input.to_string_lossy() };
        let input = read(&self.input).map_err(|error| format!("cannot read {name}: {error}"))?;
        let output = compile_in_turn(&self.compiler, &input).map_err(|error| located(&name, &error))?;
        tell(&output.printed);
        if let Some(path) = &self.stats_file {
            write(&statistics(&output, start.elapsed()).into_bytes().into(), path)?;
        }
        write(&output.file, &self.output)
    }
}

fn located(file: &str, error: &crate::Error) -> String {
    let is_line = error.place().is_some_and(|place| place.starts_with(|first: char| first.is_ascii_digit()));
    format!("{file}:{}{error}", if is_line { "" } else { " " })
}

/// Writes to standard error. If that fails there is nobody to tell.
pub(crate) fn tell(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

fn is_standard(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let file = (!is_standard(path)).then(|| std::fs::File::open(path)).transpose()?;
    let size = file.as_ref().map_or(Ok(0), |file| file.metadata().map(|metadata| metadata.len()))?;
    let source: Box<dyn Read> = file.map_or_else(|| Box::new(io::stdin()) as _, |file| Box::new(file) as _);
    // One byte past the limit is enough for the reader to refuse it.
    let most = llvm_reader::limits::INPUT_BYTES as u64 + 1;
    let mut bytes = Vec::new();
    bytes.try_reserve(size.min(most) as usize)?;
    source.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(crate) fn write(file: &File, path: &Path) -> Result<(), String> {
    let result = if is_standard(path) { file.write_to(io::stdout().lock()) } else { save(file, path) };
    match result {
        // Whoever closed the pipe has read all that they want.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write {}: {error}", path.display()))
        }
        _ => Ok(()),
    }
}

fn statistics(output: &Output, total: Duration) -> String {
    let times = Stage::ALL.iter().map(|&stage| (stage.name(), output.times.get(stage))).chain([("total", total)]);
    let times: Vec<_> = times.map(|(name, time)| format!("    \"{name}\": {:.6}", time.as_secs_f64())).collect();
    let counters =
        Counter::ALL.iter().map(|&counter| format!("    \"{}\": {}", counter.name(), output.stats.get(counter)));
    let (times, counters) = (times.join(",\n"), counters.collect::<Vec<_>>().join(",\n"));
    let kernels = output.reports.iter().map(|report| {
        let figures: String = report.figures.iter().map(|(name, number)| format!("\"{name}\": {number}, ")).collect();
        let name: String = report.name.encode_utf16().map(json_unit).collect();
        format!("    \"{name}\": {{ {figures}\"limited_by\": \"{}\" }}", report.limited_by)
    });
    let kernels = match kernels.collect::<Vec<_>>().join(",\n") {
        none if none.is_empty() => none,
        kernels => format!(",\n  \"kernels\": {{\n{kernels}\n  }}"),
    };
    format!("{{\n  \"seconds\": {{\n{times}\n  }},\n  \"counters\": {{\n{counters}\n  }}{kernels}\n}}\n")
}

fn json_unit(unit: u16) -> String {
    match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii_graphic() && !b"\"\\".contains(&byte) => char::from(byte).into(),
        _ => format!("\\u{unit:04x}"),
    }
}
