//! `tdc cc` as one word, for tools that want that. Under a name that ends in `++` it is `tdc c++`.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let mut arguments = std::env::args_os();
    let is_cpp = arguments.next().is_some_and(|name| name.as_encoded_bytes().ends_with(b"++"));
    let tdc = std::env::current_exe().unwrap_or_default().with_file_name("tdc");
    let error = Command::new(&tdc).arg(if is_cpp { "c++" } else { "cc" }).args(arguments).exec();
    eprintln!("tdc-cc: error: cannot run {}: {error}", tdc.display());
    ExitCode::FAILURE
}
