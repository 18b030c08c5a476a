//! The Rust-like expressions of descriptions: their syntax, and the numbers and conditions that they compute.

mod builtins;
mod evaluate;
mod scope;

pub use evaluate::{Language, Pure, Val, binary, is_built_in};
pub use scope::{Definition, Definitions, Environment, Scope};

use crate::mistake::{Place, Result};
use crate::source::Word;
use quote::ToTokens;
use syn::parse::Parser;
use syn::spanned::Spanned;

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: Kind,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Int(i64),
    Bool(bool),
    Anything,
    /// `name` or `name::<type>`
    Name(String, Vec<Word>),
    Call(Call),
    Method(Box<Expr>, Call),
    Unary(char, Box<Expr>),
    Binary(String, Box<Expr>, Box<Expr>),
    Assign(Box<Expr>, Box<Expr>),
    Let(String, Box<Expr>),
    Tuple(Vec<Expr>),
    Block(Vec<Expr>),
    If(Box<Expr>, Box<Expr>, Option<Box<Expr>>),
    /// The arms' patterns are alternatives; none stands for `_`.
    Match(Box<Expr>, Vec<(Vec<Expr>, Expr)>),
    Range(Box<Expr>, Box<Expr>),
    Closure(String, Box<Expr>),
}

#[derive(Clone, Debug)]
pub struct Call {
    pub name: String,
    pub types: Vec<Word>,
    pub args: Vec<Expr>,
    pub place: Place,
}

impl Call {
    pub fn takes(&self, count: usize) -> Result<&[Expr]> {
        if self.args.len() == count {
            return Ok(&self.args);
        }
        let (name, given) = (&self.name, self.args.len());
        Err(self.place.mistake(format_args!("`{name}` takes {count} arguments, but is given {given}")))
    }
}

impl Expr {
    /// Reads one expression, or several statements as a block.
    pub fn parse(word: &Word) -> Result<Expr> {
        let reader = Reader(word.place);
        let statements = syn::Block::parse_within.parse_str(&word.text).map_err(|error| {
            let place = Some(reader.place(error.span())).filter(|place| place.start < place.end);
            place.unwrap_or(word.place).mistake(format_args!("cannot read this expression: {error}"))
        })?;
        reader.block(&statements, word.place)
    }

    pub fn name(name: &str, place: Place) -> Expr {
        Expr { kind: Kind::Name(name.to_owned(), Vec::new()), place }
    }

    pub fn as_name(&self) -> Result<&str> {
        match &self.kind {
            Kind::Name(name, _) => Ok(name),
            _ => Err(self.place.mistake("expected a name")),
        }
    }

    /// Its statements if it is a block, and otherwise itself.
    pub fn statements(&self) -> &[Expr] {
        match &self.kind {
            Kind::Block(statements) => statements,
            _ => std::slice::from_ref(self),
        }
    }

    /// The calls in it, as far as they are joined by operators, `let`s and other calls.
    pub fn calls(&self) -> Vec<&Call> {
        match &self.kind {
            Kind::Call(call) => [call].into_iter().chain(call.args.iter().flat_map(Expr::calls)).collect(),
            Kind::Let(_, a) => a.calls(),
            Kind::Binary(_, a, b) => [a.calls(), b.calls()].concat(),
            Kind::Block(items) => items.iter().flat_map(Expr::calls).collect(),
            _ => Vec::new(),
        }
    }

