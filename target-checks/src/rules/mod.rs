//! Each rule is made to fire, and its code agrees with the interpreter.
//!
//! A rule's pattern becomes a small function (`case`), with random types and constants wherever the pattern leaves them
//! open. Selection is tried on such functions until some make the rule fire. All that are kept go into one program.

mod case;
mod compile;
mod context;
mod simulate;

pub use case::core_type;

use crate::numbers::hex;
use crate::tools::Outcome;
use crate::{Bench, Findings};
use backend_core::ir::{Effect, Op, Type, print_function};
use backend_core::machine;
use case::{Case, Run, SLOT, core_op};
use compile::{Mode, Probe};
use context::Callers;
use fastrand::Rng;
use interpreter::Stop;
use std::collections::{BTreeMap, BTreeSet};
use tdgen::ir::Slot;
use tdgen::mistake::{Mistake, Place};
use tdgen::rules::outline::{Head, Outline, Tree};

/// How many cases each alternative of a rule gets, shared between its variants.
const CASES_PER_ALTERNATIVE: usize = 24;
const TRIES_PER_CASE: usize = 40;
/// For an alternative that has not fired after its share.
const LAST_TRIES: usize = 10_000;
const RUNS_PER_CASE: usize = 16;
const CASES_PER_OPERATION: usize = 160;
/// After this many cases have failed to compile, the others are not run.
const MOST_REFUSALS: usize = 8;

/// Those that only legalization makes, and those whose operands a case cannot choose freely.
const OUTSIDE_OPERATIONS: &[Op] = &[
    Op::IcmpMask,
    Op::FcmpMask,
    Op::SelectBits,
    Op::LowHalf,
    Op::HighHalf,
    Op::Concat,
    Op::LookUpBytes,
    Op::SignBits,
    Op::Memcpy,
    Op::Memmove,
    Op::Memset,
];

/// A case that shows something.
struct Witness {
    case: Case,
    mode: Mode,
    /// The rule that it is for; none for an operation.
    place: Option<Place>,
    subject: String,
    fired: Vec<usize>,
    runs: Vec<Run>,
    /// It has an opcode that the emulator gets wrong.
    misleads_emulator: bool,
}

struct Search<'a> {
    bench: &'a Bench<'a>,
    probe: Probe<'a>,
    random: Rng,
    types: Vec<Type>,
    witnesses: Vec<Witness>,
}

pub fn check_rules(bench: &Bench, has_emulator: bool) -> Findings {
    let mut alternatives: BTreeMap<_, Vec<&Outline>> = BTreeMap::new();
    // Rows that formats share are written once, and are a rule for each format.
    let written = |rule: &Outline| {
        (rule.place, rule.opcodes.last().filter(|_| rule.is_meaning).map(|&own| &bench.model.opcodes[own].name))
    };
    bench.rules.iter().for_each(|rule| alternatives.entry((written(rule), rule.alternative)).or_default().push(rule));
    let mut search = Search::new(bench, bench.model.registers.held_types().map(core_type).collect());
    let (callers, mut fired, mut unfired) = (Callers::new(bench.rules), BTreeSet::new(), Vec::new());
    for variants in alternatives.values().filter(|variants| !matches!(variants[0].tree.head, Head::Intrinsic(_))) {
        let before = search.witnesses.len();
        let wanted = if matches!(variants[0].tree.head, Head::Constant) { 8 } else { 1 } * CASES_PER_ALTERNATIVE;
        let share = wanted.div_ceil(variants.len());
        for rule in variants {
            (0..share * TRIES_PER_CASE).filter(|&turn| search.try_rule(rule, &callers, turn)).take(share).count();
        }
        let mut last_tries = variants.iter().cycle().take(LAST_TRIES).enumerate();
        if search.witnesses.len() == before && !last_tries.any(|(turn, rule)| search.try_rule(rule, &callers, turn)) {
            unfired.push(variants[0]);
        } else {
            fired.insert(written(variants[0]));
        }
    }
    // A shared pattern may bring a rule alternatives that its own conditions exclude, so one that fires is enough.
    let (dead, spare): (Vec<_>, Vec<_>) = unfired.into_iter().partition(|rule| !fired.contains(&written(rule)));
    spare.iter().for_each(|rule| eprintln!("no case makes the alternative `{}` fire", rule.tree));
    let help = "another rule may take all that it matches, or its conditions may never hold";
    let never =
        |rule: &Outline| rule.place.mistake(format_args!("no case makes the rule for `{}` fire", rule.tree)).help(help);
    let mut mistakes = Vec::from_iter(dead.into_iter().map(never));
    mistakes.extend(search.judge(has_emulator)?);
    Ok(mistakes)
}

