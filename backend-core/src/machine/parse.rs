//! Reads what `print` writes.

use super::tokens::{Line, MAGIC, VERSION, lines};
use super::{Block, BlockData, Constant, Edge, Function, Inst, InstFlags, Kind, Location, Operand, OperandFlags};
use super::{SlotData, SlotKind, VReg, verify};
use crate::ids::Span;
use crate::ir::{Clause, LandingPad, Module, Symbol, SymbolId};
use crate::target::{ClassId, Clobbers, ConventionId, Opcode, Reg, RegSet, Target};
use crate::{Error, Result};
use std::collections::HashMap;

/// The highest number of a block or virtual register. Tables are sized by it.
const MOST_IDS: u32 = 1 << 23;

const POOLS: [(&str, Kind); 7] = [
    ("slot", Kind::Slot),
    ("runtime", Kind::Runtime),
    ("constant", Kind::Constant),
    ("table", Kind::Table),
    ("label", Kind::Label),
    ("edge", Kind::Edge),
    ("clobbers", Kind::Clobbers),
];

struct Parser<'a> {
    target: &'a Target,
    module: &'a mut Module,
    opcodes: HashMap<&'static str, Opcode>,
    symbols: HashMap<Vec<u8>, SymbolId>,
    /// The symbols that have no name, by their numbers in the text.
    unnamed: HashMap<u32, SymbolId>,
    function: Function,
}

/// The target that `text` is for; none if it is not machine IR.
pub fn target_name(text: &str) -> Option<String> {
    let mut line = lines(text).next()?;
    line.eat(MAGIC).then_some(())?;
    line.number::<u32>().ok()?;
    String::from_utf8(line.name().ok()?).ok()
}

/// Reads and verifies the functions of `text`. The symbols that `module` lacks are declared in it.
pub fn parse(text: &str, target: &Target, module: &mut Module) -> Result<Vec<Function>> {
    let mut parser = Parser {
        opcodes: target.opcodes.iter().zip(0..).map(|(info, index)| (info.name, Opcode(index))).collect(),
        symbols: module.symbols.ids().map(|symbol| (module.name(symbol).to_vec(), symbol)).collect(),
        unnamed: HashMap::new(),
        function: Function::default(),
        target,
        module,
    };
    let mut lines = lines(text);
    let first = lines.next().ok_or_else(|| Error::new(format_args!("expected `{MAGIC}`")).at("1:1"))?;
    parser.version(first)?;
    let mut functions = Vec::new();
    while let Some(line) = lines.next() {
        if line.peek() == MAGIC {
            parser.version(line)?;
        } else {
            functions.push(parser.function(line, &mut lines)?);
        }
    }
    Ok(functions)
}

fn flags<Flags: bitflags::Flags>(line: &mut Line) -> Result<Flags> {
    let mut flags = Flags::empty();
    while !line.is_done() && line.peek() != "]" {
        flags.insert(line.known("flag", |name| Flags::from_name(&name.to_uppercase()))?);
    }
    Ok(flags)
}

/// Takes a word such as `b3`, if one is next.
fn id(line: &mut Line, prefix: &str) -> Result<Option<u32>> {
    let start = *line;
    match line.numbered(prefix) {
        Some(number) if number >= MOST_IDS => Err(start.expected(format_args!("a number below {MOST_IDS}"))),
        number => Ok(number),
    }
}

fn block_id(line: &mut Line) -> Result<Block> {
    id(line, "b")?.map(Block).ok_or_else(|| line.expected("a block"))
}

/// Takes `slot2 =` and the like, which must count up from 0.
fn declares(line: &mut Line, prefix: &str, count: usize) -> Result<bool> {
    let start = *line;
    match line.numbered::<usize>(prefix) {
        Some(number) if number == count => line.expect("=").map(|()| true),
        Some(_) => Err(start.expected(format_args!("`{prefix}{count}`"))),
        None => Ok(false),
    }
}

fn numbers<T: std::str::FromStr>(line: &mut Line, pool: &mut Vec<T>) -> Result<Span> {
    let start = pool.len();
    while !line.is_done() {
        pool.push(line.number()?);
    }
    Ok(Span::new(start, pool.len()))
}

