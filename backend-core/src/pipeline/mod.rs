//! The way of a module through the stages.
//!
//! Each function is read, compiled and dropped by one worker, which reuses its buffers for the next. What the workers
//! leave is put together in module order, so the output is the same bytes however the work was shared out.

mod stage;
mod worker;

pub use stage::{Stage, Times};
pub use worker::Workspace;

use crate::assemble::assemble_module;
use crate::ids::IdVec;
use crate::ir::{AttributesId, Bodies, Module, SymbolId, SymbolKind};
use crate::object::{self, Body, File};
use crate::simt::SharedMemory;
use crate::stats::Stats;
use crate::target::{Report, Target};
use crate::{Options, Result, bail, frame, machine};
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;
use worker::{Harvest, Worker};

/// Less input than this, in bytes, is not worth another thread.
const WEIGHT_PER_THREAD: u64 = 32 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Product {
    #[default]
    Object,
    /// What a GPU's runtime loads, with no linker in between.
    Loadable,
    Assembly,
    /// The functions as text, as this stage leaves them.
    StopAfter(Stage),
}

/// What to make of a module, beside the [`Options`] that shape its code.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub product: Product,
    /// None for as many as the machine has and the module can use.
    pub threads: Option<NonZero<usize>>,
    /// Run only these stages.
    pub only: Vec<Stage>,
    /// Print each function after these stages.
    pub print_after: Vec<Stage>,
    pub measures_time: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Output {
    pub file: File,
    /// What `print_after` asked for.
    pub printed: String,
    pub stats: Stats,
    /// Summed over the threads.
    pub times: Times,
    /// For a machine with waves, what each entry function needs.
    pub reports: Vec<Report>,
}

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Ir(&'a dyn Bodies),
    /// A body for each function that the module defines, in the order to write them.
    Machine(&'a [machine::Function]),
}

/// What the workers share.
struct Job<'a> {
    target: &'a Target,
    module: &'a Module,
    source: Source<'a>,
    /// The code of the module's own assembly.
    assembled: &'a [machine::Function],
    options: &'a Options,
    request: &'a Request,
    /// For each set of attributes, the features that it gives a function, or why it is refused.
    settings: IdVec<AttributesId, Result<u64>>,
    plain_features: u64,
    shared_memory: SharedMemory,
    /// Each function with its position in the output and its weight, in the order to take them up.
    tasks: Vec<(usize, SymbolId, u32)>,
    next_task: AtomicUsize,
    /// The position of the first function that is known to fail.
    first_failure: AtomicUsize,
}

pub fn compile(
    target: &Target,
    module: &Module,
    source: Source,
    options: &Options,
    request: &Request,
) -> Result<Output> {
    let write = if request.product == Product::Assembly { object::write_assembly } else { object::write_object };
    let finish = &mut |module: &Module, bodies: &[Body]| write(target, module, options, bodies);
    compile_with(target, module, source, options, request, &mut Workspace::default(), finish)
}

