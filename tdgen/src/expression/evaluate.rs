//! Type-checks an expression and turns it into Rust, folding what is constant.

use super::{Call, Definitions, Environment, Expr, Kind, Scope, builtins};
use crate::ir::Type;
use crate::mistake::{Place, Result};
use crate::source::Data;
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

/// The result of an expression: known now, or the Rust that computes it.
#[derive(Clone, Debug)]
pub enum Val {
    Const(i64),
    Truth(bool),
    Number(TokenStream),
    Bool(TokenStream),
    /// A value of the IR, with its type if the pattern fixes that.
    Value(TokenStream, Option<Type>),
    /// A machine operand, with its class if it is known to be a register.
    Operand(TokenStream, Option<usize>),
    Nothing,
}

impl Val {
    pub fn is_bool(&self) -> bool {
        matches!(self, Val::Truth(_) | Val::Bool(_))
    }

    pub fn rust(&self) -> TokenStream {
        match self {
            Val::Const(number) => {
                let literal = Literal::i64_suffixed(*number);
                if *number < 0 { quote!((#literal)) } else { quote!(#literal) }
            }
            Val::Truth(truth) => quote!(#truth),
            Val::Number(code) | Val::Bool(code) | Val::Value(code, _) | Val::Operand(code, _) => code.clone(),
            Val::Nothing => quote!(()),
        }
    }

    /// The same kind of result, computed by other code.
    pub fn held_by(&self, code: TokenStream) -> Val {
        match self {
            Val::Const(_) | Val::Number(_) => Val::Number(code),
            Val::Truth(_) | Val::Bool(_) => Val::Bool(code),
            Val::Value(_, ty) => Val::Value(code, *ty),
            Val::Operand(_, class) => Val::Operand(code, *class),
            Val::Nothing => Val::Nothing,
        }
    }

    pub fn is_known(&self) -> bool {
        matches!(self, Val::Const(_) | Val::Truth(_))
    }

    pub fn and(self, other: Val) -> Val {
        match (self, other) {
            (Val::Truth(false), _) | (_, Val::Truth(false)) => Val::Truth(false),
            (Val::Truth(true), one) | (one, Val::Truth(true)) => one,
            (a, b) => {
                let (a, b) = (a.rust(), b.rust());
                Val::Bool(quote!((#a && #b)))
            }
        }
    }

    fn negated(self) -> Val {
        match self {
            Val::Truth(truth) => Val::Truth(!truth),
            other => {
                let code = other.rust();
                Val::Bool(quote!((!(#code))))
            }
        }
    }
}

type Unary = fn(i64) -> i64;
type Binary = fn(i64, i64) -> i64;

const UNARY: &[(&str, Unary)] = &[
    ("leading_zeros", builtins::leading_zeros),
    ("trailing_zeros", builtins::trailing_zeros),
    ("count_ones", builtins::count_ones),
];

/// The spelling in a description, the name in `builtins`, and the function.
const BINARY: &[(&str, &str, Binary)] = &[
    ("+", "plus", builtins::plus),
    ("-", "minus", builtins::minus),
    ("*", "times", builtins::times),
    ("/", "quotient", builtins::quotient),
    ("%", "remainder", builtins::remainder),
    ("<<", "shift_left", builtins::shift_left),
    (">>", "shift_signed", builtins::shift_signed),
    ("shift_right", "shift_right", builtins::shift_right),
    ("rotate_right", "rotate_right", builtins::rotate_right),
    ("low", "low", builtins::low),
    ("signed", "signed", builtins::signed),
    ("min", "min", builtins::min),
    ("max", "max", builtins::max),
];

/// The most turns that `find`, `count` and `all` may take.
const LOOP_LIMIT: i64 = 1024;

pub fn is_built_in(name: &str) -> bool {
    let functions = UNARY.iter().map(|row| row.0).chain(BINARY.iter().map(|row| row.0));
    functions.chain(["bits_of", "find", "count", "all"]).any(|own| own == name)
}

/// Applies an operator or a built-in function of two numbers.
pub fn binary(op: &str, a: &Val, b: &Val) -> Option<Val> {
    let (left, right) = (a.rust(), b.rust());
    let known = if let (Val::Const(a), Val::Const(b)) = (a, b) { Some((*a, *b)) } else { None };
    if let Some((_, name, function)) = BINARY.iter().find(|(spelling, ..)| *spelling == op) {
        let name = format_ident!("{name}");
        return Some(
            known.map_or(Val::Number(quote!(number::#name(#left, #right))), |(a, b)| Val::Const(function(a, b))),
        );
    }
    let (a, b) = known.unwrap_or_default();
    let folded = match op {
        "&" => Val::Const(a & b),
        "|" => Val::Const(a | b),
        "^" => Val::Const(a ^ b),
        "==" => Val::Truth(a == b),
        "!=" => Val::Truth(a != b),
        "<" => Val::Truth(a < b),
        "<=" => Val::Truth(a <= b),
        ">" => Val::Truth(a > b),
        ">=" => Val::Truth(a >= b),
        _ => return None,
    };
    let op: TokenStream = op.parse().expect("it is one of the operators above");
    Some(if known.is_some() { folded } else { folded.held_by(quote!((#left #op #right))) })
}

/// Numbers and conditions, plus whatever names and calls one kind of rule adds.
pub trait Language<'a> {
    fn scope(&mut self) -> &mut Scope<'a>;

    /// A call that only this language knows.
    fn own_call(&mut self, _: &Call) -> Result<Option<Val>> {
        Ok(None)
    }

    fn own_name(&mut self, _: &str) -> Option<Val> {
        None
    }

    /// The names that `own_call` knows, for hints.
    fn own_callables(&self) -> Vec<String> {
        Vec::new()
    }

    /// The number that a machine operand stands for, where it can stand for one.
    fn operand_as_number(&mut self, _: &TokenStream) -> Option<Val> {
        None
    }

    fn number(&mut self, expr: &Expr) -> Result<Val> {
        let value = self.evaluate(expr)?;
        self.as_number(value, expr.place)
    }

    fn as_number(&mut self, value: Val, place: Place) -> Result<Val> {
        let number = match value {
            Val::Const(_) | Val::Number(_) => Some(value),
            Val::Operand(code, None) => self.operand_as_number(&code),
            _ => None,
        };
        number
            .ok_or_else(|| place.mistake("expected a number").help("`constant(n)` in a pattern gives a value's number"))
    }

    fn constant(&mut self, expr: &Expr) -> Result<i64> {
        match self.number(expr)? {
            Val::Const(number) => Ok(number),
            _ => Err(expr.place.mistake("expected a number that is known before compiling anything")),
        }
    }

    fn condition(&mut self, expr: &Expr) -> Result<Val> {
        let value = self.evaluate(expr)?;
        if value.is_bool() {
            Ok(value)
        } else {
            Err(expr.place.mistake("expected a condition").help("compare it: `!= 0`"))
        }
    }

    /// A number or a condition.
    fn scalar(&mut self, expr: &Expr) -> Result<Val> {
        let value = self.evaluate(expr)?;
        if value.is_bool() { Ok(value) } else { self.as_number(value, expr.place) }
    }

    fn evaluate(&mut self, expr: &Expr) -> Result<Val> {
        match &expr.kind {
            Kind::Int(number) => Ok(Val::Const(*number)),
            Kind::Bool(truth) => Ok(Val::Truth(*truth)),
            Kind::Name(name, _) => self.look_up(name, expr.place),
            Kind::Call(call) => self.call(call),
            Kind::Unary('-', a) => Ok(binary("-", &Val::Const(0), &self.number(a)?).expect("`-` is an operator")),
            Kind::Unary(_, a) => Ok(match self.scalar(a)? {
                a if a.is_bool() => a.negated(),
                a => binary("^", &a, &Val::Const(-1)).expect("`^` is an operator"),
            }),
            Kind::Binary(op, a, b) => match op.as_str() {
                "&&" => Ok(self.condition(a)?.and(self.condition(b)?)),
                "||" => Ok(self.condition(a)?.negated().and(self.condition(b)?.negated()).negated()),
                _ => binary(op, &self.number(a)?, &self.number(b)?)
                    .ok_or_else(|| expr.place.mistake(format_args!("a description has no operator `{op}`"))),
            },
            Kind::If(condition, then, Some(otherwise)) => {
                let (condition, then) = (self.condition(condition)?, self.scalar(then)?);
                choose(condition, then, self.scalar(otherwise)?, expr.place)
            }
            Kind::Match(subject, arms) => self.choose_arm(subject, arms, expr.place),
            Kind::Block(statements) => self.block(statements),
            _ => Err(expr.place.mistake("this has no value here")),
        }
    }

    fn look_up(&mut self, name: &str, place: Place) -> Result<Val> {
        if let Some(value) = self.scope().variable(name) {
            return Ok(value.clone());
        }
        if let Some(setting) = self.scope().environment.values.get(name).cloned() {
            return match setting.data {
                Data::Text(_) => self.guarded(name, place, |own| own.evaluate(&Expr::parse(&setting.word()?)?)),
                Data::Bool(truth) => Ok(Val::Truth(truth)),
                _ => setting.int().map(Val::Const),
            };
        }
        let scope = self.scope();
        let constant = scope.environment.size(name).or_else(|| scope.definitions.constants.get(name).copied());
        constant.map(Val::Const).or_else(|| self.own_name(name)).ok_or_else(|| {
            let Scope { definitions, environment, variables, .. } = self.scope();
            let known = variables.iter().map(|(name, _)| name).chain(environment.values.keys());
            place.unknown("name", name, known.chain(definitions.constants.keys()))
        })
    }

    fn guarded(&mut self, name: &str, place: Place, work: impl FnOnce(&mut Self) -> Result<Val>) -> Result<Val> {
        if self.scope().active.iter().any(|active| active == name) {
            return Err(place.mistake(format_args!("`{name}` is defined by itself")));
        }
        self.scope().active.push(name.to_owned());
        let value = work(self);
        self.scope().active.pop();
        value
    }

    fn choose_arm(&mut self, subject: &Expr, arms: &[(Vec<Expr>, Expr)], place: Place) -> Result<Val> {
        let subject = self.number(subject)?;
        let Some(((_, default), arms)) = arms.split_last().filter(|((cases, _), _)| cases.is_empty()) else {
            return Err(place.mistake("a `match` must end with `_ =>`"));
        };
        let mut result = self.scalar(default)?;
        for (cases, value) in arms.iter().rev() {
            let mut differs = Val::Truth(!cases.is_empty());
            for case in cases {
                differs = differs.and(binary("!=", &subject, &Val::Const(self.constant(case)?)).expect("an operator"));
            }
            result = choose(differs, result, self.scalar(value)?, value.place)?;
        }
        Ok(result)
    }

    fn block(&mut self, statements: &[Expr]) -> Result<Val> {
        let (last, lets) = statements.split_last().expect("a block is never empty");
        let depth = self.scope().variables.len();
        let mut code = TokenStream::new();
        for statement in lets {
            let Kind::Let(name, value) = &statement.kind else { return Err(statement.place.mistake("expected `let`")) };
            let (value, ident) = (self.scalar(value)?, format_ident!("{name}_"));
            let rust = value.rust();
            code.extend(quote!(let #ident = #rust;));
            self.scope().bind(name, if value.is_known() { value } else { value.held_by(quote!(#ident)) });
        }
        let value = self.scalar(last)?;
        self.scope().variables.truncate(depth);
        let rust = value.rust();
        Ok(if value.is_known() { value } else { value.held_by(quote!(({ #code #rust }))) })
    }

    fn call(&mut self, call: &Call) -> Result<Val> {
        if let Some(value) = self.own_call(call)? {
            return Ok(value);
        }
        let name = call.name.as_str();
        if let Some(definition) = self.scope().definitions.functions.get(name) {
            let args = call.takes(definition.parameters.len())?;
            let args = args.iter().map(|arg| self.number(arg)).collect::<Result<Vec<_>>>()?;
            let (ident, rust): (_, Vec<_>) = (format_ident!("{name}_"), args.iter().map(Val::rust).collect());
            let mut callee = Pure::new(self.scope().definitions, &Environment::default());
            callee.0.active = self.scope().active.clone();
            let value = callee.inline(name, args)?;
            return Ok(if value.is_known() { value } else { value.held_by(quote!(#ident(#(#rust),*))) });
        }
        if let Some((_, function)) = UNARY.iter().find(|(own, _)| *own == name) {
            let (a, ident) = (self.number(&call.takes(1)?[0])?, format_ident!("{name}"));
            let rust = a.rust();
            return Ok(if let Val::Const(a) = a {
                Val::Const(function(a))
            } else {
                Val::Number(quote!(number::#ident(#rust)))
            });
        }
        if BINARY.iter().any(|(own, ..)| *own == name) {
            let args = call.takes(2)?;
            return Ok(binary(name, &self.number(&args[0])?, &self.number(&args[1])?).expect("it is in the table"));
        }
        match (name, &call.types[..]) {
            ("bits_of", [ty]) => Ok(Val::Const(self.scope().environment.ty(ty)?.lane_bits.into())),
            ("find" | "count" | "all", _) => self.bounded_loop(call),
            _ => {
                let builtin = UNARY.iter().map(|(name, _)| *name).chain(BINARY.iter().map(|(name, ..)| *name));
                let mut known = self.own_callables();
                known.extend(builtin.map(String::from).chain(self.scope().definitions.functions.keys().cloned()));
                Err(call.place.unknown("function", name, known))
            }
        }
    }

    /// `find(0..8, |i| ..)` is the first `i` for which the condition holds, or -1; `count` and `all` are as named.
    fn bounded_loop(&mut self, call: &Call) -> Result<Val> {
        let [Expr { kind: Kind::Range(start, end), .. }, Expr { kind: Kind::Closure(name, body), .. }] =
            call.takes(2)?
        else {
            return Err(call.place.mistake(format_args!("expected `{}(0..n, |i| condition)`", call.name)));
        };
        let (start, end, ident) = (self.number(start)?.rust(), self.number(end)?.rust(), format_ident!("{name}_"));
        self.scope().bind(name, Val::Number(quote!(#ident)));
        let body = self.condition(body).map(|body| body.rust());
        self.scope().variables.pop();
        let (body, range) = (body?, quote!((#start..#end).take(#LOOP_LIMIT as usize)));
        Ok(match call.name.as_str() {
            "find" => Val::Number(quote!(#range.find(|&#ident| #body).unwrap_or(-1))),
            "count" => Val::Number(quote!((#range.filter(|&#ident| #body).count() as i64))),
            _ => Val::Bool(quote!(#range.all(|#ident| #body))),
        })
    }
}

fn choose(condition: Val, then: Val, otherwise: Val, place: Place) -> Result<Val> {
    if then.is_bool() != otherwise.is_bool() {
        return Err(place.mistake("one branch gives a number, and another a condition"));
    }
    let (test, a, b) = (condition.rust(), then.rust(), otherwise.rust());
    Ok(match condition {
        Val::Truth(true) => then,
        Val::Truth(false) => otherwise,
        _ => then.held_by(quote!((if #test { #a } else { #b }))),
    })
}

/// The language of numbers alone.
pub struct Pure<'a>(pub Scope<'a>);

impl<'a> Pure<'a> {
    pub fn new(definitions: &'a Definitions, environment: &Environment) -> Self {
        Pure(Scope::new(definitions, environment))
    }

    /// The body of the function `name`, given `args`.
    pub(super) fn inline(&mut self, name: &str, args: Vec<Val>) -> Result<Val> {
        let definition = &self.0.definitions.functions[name];
        self.0.variables = definition.parameters.iter().cloned().zip(args).collect();
        self.guarded(name, definition.body.place, |own| own.scalar(&definition.body))
    }
}

impl<'a> Language<'a> for Pure<'a> {
    fn scope(&mut self) -> &mut Scope<'a> {
        &mut self.0
    }
}
