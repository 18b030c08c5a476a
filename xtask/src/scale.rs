//! Compiles modules of extreme shapes at one size and at ten times that, and compares the time and the memory.

use crate::compiler::CompilerOptions;
use crate::shell::{Job, command, quote};
use anyhow::{Result, ensure};
use wait4::Wait4;

/// How many times the cost may be at ten times the size.
const LIMIT: f64 = 12.0;
const ROUNDS: usize = 5;

#[derive(clap::Args)]
pub struct ScaleOptions {
    /// One shape only
    name: Option<String>,
    #[command(flatten)]
    compiler: CompilerOptions,
    /// Keep the modules, and print where they are
    #[arg(long)]
    keep: bool,
}

/// A name, the smaller size, and the module of a size.
type Shape = (&'static str, usize, fn(usize) -> String);

const SHAPES: [Shape; 9] = [
    ("functions", 5000, functions),
    ("one-block", 10_000, one_block),
    ("blocks", 5000, blocks),
    ("deep-loops", 500, deep_loops),
    ("switch", 5000, switch),
    ("live-values", 2000, live_values),
    ("parameters", 2000, parameters),
    ("allocas", 2000, allocas),
    ("data", 100_000, data),
];

fn each(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

fn function(body: &[String]) -> String {
    format!("declare void @use(ptr)\ndefine void @f(ptr %p, i64 %x) {{\nentry:\n{}ret void\n}}\n", body.concat())
}

fn functions(size: usize) -> String {
    each(size, |i| {
        let body = format!("%a = mul i64 %x, {i}\n%b = call i64 @f{}(i64 %a)\n%c = xor i64 %b, %x", i / 2);
        format!("define i64 @f{i}(i64 %x) {{\n{body}\nret i64 %c\n}}")
    })
}

fn one_block(size: usize) -> String {
    function(&[each(size, |i| {
        let load = format!("%q{i} = getelementptr i64, ptr %p, i64 {i}\n%a{i} = load i64, ptr %q{i}");
        format!("{load}\n%b{i} = mul i64 %a{i}, {}\nstore i64 %b{i}, ptr %q{i}", i * 7919)
    })])
}

fn blocks(size: usize) -> String {
    let diamonds = each(size, |i| {
        let test = format!("%a{i} = load volatile i64, ptr %p\n%c{i} = icmp ult i64 %a{i}, %x");
        let side = format!("t{i}:\ncall void @use(ptr %p)\n%d{i} = add i64 %v{i}, %a{i}\nbr label %b{}", i + 1);
        let join = format!("%v{} = phi i64 [%v{i}, %b{i}], [%d{i}, %t{i}]", i + 1);
        format!("{test}\nbr i1 %c{i}, label %t{i}, label %b{0}\n{side}\nb{0}:\n{join}", i + 1)
    });
    function(&["%v0 = add i64 %x, 1\nbr label %b0\nb0:\n".into(), diamonds, format!("store i64 %v{size}, ptr %p\n")])
}

fn deep_loops(size: usize) -> String {
    let heads = each(size, |i| {
        format!("br label %h{0}\nh{0}:\n%i{0} = phi i64 [0, %h{i}], [%n{0}, %l{0}]\nstore i64 %i{0}, ptr %p", i + 1)
    });
    let latches = each(size, |back| {
        let i = size - back;
        let step = format!("%n{i} = add i64 %i{i}, 1\n%c{i} = icmp ult i64 %n{i}, %x");
        format!("l{i}:\n{step}\nbr i1 %c{i}, label %h{i}, label %l{}", i - 1)
    });
    function(&["br label %h0\nh0:\n".into(), heads, format!("br label %l{size}\n"), latches, "l0:\n".into()])
}

fn switch(size: usize) -> String {
    let cases = each(size, |i| format!("i64 {}, label %c{i}", i + i / 50 * 1000));
    let arms = each(size, |i| format!("c{i}:\n%v{i} = xor i64 %x, {i}\nbr label %join"));
    let incoming = each(size, |i| format!(", [%v{i}, %c{i}]"));
    let join = format!("join:\n%v = phi i64 [0, %entry]{incoming}store i64 %v, ptr %p\n");
    function(&[format!("switch i64 %x, label %join [\n{cases}]\n"), arms, join])
}

fn live_values(size: usize) -> String {
    let uses = each(size, |i| {
        let test = format!("%c{i} = icmp eq i64 %v{i}, %x\nbr i1 %c{i}, label %t{i}, label %n{i}");
        format!("{test}\nt{i}:\nstore volatile i64 %v{i}, ptr %p\nbr label %n{i}\nn{i}:")
    });
    function(&[each(size, |i| format!("%v{i} = load volatile i64, ptr %p")), uses])
}

fn parameters(size: usize) -> String {
    let phis = each(size, |i| format!("%v{i} = phi i64 [{i}, %entry], [%v{}, %top]", (i + 1) % size));
    let latch = "store volatile i64 %v0, ptr %p\n%c = icmp eq i64 %v1, %x\nbr i1 %c, label %end, label %top\nend:\n";
    function(&["br label %top\ntop:\n".into(), phis, latch.into()])
}

fn allocas(size: usize) -> String {
    let uses = each(size, |i| {
        let escape = format!("call void @llvm.lifetime.start.p0(ptr %a{i})\ncall void @use(ptr %a{i})");
        let end = format!("call void @llvm.lifetime.end.p0(ptr %a{})", i / 2);
        let count = format!("%v{i} = load i64, ptr %s{}\nstore i64 %v{i}, ptr %p\nstore i64 %x, ptr %s{i}", i / 2);
        format!("{escape}\n{end}\n{count}\nbr label %b{i}\nb{i}:")
    });
    let markers = ["start", "end"].map(|name| format!("declare void @llvm.lifetime.{name}.p0(ptr)\n"));
    markers.concat() + &function(&[each(size, |i| format!("%a{i} = alloca [3 x i64]\n%s{i} = alloca i64")), uses])
}

fn data(size: usize) -> String {
    let items = each(size - 1, |i| format!(", {{i64, ptr}} {{i64 {i}, ptr @table}}"));
    format!("@table = global [{size} x {{i64, ptr}}] [{{i64, ptr}} zeroinitializer{items}]\n")
}

pub fn run(options: &ScaleOptions) -> Result<()> {
    let (compiler, job) = (options.compiler.compiler("quick")?, Job::new()?);
    let mut worst: f64 = 0.0;
    println!("| shape | level | CPU ms | at ten times the size | time | memory |\n|---|---|--:|--:|--:|--:|");
    for (name, size, module) in SHAPES.into_iter().filter(|own| options.name.as_ref().is_none_or(|name| name == own.0))
    {
        let inputs = [size, 10 * size].map(|size| (size, job.path(format!("{name}-{size}.ll"))));
        for (size, input) in &inputs {
            std::fs::write(
                input,
                format!("target triple = \"{}\"\n{}", options.compiler.target.triple(), module(*size)),
            )?;
        }
        for level in [0, 2] {
            let mut best = [(f64::MAX, 0.0); 2];
            for _ in 0..ROUNDS {
                for ((_, input), best) in inputs.iter().zip(&mut best) {
                    // A child of this process would start with its peak memory.
                    let compile = compiler.command(level, &[], input, &job.path("out.o"));
                    let mut command = command!("time", "--format=%M", "-o", job.path("peak"), compile.get_program());
                    command.args(compile.get_args());
                    let used = command.spawn()?.wait4()?;
                    ensure!(used.status.success(), "{}: {}", quote(&command), used.status);
                    let time = (used.rusage.utime + used.rusage.stime).as_secs_f64() * 1e3;
                    *best = (best.0.min(time), std::fs::read_to_string(job.path("peak"))?.trim().parse()?);
                }
            }
            let [small, large] = best;
            let (time, memory) = (large.0 / small.0, large.1 / small.1);
            println!("| {name} | `-O{level}` | {:.1} | {:.1} | {time:.1}x | {memory:.1}x |", small.0, large.0);
            worst = worst.max(time).max(memory);
        }
    }
    if options.keep {
        println!("The modules are in {}", job.path("").display());
        job.keep();
    }
    ensure!(worst <= LIMIT, "the worst grows {worst:.1} times, which is more than {LIMIT}");
    Ok(())
}
