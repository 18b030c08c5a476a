//! The checks that come with a description. A target's `tests/checks.rs`, with `harness = false`, is one line:
//! `target_checks::main!();`
//!
//! `docs/descriptions.md` says what each check does, and which tools `[checks]` names for them.

mod conventions;
mod encodings;
mod golden;
mod intrinsics;
mod numbers;
mod rules;
mod tools;

pub use backend_core;

use backend_core::target::Target;
use libtest_mimic::{Arguments, Trial};
use std::path::{Path, PathBuf};
use tdgen::mistake::Mistake;
use tdgen::model::Model;
use tdgen::rules::outline::Outline;
use tdgen::source::Sources;
use tools::Tools;

/// Defines `main`, which checks the target of the crate that it is in. It compiles the target once more, as a build for
/// tests, in which rules note when they fire.
#[macro_export]
macro_rules! main {
    () => {
        use $crate::backend_core;

        include!(concat!(env!("OUT_DIR"), "/target.rs"));

        fn main() {
            $crate::Subject::new(&TARGET, generated::take_fired, env!("CARGO_MANIFEST_DIR")).main()
        }
    };
}

/// A target to check.
#[derive(Clone)]
pub struct Subject {
    pub target: &'static Target,
    /// The marks of the rules that fired on this thread since it was last asked.
    pub take_fired: fn() -> Vec<usize>,
    /// Its crate's folder, which holds `description` and `tests/golden`.
    pub folder: PathBuf,
    pub seed: u64,
    /// The number of the processor that `target` is for.
    pub processor: usize,
}

/// What a check has to work with.
struct Bench<'a> {
    subject: &'a Subject,
    target: &'static Target,
    model: &'a Model<'a>,
    rules: &'a [Outline],
    tools: Tools,
}

/// The mistakes that a check found, or why it could not run.
type Findings = Result<Vec<Mistake>, String>;

/// A report shows at most this many mistakes.
const MOST_SHOWN: usize = 40;

impl Subject {
    /// The variable `SEED` chooses other random cases.
    pub fn new(target: &'static Target, take_fired: fn() -> Vec<usize>, folder: impl AsRef<Path>) -> Subject {
        let seed = std::env::var("SEED").map_or(0, |seed| seed.parse().expect("SEED is a number"));
        Subject { target, take_fired, folder: folder.as_ref().to_owned(), seed, processor: 0 }
    }

    /// Runs the checks that the command line selects, and exits.
    pub fn main(self) -> ! {
        let mut trials = golden::trials(&self);
        let checks = [
            ("rules", Subject::rules as fn(&Subject) -> _),
            ("operations", Subject::operations),
            ("intrinsics", Subject::intrinsics),
            ("encodings", Subject::encodings),
            ("conventions", Subject::conventions),
            ("manual", Subject::manual),
        ];
        for (name, check) in checks {
            let subject = self.clone();
            trials.push(Trial::test(name, move || Ok(check(&subject)?)));
        }
        libtest_mimic::run(&Arguments::from_args(), trials).exit()
    }

    /// The same for a target whose code only its own simulator runs: the manual, and each processor's encodings.
    pub fn main_for(self, processors: &[(&str, &'static Target)]) -> ! {
        let mut trials = golden::trials(&self);
        for (processor, &(name, target)) in processors.iter().enumerate() {
            let subject = Subject { target, processor, ..self.clone() };
            trials.push(Trial::test(format!("encodings/{name}"), move || Ok(subject.encodings()?)));
        }
        trials.push(Trial::test("manual", move || Ok(self.manual()?)));
        libtest_mimic::run(&Arguments::from_args(), trials).exit()
    }

    /// Each opcode encodes to what the assembler makes of its text.
    pub fn encodings(&self) -> Result<(), String> {
        self.check(encodings::check)
    }

    /// Each rule fires, and its code computes what the IR says.
    pub fn rules(&self) -> Result<(), String> {
        self.check(|bench| rules::check_rules(bench, bench.tools.can_run()))
    }

    /// The same, on the simulator even where there is an emulator.
    pub fn simulated_rules(&self) -> Result<(), String> {
        self.check(|bench| rules::check_rules(bench, false))
    }

    /// So does each operation on each type, however it is legalized.
    pub fn operations(&self) -> Result<(), String> {
        self.check(rules::check_operations)
    }

    /// Each rule for an intrinsic fires, and agrees with the front end's own code.
    pub fn intrinsics(&self) -> Result<(), String> {
        self.check(intrinsics::check)
    }

    /// Code calls the C compiler's, and is called by it.
    pub fn conventions(&self) -> Result<(), String> {
        self.check(conventions::check)
    }

    fn sources(&self) -> Result<Sources, String> {
        Ok(Sources::read_folder(&self.folder.join("description"))?.for_processor(self.processor))
    }

    /// The manual that `[checks]` names is what `tdgen doc` would write.
    pub fn manual(&self) -> Result<(), String> {
        let sources = self.sources()?;
        let description = sources.parse(&Default::default());
        match description.get("checks").and_then(|checks| checks.word_at("manual").ok()?) {
            Some(path) => golden::compare(&self.folder.join(path.text), &tdgen::manual(&sources)?.markdown()),
            None => tdgen::manual(&sources).map(drop),
        }
    }

    fn check(&self, check: impl FnOnce(&Bench) -> Findings) -> Result<(), String> {
        let sources = self.sources()?;
        let look = |model: &Model, rules: &[Outline]| {
            let tools = Tools::new(model).map_err(|mistake| mistake.render(&sources))?;
            check(&Bench { subject: self, target: self.target, model, rules, tools })
        };
        let mut mistakes = match self.processor {
            0 => tdgen::check(&sources, look)?,
            _ => tdgen::with_model(&sources, |model| look(model, &[]))?,
        }
        .map_err(|failure| Vec::from_iter(failure.lines().take(MOST_SHOWN)).join("\n"))?;
        let mut seen = std::collections::HashSet::new();
        mistakes.retain(|mistake| seen.insert((mistake.place, mistake.message.clone())));
        if mistakes.is_empty() {
            return Ok(());
        }
        let shown: Vec<_> = mistakes.iter().take(MOST_SHOWN).map(|mistake| mistake.render(&sources)).collect();
        Err(format!(
            "{}\n\n{} of {} failures are shown, for SEED={}",
            shown.join("\n\n"),
            shown.len(),
            mistakes.len(),
            self.seed
        ))
    }
}

impl Bench<'_> {
    fn random(&self) -> fastrand::Rng {
        fastrand::Rng::with_seed(self.subject.seed)
    }
}