/// Compiles in buffers that the caller keeps, and lets `finish` make the file from the functions. It gets the module
/// with what that module's own assembly defines.
pub fn compile_with(
    target: &Target,
    module: &Module,
    source: Source,
    options: &Options,
    request: &Request,
    workspace: &mut Workspace,
    finish: &mut dyn FnMut(&Module, &[Body]) -> Result<File>,
) -> Result<Output> {
    check_data_layout(target, &module.data_layout)?;
    check_abi(target, module)?;
    check_switches(target, &options.features)?;
    let assembled = (!module.assembly.trim().is_empty()).then(|| assemble_module(target, module)).transpose()?;
    let (module, assembled) = assembled.as_ref().map_or((module, &[][..]), |(module, code)| (module, code));
    object::check(module, request.product == Product::Assembly)?;
    let mut job = Job { assembled, ..Job::new(target, module, source, options, request) };
    if let (Some(simt), Source::Ir(bodies)) = (target.simt, source) {
        job.shared_memory = SharedMemory::of_callees(target, simt, module, bodies)?;
    }
    let mut harvests = job.run(workspace);
    let failures = harvests.iter_mut().filter_map(|harvest| harvest.failure.take());
    if let Some((_, error)) = failures.min_by_key(|failure| failure.0) {
        return Err(error);
    }

    let mut output = Output::default();
    for harvest in &harvests {
        output.stats.merge(&harvest.stats);
        output.times.merge(&harvest.times);
    }
    output.printed = in_order(harvests.iter().flat_map(|harvest| &harvest.printed).cloned()).concat();
    let start = Instant::now();
    let bodies = in_order(harvests.iter().flat_map(|Harvest { positions, code, .. }| {
        positions.iter().copied().zip(code.functions.iter().map(move |compiled| (code, compiled)))
    }));
    let mut module = std::borrow::Cow::Borrowed(module);
    if let Some(simt) = target.simt.filter(|_| !matches!(request.product, Product::StopAfter(_))) {
        SharedMemory::remove_variables(simt, module.to_mut());
        output.reports = (simt.passes.describe)(target, module.to_mut(), &bodies)?;
    }
    output.file = match request.product {
        Product::Object | Product::Assembly => finish(&module, &bodies)?,
        Product::Loadable => match target.simt {
            Some(simt) => (simt.passes.link)(&finish(&module, &bodies)?.to_bytes())?.into(),
            None => bail!("{} has no loadable code objects", target.name),
        },
        Product::StopAfter(_) => {
            in_order(harvests.iter().flat_map(|harvest| &harvest.texts).cloned()).concat().into_bytes().into()
        }
    };
    output.times.add(Stage::Object, start.elapsed());
    Ok(output)
}

fn in_order<T>(items: impl Iterator<Item = (usize, T)>) -> Vec<T> {
    let mut items: Vec<_> = items.collect();
    items.sort_by_key(|item| item.0);
    items.into_iter().map(|item| item.1).collect()
}

impl<'a> Job<'a> {
    fn new(
        target: &'a Target,
        module: &'a Module,
        source: Source<'a>,
        options: &'a Options,
        request: &'a Request,
    ) -> Self {
        let features =
            |own| switch_features(target, switch_features(target, target.default_features, own), &options.features);
        let settings = module.attributes.iter().map(|attributes| {
            let own = attributes.get("target-features").unwrap_or_default();
            frame::check(attributes).and_then(|()| check_switches(target, own)).map(|()| features(own))
        });
        let functions: Vec<_> = match source {
            Source::Machine(functions) => functions.iter().map(|own| (own.symbol, own.insts.len() as u32)).collect(),
            Source::Ir(_) => Vec::from_iter(module.symbols.entries().filter_map(|(id, symbol)| match symbol.kind {
                SymbolKind::Function(header) if symbol.is_defined => Some((id, header.weight)),
                _ => None,
            })),
        };
        Job {
            target,
            module,
            source,
            assembled: &[],
            options,
            request,
            settings: settings.collect(),
            plain_features: features(""),
            shared_memory: SharedMemory::default(),
            tasks: functions.iter().enumerate().map(|(position, &(id, weight))| (position, id, weight)).collect(),
            next_task: AtomicUsize::new(0),
            first_failure: AtomicUsize::new(usize::MAX),
        }
    }

