//! Shares the machine with the other jobs of `make -j` or cargo, by their jobserver.

use crate::{Compiler, Output, Result};
use jobserver::{Client, FromEnvErrorKind};
use std::num::NonZero;
use std::sync::LazyLock;

/// Less input than this is not worth a token.
const BYTES_PER_THREAD: usize = 64 << 10;

/// None outside a build. A build that keeps its jobserver from this process gives `Some(None)`.
pub static JOBSERVER: LazyLock<Option<Option<Client>>> = LazyLock::new(|| {
    // SAFETY: the command forces this before it opens any file, so the descriptors are not some other's.
    match unsafe { Client::from_env_ext(true) }.client {
        Ok(client) => Some(Some(client)),
        Err(error) if matches!(error.kind(), FromEnvErrorKind::NoEnvVar | FromEnvErrorKind::NoJobserver) => None,
        Err(_) => Some(None),
    }
});

/// Compiles on this thread, and on one more for each token that is free.
pub fn compile_in_turn(compiler: &Compiler, input: &[u8]) -> Result<Output> {
    let (Some(jobserver), None) = (&*JOBSERVER, compiler.request.threads) else { return compiler.compile(input) };
    let wanted = std::thread::available_parallelism().map_or(1, NonZero::get).min(input.len() / BYTES_PER_THREAD);
    let tokens: Vec<_> = (1..wanted).map_while(|_| jobserver.as_ref()?.try_acquire().ok()?).collect();
    let mut compiler = compiler.clone();
    compiler.request.threads = NonZero::new(1 + tokens.len());
    compiler.compile(input)
}
