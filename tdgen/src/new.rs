//! `tdgen new`: the files of `template/`, with the target's name filled in.

use std::path::Path;

macro_rules! template {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../template/", $path, ".in")))),*] };
}

/// The target is named after `folder`, less any `target-`. Without a `checkout` it depends on the one that this was
/// built in, or else on the published crates.
pub fn write_crate(folder: &Path, checkout: Option<&Path>) -> Result<String, String> {
    let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let name = name.strip_prefix("target-").unwrap_or(name);
    if !name.starts_with(|first: char| first.is_ascii_lowercase())
        || !name.chars().all(|own| matches!(own, 'a'..='z' | '0'..='9' | '_'))
    {
        return Err(format!(
            "error: `{name}` cannot name a target: use a small letter, then small letters, digits and `_`"
        ));
    }
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(format!("error: {} is not empty", folder.display()));
    }
    let found = checkout.unwrap_or(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))).canonicalize();
    let found = found.ok().filter(|found| found.join("backend-core").is_dir());
    if let (Some(checkout), None) = (checkout, &found) {
        return Err(format!("error: {} is not a checkout of tdc", checkout.display()));
    }
    let source_of = |member: &str| match &found {
        Some(checkout) => format!("path = {}", toml::Value::from(checkout.join(member).to_string_lossy().into_owned())),
        None => format!("version = \"{}\"", env!("CARGO_PKG_VERSION")),
    };
    for (path, text) in template![
        "Cargo.toml",
        ".gitignore",
        "build.rs",
        "src/main.rs",
        "tests/checks.rs",
        "description/target.toml",
        "description/calls.toml"
    ] {
        let line = |line: &str| match line.strip_suffix(" = PATH") {
            Some("tdc") => format!("tdc = {{ {}, default-features = false }}\n", source_of("tdc")),
            Some(own) => format!("{own} = {{ {} }}\n", source_of(own)),
            None => line.replace("NAME", name) + "\n",
        };
        crate::write_file(&folder.join(path), &String::from_iter(text.lines().map(line)))?;
    }
    crate::write_file(&folder.join("schema.json"), &tdgen::keys::schema())?;
    Ok(format!("Wrote the target `{name}` in {}. There, `tdgen check` lists what to describe.\n", folder.display()))
}
