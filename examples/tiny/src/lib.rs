//! A language of 64-bit integers. One pass parses it and calls tdc's builder.

mod session;
mod tokens;

pub use session::Session;

use std::collections::HashMap;
use tdc::Result;
use tdc::builder::{Build, Data, FunctionBuilder, IntCondition, Module, Signature, Type, Value, Variable};
use tokens::Tokens;

const INT: Type = Type::I64;

/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 3] = [&["==", "!=", "<", "<=", ">", ">="], &["+", "-"], &["*", "/", "%"]];

/// How many parameters each function has.
type Functions = HashMap<String, usize>;

/// Adds the functions in `source` to `module`, and one named `entry` that gives the value of the expressions after
/// them. Returns whether there are any.
fn translate(source: &str, entry: &str, functions: &mut Functions, module: &mut Module) -> Result<bool> {
    let mut tokens = Tokens::new(source);
    while tokens.skip("fn") {
        let name = tokens.name()?;
        let mut parameters = Vec::new();
        tokens.expect("(")?;
        while !tokens.skip(")") {
            parameters.push(tokens.name()?);
            tokens.skip(",");
        }
        functions.insert(name.into(), parameters.len());
        tokens.expect("{")?;
        define(&link_name(name), &parameters, "}", &mut tokens, functions, module)?;
    }
    let has_value = !tokens.next.is_empty();
    define(entry, &[], "", &mut tokens, functions, module)?;
    Ok(has_value)
}

/// A whole program, with a `main`.
pub fn program(path: &str, source: &str, target: &tdc::Target) -> Result<Module> {
    let mut module = Module::new(target);
    module.set_source_file(path);
    translate(source, "tiny", &mut Functions::new(), &mut module)?;
    let entry = module.declare_function("tiny", signature(0))?;
    let main = module.declare_function("main", Signature::default().returning(Type::I32))?;
    let mut f = module.define(main)?;
    f.call(entry, &[]);
    let success = f.int(Type::I32, 0);
    f.ret(&[success]);
    f.finish()?;
    Ok(module)
}

/// Keeps a program's names apart from the C library's.
fn link_name(name: &str) -> String {
    format!("tiny_{name}")
}

fn signature(parameters: usize) -> Signature {
    Signature::new(vec![INT; parameters]).returning(INT)
}

fn define<'s>(
    name: &str,
    parameters: &[&'s str],
    end: &str,
    tokens: &mut Tokens<'s>,
    functions: &Functions,
    module: &mut Module,
) -> Result<()> {
    let symbol = module.declare_function(name, signature(parameters.len()))?;
    let pointer = module.pointer();
    let mut body = Body { f: module.define(symbol)?, tokens, functions, variables: Vec::new(), pointer };
    body.f.at(body.tokens.line, 1);
    for (index, &name) in parameters.iter().enumerate() {
        let value = body.f.parameter(index);
        body.variables.push((name, body.f.variable(value)));
    }
    let result = body.sequence(end)?;
    body.f.ret(&[result]);
    body.f.finish()
}

struct Body<'a, 's> {
    f: FunctionBuilder<'a>,
    tokens: &'a mut Tokens<'s>,
    functions: &'a Functions,
    /// The innermost is last.
    variables: Vec<(&'s str, Variable)>,
    pointer: Type,
}

impl Body<'_, '_> {
    fn sequence(&mut self, end: &str) -> Result<Value> {
        let (outer, mut value) = (self.variables.len(), self.f.int(INT, 0));
        while !self.tokens.skip(end) {
            self.f.at(self.tokens.line, 1);
            value = self.expression()?;
            if self.tokens.next != end {
                self.tokens.expect(";")?;
            }
        }
        self.variables.truncate(outer);
        Ok(value)
    }

    fn block(&mut self) -> Result<Value> {
        self.tokens.expect("{")?;
        self.sequence("}")
    }

    fn expression(&mut self) -> Result<Value> {
        self.operations(0)
    }

