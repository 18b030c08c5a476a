//! The way of one function through the stages.

use super::{Job, Product, Source, Stage, Times};
use crate::allocate::Allocator;
use crate::emit::{Code, Emitter};
use crate::frame::{self, Framer};
use crate::improve::Improver;
use crate::ir::{self, BodyReader, FunctionFlags, SymbolId, SymbolKind};
use crate::layout::Arranger;
use crate::optimize::Optimizer;
use crate::stats::{Counter, Stats};
use crate::{Context, Error, Result, bail, combine, legalize, machine, select, simt};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

/// What a worker leaves. A `usize` is a function's position in the output.
#[derive(Default)]
pub struct Harvest {
    pub code: Code,
    /// Of each function in `code`.
    pub positions: Vec<usize>,
    pub texts: Vec<(usize, String)>,
    pub printed: Vec<(usize, String)>,
    pub failure: Option<(usize, Error)>,
    pub stats: Stats,
    pub times: Times,
}

/// The stages' buffers, which one function after another reuses. It serves one target.
#[derive(Default)]
pub struct Workspace {
    ir: ir::Function,
    machine: machine::Function,
    legalizer: legalize::Buffers,
    optimizer: Optimizer,
    selector: select::Buffers,
    improver: Improver,
    allocator: Allocator,
    framer: Framer,
    arranger: Arranger,
    emitter: Emitter,
    tracker: crate::debug::Tracker,
}

pub struct Worker<'a> {
    job: &'a Job<'a>,
    cx: Context<'a>,
    reader: Option<Box<dyn BodyReader + 'a>>,
    space: &'a mut Workspace,
    pub harvest: Harvest,
}

impl<'a> Worker<'a> {
    pub fn new(job: &'a Job<'a>, space: &'a mut Workspace) -> Self {
        space.ir.symbol = SymbolId::NONE;
        Worker {
            job,
            cx: Context::new(job.target, job.module, job.options),
            reader: if let Source::Ir(bodies) = job.source { Some(bodies.reader()) } else { None },
            space,
            harvest: Harvest::default(),
        }
    }

    /// A stage that fails may leave anything in its buffers.
    pub fn fail(&mut self, position: usize, error: Error) {
        *self.space = Workspace::default();
        self.reader = if let Source::Ir(bodies) = self.job.source { Some(bodies.reader()) } else { None };
        self.harvest = Harvest { failure: Some((position, error)), ..Harvest::default() };
    }

    pub fn finish(self) -> Harvest {
        Harvest { stats: self.cx.stats, ..self.harvest }
    }

