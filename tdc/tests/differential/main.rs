//! Runs every operation of the IR on edge values of many types, as tdc compiles it and as `llc-22` does, and compares
//! the results. Each test is one type; `TDC_SEED` chooses other constants and inputs. The machines take
//! turns at the types, unless `TDC_EVERY_MACHINE` is set.

mod cases;
mod types;

use cases::{Case, cases_for};
use libtest_mimic::{Arguments, Failed, Trial};
use std::fmt::Write;
use std::process::Command;
use types::{BFLOAT, DOUBLE, FLOAT, HALF, QUAD, Random, Ty, int};

const INPUTS: usize = 24;
const ROUNDS: usize = 96;
/// After a result, so many bytes must stay as they were.
const GUARD_BYTES: usize = 8;
/// Enough to use up the registers.
const IGNORED_ARGUMENTS: usize = 9;

/// Each element with its numbers of lanes, of which 0 is the scalar.
const TYPES: &[(Ty, &[u32])] = &[
    (int(1), &[0, 1, 4, 16, 19]),
    (int(3), &[0, 5]),
    (int(8), &[0, 2, 4, 7, 8, 16, 24, 32]),
    (int(16), &[0, 2, 4, 8, 12]),
    (int(24), &[0, 3]),
    (int(32), &[0, 1, 2, 3, 4, 16]),
    (int(47), &[0]),
    (int(64), &[0, 1, 2, 5]),
    (int(65), &[0]),
    (int(128), &[0, 2]),
    (int(129), &[0]),
    (int(256), &[0]),
    (HALF, &[0, 3, 8]),
    (BFLOAT, &[0, 4]),
    (FLOAT, &[0, 1, 2, 4, 6, 8]),
    (DOUBLE, &[0, 1, 2, 3]),
    (QUAD, &[0, 2]),
];

struct Machine {
    name: &'static str,
    /// What llc and llvm-mc need to make the same kind of object.
    features: &'static str,
    /// Leads to other rules than the default does.
    other_features: &'static str,
    /// Longer vectors would show nothing new.
    most_lanes: u32,
}

const MACHINES: &[Machine] = &[
    Machine { name: "aarch64", features: "-mattr=+neon", other_features: "-mattr=-neon", most_lanes: 32 },
    Machine {
        name: "riscv64",
        features: "-mattr=+m,+a,+f,+d,+c",
        other_features: "-mattr=-c,+zba,+zbb",
        most_lanes: 4,
    },
    Machine {
        name: "x86_64",
        features: "-mattr=+sse2",
        other_features: "-mattr=+avx2,+fma,+f16c,+bmi,+bmi2,+lzcnt,+popcnt",
        most_lanes: 32,
    },
];

