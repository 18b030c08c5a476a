use backend_core::ir::{Function, Type};
use interpreter::{Datum, Interpreter, Memory, Stop};

/// Runs the first function of `text` on one `i32`.
fn run(text: &str, argument: u32) -> Result<Datum, Stop> {
    let (module, bodies) = llvm_reader::read(text.as_bytes()).unwrap();
    let defined = module.symbols.ids().filter(|&symbol| module.symbols[symbol].is_defined);
    let read = |symbol| {
        let mut function = Function::default();
        bodies.reader().read(symbol, &mut function).unwrap();
        function
    };
    let functions: Vec<_> = defined.map(read).collect();
    let mut interpreter = Interpreter::new(Memory::new(0x1000, Vec::new()));
    interpreter.functions = &functions;
    Ok(interpreter.call(&functions[0], &[Datum::new(Type::I32, argument.into())])?.remove(0))
}

#[test]
fn runs_calls_switches_and_locals() {
    let factorial = "define i32 @f(i32 %n) {
        %slot = alloca [2 x i32]
        %copy = getelementptr i32, ptr %slot, i32 1
        call void @llvm.memset.p0.i32(ptr %slot, i8 0, i32 8, i1 false)
        store i32 %n, ptr %slot
        call void @llvm.memcpy.p0.p0.i32(ptr %copy, ptr %slot, i32 4, i1 false)
        switch i32 %n, label %more [i32 0, label %done]
      more:
        %less = sub i32 %n, 1
        %rest = call i32 @f(i32 %less)
        %kept = load i32, ptr %copy
        %product = mul i32 %rest, %kept
        br label %done
      done:
        %result = phi i32 [1, %0], [%product, %more]
        ret i32 %result
    }
    declare void @llvm.memset.p0.i32(ptr, i8, i32, i1)
    declare void @llvm.memcpy.p0.p0.i32(ptr, ptr, i32, i1)";
    assert_eq!(run(factorial, 10), Ok(Datum::new(Type::I32, 3628800)));
    assert_eq!(run(factorial, 1000), Err(Stop::OutOfFuel));
}

#[test]
fn knows_what_is_unspecified() {
    let shift = "define i32 @f(i32 %n) { %a = shl i32 1, %n  %b = and i32 %a, 255  ret i32 %b }";
    assert_eq!(run(shift, 3), Ok(Datum::new(Type::I32, 8)));
    assert_eq!(run(shift, 32).unwrap().lanes[0].known, 0xffff_ff00);
    assert_eq!(run("define i32 @f(i32 %n) { %a = udiv i32 1, %n  ret i32 %a }", 0), Err(Stop::Undefined));
}