    pub fn compile(&mut self, position: usize, symbol: SymbolId) -> Result<()> {
        catch_unwind(AssertUnwindSafe(|| self.run_stages(position, symbol))).unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            bail!("internal error: {}", message.unwrap_or("a stage panicked"))
        })
    }

    fn run_stages(&mut self, position: usize, symbol: SymbolId) -> Result<()> {
        let request = self.job.request;
        let first = self.prepare(position, symbol)?;
        let last = if let Product::StopAfter(stage) = request.product { stage } else { Stage::Emit };
        for &stage in Stage::ALL.iter().filter(|stage| (first..=last.min(Stage::Emit)).contains(stage)) {
            let is_wanted = match request.only[..] {
                [] => self.cx.optimize || !stage.optimizes(),
                _ => request.only.contains(&stage) || matches!(stage, Stage::Read | Stage::Emit),
            };
            if is_wanted {
                let start = request.measures_time.then(Instant::now);
                self.run(stage, symbol)?;
                if let Some(start) = start {
                    self.harvest.times.add(stage, start.elapsed());
                }
                if self.cx.options.verify {
                    self.verify(stage)?;
                }
            }
            if request.print_after.contains(&stage) {
                let text = format!("; after {}\n{}", stage.name(), self.text(stage));
                self.harvest.printed.push((position, text));
            }
        }
        match request.product {
            Product::StopAfter(stage) => self.harvest.texts.push((position, self.text(stage.max(first)))),
            _ => self.harvest.positions.push(position),
        }
        Ok(())
    }

    /// Sets the context up for the function, and returns its first stage.
    fn prepare(&mut self, position: usize, symbol: SymbolId) -> Result<Stage> {
        let job = self.job;
        let is_plain =
            job.module.attributes_of(symbol).is_some_and(|own| own.flags.contains(FunctionFlags::OPTIMIZE_NONE));
        self.cx.optimize = job.options.optimize && !is_plain;
        self.cx.stats.add(Counter::Functions, 1);
        self.cx.features = match &job.module.symbols[symbol].kind {
            SymbolKind::Function(header) if header.attributes.is_some() => job.settings[header.attributes].clone()?,
            _ => job.plain_features,
        };
        if let Some(code) = job.assembled.iter().find(|code| code.symbol == symbol) {
            self.space.machine.clone_from(code);
            return Ok(Stage::Emit);
        }
        let Source::Machine(functions) = job.source else { return Ok(Stage::Read) };
        self.space.machine.clone_from(&functions[position]);
        self.cx.features = self.space.machine.features;
        frame::plan(&self.cx, &mut self.space.machine);
        Ok(Stage::Improve)
    }

    fn run(&mut self, stage: Stage, symbol: SymbolId) -> Result<()> {
        if let Some(simt) = self.cx.target.simt
            && self.run_for_waves(simt, stage)?
        {
            return Ok(());
        }
        let (cx, ir, machine) = (&mut self.cx, &mut self.space.ir, &mut self.space.machine);
        let has_debug_info = ir.symbol == symbol && !ir.debug.places.is_empty() && cx.target.simt.is_none();
        match stage {
            Stage::Read => {
                self.reader.as_mut().expect("IR has a reader").read(symbol, ir)?;
                cx.stats.add(Counter::IrInstructions, ir.order.len() as u64);
            }
            Stage::Legalize => legalize::legalize(cx, ir, &mut self.space.legalizer)?,
            Stage::Optimize => self.space.optimizer.run(cx, ir),
            Stage::Select => {
                select::select(cx, ir, machine, &mut self.space.selector)?;
                frame::plan(cx, machine);
                if has_debug_info {
                    self.space.tracker.bind(cx, ir, machine, |value| self.space.selector.register_of(ir, value));
                }
            }
            Stage::Improve if !machine.is_assigned => self.space.improver.run(cx, machine),
            Stage::Coalesce => self.space.allocator.coalesce(cx, machine)?,
            Stage::Spill => self.space.allocator.spill(cx, machine)?,
            Stage::Assign => self.space.allocator.assign(cx, machine)?,
            Stage::Frame | Stage::Combine | Stage::Layout | Stage::Emit if !machine.is_assigned => {
                bail!("`{}` needs registers to be assigned", stage.name())
            }
            Stage::Frame => {
                if has_debug_info {
                    self.space.tracker.track(cx.target, machine);
                }
                self.space.framer.run(cx, machine)?
            }
            Stage::Combine => combine::combine(cx, machine),
            Stage::Layout => self.space.arranger.run(cx, machine),
            Stage::Emit => {
                self.space.emitter.emit(
                    cx,
                    machine,
                    &mut self.harvest.code,
                    self.job.request.product == Product::Assembly,
                )?;
                let code = &mut self.harvest.code;
                if let Some(compiled) = code.functions.last_mut().filter(|_| has_debug_info) {
                    let address_of = |slot| self.space.framer.address_of(cx.target, machine, slot);
                    let described = self.space.tracker.describe(
                        ir,
                        self.space.emitter.marks(),
                        compiled.bytes.len() as u32,
                        address_of,
                    );
                    compiled.described = crate::ids::Span::push(&mut code.described, [described]);
                }
            }
            Stage::Improve | Stage::Object => {}
        }
        Ok(())
    }

    /// What a stage does on a machine with waves. Returns whether that is all of it.
    fn run_for_waves(&mut self, simt: &crate::target::Simt, stage: Stage) -> Result<bool> {
        let (cx, ir, machine) = (&mut self.cx, &mut self.space.ir, &mut self.space.machine);
        match stage {
            Stage::Legalize => simt::prepare(cx, simt, &self.job.shared_memory, ir)?,
            Stage::Optimize => simt::promote_arrays(cx, ir),
            Stage::Select => {
                simt::tidy_accesses(cx, simt, ir);
                simt::find_uniformity(cx, simt, ir)?;
                select::select(cx, ir, machine, &mut self.space.selector)?;
                simt::fit(cx, simt, machine);
            }
            Stage::Spill | Stage::Assign => simt::allocate(cx, simt, &mut self.space.allocator, machine)?,
            Stage::Emit if machine.is_assigned => (simt.passes.finish)(cx, machine)?,
            _ => return Ok(false),
        }
        Ok(!matches!(stage, Stage::Legalize | Stage::Optimize | Stage::Emit))
    }

    fn verify(&self, stage: Stage) -> Result<()> {
        let result = match stage {
            Stage::Read => return ir::verify(&self.space.ir),
            Stage::Legalize | Stage::Optimize => ir::verify(&self.space.ir),
            Stage::Emit => Ok(()),
            _ => machine::verify(&self.space.machine, self.cx.target, self.cx.module),
        };
        result.map_err(|error| Error::new(format_args!("after `{}`: {}", stage.name(), error.message())))
    }

    fn text(&self, stage: Stage) -> String {
        if stage < Stage::Select {
            ir::print_function(self.cx.module, &self.space.ir)
        } else {
            machine::print(&self.space.machine, self.cx.target, self.cx.module)
        }
    }
}
