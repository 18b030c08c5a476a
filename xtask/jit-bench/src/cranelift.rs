//! A program through Cranelift's builder and JIT, with its verifier off and its contexts reused.

use crate::program::{Operand, Operator, Program, Statement};
use crate::{Code, Contestant};
use cranelift_codegen::Context;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, Block, InstBuilder, Value};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Linkage, Module, default_libcall_names};

pub struct Cranelift {
    module: JITModule,
    context: Context,
    buffers: FunctionBuilderContext,
}

impl Cranelift {
    pub fn new(level: &str) -> Self {
        let flags = [("opt_level", level), ("enable_verifier", "false")];
        let module = JITModule::new(JITBuilder::with_flags(&flags, default_libcall_names()).unwrap());
        Cranelift { context: module.make_context(), module, buffers: FunctionBuilderContext::new() }
    }
}

impl Contestant for Cranelift {
    fn compile(&mut self, name: &str, program: &Program) -> Code {
        let Cranelift { module, context, buffers } = self;
        module.clear_context(context);
        context.func.signature.params.extend([AbiParam::new(I64); 2]);
        context.func.signature.returns.push(AbiParam::new(I64));
        let id = module.declare_function(name, Linkage::Export, &context.func.signature).unwrap();
        let mut f = FunctionBuilder::new(&mut context.func, buffers);
        let entry = f.create_block();
        f.append_block_params_for_function_params(entry);
        enter_sealed(&mut f, entry);
        let parameters = [f.block_params(entry)[0], f.block_params(entry)[1]];
        let variables: Vec<_> = (0..program.variables).map(|index| variable(&mut f, parameters[index % 2])).collect();
        build(&mut f, &variables, &program.body);
        let first = f.use_var(variables[0]);
        let sum = variables[1..].iter().fold(first, |sum, &variable| {
            let value = f.use_var(variable);
            f.ins().iadd(sum, value)
        });
        f.ins().return_(&[sum]);
        f.finalize(module.target_config());
        module.define_function(id, context).unwrap();
        module.finalize_definitions().unwrap();
        // SAFETY: that is its signature.
        unsafe { std::mem::transmute(module.get_finalized_function(id)) }
    }
}

fn variable(f: &mut FunctionBuilder, value: Value) -> Variable {
    let variable = f.declare_var(I64);
    f.def_var(variable, value);
    variable
}

fn enter_sealed(f: &mut FunctionBuilder, block: Block) {
    f.switch_to_block(block);
    f.seal_block(block);
}

fn build(f: &mut FunctionBuilder, variables: &[Variable], statements: &[Statement]) {
    for statement in statements {
        match *statement {
            Statement::Assign { target, left, operator, right } => {
                let left = f.use_var(variables[left]);
                let right = match right {
                    Operand::Variable(index) => f.use_var(variables[index]),
                    Operand::Number(number) => f.ins().iconst(I64, number),
                };
                let value = match operator {
                    Operator::Add => f.ins().iadd(left, right),
                    Operator::Sub => f.ins().isub(left, right),
                    Operator::Mul => f.ins().imul(left, right),
                    Operator::Xor => f.ins().bxor(left, right),
                    Operator::And => f.ins().band(left, right),
                    Operator::Shr => f.ins().ushr(left, right),
                };
                f.def_var(variables[target], value);
            }
            Statement::If { left, right, ref then, ref otherwise } => {
                let (left, right) = (f.use_var(variables[left]), f.use_var(variables[right]));
                let is_less = f.ins().icmp(IntCC::SignedLessThan, left, right);
                let (arms, after) = ([f.create_block(), f.create_block()], f.create_block());
                f.ins().brif(is_less, arms[0], &[], arms[1], &[]);
                for (arm, statements) in arms.into_iter().zip([then, otherwise]) {
                    enter_sealed(f, arm);
                    build(f, variables, statements);
                    f.ins().jump(after, &[]);
                }
                enter_sealed(f, after);
            }
            Statement::Repeat { times, ref body } => {
                let times = f.ins().iconst(I64, times);
                let (counter, top, after) = (variable(f, times), f.create_block(), f.create_block());
                f.ins().jump(top, &[]);
                f.switch_to_block(top);
                build(f, variables, body);
                let (count, one) = (f.use_var(counter), f.ins().iconst(I64, 1));
                let left = f.ins().isub(count, one);
                f.def_var(counter, left);
                f.ins().brif(left, top, &[], after, &[]);
                f.seal_block(top);
                enter_sealed(f, after);
            }
        }
    }
}
