//! The IR gives intrinsics no meaning, so each rule for one must fire, and agree with the front end's own code for it.
//!
//! A case is one line of LLVM text, which loads the arguments from its frame and stores the result there. Rules that
//! access memory, or match more than the call, are left out.

use crate::tools::FRAME_BYTES;
use crate::{Bench, Findings, golden, numbers, rules::core_type};
use backend_core::ir::Type;
use backend_core::pipeline::Product;
use backend_core::target::Opcode;
use fastrand::Rng;
use std::collections::BTreeMap;
use tdgen::rules::outline::{Head, Outline};

const SLOT: usize = 32;
const TRIES: usize = 60;
const RUNS: usize = 24;

struct Case<'a> {
    rule: &'a Outline,
    types: Vec<Type>,
    body: String,
    declaration: String,
}

fn spelt(ty: Type) -> String {
    let lane = match ty.lane() {
        Type::F16 => "half".to_owned(),
        Type::BF16 => "bfloat".to_owned(),
        Type::F32 => "float".to_owned(),
        Type::F64 => "double".to_owned(),
        Type::F128 => "fp128".to_owned(),
        int => int.to_string(),
    };
    if ty.is_vector() { format!("<{} x {lane}>", ty.lanes()) } else { lane }
}

impl<'a> Case<'a> {
    fn new(rule: &'a Outline, name: &str, random: &mut Rng) -> Option<Self> {
        let result = spelt(core_type(rule.tree.ty?));
        let (mut types, mut body, mut arguments) = (Vec::new(), String::new(), Vec::new());
        for (index, arg) in rule.tree.args.iter().enumerate() {
            let ty = arg.ty.map_or(Type::I32, core_type);
            let (text, offset) = (spelt(ty), index * SLOT);
            arguments.push(match arg.head {
                Head::Constant if ty.is_int() => {
                    let number = arg.number.unwrap_or_else(|| ty.sign_extend(numbers::scalar(random, ty, &[]) as i64));
                    if ty.is_vector() {
                        format!("{text} splat ({} {number})", ty.lane())
                    } else {
                        format!("{text} {number}")
                    }
                }
                Head::Any => {
                    body += &format!(
                        "%p{index} = getelementptr i8, ptr %frame, i32 {offset} %a{index} = load {text}, ptr %p{index} "
                    );
                    format!("{text} %a{index}")
                }
                _ => return None,
            });
            types.push(ty);
        }
        body += &format!("%r = call {result} @{name}({}) store {result} %r, ptr %frame ret void", arguments.join(", "));
        let declaration =
            format!("declare {result} @{name}({})", Vec::from_iter(types.iter().copied().map(spelt)).join(", "));
        Some(Case { rule, types, body, declaration })
    }

    fn frame(&self, random: &mut Rng) -> Vec<u8> {
        let (mut frame, mut earlier) = (vec![0; FRAME_BYTES], Vec::new());
        for (ty, slot) in self.types.iter().zip(frame.chunks_mut(SLOT)) {
            for lane in slot.chunks_exact_mut(ty.lane().bytes() as usize) {
                earlier.push(numbers::scalar(random, *ty, &earlier));
                lane.copy_from_slice(&earlier[earlier.len() - 1].to_le_bytes()[..lane.len()]);
            }
        }
        frame
    }
}

/// A function for each of `cases`, with every feature on.
fn module(bench: &Bench, side: &str, cases: &[&Case]) -> String {
    let features = Vec::from_iter(bench.target.features.iter().map(|name| format!("+{name}"))).join(",");
    let define =
        |(index, case): (usize, &&Case)| format!("define void @{side}{index}(ptr %frame) #0 {{ {} }}\n", case.body);
    String::from_iter(cases.iter().enumerate().map(define))
        + &format!("attributes #0 = {{ \"target-features\"=\"{features}\" }}\n")
}

