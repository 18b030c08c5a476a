//! Kernels that run in the simulator, from tdc's own `.hsaco`. Each is `test(ptr addrspace(1))`, for 64 work-items that
//! have 64 words each; `; processors:` lists where it runs.
//!
//! Those in `same/` must do to their buffer what llc's code does. So must those in `timing/`, and each of their waits
//! and hazard fixes must be needed: the simulator stops when it is deleted from the assembly text.

#[path = "../common/mod.rs"]
mod common;

use amdgpu_simulator::{CodeObject, Device, Grid, Value};
use libtest_mimic::{Arguments, Failed, Trial};
use std::process::Command;
use tdc::Product;

const ITEMS: u32 = 64;
const WORDS: u32 = 64 * ITEMS;
const REMEDIES: [&str; 2] = ["s_waitcnt", "s_nop"];

fn main() {
    let mut trials = common::trials("simulated", &["ll"], |path, text| {
        let processors = common::settings(text, "processors").next().ok_or("it names no processors")?;
        let is_timing = path.parent().is_some_and(|folder| folder.ends_with("timing"));
        processors.into_iter().try_for_each(|processor| {
            compare(processor, text)?;
            if is_timing { delete_each_remedy(processor, text) } else { Ok(()) }
        })
    });
    for processor in ["gfx1100", "gfx942"] {
        trials.push(Trial::test(format!("long_branches/{processor}"), move || long_branches(processor)));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn compile(processor: &str, text: &str, optimize: bool, product: Product) -> Result<tdc::Output, Failed> {
    let options = tdc::Options { optimize, verify: true, ..Default::default() };
    let mut compiler = tdc::Compiler { processor: Some(processor.into()), options, ..Default::default() };
    compiler.request.product = product;
    Ok(compiler.compile(text.as_bytes())?)
}

/// What one of LLVM's tools and its linker make of `text`.
fn by_llvm(tool: &str, processor: &str, text: &str) -> Result<Vec<u8>, Failed> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("in"), text)?;
    for line in [&format!("{tool} -mcpu={processor} -filetype=obj in -o in.o"), "ld.lld-22 -shared in.o -o out"] {
        let mut words = line.split(' ');
        let output = Command::new(words.next().unwrap_or_default()).args(words).current_dir(&folder).output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
    }
    Ok(std::fs::read(folder.path().join("out"))?)
}

/// The buffer starts as floats that are small integers.
fn run(object: &[u8]) -> Result<Vec<u8>, String> {
    let object = CodeObject::read(object).map_err(|error| format!("{error:#}"))?;
    let mut device = Device::new(&object);
    let buffer =
        device.buffer(&Vec::from_iter((0..WORDS).flat_map(|index| ((index * index % 23) as f32).to_le_bytes())));
    let launched = device.launch("test", Grid::new([ITEMS, 1, 1], [ITEMS, 1, 1]), &[Value::Address(buffer)]);
    launched.and_then(|_| Ok(device.read(buffer, 4 * WORDS as usize)?.to_vec())).map_err(|error| format!("{error:#}"))
}

fn compare(processor: &str, text: &str) -> Result<(), Failed> {
    let expected = run(&by_llvm("llc-22", processor, text)?).map_err(|error| format!("llc, {processor}: {error}"))?;
    for optimize in [false, true] {
        let found = run(&compile(processor, text, optimize, Product::Loadable)?.file.to_bytes());
        if found.as_ref() != Ok(&expected) {
            let problem = found.err().unwrap_or("the results differ".into());
            return Err(format!("{processor}, optimize = {optimize}: {problem}").into());
        }
    }
    Ok(())
}

fn delete_each_remedy(processor: &str, text: &str) -> Result<(), Failed> {
    let assembly = String::from_utf8(compile(processor, text, true, Product::Assembly)?.file.to_bytes())?;
    let assembler = "llvm-mc-22 -triple=amdgcn-amd-amdhsa";
    run(&by_llvm(assembler, processor, &assembly)?)?;
    let (lines, mut causes) = (Vec::from_iter(assembly.lines()), String::new());
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| REMEDIES.iter().any(|own| line.contains(own))) {
        let rest = [&lines[..index], &lines[index + 1..]].concat().join("\n");
        let outcome = run(&by_llvm(assembler, processor, &rest)?);
        causes += &outcome.err().ok_or_else(|| format!("{processor} can do without line {index}:{line}"))?;
    }
    let lacking = ["before its wait", "meets the hazard"].into_iter().find(|cause| !causes.contains(cause));
    lacking.map_or(Ok(()), |cause| Err(format!("{processor}: nothing stops {cause}").into()))
}

/// A loop whose body is longer than a branch reaches, and is skipped on one turn.
fn long_branches(processor: &str) -> Result<(), Failed> {
    const STEPS: u32 = 9000;
    let factor = |step: u32| step.wrapping_mul(0x9e37_79b9) | 0x1001;
    let step = |step| {
        format!("%y{step} = xor i32 %x{step}, {}\n%x{} = add i32 %y{step}, 12345\n", factor(step) as i32, step + 1)
    };
    let text = format!(
        "target triple = \"amdgcn-amd-amdhsa\"
define amdgpu_kernel void @test(ptr addrspace(1) %out) {{
entry:
  br label %head
head:
  %turn = phi i32 [0, %entry], [%next, %tail]
  %x0 = phi i32 [1, %entry], [%x, %tail]
  %skips = icmp eq i32 %turn, 1
  br i1 %skips, label %tail, label %body
body:
{}  br label %tail
tail:
  %x = phi i32 [%x0, %head], [%x{STEPS}, %body]
  %next = add i32 %turn, 1
  %more = icmp ult i32 %next, 3
  br i1 %more, label %head, label %end
end:
  store i32 %x, ptr addrspace(1) %out
  ret void
}}",
        String::from_iter((0..STEPS).map(step))
    );
    let expected = (0..2 * STEPS).fold(1u32, |x, step| (x ^ factor(step % STEPS)).wrapping_add(12345));
    let output = compile(processor, &text, true, Product::Loadable)?;
    assert!(output.stats.get(tdc::Counter::RelaxedBranches) > 0);
    assert_eq!(run(&output.file.to_bytes())?[..4], expected.to_le_bytes());
    Ok(())
}
