//! Compiles a program to an object, for any CPU target.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, input, target, output] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: compile INPUT TARGET OUTPUT".into());
    };
    let module = tiny::program(input, &std::fs::read_to_string(input)?, tdc::target(target)?)?;
    Ok(tdc::save(&tdc::Compiler::default().build(&module)?.file, output.as_ref())?)
}