    fn run(&mut self, workspace: &mut Workspace) -> Vec<Harvest> {
        let worth = self.tasks.iter().map(|task| u64::from(task.2)).sum::<u64>() / WEIGHT_PER_THREAD;
        let threads = match self.request.threads {
            Some(threads) => threads.get(),
            None if worth < 2 => 1,
            None => std::thread::available_parallelism().map_or(1, NonZero::get).min(worth as usize),
        };
        if threads.min(self.tasks.len()) <= 1 {
            return vec![self.work(workspace)];
        }
        self.tasks.sort_by_key(|task| std::cmp::Reverse(task.2));
        let job = &*self;
        std::thread::scope(|scope| {
            // The calling thread works too, so the job is done even if the system gives no other.
            let spawn =
                |_| std::thread::Builder::new().spawn_scoped(scope, || job.work(&mut Workspace::default())).ok();
            let others: Vec<_> = (1..threads.min(job.tasks.len())).map_while(spawn).collect();
            let own = job.work(workspace);
            others.into_iter().map(|other| other.join().expect("a worker catches its panics")).chain([own]).collect()
        })
    }

    fn work(&self, workspace: &mut Workspace) -> Harvest {
        let mut worker = Worker::new(self, workspace);
        while let Some(&(position, symbol, _)) = self.tasks.get(self.next_task.fetch_add(1, Relaxed)) {
            if position < self.first_failure.load(Relaxed)
                && let Err(error) = worker.compile(position, symbol)
            {
                self.first_failure.fetch_min(position, Relaxed);
                worker.fail(position, error.in_function(self.module.display_name(symbol)));
            }
        }
        worker.finish()
    }
}

/// Applies a list such as `+a,-b` to `features`. A name that the target lacks changes nothing.
fn switch_features(target: &Target, features: u64, list: &str) -> u64 {
    list.split(',').fold(features, |features, switch| {
        let bit = target.features.iter().position(|&name| name == switch.trim_start_matches(['+', '-']));
        let (Some(bit), all) = (bit, target.implied_features) else { return features };
        let implying = (0..all.len()).filter(|&other| all[other] >> bit & 1 != 0);
        if switch.starts_with('-') {
            implying.fold(features, |left, other| left & !(1 << other))
        } else {
            features | all[bit]
        }
    })
}

fn check_switches(target: &Target, list: &str) -> Result<()> {
    let refused = list.split(',').find(|switch| target.refused_switches.contains(switch));
    refused.map_or(Ok(()), |switch| Err(crate::Error::unsupported(format_args!("for the feature switch `{switch}`"))))
}

fn check_abi(target: &Target, module: &Module) -> Result<()> {
    let own = target.object.abi;
    match module.flags.iter().find(|(key, _)| key == "target-abi") {
        Some((_, abi)) if !own.is_empty() && abi != own => {
            bail!("the module's ABI is `{abi}`, but {}'s is `{own}`", target.name)
        }
        _ => Ok(()),
    }
}

fn check_data_layout(target: &Target, layout: &str) -> Result<()> {
    for part in layout.split('-') {
        match part.split(':').collect::<Vec<_>>()[..] {
            ["E"] => bail!("the data layout is big-endian, but {} is little-endian", target.name),
            ["m", mangling] if !matches!(mangling, "e" | "m") => {
                bail!("the data layout names symbols for a format other than ELF (`{part}`)")
            }
            _ => {}
        }
    }
    // On a CPU, the other spaces are only kinds of pointer into the one memory.
    let others = pointer_widths(target.data_layout).filter(|_| target.simt.is_some());
    for (space, bits) in [(0, target.pointer_bits)].into_iter().chain(others).filter(|_| !layout.is_empty()) {
        let stated_for = |space| pointer_widths(layout).find(|own| own.0 == space).map(|own| own.1);
        let stated = stated_for(space).or(stated_for(0)).unwrap_or(64);
        if stated != bits {
            let name = target.name;
            bail!("the data layout has {stated}-bit pointers in address space {space}, but {name} has {bits}-bit ones");
        }
    }
    Ok(())
}

/// Each address space that a data layout names, with its bits.
fn pointer_widths(layout: &str) -> impl Iterator<Item = (u32, u32)> {
    layout.split('-').filter_map(|part| {
        let mut numbers = part.strip_prefix('p')?.split(':').map(|number| number.parse().unwrap_or(0));
        numbers.next().zip(numbers.next())
    })
}