    fn operations(&mut self, level: usize) -> Result<Value> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand() };
        let mut left = self.operations(level + 1)?;
        while operators.contains(&self.tokens.next) {
            let (operator, right) = (self.tokens.take(), self.operations(level + 1)?);
            left = match operator {
                "+" => self.f.add(left, right),
                "-" => self.f.sub(left, right),
                "*" => self.f.mul(left, right),
                "/" => self.divide(left, right),
                "%" => {
                    let quotient = self.divide(left, right);
                    let whole = self.f.mul(quotient, right);
                    self.f.sub(left, whole)
                }
                _ => self.compare(operator, left, right),
            };
        }
        Ok(left)
    }

    fn compare(&mut self, operator: &str, left: Value, right: Value) -> Value {
        let condition = match operator {
            "==" => IntCondition::Eq,
            "!=" => IntCondition::Ne,
            "<" => IntCondition::Slt,
            "<=" => IntCondition::Sle,
            ">" => IntCondition::Sgt,
            _ => IntCondition::Sge,
        };
        let holds = self.f.icmp(condition, left, right);
        self.f.zext(INT, holds)
    }

    /// `sdiv` may trap for the divisors 0 and -1, so those multiply instead.
    fn divide(&mut self, left: Value, right: Value) -> Value {
        let one = self.f.int(INT, 1);
        let above = self.f.add(right, one);
        let is_safe = self.f.icmp(IntCondition::Ugt, above, one);
        let divisor = self.f.select(is_safe, right, one);
        let (quotient, product) = (self.f.sdiv(left, divisor), self.f.mul(left, right));
        self.f.select(is_safe, quotient, product)
    }

    fn operand(&mut self) -> Result<Value> {
        match self.tokens.take() {
            "if" => self.choice(),
            "while" => self.repetition(),
            "let" => {
                let name = self.tokens.name()?;
                self.tokens.expect("=")?;
                let value = self.expression()?;
                self.variables.push((name, self.f.variable(value)));
                Ok(value)
            }
            "(" => self.sequence(")"),
            "-" => {
                let (zero, value) = (self.f.int(INT, 0), self.operand()?);
                Ok(self.f.sub(zero, value))
            }
            name if name.starts_with(char::is_alphabetic) && self.tokens.skip("(") => self.call(name),
            name if name.starts_with(char::is_alphabetic) => self.use_variable(name),
            other => match other.parse() {
                Ok(number) => Ok(self.f.int(INT, number)),
                Err(_) => Err(self.tokens.error(format!("expected a value, but found `{other}`"))),
            },
        }
    }

    fn use_variable(&mut self, name: &str) -> Result<Value> {
        let found = self.variables.iter().rfind(|own| own.0 == name);
        let &(_, variable) = found.ok_or_else(|| self.tokens.error(format!("there is no variable `{name}`")))?;
        if self.tokens.skip("=") {
            let value = self.expression()?;
            self.f.set(variable, value);
        }
        Ok(self.f.get(variable))
    }

    fn condition(&mut self) -> Result<Value> {
        let (value, zero) = (self.expression()?, self.f.int(INT, 0));
        Ok(self.f.icmp(IntCondition::Ne, value, zero))
    }

    fn choice(&mut self) -> Result<Value> {
        let (condition, zero) = (self.condition()?, self.f.int(INT, 0));
        let (result, then, otherwise, after) = (self.f.variable(zero), self.f.block(), self.f.block(), self.f.block());
        self.f.branch(condition, then, otherwise);
        for arm in [then, otherwise] {
            self.f.enter(arm);
            if arm == then || self.tokens.skip("else") {
                let value = self.block()?;
                self.f.set(result, value);
            }
            self.f.jump(after);
        }
        self.f.enter(after);
        Ok(self.f.get(result))
    }

    fn repetition(&mut self) -> Result<Value> {
        let (test, step, after) = (self.f.block(), self.f.block(), self.f.block());
        self.f.jump(test);
        self.f.enter(test);
        let condition = self.condition()?;
        self.f.branch(condition, step, after);
        self.f.enter(step);
        self.block()?;
        self.f.jump(test);
        self.f.enter(after);
        Ok(self.f.int(INT, 0))
    }

    fn call(&mut self, name: &str) -> Result<Value> {
        let mut arguments = Vec::new();
        while !self.tokens.skip(")") {
            arguments.push(self.expression()?);
            self.tokens.skip(",");
        }
        if let ("print", &[value]) = (name, &arguments[..]) {
            return self.print(value);
        }
        if self.functions.get(name) != Some(&arguments.len()) {
            return Err(self.tokens.error(format!("there is no function `{name}` of {} values", arguments.len())));
        }
        let callee = self.f.declare_function(&link_name(name), signature(arguments.len()))?;
        Ok(self.f.call(callee, &arguments)[0])
    }

    fn print(&mut self, value: Value) -> Result<Value> {
        let signature = Signature::new([Type::I32, self.pointer]).variadic();
        let dprintf = self.f.declare_function("dprintf", signature)?;
        let format = self.f.add_data(Data::constant(*b"%lld\n\0"))?;
        let arguments = [self.f.int(Type::I32, 1), self.f.address_of(format), value];
        self.f.call(dprintf, &arguments);
        Ok(value)
    }
}
