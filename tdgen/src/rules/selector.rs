//! Gathers the rules of a description (each opcode's `does`, and `[rules]`) and writes the selector.

use super::emit::{Emitter, Stage};
use super::matcher::Matcher;
use super::outline::{Outline, Tree};
use super::pattern::{Alternative, Expander, Pattern, Shape};
use super::tree::{Aspect, Branch, Path, Test, tree, with_operands};
use crate::expression::{Call, Definition, Environment, Expr, Kind, Language, Val};
use crate::ir::{OPERATIONS, Type};
use crate::mistake::{Mistakes, Place, Result};
use crate::model::{Family, Gives, Model, Opcode, OperandKind};
use crate::source::{Node, Word};
use indexmap::{IndexMap, IndexSet};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// One alternative of a pattern, for one variant.
struct Rule {
    /// The target's operation or the intrinsic that it belongs to; none for the IR's operations.
    operation: Option<String>,
    /// How many arguments an intrinsic has.
    arguments: Option<usize>,
    features: u64,
    tests: Vec<Test>,
    code: TokenStream,
    /// Code that returns true where the rule applies, if it covers just one instruction.
    probe: Option<TokenStream>,
    may_fail: bool,
    /// It always gives its first operand, unchanged.
    is_free: bool,
    rank: (i64, usize),
    /// Where it is written, unless it is only the commuted form of what is.
    written: Option<Place>,
    /// Its conditions, as code.
    guards: String,
    outline: Outline,
}

/// Where some rules come from.
struct Source<'a> {
    pattern: &'a Expr,
    patterns: &'a IndexMap<String, Definition>,
    condition: Option<&'a Expr>,
    action: Action<'a>,
    needs: u64,
    priority: i64,
    /// With waves, whether it is only for scalar values, or only for the others.
    is_scalar: Option<bool>,
}

enum Action<'a> {
    Opcode(usize),
    Emit(&'a Expr),
}

struct Gatherer<'a> {
    model: &'a Model<'a>,
    mistakes: &'a Mistakes,
    rules: Vec<Rule>,
    types: BTreeSet<Type>,
    /// The code of each mark.
    marks: IndexSet<String>,
}

/// Every rule, in the order that they are tried.
pub struct Rules {
    rules: Vec<Rule>,
    pub outlines: Vec<Outline>,
    /// The types that their code names.
    pub types: BTreeSet<Type>,
}

impl Rules {
    pub fn gather(model: &Model, mistakes: &Mistakes) -> Rules {
        let mut gatherer =
            Gatherer { model, mistakes, rules: Vec::new(), types: BTreeSet::new(), marks: IndexSet::new() };
        for (number, opcode) in model.opcodes.iter().enumerate() {
            if let Some(pattern) = opcode.does.as_ref().filter(|_| !opcode.is_recoding) {
                let (action, priority) = (Action::Opcode(number), opcode.priority);
                let source = Source {
                    pattern,
                    patterns: &opcode.patterns,
                    condition: None,
                    action,
                    needs: 0,
                    priority,
                    is_scalar: None,
                };
                gatherer.add(&source, &opcode.environment);
            }
        }
        for group in mistakes.note(model.description.section("rules")).unwrap_or_default() {
            for rule in mistakes.note(group.value.list()).unwrap_or_default() {
                mistakes.note(gatherer.add_written(&group.key.text, rule));
            }
        }
        let Gatherer { mut rules, types, .. } = gatherer;
        rules.sort_by_key(|rule| Reverse((rule.rank, rule.may_fail)));
        drop_shadowed(&mut rules, mistakes);
        refuse_ties(&rules, mistakes);
        Rules { outlines: rules.iter().map(|rule| rule.outline.clone()).collect(), rules, types }
    }

    /// The functions `select`, `is_native` and `is_free`.
    pub fn selector(&self, model: &Model) -> TokenStream {
        write(model, &self.rules)
    }
}

