//! Writes a pattern out as its alternatives, with named patterns replaced.

use crate::expression::{Call, Definition, Definitions, Environment, Expr, Kind, Language, Pure, Val};
use crate::ir::{Immediate, OPERATIONS, Operation, Type};
use crate::mistake::{Place, Result};
use crate::model::TargetOperation;
use crate::source::Word;
use indexmap::IndexMap;

/// Named patterns may nest this deep; deeper, one must be defined by itself.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug)]
pub struct Pattern {
    pub shape: Shape,
    /// The variables that the value is bound to.
    pub names: Vec<String>,
    pub ty: Option<Type>,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub enum Shape {
    Any,
    /// A constant, or a vector with it in each lane, whose number matches this.
    Constant(Expr),
    /// An argument that is a number rather than a value.
    Number(Expr),
    /// With the operation's number first, if it has one.
    Op(&'static Operation, Vec<Pattern>),
    Target(String, Vec<Pattern>),
    /// A call of the intrinsic of this name, which has no type suffixes.
    Intrinsic(String, Vec<Pattern>),
}

#[derive(Clone, Debug)]
pub struct Alternative {
    pub pattern: Pattern,
    pub conditions: Vec<Expr>,
    /// The operands that `with` gives.
    pub settings: Vec<(String, Expr)>,
}

pub struct Expander<'a> {
    pub patterns: &'a IndexMap<String, Definition>,
    pub operations: &'a IndexMap<String, TargetOperation>,
    pub environment: &'a Environment,
}

impl Expander<'_> {
    pub fn alternatives(&self, expr: &Expr) -> Result<Vec<Alternative>> {
        self.expand(expr, 0)
    }

    fn expand(&self, expr: &Expr, depth: usize) -> Result<Vec<Alternative>> {
        let leaf = |shape, names, ty| Ok(vec![Alternative::of(Pattern { shape, names, ty, place: expr.place })]);
        if depth > MAX_DEPTH {
            return Err(expr.place.mistake("this pattern is defined by itself"));
        }
        match &expr.kind {
            Kind::Anything => leaf(Shape::Any, vec![], None),
            Kind::Int(_) => leaf(Shape::Constant(expr.clone()), vec![], None),
            Kind::Name(name, types) => match self.patterns.get(name).filter(|named| named.parameters.is_empty()) {
                Some(named) => self.expand(&named.body, depth + 1),
                None => leaf(Shape::Any, vec![name.clone()], self.annotation(types)?),
            },
            Kind::Binary(op, a, b) if op == "|" => Ok([self.expand(a, depth)?, self.expand(b, depth)?].concat()),
            Kind::If(condition, then, Some(otherwise)) => {
                match Pure::new(&Definitions::default(), self.environment).condition(condition)? {
                    Val::Truth(holds) => self.expand(if holds { then } else { otherwise }, depth),
                    _ => Err(condition.place.mistake("a pattern's `if` may depend only on the variant")),
                }
            }
            Kind::Assign(name, inner) => {
                let Kind::Name(name, types) = &name.kind else { return Err(name.place.mistake("expected a name")) };
                let (ty, mut alternatives) = (self.annotation(types)?, self.expand(inner, depth)?);
                for Alternative { pattern, .. } in &mut alternatives {
                    pattern.names.push(name.clone());
                    pattern.ty = pattern.ty.or(ty);
                }
                Ok(alternatives)
            }
            Kind::Method(family, call) if let Some(family) = self.family_of_intrinsics(family) => {
                let name = format!("{family}.{}", call.name);
                self.expand_arguments(
                    call,
                    vec![true; call.args.len()],
                    &|args| Shape::Intrinsic(name.clone(), args),
                    depth,
                )
            }
            Kind::Method(inner, call) => {
                let mut alternatives = self.expand(inner, depth)?;
                alternatives.iter_mut().try_for_each(|alternative| alternative.qualify(call))?;
                Ok(alternatives)
            }
            Kind::Call(call) if call.name.starts_with("llvm.") => {
                let name = self.environment.spell(&call.name, |_| true);
                let shape = |args| Shape::Intrinsic(name.clone(), args);
                self.expand_arguments(call, vec![true; call.args.len()], &shape, depth)
            }
            Kind::Call(call) if call.name == "constant" => {
                leaf(Shape::Constant(call.takes(1)?[0].clone()), vec![], self.annotation(&call.types)?)
            }
            Kind::Call(call) => self.expand_call(call, depth),
            _ => Err(expr.place.mistake("this is not a pattern")),
        }
    }

    /// A name such as `llvm.aarch64`, or a pattern that stands for one.
    fn family_of_intrinsics<'e>(&'e self, expr: &'e Expr) -> Option<&'e str> {
        let name = expr.as_name().ok()?;
        let name = self.patterns.get(name).map_or(Some(name), |named| named.body.as_name().ok())?;
        (name.split('.').next() == Some("llvm")).then_some(name)
    }

