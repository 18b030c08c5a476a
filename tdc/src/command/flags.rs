//! The command line. As with `llc`, a flag has one dash or two, and its value follows `=` or a space.

use crate::{Compiler, Counter, Product, Stage, Target};
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::str::FromStr;

type Result<T> = std::result::Result<T, String>;

/// What a command line asks for.
pub enum Action<'a> {
    /// A compilation.
    Compile(Box<Invocation<'a>>),
    /// Help, or the version.
    Print(String),
}

/// One compilation, from file to file.
pub struct Invocation<'a> {
    /// What the flags chose.
    pub compiler: Compiler<'a>,
    /// `-` is standard input.
    pub input: PathBuf,
    /// `-` is standard output.
    pub output: PathBuf,
    /// Where the times and counters go.
    pub stats_file: Option<PathBuf>,
    /// About the flags.
    pub warnings: Vec<String>,
}

/// Each flag, what its value is called if it takes one, and what it does.
const FLAGS: &[(&str, &str, &str)] = &[
    ("-o", "FILE", "the output, or - for standard output (default: INPUT with .s or .o)"),
    ("-O", "LEVEL", "0 compiles fastest; 1, 2 and 3 optimize (default: -O2)"),
    ("-mtriple", "TRIPLE", "the target (default: the module's own)"),
    ("-march", "NAME", "the same, by the target's name"),
    ("-mcpu", "NAME", "the GPU (default: the module's own); a CPU's code runs on all that have the features"),
    ("-mattr", "+A,-B", "switch features on or off"),
    ("-filetype", "obj|asm", "what to write (default: obj for an output named .o or .hsaco)"),
    ("-relocation-model", "pic|static", "(default: pic)"),
    ("-code-model", "small|large", "(default: small)"),
    ("-function-sections", "", "give each function a section of its own"),
    ("-data-sections", "", "give each variable a section of its own"),
    ("--threads", "N", "compile on this many threads (default: as many as help)"),
    ("--verify", "", "check the IR, the machine IR and the allocation after each stage"),
    ("--stats-file", "FILE", "write the time per stage and the counters, as JSON"),
    ("--max-regs", "N", "allocate from at most N registers of each bank"),
    ("--disable", "NAME,..", "switch off the transformations that these counters count"),
    ("-stop-after", "STAGE", "write the functions as text after this stage"),
    ("-run-pass", "STAGE,..", "run only these stages, and write the functions as text"),
    ("-print-after", "STAGE,..", "print the functions to standard error after these stages"),
    ("--completions", "", "print completions for bash, and for zsh after `bashcompinit`"),
    ("--help", "", "print this"),
    ("--version", "", "print the version and the targets"),
];

impl<'a> Action<'a> {
    /// An error says what is wrong with the `arguments`, which do not include the command's name.
    pub fn parse(targets: &'a [&'a Target], arguments: impl IntoIterator<Item = OsString>) -> Result<Self> {
        let mut parser = Parser { compiler: Compiler::new(targets), ..Parser::default() };
        let mut arguments = arguments.into_iter();
        while let Some(argument) = arguments.next() {
            let text = argument.to_string_lossy();
            if text == "--" {
                parser.inputs.extend(arguments.by_ref().map(PathBuf::from));
                continue;
            }
            let Some(flag) = text.strip_prefix("--").or(text.strip_prefix('-')).filter(|flag| !flag.is_empty()) else {
                parser.inputs.push(argument.into());
                continue;
            };
            let (name, attached) = match flag.split_once('=') {
                Some(_) if argument.to_str().is_none() => return Err(format!("put a space for the `=` in `{text}`")),
                Some((name, value)) => (name, Some(value)),
                None if flag.len() > 1 && flag.starts_with('O') => ("O", Some(&flag[1..])),
                None => (if flag == "h" { "help" } else { flag }, None),
            };
            let row = FLAGS.iter().find(|row| row.0.trim_start_matches('-') == name);
            let &(spelled, value_name, _) = row.ok_or_else(|| format!("unknown option `{text}`"))?;
            let value = match attached {
                Some(value) => value.into(),
                None if value_name.is_empty() => "true".into(),
                None => arguments.next().ok_or_else(|| format!("`{spelled}` needs a value: {value_name}"))?,
            };
            match name {
                "help" => return Ok(Action::Print(help(targets))),
                "completions" => return Ok(Action::Print(completions(targets))),
                "version" => return Ok(Action::Print(version(targets))),
                _ => parser.set(name, &value).map_err(|error| format!("`{spelled}`: {error}"))?,
            }
        }
        Ok(Action::Compile(Box::new(parser.finish()?)))
    }
}

#[derive(Default)]
struct Parser<'a> {
    compiler: Compiler<'a>,
    inputs: Vec<PathBuf>,
    output: Option<PathBuf>,
    stats_file: Option<PathBuf>,
    file_type: Option<Product>,
    stop_after: Option<Stage>,
}

