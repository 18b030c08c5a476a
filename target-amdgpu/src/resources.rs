//! The registers and the stack that a function needs: its own, and with all that it may call.

use crate::names::{REG_a0, REG_s0, REG_v0, REG_vcc_lo};
use backend_core::emit::Name;
use backend_core::ir::{Module, SymbolId, SymbolKind};
use backend_core::machine::Function;
use backend_core::object::Body;
use backend_core::target::{Simt, Target};
use std::collections::HashMap;

/// A function of this many bytes may have a long branch, which takes the scratch registers.
const LONG_FUNCTION: usize = 1 << 17;
const MOST_SCALARS: u32 = 102;

#[derive(Clone, Copy, Default)]
pub struct Resources {
    pub scalars: u32,
    pub vectors: u32,
    pub stack_bytes: u64,
    /// It may need more stack than that.
    pub is_unbounded: bool,
    /// It may call a function that is not in the module.
    pub leaves_module: bool,
}

pub fn count_registers(target: &Target, function: &mut Function) {
    let (simt, mut ends) = (crate::simt(target), [0; 3]);
    for &inst in function.layout.iter().flat_map(|&block| function.body(block)) {
        let kinds = target.opcode(inst.opcode).operands;
        for (place, operand) in function.operands_of(inst).iter().enumerate().filter(|own| own.1.is_register()) {
            let class = function.vregs.get(operand.id as usize).copied().or_else(|| kinds.get(place)?.class());
            let end = operand.reg.0 + class.map_or(1, |class| target.class(class).width.into());
            if operand.reg < REG_vcc_lo {
                ends[0] = ends[0].max(end - REG_s0.0);
            } else if operand.reg >= REG_a0 {
                ends[2] = ends[2].max(end - REG_a0.0);
            } else if operand.reg >= REG_v0 {
                ends[1] = ends[1].max(end - REG_v0.0);
            }
        }
    }
    simt.note(&mut function.info, "scalar_registers", ends[0].into());
    simt.note(&mut function.info, "vector_registers", ends[1].into());
    simt.note(&mut function.info, "accumulators", ends[2].into());
}

impl Resources {
    fn of(target: &Target, simt: &Simt, (code, compiled): Body) -> Resources {
        let noted = |name| simt.noted(&code.info[compiled.info], name);
        let for_branches =
            if compiled.bytes.len() >= LONG_FUNCTION { u32::from(target.frame.scratch.0 - REG_s0.0) + 2 } else { 0 };
        Resources {
            scalars: (noted("scalar_registers") as u32).max(for_branches),
            vectors: noted("vector_registers") as u32,
            stack_bytes: noted("frame_bytes") as u64,
            is_unbounded: noted("calls_unknown") != 0,
            leaves_module: false,
        }
    }

    fn include(&mut self, other: &Resources) {
        (self.scalars, self.vectors) = (self.scalars.max(other.scalars), self.vectors.max(other.vectors));
        self.stack_bytes = self.stack_bytes.max(other.stack_bytes);
        self.is_unbounded |= other.is_unbounded;
        self.leaves_module |= other.leaves_module;
    }
}

/// For each body. One that may come back to itself, or calls through a pointer, is taken to call every function.
pub fn with_callees(target: &Target, module: &Module, bodies: &[Body]) -> Vec<Resources> {
    let simt = crate::simt(target);
    let places: HashMap<SymbolId, usize> =
        bodies.iter().enumerate().map(|(place, body)| (body.1.symbol, place)).collect();
    let own: Vec<Resources> = bodies.iter().map(|&body| Resources::of(target, simt, body)).collect();
    let (mut callees, mut any) = (vec![Vec::new(); bodies.len()], Resources::default());
    let mut below = vec![Resources::default(); bodies.len()];
    for (place, (code, compiled)) in bodies.iter().enumerate() {
        for relocation in &code.relocations[compiled.relocations] {
            let Name::Symbol(mut symbol) = relocation.target else { continue };
            if let SymbolKind::Alias { target, .. } = module.symbols[symbol].kind {
                symbol = target;
            }
            match (places.get(&symbol), &module.symbols[symbol].kind) {
                (Some(&callee), _) => callees[place].push(callee),
                (_, SymbolKind::Variable(_)) => {}
                _ => below[place].include(&Resources {
                    scalars: MOST_SCALARS,
                    is_unbounded: true,
                    leaves_module: true,
                    ..Resources::default()
                }),
            }
        }
        if simt.noted(&code.info[compiled.info], "is_entry") == 0 {
            any.include(&own[place]);
        }
        any.include(&below[place]);
    }
    let (mut totals, mut is_open) = (vec![None; bodies.len()], vec![false; bodies.len()]);
    let mut work: Vec<(usize, bool)> = (0..bodies.len()).map(|place| (place, false)).collect();
    while let Some((place, is_ready)) = work.pop() {
        if is_ready {
            let recursion = Resources { is_unbounded: true, ..Resources::default() };
            callees[place]
                .iter()
                .for_each(|&callee| below[place].include(totals[callee].as_ref().unwrap_or(&recursion)));
            if below[place].is_unbounded || own[place].is_unbounded {
                below[place].include(&any);
            }
            let stack_bytes = own[place].stack_bytes + below[place].stack_bytes;
            below[place].include(&own[place]);
            totals[place] = Some(Resources { stack_bytes, ..below[place] });
        } else if !std::mem::replace(&mut is_open[place], true) {
            work.push((place, true));
            work.extend(callees[place].iter().map(|&callee| (callee, false)));
        }
    }
    totals.into_iter().flatten().collect()
}