impl Parser<'_> {
    fn version(&self, mut line: Line) -> Result<()> {
        line.expect(MAGIC)?;
        if !line.eat(&VERSION.to_string()) {
            return Err(line.expected(format_args!("version {VERSION}, the only one that this compiler reads")));
        }
        let start = line;
        if line.name()? != self.target.name.as_bytes() {
            return Err(start.expected(format_args!("the target `{}`", self.target.name)));
        }
        line.finish()
    }

    fn function<'t>(&mut self, header: Line<'t>, lines: &mut impl Iterator<Item = Line<'t>>) -> Result<Function> {
        let mut line = header;
        line.expect("function")?;
        let symbol = self.symbol(&mut line)?;
        line.expect("{")?;
        line.finish()?;
        self.function = Function {
            symbol,
            convention: ConventionId(0),
            features: self.target.default_features,
            info: vec![0; self.target.simt.map_or(0, |simt| simt.info.len())],
            ..Function::default()
        };
        loop {
            let mut line = lines.next().ok_or_else(|| header.error("this function has no closing `}`"))?;
            let mut ahead = line;
            if line.eat("}") {
                line.finish()?;
                break;
            } else if ahead.numbered::<u32>("b").is_some() {
                self.block(&mut line)?;
            } else if let Some(&block) = self.function.layout.last() {
                self.instruction(&mut line, block)?;
            } else {
                self.property(&mut line)?;
            }
            line.finish()?;
        }
        let mut function = std::mem::take(&mut self.function);
        function.vregs.iter_mut().filter(|class| class.is_none()).for_each(|class| *class = self.target.pointer_class);
        verify(&function, self.target, self.module).map_err(|error| header.error(error))?;
        let mut graph = crate::graph::Graph::default();
        graph.compute_order(&function);
        if let Some(block) = function.layout.iter().find(|&&block| !graph.is_reached(block)) {
            return Err(header.error(format_args!("nothing leads to {block}")));
        }
        Ok(function)
    }

    fn property(&mut self, line: &mut Line) -> Result<()> {
        let target = self.target;
        if line.eat("convention") {
            let index = line.known("convention", |name| target.conventions.iter().position(|one| one.name == name))?;
            self.function.convention = ConventionId(index as u8);
        } else if line.eat("features") {
            self.function.features = 0;
            while !line.is_done() {
                self.function.features |=
                    1 << line.known("feature", |name| target.features.iter().position(|&one| one == name))?;
            }
        } else if line.eat("info") {
            let declared = target.simt.map_or(&[][..], |simt| simt.info);
            let index = line.known("info", |name| declared.iter().position(|&one| one == name))?;
            self.function.info[index] = line.number()?;
        } else if line.eat("interface") {
            while !line.is_done() {
                self.function.interface.push(line.number()?);
            }
        } else if line.eat("assigned") {
            self.function.is_assigned = true;
        } else if line.eat("frame") {
            self.function.frame.flags = flags(line)?;
        } else if line.eat("reserved") {
            self.function.frame.reserved = self.units(line)?;
        } else if line.eat("exception_types") {
            self.function.exception_types = self.symbols(line)?;
        } else {
            self.pool_entry(line)?;
        }
        Ok(())
    }

    fn pool_entry(&mut self, line: &mut Line) -> Result<()> {
        let function = &mut self.function;
        if declares(line, "slot", function.frame.slots.len())? {
            let plain = [
                ("local", SlotKind::Local),
                ("spill", SlotKind::Spill),
                ("outgoing", SlotKind::Outgoing),
                ("guard", SlotKind::Guard),
            ];
            let kind = if line.eat("fixed") {
                SlotKind::Fixed(in_brackets(line)?)
            } else {
                line.known("kind of slot", |name| plain.iter().find(|kind| kind.0 == name))?.1
            };
            let bytes = line.number()?;
            line.expect("align")?;
            function.frame.slots.push(SlotData { kind, bytes, alignment: line.number()? });
        } else if declares(line, "runtime", function.runtime.len())? {
            function.runtime.push(String::from_utf8_lossy(&line.name()?).into_owned().leak());
        } else if declares(line, "assembly", function.assembly.len())? {
            function.assembly.push(String::from_utf8_lossy(&line.name()?).into_owned());
        } else if declares(line, "constant", function.constants.len())? {
            line.expect("align")?;
            let alignment = line.number()?;
            line.expect("bytes")?;
            function.constants.push(Constant { alignment, bytes: numbers(line, &mut function.bytes)? });
        } else if declares(line, "table", function.tables.len())? {
            line.expect("edges")?;
            function.tables.push(numbers(line, &mut function.table_edges)?);
        } else if declares(line, "label", function.labels.len())? {
            function.labels.push(if line.eat("none") { Block::NONE } else { block_id(line)? });
        } else if declares(line, "clobbers", function.clobbers.len())? {
            let mut clobbers = Clobbers { whole: self.units(line)?, ..Clobbers::default() };
            if line.eat("above") {
                (clobbers.kept_bytes, clobbers.partly) = (line.number()?, self.units(line)?);
            }
            self.function.clobbers.push(clobbers);
        } else if declares(line, "pad", function.landing_pads.len())? {
            let mut pad = LandingPad { is_cleanup: line.eat("cleanup"), clauses: Vec::new() };
            while !line.is_done() {
                let is_filter = line.eat("filter");
                pad.clauses.push(match is_filter {
                    true => Clause::Filter(self.symbols(line)?),
                    false => Clause::Catch(line.expect("catch").and_then(|()| self.symbol(line))?),
                });
            }
            self.function.landing_pads.push(pad);
        } else {
            return Err(line.expected("a property of the function, or its first block"));
        }
        Ok(())
    }

    fn block(&mut self, line: &mut Line) -> Result<()> {
        let block = block_id(line)?;
        let params = self.operands_in_brackets(line, Kind::Def)?;
        let frequency = if line.eat("frequency") { line.number()? } else { 1.0 };
        let landing_pad = line.numbered("pad");
        line.expect(":")?;
        let Function { blocks, insts, layout, .. } = &mut self.function;
        let count = blocks.len().max(block.index() + 1);
        blocks.resize(count, BlockData::default());
        let body = Span::new(insts.len(), insts.len());
        blocks[block] = BlockData { params, body, edges: Span::default(), frequency, landing_pad };
        layout.push(block);
        Ok(())
    }

    fn instruction(&mut self, line: &mut Line, block: Block) -> Result<()> {
        let start = self.function.operands.len();
        if line.peek().starts_with(['%', '$']) {
            self.operands(line, Kind::Def)?;
            line.expect("=")?;
        }
        let opcode = line.known("opcode", |name| self.opcodes.get(name).copied())?;
        if !line.is_done() && !matches!(line.peek(), "[" | "->") && !line.peek().starts_with('!') {
            self.operands(line, Kind::Use)?;
        }
        let operands = Span::new(start, self.function.operands.len());
        let mut own_flags = InstFlags::empty();
        if line.eat("[") {
            own_flags = flags(line)?;
            line.expect("]")?;
        }
        let location = line.numbered("!").map_or(Location::NONE, Location);
        self.function.insts.push(Inst { opcode, flags: own_flags, operands, location });
        self.function.blocks[block].body.end += 1;
        if line.eat("->") {
            self.function.blocks[block].edges = self.edges(line)?;
        }
        Ok(())
    }

    fn edges(&mut self, line: &mut Line) -> Result<Span> {
        let mut edges = Vec::new();
        while edges.is_empty() || line.eat(",") {
            edges.push((block_id(line)?, self.operands_in_brackets(line, Kind::Use)?, line.numbered("")));
        }
        let even = 1.0 / edges.len() as f32;
        let edges = edges.into_iter().map(|(to, args, share)| Edge { to, args, probability: share.unwrap_or(even) });
        Ok(Span::push(&mut self.function.edges, edges))
    }

    fn operands_in_brackets(&mut self, line: &mut Line, kind: Kind) -> Result<Span> {
        let start = self.function.operands.len();
        if line.eat("(") {
            self.operands(line, kind)?;
            line.expect(")")?;
        }
        Ok(Span::new(start, self.function.operands.len()))
    }

    /// A register with no word before it is of `kind`.
    fn operands(&mut self, line: &mut Line, kind: Kind) -> Result<()> {
        loop {
            let operand = self.operand(line, kind)?;
            self.function.operands.push(operand);
            if !line.eat(",") {
                return Ok(());
            }
        }
    }

    fn operand(&mut self, line: &mut Line, kind: Kind) -> Result<Operand> {
        if let Some(number) = line.numbered("") {
            return Ok(Operand::number(number));
        }
        let mut named = POOLS.iter().find_map(|&(prefix, kind)| Some((kind, line.numbered(prefix)?)));
        if named.is_none() && matches!(line.peek(), "@" | "none") {
            named = Some((Kind::Symbol, self.symbol(line)?.0));
        }
        match named {
            Some((kind, id)) => Ok(Operand::new(kind, id, if line.eat("+") { line.number()? } else { 0 })),
            None => self.register(line, kind),
        }
    }

    fn register(&mut self, line: &mut Line, usual: Kind) -> Result<Operand> {
        let marked = [("def", Kind::Def), ("debug", Kind::Debug)].into_iter().find(|(word, _)| line.eat(word));
        let vreg = self.virtual_register(line)?;
        let mut operand = Operand::new(marked.map_or(usual, |(_, kind)| kind), vreg.0, 0);
        if line.peek() == "$" {
            operand.reg = self.unit(line)?;
        } else if vreg.is_none() {
            return Err(line.expected("an operand"));
        }
        if line.eat("from") {
            let (first, ()) = (in_brackets(line)?, line.expect("width")?);
            operand = operand.part(first, in_brackets(line)?);
        }
        while let Some(flag) = OperandFlags::from_name(&line.peek().to_uppercase()) {
            line.name()?;
            operand.flags |= flag;
            if flag == OperandFlags::TIED {
                operand.value = in_brackets::<u32>(line)?.into();
            }
        }
        Ok(operand)
    }

    fn virtual_register(&mut self, line: &mut Line) -> Result<VReg> {
        let start = *line;
        let Some(vreg) = id(line, "%")?.map(VReg) else { return Ok(VReg::NONE) };
        let vregs = &mut self.function.vregs;
        let count = vregs.len().max(vreg.index() + 1);
        vregs.resize(count, ClassId::NONE);
        if line.eat(":") {
            let index = line.known("class", |name| self.target.classes.iter().position(|class| class.name == name))?;
            let before = std::mem::replace(&mut vregs[vreg], ClassId(index as u8));
            if before.is_some() && before != vregs[vreg] {
                return Err(start.error(format_args!("{vreg} is of class `{}`", self.target.class(before).name)));
            }
        } else if vregs[vreg].is_none() {
            return Err(start.error(format_args!("{vreg} needs its class where it first appears")));
        }
        Ok(vreg)
    }

    fn unit(&self, line: &mut Line) -> Result<Reg> {
        line.expect("$")?;
        let index = |name: &str| self.target.units.iter().position(|unit| unit.name == name);
        line.known("register", |name| {
            if name.is_empty() { Some(Reg::NONE) } else { index(name).map(|index| Reg(index as u16)) }
        })
    }

    fn units(&self, line: &mut Line) -> Result<RegSet> {
        let mut set = RegSet::EMPTY;
        while line.peek() == "$" {
            let start = *line;
            let first = self.unit(line)?;
            let last = if line.eat("to") { self.unit(line)? } else { first };
            if last.is_none() || last < first {
                return Err(start.expected("registers in ascending order"));
            }
            (first.0..=last.0).for_each(|unit| set.insert(Reg(unit)));
        }
        Ok(set)
    }

    fn symbols(&mut self, line: &mut Line) -> Result<Vec<SymbolId>> {
        std::iter::from_fn(|| matches!(line.peek(), "@" | "none").then(|| self.symbol(line))).collect()
    }

    fn symbol(&mut self, line: &mut Line) -> Result<SymbolId> {
        if line.eat("none") {
            return Ok(SymbolId::NONE);
        }
        line.expect("@")?;
        let Module { symbols, names, .. } = &mut *self.module;
        if let Some(number) = line.numbered::<u32>("") {
            let is_there = symbols.get(number as usize).is_some_and(|symbol| symbol.name.is_empty())
                && !self.unnamed.values().any(|symbol| symbol.0 == number);
            let declare = || if is_there { SymbolId(number) } else { symbols.add(Symbol::default()) };
            return Ok(*self.unnamed.entry(number).or_insert_with(declare));
        }
        let declare =
            |name: &Vec<u8>| symbols.add(Symbol { name: Span::push(names, name.clone()), ..Symbol::default() });
        Ok(*self.symbols.entry(line.name()?).or_insert_with_key(declare))
    }
}

fn in_brackets<T: std::str::FromStr>(line: &mut Line) -> Result<T> {
    line.expect("(")?;
    let number = line.number()?;
    line.expect(")").map(|()| number)
}
