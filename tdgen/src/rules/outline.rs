//! What a rule matches and calls, for whatever examines rules rather than compiles them.

use super::pattern::{Pattern, Shape};
use super::tree::{Aspect, Path, Test};
use crate::expression::{Expr, Val};
use crate::ir::{Operation, Type};
use crate::mistake::Place;
use crate::source::Word;
use std::fmt;

#[derive(Clone, Debug)]
pub struct Outline {
    pub place: Place,
    /// Which of the alternatives written at `place` it is.
    pub alternative: usize,
    /// What a build for tests notes when the rule fires. Rules with the same code share it.
    pub mark: usize,
    pub tree: Tree,
    pub calls: Vec<OperationCall>,
    /// The opcodes that it emits itself.
    pub opcodes: Vec<usize>,
    /// It is the `does` of its last opcode, which then has these operands and meets these conditions.
    pub is_meaning: bool,
    pub settings: Vec<(String, Expr)>,
    pub conditions: Vec<Expr>,
    /// How many results it gives, if it is for an intrinsic.
    pub results: usize,
    /// It has a condition beyond its tree.
    pub may_fail: bool,
    /// Its result stays in its operand's register, so it never runs.
    pub is_free: bool,
}

/// A pattern, with the types and numbers that it tests.
#[derive(Clone, Debug)]
pub struct Tree {
    pub head: Head,
    pub ty: Option<Type>,
    /// A constant's bits, or an operation's number.
    pub number: Option<i64>,
    /// The variable that takes that number.
    pub number_name: Option<String>,
    /// Trees of one name are one value.
    pub name: Option<String>,
    pub args: Vec<Tree>,
}

#[derive(Clone, Debug)]
pub enum Head {
    Any,
    Constant,
    Op(&'static Operation),
    Target(String),
    Intrinsic(String),
}

/// A call of one of the target's own operations.
#[derive(Clone, Debug)]
pub struct OperationCall {
    pub name: String,
    pub place: Place,
    /// For each argument that is a value: its way from the root of the caller's tree, and its type if that is known.
    pub args: Vec<Option<(Vec<usize>, Option<Type>)>>,
}

impl OperationCall {
    pub(super) fn argument(value: &Val) -> Option<(Vec<usize>, Option<Type>)> {
        let Val::Value(variable, ty) = value else { return None };
        let way = variable
            .to_string()
            .strip_prefix('v')?
            .chars()
            .map(|digit| Some(digit.to_digit(10)? as usize))
            .collect::<Option<_>>();
        Some((way?, *ty))
    }
}

impl Tree {
    pub fn leaf(head: Head, ty: Option<Type>) -> Tree {
        Tree { head, ty, number: None, number_name: None, name: None, args: Vec::new() }
    }

    pub(super) fn new(pattern: &Pattern, path: &Path, tests: &[Test]) -> Tree {
        let tested =
            |aspects: &[Aspect]| tests.iter().find(|test| test.path == *path && aspects.contains(&test.aspect));
        let (head, args) = match &pattern.shape {
            Shape::Constant(_) => (Head::Constant, &[][..]),
            Shape::Op(op, args) => (Head::Op(op), &args[args.len() - op.operands.len()..]),
            Shape::Target(name, args) => (Head::Target(name.clone()), &args[..]),
            Shape::Intrinsic(name, args) => (Head::Intrinsic(name.clone()), &args[..]),
            _ => (Head::Any, &[][..]),
        };
        let number = match &pattern.shape {
            Shape::Constant(number) => Some(number),
            Shape::Op(_, args) => {
                args.first().and_then(|arg| if let Shape::Number(own) = &arg.shape { Some(own) } else { None })
            }
            _ => None,
        };
        let ty = tested(&[Aspect::Type]).map(|test| Word { text: test.is.to_lowercase(), place: pattern.place });
        Tree {
            head,
            ty: ty.and_then(|ty| Type::parse(&ty).ok()).or(pattern.ty),
            number: tested(&[Aspect::Immediate, Aspect::Bits, Aspect::Lane]).and_then(|test| test.is.parse().ok()),
            number_name: number.and_then(|number| number.as_name().ok()).map(String::from),
            name: pattern.names.first().cloned(),
            args: args.iter().enumerate().map(|(index, arg)| Tree::new(arg, &path.child(index), tests)).collect(),
        }
    }

    pub fn is_op(&self, name: &str) -> bool {
        matches!(self.head, Head::Op(op) if op.name == name)
    }
}

impl fmt::Display for Tree {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match &self.head {
            Head::Any => self.name.as_deref().unwrap_or("_"),
            Head::Constant => "constant",
            Head::Op(op) => &op.name,
            Head::Target(name) | Head::Intrinsic(name) => name,
        })?;
        self.ty.map_or(Ok(()), |ty| write!(out, "::<{ty}>"))?;
        let args = self.number.iter().map(i64::to_string).chain(self.args.iter().map(Tree::to_string));
        if matches!(self.head, Head::Any) { Ok(()) } else { write!(out, "({})", args.collect::<Vec<_>>().join(", ")) }
    }
}