pub fn check_operations(bench: &Bench) -> Findings {
    let widths = [1, 5, 8, 16, 24, 32, 33, 64, 65, 128].map(Type::int);
    let floats = [Type::F16, Type::BF16, Type::F32, Type::F32, Type::F64, Type::F64, Type::F128];
    let vectors = bench.model.registers.held_types().map(core_type).filter(|ty| ty.is_vector());
    let odd_vectors = [(Type::I8, 3), (Type::I8, 4), (Type::I16, 2), (Type::I32, 3), (Type::I1, 8), (Type::F32, 3)]
        .map(|(lane, lanes)| lane.vector(lanes));
    let mut search = Search::new(bench, widths.into_iter().chain(floats).chain(vectors).chain(odd_vectors).collect());
    for operation in tdgen::ir::OPERATIONS.values() {
        let op = core_op(operation);
        if !(op.effect() == Effect::None || op.info().has_access) || OUTSIDE_OPERATIONS.contains(&op) {
            continue;
        }
        let tries = (0..CASES_PER_OPERATION * TRIES_PER_CASE / 8).filter(|_| {
            let mut args = vec![Tree::leaf(Head::Any, None); op.arity()];
            if op.arity() > 1 && !op.info().has_access && search.random.u8(..3) == 0 {
                args[op.arity() - 1].head = Head::Constant;
            }
            let mode = if search.random.u8(..4) == 0 { Mode::AllFeatures } else { Mode::Usual };
            search.try_tree(&Tree { args, ..Tree::leaf(Head::Op(operation), None) }, mode, None)
        });
        tries.take(CASES_PER_OPERATION).count();
    }
    let mut mistakes = search.unforeseen_refusals();
    mistakes.extend(search.judge(bench.tools.can_run())?);
    Ok(mistakes)
}

impl<'a> Search<'a> {
    fn new(bench: &'a Bench, types: Vec<Type>) -> Self {
        Search { bench, probe: Probe::new(bench), random: bench.random(), types, witnesses: Vec::new() }
    }

    /// What `tdgen check` and the manual say is covered must compile, once they say so of everything.
    fn unforeseen_refusals(&mut self) -> Vec<Mistake> {
        let (model, pointer) = (self.bench.model, self.bench.target.pointer());
        let rows = tdgen::coverage::rows(model, self.bench.rules);
        let is_whole = rows.iter().all(|row| row.how.is_covered() || row.op.effect != tdgen::ir::Effect::None);
        let refusal = |row: &tdgen::coverage::Row| {
            let of = |slot| [(Slot::T, row.t), (Slot::U, row.u)].into_iter().find(|own| own.0 == slot)?.1;
            let args = row.op.operands.iter().map(|&(_, slot)| Tree::leaf(Head::Any, of(slot))).collect();
            let tree = Tree { args, ..Tree::leaf(Head::Op(row.op), row.op.result.and_then(of)) };
            let error = self
                .probe
                .select(&Case::new(&tree, &self.types, pointer, &mut self.random)?, Mode::Usual, false)
                .err()?;
            Some(
                model
                    .description
                    .get("target")?
                    .place
                    .mistake(format_args!("`{tree}` should be covered, but: {error}")),
            )
        };
        rows.iter().filter(|row| is_whole && row.how.is_covered()).filter_map(refusal).collect()
    }

    fn try_rule(&mut self, rule: &Outline, callers: &Callers, turn: usize) -> bool {
        let mode = match self.random.u8(..4) {
            _ if turn < 2 => Mode::Usual,
            0 => Mode::ALL[self.random.usize(..Mode::ALL.len())],
            1 => Mode::AllFeatures,
            _ => Mode::Usual,
        };
        callers.around(&rule.tree, &mut self.random).is_some_and(|tree| self.try_tree(&tree, mode, Some(rule)))
    }

