//! Each `.ll` or `.mir` file here is compiled, and the text or the error is compared with the `.snap` file beside it.
//! `INSTA_UPDATE=always` renews those.
//!
//! - `; flags: -O0 -stop-after=frame` gives the command's flags. A file that names no triple is for AArch64.
//! - `; shows: NAME..` says that each of these counters counts something, and that the output differs without it.

#[path = "../common/mod.rs"]
mod common;

use libtest_mimic::{Arguments, Failed};
use std::path::Path;
use tdc::command::Action;
use tdc::{Counter, Output};

fn main() {
    libtest_mimic::run(&Arguments::from_args(), common::trials("golden", &["ll", "mir"], check)).exit()
}

fn check(path: &Path, input: &str) -> Result<(), Failed> {
    let target = (!input.contains("triple")).then_some("-mtriple=aarch64");
    let flags: Vec<_> = common::settings(input, "flags").flatten().chain(target).chain(["--verify", "-"]).collect();
    let Action::Compile(invocation) = Action::parse(tdc::TARGETS, flags.iter().map(Into::into))? else {
        return Err("the flags do not compile anything".into());
    };
    let output = invocation.compiler.compile(input.as_bytes());
    for name in common::settings(input, "shows").flatten() {
        let counter =
            *Counter::ALL.iter().find(|own| own.name() == name).ok_or(format!("no counter is named {name}"))?;
        let mut without = invocation.compiler.clone();
        without.options.disabled.insert(counter);
        assert_ne!(text(&output), text(&Ok(without.compile(input.as_bytes())?)), "{name} changes nothing");
        assert!(output.as_ref()?.stats.get(counter) > 0, "{name} counts nothing");
    }
    let (folder, name) = (path.parent().unwrap(), path.file_stem().unwrap().to_string_lossy());
    insta::with_settings!({ snapshot_path => folder, prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(&*name, text(&output));
    });
    Ok(())
}

fn text(output: &tdc::Result<Output>) -> String {
    match output {
        Ok(output) => String::from_utf8_lossy(&output.file.to_bytes()).into_owned(),
        Err(error) => format!("error: {error}"),
    }
}
