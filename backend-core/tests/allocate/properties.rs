//! Seeded properties. `SEEDS=N` tries more.

use crate::{random, toy};
use backend_core::allocate::{Allocator, check};
use backend_core::ir::{Module, Symbol};
use backend_core::machine::{Function, Kind, Operand, Slot, parse, print, verify};
use backend_core::stats::Counter;
use backend_core::target::{Opcode, Reg, Target};
use backend_core::{Context, Options};
use fastrand::Rng;

struct Case {
    target: Target,
    module: Module,
    options: Options,
    before: Function,
    rng: Rng,
}

fn cases(count: u64) -> impl Iterator<Item = (u64, Case)> {
    (0..std::env::var("SEEDS").map_or(count, |count| count.parse().unwrap())).map(|seed| {
        let mut rng = Rng::with_seed(seed);
        let target = random::target(&mut rng);
        let before = random::function(&mut rng, &target);
        let module = Module { symbols: [Symbol::default()].into_iter().collect(), ..Module::default() };
        let max_registers = rng.bool().then(|| rng.u16(1..9));
        let mut options = Options { optimize: rng.bool(), max_registers, ..Options::default() };
        if rng.u8(..4) == 0 {
            Counter::ALL.iter().filter(|_| rng.u8(..4) == 0).for_each(|&counter| options.disabled.insert(counter));
        }
        (seed, Case { target, module, options, before, rng })
    })
}

impl Case {
    fn text(&self, function: &Function) -> String {
        print(function, &self.target, &self.module)
    }

    fn allocated(&self, seed: u64, allocator: &mut Allocator) -> Function {
        let mut after = self.before.clone();
        let result = verify(&self.before, &self.target, &self.module)
            .and_then(|()| allocator.run(&mut Context::new(&self.target, &self.module, &self.options), &mut after))
            .and_then(|()| verify(&after, &self.target, &self.module))
            .and_then(|()| check(&self.target, &self.before, &after));
        if let Err(error) = result {
            let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"));
            std::fs::write(folder.join("before.mir"), self.text(&self.before)).unwrap();
            std::fs::write(folder.join("after.mir"), self.text(&after)).unwrap();
            panic!("seed {seed}: {error}\n{:?}\nsee before.mir and after.mir in {}", self.options, folder.display());
        }
        after
    }
}

pub fn random_functions_pass_the_checker() {
    let mut allocator = Allocator::default();
    cases(1500).for_each(|(seed, case)| _ = case.allocated(seed, &mut allocator));
}

pub fn text_reads_back() {
    for (seed, case) in cases(150) {
        for function in [&case.before, &case.allocated(seed, &mut Allocator::default())] {
            let text = case.text(function);
            let read = parse(&text, &case.target, &mut case.module.clone()).unwrap();
            assert_eq!(case.text(&read[0]), text, "seed {seed}");
        }
    }
}

/// Whatever still reads after some words are changed must also allocate, or be refused.
pub fn damaged_text_never_panics() {
    let (target, mut rng, mut refused) = (toy::small(), Rng::with_seed(1), 0);
    let texts: Vec<String> =
        crate::golden::inputs().iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
    let texts: Vec<Vec<&str>> =
        texts.iter().map(|text| text.split_inclusive([' ', ':', '\n', '(', ',']).collect()).collect();
    for round in 0..std::env::var("SEEDS").map_or(20_000, |count| count.parse().unwrap()) {
        let mut words = rng.choice(&texts).unwrap().clone();
        for _ in 0..rng.u8(1..3) {
            let (place, other) = (rng.usize(..words.len()), rng.choice(&texts).unwrap());
            words[place] = if rng.u8(..5) == 0 { "" } else { rng.choice(other).unwrap() };
        }
        let mut module = Module::default();
        match parse(&words.concat(), &target, &mut module) {
            Ok(functions) => {
                let options = Options { optimize: round % 2 == 0, verify: true, ..Options::default() };
                for mut function in functions {
                    let result = Allocator::default().run(&mut Context::new(&target, &module, &options), &mut function);
                    assert!(
                        result.as_ref().err().is_none_or(|error| error.message().starts_with("cannot compile")),
                        "{result:?}\n{}",
                        words.concat()
                    );
                }
            }
            Err(error) => {
                assert!(error.place().is_some_and(|place| place.contains(':')), "{error}");
                refused += 1;
            }
        }
    }
    assert!(refused > 0);
}

/// Plants a fault in an operand that `is_site` accepts. Some are harmless, where the value is undefined, never read, or
/// in both places; the checker must catch the `share` that remains.
fn plant(
    share: f64,
    is_site: fn(&Target, &Function, Opcode, &Operand) -> bool,
    damage: fn(&mut Case, &mut Function, usize),
) {
    let (mut planted, mut caught) = (0, 0);
    for (seed, mut case) in cases(400) {
        let mut after = case.allocated(seed, &mut Allocator::default());
        let insts = after.layout.iter().flat_map(|&block| after.body(block));
        let operands = insts.flat_map(|inst| inst.operands.range().map(|index| (inst.opcode, index)));
        let sites: Vec<_> =
            operands.filter(|&(opcode, index)| is_site(&case.target, &after, opcode, &after.operands[index])).collect();
        if let Some((_, index)) = case.rng.choice(sites) {
            damage(&mut case, &mut after, index);
            planted += 1;
            caught += u32::from(check(&case.target, &case.before, &after).is_err());
        }
    }
    assert!(planted >= 50 && f64::from(caught) >= share * f64::from(planted), "caught {caught} of {planted}");
}

pub fn checker_catches_a_wrong_register() {
    plant(
        0.8,
        |_, _, opcode, operand| opcode == toy::OP && operand.kind == Kind::Use && operand.flags.is_empty(),
        |case, after, index| {
            let operand = &mut after.operands[index];
            let others = case.target.class(after.vregs[operand.vreg()]).order.iter().filter(|&&reg| reg != operand.reg);
            operand.reg = case.rng.choice(others.collect::<Vec<_>>()).map_or(Reg::NONE, |&reg| reg);
        },
    );
}

pub fn checker_catches_a_wrong_slot() {
    plant(
        0.6,
        |_, _, opcode, operand| opcode == Opcode::RELOAD && operand.kind == Kind::Slot,
        |case, after, index| {
            let own = after.operands[index].slot();
            let data = after.frame.slots[own];
            let alike: Vec<Slot> =
                after.frame.slots.ids().filter(|&slot| slot != own && after.frame.slots[slot] == data).collect();
            after.operands[index].id = case.rng.choice(alike).unwrap_or_else(|| after.frame.slots.add(data)).0;
        },
    );
}

/// The tuple is stored one unit off, so most of its lanes are still there, but in the wrong places.
pub fn checker_catches_a_wrong_lane() {
    plant(
        0.6,
        |target, after, opcode, operand| {
            opcode == Opcode::SPILL && operand.is_virtual() && target.class(after.vregs[operand.vreg()]).width > 1
        },
        |_, after, index| after.operands[index].reg.0 += 1,
    );
}
