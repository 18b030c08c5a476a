//! Infers the types of a pattern, and turns it into tests and variables.

use super::emit::Emitter;
use super::pattern::{Pattern, Shape};
use super::tree::{Aspect, Path, Test};
use crate::expression::{Expr, Kind, Language, Val, binary};
use crate::ir::{Effect, OPERATIONS, Operation, Slot, Type};
use crate::mistake::Result;
use quote::{ToTokens, quote};

pub struct Matcher<'e, 'a> {
    pub emitter: &'e mut Emitter<'a>,
    pub tests: Vec<Test>,
    /// How much of the IR it covers. The largest pattern that matches is chosen.
    pub size: usize,
    /// It reaches into an operand that is not a constant.
    pub is_nested: bool,
}

/// What is known of an operation's `T` and `U`.
#[derive(Clone, Copy, Default)]
struct Variables {
    t: Option<Type>,
    u: Option<Type>,
}

impl<'e, 'a> Matcher<'e, 'a> {
    pub fn new(emitter: &'e mut Emitter<'a>) -> Self {
        Matcher { emitter, tests: Vec::new(), size: 0, is_nested: false }
    }

    /// Matches the root, whose `T` is `default` unless the pattern says otherwise. Returns the type of its result.
    pub fn root(&mut self, pattern: &Pattern, default: Option<Type>) -> Result<Option<Type>> {
        let root = Path::default();
        match &pattern.shape {
            Shape::Target(_, args) => {
                for (index, arg) in args.iter().enumerate() {
                    match &arg.shape {
                        Shape::Number(number) => self.number(number, root.child(index), Aspect::Argument)?,
                        _ => drop(self.value(arg, &root.child(index), None, false)?),
                    }
                }
                Ok(None)
            }
            Shape::Intrinsic(_, args) => {
                let ty = pattern.ty.or(default);
                self.test_type(&root, ty, false);
                for (index, arg) in args.iter().enumerate() {
                    self.value(arg, &root.child(index), None, false)?;
                }
                Ok(ty)
            }
            Shape::Op(op, args) => {
                let mut variables = self.variables(op, args, pattern.ty);
                variables.t = variables.t.or(default).filter(|_| op.t.is_some());
                if op.t.is_some() && variables.t.is_none() {
                    let mistake = pattern.place.mistake(format_args!("the type of this `{}` is not known", op.name));
                    return Err(mistake.help("give it, as in `add::<i32>(a, b)`, or give the rule variants with a `T`"));
                }
                let ty = op.result.and_then(|slot| self.type_of(slot, variables).or(pattern.ty));
                self.bind("it", Val::Value(root.to_token_stream(), ty));
                self.operation(pattern, &root, variables, false)
            }
            Shape::Constant(_) => {
                let ty = pattern.ty.or(default).ok_or_else(|| pattern.place.mistake("give this constant's type"))?;
                self.bind("it", Val::Value(root.to_token_stream(), Some(ty)));
                self.value(pattern, &root, Some(ty), false)
            }
            _ => Err(pattern.place.mistake("a pattern must start with an operation")),
        }
    }

    fn type_of(&self, slot: Slot, Variables { t, u }: Variables) -> Option<Type> {
        match slot {
            Slot::T => t,
            Slot::U => u,
            // With waves, an address's width depends on its space.
            Slot::Ptr => (!self.emitter.model.has_waves()).then_some(self.emitter.model.pointer),
            Slot::I1 => Some(Type::int(1)),
            Slot::I8 => Some(Type::int(8)),
            Slot::Bool => t.map(|t| Type { lanes: t.lanes, ..Type::int(1) }),
            Slot::Lane => t.map(Type::lane),
        }
    }

    /// The type that a pattern has by itself.
    fn own_type(&self, pattern: &Pattern) -> Option<Type> {
        match &pattern.shape {
            Shape::Op(op, args) => pattern.ty.or_else(|| self.type_of(op.result?, self.variables(op, args, None))),
            _ => pattern.ty,
        }
    }

    fn variables(&self, op: &Operation, args: &[Pattern], result: Option<Type>) -> Variables {
        let values = &args[args.len() - op.operands.len()..];
        let from_operands = |wanted| {
            let typed = op.operands.iter().zip(values).filter(|((_, slot), _)| *slot == wanted);
            typed.filter_map(|(_, arg)| self.own_type(arg)).next()
        };
        let t = result.filter(|_| op.result == Some(Slot::T)).or_else(|| from_operands(Slot::T));
        Variables { t, u: from_operands(Slot::U) }
    }

