//! A program through tdc's builder and JIT.

use crate::program::{Operand, Operator, Program, Statement};
use crate::{Code, Contestant};
use tdc::builder::{Build, FunctionBuilder, IntCondition, Module, Signature, Type, Variable};
use tdc::jit::{Jit, Unit};

pub struct Tdc {
    pub jit: Jit,
    module: Module,
}

impl Tdc {
    pub fn new(optimize: bool) -> Self {
        let mut jit = Jit::new().unwrap();
        jit.options.optimize = optimize;
        Tdc { module: Module::new(jit.target()), jit }
    }

    pub fn add(&mut self, name: &str, program: &Program) -> Unit {
        self.module.clear();
        let symbol = self.module.declare_function(name, Signature::new([Type::I64; 2]).returning(Type::I64)).unwrap();
        let mut f = self.module.define(symbol).unwrap();
        let parameters = [f.parameter(0), f.parameter(1)];
        let variables: Vec<_> = (0..program.variables).map(|index| f.variable(parameters[index % 2])).collect();
        build(&mut f, &variables, &program.body);
        let first = f.get(variables[0]);
        let sum = variables[1..].iter().fold(first, |sum, &variable| {
            let value = f.get(variable);
            f.add(sum, value)
        });
        f.ret(&[sum]);
        f.finish().unwrap();
        self.jit.add(&self.module).unwrap()
    }
}

impl Contestant for Tdc {
    fn compile(&mut self, name: &str, program: &Program) -> Code {
        self.add(name, program);
        // SAFETY: that is its signature.
        unsafe { self.jit.function(name) }.unwrap()
    }
}

fn build(f: &mut FunctionBuilder, variables: &[Variable], statements: &[Statement]) {
    for statement in statements {
        match *statement {
            Statement::Assign { target, left, operator, right } => {
                let left = f.get(variables[left]);
                let right = match right {
                    Operand::Variable(index) => f.get(variables[index]),
                    Operand::Number(number) => f.int(Type::I64, number),
                };
                let value = match operator {
                    Operator::Add => f.add(left, right),
                    Operator::Sub => f.sub(left, right),
                    Operator::Mul => f.mul(left, right),
                    Operator::Xor => f.xor(left, right),
                    Operator::And => f.and(left, right),
                    Operator::Shr => f.lshr(left, right),
                };
                f.set(variables[target], value);
            }
            Statement::If { left, right, ref then, ref otherwise } => {
                let (left, right) = (f.get(variables[left]), f.get(variables[right]));
                let (is_less, arms, after) = (f.icmp(IntCondition::Slt, left, right), [f.block(), f.block()], f.block());
                f.branch(is_less, arms[0], arms[1]);
                for (arm, statements) in arms.into_iter().zip([then, otherwise]) {
                    f.enter(arm);
                    build(f, variables, statements);
                    f.jump(after);
                }
                f.enter(after);
            }
            Statement::Repeat { times, ref body } => {
                let times = f.int(Type::I64, times);
                let (counter, top, after) = (f.variable(times), f.block(), f.block());
                f.jump(top);
                f.enter(top);
                build(f, variables, body);
                let (count, zero, one) = (f.get(counter), f.int(Type::I64, 0), f.int(Type::I64, 1));
                let left = f.sub(count, one);
                f.set(counter, left);
                let goes_on = f.icmp(IntCondition::Ne, left, zero);
                f.branch(goes_on, top, after);
                f.enter(after);
            }
        }
    }
}
