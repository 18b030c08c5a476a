//! The command as its users meet it: flags, exit statuses, and the files that it leaves.

use std::fs;
use std::io::Write;
use std::process::{Command, Output, Stdio};

const SUM: &str = "define i32 @sum(i32 %a, i32 %b) {\n  %c = add i32 %a, %b\n  ret i32 %c\n}\n";

/// A folder with `in.ll`, in which the command runs.
struct Folder(tempfile::TempDir);

impl Folder {
    fn with(input: &str) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        folder.write("in.ll", input);
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tdc"));
        command.args(line.split_whitespace()).current_dir(&self.0);
        command
    }

    /// What a run that succeeds writes to standard output.
    fn run(&self, line: &str) -> Vec<u8> {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        assert!(status.success(), "{line}: {}", String::from_utf8_lossy(&stderr));
        stdout
    }

    fn text(&self, line: &str) -> String {
        String::from_utf8(self.run(line)).unwrap()
    }

    fn fails(&self, line: &str, status: i32, message: &str) {
        let output = self.command(line).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{line}: {said}");
        assert!(said.contains(message), "{line}: {said}");
    }
}

fn many(count: usize, function: impl Fn(usize) -> String) -> String {
    (0..count).map(function).collect()
}

#[test]
fn flags_are_spelled_as_for_llc() {
    let folder = Folder::with(SUM);
    let object = folder.run("-O0 -filetype=obj -mtriple=aarch64-linux-gnu in.ll -o -");
    assert!(object.starts_with(b"\x7fELF"));
    for line in [
        "in.ll --O0 --filetype obj --mtriple aarch64-unknown-linux-gnu -o=-",
        "-o - -O=0 -filetype=obj -threads=3 -verify -march=aarch64 -mcpu=generic -mattr=+neon -- in.ll",
    ] {
        assert_eq!(folder.run(line), object, "{line}");
    }
    assert!(folder.text("--help").contains("-relocation-model"));
    let script = folder.text("--completions") + "complete -p tdc";
    let listed = Command::new("bash").args(["-ec", &script]).output().unwrap().stdout;
    assert!(String::from_utf8_lossy(&listed).contains(" -filetype "));
    assert!(folder.text("-version").contains("aarch64"));
}

#[test]
fn the_output_and_its_type_follow_from_each_other() {
    let folder = Folder::with(SUM);
    for line in ["in.ll", "in.ll -filetype=obj", "in.ll -o named.o", "in.ll -filetype=asm -o text.o"] {
        folder.run(line);
    }
    assert!(folder.read("in.o").starts_with(b"\x7fELF"));
    assert_eq!(folder.read("in.o"), folder.read("named.o"));
    assert_eq!(folder.read("in.s"), folder.read("text.o"));
    assert_eq!(folder.read("in.s"), folder.run("in.ll -o -"));
}

#[test]
fn wrong_usage_is_status_2() {
    let folder = Folder::with(SUM);
    folder.fails("", 2, "no input");
    folder.fails("in.ll other.ll", 2, "more than one");
    folder.fails("in.ll --frobnicate", 2, "unknown option");
    folder.fails("in.ll -o", 2, "needs a value");
    folder.fails("in.ll -O7", 2, "0, 1, 2, 3");
    folder.fails("in.ll --threads 0", 2, "positive");
    folder.fails("in.ll --disable nothing", 2, "shrink_wrap");
    folder.fails("in.ll -stop-after=lunch", 2, "select");
    folder.fails("in.ll -mtriple=vax", 2, "aarch64");
}

