//! Tests of the allocator, its checker and machine IR text, on made-up targets.

mod golden;
mod properties;
mod random;
mod scaling;
mod toy;

use libtest_mimic::{Arguments, Trial};

macro_rules! named {
    ($($test:ident),*) => { [$((stringify!($test), properties::$test as fn())),*] };
}

fn trial(name: &str, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

fn main() {
    let properties = named![
        random_functions_pass_the_checker,
        text_reads_back,
        damaged_text_never_panics,
        checker_catches_a_wrong_register,
        checker_catches_a_wrong_slot,
        checker_catches_a_wrong_lane
    ];
    let mut trials = Vec::from(properties.map(|(name, test)| trial(name, test)));
    trials.push(trial("time_is_near_linear", scaling::time_is_near_linear));
    for path in golden::inputs() {
        let name = path.file_stem().unwrap().to_string_lossy().into_owned();
        trials.push(trial(&format!("golden::{name}"), move || golden::run(&path, &name)));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}