    fn annotation(&self, types: &[Word]) -> Result<Option<Type>> {
        types.first().map(|ty| self.environment.ty(ty)).transpose()
    }

    fn expand_call(&self, call: &Call, depth: usize) -> Result<Vec<Alternative>> {
        if let Some(named) = self.patterns.get(&call.name).filter(|named| !named.parameters.is_empty()) {
            let args = call.takes(named.parameters.len())?;
            let arg = |name: &str| named.parameters.iter().position(|own| own == name).map(|index| args[index].clone());
            return self.expand(&named.body.substitute(&arg), depth + 1);
        }
        let (takes_value, shape): (Vec<bool>, Box<dyn Fn(_) -> _>) =
            match (OPERATIONS.get(&call.name), self.operations.get(&call.name)) {
                (Some(op), _) => {
                    let number = matches!(op.immediate, Some(Immediate::Number(_))).then_some(false);
                    let values = op.operands.iter().map(|_| true);
                    (number.into_iter().chain(values).collect(), Box::new(move |args| Shape::Op(op, args)))
                }
                (_, Some(own)) => (own.takes_value.clone(), Box::new(|args| Shape::Target(call.name.clone(), args))),
                _ => {
                    let known = OPERATIONS.keys().chain(self.operations.keys()).chain(self.patterns.keys());
                    return Err(call.place.unknown("operation", &call.name, known));
                }
            };
        self.expand_arguments(call, takes_value, &shape, depth)
    }

    fn expand_arguments(
        &self,
        call: &Call,
        takes_value: Vec<bool>,
        shape: &dyn Fn(Vec<Pattern>) -> Shape,
        depth: usize,
    ) -> Result<Vec<Alternative>> {
        let mut combinations: Vec<Vec<Alternative>> = vec![Vec::new()];
        for (arg, is_value) in call.takes(takes_value.len())?.iter().zip(takes_value) {
            let number = Pattern { shape: Shape::Number(arg.clone()), names: vec![], ty: None, place: arg.place };
            let choices = if is_value { self.expand(arg, depth)? } else { vec![Alternative::of(number)] };
            let extend = |before: &Vec<_>, choice: &Alternative| [before.clone(), vec![choice.clone()]].concat();
            combinations =
                combinations.iter().flat_map(|before| choices.iter().map(|choice| extend(before, choice))).collect();
        }
        let ty = self.annotation(&call.types)?;
        let join = |args: Vec<Alternative>| Alternative {
            conditions: args.iter().flat_map(|arg| arg.conditions.clone()).collect(),
            settings: args.iter().flat_map(|arg| arg.settings.clone()).collect(),
            pattern: Pattern {
                shape: shape(args.into_iter().map(|arg| arg.pattern).collect()),
                names: vec![],
                ty,
                place: call.place,
            },
        };
        Ok(combinations.into_iter().map(join).collect())
    }
}

impl Alternative {
    fn of(pattern: Pattern) -> Self {
        Alternative { pattern, conditions: Vec::new(), settings: Vec::new() }
    }

    fn qualify(&mut self, call: &Call) -> Result<()> {
        match call.name.as_str() {
            "when" => self.conditions.push(call.takes(1)?[0].clone()),
            "with" => {
                for arg in &call.args {
                    let Kind::Assign(name, value) = &arg.kind else {
                        return Err(arg.place.mistake("expected `operand = value`"));
                    };
                    self.settings.push((name.as_name()?.to_owned(), (**value).clone()));
                }
            }
            other => return Err(call.place.unknown("method", other, ["when", "with"])),
        }
        Ok(())
    }
}

impl Pattern {
    pub fn args_mut(&mut self) -> &mut [Pattern] {
        match &mut self.shape {
            Shape::Op(_, args) | Shape::Target(_, args) | Shape::Intrinsic(_, args) => args,
            _ => &mut [],
        }
    }

    /// Itself, then each form with the operands of commutative operations swapped. The IR keeps constants on the right.
    pub fn commutations(&self) -> Vec<Pattern> {
        let mut all = vec![self.clone()];
        let (Shape::Op(_, args) | Shape::Target(_, args)) = &self.shape else { return all };
        for (index, arg) in args.iter().enumerate() {
            let with_arg = |base: &Pattern, form| {
                let mut new = base.clone();
                new.args_mut()[index] = form;
                new
            };
            all = all.iter().flat_map(|base| arg.commutations().into_iter().map(|form| with_arg(base, form))).collect();
        }
        let is_plain = |arg: &Pattern| matches!(arg.shape, Shape::Any);
        let is_constant = |arg: &Pattern| matches!(arg.shape, Shape::Constant(_));
        if matches!(self.shape, Shape::Op(op, _) if op.commutes) && !args.iter().all(is_plain) && !is_constant(&args[1])
        {
            let mut swapped = all.clone();
            swapped.iter_mut().for_each(|pattern| pattern.args_mut().swap(0, 1));
            all.extend(swapped);
        }
        all
    }
}
