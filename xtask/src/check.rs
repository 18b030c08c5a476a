//! What every suite does with a module: compile it in each way asked for, link, run, and compare with the reference.

use crate::compiler::{Compiler, CompilerOptions};
use crate::elf;
use crate::module::{Form, Ir, Module};
use crate::shell::{Job, command};
use crate::target::{Linker, Target};
use anyhow::{Result, bail, ensure};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[derive(clap::Args, Clone)]
pub struct CheckOptions {
    #[command(flatten)]
    compiler: CompilerOptions,
    /// tdc's optimization levels
    #[arg(long, value_delimiter = ',', default_value = "0,2")]
    level: Vec<u8>,
    /// How clang makes the IR
    #[arg(long, value_delimiter = ',', default_value = "O0,O2")]
    ir: Vec<Ir>,
    /// Give tdc bitcode, text or both
    #[arg(long, value_delimiter = ',', default_value = "bc")]
    form: Vec<Form>,
    /// Allocate from at most this many registers of each bank
    #[arg(long, value_name = "N")]
    max_regs: Option<u32>,
    #[arg(long, default_value = "lld")]
    linker: Linker,
    /// Also check that the assembly text, through llvm-mc-22, gives the object's code bytes
    #[arg(long)]
    asm: bool,
}

const COMPILE_SECONDS: u32 = 300;
/// How many times longer than the reference's limit the code under test may run.
const PATIENCE: u32 = 10;
/// How many cases are named for each kind of failure.
const NAMES_SHOWN: usize = 12;

struct Failure {
    case: String,
    error: String,
    job: Job,
}

pub struct Suite {
    pub target: &'static Target,
    options: CheckOptions,
    compiler: Compiler,
    progress: indicatif::ProgressBar,
    passed: AtomicUsize,
    dropped: AtomicUsize,
    failures: Mutex<Vec<Failure>>,
}

impl Suite {
    pub fn new(options: CheckOptions) -> Result<Self> {
        Ok(Self::with(options.compiler.compiler("quick")?, options))
    }

    fn with(compiler: Compiler, options: CheckOptions) -> Self {
        Self {
            target: options.compiler.target,
            compiler,
            options,
            progress: indicatif::ProgressBar::no_length(),
            passed: AtomicUsize::new(0),
            dropped: AtomicUsize::new(0),
            failures: Mutex::default(),
        }
    }

    /// Whether a case has failed on the file of this name.
    pub fn has_failed(&self, name: &str) -> bool {
        self.failures.lock().expect("no holder panics").iter().any(|own| own.case.split(' ').next() == Some(name))
    }

    /// Whether a program that works with `llc-22` fails. This suite's report leaves it out.
    pub fn fails(&self, module: &Module, seconds: u32) -> Result<bool> {
        let (trial, module) = (Suite::with(self.compiler.clone(), self.options.clone()), module.clone());
        trial.check_if_llc_passes(Ok(module), seconds)?;
        Ok(!trial.failures.into_inner().expect("no holder panics").is_empty())
    }

    /// Visits each item in parallel, then reports.
    pub fn run<T: Sync>(&self, items: &[T], visit: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
        self.progress.set_length(items.len() as u64);
        items.iter().par_bridge().try_for_each(|item| visit(item).map(|()| self.progress.inc(1)))?;
        self.progress.finish_and_clear();
        self.report()
    }

    /// Pairs each item with each kind of IR that was asked for.
    pub fn with_each_ir<T: Clone>(&self, items: impl IntoIterator<Item = T>) -> Vec<(T, Ir)> {
        items.into_iter().flat_map(|item| self.options.ir.iter().map(move |&ir| (item.clone(), ir))).collect()
    }

    /// Counts a case that says nothing about tdc, because it fails with `llc-22` too.
    fn drop_case(&self) {
        self.dropped.fetch_add(1, Relaxed);
    }

