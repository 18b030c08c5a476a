//! The `tdgen` command.

mod new;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use tdgen::source::Sources;

const USAGE: &str = "\
Describes processors to tdc. TARGET is a target's crate or its description's folder, and is `.` if left out.

usage: tdgen new FOLDER [TDC]     write a target's crate, which depends on the checkout of tdc at TDC
       tdgen check [TARGET]       report every mistake, and list what is still to be described
       tdgen doc [TARGET [OUT]]   write the manual as NAME.md and NAME.html, into OUT or `manual`
       tdgen schema               print a JSON Schema for editors
       tdgen completions          print completions for bash, and for zsh after `bashcompinit`
";

fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let path = |index: usize, default: &'static str| arguments.get(index).map_or(Path::new(default), Path::new);
    let is_flag = |flags: &[&str]| arguments.iter().any(|own| flags.iter().any(|flag| own == flag));
    let has_flag = arguments.iter().any(|own| own.as_encoded_bytes().starts_with(b"-"));
    let result = match (arguments.first().and_then(|command| command.to_str()).filter(|_| !has_flag), arguments.len()) {
        _ if is_flag(&["-h", "--help"]) => Ok(USAGE.to_owned()),
        _ if is_flag(&["-V", "--version"]) => Ok(format!("tdgen {}\n", env!("CARGO_PKG_VERSION"))),
        (Some("new"), 2 | 3) => new::write_crate(path(1, ""), arguments.get(2).map(Path::new)),
        (Some("check"), 1 | 2) => check(path(1, ".")),
        (Some("doc"), 1..=3) => doc(path(1, "."), path(2, "manual")),
        (Some("completions"), 1) => Ok("complete -o default -W 'new check doc schema completions' tdgen\n".into()),
        (Some("schema"), 1) => Ok(tdgen::keys::schema()),
        _ => {
            let _ = io::stderr().write_all(USAGE.as_bytes());
            return ExitCode::from(2);
        }
    };
    // Whoever closed the pipe has read all that they want.
    let written = result.and_then(|text| match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("error: cannot write the output: {error}"))
        }
        _ => Ok(()),
    });
    let Err(report) = written else { return ExitCode::SUCCESS };
    let _ = writeln!(io::stderr(), "{report}");
    ExitCode::FAILURE
}

fn sources(target: &Path) -> Result<Sources, String> {
    let is_crate = target.join("Cargo.toml").exists() || target.join("description").is_dir();
    Sources::read_folder(&if is_crate { target.join("description") } else { target.to_owned() })
}

fn check(target: &Path) -> Result<String, String> {
    tdgen::check(&sources(target)?, |model, rules| {
        let lacking = tdgen::coverage::still_to_describe(model, rules);
        let heading = if lacking.is_empty() { "" } else { "Still to describe:\n" };
        let lines = String::from_iter(lacking.iter().map(|line| format!("  {line}\n")));
        format!("No mistakes in {} opcodes and {} rules.\n{heading}{lines}", model.opcodes.len(), rules.len())
    })
}

fn doc(target: &Path, out: &Path) -> Result<String, String> {
    let manual = tdgen::manual(&sources(target)?)?;
    let files = [("md", manual.markdown()), ("html", manual.site())];
    let write = |(extension, text): &(&str, String)| {
        let path = out.join(format!("{}.{extension}", manual.name));
        write_file(&path, text).map(|()| format!("Wrote {}\n", path.display()))
    };
    files.iter().map(write).collect()
}

fn write_file(path: &Path, text: &str) -> Result<(), String> {
    let written = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, text));
    written.map_err(|error| format!("error: cannot write {}: {error}", path.display()))
}