    /// A copy with each name that `replacement` knows replaced.
    pub fn substitute(&self, replacement: &impl Fn(&str) -> Option<Expr>) -> Expr {
        let one = |expr: &Expr| Box::new(expr.substitute(replacement));
        let all = |exprs: &[Expr]| exprs.iter().map(|expr| expr.substitute(replacement)).collect();
        let call = |call: &Call| Call { args: all(&call.args), ..call.clone() };
        let kind = match &self.kind {
            Kind::Name(name, types) => match replacement(name) {
                Some(Expr { kind: Kind::Name(other, own), place }) if own.is_empty() => {
                    return Expr { kind: Kind::Name(other, types.clone()), place };
                }
                other => return other.unwrap_or_else(|| self.clone()),
            },
            Kind::Int(_) | Kind::Bool(_) | Kind::Anything => self.kind.clone(),
            Kind::Call(own) => Kind::Call(call(own)),
            Kind::Method(receiver, own) => Kind::Method(one(receiver), call(own)),
            Kind::Unary(op, a) => Kind::Unary(*op, one(a)),
            Kind::Binary(op, a, b) => Kind::Binary(op.clone(), one(a), one(b)),
            Kind::Assign(a, b) => Kind::Assign(one(a), one(b)),
            Kind::Let(name, a) => Kind::Let(name.clone(), one(a)),
            Kind::Tuple(items) => Kind::Tuple(all(items)),
            Kind::Block(items) => Kind::Block(all(items)),
            Kind::If(condition, a, b) => Kind::If(one(condition), one(a), b.as_deref().map(one)),
            Kind::Match(a, arms) => Kind::Match(one(a), arms.iter().map(|(on, to)| (on.clone(), *one(to))).collect()),
            Kind::Range(a, b) => Kind::Range(one(a), one(b)),
            Kind::Closure(name, a) => Kind::Closure(name.clone(), one(a)),
        };
        Expr { kind, place: self.place }
    }
}

/// Reads `name` or `name(a, b)`, as a key that defines something spells it.
pub fn signature(key: &Word) -> Result<(String, Vec<String>)> {
    match Expr::parse(key)?.kind {
        Kind::Name(name, _) if !name.contains('.') => Ok((name, Vec::new())),
        Kind::Call(call) => {
            let mut parameters = Vec::new();
            for arg in &call.args {
                let name = Word { text: arg.as_name()?.to_owned(), place: arg.place }.as_name()?.to_owned();
                if parameters.contains(&name) {
                    return Err(arg.place.mistake(format_args!("there is already a parameter `{name}`")));
                }
                parameters.push(name);
            }
            Ok((call.name, parameters))
        }
        _ => Err(key.place.mistake("expected `name` or `name(a, b)`")),
    }
}

/// Turns syn's tree for the text at a place into ours, refusing the rest of Rust.
struct Reader(Place);

impl Reader {
    fn place(&self, span: proc_macro2::Span) -> Place {
        self.0.slice(span.byte_range())
    }

    fn refuse<T>(&self, syntax: &impl Spanned) -> Result<T> {
        Err(self.place(syntax.span()).mistake("a description cannot say this"))
    }

    fn block(&self, statements: &[syn::Stmt], place: Place) -> Result<Expr> {
        let statement = |statement: &syn::Stmt| match statement {
            syn::Stmt::Expr(expr, _) => self.expr(expr),
            syn::Stmt::Local(syn::Local { pat, init: Some(init), .. }) => {
                let kind = Kind::Let(self.binding(pat)?, Box::new(self.expr(&init.expr)?));
                Ok(Expr { kind, place: self.place(statement.span()) })
            }
            _ => self.refuse(statement),
        };
        let mut statements = statements.iter().map(statement).collect::<Result<Vec<_>>>()?;
        match statements.len() {
            0 => Err(place.mistake("expected an expression")),
            1 => Ok(statements.remove(0)),
            _ => Ok(Expr { kind: Kind::Block(statements), place }),
        }
    }

    fn binding(&self, pattern: &syn::Pat) -> Result<String> {
        match pattern {
            syn::Pat::Ident(name) => self.name(&name.ident),
            _ => self.refuse(pattern),
        }
    }

    fn name(&self, name: &syn::Ident) -> Result<String> {
        Word { text: name.to_string(), place: self.place(name.span()) }.as_name().map(String::from)
    }

    fn word(&self, ty: &syn::GenericArgument) -> Word {
        Word { text: ty.to_token_stream().to_string(), place: self.place(ty.span()) }
    }

    fn path(&self, path: &syn::Path) -> Result<(String, Vec<Word>)> {
        let (1, Some(segment)) = (path.segments.len(), path.segments.first()) else { return self.refuse(path) };
        let types = match &segment.arguments {
            syn::PathArguments::AngleBracketed(types) => types.args.iter().map(|ty| self.word(ty)).collect(),
            _ => Vec::new(),
        };
        Ok((self.name(&segment.ident)?, types))
    }

    fn literal(&self, literal: &syn::Lit) -> Result<Kind> {
        match literal {
            syn::Lit::Bool(flag) => Ok(Kind::Bool(flag.value)),
            syn::Lit::Int(int) => int.base10_parse::<u64>().map_or(self.refuse(int), |int| Ok(Kind::Int(int as i64))),
            _ => self.refuse(literal),
        }
    }