    /// Keeps a case for `tree`, if it compiles and the rule fires.
    fn try_tree(&mut self, tree: &Tree, mode: Mode, rule: Option<&Outline>) -> bool {
        let pointer = self.bench.target.pointer();
        let Some(case) = Case::new(tree, &self.types, pointer, &mut self.random) else { return false };
        let Ok(fired) = self.probe.select(&case, mode, self.random.bool()) else { return false };
        if rule.is_some_and(|rule| !rule.is_free && !fired.contains(&rule.mark)) || !self.links(&case, mode) {
            return false;
        }
        let mut runs = Vec::new();
        for _ in 0..4 * RUNS_PER_CASE {
            match case.run(pointer, &mut self.random) {
                Ok(run) => runs.push(run),
                // The rule has fired, but there is nothing to compare its code with.
                Err(Stop::Unsupported(_)) if rule.is_some() => break,
                Err(Stop::Unsupported(_) | Stop::OutOfBounds(_)) => return false,
                Err(_) => {}
            }
            if runs.len() == RUNS_PER_CASE {
                break;
            }
        }
        let is_faulty = |name: &str| self.bench.tools.emulator_faults.iter().any(|faulty| faulty == name);
        let has_fault = |code: &machine::Function| {
            let opcodes = code.insts.iter().map(|inst| self.bench.target.opcode(inst.opcode).name);
            opcodes.chain(code.runtime.iter().copied()).any(is_faulty)
        };
        let misleads_emulator = [false, true].into_iter().any(|optimize| {
            !self.bench.tools.emulator_faults.is_empty()
                && self.probe.select(&case, mode, optimize).is_ok()
                && has_fault(&self.probe.machine)
        });
        let subject = rule.map_or(tree, |rule| &rule.tree).to_string();
        self.witnesses.push(Witness {
            case,
            mode,
            place: rule.map(|rule| rule.place),
            subject,
            fired,
            runs,
            misleads_emulator,
        });
        true
    }

    /// Whether the runtime library is sure to have what the case just selected calls, and to take it as it is passed.
    fn links(&self, case: &Case, mode: Mode) -> bool {
        let pointer_bits = self.bench.target.pointer_bits;
        let is_usual = |ty: Type| match ty.lane() {
            Type::F16 | Type::BF16 => false,
            ty => ty.bits() <= 2 * pointer_bits,
        };
        let runtime = &self.probe.machine.runtime;
        runtime.is_empty()
            || mode != Mode::NoFeatures
                && case.function.insts.iter().all(|inst| is_usual(inst.ty))
                && !runtime.iter().any(|name| name.starts_with("__atomic"))
    }

    /// Runs the witnesses, and reports those that disagree with the interpreter.
    fn judge(mut self, has_emulator: bool) -> Findings {
        let mut failures = BTreeMap::new();
        if has_emulator {
            self.emulate(&mut failures)?;
        }
        self.simulate(has_emulator, &mut failures);
        let passed = self.witnesses.iter().enumerate().filter(|(index, _)| !failures.contains_key(index));
        let mut passes = BTreeMap::<usize, usize>::new();
        passed.flat_map(|(_, witness)| &witness.fired).for_each(|&mark| *passes.entry(mark).or_default() += 1);
        let mut mistakes: Vec<_> =
            failures.into_iter().map(|(index, what)| self.blame(&self.witnesses[index], &what, &passes)).collect();
        mistakes.sort_by_key(|mistake| mistake.0);
        Ok(mistakes.into_iter().map(|mistake| mistake.1).collect())
    }

    /// Points at the witness's rule, unless another that fired has never been seen to work. Also gives how often the
    /// culprit worked, as a wrong rule fails the cases of others too.
    fn blame(&self, witness: &Witness, what: &str, passes: &BTreeMap<usize, usize>) -> (usize, Mistake) {
        let rules = self.bench.rules.iter().filter(|rule| witness.fired.contains(&rule.mark));
        let rated = rules
            .map(|rule| (passes.get(&rule.mark).copied().unwrap_or(0), Some(rule.place) != witness.place, rule.place));
        let (passes, _, least_tried) = rated.min().unwrap_or_default();
        let place = witness.place.filter(|_| passes > 0).unwrap_or(least_tried);
        let mut function = witness.case.function.clone();
        function.symbol = self.probe.module.symbols.ids().next_back().unwrap_or_default();
        let (subject, mode, text) = (&witness.subject, witness.mode, print_function(&self.probe.module, &function));
        (
            passes,
            place
                .mistake(format_args!("the code for `{subject}` is wrong"))
                .help(format_args!("{what}\nwith the settings `{mode:?}`, in {text}")),
        )
    }

