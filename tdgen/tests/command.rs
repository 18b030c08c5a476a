use std::path::Path;
use std::process::Command;

/// The exit status, and all that it printed.
fn tdgen(folder: &Path, arguments: &[&str]) -> (i32, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_tdgen")).args(arguments).current_dir(folder).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn a_new_target_has_no_mistakes_and_a_list_of_what_to_describe() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(tdgen(folder.path(), &["new", "target-mine"]).0, 0);
    let (status, text) = tdgen(&folder.path().join("target-mine"), &["check"]);
    assert!(status == 0 && text.contains("no way: jump call") && text.contains(" add sub "), "{text}");
    assert_eq!(tdgen(folder.path(), &["doc", "target-mine"]).0, 0);
    assert!(folder.path().join("manual/mine.html").exists());
}

#[test]
fn refuses_what_it_cannot_do() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(folder.path().join("full/kept")).unwrap();
    for (arguments, status, message) in [
        (&["new", "full"][..], 1, "full is not empty"),
        (&["new", "a\"b"], 1, "cannot name a target"),
        (&["new", "mine", "full"], 1, "full is not a checkout of tdc"),
        (&["check", "missing"], 1, "cannot read missing"),
        (&["check"], 1, "has no `.toml` files"),
        (&["new", "--force"], 2, "usage:"),
        (&[], 2, "usage:"),
    ] {
        let (found, text) = tdgen(folder.path(), arguments);
        assert!(found == status && text.contains(message), "{arguments:?}: {found} {text}");
    }
}

#[test]
fn the_schema_has_the_keys() {
    let schema: serde_json::Value = serde_json::from_str(&tdgen(Path::new("."), &["schema"]).1).unwrap();
    assert_eq!(schema["definitions"]["format"]["properties"]["priority"]["allOf"][0]["type"], "integer");
}