    fn arm(&self, pattern: &syn::Pat) -> Result<Vec<Expr>> {
        let place = self.place(pattern.span());
        match pattern {
            syn::Pat::Wild(_) => Ok(Vec::new()),
            syn::Pat::Lit(literal) => Ok(vec![Expr { kind: self.literal(&literal.lit)?, place }]),
            syn::Pat::Or(or) => Ok(or.cases.iter().map(|case| self.arm(case)).collect::<Result<Vec<_>>>()?.concat()),
            _ => Ok(vec![Expr::name(&self.binding(pattern)?, place)]),
        }
    }

    fn list<'a>(&self, exprs: impl IntoIterator<Item = &'a syn::Expr>) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn expr(&self, expr: &syn::Expr) -> Result<Expr> {
        use syn::Expr as E;
        let place = self.place(expr.span());
        let boxed = |expr: &syn::Expr| self.expr(expr).map(Box::new);
        let kind = match expr {
            E::Paren(inner) => return self.expr(&inner.expr),
            E::Block(block) => return self.block(&block.block.stmts, place),
            E::Lit(literal) => self.literal(&literal.lit)?,
            E::Infer(_) => Kind::Anything,
            E::Path(path) => self.path(&path.path).map(|(name, types)| Kind::Name(name, types))?,
            E::Call(call) if let E::Lit(syn::ExprLit { lit: syn::Lit::Str(name), .. }) = &*call.func => {
                Kind::Call(Call { name: name.value(), types: Vec::new(), args: self.list(&call.args)?, place })
            }
            E::Call(call) => {
                let E::Path(path) = &*call.func else { return self.refuse(&call.func) };
                let (name, types) = self.path(&path.path)?;
                Kind::Call(Call { name, types, args: self.list(&call.args)?, place })
            }
            E::MethodCall(call) => {
                let (name, place) = (self.name(&call.method)?, self.place(call.method.span()));
                let types = call.turbofish.iter().flat_map(|types| &types.args).map(|ty| self.word(ty)).collect();
                Kind::Method(boxed(&call.receiver)?, Call { name, types, args: self.list(&call.args)?, place })
            }
            E::Field(syn::ExprField { base, member: syn::Member::Named(last), .. }) => {
                Kind::Name(format!("{}.{}", self.expr(base)?.as_name()?, self.name(last)?), vec![])
            }
            E::Unary(unary) => match (&unary.op, boxed(&unary.expr)?) {
                (syn::UnOp::Neg(_), a) => match a.kind {
                    Kind::Int(int) => Kind::Int(int.wrapping_neg()),
                    _ => Kind::Unary('-', a),
                },
                (syn::UnOp::Not(_), a) => Kind::Unary('!', a),
                _ => return self.refuse(expr),
            },
            E::Binary(binary) => {
                Kind::Binary(binary.op.to_token_stream().to_string(), boxed(&binary.left)?, boxed(&binary.right)?)
            }
            E::Assign(assign) => Kind::Assign(boxed(&assign.left)?, boxed(&assign.right)?),
            E::Tuple(tuple) => Kind::Tuple(self.list(&tuple.elems)?),
            E::If(branch) => {
                let then = self.block(&branch.then_branch.stmts, self.place(branch.then_branch.span()))?;
                let otherwise = branch.else_branch.as_ref().map(|(_, otherwise)| boxed(otherwise)).transpose()?;
                Kind::If(boxed(&branch.cond)?, Box::new(then), otherwise)
            }
            E::Match(choice) => {
                let arms = choice.arms.iter().map(|arm| Ok((self.arm(&arm.pat)?, self.expr(&arm.body)?)));
                Kind::Match(boxed(&choice.expr)?, arms.collect::<Result<_>>()?)
            }
            E::Range(syn::ExprRange {
                start: Some(start),
                end: Some(end),
                limits: syn::RangeLimits::HalfOpen(_),
                ..
            }) => Kind::Range(boxed(start)?, boxed(end)?),
            E::Closure(closure) if closure.inputs.len() == 1 => {
                Kind::Closure(self.binding(&closure.inputs[0])?, boxed(&closure.body)?)
            }
            _ => return self.refuse(expr),
        };
        Ok(Expr { kind, place })
    }
}
