//! Machine IR as text. `docs/machine-ir.md` describes the format.

use super::tokens::{MAGIC, VERSION, spell};
use super::{Block, Function, Inst, Kind, Operand, OperandFlags, SlotKind};
use crate::ir::{Clause, Module, SymbolId};
use crate::target::{Reg, RegSet, Target};
use std::fmt::{Display, Result, Write};

struct Printer<'a> {
    function: &'a Function,
    target: &'a Target,
    module: &'a Module,
    /// Whether each virtual register has been shown with its class.
    is_introduced: Vec<bool>,
    out: String,
}

/// The texts of several functions may simply be joined.
pub fn print(function: &Function, target: &Target, module: &Module) -> String {
    let mut printer =
        Printer { function, target, module, is_introduced: vec![false; function.vregs.len()], out: String::new() };
    printer.function().expect("a string takes any text");
    printer.out
}

/// Each item after a space.
fn spaced<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| format!(" {item}")).collect()
}

fn flag_names(flags: impl bitflags::Flags) -> String {
    spaced(flags.iter_names().map(|(name, _)| name.to_lowercase()))
}

impl Printer<'_> {
    fn function(&mut self) -> Result {
        let (function, target) = (self.function, self.target);
        writeln!(self.out, "{MAGIC} {VERSION} {}", spell(target.name))?;
        writeln!(self.out, "function {} {{", self.symbol(function.symbol))?;
        if function.convention.0 != 0 {
            writeln!(self.out, "  convention {}", spell(target.convention(function.convention).name))?;
        }
        if function.features != target.default_features {
            let features = target.features.iter().enumerate().filter(|&(bit, _)| function.features >> bit & 1 != 0);
            writeln!(self.out, "  features{}", spaced(features.map(|(_, name)| spell(name))))?;
        }
        let declared = target.simt.map_or(&[][..], |simt| simt.info);
        for (name, number) in declared.iter().zip(&function.info).filter(|(_, number)| **number != 0) {
            writeln!(self.out, "  info {name} {number}")?;
        }
        if !function.interface.is_empty() {
            writeln!(self.out, "  interface{}", spaced(function.interface.iter().map(u8::to_string)))?;
        }
        if function.is_assigned {
            writeln!(self.out, "  assigned")?;
        }
        self.frame()?;
        self.pools()?;
        self.exceptions()?;
        function.layout.iter().try_for_each(|&block| self.block(block))?;
        writeln!(self.out, "}}")
    }

    fn frame(&mut self) -> Result {
        let frame = &self.function.frame;
        if !frame.flags.is_empty() {
            writeln!(self.out, "  frame{}", flag_names(frame.flags))?;
        }
        if frame.reserved != RegSet::EMPTY {
            writeln!(self.out, "  reserved{}", self.units(&frame.reserved))?;
        }
        for (slot, data) in frame.slots.entries() {
            let kind = match data.kind {
                SlotKind::Local => "local".into(),
                SlotKind::Spill => "spill".into(),
                SlotKind::Fixed(offset) => format!("fixed({offset})"),
                SlotKind::Outgoing => "outgoing".into(),
                SlotKind::Guard => "guard".into(),
            };
            writeln!(self.out, "  {slot} = {kind} {} align {}", data.bytes, data.alignment)?;
        }
        Ok(())
    }

    fn pools(&mut self) -> Result {
        let function = self.function;
        for (index, clobbers) in function.clobbers.iter().enumerate() {
            write!(self.out, "  clobbers{index} ={}", self.units(&clobbers.whole))?;
            if clobbers.partly != RegSet::EMPTY || clobbers.kept_bytes != 0 {
                write!(self.out, " above {}{}", clobbers.kept_bytes, self.units(&clobbers.partly))?;
            }
            writeln!(self.out)?;
        }
        for (index, name) in function.runtime.iter().enumerate() {
            writeln!(self.out, "  runtime{index} = {}", spell(name))?;
        }
        for (index, text) in function.assembly.iter().enumerate() {
            writeln!(self.out, "  assembly{index} = {}", spell(text))?;
        }
        for (index, constant) in function.constants.iter().enumerate() {
            writeln!(
                self.out,
                "  constant{index} = align {} bytes{}",
                constant.alignment,
                spaced(&function.bytes[constant.bytes])
            )?;
        }
        for (index, &table) in function.tables.iter().enumerate() {
            writeln!(self.out, "  table{index} = edges{}", spaced(&function.table_edges[table]))?;
        }
        for (index, block) in function.labels.iter().enumerate() {
            writeln!(self.out, "  label{index} = {}", if block.is_some() { block.to_string() } else { "none".into() })?;
        }
        Ok(())
    }

    fn exceptions(&mut self) -> Result {
        let symbols =
            |printer: &Self, symbols: &[SymbolId]| spaced(symbols.iter().map(|&symbol| printer.symbol(symbol)));
        for (index, pad) in self.function.landing_pads.iter().enumerate() {
            let clauses = pad.clauses.iter().map(|clause| match clause {
                Clause::Catch(symbol) => format!("catch {}", self.symbol(*symbol)),
                Clause::Filter(types) => format!("filter{}", symbols(self, types)),
            });
            let clauses = spaced(pad.is_cleanup.then(|| "cleanup".into()).into_iter().chain(clauses));
            writeln!(self.out, "  pad{index} ={clauses}")?;
        }
        if !self.function.exception_types.is_empty() {
            writeln!(self.out, "  exception_types{}", symbols(self, &self.function.exception_types))?;
        }
        Ok(())
    }

    fn block(&mut self, block: Block) -> Result {
        let function = self.function;
        let data = function.blocks[block];
        write!(self.out, "{block}")?;
        self.in_brackets(function.params(block))?;
        if data.frequency != 1.0 {
            write!(self.out, " frequency {}", data.frequency)?;
        }
        data.landing_pad.iter().try_for_each(|pad| write!(self.out, " pad{pad}"))?;
        write!(self.out, ":")?;
        function.body(block).iter().try_for_each(|&inst| self.instruction(inst))?;
        for (index, edge) in function.edges_of(block).iter().enumerate() {
            write!(self.out, "{}{}", if index == 0 { " -> " } else { ", " }, edge.to)?;
            self.in_brackets(&function.operands[edge.args])?;
            if edge.probability != 1.0 / data.edges.len() as f32 {
                write!(self.out, " {}", edge.probability)?;
            }
        }
        writeln!(self.out)
    }

    fn in_brackets(&mut self, operands: &[Operand]) -> Result {
        if !operands.is_empty() {
            self.operands("(", operands, false)?;
            write!(self.out, ")")?;
        }
        Ok(())
    }

    fn instruction(&mut self, inst: Inst) -> Result {
        let operands = self.function.operands_of(inst);
        let (defs, rest) = operands.split_at(operands.iter().take_while(|operand| operand.kind == Kind::Def).count());
        write!(self.out, "\n  ")?;
        self.operands("", defs, false)?;
        write!(
            self.out,
            "{}{}",
            if defs.is_empty() { "" } else { " = " },
            spell(self.target.opcode(inst.opcode).name)
        )?;
        self.operands(" ", rest, true)?;
        if !inst.flags.is_empty() {
            write!(self.out, " [{}]", flag_names(inst.flags).trim_start())?;
        }
        if inst.location.is_some() {
            write!(self.out, " {}", inst.location)?;
        }
        Ok(())
    }

    fn operands(&mut self, opening: &str, operands: &[Operand], marks_definitions: bool) -> Result {
        for (index, operand) in operands.iter().enumerate() {
            self.out += if index == 0 { opening } else { ", " };
            if operand.kind == Kind::Def && marks_definitions {
                self.out += "def ";
            }
            self.operand(operand)?;
        }
        Ok(())
    }

    fn operand(&mut self, operand: &Operand) -> Result {
        let pool = match operand.kind {
            Kind::Use | Kind::Def | Kind::Debug => return self.register(operand),
            Kind::Number => return write!(self.out, "{}", operand.value),
            Kind::Symbol => "",
            Kind::Slot => "slot",
            Kind::Runtime => "runtime",
            Kind::Constant => "constant",
            Kind::Table => "table",
            Kind::Label => "label",
            Kind::Edge => "edge",
            Kind::Clobbers => "clobbers",
        };
        let name = if pool.is_empty() { self.symbol(operand.symbol()) } else { format!("{pool}{}", operand.id) };
        self.out += &name;
        if operand.value != 0 { write!(self.out, "+{}", operand.value) } else { Ok(()) }
    }

    fn register(&mut self, operand: &Operand) -> Result {
        let mut words = Vec::new();
        words.extend((operand.kind == Kind::Debug).then(|| "debug".into()));
        let vreg = operand.vreg();
        if let Some(is_introduced) = self.is_introduced.get_mut(vreg.index()) {
            let class = spell(self.target.class(self.function.vregs[vreg]).name);
            words.push(if std::mem::replace(is_introduced, true) {
                vreg.to_string()
            } else {
                format!("{vreg}:{class}")
            });
        }
        words.extend((operand.reg.is_some() || vreg.is_none()).then(|| self.unit(operand.reg)));
        words.extend(operand.as_part().map(|(first, width)| format!("from({first}) width({width})")));
        for (name, flag) in operand.flags.iter_names() {
            words.push(if flag == OperandFlags::TIED {
                format!("tied({})", operand.value)
            } else {
                name.to_lowercase()
            });
        }
        write!(self.out, "{}", words.join(" "))
    }

    fn unit(&self, reg: Reg) -> String {
        format!("${}", self.target.units.get(reg.index()).map_or_else(|| "\"\"".into(), |unit| spell(unit.name)))
    }

    /// Runs of units are shortened to their ends.
    fn units(&self, set: &RegSet) -> String {
        let units: Vec<Reg> = set.iter().collect();
        spaced(units.chunk_by(|a, b| a.0 + 1 == b.0).map(|run| match run {
            [first, .., last] => format!("{} to {}", self.unit(*first), self.unit(*last)),
            _ => self.unit(run[0]),
        }))
    }

    fn symbol(&self, symbol: SymbolId) -> String {
        match self.module.symbols.get(symbol.index()).map(|_| self.module.name(symbol)) {
            None => "none".into(),
            Some([]) => symbol.to_string(),
            Some(name) => format!("@{}", spell(name)),
        }
    }
}