impl<'a> Parser<'a> {
    fn set(&mut self, name: &str, value: &OsStr) -> Result<()> {
        let text = &*value.to_string_lossy();
        let switch = || choose(text, [("true", true), ("1", true), ("false", false), ("0", false)]);
        let Compiler { options, request, .. } = &mut self.compiler;
        match name {
            "o" => self.output = Some(value.into()),
            "O" => options.optimize = choose(text, [("0", false), ("1", true), ("2", true), ("3", true)])?,
            "mtriple" | "march" => {
                self.compiler.target(text).map_err(|error| error.to_string())?;
                self.compiler.triple = Some(text.to_owned()).filter(|triple| !triple.is_empty());
            }
            "mcpu" => self.compiler.processor = Some(text.to_owned()).filter(|name| !name.is_empty()),
            "mattr" => options.features.extend([",", text]),
            "filetype" => self.file_type = Some(choose(text, [("obj", Product::Object), ("asm", Product::Assembly)])?),
            "relocation-model" => options.position_independent = choose(text, [("pic", true), ("static", false)])?,
            "code-model" => options.large_code_model = choose(text, [("small", false), ("large", true)])?,
            "function-sections" => options.function_sections = switch()?,
            "data-sections" => options.data_sections = switch()?,
            "threads" => request.threads = Some(positive(text)?),
            "verify" => options.verify = switch()?,
            "stats-file" => (self.stats_file, request.measures_time) = (Some(value.into()), true),
            "max-regs" => options.max_registers = Some(positive::<std::num::NonZero<u16>>(text)?.get()),
            "disable" => {
                for name in text.split(',') {
                    options.disabled.insert(choose(name, Counter::ALL.iter().map(|&own| (own.name(), own)))?);
                }
            }
            "stop-after" => self.stop_after = Some(stage(text)?),
            "run-pass" => request.only.extend(text.split(',').map(stage).collect::<Result<Vec<_>>>()?),
            "print-after" => request.print_after.extend(text.split(',').map(stage).collect::<Result<Vec<_>>>()?),
            _ => unreachable!("`{name}` is among the flags"),
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Invocation<'a>> {
        let input = match &self.inputs[..] {
            [input] => input.clone(),
            [] => return Err("no input file; `-` is standard input".into()),
            [_, second, ..] => return Err(format!("more than one input file: `{}`", second.display())),
        };
        let extension = self.output.as_ref().and_then(|path| path.extension());
        let is_named = |wanted: &str| extension.is_some_and(|own| own == wanted);
        let named = if is_named("o") || is_named("hsaco") { Product::Object } else { Product::Assembly };
        let request = &mut self.compiler.request;
        let last_pass = request.only.iter().copied().max().filter(|_| self.file_type.is_none());
        request.product = self.stop_after.or(last_pass).map(Product::StopAfter).or(self.file_type).unwrap_or(named);
        if request.product == Product::Object && is_named("hsaco") {
            request.product = Product::Loadable;
        }
        let output = self.output.unwrap_or_else(|| match request.product {
            _ if super::is_standard(&input) => input.clone(),
            Product::StopAfter(_) => "-".into(),
            product => {
                let is_ir = input.extension().is_some_and(|own| own == "ll" || own == "bc");
                let mut path = if is_ir { input.with_extension("") } else { input.clone() }.into_os_string();
                path.push(if product == Product::Object { ".o" } else { ".s" });
                path.into()
            }
        });
        let features = self.compiler.options.features.split(',').map(|switch| switch.trim_start_matches(['+', '-']));
        let is_known =
            |name: &&str| name.is_empty() || self.compiler.targets.iter().any(|own| own.features.contains(name));
        let warnings =
            features.filter(|name| !is_known(name)).map(|name| format!("the feature `{name}` is ignored")).collect();
        Ok(Invocation { compiler: self.compiler, input, output, stats_file: self.stats_file, warnings })
    }
}

fn choose<T>(text: &str, choices: impl IntoIterator<Item = (&'static str, T), IntoIter: Clone>) -> Result<T> {
    let choices = choices.into_iter();
    choices.clone().find(|choice| choice.0 == text).map(|choice| choice.1).ok_or_else(|| {
        format!("`{text}` is not one of: {}", choices.map(|choice| choice.0).collect::<Vec<_>>().join(", "))
    })
}

fn positive<T: FromStr>(text: &str) -> Result<T> {
    text.parse().map_err(|_| format!("`{text}` is not a positive number in range"))
}

/// The stages that leave a function as something that can be printed.
fn stages() -> impl Iterator<Item = (&'static str, Stage)> + Clone {
    Stage::ALL.iter().filter(|&&stage| stage < Stage::Emit).map(|&stage| (stage.name(), stage))
}

fn stage(text: &str) -> Result<Stage> {
    choose(text, stages())
}

fn version(targets: &[&Target]) -> String {
    let names: Vec<_> = targets.iter().map(|target| target.name).collect();
    format!("tdc {}\nTargets: {}\n", env!("CARGO_PKG_VERSION"), names.join(", "))
}

fn completions(targets: &[&Target]) -> String {
    let flags = FLAGS.iter().map(|row| row.0).filter(|&flag| flag != "-O").chain(["-O0", "-O2", "run", "cc", "c++"]);
    let choices = FLAGS.iter().filter(|row| row.1.contains('|')).flat_map(|row| row.1.split('|'));
    let words = flags.chain(choices).chain(targets.iter().map(|target| target.name)).chain(stages().map(|own| own.0));
    format!("complete -o default -W '{}' tdc\n", Vec::from_iter(words).join(" "))
}

fn help(targets: &[&Target]) -> String {
    let rows = FLAGS.iter().map(|(flag, value, does)| format!("  {:<30}{does}\n", format!("{flag} {value}")));
    format!(
        "Compiles LLVM IR (.ll or .bc) or machine IR to an ELF object or to assembly text.\n\n\
         Usage: tdc [OPTIONS] INPUT -o OUTPUT\n       \
         tdc run [-O0] [--load LIBRARY] INPUT [ARGUMENT]..   compile into memory, and run `main`\n       \
         tdc cc|c++ [ARGUMENT]..                             compile C or C++, with clang's flags\n\n{}\nStages: {}\n\
         Exit status: 0 done, 1 refused input, 2 wrong usage\n\n{}",
        rows.collect::<String>(),
        stages().map(|stage| stage.0).collect::<Vec<_>>().join(", "),
        version(targets),
    )
}
