//! Sources, IR and reference results, kept outside git and shared between checkouts and concurrent runs.

use anyhow::{Context, Result};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

fn root() -> Result<PathBuf> {
    let default = || Some(std::env::home_dir()?.join(".cache/tdc"));
    let root = std::env::var_os("TDC_CACHE").map(PathBuf::from).or_else(default).context("set TDC_CACHE")?;
    Ok(std::path::absolute(root)?)
}

/// The path of a cached file or directory, which `make` writes if it is missing or came from another `recipe`.
///
/// `make` runs under a lock, so it must not use rayon: a stolen task could wait for the same lock.
pub fn entry(name: impl AsRef<Path>, recipe: impl Hash, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let path = root()?.join(name);
    let (parent, file_name) = path.parent().zip(path.file_name()).context("a cache entry needs a name")?;
    let stamps = parent.join(".stamps");
    fs::create_dir_all(&stamps)?;
    let stamp = stamps.join(file_name);
    let lock = File::options().create(true).append(true).open(&stamp)?;
    lock.lock()?;

    let mut hasher = DefaultHasher::new();
    recipe.hash(&mut hasher);
    let key = hasher.finish().to_string();
    if !path.exists() || fs::read_to_string(&stamp)? != key {
        let scratch = tempfile::tempdir_in(&stamps)?;
        let fresh = scratch.path().join(file_name);
        make(&fresh)?;
        if path.is_dir() {
            fs::rename(&path, scratch.path().join(".stale"))?;
        }
        fs::rename(fresh, &path)?;
        fs::write(stamp, key)?;
    }
    Ok(path)
}

/// An entry beside `source` that is made again whenever `source` is.
pub fn derived(source: &Path, extension: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    entry(source.with_extension(extension), source.metadata()?.modified()?, make)
}
