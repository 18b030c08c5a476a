//! Runs some of tdc's own test programs, linked with a unit that clang compiles.

use std::process::Command;

fn check(name: &str) {
    let source = format!("{}/../../tdc/tests/run/{name}.c", env!("CARGO_MANIFEST_DIR"));
    let folder = format!("{}/{name}", env!("CARGO_TARGET_TMPDIR"));
    std::fs::create_dir_all(&folder).unwrap();
    let run = |program: &str, arguments: &[&str]| {
        let status = Command::new(program).args(arguments).current_dir(&folder).status();
        assert!(status.expect(program).success(), "{program} {arguments:?}");
    };
    let clang = |flags: &[&str]| {
        run("clang-22", &[&["--target=armv7a-linux-gnueabi", "-fPIC", "-c", &source], flags].concat());
    };
    let has_other = std::fs::read_to_string(&source).unwrap().contains("OTHER_UNIT");
    let others: &[&str] = if has_other { &["other.o"] } else { &[] };
    others.iter().for_each(|other| clang(&["-DOTHER_UNIT", "-o", other]));
    for level in ["-O0", "-O2"] {
        clang(&[level, "-emit-llvm", "-o", "own.bc"]);
        run(env!("CARGO_BIN_EXE_tdc-arm32"), &[level, "--verify", "own.bc", "-o", "own.o"]);
        run("arm-linux-gnueabi-gcc", &[&["-pie", "own.o", "-o", "program"], others].concat());
        run("qemu-arm", &["-L", "/usr/arm-linux-gnueabi", "program"]);
    }
}

#[test]
fn conventions() {
    check("conventions");
}

#[test]
fn frames() {
    check("frames");
}

#[test]
fn thread_locals() {
    check("thread_locals");
}
