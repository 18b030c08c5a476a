//! Random register files, and random functions over them.

use crate::toy;
use backend_core::graph::{Dominators, Graph};
use backend_core::ids::Span;
use backend_core::ir::SymbolId;
use backend_core::machine::*;
use backend_core::target::*;
use fastrand::Rng;

/// Each bank has single units, a part of those, a narrow view, and tuples with and without alignment.
pub fn target(rng: &mut Rng) -> Target {
    let most = [6, 12, 30, 200][rng.usize(..4)];
    let sizes: Vec<_> = ["a", "b", "c"][..rng.usize(1..=3)].iter().map(|&name| (name, rng.u16(4..=most))).collect();
    let (mut classes, mut callee_saved, mut first) = (Vec::new(), Vec::new(), 0);
    let mut clobbers = Clobbers { kept_bytes: 4, ..Clobbers::default() };
    for (&(name, count), bank) in sizes.iter().zip(0..) {
        let (end, singles) = (first + count, ClassId(classes.len() as u8));
        let mut order: Vec<u16> = (first..end).collect();
        order.rotate_left(rng.usize(..usize::from(count)));
        let spills_to = if bank != 0 && rng.bool() { ClassId(0) } else { ClassId::NONE };
        classes.push(Class { spills_to, ..toy::class(name, bank, 1, 8, order) });
        classes.push(toy::class(&format!("{name}_narrow"), bank, 1, 4, first..end));
        for part in 0..rng.u8(..3) {
            let start = rng.u16(first..end - 1);
            let members = start..rng.u16(start + 2..=end);
            classes
                .push(Class { vetoes_joins: true, ..toy::class(&format!("{name}_part{part}"), bank, 1, 8, members) });
        }
        for width in (2..=4).filter(|_| rng.bool()).collect::<Vec<u8>>() {
            let starts = (first..=end - u16::from(width)).step_by([1, 2, 4][rng.usize(..3)]);
            classes.push(toy::class(&format!("{name}_by{width}"), bank, width, 8, starts));
        }
        for reg in (first..end).map(Reg) {
            match rng.u8(..6) {
                0 | 1 => callee_saved.push((reg, singles)),
                2 => clobbers.partly.insert(reg),
                _ => clobbers.whole.insert(reg),
            }
        }
        first = end;
    }
    toy::target(
        &sizes,
        classes,
        CallingConvention { name: "c", callee_saved: callee_saved.leak(), clobbers, ..CallingConvention::BLANK },
    )
}

struct Generator<'a> {
    rng: &'a mut Rng,
    target: &'a Target,
    function: Function,
    /// The values that may be read here.
    visible: Vec<VReg>,
}

/// Its flow may be irreducible. Every instruction has some way to fit the registers.
pub fn function(rng: &mut Rng, target: &Target) -> Function {
    let mut function = Function { symbol: SymbolId(0), convention: ConventionId(0), ..Function::default() };
    function.clobbers.push(target.conventions[0].clobbers);
    function.frame.flags.set(FrameFlags::RETURNS_TWICE, rng.u8(..10) == 0);
    let reserved = Reg(rng.u16(..target.banks[0].count));
    let survives =
        |class: &Class| class.order.iter().any(|reg| !(reg.0..reg.0 + u16::from(class.width)).contains(&reserved.0));
    if rng.bool() && target.classes.iter().all(survives) {
        function.frame.reserved.insert(reserved);
    }
    let mut generator = Generator { rng, target, function, visible: Vec::new() };
    let graph = generator.flow();
    let mut dominators = Dominators::default();
    dominators.compute(&graph);
    let mut visible_after = vec![Vec::new(); generator.function.blocks.len()];
    for &block in &graph.order {
        generator.visible = visible_after.get(dominators.parent(block).index()).cloned().unwrap_or_default();
        generator.block(&graph, block);
        visible_after[block.index()] = generator.visible.clone();
    }
    Function { layout: graph.order, ..generator.function }
}

