//! Random functions go from SSA form to an object, on made-up machines with each kind of frame. Their bytes must then
//! do what the SSA form does, give back the caller's registers, and agree with the unwind table at every instruction.

mod machine;
mod random;
mod run;

use backend_core::allocate::Allocator;
use backend_core::emit::{Code, Emitter};
use backend_core::frame::{self, Framer};
use backend_core::ir::{Module, Symbol};
use backend_core::layout::Arranger;
use backend_core::machine::{print, verify};
use backend_core::stats::{Counter, Stats};
use backend_core::{Context, Options};
use machine::Style;

const SEEDS: u64 = 3000;

fn check(style: Style) -> Stats {
    let target = machine::target(style);
    let mut module = Module::default();
    module.symbols.push(Symbol { is_defined: true, ..Symbol::default() });
    let (mut allocator, mut framer) = (Allocator::default(), Framer::default());
    let (mut arranger, mut emitter) = (Arranger::default(), Emitter::default());
    let mut stats = Stats::default();
    for seed in 0..SEEDS {
        let original = random::function(&mut fastrand::Rng::with_seed(seed), &target);
        verify(&original, &target, &module).unwrap();
        let options = Options { optimize: seed % 4 != 0, ..Options::default() };
        let (mut cx, mut code, mut function) =
            (Context::new(&target, &module, &options), Code::default(), original.clone());
        frame::plan(&cx, &mut function);
        allocator.run(&mut cx, &mut function).unwrap();
        framer.run(&mut cx, &mut function).unwrap();
        if cx.optimize {
            arranger.run(&mut cx, &mut function);
        }
        verify(&function, &target, &module).unwrap();
        emitter.emit(&mut cx, &mut function, &mut code, false).unwrap();
        let object = backend_core::object::write_object(&target, &module, &options, &[(&code, &code.functions[0])]);
        let object = object.unwrap().to_bytes();
        for argument in 0..8 {
            let Some(expected) = run::reference(&original, argument) else { continue };
            let actual = run::object(&target, &object, argument);
            assert!(
                actual.as_ref() == Ok(&expected),
                "seed {seed}: {actual:?}\n{}",
                print(&function, &target, &module)
            );
        }
        stats.merge(&cx.stats);
    }
    stats
}

fn check_covering(style: Style, also: &[Counter]) {
    use Counter::*;
    let stats = check(style);
    let frame = [ShareLocals, OmitFrame, ShrinkWrap, RenameUnframed, Scavenge, EmergencySlots];
    let layout = [ThreadJumps, MergeTails, RotateLoops, DuplicateTails, RelaxedBranches];
    for &counter in frame.iter().chain(&layout).chain(also) {
        assert!(stats.get(counter) > 0, "no function needed {}", counter.name());
    }
}

#[test]
fn with_pairs_and_a_link_register() {
    check_covering(Style::Pairs, &[Counter::PairSaves, Counter::PushFrame]);
}

#[test]
fn with_plain_stores_in_a_32_bit_object() {
    check_covering(Style::Plain, &[]);
}

#[test]
fn with_calls_that_push() {
    check_covering(Style::Pushes, &[]);
}
