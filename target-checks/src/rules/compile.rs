//! Compiles cases: one at a time to see which rules fire, and many together to run them.

use super::case::{Case, SYMBOLS};
use crate::Bench;
use backend_core::ids::Span;
use backend_core::ir::{self, Bodies, BodyReader, Module, Symbol, SymbolId, SymbolKind, TlsModel, Variable};
use backend_core::pipeline::{self, Request, Source};
use backend_core::{Context, Options, Result, legalize, machine, select};
use std::num::NonZero;

/// The settings that a rule may depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    Usual,
    AllFeatures,
    /// Each feature is off.
    NoFeatures,
    Static,
    Large,
}

impl Mode {
    pub const ALL: [Mode; 5] = [Mode::Usual, Mode::AllFeatures, Mode::NoFeatures, Mode::Static, Mode::Large];

    fn options(self, bench: &Bench, optimize: bool) -> Options {
        let switched =
            |sign| Vec::from_iter(bench.target.features.iter().map(|name| format!("{sign}{name}"))).join(",");
        Options {
            optimize,
            position_independent: self < Mode::Static,
            large_code_model: self == Mode::Large,
            features: match self {
                Mode::AllFeatures => switched('+'),
                Mode::NoFeatures => switched('-'),
                _ => String::new(),
            },
            verify: true,
            ..Options::default()
        }
    }

    pub fn features(self, bench: &Bench) -> u64 {
        match self {
            Mode::AllFeatures => u64::MAX,
            Mode::NoFeatures => 0,
            _ => bench.target.default_features,
        }
    }
}

/// The driver's variables, then a function for each of `names`.
pub fn module(names: &[String]) -> Module {
    let mut module = Module::default();
    for (index, name) in SYMBOLS.into_iter().chain(names.iter().map(String::as_str)).enumerate() {
        let own = Symbol { name: Span::push(&mut module.names, name.bytes()), ..Symbol::default() };
        module.symbols.add(match index < SYMBOLS.len() {
            true => Symbol {
                kind: SymbolKind::Variable(Variable::default()),
                alignment: 64,
                is_dso_local: index % 2 == 0,
                thread_local: name.ends_with("copy").then_some(TlsModel::GeneralDynamic),
                ..own
            },
            false => Symbol { is_defined: true, ..own },
        });
    }
    module
}

/// Selects instructions, with buffers that serve every case.
pub struct Probe<'a> {
    bench: &'a Bench<'a>,
    pub module: Module,
    options: Vec<[Options; 2]>,
    ir: ir::Function,
    pub machine: machine::Function,
    buffers: (legalize::Buffers, select::Buffers),
}

impl<'a> Probe<'a> {
    pub fn new(bench: &'a Bench) -> Self {
        let options = Mode::ALL.map(|mode| [false, true].map(|optimize| mode.options(bench, optimize))).to_vec();
        let (ir, machine, buffers) = Default::default();
        Probe { bench, module: module(&["case".into()]), options, ir, machine, buffers }
    }

    /// Leaves the case in `machine`, and gives the marks of the rules that fired.
    pub fn select(&mut self, case: &Case, mode: Mode, optimize: bool) -> Result<Vec<usize>> {
        let mut cx = Context::new(self.bench.target, &self.module, &self.options[mode as usize][usize::from(optimize)]);
        cx.features = mode.features(self.bench);
        self.ir.clone_from(&case.function);
        self.ir.symbol = SymbolId(SYMBOLS.len() as u32);
        let selected = legalize::legalize(&mut cx, &mut self.ir, &mut self.buffers.0)
            .and_then(|()| select::select(&mut cx, &self.ir, &mut self.machine, &mut self.buffers.1));
        let fired = (self.bench.subject.take_fired)();
        if selected.is_err() {
            self.buffers = Default::default();
        }
        selected.map(|()| fired)
    }
}

#[derive(Clone, Copy)]
struct Cases<'a>(&'a [&'a Case]);

impl Bodies for Cases<'_> {
    fn reader(&self) -> Box<dyn BodyReader + '_> {
        Box::new(*self)
    }
}

impl BodyReader for Cases<'_> {
    fn read(&mut self, symbol: SymbolId, function: &mut ir::Function) -> Result<()> {
        function.clone_from(&self.0[symbol.index() - SYMBOLS.len()].function);
        function.symbol = symbol;
        Ok(())
    }
}

/// An object that defines each of `cases` under its name.
pub fn object(bench: &Bench, cases: &[&Case], names: &[String], mode: Mode, optimize: bool) -> Result<Vec<u8>> {
    let (options, request) =
        (mode.options(bench, optimize), Request { threads: NonZero::new(1), ..Request::default() });
    let output = pipeline::compile(bench.target, &module(names), Source::Ir(&Cases(cases)), &options, &request);
    (bench.subject.take_fired)();
    Ok(output?.file.to_bytes())
}
