//! Debug info, as `llvm-dwarfdump` and gdb see it.

use std::path::Path;
use std::process::Command;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/debug/program.c");

fn run(folder: &Path, program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).current_dir(folder).output().expect(program);
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{program} {arguments:?}:\n{text}");
    text
}

fn session(level: &str, form: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let (path, tdc) = (folder.path(), env!("CARGO_BIN_EXE_tdc"));
    run(path, "clang-22", &["--target=aarch64-linux-gnu", level, "-g", form, "-emit-llvm", SOURCE, "-o", "ir"]);
    run(path, "opt-22", &["-strip-debug", "-preserve-bc-uselistorder", "ir", "-o", "plain"]);
    for input in ["ir", "plain"] {
        run(path, tdc, &[level, "--verify", input, "-o", &format!("{input}.o")]);
        run(path, "llvm-objcopy-22", &["--dump-section", &format!(".text={input}.code"), &format!("{input}.o")]);
    }
    run(path, "cmp", &["ir.code", "plain.code"]);
    run(path, "llvm-dwarfdump-22", &["--verify", "ir.o"]);
    run(path, tdc, &[level, "ir", "-o", "ir.s"]);
    run(path, "aarch64-linux-gnu-gcc", &["-static", if form == "-S" { "ir.s" } else { "ir.o" }, "-o", "program"]);

    let mut emulator =
        Command::new("qemu-aarch64").args(["-g", "./socket", "program"]).current_dir(path).spawn().unwrap();
    while !path.join("socket").exists() && emulator.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    let commands = "target remote ./socket;break stop;continue;backtrace;up 2;info locals;print origin;\
                    break program.c:29;continue;print result;continue";
    let arguments =
        ["-batch", "-nx", "program"].into_iter().chain(commands.split(';').flat_map(|command| ["-ex", command]));
    let text = run(path, "gdb-multiarch", &arguments.collect::<Vec<_>>());
    emulator.wait().unwrap();
    text
}

#[test]
fn gdb_finds_lines_frames_and_values() {
    for (level, form) in [("-O0", "-c"), ("-O0", "-S"), ("-O2", "-c"), ("-O2", "-S")] {
        let text = session(level, form);
        for expected in [
            "#0  stop (n=9)",
            " doubled (value=9)",
            "work (first=6, colour=GREEN)",
            "program.c:28",
            "in main (",
            "calls = 41",
            "squares = {0, 1, 4}",
            "spilled = 42",
            "{x = 3, tag = 6, name = ",
            "Breakpoint 2, work",
            "$2 = 18",
            "exited normally",
        ] {
            assert!(text.contains(expected), "{level} {form}: no `{expected}` in\n{text}");
        }
    }
}
