use std::process::Command;

const PRIMES: &str = include_str!("../primes.tiny");

#[test]
fn a_session_keeps_its_functions_and_outlives_mistakes() -> tdc::Result<()> {
    let mut session = tiny::Session::new()?;
    assert_eq!(session.evaluate("fn fib(n) { if n < 2 { n } else { fib(n - 1) + fib(n - 2) } }")?, None);
    for mistake in ["fib(1, 2)", "x", "fn fib(n) { 0 }", "fn half(n) { n / }", "half(2)", "(1"] {
        assert!(session.evaluate(mistake).is_err(), "{mistake}");
    }
    assert_eq!(session.evaluate("fib(20)")?, Some(6765));
    assert_eq!(session.evaluate("7 / 0 + 7 / -1 + -7 % 2")?, Some(-8));
    assert_eq!(session.evaluate(PRIMES)?, Some(1229));
    Ok(())
}

#[test]
fn a_program_runs_on_every_cpu_target() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let (object, program) = (folder.path().join("primes.o"), folder.path().join("primes"));
    for target in ["aarch64", "riscv64", "x86_64"] {
        let module = tiny::program("primes.tiny", PRIMES, tdc::target(target)?)?;
        tdc::save(&tdc::Compiler::default().build(&module)?.file, &object)?;
        let mut link = Command::new(format!("{target}-linux-gnu-gcc"));
        assert!(link.arg("-static").arg(&object).arg("-o").arg(&program).status()?.success());
        assert_eq!(Command::new(format!("qemu-{target}")).arg(&program).output()?.stdout, b"1229\n");
        let lines = Command::new("llvm-dwarfdump-22").args(["--verify", "--quiet"]).arg(&program).status()?;
        assert!(lines.success());
    }
    Ok(())
}
