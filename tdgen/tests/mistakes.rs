//! What `check` refuses, and what the generated documents do with a description's words.

use tdgen::source::Sources;

const TOY: &str = include_str!("toy.toml");

fn sources(text: &str) -> Sources {
    Sources::new([("toy.toml".to_owned(), text.to_owned())])
}

fn report(text: &str) -> String {
    tdgen::check(&sources(text), |_, _| ()).err().unwrap_or_default()
}

#[test]
fn each_mistake_has_its_message() {
    assert_eq!(report(TOY), "");
    let failure = |line: &str| {
        let [old, new, message] = Vec::from_iter(line.split(" ==> "))[..] else { panic!("malformed: {line}") };
        assert!(TOY.contains(old), "{line}");
        let report = report(&TOY.replacen(old, &new.replace("\\n", "\n"), 1));
        (!report.contains(message) || !report.contains("--> toy.toml:")).then(|| format!("{line}\n{report}"))
    };
    let failures = Vec::from_iter(include_str!("mistakes.txt").lines().skip(1).filter_map(failure));
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn one_run_reports_mistakes_of_every_kind() {
    let text =
        TOY.replace("dwarf = 0", "dwraf = 0, encodng = 0").replace("op = 1", "op = 0").replace("add(d, a)", "ad(d, a)");
    assert_eq!(report(&text).matches("error: ").count(), 4, "{}", report(&text));
}

#[test]
fn windows_line_ends_and_marks_change_nothing() {
    let saved = format!("\u{feff}{}", TOY.replace('\n', "\r\n"));
    assert_eq!(tdgen::generate(&sources(&saved)), Ok(tdgen::generate(&sources(TOY)).unwrap()));
}

#[test]
fn words_stay_text() {
    let text = TOY.replace("\"inc {rd}\"", r#"'<img src=x> "); `a` | */ \ {rd}'"#);
    assert!(tdgen::generate(&sources(&text)).unwrap().contains(r#""<img src=x> \"); `a` | */ \\ ""#));
    let manual = tdgen::manual(&sources(&text)).unwrap();
    assert!(manual.site().contains("&lt;img src=x&gt; &quot;);") && !manual.site().contains("<img"));
    assert!(manual.markdown().contains(r#"| `` <img src=x> "); `a` \| */ \ {rd} `` |"#));
}

#[test]
fn the_reference_lists_the_keys() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/descriptions.md");
    let kept = std::fs::read_to_string(path).unwrap();
    let fresh = kept[..kept.find("\n### description\n").unwrap()].to_owned() + &tdgen::keys::reference();
    if std::env::var_os("RENEW").is_some() {
        return std::fs::write(path, fresh).unwrap();
    }
    assert!(kept == fresh, "docs/descriptions.md is stale; `RENEW=1 cargo test -p tdgen` renews it");
}
