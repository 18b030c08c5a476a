//! Where tdc's code executes more instructions than llc's: by function, or by instruction within one.

use crate::compiler::CompilerOptions;
use crate::count::{Counter, Execution};
use crate::elf;
use crate::module::Ir;
use crate::programs::Program;
use crate::shell::{self, command};
use anyhow::{Result, ensure};
use std::collections::BTreeMap;

#[derive(clap::Args)]
pub struct ProfileOptions {
    program: Program,
    #[command(flatten)]
    compiler: CompilerOptions,
    /// The level of both compilers
    #[arg(long, default_value = "2")]
    level: u8,
    /// How clang makes the IR
    #[arg(long, default_value = "O2")]
    ir: Ir,
    /// Disassemble both versions of this function, with each instruction's count
    #[arg(long)]
    function: Option<String>,
    /// With --function, leave out the instructions that ran fewer times than this
    #[arg(long, value_name = "N", default_value = "0")]
    min_count: u64,
    /// Add up by mnemonic instead of by function
    #[arg(long, conflicts_with = "function")]
    mnemonics: bool,
    /// How many rows to list
    #[arg(long, value_name = "N", default_value = "30")]
    top: usize,
}

type Totals = BTreeMap<String, u64>;

pub fn run(options: &ProfileOptions) -> Result<()> {
    let (compiler, counter) = (options.compiler.compiler("quick")?, Counter::new()?);
    let module = options.program.module(options.compiler.target, options.ir)?;
    let tdc = counter.compiled(&module, |object| compiler.command(options.level, &[], &module.bitcode, object))?;
    let llc = counter.llc(&module, options.level)?;
    if let Some(function) = &options.function {
        annotate("tdc", &tdc, function, options.min_count)?;
        return annotate("llc", &llc, function, options.min_count);
    }
    let add_up = if options.mnemonics { by_mnemonic } else { by_function };
    let (ours, theirs) = (add_up(&tdc)?, add_up(&llc)?);
    let mut rows = BTreeMap::<&str, [u64; 2]>::new();
    for (side, totals) in [&ours, &theirs].into_iter().enumerate() {
        totals.iter().for_each(|(name, &count)| rows.entry(name).or_default()[side] = count);
    }
    let mut rows: Vec<_> = rows.into_iter().collect();
    let excess = |[tdc, llc]: [u64; 2]| tdc as i64 - llc as i64;
    rows.sort_by_key(|&(_, counts)| std::cmp::Reverse((excess(counts), counts)));
    rows.truncate(options.top);
    rows.push(("(the whole program)", [tdc.total(), llc.total()]));
    println!("{:>12} {:>12} {:>12} {:>7}", "tdc", "llc", "difference", "ratio");
    for (name, counts @ [tdc, llc]) in rows {
        println!("{tdc:>12} {llc:>12} {:>+12} {:>7.3}  {name}", excess(counts), tdc as f64 / llc as f64);
    }
    Ok(())
}

fn by_function(execution: &Execution) -> Result<Totals> {
    let mut totals = Totals::new();
    for (name, addresses) in elf::functions(&execution.program)? {
        *totals.entry(name).or_default() += execution.counts.range(addresses).map(|(_, count)| count).sum::<u64>();
    }
    Ok(totals)
}

fn by_mnemonic(execution: &Execution) -> Result<Totals> {
    let mut totals = Totals::new();
    for (count, line) in disassemble(execution, "--disassemble")? {
        *totals.entry(line.split_whitespace().nth(1).unwrap_or_default().to_owned()).or_default() += count;
    }
    Ok(totals)
}

fn annotate(compiler: &str, execution: &Execution, function: &str, min_count: u64) -> Result<()> {
    let lines = disassemble(execution, &format!("--disassemble-symbols={function}"))?;
    ensure!(!lines.is_empty(), "{compiler}'s program has no function {function}");
    let total: u64 = lines.iter().map(|(count, _)| count).sum();
    println!("{function} by {compiler}: {} instructions, {total} executed", lines.len());
    for stretch in lines.split(|&(count, _)| count < min_count).filter(|stretch| !stretch.is_empty()) {
        stretch.iter().for_each(|(count, line)| println!("{count:>10}  {line}"));
        println!();
    }
    Ok(())
}

/// Each instruction's count, and its address and text.
fn disassemble(execution: &Execution, selection: &str) -> Result<Vec<(u64, String)>> {
    let listing = shell::run(&mut command!("llvm-objdump-22", "--no-show-raw-insn", selection, &execution.program))?;
    let instruction = |line: &str| {
        let address = u64::from_str_radix(line.split_once(':')?.0.trim(), 16).ok()?;
        let text = line.split_whitespace().collect::<Vec<_>>().join(" ");
        Some((execution.counts.get(&address).copied().unwrap_or(0), text))
    };
    Ok(listing.lines().filter_map(instruction).collect())
}
