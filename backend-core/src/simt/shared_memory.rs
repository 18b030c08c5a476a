//! The addresses of the variables that a work-group shares.
//!
//! Those that any called function uses come first, at the same addresses for every entry function that calls. Each
//! entry function's own follow. A variable of no size, which the launch gives one, is at the end.

use crate::ir::{Bodies, Function, Inst, Module, Op, SymbolId, SymbolKind};
use crate::target::{Simt, Target};
use crate::{Error, Result};

#[derive(Clone, Default)]
pub struct SharedMemory {
    addresses: Vec<(SymbolId, u64)>,
    bytes: u64,
}

fn size(module: &Module, symbol: SymbolId) -> u64 {
    if let SymbolKind::Variable(variable) = &module.symbols[symbol].kind { variable.size } else { 0 }
}

fn used_by(simt: &Simt, module: &Module, ir: &Function) -> Vec<SymbolId> {
    let symbols = ir.insts.iter().filter(|inst| inst.op == Op::Symbol).map(Inst::symbol);
    symbols.filter(|&symbol| module.symbols[symbol].address_space == simt.shared_space).collect()
}

impl SharedMemory {
    /// Reads the functions that may be called, if the module has such variables at all.
    pub fn of_callees(target: &Target, simt: &Simt, module: &Module, bodies: &dyn Bodies) -> Result<SharedMemory> {
        let (mut memory, mut used) = (SharedMemory::default(), Vec::new());
        if !module.symbols.iter().any(|symbol| symbol.address_space == simt.shared_space) {
            return Ok(memory);
        }
        let (mut reader, mut ir) = (bodies.reader(), Function::default());
        for (id, symbol) in module.symbols.entries().filter(|(_, symbol)| symbol.is_defined) {
            if let SymbolKind::Function(header) = symbol.kind
                && target.convention_for(header.convention).is_ok_and(|own| !target.convention(own).is_entry)
            {
                reader.read(id, &mut ir).map_err(|error| error.in_function(module.display_name(id)))?;
                used.extend(used_by(simt, module, &ir).into_iter().filter(|&symbol| size(module, symbol) > 0));
            }
        }
        memory.add(module, used);
        Ok(memory)
    }

    /// They have no place in an object file.
    pub fn remove_variables(simt: &Simt, module: &mut Module) {
        let shared = module.symbols.iter_mut().filter(|symbol| symbol.address_space == simt.shared_space);
        shared.for_each(|symbol| symbol.is_defined = false);
    }

    /// Returns the alignment of those that have no size.
    fn add(&mut self, module: &Module, mut symbols: Vec<SymbolId>) -> u64 {
        let alignment = |symbol: SymbolId| u64::from(module.symbols[symbol].alignment.max(1));
        symbols.retain(|symbol| self.addresses.iter().all(|known| known.0 != *symbol));
        symbols.sort_unstable_by_key(|&symbol| (size(module, symbol) == 0, !alignment(symbol), symbol));
        symbols.dedup();
        for &symbol in &symbols {
            self.bytes = self.bytes.next_multiple_of(alignment(symbol));
            self.addresses.push((symbol, self.bytes));
            self.bytes = self.bytes.saturating_add(size(module, symbol)).min(u32::MAX.into());
        }
        symbols.into_iter().find(|&symbol| size(module, symbol) == 0).map_or(0, alignment)
    }

    /// Turns the variables that a function names into numbers.
    pub(super) fn place(&self, simt: &Simt, module: &Module, ir: &mut Function, is_entry: bool) -> Result<()> {
        let calls = ir.insts.iter().any(|inst| inst.op == Op::Call);
        let mut memory = if calls || !is_entry { self.clone() } else { SharedMemory::default() };
        if is_entry {
            let alignment = memory.add(module, used_by(simt, module, ir));
            simt.note(&mut ir.info, "shared_bytes", memory.bytes as i64);
            simt.note(&mut ir.info, "dynamic_shared_alignment", alignment as i64);
        }
        for inst in ir.insts.iter_mut().filter(|inst| inst.op == Op::Symbol) {
            let symbol = &module.symbols[inst.symbol()];
            if symbol.address_space != simt.shared_space {
                continue;
            }
            let refusal =
                |why| Error::unsupported(format_args!("`{}`, shared memory {why}", module.display_name(inst.symbol())));
            let is_set =
                |own: &crate::ir::Variable| own.bytes.iter().any(|&byte| byte != 0) || !own.references.is_empty();
            if matches!(&symbol.kind, SymbolKind::Variable(variable) if is_set(variable)) {
                return Err(refusal("with an initial value"));
            }
            let found = memory.addresses.iter().find(|known| known.0 == inst.symbol());
            let address = found.ok_or_else(|| refusal("of no size outside an entry function"))?.1 as i64;
            *inst = Inst::new(Op::Const, inst.ty, []).with_bits(inst.ty.sign_extend(address.wrapping_add(inst.bits())));
        }
        Ok(())
    }
}
