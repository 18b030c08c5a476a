//! Shapes of function that would show a step that is not linear.

use crate::toy;
use backend_core::allocate::Allocator;
use backend_core::ir::Module;
use backend_core::machine::parse;
use backend_core::{Context, Options};
use std::time::{Duration, Instant};

fn each(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

fn many_values(count: usize) -> [String; 2] {
    [each(count, "\n", |at| format!("%{at}:r = op")), each(count, "\n", |at| format!("op %{at}"))]
}

fn values_live_at_once(count: usize) -> String {
    let [defs, uses] = many_values(count);
    format!("b0:\n{defs}\n{uses}\nret")
}

fn values_across_many_blocks(count: usize) -> String {
    let [defs, uses] = many_values(count);
    let chain = each(count, "\n", |at| {
        format!("branch -> b{0}, b{1}\nb{0}:\ncall clobbers0\nJUMP -> b{1}\nb{1}:", at * 2 + 1, at * 2 + 2)
    });
    format!("b0:\n{defs}\n{chain}\n{uses}\nret")
}

fn deep_loops(count: usize) -> String {
    let headers = each(count, "\n", |at| format!("JUMP -> b{0}(%{at})\nb{0}(%{0}:r):\nop %0", at + 1));
    let latches = each(count, "\n", |at| format!("branch -> b{}(%{count}), b{1}\nb{1}:", count - at, count + at + 1));
    format!("b0:\n%0:r = op\n{headers}\ncall clobbers0\n{latches}\nret")
}

fn huge_switch(count: usize) -> String {
    let edges = each(count, ", ", |at| format!("b{}", at + 3));
    let cases = each(count, "\n", |at| format!("b{0}:\n%{0}:r = op %0, %1\ncall clobbers0\nJUMP -> b2(%{0})", at + 3));
    format!("b0:\n%0:r = op\nJUMP -> b1(%0)\nb1(%1:r):\nswitch -> {edges}\n{cases}\nb2(%2:r):\nJUMP -> b1(%2)")
}

fn rotating_parameters(count: usize) -> String {
    let [defs, _] = many_values(count);
    let (args, params) =
        (each(count, ", ", |at| format!("%{at}")), each(count, ", ", |at| format!("%{}:r", count + at)));
    let rotated = each(count, ", ", |at| format!("%{}", count + (at + 1) % count));
    format!("b0:\n{defs}\nJUMP -> b1({args})\nb1({params}):\nbranch %{count} -> b1({rotated}), b2\nb2:\nret")
}

fn time(body: &str, optimize: bool) -> Duration {
    let (target, mut module) = (toy::small(), Module::default());
    let text = format!("machine-ir 1 toy\nfunction @f {{\nclobbers0 = $r0 to $r3\n{body}\n}}");
    let function = parse(&text, &target, &mut module).unwrap().remove(0);
    let (options, mut allocator) = (Options { optimize, ..Options::default() }, Allocator::default());
    let once = |_| {
        let (mut function, start) = (function.clone(), Instant::now());
        allocator.run(&mut Context::new(&target, &module, &options), &mut function).unwrap();
        start.elapsed()
    };
    (0..5).map(once).min().unwrap()
}

/// At sixteen times the size a quadratic step takes 256 times as long. The margin is for caches and a busy machine.
pub fn time_is_near_linear() {
    let shapes = [values_live_at_once, values_across_many_blocks, deep_loops, huge_switch, rotating_parameters];
    for (index, shape) in shapes.into_iter().enumerate() {
        for optimize in [false, true] {
            let [small, large] = [1000, 16_000].map(|count| time(&shape(count), optimize));
            println!("shape {index}, optimize {optimize}: {small:?}, then {large:?}");
            assert!(large < small * 80, "shape {index}, optimize {optimize}: {small:?}, then {large:?}");
        }
    }
}
