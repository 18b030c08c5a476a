//! The commands that clang's driver would run, as `-###` prints them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;

pub struct Job {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// There are too many to pass but in a file.
    pub needs_file: bool,
}

impl Job {
    pub fn has(&self, flag: &str) -> bool {
        self.arguments.iter().any(|argument| argument == flag)
    }

    /// Where the value is that follows the last `flag`.
    pub fn position_after(&self, flag: &str) -> Option<usize> {
        Some(self.arguments.iter().rposition(|own| own == flag)? + 1).filter(|&next| next < self.arguments.len())
    }

    pub fn value_after(&self, flag: &str) -> Option<&OsStr> {
        self.position_after(flag).map(|position| &*self.arguments[position])
    }

    /// What follows `prefix` in the last argument that starts with it.
    pub fn suffix(&self, prefix: &str) -> Option<&str> {
        self.arguments.iter().rev().find_map(|argument| argument.to_str()?.strip_prefix(prefix))
    }
}

/// Takes the quoted words at the start of `text`.
fn words(text: &mut &[u8]) -> Vec<OsString> {
    let mut words = Vec::new();
    while let Some(rest) = text.strip_prefix(b" ").unwrap_or(text).strip_prefix(b"\"") {
        let (mut bytes, mut word) = (rest.iter(), Vec::new());
        while let Some(&byte) = bytes.next().filter(|&&byte| byte != b'"') {
            word.extend(if byte == b'\\' { bytes.next() } else { Some(&byte) });
        }
        words.push(OsString::from_vec(word));
        *text = bytes.as_slice();
    }
    words
}

/// The jobs, and the driver's warnings.
pub fn parse(mut text: &[u8]) -> (Vec<Job>, Vec<u8>) {
    let (mut jobs, mut warnings) = (Vec::<Job>::new(), Vec::new());
    while !text.is_empty() {
        let mut own = words(&mut text).into_iter();
        let line = text.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        text = &text[line.len()..];
        if let Some(program) = own.next() {
            jobs.push(Job { program, arguments: own.collect(), needs_file: false });
        } else if let (b" Arguments passed via response file:\n", Some(job)) = (line, jobs.last_mut()) {
            (job.arguments, job.needs_file) = (words(&mut text), true);
        } else if line.windows(9).any(|word| word == b"warning: ") {
            warnings.extend(line);
        }
    }
    (jobs, warnings)
}

/// The arguments as a response file.
pub fn quoted(arguments: &[OsString]) -> Vec<u8> {
    let escaped = |&byte: &u8| matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([byte]);
    let words = arguments.iter().map(|argument| argument.as_encoded_bytes().iter().flat_map(escaped));
    words.flat_map(|word| std::iter::once(b'"').chain(word).chain(*b"\"\n")).collect()
}
