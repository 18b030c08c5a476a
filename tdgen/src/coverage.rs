//! How a target compiles each operation of the IR on each common scalar type, with its default features.
//!
//! This foretells what the legalizer will do, without compiling any Rust. The `operations` check holds it to that.

use crate::expression::{Definitions, Expr, Kind};
use crate::ir::{Effect, OPERATIONS, Operation, Range, Slot, Type};
use crate::mistake::Mistakes;
use crate::model::Model;
use crate::rules::outline::{Head, Outline, Tree};
use indexmap::IndexMap;

/// The operations that the core compiles from the sequences, the conventions and other operations.
const BY_THE_CORE: &str = "undef local param result copy is_fpclass memcpy memmove memset prefetch alloca stack_save \
    stack_restore frame_address return_address lifetime_start lifetime_end va_start va_copy va_arg call intrinsic \
    inline_asm landing_pad jump switch invoke asm_goto tail_call ret unreachable wide_const cast_space \
    icmp_mask fcmp_mask select_bits tls_index push_result pop_result \
    first_lane spread words_of join_halves";

/// Those that the runtime library has, beside the group `mathematics`.
const BY_THE_RUNTIME: &str = "mul sdiv udiv srem urem fadd fsub fmul fdiv frem fcmp fpext fptrunc fptosi fptoui sitofp \
    uitofp minnum maxnum sqrt fma floor ceil ftrunc round roundeven rint nearbyint";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum How {
    /// By a rule of the target, which emits these opcodes.
    Rule(Vec<String>),
    /// In a wider type, or in halves.
    Resized,
    /// By a shared rule.
    Rewritten,
    Runtime,
    /// A shared rule would do, were this operation covered.
    WaitsFor(&'static str),
    Missing,
}

pub struct Row {
    pub op: &'static Operation,
    pub t: Option<Type>,
    pub u: Option<Type>,
    pub how: How,
}

/// A shared rule that matches whatever its operands are.
struct Rewrite {
    /// The operations that the target must have rules for.
    native: Vec<&'static Operation>,
    uses: Vec<&'static Operation>,
}

struct Coverage<'a> {
    model: &'a Model<'a>,
    rules: Vec<&'a Outline>,
    /// By the list of `legalize.toml` and the operation.
    shared: IndexMap<(String, &'static str), Vec<Rewrite>>,
    /// Those being worked out, which must not be explained by themselves.
    open: Vec<(&'static str, Option<Type>)>,
}

pub const TYPES: [Type; 7] =
    [Type::int(1), Type::int(8), Type::int(16), Type::int(32), Type::int(64), float(32), float(64)];

const fn float(lane_bits: u32) -> Type {
    Type { kind: "f", lane_bits, lanes: 0 }
}

fn is_listed(list: &str, op: &Operation) -> bool {
    list.split_whitespace().any(|name| name == op.name)
}

pub fn rows(model: &Model, rules: &[Outline]) -> Vec<Row> {
    let defaults =
        model.description.get("target").and_then(|target| target.words_at("default_features").ok()).unwrap_or_default();
    let features = Model::mask(&defaults, &model.features, "feature").unwrap_or(0);
    let is_plain = |rule: &&Outline| rule.tree.args.iter().all(|arg| matches!(arg.head, Head::Any));
    let is_on = |rule: &&Outline| rule.opcodes.iter().all(|&opcode| model.opcodes[opcode].needs & !features == 0);
    let mut rules = Vec::from_iter(rules.iter().filter(is_plain).filter(is_on));
    rules.sort_by_key(|rule| (rule.may_fail, rule.tree.number.is_some()));
    let mut coverage = Coverage { model, rules, shared: shared_rules(), open: Vec::new() };
    let mut rows = Vec::new();
    for op in OPERATIONS
        .values()
        .filter(|op| !is_listed(BY_THE_CORE, op) && op.group != "vector" && op.t != Some(Range::Vector))
    {
        let choices = |range: Option<Range>| {
            range.map_or(vec![None], |range| TYPES.into_iter().filter(|ty| ty.is_in(range)).map(Some).collect())
        };
        for (t, u) in choices(op.t).into_iter().flat_map(|t| choices(op.u).into_iter().map(move |u| (t, u))) {
            let exists = match (t, u, op.changes) {
                (Some(t), Some(u), Some(change)) => t.comes_from(u, change),
                (_, Some(u), None) => u == Type::int(32),
                (Some(t), ..) if op.group == "atomics" => {
                    t.kind == "i" && (8..=model.pointer.bits()).contains(&t.bits())
                }
                (Some(t), ..) => t.bits() >= 16 || op.name != "bswap",
                _ => true,
            };
            rows.extend(exists.then(|| Row { op, t, u, how: coverage.how(op, t, u) }));
        }
    }
    rows
}

/// The type that `slot` stands for in a rule, unless it takes any.
fn variable(tree: &Tree, op: &Operation, slot: Slot) -> Option<Type> {
    let from_args =
        || op.operands.iter().zip(&tree.args).filter(|((_, own), _)| *own == slot).find_map(|(_, arg)| arg.ty);
    tree.ty.filter(|_| op.result == Some(slot)).or_else(from_args)
}

impl Coverage<'_> {
    fn is_held(&self, ty: Type) -> bool {
        self.model.registers.holder(ty).is_some()
    }

    fn rule(&self, op: &Operation, t: Option<Type>, u: Option<Type>) -> Option<How> {
        let fits = |rule: &&&Outline| {
            let is_it = rule.tree.is_op(&op.name) || op.name == "const" && matches!(rule.tree.head, Head::Constant);
            let takes = |slot, ty: Option<Type>| {
                ty.is_none_or(|ty| variable(&rule.tree, op, slot).map_or(self.is_held(ty), |own| own == ty))
            };
            is_it && takes(Slot::T, t) && takes(Slot::U, u)
        };
        let rule = self.rules.iter().find(fits)?;
        let opcodes = rule.opcodes.iter().map(|&opcode| self.model.opcodes[opcode].name.clone());
        let calls = rule.calls.iter().filter(|call| call.name != crate::model::MEMORY);
        Some(How::Rule(calls.map(|call| format!("{}(..)", call.name)).chain(opcodes).collect()))
    }

    fn how(&mut self, op: &'static Operation, t: Option<Type>, u: Option<Type>) -> How {
        if let Some(rule) = self.rule(op, t, u) {
            return rule;
        }
        if self.open.contains(&(&op.name, t)) {
            return How::Missing;
        }
        self.open.push((&op.name, t));
        let how = self.legalized(op, t, u);
        self.open.pop();
        how
    }

    fn legalized(&mut self, op: &'static Operation, t: Option<Type>, u: Option<Type>) -> How {
        let (name, pointer) = (op.name.as_str(), self.model.pointer);
        let is_illegal = [t, u].iter().flatten().any(|&ty| !self.is_held(ty));
        let is_moved = ["const", "load", "store", "trunc", "zext", "sext", "anyext", "bitcast"].contains(&name);
        let has = |list: &str| self.shared.contains_key(&(list.to_owned(), name));
        let is_int = |ty: Option<Type>| ty.is_some_and(|ty| ty.kind == "i");
        let wider = |ty: Option<Type>| {
            TYPES.into_iter().filter(move |wider| is_int(ty) && wider.kind == "i" && Some(*wider) > ty).map(Some)
        };
        let is_wide = t.is_some_and(|t| !self.is_held(t) && t.bits() > pointer.bits());
        let resizes = is_moved && (is_illegal || name == "bitcast" || op.u.is_none() && t == Some(Type::int(1)))
            || has("widen") && wider(t).any(|wider| self.rule(op, wider, u).is_some())
            || has("widen_source") && wider(u).any(|wider| self.rule(op, t, wider).is_some());
        let splits = has("split") && is_wide && is_int(t);
        let widens = has("widen") && is_int(t) && t < Some(Type::int(32));
        let mut waiting = None;
        if splits {
            waiting =
                Some(if self.how(op, Some(pointer), u).is_covered() { How::Resized } else { How::WaitsFor(name) });
        }
        if resizes || waiting == Some(How::Resized) {
            return How::Resized;
        }
        for index in 0..self.shared.get(&("expand".to_owned(), name)).map_or(0, Vec::len) {
            let rewrite = &self.shared[&("expand".to_owned(), name)][index];
            if rewrite.native.iter().all(|other| self.rule(other, t, u.filter(|_| other.u.is_some())).is_some()) {
                match rewrite
                    .uses
                    .clone()
                    .into_iter()
                    .filter(|other| other.name != name)
                    .find(|other| !self.covers(other, [t, u]))
                {
                    Some(other) => waiting = waiting.or(Some(How::WaitsFor(&other.name))),
                    None => return How::Rewritten,
                }
            }
        }
        let (word, exchange) = (Some(Type::int(32)), &OPERATIONS["cmpxchg"]);
        match waiting {
            _ if name == "atomic_rmw" && self.how(exchange, t, None).is_covered() => How::Rewritten,
            _ if name == "cmpxchg" && t < word && self.rule(exchange, word, None).is_some() => How::Resized,
            _ if is_listed(BY_THE_RUNTIME, op) || op.group == "mathematics" => How::Runtime,
            None if widens && self.how(op, word, u).is_covered() => How::Resized,
            waiting => waiting.unwrap_or(How::Missing),
        }
    }

    /// Whether `op` is covered where a rewrite on these `types` uses it. Conversions have rows of their own.
    fn covers(&mut self, op: &'static Operation, types: [Option<Type>; 2]) -> bool {
        let Some(range) = op.t.filter(|_| op.u.is_none()) else { return true };
        let own = types.into_iter().flatten().find(|ty| ty.is_in(range));
        self.how(op, own.or(types[0].map(|ty| Type::int(ty.bits()))), None).is_covered()
    }
}

impl How {
    pub fn is_covered(&self) -> bool {
        !matches!(self, How::Missing | How::WaitsFor(_))
    }
}

fn shared_rules() -> IndexMap<(String, &'static str), Vec<Rewrite>> {
    let (description, mut all) =
        (crate::rules::shared::sources().parse(&Mistakes::default()), IndexMap::<_, Vec<_>>::new());
    let definitions = Definitions::new(&description, &Mistakes::default()).unwrap_or_default();
    for list in description.section("rules").unwrap_or_default() {
        for rule in list.value.list().unwrap_or_default() {
            let expr = |key| Expr::parse(&rule.word_at(key).ok()??).ok();
            let (Some(pattern), Some(rewrite), when) = (expr("match"), expr("rewrite"), expr("when")) else { continue };
            let native = match when.as_ref().map(|when| &when.kind) {
                None => Vec::new(),
                Some(Kind::Call(call)) if call.name == "native" => {
                    Vec::from_iter(call.args[0].as_name().ok().and_then(|name| OPERATIONS.get(name)))
                }
                Some(_) => continue,
            };
            let is_general = |arg: &Expr| {
                arg.as_name().is_ok_and(|name| !definitions.constants.contains_key(name))
                    || matches!(arg.kind, Kind::Anything)
            };
            for call in pattern.calls().into_iter().filter(|call| call.args.iter().all(is_general)) {
                let Some(op) = OPERATIONS.get(&call.name) else { continue };
                let uses = rewrite
                    .calls()
                    .into_iter()
                    .filter_map(|call| OPERATIONS.get(&call.name))
                    .filter(|op| op.effect == Effect::None);
                all.entry((list.key.text.clone(), op.name.as_str()))
                    .or_default()
                    .push(Rewrite { native: native.clone(), uses: uses.collect() });
            }
        }
    }
    all
}

/// What a description still lacks, as lines for its author. None of it keeps the target from building.
pub fn still_to_describe(model: &Model, rules: &[Outline]) -> Vec<String> {
    let mut sequences =
        Vec::from_iter(model.sequences.iter().filter(|own| own.ways.is_empty()).map(|own| own.name.as_str()));
    sequences.dedup();
    let (mut missing, mut waiting) = (IndexMap::<&str, Vec<String>>::new(), Vec::new());
    for Row { op, t, u, how } in rows(model, rules) {
        match how {
            How::Missing => {
                let types = Vec::from_iter([u, t].iter().flatten().map(Type::to_string)).join("->");
                missing.entry(&op.name).or_default().push(types);
            }
            How::WaitsFor(_) => waiting.push(op.name.as_str()),
            _ => {}
        }
    }
    waiting.retain(|name| !missing.contains_key(name));
    waiting.dedup();
    let mut by_types = IndexMap::<String, Vec<&str>>::new();
    missing.into_iter().for_each(|(name, types)| by_types.entry(types.join(" ")).or_default().push(name));
    let sequences = (!sequences.is_empty()).then(|| format!("sequences with no way: {}", sequences.join(" ")));
    let missing = by_types.iter().map(|(types, names)| {
        format!("no rule for {}{}{types}", names.join(" "), if types.is_empty() { "" } else { ", on " })
    });
    let waiting =
        (!waiting.is_empty()).then(|| format!("once those have rules, the shared rules cover: {}", waiting.join(" ")));
    sequences.into_iter().chain(missing).chain(waiting).collect()
}