    /// Checks a program that must work with `llc-22`, in at most `seconds`.
    pub fn check_program(&self, module: &Module, seconds: u32) -> Result<()> {
        match module.reference(seconds)? {
            Ok(expected) => self.check_output(module, &expected, seconds),
            Err(why) => bail!("{} fails with llc-22: {why}", module.bitcode.display()),
        }
    }

    /// Checks a program from an outside suite, unless clang could not make it or it fails with `llc-22`.
    pub fn check_if_llc_passes(&self, module: Result<Module>, seconds: u32) -> Result<()> {
        match module.and_then(|module| Ok((module.reference(seconds)?, module))) {
            Ok((Ok(expected), module)) => return self.check_output(&module, &expected, seconds),
            Ok((Err(_), _)) => self.drop_case(),
            Err(error) => self.drop_if_refused(error)?,
        }
        Ok(())
    }

    /// Why the compiler refuses a module, if it does.
    pub fn refusal(&self, module: &Module) -> Result<Option<String>> {
        let job = Job::new()?;
        let output = self.compiler.command(0, &[], &module.bitcode, &job.path("tdc.o")).output()?;
        let said = String::from_utf8_lossy(&output.stderr).into_owned();
        Ok((output.status.code() == Some(1) && !said.contains("internal error")).then_some(said))
    }

    /// Drops a case that one of LLVM's tools refused; a tool that is missing, or a full disk, stays an error.
    pub fn drop_if_refused(&self, error: anyhow::Error) -> Result<()> {
        if error.is::<std::io::Error>() {
            return Err(error);
        }
        self.drop_case();
        Ok(())
    }

    fn check_output(&self, module: &Module, expected: &Path, seconds: u32) -> Result<()> {
        self.check_object(module, |job, object| {
            let program = job.path("program");
            job.run(&mut self.target.link(self.options.linker, object, &program)?)?;
            let printed = job.run(&mut self.target.execute(&program, seconds * PATIENCE))?;
            if module.is_self_checking { Ok(()) } else { compare_output(&printed, expected) }
        })
    }

    /// Compiles the module at each level and from each form, and gives each object to `inspect`.
    pub fn check_object(&self, module: &Module, inspect: impl Fn(&mut Job, &Path) -> Result<()>) -> Result<()> {
        for &form in &self.options.form {
            let input = module.file(form)?;
            for &level in &self.options.level {
                let mut job = Job::new()?;
                let object = job.path("tdc.o");
                let result = self
                    .compile(&mut job, level, &input, &object)
                    .and_then(|()| inspect(&mut job, &object))
                    .and_then(|()| self.compare_assembly(&mut job, level, &input, &object));
                let case = format!("{} -O{level}", input.file_name().unwrap_or_default().display());
                self.record(case, job, result);
            }
        }
        Ok(())
    }

    fn compile(&self, job: &mut Job, level: u8, input: &Path, output: &Path) -> Result<()> {
        let mut flags = vec!["--verify".to_owned()];
        flags.extend(self.options.max_regs.iter().flat_map(|count| ["--max-regs".to_owned(), count.to_string()]));
        let compile = self.compiler.command(level, &flags, input, output);
        job.run(command!("timeout", COMPILE_SECONDS.to_string(), compile.get_program()).args(compile.get_args()))?;
        Ok(())
    }

    fn compare_assembly(&self, job: &mut Job, level: u8, input: &Path, object: &Path) -> Result<()> {
        if !self.options.asm {
            return Ok(());
        }
        let (text, assembled) = (job.path("tdc.s"), job.path("assembled.o"));
        self.compile(job, level, input, &text)?;
        let triple = format!("-triple={}", self.target.triple());
        job.run(command!("llvm-mc-22", triple, "-filetype=obj", text, "-o", &assembled).args(self.target.llvm_flags))?;
        let (ours, theirs) = (elf::code(object)?, elf::code(&assembled)?);
        ensure!(ours.keys().eq(theirs.keys()), "the assembly text and the object have different code sections");
        for ((section, ours), theirs) in ours.iter().zip(theirs.values()) {
            if let Some(offset) = first_difference(ours, theirs) {
                bail!("the assembly text gives other bytes than the object\nfirst at {section}+{offset:#x}");
            }
        }
        Ok(())
    }

