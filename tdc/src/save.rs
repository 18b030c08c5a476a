//! Writing a file whole or not at all.

use backend_core::object::File;
use std::path::Path;
use std::{fs, io};

/// Writes `file` to `path`. A regular file is replaced in one step, so a failure leaves what was there; a device or a
/// pipe is written to directly.
pub fn save(file: &File, path: &Path) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return file.write_to(fs::OpenOptions::new().write(true).open(path)?);
    }
    // A link stays a link, and the file that it names is replaced.
    let resolved = if existing.is_some() && path.is_symlink() { fs::canonicalize(path)? } else { path.to_owned() };
    let folder = resolved.parent().unwrap_or(Path::new("."));
    let temporary = tempfile::Builder::new().prefix(".tdc-").make_in(folder, |path| fs::File::create_new(path))?;
    file.write_to(temporary.as_file())?;
    temporary.persist(&resolved)?;
    Ok(())
}
