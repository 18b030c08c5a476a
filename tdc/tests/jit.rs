//! The JIT, as a library.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use tdc::builder::*;
use tdc::jit::{Jit, Unit};

type Unary = extern "C-unwind" fn(i64) -> i64;

/// Adds `name(x) = callee(x) + addend`, or without a callee `x + addend`.
fn add(jit: &mut Jit, name: &str, callee: Option<&str>, addend: i64) -> tdc::Result<Unit> {
    let mut module = Module::new(jit.target());
    let signature = Signature::new([Type::I64]).returning(Type::I64);
    let symbol = module.declare_function(name, signature.clone())?;
    let mut f = module.define(symbol)?;
    let (mut x, addend) = (f.parameter(0), f.int(Type::I64, addend));
    if let Some(callee) = callee {
        let callee = f.declare_function(callee, signature)?;
        x = f.call(callee, &[x])[0];
    }
    let sum = f.add(x, addend);
    f.ret(&[sum]);
    f.finish()?;
    jit.add(&module)
}

fn unary(jit: &Jit, name: &str) -> Unary {
    // SAFETY: the tests ask only for functions of this signature.
    unsafe { jit.function(name) }.unwrap()
}

fn add_llvm(jit: &mut Jit, text: &str) -> Unit {
    // SAFETY: the tests' constructors only count.
    unsafe { jit.add_llvm(text.as_bytes()) }.unwrap()
}

#[test]
fn units_call_each_other_the_host_and_the_c_library() -> tdc::Result<()> {
    extern "C" fn triple(x: i64) -> i64 {
        3 * x
    }
    for optimize in [false, true] {
        let mut jit = Jit::new()?;
        (jit.options.optimize, jit.options.verify) = (optimize, true);
        jit.bind("triple", triple as *const ());
        add(&mut jit, "a", Some("triple"), 1)?;
        add(&mut jit, "b", Some("a"), 10)?;
        add(&mut jit, "c", Some("labs"), 100)?;
        assert_eq!((unary(&jit, "b")(5), unary(&jit, "c")(-5)), (26, 105));
        assert!(add(&mut jit, "a", None, 0).unwrap_err().message().contains("`a` is defined already"));
        assert!(add(&mut jit, "d", Some("absent"), 0).unwrap_err().message().contains("absent"));
        assert!(jit.address("d").is_err());
    }
    Ok(())
}

#[test]
fn a_freed_unit_stays_while_another_needs_it() -> tdc::Result<()> {
    let mut jit = Jit::new()?;
    let first = add(&mut jit, "a", None, 1)?;
    // Enough to leave the region that holds the first.
    for _ in 0..20_000 {
        let filler = add(&mut jit, "filler", None, 0)?;
        jit.free(filler);
    }
    add(&mut jit, "b", Some("a"), 10)?;
    jit.free(first);
    jit.free(first);
    add(&mut jit, "a", None, 2)?;
    assert_eq!((unary(&jit, "b")(0), unary(&jit, "a")(0)), (11, 2));
    Ok(())
}

#[test]
fn no_memory_is_writable_and_executable() -> tdc::Result<()> {
    let mut jit = Jit::new()?;
    add(&mut jit, "a", None, 1)?;
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let own: Vec<_> = maps.lines().filter(|line| line.contains("tdc-jit")).collect();
    assert!(!own.is_empty() && own.iter().all(|line| line.contains(" r-x")), "{maps}");
    assert!(!maps.contains(" rwx"), "{maps}");
    Ok(())
}

#[test]
fn a_panic_passes_through_compiled_frames() -> tdc::Result<()> {
    extern "C-unwind" fn fail(x: i64) -> i64 {
        std::panic::resume_unwind(Box::new(x))
    }
    let mut jit = Jit::new()?;
    jit.bind("fail", fail as *const ());
    add(&mut jit, "a", Some("fail"), 1)?;
    add(&mut jit, "b", Some("a"), 1)?;
    let b = unary(&jit, "b");
    assert_eq!(std::panic::catch_unwind(|| b(7)).unwrap_err().downcast_ref(), Some(&7i64));
    Ok(())
}

#[test]
fn data_is_shared_with_the_host_and_constructors_run() -> tdc::Result<()> {
    static COUNT: AtomicI64 = AtomicI64::new(0);
    let mut jit = Jit::new()?;
    jit.bind("count", COUNT.as_ptr() as *const ());
    let unit = add_llvm(
        &mut jit,
        "@count = external dso_local global i64
         @where = constant ptr @count
         @llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @start, ptr null}]
         @llvm.global_dtors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @stop, ptr null}]
         define internal void @start() { store i64 1, ptr @count ret void }
         define internal void @stop() { %p = load ptr, ptr @where store i64 2, ptr %p ret void }",
    );
    assert_eq!(COUNT.load(Relaxed), 1);
    jit.free(unit);
    assert_eq!(COUNT.load(Relaxed), 2);
    Ok(())
}

#[test]
fn each_thread_has_its_own_thread_locals() -> tdc::Result<()> {
    let mut jit = Jit::new()?;
    add_llvm(&mut jit, "@total = thread_local global i64 100");
    add_llvm(
        &mut jit,
        "@total = external thread_local(initialexec) global i64
         define i64 @gain(i64 %x) { %old = load i64, ptr @total %new = add i64 %old, %x store i64 %new, ptr @total ret i64 %new }",
    );
    let gain = unary(&jit, "gain");
    assert_eq!((gain(1), std::thread::spawn(move || gain(20)).join().unwrap(), gain(1)), (101, 120, 102));
    Ok(())
}

#[test]
fn perf_is_told_each_name_and_address() -> tdc::Result<()> {
    let mut jit = Jit::new()?;
    jit.tells_perf = true;
    add(&mut jit, "named_for_perf", None, 1)?;
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let map = std::fs::read_to_string(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    assert!(map.starts_with(&format!("{:x} ", jit.address("named_for_perf")? as usize)), "{map}");
    assert!(map.ends_with(" named_for_perf\n"), "{map}");
    Ok(())
}
