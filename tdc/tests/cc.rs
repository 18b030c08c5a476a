//! `tdc-cc`, `tdc-c++` and `tdc run`, on programs for this machine.

use std::path::Path;
use std::process::{Command, Output};

const MAIN: &str = "#include <stdio.h>\n#include \"twice.h\"\n\
    int main(int count, char **words) { printf(\"%d %s\\n\", twice(count), words[count - 1]); return 0; }\n";

const THROWS: &str = "#include <iostream>\n#include <thread>\n\
    struct Last { ~Last() { std::cout << \"end\\n\"; } } last;\n\
    thread_local int depth = 1;\n\
    [[gnu::noinline]] void fail(int code) { throw std::runtime_error(std::to_string(code + depth)); }\n\
    int main() {\n\
      depth = 5;\n\
      std::thread([] { try { fail(2); } catch (std::exception &e) { std::cout << e.what() << ' '; } }).join();\n\
      return 3;\n\
    }\n";

struct Project(tempfile::TempDir);

impl Project {
    fn new() -> Self {
        let project = Project(tempfile::Builder::new().prefix("a project ").tempdir().unwrap());
        project.write("main.c", MAIN);
        project.write("twice.h", "int twice(int);\n");
        project.write("twice.c", "int twice(int x) { return FACTOR * x; }\n");
        project.write("throws.cpp", THROWS);
        project
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    /// Runs a shell script in the project, with tdc's commands on the path.
    fn output(&self, script: &str) -> Output {
        let commands = Path::new(env!("CARGO_BIN_EXE_tdc-cc")).parent().unwrap();
        let path = format!("{}:{}", commands.display(), std::env::var("PATH").unwrap());
        Command::new("sh").args(["-ec", script]).env("PATH", path).current_dir(&self.0).output().unwrap()
    }

    fn run(&self, script: &str) -> String {
        let Output { status, stdout, stderr } = self.output(script);
        assert!(status.success(), "{script}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }
}

#[test]
fn the_code_is_that_of_tdc_and_the_rest_is_as_with_clang() {
    let project = Project::new();
    project.write("flags", "-O2 '-DFACTOR=(1 + 1)'");
    assert_eq!(project.run("tdc-cc @flags main.c twice.c -o program; ./program a b"), "6 b\n");
    project.run(
        "tdc-cc @flags -c twice.c; clang-22 @flags -c -emit-llvm twice.c; tdc twice.bc -o own.o; cmp twice.o own.o",
    );
    assert_eq!(project.run("tdc-cc @flags -S twice.c -o -"), project.run("tdc twice.bc -o -"));
    for script in ["CC -E main.c", "CC -MMD -c main.c -o other.o; cat other.d", "CC -fsyntax-only main.c; ls"] {
        assert_eq!(project.run(&script.replace("CC", "tdc-cc")), project.run(&script.replace("CC", "clang-22")));
    }
    assert_eq!(project.run("echo 'int main() { return 0; }' | tdc-cc -x c - && ./a.out && echo ran"), "ran\n");
}

#[test]
fn bitcode_is_linked_from_files_and_archives() {
    let script = "tdc-cc -O2 -flto -DFACTOR=3 -c main.c twice.c; llvm-ar-22 rc libtwice.a twice.o
        tdc-cc main.o -L. -ltwice -o a; tdc-cc -flto main.o libtwice.a -o b; ./a x; ./b";
    assert_eq!(Project::new().run(script), "6 x\n3 ./b\n");
}

#[test]
fn a_failure_names_its_cause_and_links_nothing() {
    let project = Project::new();
    for (flags, message) in [
        ("main.c twice.c", "undeclared identifier 'FACTOR'"),
        ("main.c", "undefined reference to `twice'"),
        ("-DFACTOR=2 -fpatchable-function-entry=2 main.c twice.c", "main.c: in function `main`: cannot compile"),
    ] {
        let output = project.output(&format!("tdc-cc {flags} -o program"));
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && said.contains(message), "{said}");
        assert!(!project.0.path().join("program").exists());
    }
}

#[test]
fn a_cpp_program_does_the_same_linked_and_in_memory() {
    let project = Project::new();
    project.run("clang++-22 -O1 -g -c -emit-llvm throws.cpp");
    for script in ["tdc-c++ throws.bc; ./a.out", "tdc run throws.bc", "tdc run -O0 --verify throws.bc"] {
        let output = project.output(script);
        assert_eq!((output.status.code(), &*output.stdout), (Some(3), &b"3 end\n"[..]), "{script}: {output:?}");
    }
}

#[test]
fn run_passes_arguments_and_gdb_sees_its_frames() {
    let project = Project::new();
    project.run("clang-22 -g -DFACTOR=2 -include twice.c -c -emit-llvm main.c");
    assert_eq!(project.run("tdc run main.bc -O0 last"), "6 last\n");
    let said = project.run(
        "gdb-multiarch -batch -ex 'set breakpoint pending on' -ex 'break twice.c:1' -ex run -ex 'backtrace 2' \
         --args tdc run main.bc one",
    );
    assert!(said.contains("#0  twice (x=2) at ") && said.contains("in main (count=2"), "{said}");
}
