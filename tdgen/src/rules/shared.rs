//! Compiles `shared/legalize.toml`: rules that rewrite IR into simpler IR, for types that are known only at run time.

use super::pattern::{Alternative, Expander, Shape};
use crate::expression::{Call, Definitions, Environment, Expr, Kind, Language, Scope, Val};
use crate::ir::{Immediate, OPERATIONS, Operation, Slot, Type};
use crate::mistake::{Mistakes, Result};
use crate::source::{Entry, Node, Sources, Word};
use indexmap::IndexMap;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

/// The legalizer's own steps, and a letter for each parameter: `t` a type, `v` a value and `n` a number.
const STEPS: &[(&str, &str)] = &[
    ("lo", "v"),
    ("hi", "v"),
    ("pair", "vv"),
    ("ones", "tn"),
    ("bit", "tn"),
    ("each_byte", "tn"),
    ("power_of_two", "tn"),
];

const KEYS: [&str; 3] = ["match", "when", "rewrite"];

pub(crate) fn sources() -> Sources {
    Sources::new([("shared/legalize.toml".to_owned(), include_str!("../../shared/legalize.toml").to_owned())])
}

/// The Rust that `backend-core`'s legalizer includes: a function for each list of rules.
pub fn shared_rules_rust() -> String {
    let written = crate::read(&sources(), |description, mistakes| {
        let definitions = mistakes.note(Definitions::new(description, mistakes))?;
        let groups = mistakes.note(description.section("rules"))?;
        let functions = groups.into_iter().map(|group| function(&definitions, group, mistakes));
        Some(functions.chain([definitions.rust(mistakes)]).collect())
    });
    written.map(crate::render).unwrap_or_else(|report| panic!("{report}"))
}