    fn record(&self, case: String, job: Job, result: Result<()>) {
        let Err(error) = result else {
            self.passed.fetch_add(1, Relaxed);
            return;
        };
        let failure = Failure { case, error: format!("{error:#}"), job };
        self.failures.lock().expect("no holder panics").push(failure);
    }

    /// Prints each kind of failure once, the commonest first, with the commands that repeat one case of it.
    fn report(&self) -> Result<()> {
        let mut failures = self.failures.lock().expect("no holder panics");
        failures.sort_by(|a, b| a.case.cmp(&b.case));
        let failed = failures.len();
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        for failure in failures.drain(..) {
            kinds.entry(error_kind(&failure.error)).or_default().push(failure);
        }
        let mut kinds: Vec<_> = kinds.into_values().collect();
        kinds.sort_by_key(|group| std::cmp::Reverse(group.len()));
        for mut group in kinds {
            let names: Vec<_> = group.iter().take(NAMES_SHOWN).map(|failure| &*failure.case).collect();
            println!("FAILED {}: {}", group.len(), names.join(", "));
            let Failure { case, error, job } = group.swap_remove(0);
            println!("{error}\n  to repeat {case}:\n{}", job.keep());
        }
        let (passed, dropped) = (self.passed.load(Relaxed), self.dropped.load(Relaxed));
        println!("{passed} passed, {failed} failed, {dropped} dropped because they fail with LLVM too");
        ensure!(failed == 0, "some cases failed");
        ensure!(passed > 0, "no case ran");
        Ok(())
    }
}

/// An error's first line without what differs from case to case: paths, symbols, values and positions.
fn error_kind(error: &str) -> String {
    let is_particular = |word: &&str| {
        word.contains(['/', '@', '%']) || word.trim_matches(|c: char| c.is_ascii_punctuation()).parse::<u64>().is_ok()
    };
    let words: Vec<_> = error.lines().next().unwrap_or_default().split_whitespace().collect();
    let names_function = |index: usize| index > 0 && words[index - 1] == "function";
    let general = words.iter().enumerate().filter(|&(index, word)| !is_particular(word) && !names_function(index));
    general.map(|(_, word)| *word).collect::<Vec<_>>().join(" ")
}

fn first_difference<T: PartialEq>(a: &[T], b: &[T]) -> Option<usize> {
    (0..a.len().max(b.len())).find(|&index| a.get(index) != b.get(index))
}

pub fn compare_output(printed: &str, expected_file: &Path) -> Result<()> {
    let expected = std::fs::read_to_string(expected_file)?;
    let [printed, expected] = [printed, &expected].map(|text| text.split('\n').collect::<Vec<_>>());
    let Some(index) = first_difference(&printed, &expected) else { return Ok(()) };
    let show = |lines: &[&str]| lines.get(index).unwrap_or(&"(the end)").to_string();
    let place = format!("{}:{}", expected_file.display(), index + 1);
    bail!("wrong output\n{place}\nexpected: {}\n printed: {}", show(&expected), show(&printed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_group_by_construct_and_not_by_place() {
        let kind = error_kind("error: /a/x.bc: function `f`: no rule for i129 at 12\nmore");
        assert_eq!(kind, error_kind("error: /b/y.bc: function `g`: no rule for i129 at 7"));
        assert_ne!(kind, error_kind("error: /a/x.bc: function `f`: no rule for i65 at 12"));
    }

    #[test]
    fn output_that_is_cut_short_or_runs_on_is_wrong() -> Result<()> {
        let expected = tempfile::NamedTempFile::new()?;
        std::fs::write(&expected, "a\nb\n")?;
        for wrong in ["", "a\n", "a\nb", "a\nc\n", "a\nb\n\n"] {
            assert!(compare_output(wrong, expected.path()).is_err(), "{wrong:?}");
        }
        compare_output("a\nb\n", expected.path())
    }
}
