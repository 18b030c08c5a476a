//! Each check fails on the fault that is its to find, and shows the line that has it.

use target_checks::Subject;

include!(concat!(env!("OUT_DIR"), "/target.rs"));
include!("../faults.rs");

#[track_caller]
fn shows(check: fn(&Subject) -> Result<(), String>, (_, wrong): (&str, &str)) {
    let report = check(&Subject::new(&TARGET, generated::take_fired, env!("OUT_DIR"))).unwrap_err();
    assert!(report.contains(".toml:") && report.contains(wrong), "{report}");
}

#[test]
fn a_wrong_bit() {
    shows(Subject::encodings, FAULTS[0]);
}

#[test]
fn a_wrong_does() {
    shows(Subject::rules, FAULTS[1]);
}

#[test]
fn a_wrong_rule_without_an_emulator() {
    shows(Subject::simulated_rules, FAULTS[2]);
}

#[test]
fn a_wrong_argument_register() {
    shows(Subject::conventions, FAULTS[3]);
}