/// Has the front end compile `cases` to `theirs.o`, less those that it refuses: a rule may cover types that it lacks.
fn keep_accepted(bench: &Bench, cases: &mut Vec<&Case>) -> Result<(), String> {
    let compile = |cases: &[&Case]| {
        bench.tools.write("theirs.ll", module(bench, "theirs", cases))?;
        bench
            .tools
            .run(&bench.tools.front_end, &["-w", "-O1", "-fno-crash-diagnostics", "-c", "theirs.ll", "-o", "theirs.o"])
    };
    while let Err(complaints) = compile(cases) {
        let number_after = |marker| {
            complaints
                .split(marker)
                .skip(1)
                .find_map(|rest| rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse::<usize>().ok())
        };
        let named = number_after("theirs.ll:").and_then(|line| line.checked_sub(1)).or_else(|| number_after("theirs"));
        let refused = named.filter(|&index| index < cases.len()).ok_or(complaints.clone())?;
        eprintln!("the front end refuses `{}`", cases.remove(refused).rule.tree);
    }
    Ok(())
}

pub fn check(bench: &Bench) -> Findings {
    let (mut random, mut alternatives) = (bench.random(), BTreeMap::<_, Vec<_>>::new());
    for rule in bench.rules {
        let is_pure =
            rule.opcodes.iter().all(|&opcode| bench.target.opcode(Opcode::of_target(opcode as u16)).is_pure());
        let is_plain =
            rule.results == 1 && rule.tree.args.iter().all(|arg| matches!(arg.head, Head::Any | Head::Constant));
        if let (Head::Intrinsic(name), true) = (&rule.tree.head, is_pure && is_plain) {
            alternatives.entry((rule.place, rule.alternative)).or_default().push((rule, name));
        }
    }
    let (mut cases, mut mistakes) = (Vec::new(), Vec::new());
    for variants in alternatives.values() {
        let before = cases.len();
        for &(rule, name) in variants {
            let fires = |case: &Case| {
                let text = module(bench, "ours", &[case]) + &case.declaration;
                let compiled = golden::compile(bench.target, text.as_bytes(), false, Product::Object);
                (bench.subject.take_fired)().contains(&rule.mark) && compiled.is_ok()
            };
            let tries = if rule.tree.args.iter().all(|arg| matches!(arg.head, Head::Any)) { 1 } else { TRIES };
            cases.extend((0..tries).filter_map(|_| Case::new(rule, name, &mut random)).find(fires));
        }
        if cases.len() == before {
            let rule = variants[0].0;
            mistakes.push(rule.place.mistake(format_args!("no case makes the rule for `{}` fire", rule.tree)));
        }
    }
    if cases.is_empty() || !bench.tools.can_run() || bench.tools.front_end.is_empty() {
        return Ok(mistakes);
    }
    let (tools, mut cases) = (&bench.tools, Vec::from_iter(&cases));
    keep_accepted(bench, &mut cases)?;
    // The front end declares each intrinsic, with the suffixes that its types call for.
    tools.write("ours.ll", module(bench, "ours", &cases))?;
    tools.run(&tools.front_end, &["-w", "-c", "-emit-llvm", "ours.ll", "-o", "ours.bc"])?;
    let object = golden::compile(bench.target, &tools.read("ours.bc")?, true, Product::Object);
    tools.write("ours.o", object.map_err(|error| error.to_string())?)?;

    let names = Vec::from_iter((0..cases.len()).flat_map(|index| [format!("ours{index}"), format!("theirs{index}")]));
    let frames = Vec::from_iter((0..cases.len() * RUNS).map(|run| (run / RUNS, cases[run / RUNS].frame(&mut random))));
    let runs =
        Vec::from_iter(frames.iter().flat_map(|(index, frame)| [0, 1].map(|side| (2 * index + side, &frame[..]))));
    let outcomes = tools.run_cases(&["ours.o".into(), "theirs.o".into()], &names, &runs)?;
    for ((index, frame), [ours, theirs]) in frames.iter().zip(outcomes.as_chunks().0) {
        if (ours.signal, &ours.frame) != (theirs.signal, &theirs.frame) {
            let Case { rule, types, .. } = cases[*index];
            let inputs = Vec::from_iter(frame.chunks(SLOT).take(types.len()).map(numbers::hex)).join(", ");
            let [ours, theirs] =
                [ours, theirs].map(|own| format!("{} (signal {})", numbers::hex(&own.frame[..SLOT]), own.signal));
            let mistake = rule.place.mistake(format_args!("the code for `{}` differs from the front end's", rule.tree));
            mistakes.push(
                mistake.help(format_args!("on the inputs ({inputs})\n  described: {ours}\n  front end: {theirs}")),
            );
        }
    }
    Ok(mistakes)
}