    /// `is_implied`: the tests so far ensure that the value has the `expected` type.
    fn value(
        &mut self,
        pattern: &Pattern,
        path: &Path,
        expected: Option<Type>,
        is_implied: bool,
    ) -> Result<Option<Type>> {
        let ty = expected.or_else(|| self.own_type(pattern));
        let is_implied = is_implied && expected.is_some();
        if let Some((own, expected)) = self.own_type(pattern).zip(expected).filter(|(own, expected)| own != expected) {
            return Err(pattern.place.mismatch(format_args!("this is `{own}`, where `{expected}` is needed")));
        }
        match &pattern.shape {
            Shape::Op(op, args) => {
                self.is_nested |= op.effect != Effect::Constant;
                return self.operation(pattern, path, self.variables(op, args, ty), is_implied);
            }
            Shape::Constant(number) => {
                let is_vector = ty.is_some_and(|ty| ty.lanes > 0);
                self.test_op(path, &OPERATIONS[if is_vector { "wide_const" } else { "const" }]);
                self.test_type(path, ty, is_implied);
                if is_vector {
                    self.emitter.guard(Val::Bool(quote!(cx.is_splat(#path))), pattern.place)?;
                }
                self.number(number, path.clone(), if is_vector { Aspect::Lane } else { Aspect::Bits })?;
            }
            Shape::Any => self.test_type(path, ty, is_implied),
            _ => return Err(pattern.place.mistake("the target's own operations can only start a pattern")),
        }
        self.bind_value(pattern, path, ty)
    }

    fn operation(
        &mut self,
        pattern: &Pattern,
        path: &Path,
        variables: Variables,
        is_implied: bool,
    ) -> Result<Option<Type>> {
        let Shape::Op(op, args) = &pattern.shape else { unreachable!("the callers look at the shape") };
        self.check_ranges(op, variables, pattern)?;
        self.test_op(path, op);
        let ty = op.result.and_then(|slot| self.type_of(slot, variables).or(pattern.ty));
        if op.result == Some(Slot::T) {
            self.test_type(path, ty, is_implied);
        }
        if !path.is_root() && !matches!(op.effect, Effect::None | Effect::Constant) {
            if op.name != "load" {
                return Err(pattern.place.mistake(format_args!("`{}` can only start a pattern", op.name)));
            }
            let above = path.ancestors();
            self.emitter.guard(Val::Bool(quote!(cx.may_fold_load(#path, [#(#above),*]))), pattern.place)?;
        }
        let (number, values) = args.split_at(args.len() - op.operands.len());
        if let [Pattern { shape: Shape::Number(number), .. }] = number {
            self.number(number, path.clone(), Aspect::Immediate)?;
        }
        let mut tested: Vec<Slot> = op.result.into_iter().collect();
        for (index, (&(_, slot), arg)) in op.operands.iter().zip(values).enumerate() {
            let is_implied = match slot {
                Slot::T | Slot::U => tested.contains(&slot),
                _ => true,
            };
            tested.push(slot);
            self.value(arg, &path.child(index), self.type_of(slot, variables), is_implied)?;
        }
        self.bind_value(pattern, path, ty)
    }

    fn check_ranges(&self, op: &Operation, Variables { t, u }: Variables, pattern: &Pattern) -> Result<()> {
        let name = &op.name;
        if let Some((ty, _)) = [t.zip(op.t), u.zip(op.u)].into_iter().flatten().find(|&(ty, range)| !ty.is_in(range)) {
            return Err(pattern.place.mismatch(format_args!("there is no `{name}` on `{ty}`")));
        }
        match (t, u, op.changes) {
            (Some(t), Some(u), Some(change)) if !t.comes_from(u, change) => {
                Err(pattern.place.mismatch(format_args!("there is no `{name}` from `{u}` to `{t}`")))
            }
            _ => Ok(()),
        }
    }

    fn test_op(&mut self, path: &Path, op: &Operation) {
        let variant = op.variant();
        self.size += 1;
        self.tests.push(Test { path: path.clone(), aspect: Aspect::Op, is: quote!(Op::#variant).to_string() });
    }

    fn test_type(&mut self, path: &Path, ty: Option<Type>, is_implied: bool) {
        if let Some(ty) = ty.filter(|_| !is_implied) {
            self.emitter.types.insert(ty);
            self.tests.push(Test { path: path.clone(), aspect: Aspect::Type, is: ty.to_token_stream().to_string() });
        }
    }

    /// A name binds the number, unless it is a constant's or bound already; anything else must equal it.
    fn number(&mut self, expr: &Expr, path: Path, aspect: Aspect) -> Result<()> {
        let found = Val::Number(aspect.of(&path));
        let scope = self.emitter.scope();
        match &expr.kind {
            Kind::Anything => {}
            Kind::Name(name, _)
                if scope.variable(name).is_none() && !scope.definitions.constants.contains_key(name) =>
            {
                self.bind(name, found)
            }
            _ => match self.emitter.number(expr)? {
                Val::Const(number) => {
                    self.size += 1;
                    self.tests.push(Test { path, aspect, is: number.to_string() });
                }
                other => self.emitter.guard(binary("==", &found, &other).expect("it is an operator"), expr.place)?,
            },
        }
        Ok(())
    }

    fn bind_value(&mut self, pattern: &Pattern, path: &Path, ty: Option<Type>) -> Result<Option<Type>> {
        for name in &pattern.names {
            match self.emitter.scope().variable(name).cloned() {
                Some(Val::Value(other, _)) => self.emitter.guard(Val::Bool(quote!(#path == #other)), pattern.place)?,
                Some(_) => return Err(pattern.place.mistake(format_args!("`{name}` is a number already"))),
                None => self.emitter.scope().bind(name, Val::Value(path.to_token_stream(), ty)),
            }
        }
        Ok(ty)
    }

    fn bind(&mut self, name: &str, value: Val) {
        let value = if matches!(value, Val::Number(_)) { self.emitter.name(value) } else { value };
        self.emitter.scope().bind(name, value);
    }
}