    fn emulate(&self, failures: &mut BTreeMap<usize, String>) -> Result<(), String> {
        let (mut objects, mut names, mut owners) = (Vec::new(), Vec::new(), Vec::new());
        for (mode, optimize) in Mode::ALL.into_iter().flat_map(|mode| [(mode, false), (mode, true)]) {
            let mut members = Vec::from_iter(
                (0..self.witnesses.len())
                    .filter(|&index| self.witnesses[index].mode == mode && !self.witnesses[index].misleads_emulator),
            );
            while !members.is_empty() && failures.len() < MOST_REFUSALS {
                let own = Vec::from_iter(members.iter().map(|index| format!("case{index}_{optimize}")));
                let cases = Vec::from_iter(members.iter().map(|&index| &self.witnesses[index].case));
                match compile::object(self.bench, &cases, &own, mode, optimize) {
                    Ok(object) => {
                        objects.push(format!("{mode:?}_{optimize}.o"));
                        self.bench.tools.write(&objects[objects.len() - 1], object)?;
                        names.extend(own);
                        owners.extend(members.drain(..).map(|index| (index, optimize)));
                    }
                    Err(error) => {
                        let position =
                            own.iter().position(|name| Some(&**name) == error.function()).ok_or(error.to_string())?;
                        failures
                            .insert(members.remove(position), format!("at {}: {}", level(optimize), error.message()));
                    }
                }
            }
        }
        if names.is_empty() {
            return Ok(());
        }
        let runs = Vec::from_iter(
            owners
                .iter()
                .enumerate()
                .flat_map(|(case, &(index, _))| self.witnesses[index].runs.iter().map(move |run| (case, run))),
        );
        let frames = Vec::from_iter(runs.iter().map(|&(case, run)| (case, &run.before[..])));
        for ((case, run), outcome) in runs.into_iter().zip(self.bench.tools.run_cases(&objects, &names, &frames)?) {
            let (index, optimize) = owners[case];
            if let Some(what) = self.difference(index, run, &outcome) {
                failures.entry(index).or_insert_with(|| format!("at {}, {what}", level(optimize)));
            }
        }
        Ok(())
    }

    fn simulate(&mut self, has_emulator: bool, failures: &mut BTreeMap<usize, String>) {
        let (mut simulator, mut meaningless, mut unchecked) =
            (simulate::Simulator::new(self.bench), BTreeSet::new(), 0);
        for (index, witness) in
            self.witnesses.iter().enumerate().filter(|(_, own)| !has_emulator || own.misleads_emulator)
        {
            if let Err(error) = self.probe.select(&witness.case, witness.mode, false) {
                failures.insert(index, error.to_string());
                continue;
            }
            let results =
                Vec::from_iter(witness.runs.iter().map(|run| simulator.run(&self.probe.machine, &run.before)));
            if results.iter().all(Result::is_err) {
                unchecked += 1;
                meaningless.extend(results.iter().filter_map(|result| result.as_ref().err()?.split('.').next()));
            }
            let wrong = witness
                .runs
                .iter()
                .zip(&results)
                .find_map(|(run, result)| self.difference(index, run, result.as_ref().ok()?));
            failures.extend(wrong.map(|what| (index, format!("on the simulator, {what}"))));
        }
        if unchecked > 0 {
            let (all, opcodes) = (self.witnesses.len(), Vec::from_iter(meaningless).join(" "));
            eprintln!("{unchecked} of {all} cases need an emulator, as `does` says too little about: {opcodes}");
        }
    }

    fn difference(&self, index: usize, run: &Run, outcome: &Outcome) -> Option<String> {
        let what = match (&run.after, outcome.signal) {
            (None, 0) => "it does not trap".to_owned(),
            (None, _) => return None,
            (Some(after), 0) => {
                let slot = after.first_difference(&outcome.frame)? / SLOT * SLOT;
                let [wanted, found] = [&after.bytes, &outcome.frame].map(|frame| hex(&frame[slot..slot + SLOT]));
                format!("the frame at {slot}\n  should hold {wanted}\n    but holds {found}")
            }
            (_, signal) => format!("it stops with signal {signal}"),
        };
        Some(format!(
            "on the inputs ({}), {what}",
            self.witnesses[index].case.show_inputs(&run.before, self.bench.target.pointer())
        ))
    }
}

fn level(optimize: bool) -> &'static str {
    if optimize { "-O2" } else { "-O0" }
}
