//! Reads each file and all its bodies, and says how long that took.
//!
//! `read [--print] [--repeat N] FILE...` verifies each body, or with `--repeat` gives the best time of N readings.

use backend_core::ir::{self, Function, SymbolKind};
use std::error::Error;
use std::io::{Write, stdout};
use std::process::ExitCode;
use std::time::{Duration, Instant};

/// Returns the time for the module, the time for its bodies, and their instructions.
fn read(bytes: &[u8], verifies: bool, prints: bool) -> Result<(Duration, Duration, usize), Box<dyn Error>> {
    let start = Instant::now();
    let (module, bodies) = llvm_reader::read(bytes)?;
    let module_time = start.elapsed();
    if prints {
        write!(stdout(), "{}", ir::print_module(&module))?;
    }
    let (mut reader, mut function, mut instructions) = (bodies.reader(), Function::default(), 0);
    for (id, symbol) in module.symbols.entries() {
        if symbol.is_defined && matches!(symbol.kind, SymbolKind::Function(_)) {
            reader.read(id, &mut function)?;
            instructions += function.order.len();
            if prints {
                write!(stdout(), "\n{}", ir::print_function(&module, &function))?;
            }
            if verifies {
                ir::verify(&function).map_err(|error| error.in_function(module.display_name(id)))?;
            }
        }
    }
    Ok((module_time, start.elapsed() - module_time, instructions))
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let (mut prints, mut repeat, mut status) = (false, None, ExitCode::SUCCESS);
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--print" => prints = true,
            "--repeat" => repeat = Some(arguments.next().unwrap_or_default().parse()?),
            path => {
                let bytes = std::fs::read(path)?;
                let runs = (0..repeat.unwrap_or(1)).map(|_| read(&bytes, repeat.is_none(), prints));
                match runs.collect::<Result<Vec<_>, _>>().map(|runs| runs.into_iter().min_by_key(|run| run.0 + run.1)) {
                    Ok(Some((module, bodies, count))) if !prints => {
                        writeln!(stdout(), "{path}: module {module:.2?}, bodies {bodies:.2?}, {count} instructions")?;
                    }
                    Ok(_) => {}
                    Err(error) => {
                        eprintln!("{path}: {error}");
                        status = ExitCode::FAILURE;
                    }
                }
            }
        }
    }
    Ok(status)
}