fn function(definitions: &Definitions, Entry { key, value }: &Entry, mistakes: &Mistakes) -> TokenStream {
    let mut arms: IndexMap<&str, TokenStream> = IndexMap::new();
    for rule in mistakes.note(value.list()).unwrap_or_default() {
        for (op, code) in mistakes.note(compile(definitions, rule)).unwrap_or_default() {
            arms.entry(&op.name).or_default().extend(code);
        }
    }
    let arms = arms.iter().map(|(name, rules)| {
        let op = &OPERATIONS[*name];
        let find = |slot| op.operand_of(slot).map(|index| quote!(cx.ir.ty(inst.args[#index])));
        let t = find(Slot::T).unwrap_or(quote!(inst.ty));
        let (variant, u) = (op.variant(), find(Slot::U).unwrap_or(quote!(inst.ty)));
        quote!(Op::#variant => { let (t, u) = (#t, #u); #rules })
    });
    let name = format_ident!("{}", key.text);
    quote! {
        pub fn #name(cx: &mut Legalizer, inst: &Inst, other: Type) -> Option<Value> {
            match inst.op { #(#arms)* _ => {} }
            None
        }
    }
}

fn compile(definitions: &Definitions, rule: &Node) -> Result<Vec<(&'static Operation, TokenStream)>> {
    if let Some(Entry { key, .. }) = rule.entries()?.find(|entry| !KEYS.contains(&entry.key.text.as_str())) {
        return Err(key.place.unknown("key", &key.text, KEYS));
    }
    let environment = &Environment::default();
    let expander = Expander { patterns: &definitions.patterns, operations: &IndexMap::new(), environment };
    let rewrite = Expr::parse(&rule.need("rewrite")?.word()?)?;
    let when = rule.word_at("when")?.as_ref().map(Expr::parse).transpose()?;
    let compile_one = |Alternative { pattern, conditions, .. }| {
        let Shape::Op(op, args) = pattern.shape else { return Err(pattern.place.mistake("expected an operation")) };
        let mut rewriter = Rewriter { scope: Scope::new(definitions, environment), op, code: quote!(), names: 0 };
        let numbers = args.len() - op.operands.len();
        for (position, arg) in args.iter().enumerate() {
            let index = position.saturating_sub(numbers);
            arg.names.iter().for_each(|name| rewriter.scope.bind(name, Val::Value(quote!(inst.args[#index]), None)));
            match &arg.shape {
                Shape::Any => {}
                Shape::Number(number) => rewriter.match_number(number, quote!(Some(i64::from(inst.imm))))?,
                Shape::Constant(number) => rewriter.match_number(number, quote!(cx.as_number(inst.args[#index])))?,
                _ => return Err(arg.place.mistake("a shared rule matches one operation")),
            }
        }
        for condition in conditions.iter().chain(&when) {
            let condition = rewriter.condition(condition)?.rust();
            rewriter.code.extend(quote!(if !(#condition) { break 'rule; }));
        }
        let (result, code) = (rewriter.rewrite(&rewrite)?, rewriter.code);
        Ok((op, quote!('rule: { #code return Some(#result); })))
    };
    expander.alternatives(&Expr::parse(&rule.need("match")?.word()?)?)?.into_iter().map(compile_one).collect()
}

struct Rewriter<'a> {
    scope: Scope<'a>,
    op: &'static Operation,
    code: TokenStream,
    names: usize,
}

impl Rewriter<'_> {
    fn keep(&mut self, code: TokenStream) -> TokenStream {
        self.names += 1;
        let name = format_ident!("x{}", self.names);
        self.code.extend(quote!(let #name = #code;));
        quote!(#name)
    }

    fn match_number(&mut self, pattern: &Expr, found: TokenStream) -> Result<()> {
        let found = self.keep(quote!(match #found { Some(number) => number, None => break 'rule }));
        match &pattern.kind {
            Kind::Anything => {}
            Kind::Name(name, _) if !self.scope.definitions.constants.contains_key(name) => {
                self.scope.bind(name, Val::Number(found))
            }
            _ => {
                let wanted = self.number(pattern)?.rust();
                self.code.extend(quote!(if #found != #wanted { break 'rule; }));
            }
        }
        Ok(())
    }

    fn rewrite(&mut self, body: &Expr) -> Result<TokenStream> {
        let (last, lets) = body.statements().split_last().expect("a block is never empty");
        for statement in lets {
            let Kind::Let(name, value) = &statement.kind else { return Err(statement.place.mistake("expected `let`")) };
            let value = self.evaluate(value)?;
            let kept = value.held_by(self.keep(value.rust()));
            self.scope.bind(name, kept);
        }
        let value = self.evaluate(last)?;
        Ok(self.as_value(value, &quote!(inst.ty)))
    }

    /// A number stands for the constant of type `ty`.
    fn as_value(&mut self, value: Val, ty: &TokenStream) -> TokenStream {
        let code = value.rust();
        if matches!(value, Val::Value(..)) { code } else { self.keep(quote!({ let ty = #ty; cx.number(ty, #code) })) }
    }

    fn ty(&self, word: Option<&Word>) -> Result<TokenStream> {
        let Some(word) = word else { return Ok(quote!(t)) };
        Ok(match word.text.as_str() {
            "T" => quote!(t),
            "U" => quote!(u),
            "W" => quote!(other),
            "H" => quote!(half(t)),
            "D" => quote!(double(t)),
            "I" => quote!(t.as_int()),
            "J" => quote!(u.as_int()),
            _ => {
                let ty = Type::parse(word)?.constant();
                quote!(t.with_lane(#ty))
            }
        })
    }

    fn operation(&mut self, op: &Operation, call: &Call) -> Result<TokenStream> {
        let is_same = call.name == "same";
        let has_number = matches!(op.immediate, Some(Immediate::Number(_))) && !is_same;
        let (number, args) = call.takes(op.operands.len() + usize::from(has_number))?.split_at(has_number.into());
        let immediate = match number {
            [number] => self.number(number).map(|number| number.rust()).map(|number| quote!(#number as u32))?,
            _ if is_same => quote!(inst.imm),
            _ => quote!(0),
        };
        let args = args.iter().map(|arg| self.evaluate(arg)).collect::<Result<Vec<_>>>()?;
        let given = self.ty(call.types.first())?;
        let type_of = |wanted: Slot| {
            let typed =
                op.operands.iter().zip(&args).find(|((_, slot), arg)| *slot == wanted && matches!(arg, Val::Value(..)));
            typed.map(|(_, arg)| arg.rust()).map_or(given.clone(), |value| quote!(cx.ir.ty(#value)))
        };
        let types: Vec<_> = op.operands.iter().map(|&(_, slot)| type_of(slot)).collect();
        let t = type_of(Slot::T);
        let result = match op.result {
            Some(Slot::Bool) => quote!(#t.with_lane(Type::I1)),
            Some(Slot::Lane) => quote!(#t.lane()),
            _ => t,
        };
        let args: Vec<_> = args.into_iter().zip(&types).map(|(arg, ty)| self.as_value(arg, ty)).collect();
        let variant = op.variant();
        Ok(self.keep(quote!({ let new = Inst::new(Op::#variant, #result, [#(#args),*]); cx.rewritten(new.with_imm(#immediate)) })))
    }

    fn step(&mut self, parameters: &str, call: &Call) -> Result<TokenStream> {
        let ty = parameters.starts_with('t').then(|| self.ty(call.types.first())).transpose()?.into_iter();
        let parameters = parameters.trim_start_matches('t');
        let mut args = Vec::new();
        for (kind, arg) in parameters.chars().zip(call.takes(parameters.len())?) {
            let value = if kind == 'n' { self.number(arg)? } else { self.evaluate(arg)? };
            args.push(if kind == 'n' { value.rust() } else { self.as_value(value, &quote!(half(t))) });
        }
        let method = format_ident!("{}", call.name);
        Ok(self.keep(quote!(cx.#method(#(#ty,)* #(#args),*))))
    }
}

impl<'a> Language<'a> for Rewriter<'a> {
    fn scope(&mut self) -> &mut Scope<'a> {
        &mut self.scope
    }

    fn own_name(&mut self, name: &str) -> Option<Val> {
        match name {
            "bits" => Some(Val::Number(quote!(i64::from(t.lane_bits())))),
            "is_vector" => Some(Val::Bool(quote!(t.is_vector()))),
            "is_brain" => Some(Val::Bool(quote!(t.lane() == Type::BF16))),
            "from_brain" => Some(Val::Bool(quote!(u.lane() == Type::BF16))),
            "is_float" => Some(Val::Bool(quote!(t.is_float()))),
            _ => None,
        }
    }

    fn own_call(&mut self, call: &Call) -> Result<Option<Val>> {
        let name = call.name.as_str();
        let value = match (name, OPERATIONS.get(name), STEPS.iter().find(|(own, _)| *own == name)) {
            (_, Some(op), _) => self.operation(op, call)?,
            ("same", ..) => self.operation(self.op, call)?,
            (.., Some((_, parameters))) => self.step(parameters, call)?,
            ("bits_of", ..) => {
                let ty = self.ty(call.types.first())?;
                return Ok(Some(Val::Number(quote!(i64::from(#ty.lane_bits())))));
            }
            ("native", ..) => {
                let arg = &call.takes(1)?[0];
                let unknown = || arg.place.unknown("operation", arg.as_name().unwrap_or_default(), OPERATIONS.keys());
                let variant = OPERATIONS.get(arg.as_name()?).ok_or_else(unknown)?.variant();
                let (t, u) = (self.ty(call.types.first())?, self.ty(call.types.get(1))?);
                return Ok(Some(Val::Bool(quote!(cx.has_native(Op::#variant, #t, #u)))));
            }
            _ => return Ok(None),
        };
        Ok(Some(Val::Value(value, None)))
    }
}
