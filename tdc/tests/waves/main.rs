//! Random programs in the simulator: tdc's code gives what they give on this machine, and calls llc's and is called by it.
//!
//! `SEEDS=500` runs more of them.

mod program;

use amdgpu_simulator::{CodeObject, Device, Grid, Value};
use libtest_mimic::{Arguments, Failed, Trial};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Whether to optimize, and the limit on registers.
const SETTINGS: [(bool, Option<u16>); 4] = [(true, None), (false, None), (true, Some(8)), (false, Some(6))];

fn main() {
    let seeds = std::env::var("SEEDS").map_or(4, |count| count.parse().expect("SEEDS is a number"));
    let cases = ["gfx1100", "gfx942", "gfx908"].into_iter().zip(0..).flat_map(|(processor, index)| {
        (0..seeds)
            .map(move |seed| Trial::test(format!("{processor}/{seed}"), move || check(processor, 3 * seed + index)))
    });
    libtest_mimic::run(&Arguments::from_args(), cases.collect()).exit()
}

fn tool(command: &mut Command) -> Result<(), Failed> {
    let output = command.output().map_err(|error| format!("{command:?}: {error}"))?;
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

fn results(folder: &Path, objects: [&PathBuf; 2]) -> Result<Vec<u8>, Failed> {
    let linked = folder.join("linked.hsaco");
    tool(Command::new("ld.lld-22").args(["-shared", "--threads=1", "-o"]).arg(&linked).args(objects))?;
    let object = CodeObject::read(&std::fs::read(linked)?)?;
    let (mut device, size) = (Device::new(&object), 8 * program::RESULTS * program::ITEMS as usize);
    let out = device.buffer(&vec![0; size]);
    let arguments = [Value::Address(out), Value::Bytes(0x9e37_79b9u32.to_le_bytes().into())];
    device
        .launch("test", Grid::new([program::ITEMS, 1, 1], [program::ITEMS, 1, 1]), &arguments)
        .map_err(|error| format!("{error:#}"))?;
    Ok(device.read(out, size)?.to_vec())
}

/// What the program gives on this machine, one work-item after another.
fn on_host(folder: &Path, modules: &[String; 2]) -> Result<Vec<u8>, Failed> {
    let changes = [
        (program::HEADER, "@item = weak global i32 0\n"),
        ("call i32 @llvm.amdgcn.workitem.id.x()", "load i32, ptr @item"),
        (", addrspace(5)", ""),
        (" addrspace(5)", ""),
        (" addrspace(1)", ""),
        ("amdgpu_kernel", ""),
    ];
    let mut clang = Command::new("clang-22");
    for (text, name) in modules.iter().zip(["kernel.ll", "functions.ll"]) {
        std::fs::write(
            folder.join(name),
            changes.iter().fold(text.clone(), |text, (old, new)| text.replace(old, new)),
        )?;
        clang.arg(name);
    }
    let sizes = [format!("-DITEMS={}", program::ITEMS), format!("-DRESULTS={}", program::RESULTS)];
    let driver = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/waves/driver.c");
    tool(clang.args(["-w", "-fuse-ld=lld", driver]).args(sizes).current_dir(folder))?;
    Ok(Command::new(folder.join("a.out")).output()?.stdout)
}

/// The files of a case that fails are kept.
fn check(processor: &str, seed: u64) -> Result<(), Failed> {
    let mut folder = tempfile::tempdir()?;
    let result = compare(folder.path(), processor, seed);
    folder.disable_cleanup(result.is_err());
    result.map_err(|error| format!("{}: {}", folder.path().display(), error.message().unwrap_or_default()).into())
}

fn compare(folder: &Path, processor: &str, seed: u64) -> Result<(), Failed> {
    let modules = program::modules(seed);
    // llc declares too few registers for a kernel whose callees are in another module.
    let last = if processor == "gfx1100" { "~{v191},~{s105}" } else { "~{v63},~{a63},~{s101}" };
    let claim = format!("\n  call void asm sideeffect \"\", \"{last}\"()");
    let [theirs, ours] = ["llc", "tdc"].map(|compiler| [0, 1].map(|index| folder.join(format!("{compiler}{index}.o"))));
    for (text, object) in modules.iter().zip(&theirs) {
        let source = object.with_extension("ll");
        std::fs::write(&source, text.replace("%seed) {\nentry:", &format!("%seed) {{\nentry:{claim}")))?;
        tool(
            Command::new("llc-22").args([&format!("-mcpu={processor}"), "-filetype=obj", "-o"]).args([object, &source]),
        )?;
    }
    let expected = on_host(folder, &modules)?;
    // For some of these graphs llc's own code gives other results in the simulator. It is then left out.
    let compilers = if results(folder, [&theirs[0], &theirs[1]]).is_ok_and(|found| found == expected) { 2 } else { 1 };
    for (index, (optimize, max_registers)) in SETTINGS.into_iter().enumerate() {
        let options = tdc::Options { optimize, max_registers, verify: true, ..Default::default() };
        let compiler = tdc::Compiler { processor: Some(processor.into()), options, ..Default::default() };
        for (text, object) in modules.iter().zip(&ours) {
            std::fs::write(object, compiler.compile(text.as_bytes())?.file.to_bytes())?;
        }
        let pairs =
            [[&ours[0], &ours[1]], if index % 2 == 0 { [&ours[0], &theirs[1]] } else { [&theirs[0], &ours[1]] }];
        for &pair in &pairs[..compilers] {
            let describe = |problem: &str| format!("{pair:?}, with {:?}: {problem}", SETTINGS[index]);
            let found = results(folder, pair).map_err(|error| describe(error.message().unwrap_or_default()))?;
            if found != expected {
                return Err(describe("the results differ").into());
            }
        }
    }
    Ok(())
}