impl Gatherer<'_> {
    fn add_written(&mut self, group: &str, rule: &Node) -> Result<()> {
        let unit = ["vector", "scalar"].iter().position(|unit| self.model.has_waves() && group.starts_with(unit));
        for variant in &self.model.variants(&rule.words_at("for")?)? {
            let read = |word: &Word| Expr::parse(&variant.filled(word));
            let (pattern, emit) = (read(&rule.need("match")?.word()?)?, read(&rule.need("emit")?.word()?)?);
            let condition = rule.word_at("when")?.as_ref().map(read).transpose()?;
            let needs = Vec::from_iter(rule.words_at("needs")?.iter().map(|word| variant.filled(word)));
            let source = Source {
                pattern: &pattern,
                patterns: &self.model.definitions.patterns,
                condition: condition.as_ref(),
                action: Action::Emit(&emit),
                needs: Model::mask(&needs, &self.model.features, "feature")?,
                priority: rule.int_or("priority", 0)?,
                is_scalar: unit.map(|unit| unit == 1),
            };
            self.add(&source, variant);
        }
        Ok(())
    }

    fn add(&mut self, source: &Source, variant: &Environment) {
        for environment in &variant.each_type() {
            let expander = Expander { patterns: source.patterns, operations: &self.model.operations, environment };
            let alternatives = self.mistakes.note(expander.alternatives(source.pattern)).unwrap_or_default();
            for (index, mut alternative) in alternatives.into_iter().enumerate() {
                if let Action::Opcode(number) = source.action {
                    let opcode = &self.model.opcodes[number];
                    if !load_memory_operand(&mut alternative.pattern, opcode, environment) {
                        continue;
                    }
                    apply_operand_types(&mut alternative.pattern, opcode, environment);
                }
                for (form, pattern) in alternative.pattern.commutations().into_iter().enumerate() {
                    let rule = self.compile(source, &Alternative { pattern, ..alternative.clone() }, environment);
                    let rule = self.mistakes.note_variant(source.pattern.place, index, rule);
                    self.rules.extend(rule.map(|rule| Rule {
                        written: rule.written.filter(|_| form == 0),
                        outline: Outline { alternative: index, ..rule.outline },
                        ..rule
                    }));
                }
            }
        }
    }

    fn compile(&mut self, source: &Source, alternative: &Alternative, environment: &Environment) -> Result<Rule> {
        let (pattern, place) = (&alternative.pattern, source.pattern.place);
        let mut emitter = Emitter::new(self.model, environment, Stage::Selection);
        let default = match source.action {
            Action::Opcode(number) => {
                let result = self.model.opcodes[number].operands.iter().find(|operand| operand.is_result());
                result.and_then(|result| result.ty(environment))
            }
            Action::Emit(_) if matches!(pattern.shape, Shape::Intrinsic(..)) => None,
            Action::Emit(_) => environment.types.get("T").map(|types| types[0]),
        };
        let mut matcher = Matcher::new(&mut emitter);
        let result = matcher.root(pattern, default)?;
        let Matcher { mut tests, size, is_nested, .. } = matcher;
        if let Some(is_scalar) = source.is_scalar {
            tests.insert(
                1.min(tests.len()),
                Test { path: Path::default(), aspect: Aspect::Unit, is: is_scalar.to_string() },
            );
        }
        emitter.need_features(source.needs, place)?;
        alternative.conditions.iter().chain(source.condition).try_for_each(|condition| emitter.require(condition))?;
        let arguments = if let Shape::Intrinsic(_, args) = &pattern.shape { Some(args.len()) } else { None };
        if arguments.is_some() {
            let count = match source.action {
                Action::Opcode(number) => {
                    self.model.opcodes[number].operands.iter().filter(|own| own.is_result()).count()
                }
                Action::Emit(body) => match body.statements().last().map(|last| &last.kind) {
                    Some(Kind::Tuple(results)) => results.len(),
                    _ => result.iter().count(),
                },
            };
            emitter.expect_results(count, place)?;
        }
        let value = match source.action {
            Action::Emit(body) => emitter.body(body, result)?,
            Action::Opcode(number) => {
                let call = own_call(&self.model.opcodes[number], alternative, &mut emitter, place)?;
                emitter.instruction(number, &call, result)?
            }
        };
        let operation = match &pattern.shape {
            Shape::Target(name, _) | Shape::Intrinsic(name, _) => Some(name.clone()),
            _ => None,
        };
        let gives = operation.as_ref().and_then(|name| self.model.operations.get(name)).map(|own| own.gives);
        let is_free = operation.is_none()
            && value.rust().to_string() == "v0"
            && emitter.emits_nothing()
            && !emitter.may_fail
            && !is_nested;
        let returned = match (value, result) {
            (value, _) if gives == Some(Gives::Number) => emitter.as_number(value, place)?.rust(),
            (value, _) if matches!(gives, Some(Gives::Register(_))) => match value {
                Val::Value(value, _) => quote!(cx.register(#value)),
                Val::Operand(register, _) => register,
                _ => return Err(place.mistake("what this rule emits gives no register")),
            },
            (_, None) if gives.is_some() => quote!(),
            (Val::Value(value, _), Some(_)) => quote!(cx.forward(result, #value)),
            (Val::Operand(register, _), Some(_)) => quote!(cx.finish(result, #register)),
            (_, Some(_)) => return Err(place.mistake("what this rule emits gives no result")),
            (_, None) => quote!(true),
        };
        self.types.append(&mut emitter.types);
        let (mark, _) = self.marks.insert_full(emitter.code(returned.clone()).to_string());
        let outline = Outline {
            place,
            alternative: 0,
            mark,
            tree: Tree::new(pattern, &Path::default(), &tests),
            calls: std::mem::take(&mut emitter.calls),
            opcodes: std::mem::take(&mut emitter.opcodes),
            is_meaning: matches!(source.action, Action::Opcode(_)),
            settings: alternative.settings.clone(),
            conditions: alternative.conditions.clone(),
            results: emitter.results,
            may_fail: emitter.may_fail,
            is_free,
        };
        Ok(Rule {
            outline,
            guards: emitter.tests_then(quote!()).to_string(),
            probe: (!is_nested && operation.is_none()).then(|| emitter.tests_then(quote!(return true;))),
            operation,
            arguments,
            features: emitter.features,
            tests,
            code: emitter.code(quote!({ #[cfg(test)] fire(#mark); #returned })),
            may_fail: emitter.may_fail,
            is_free,
            rank: (source.priority, size),
            written: Some(place),
        })
    }
}

/// Where memory takes a register's place, puts a load there. False if the pattern has no value of that size to load.
fn load_memory_operand(pattern: &mut Pattern, opcode: &Opcode, environment: &Environment) -> bool {
    let Family::Head { loads: Some(variable) } = &opcode.family else { return true };
    let operand = opcode.operands.iter().find(|operand| operand.may_be_memory).expect("a family has one");
    if pattern.names != [operand.name.clone()] {
        return pattern.args_mut().iter_mut().any(|arg| load_memory_operand(arg, opcode, environment));
    }
    let (Ok(ty), Ok(loaded)) = (environment.ty(variable), opcode.environment.ty(variable)) else { return false };
    let ty = pattern.ty.unwrap_or(ty);
    let fits = matches!(pattern.shape, Shape::Any) && ty.bits() == loaded.bits();
    let address = Pattern { ty: None, ..pattern.clone() };
    let shape = Shape::Op(&OPERATIONS["load"], vec![address]);
    *pattern = Pattern { shape, names: Vec::new(), ty: Some(ty), place: pattern.place };
    fits
}

/// In a `does`, a register operand has its declared type, and a number operand stands for a constant.
fn apply_operand_types(pattern: &mut Pattern, opcode: &Opcode, environment: &Environment) {
    if let Some((_, operand)) = pattern.names.first().and_then(|name| opcode.operand(name)) {
        if matches!(operand.kind, OperandKind::Number(_)) {
            pattern.shape = Shape::Constant(Expr::name(&pattern.names.remove(0), pattern.place));
        }
        pattern.ty = pattern.ty.or_else(|| operand.ty(environment));
    }
    pattern.args_mut().iter_mut().for_each(|arg| apply_operand_types(arg, opcode, environment));
}

/// The call of `opcode` that its own `does` stands for.
fn own_call(opcode: &Opcode, alternative: &Alternative, emitter: &mut Emitter, place: Place) -> Result<Call> {
    let is_branch = matches!(alternative.pattern.shape, Shape::Op(op, _) if op.name == "br");
    let args = opcode.inputs().iter().map(|operand| {
        let name = &operand.name;
        match alternative.settings.iter().find(|(own, _)| own == name) {
            Some((_, value)) => Ok(value.clone()),
            None if emitter.scope().variable(name).is_some() => Ok(Expr::name(name, place)),
            None if is_branch && matches!(operand.kind, OperandKind::Address(_)) => {
                let args = vec![Expr { kind: Kind::Int(0), place }];
                Ok(Expr { kind: Kind::Call(Call { name: "edge".into(), types: vec![], args, place }), place })
            }
            None => Err(place
                .mistake(format_args!("this says nothing of the operand `{name}`"))
                .help(format_args!("use it in the pattern, or add `.with({name} = ..)`"))),
        }
    });
    Ok(Call { name: opcode.name.clone(), types: vec![], args: args.collect::<Result<_>>()?, place })
}

/// Drops each rule that comes after one with the same tests that cannot fail. One that was written so is a mistake.
fn drop_shadowed(rules: &mut Vec<Rule>, mistakes: &Mistakes) {
    let mut total: HashMap<(Option<String>, Vec<Test>), Option<Place>> = HashMap::new();
    rules.retain(|rule| {
        let key = (rule.operation.clone(), rule.tests.clone());
        let Some(earlier) = total.get(&key) else {
            if !rule.may_fail {
                total.insert(key, rule.written);
            }
            return true;
        };
        if let Some((place, _)) = rule.written.zip(*earlier).filter(|(own, earlier)| own != earlier) {
            let mistake = place.mistake("this rule never fires, as another always takes what it matches");
            mistakes.add(mistake.help("give one of them a `when` or a `priority`"));
        }
        false
    });
}

/// Of two rules with the same tests and the same conditions, only the one that happens to come first could fire.
fn refuse_ties(rules: &[Rule], mistakes: &Mistakes) {
    let mut first = HashMap::new();
    for (rule, place) in rules.iter().filter_map(|rule| Some((rule, rule.written?))) {
        if *first.entry((&rule.operation, &rule.tests, &rule.guards, rule.rank)).or_insert(place) != place {
            let mistake =
                place.mistake("this rule ties with another, which matches the same under the same conditions");
            mistakes.add(mistake.help("remove one, or give one another `when`"));
        }
    }
}

fn branch<'a>(rule: &'a Rule, code: &'a TokenStream) -> Branch<'a> {
    Branch { tests: rule.tests.iter().collect(), code, may_fail: rule.may_fail }
}

fn write(model: &Model, rules: &[Rule]) -> TokenStream {
    let mut by_op: IndexMap<&str, Vec<Branch>> = IndexMap::new();
    for rule in rules.iter().filter(|rule| rule.operation.is_none() && !rule.is_free) {
        let mut branch = branch(rule, &rule.code);
        let root = branch.tests.remove(0);
        debug_assert!(root.aspect == Aspect::Op && root.path.is_root());
        by_op.entry(&root.is).or_default().push(branch);
    }
    let (arms, functions): (Vec<_>, Vec<_>) = by_op
        .into_iter()
        .map(|(op, branches)| {
            let name = format_ident!("select_{}", heck::AsSnakeCase(op.trim_start_matches("Op :: ")).to_string());
            let (op, body) =
                (op.parse::<TokenStream>().expect("it is a path"), with_operands(&Path::default(), tree(branches)));
            let function =
                quote!(#[inline(never)] fn #name(cx: &mut Selector, v: Value, result: VReg) -> bool { #body false });
            (quote!(#op => #name(cx, v, result),), function)
        })
        .unzip();
    let operations = model.operations.iter().map(|(name, operation)| {
        let own = rules.iter().filter(|rule| rule.operation.as_ref() == Some(name));
        let body = tree(own.map(|rule| branch(rule, &rule.code)).collect());
        let parameters = operation.takes_value.iter().enumerate().map(|(index, &is_value)| {
            let path = Path::default().child(index);
            if is_value { quote!(#path: Value) } else { quote!(#path: i64) }
        });
        let (result, nothing) = match operation.gives {
            Gives::Nothing => Default::default(),
            Gives::Number => (quote!(-> i64), quote!(0)),
            Gives::Register(_) => (quote!(-> Operand), quote!(Operand::number(0))),
        };
        let function = format_ident!("operation_{name}");
        quote!(fn #function(cx: &mut Selector, #(#parameters),*) #result { #body cx.no_rule(#name); #nothing })
    });
    let intrinsics = intrinsics(rules);
    let yes = quote!(return true;);
    let native = tree(rules.iter().filter_map(|rule| Some(branch(rule, rule.probe.as_ref()?))).collect());
    let free = tree(rules.iter().filter(|rule| rule.is_free).map(|rule| branch(rule, &yes)).collect());
    quote! {
        fn select(cx: &mut Selector, v: Value, result: VReg) -> bool { match cx.root_op(v) { #(#arms)* _ => false } }
        fn is_native(cx: &View, v: Value) -> bool { #native false }
        fn is_free(cx: &View, v: Value) -> bool { #free false }
        #(#functions)*
        #(#operations)*

        #[cfg(test)]
        thread_local!(static FIRED: std::cell::RefCell<Vec<usize>> = Default::default());
        #[cfg(test)]
        fn fire(mark: usize) { FIRED.with_borrow_mut(|fired| fired.push(mark)) }
        /// The marks of the rules that fired on this thread since it was last asked.
        #[cfg(test)]
        pub fn take_fired() -> Vec<usize> { FIRED.take() }
        #intrinsics
    }
}

/// A function for each intrinsic, and the table of them.
fn intrinsics(rules: &[Rule]) -> TokenStream {
    let mut by_name: BTreeMap<&str, BTreeMap<usize, Vec<Branch>>> = BTreeMap::new();
    for rule in rules {
        if let Some((name, count)) = rule.operation.as_deref().zip(rule.arguments) {
            by_name.entry(name).or_default().entry(count).or_default().push(branch(rule, &rule.code));
        }
    }
    let rows = by_name.into_iter().map(|(name, by_count)| {
        let trees = by_count.into_iter().map(|(count, branches)| {
            let (paths, body) = ((0..count).map(|index| Path::default().child(index)), tree(branches));
            quote!(if let &[#(#paths),*] = arguments { #body })
        });
        let own = rules.iter().filter(|rule| rule.operation.as_deref() == Some(name));
        let needs = own.fold(u64::MAX, |shared, rule| shared & rule.features);
        quote!(IntrinsicRules { name: #name, needs: #needs, select: |cx, v, arguments, result| { #(#trees)* false } })
    });
    quote!(static INTRINSICS: &[IntrinsicRules] = &[#(#rows),*];)
}
