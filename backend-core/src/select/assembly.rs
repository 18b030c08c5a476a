//! Inline assembly whose template is empty: it only constrains the compiler.

use super::Selector;
use crate::ir::{self, Op};
use crate::machine::{Kind, Operand, Operands};
use crate::target::{Clobbers, Opcode, OperandInfo, Reg, Target};
use crate::{Error, Result};

/// The unit that assembly text calls `name`, by any of its views.
fn register_named(target: &Target, name: &str) -> Option<Reg> {
    let views = target.opcodes.iter().flat_map(|opcode| opcode.operands).filter_map(|operand| match operand {
        OperandInfo::Register { names, .. } => Some(names),
        _ => None,
    });
    let by_unit = target.units.iter().position(|unit| unit.name == name);
    by_unit
        .or_else(|| views.into_iter().find_map(|names| names.iter().position(|own| *own == name)))
        .map(|unit| Reg(unit as u16))
}

impl Selector<'_> {
    pub(super) fn assembly(&mut self, inst: &ir::Inst) -> Result<()> {
        let ir = self.view.ir;
        let call = ir.calls[inst.call()];
        let assembly = &ir.assembly[call.detail as usize];
        if !assembly.template.trim().is_empty() {
            return Err(Error::unsupported(format_args!("the inline assembly {:?}", assembly.template)));
        }
        let malformed =
            || Error::new(format_args!("the constraints {:?} do not match their operands", assembly.constraints));
        let (mut results, mut arguments) = (ir.arguments[call.results].iter(), ir.arguments[call.arguments].iter());
        let (mut defs, mut uses, mut clobbers) = (Operands::new(), Operands::new(), Clobbers::default());
        // For each constraint, the position of its definition.
        let mut positions = Vec::new();
        for constraint in assembly.constraints.split_terminator(',') {
            let letters = constraint.trim_start_matches(['=', '&', '*', '~', '%']);
            let name = letters.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
            let register = name.and_then(|name| register_named(self.target, name));
            let place = |operand: Operand| register.map_or(operand, |register| operand.fixed(register));
            let is_result = constraint.starts_with('=') && !constraint.contains('*');
            positions.push(is_result.then_some(defs.len()));
            if constraint.starts_with('~') {
                register.into_iter().for_each(|register| clobbers.whole.insert(register));
            } else if is_result {
                let def = place(self.register(results.next().ok_or_else(malformed)?.value).as_def());
                defs.push(if constraint.contains('&') { def.early() } else { def });
            } else {
                let value = arguments.next().ok_or_else(malformed)?.value;
                let tie = letters
                    .split('|')
                    .find_map(|letters| letters.parse::<usize>().ok())
                    .and_then(|output| *positions.get(output)?);
                if tie.is_some() || register.is_some() || !matches!(ir[value].op, Op::Const | Op::Symbol) {
                    let operand = self.register(value);
                    uses.push(tie.map_or_else(|| place(operand), |def| operand.tied(def)));
                }
            }
        }
        defs.extend(uses);
        self.out.emit(Opcode::BARRIER, &defs);
        if clobbers != Clobbers::default() {
            self.out.extend_last(Operand::new(Kind::Clobbers, self.out.clobbers.len() as u32, 0));
            self.out.clobbers.push(clobbers);
        }
        Ok(())
    }
}