impl Generator<'_> {
    fn flow(&mut self) -> Graph {
        let count = self.rng.u32(1..14);
        let mut successors = vec![Vec::new(); count as usize];
        for to in 1..count {
            successors[self.rng.usize((to as usize).saturating_sub(3)..to as usize)].push(Block(to));
        }
        for _ in 0..self.rng.u32(..count) * 3 / 2 {
            successors[self.rng.usize(..count as usize)].push(Block(self.rng.u32(1..count)));
        }
        for own in successors {
            let probability = 1.0 / own.len() as f32;
            let edges = own.into_iter().map(|to| Edge { to, args: Span::default(), probability });
            let edges = Span::push(&mut self.function.edges, edges);
            let frequency = [0.01, 1.0, 1.0, 10.0, 100.0][self.rng.usize(..5)];
            self.function.blocks.push(BlockData { edges, frequency, ..BlockData::default() });
        }
        let mut graph = Graph::default();
        graph.compute(&self.function);
        for &block in &graph.order[1..] {
            let count = [0, 0, 1, 3, 9][self.rng.usize(..5)];
            let params: Vec<_> = (0..count).map(|_| self.any_class()).collect();
            let params = params.into_iter().map(|class| Operand::defining(self.function.vregs.add(class)));
            self.function.blocks[block].params = Span::push(&mut self.function.operands, params);
        }
        graph
    }

    fn any_class(&mut self) -> ClassId {
        ClassId(if self.rng.bool() { 0 } else { self.rng.u8(..self.target.classes.len() as u8) })
    }

    fn class(&self, vreg: VReg) -> &'static Class {
        self.target.class(self.function.vregs[vreg])
    }

    fn define(&mut self, class: ClassId) -> Operand {
        Operand::defining(self.function.vregs.add(class))
    }

    fn emit(&mut self, opcode: Opcode, operands: &[Operand]) {
        self.function.emit(opcode, operands);
        self.visible.extend(operands.iter().filter(|operand| operand.kind == Kind::Def).map(Operand::vreg));
    }

    /// A visible value of `class`, or a new one.
    fn value(&mut self, class: ClassId) -> Operand {
        let known: Vec<_> = self.visible.iter().filter(|&&vreg| self.function.vregs[vreg] == class).collect();
        if let Some(&vreg) = self.rng.choice(known).filter(|_| self.rng.u8(..8) != 0) {
            return Operand::reading(vreg);
        }
        let (def, number) = (self.define(class), Operand::number(self.rng.i64(..)));
        match self.rng.u8(..8) {
            0 => self.emit(Opcode::UNDEF, &[def]),
            1 | 2 => self.emit(toy::CONST, &[def, number]),
            3 => self.emit(toy::ADDRESS, &[def, number]),
            _ => self.emit(toy::OP, &[def]),
        }
        def.as_use()
    }

    fn block(&mut self, graph: &Graph, block: Block) {
        let start = self.function.insts.len();
        self.visible.extend(self.function.params(block).iter().map(Operand::vreg));
        let is_invoked =
            |from: Block| self.function.body(from).last().is_some_and(|last| last.opcode == Opcode::AFTER_INVOKE);
        if graph.predecessors(block).first().is_none_or(|from| is_invoked(from.block)) {
            self.receive();
        }
        (0..self.rng.u8(..12)).for_each(|_| self.instruction());
        let edges = self.function.blocks[block].edges;
        for edge in edges.range() {
            let params = self.function.params(self.function.edges[edge].to).to_vec();
            let args: Vec<_> = params.iter().map(|param| self.value(self.function.vregs[param.vreg()])).collect();
            self.function.edges[edge].args = Span::push(&mut self.function.operands, args);
        }
        let is_private = |edge: &Edge| edge.args.is_empty() && graph.predecessors(edge.to).len() == 1;
        match edges.len() {
            0 => self.constrained(toy::RET, 0),
            1 => self.emit(Opcode::JUMP, &[]),
            2 if self.function.edges_of(block).iter().all(is_private) => {
                self.constrained(toy::CALL, 0);
                self.emit(Opcode::AFTER_INVOKE, &[]);
            }
            2 => self.constrained(toy::BRANCH, 0),
            _ => self.constrained(toy::SWITCH, 1),
        }
        self.function.set_body(block, start);
    }

    fn receive(&mut self) {
        let whole = self.function.clobbers[0].whole;
        let is_free = |reg: &Reg| whole.contains(*reg) && !self.function.frame.reserved.contains(*reg);
        let regs: Vec<_> = self.target.classes[0].order.iter().copied().filter(is_free).take(3).collect();
        let defs: Vec<_> = regs.into_iter().map(|reg| self.define(ClassId(0)).fixed(reg)).collect();
        self.emit(Opcode::RECEIVE, &defs);
    }

    fn instruction(&mut self) {
        let class = self.any_class();
        let Class { bank, width, .. } = *self.target.class(class);
        let in_bank = |other: &Class| other.bank == bank;
        let singles = ClassId(self.target.classes.iter().position(in_bank).unwrap() as u8);
        match self.rng.u8(..12) {
            0 | 1 => {
                let alike = (0..)
                    .map(ClassId)
                    .zip(self.target.classes)
                    .filter(|(_, other)| other.width == width && (width == 1 || in_bank(other)));
                let (other, _) = self.rng.choice(alike.collect::<Vec<_>>()).unwrap();
                let operands = [self.define(other), self.value(class)];
                self.emit(Opcode::COPY, &operands);
            }
            2 if width > 1 => {
                let parts: Vec<_> = (0..width).map(|_| self.value(singles)).collect();
                let whole = self.define(class);
                self.emit(Opcode::COMPOSE, &[&[whole], &parts[..]].concat());
            }
            3 if width > 1 => {
                let parts: Vec<_> = (0..width).map(|_| self.define(singles)).collect();
                let whole = self.value(class);
                self.emit(Opcode::SPLIT, &[&parts[..], &[whole]].concat());
            }
            4 | 5 => {
                let operands = [self.define(singles), self.value(singles).tied(0), self.value(singles)];
                self.emit(toy::ADD, &operands);
            }
            6 => self.constrained(toy::CALL, 2),
            7 => {
                let reserved = Reg(self.target.units.len() as u16 - self.rng.u16(1..=2));
                let def = self.define(ClassId(0));
                self.emit(Opcode::COPY, &[def, Operand::physical(reserved)]);
                let stored = self.value(ClassId(0));
                self.emit(toy::STORE, &[stored]);
            }
            8 => {
                let place = Operand { kind: Kind::Debug, ..self.value(class) };
                let variable = Operand::number(self.rng.i64(0..3));
                self.emit(Opcode::DEBUG_VALUE, &[variable, place]);
            }
            9 => self.constrained(toy::STEP, 1),
            _ => self.constrained(toy::OP, 3),
        }
    }

    /// A register of `class` with none of its units `taken`, which it then takes.
    fn room(&mut self, class: &Class, taken: &mut RegSet) -> Option<Reg> {
        let units = |reg: Reg| (reg.0..reg.0 + u16::from(class.width)).map(Reg);
        let free: Vec<_> = class.order.iter().filter(|&&reg| !units(reg).any(|unit| taken.contains(unit))).collect();
        let &reg = self.rng.choice(free)?;
        units(reg).for_each(|unit| taken.insert(unit));
        Some(reg)
    }

    /// Finds one way for its operands to fit, and fixes some of them to that.
    fn constrained(&mut self, opcode: Opcode, most_defs: u8) {
        let (mut before, mut after) = (self.function.frame.reserved, self.function.frame.reserved);
        let (mut defs, mut uses) = (Vec::new(), Vec::new());
        let fixed_share = if opcode == toy::CALL { 7 } else { 1 };
        for _ in 0..self.rng.u8(..=most_defs) {
            let class = self.any_class();
            let kind = if opcode == toy::CALL { 3 } else { self.rng.u8(..6) };
            let mut taken =
                if kind < 3 { RegSet(std::array::from_fn(|word| before.0[word] | after.0[word])) } else { after };
            let Some(reg) = self.room(self.target.class(class), &mut taken) else { continue };
            for unit in (reg.0..reg.0 + u16::from(self.target.class(class).width)).map(Reg) {
                after.insert(unit);
                [&mut before, &mut after][usize::from(kind >= 3)].insert(unit);
            }
            let mut def = self.define(class);
            def = if kind < 2 { def.early() } else { def };
            if kind == 1 || kind == 2 {
                uses.push(self.value(class).tied(defs.len()));
            }
            defs.push(if self.rng.u8(..8) < fixed_share { def.fixed(reg) } else { def });
        }
        for _ in 0..self.rng.u8(..6) {
            let class = self.any_class();
            let used = self.value(class);
            if let Some(reg) = self.room(self.class(used.vreg()), &mut before) {
                uses.push(if self.rng.u8(..8) < fixed_share { used.fixed(reg) } else { used });
            }
        }
        defs.extend(uses);
        defs.extend((opcode == toy::CALL).then_some(Operand::new(Kind::Clobbers, 0, 0)));
        self.emit(opcode, &defs);
    }
}
