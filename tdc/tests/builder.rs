//! The builder: its mistakes, and what its variables become.

use tdc::builder::*;

fn module() -> Module {
    Module::new(tdc::target("aarch64").unwrap())
}

/// What `finish` says of a function `f` from i32 to i32 that `build` writes, given its parameter.
fn mistake(build: impl FnOnce(&mut FunctionBuilder, Value)) -> String {
    let mut module = module();
    module.set_source_file("f.x");
    let symbol = module.declare_function("f", Signature::new([Type::I32]).returning(Type::I32)).unwrap();
    let mut f = module.define(symbol).unwrap();
    let x = f.parameter(0);
    build(&mut f, x);
    let message = f.finish().unwrap_err().to_string();

    let mut f = module.define(symbol).unwrap();
    let x = f.parameter(0);
    f.ret(&[x]);
    f.finish().unwrap();
    tdc::Compiler::default().build(&module).unwrap();
    message
}

#[test]
fn a_mistake_names_its_instruction_and_leaves_the_module_usable() {
    type Case = (&'static str, fn(&mut FunctionBuilder, Value));
    let cases: [Case; 14] = [
        ("3:7: in function `f`: `add` in", |f, x| {
            let wide = f.int(Type::I64, 1);
            f.at(3, 7);
            let sum = f.add(x, wide);
            f.ret(&[sum]);
        }),
        ("`fadd` in", |f, x| _ = f.fadd(x, x)),
        ("`zext` in", |f, x| _ = f.zext(Type::I8, x)),
        ("an address is i64, not i32", |f, x| _ = f.load(Type::I8, Access::aligned(1), x)),
        ("`ret` in", |f, _| f.ret(&[])),
        ("has no `jump`", |_, _| {}),
        ("no parameter 1", |f, _| _ = f.parameter(1)),
        ("is not a value of this function", |f, x| _ = f.add(x, Value(1000))),
        ("the block has ended", |f, x| {
            f.ret(&[x]);
            f.add(x, x);
        }),
        ("never written", |f, _| {
            let next = f.block();
            f.jump(next);
        }),
        ("`branch` in", |f, x| {
            let (a, b) = (f.block(), f.block());
            f.branch(x, a, b);
        }),
        ("two cases are 1", |f, x| {
            let next = f.block();
            f.switch(x, &[(1, next), (1, next)], next);
        }),
        ("the variable is i32, but the value is f32", |f, x| {
            let (variable, other) = (f.variable(x), f.float(Type::F32, 1.0));
            f.set(variable, other);
        }),
        ("does not run on every way here", |f, x| {
            let (side, join, odd) = (f.block(), f.block(), f.trunc(Type::I1, x));
            f.branch(odd, side, join);
            f.enter(side);
            let twice = f.add(x, x);
            f.jump(join);
            f.enter(join);
            f.ret(&[twice]);
        }),
    ];
    for (wanted, build) in cases {
        let message = mistake(build);
        assert!(message.contains(wanted), "{message}");
    }
}

#[test]
fn declarations_must_agree() {
    let mut module = module();
    let function = module.declare_function("f", Signature::default()).unwrap();
    assert_eq!(module.declare_function("f", Signature::default()), Ok(function));
    assert!(module.declare_function("f", Signature::new([Type::I8])).is_err());
    assert!(module.declare_data("f").is_err());
    assert!(module.define_data(function, Data::zeros(8)).is_err());
    assert!(module.add_data(Data::zeros(12).with_address(8, function)).is_err());
}

#[test]
fn variables_live_in_registers_at_both_levels() {
    let mut module = module();
    let symbol = module.declare_function("halve", Signature::new([Type::I64]).returning(Type::I64)).unwrap();
    let mut f = module.define(symbol).unwrap();
    let (first, one, step, done) = (f.parameter(0), f.int(Type::I64, 1), f.block(), f.block());
    let n = f.variable(first);
    f.jump(step);
    f.enter(step);
    let before = f.get(n);
    let (half, odd) = (f.lshr(before, one), f.trunc(Type::I1, before));
    f.set(n, half);
    f.branch(odd, done, step);
    f.enter(done);
    let result = f.get(n);
    f.ret(&[result]);
    f.finish().unwrap();
    for optimize in [false, true] {
        let mut compiler = tdc::Compiler::default();
        (compiler.options.optimize, compiler.options.verify) = (optimize, true);
        compiler.request.product = tdc::Product::Assembly;
        let text = String::from_utf8(compiler.build(&module).unwrap().file.to_bytes()).unwrap();
        assert!(text.contains("lsr") && !text.contains("sp"), "{text}");
    }
}