fn main() {
    let types = TYPES.iter().flat_map(|(lane, lengths)| lengths.iter().map(|&lanes| lane.times(lanes)));
    let trial = |machine: &'static Machine, ty: Ty| {
        Trial::test(format!("{}/{}", machine.name, ty.suffix()), move || check(machine, ty))
    };
    let (mut trials, takes_all) = (Vec::new(), std::env::var_os("TDC_EVERY_MACHINE").is_some());
    for (turn, ty) in types.enumerate() {
        let machines = Vec::from_iter(MACHINES.iter().filter(|machine| ty.lanes <= machine.most_lanes));
        let chosen = if takes_all { &machines[..] } else { &[machines[turn % machines.len()]] };
        trials.extend(chosen.iter().map(|machine| trial(machine, ty)));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn output_bytes(case: &Case) -> usize {
    case.output.total_bits().div_ceil(8) as usize + GUARD_BYTES
}

fn function(number: usize, Case { input, output, body }: &Case) -> String {
    let loads = ["a", "b", "c"].map(|name| format!("  %{name} = load {input}, ptr %p{name}, align 1\n")).concat();
    format!(
        "define void @case{number}(ptr %out, ptr %pa, ptr %pb, ptr %pc) {{\nstart:\n{loads}  {body}\n  \
         store {output} %r, ptr %out, align 1\n  ret void\n}}\n"
    )
}

fn module(triple: &str, ty: Ty, cases: &[Case], inputs: &[Vec<u8>]) -> Result<String, Failed> {
    let (size, count, ignored) = (inputs[0].len(), cases.len(), format!("{ty}, ").repeat(IGNORED_ARGUMENTS));
    let data: String = inputs.concat().iter().map(|byte| format!("\\{byte:02x}")).collect();
    let row = |(number, case)| {
        format!("{{ptr, ptr, i64, i64}} {{ptr @case{number}, ptr @inputs, i64 {size}, i64 {}}}", output_bytes(case))
    };
    let rows: Vec<_> = cases.iter().enumerate().map(row).collect();
    let mut text = format!("target triple = \"{triple}\"\n@inputs = constant [{} x i8] c\"{data}\"\n", size * INPUTS);
    writeln!(text, "@cases = constant [{count} x {{ptr, ptr, i64, i64}}] [{}]", rows.join(", "))?;
    for (name, number) in [("case", count), ("input", INPUTS), ("round", ROUNDS)] {
        writeln!(text, "@{name}_count = constant i64 {number}")?;
    }
    writeln!(text, "define {ty} @last.{}({ignored}{ty} %last) noinline {{\n  ret {ty} %last\n}}", ty.suffix())?;
    Ok(text + &cases.iter().enumerate().map(|(number, case)| function(number, case)).collect::<String>())
}

fn check(machine: &Machine, ty: Ty) -> Result<(), Failed> {
    let triple = &*format!("{}-unknown-linux-gnu", machine.name);
    let folder = tempfile::tempdir()?;
    let run = |program: &str, arguments: &[&[&str]]| -> Result<Vec<u8>, Failed> {
        let mut command = Command::new(program);
        let output = command.args(arguments.concat()).current_dir(&folder).output();
        let output = output.map_err(|error| format!("{program}: {error}; `cargo xtask install` installs the tools"))?;
        let errors = String::from_utf8_lossy(&output.stderr);
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(format!("{command:?}: {}\n{errors}", output.status).into())
        }
    };
    let mut random = Random(std::env::var("TDC_SEED").map_or(Ok(1), |seed| seed.parse())?);
    let cases = cases_for(ty, &mut random);
    let inputs: Vec<_> = (0..INPUTS).map(|_| ty.edge_bytes(&mut random)).collect();
    std::fs::write(folder.path().join("cases.ll"), module(triple, ty, &cases, &inputs)?)?;
    let (target, driver) =
        (&*format!("--target={triple}"), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/differential/driver.c"));
    run("clang-22", &[&[target, "-Wall", "-Wextra", "-Werror", "-O1", "-c", driver]])?;
    run("llvm-as-22", &[&["cases.ll"]])?;
    let results = || {
        run("clang-22", &[&[target, "-static", "-fuse-ld=lld", "driver.o", "cases.o", "-lm"]])?;
        let is_host = machine.name == std::env::consts::ARCH;
        run(&if is_host { "env".into() } else { format!("qemu-{}", machine.name) }, &[&["./a.out"]])
    };
    let show_case = |error: Failed| {
        let message = error.message().unwrap_or_default();
        let mut named = (0..cases.len()).rev().filter(|number| message.contains(&format!("case{number}")));
        format!("{message}{}", named.next().map_or(String::new(), |number| function(number, &cases[number])))
    };
    // llc itself fails on some vectors.
    run("opt-22", &[&["-passes=scalarizer", "cases.bc", "-o", "scalar.bc"]])?;
    run(
        "llc-22",
        &[&["-O1", machine.features, "-expand-fp-convert-bits=128", "-filetype=obj", "scalar.bc", "-o", "cases.o"]],
    )
    .map_err(show_case)?;
    let expected = results()?;
    for flags in [&["-O0"][..], &["-O2"], &["-O2", "--max-regs", "5"], &["-O2", machine.other_features]] {
        let compile = |output| {
            run(env!("CARGO_BIN_EXE_tdc"), &[flags, &["--verify", "cases.bc", "-o", output]]).map_err(show_case)
        };
        compile("cases.o")?;
        compare(&cases, &inputs, &expected, &results()?).map_err(|report| format!("{flags:?}\n{report}"))?;
        if flags[..] == ["-O2"] {
            compile("text.s")?;
            run("llvm-mc-22", &[&["-triple", triple, machine.features, "-filetype=obj", "text.s", "-o", "text.o"]])?;
            let [direct, text] =
                ["cases.o", "text.o"].map(|object| run("llvm-objcopy-22", &[&["-Obinary", "-j.text", object, "-"]]));
            assert!(direct? == text?, "the assembly text gives other code than the object");
        }
    }
    Ok(())
}

/// Reports the first round in which each case differs.
fn compare(cases: &[Case], inputs: &[Vec<u8>], expected: &[u8], found: &[u8]) -> Result<(), String> {
    let (mut report, mut start) = (String::new(), 0);
    for (number, case) in cases.iter().enumerate() {
        let size = output_bytes(case);
        // What a store leaves in the rest of its last byte is unspecified.
        let result = |all: &[u8], round: usize| {
            let mut bytes = all[start + round * size..][..size].to_vec();
            bytes[size - GUARD_BYTES - 1] &= u8::MAX >> (case.output.total_bits().wrapping_neg() % 8);
            bytes
        };
        if let Some(round) = (0..ROUNDS).find(|&round| result(expected, round) != result(found, round)) {
            let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
            let [a, b, c] = [round, round + round / INPUTS, round * 7 + 3].map(|index| hex(&inputs[index % INPUTS]));
            let [theirs, ours] = [expected, found].map(|all| hex(&result(all, round)));
            report += &format!("{}a   {a}\nb   {b}\nc   {c}\nllc {theirs}\ntdc {ours}\n\n", function(number, case));
        }
        start += ROUNDS * size;
    }
    if report.is_empty() { Ok(()) } else { Err(report) }
}