#[test]
fn refused_input_is_status_1_and_leaves_the_output_whole() {
    for (input, message) in [
        ("int main() {}", "in.ll:1:"),
        ("target triple = \"vax-dec-ultrix\"", "no target for `vax-dec-ultrix`"),
        ("target triple = \"arm64-apple-macosx14\"", "not ELF"),
        ("target datalayout = \"E\"", "big-endian"),
        ("target datalayout = \"e-p:32:32\"", "32-bit pointers"),
        ("module asm \".macro twice\"", "the assembly `.macro twice`"),
        ("define void @f() safestack { ret void }", "in function `f`: cannot compile a safe stack"),
        ("define void @f() \"probe-stack\"=\"probe\" { ret void }", "stack probes"),
        ("define void @f() \"branch-target-enforcement\" { ret void }", "branch protection"),
        ("@v = global i8 1, section \".bss.v\"", "is not zero"),
    ] {
        let folder = Folder::with(input);
        folder.write("out.o", "old");
        folder.fails("in.ll -o out.o", 1, message);
        assert_eq!(folder.read("out.o"), b"old");
        assert_eq!(folder.0.path().read_dir().unwrap().count(), 2);
    }
    let folder = Folder::with(SUM);
    folder.fails("absent.ll", 1, "cannot read absent.ll");
    folder.fails("in.ll -o absent/out.o", 1, "cannot write absent/out.o");
    folder.fails("in.ll -o /dev/full", 1, "cannot write /dev/full");
}

#[test]
fn pipes_devices_and_links_stay_what_they_are() {
    let folder = Folder::with(SUM);
    for is_closed in [false, true] {
        let mut child = folder.command("-").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        drop(child.stdout.take_if(|_| is_closed));
        child.stdin.take().unwrap().write_all(SUM.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success());
        assert_eq!(output.stdout, if is_closed { Vec::new() } else { folder.run("in.ll -o -") });
    }
    folder.run("in.ll -o /dev/null");
    assert!(fs::read("/dev/null").unwrap().is_empty());
    folder.write("real.o", "old");
    std::os::unix::fs::symlink("real.o", folder.0.path().join("link.o")).unwrap();
    folder.run("in.ll -o link.o");
    assert!(folder.read("real.o").starts_with(b"\x7fELF"));
}

#[test]
fn threads_change_neither_the_output_nor_the_error() {
    let function = |index: usize, attribute: &str| {
        let body = many(index % 7, |step| format!("  call double @f{}(double {step}.1)\n", index / 2));
        format!("define double @f{index}(double %x) {attribute} {{\n{body}  ret double %x\n}}\n")
    };
    let folder = Folder::with(&many(300, |index| function(index, "")));
    for kind in ["obj", "asm"] {
        let [one, five] = [1, 5].map(|threads| folder.run(&format!("in.ll -filetype={kind} --threads {threads} -o -")));
        assert!(one == five);
    }
    folder.write("in.ll", &many(300, |index| function(index, if index >= 140 { "safestack" } else { "" })));
    folder.fails("in.ll --threads 5", 1, "`f140`");
}

#[test]
fn machine_ir_reads_back_after_each_stage() {
    let folder = Folder::with(&format!("{SUM}define void @twice() {{ call i32 @sum(i32 1, i32 2) ret void }}"));
    let whole = folder.text("in.ll -o -");
    for stage in ["select", "coalesce", "spill", "assign", "frame"] {
        folder.run(&format!("in.ll -stop-after={stage} -o {stage}.mir"));
        assert_eq!(folder.text(&format!("{stage}.mir -o -")), whole, "{stage}");
    }
    assert_eq!(folder.run("assign.mir -run-pass=frame"), folder.read("frame.mir"));
    folder.fails("select.mir -run-pass=frame", 1, "needs registers");
    let printed = folder.command("in.ll -print-after=frame").output().unwrap().stderr;
    assert!(printed.starts_with(b"; after frame\nmachine-ir"));
}

#[test]
fn statistics_name_stages_and_counters() {
    let statistics = Folder::with(SUM).text("in.ll --stats-file - -o out.o");
    assert!(statistics.contains("\"select\": 0.") && statistics.contains("\"functions\": 1,"), "{statistics}");
}

#[test]
fn an_object_may_have_more_sections_than_its_header_can_count() {
    let variables = many(66_000, |index| format!("@v{index} = global i32 {}\n", index + 1));
    let folder = Folder::with(&format!("{variables}@last = global ptr @v65999\ndeclare hidden void @unused()"));
    folder.run("in.ll -data-sections -o in.o");
    let tool = |name: &str, line: &str| {
        let output = Command::new(name).args(line.split(' ')).current_dir(&folder.0).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    };
    assert!(tool("llvm-nm-22", "-u in.o").is_empty());
    let data = tool("ld.lld-22", "--gc-sections -e last --oformat=binary in.o -o -");
    assert!(data.windows(4).any(|word| word == 66_000u32.to_le_bytes()));
}
