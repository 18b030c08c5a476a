//! Random functions in SSA form. Each block takes the same few numbers and a pointer, and passes them on.

use crate::machine::{Op, WORD};
use backend_core::graph::Graph;
use backend_core::ids::Span;
use backend_core::ir::SymbolId;
use backend_core::machine::*;
use backend_core::target::{ConventionId, Opcode, Reg, Target};
use fastrand::Rng;

struct Generator<'a> {
    rng: &'a mut Rng,
    function: Function,
    numbers: Vec<VReg>,
    pointer: VReg,
    /// One block in this many has calls or slots.
    rarity: u32,
}

pub fn function(rng: &mut Rng, target: &Target) -> Function {
    let mut function = Function { symbol: SymbolId(0), convention: ConventionId(0), ..Function::default() };
    function.clobbers.push(target.conventions[0].clobbers);
    let (count, variables, rarity) = (rng.u32(1..12), rng.usize(1..10), rng.u32(1..6));
    let mut generator = Generator { rng, function, numbers: Vec::new(), pointer: VReg::NONE, rarity };
    for block in 0..count {
        let frequency = if block == 0 { 1.0 } else { [0.0001, 0.1, 0.5, 8.0][generator.rng.usize(..4)] };
        generator.function.blocks.push(BlockData { frequency, ..BlockData::default() });
        generator.block(Block(block), count, variables);
    }
    let mut graph = Graph::default();
    graph.compute_order(&generator.function);
    Function { layout: graph.order, ..generator.function }
}

impl Generator<'_> {
    fn value(&mut self) -> VReg {
        self.function.vregs.add(WORD)
    }

    fn number(&mut self) -> Operand {
        Operand::reading(self.numbers[self.rng.usize(..self.numbers.len())])
    }

    fn define(&mut self, opcode: Opcode, uses: &[Operand]) -> VReg {
        let value = self.value();
        self.function.emit(opcode, &[&[Operand::defining(value)], uses].concat());
        value
    }

    fn mix(&mut self, value: VReg) {
        let index = self.rng.usize(..self.numbers.len());
        self.numbers[index] = self.define(Op::Mix.opcode(), &[self.numbers[index], value].map(Operand::reading));
    }

    fn block(&mut self, block: Block, count: u32, variables: usize) {
        let start = self.function.insts.len();
        self.pointer = self.value();
        self.numbers = (0..if block == Block::ENTRY { 1 } else { variables }).map(|_| self.value()).collect();
        let params: Vec<_> = self.numbers.iter().chain([&self.pointer]).map(|&own| Operand::defining(own)).collect();
        if block == Block::ENTRY {
            self.function.emit(Opcode::RECEIVE, &[params[0].fixed(Reg(0)), params[1].fixed(Reg(1))]);
            self.numbers.resize(variables, self.numbers[0]);
        } else {
            self.function.blocks[block].params = Span::push(&mut self.function.operands, params);
        }
        let kinds = if self.rng.u32(..self.rarity) == 0 { 12 } else { 3 };
        for _ in 0..self.rng.u32(..5) {
            self.statement(kinds);
        }
        self.terminator(block, count);
        self.function.set_body(block, start);
    }

    fn statement(&mut self, kinds: u32) {
        match self.rng.u32(..kinds) {
            0 => {
                let other = self.number().vreg();
                self.mix(other);
            }
            1 => self.load(Operand::reading(self.pointer)),
            2 => self.store(Operand::reading(self.pointer)),
            3..=5 => self.call(),
            6 | 7 => {
                let slots = [self.local(), self.local()];
                slots.iter().for_each(|&slot| self.function.emit(Opcode::LIFETIME_START, &[slot]));
                slots.iter().for_each(|&slot| self.store(slot));
                self.statement(8);
                slots.iter().for_each(|&slot| self.load(slot));
                slots.iter().for_each(|&slot| self.function.emit(Opcode::LIFETIME_END, &[slot]));
            }
            8 => {
                let slot = self.local();
                self.pointer = self.define(Opcode::SLOT_ADDRESS, &[slot]);
                self.store(Operand::reading(self.pointer));
            }
            9 => {
                let slot = self.function.frame.slots.add(SlotData { kind: SlotKind::Fixed(8), bytes: 8, alignment: 8 });
                self.load(Operand::in_slot(slot, 0));
            }
            10 => {
                let bytes = [8, 40][self.rng.usize(..2)];
                let slot = self.function.frame.slots.add(SlotData { kind: SlotKind::Outgoing, bytes, alignment: 8 });
                self.store(Operand::in_slot(slot, bytes as i64 - 8));
            }
            _ => {
                self.function.frame.flags |= FrameFlags::DYNAMIC;
                let top = self.define(Opcode::STACK_SAVE, &[]);
                self.pointer = self.define(Op::Step.opcode(), &[Operand::reading(top), Operand::number(-16)]);
                self.function.emit(Opcode::STACK_RESTORE, &[Operand::reading(self.pointer)]);
                self.store(Operand::reading(self.pointer));
            }
        }
    }

    /// The last word of a new local.
    fn local(&mut self) -> Operand {
        let bytes = [8, 8, 8, 8, 8, 24, 400, 5000, 100_000][self.rng.usize(..9)];
        let alignment = if self.rng.u32(..20) == 0 { 64 } else { 8 };
        let slot = self.function.frame.slots.add(SlotData { kind: SlotKind::Local, bytes, alignment });
        Operand::in_slot(slot, bytes as i64 - 8)
    }

    fn load(&mut self, base: Operand) {
        let value = self.define(Op::Load.opcode(), &[base, Operand::number(0)]);
        self.mix(value);
    }

    fn store(&mut self, base: Operand) {
        let value = self.number();
        self.function.emit(Op::Store.opcode(), &[value, base, Operand::number(0)]);
    }

    fn call(&mut self) {
        let argument = self.number().fixed(Reg(0));
        self.function.frame.flags |= FrameFlags::CALLS;
        self.function.emit(Op::Call.opcode(), &[argument, Operand::new(Kind::Clobbers, 0, 0)]);
    }

    fn terminator(&mut self, block: Block, count: u32) {
        let exits = if block.0 + 1 == count { 0 } else { [0, 1, 1, 1, 2, 2, 2, 2][self.rng.usize(..8)] };
        match exits {
            0 => {
                let all = self.numbers.clone().into_iter();
                let result = all.reduce(|a, b| self.define(Op::Mix.opcode(), &[a, b].map(Operand::reading))).unwrap();
                self.function.emit(Op::Return.opcode(), &[Operand::reading(result).fixed(Reg(0))]);
            }
            1 => self.function.emit(Opcode::JUMP, &[]),
            _ => {
                let (op, tested) = (if self.rng.bool() { Op::IfOdd } else { Op::IfEven }, self.number());
                self.function.emit(op.opcode(), &[tested, Operand::edge(0)]);
            }
        }
        let (start, likelihood) = (self.function.edges.len(), if exits == 2 { self.rng.f32() } else { 1.0 });
        for probability in [likelihood, 1.0 - likelihood].into_iter().take(exits) {
            let lowest = if self.rng.u32(..5) == 0 { 1 } else { block.0 + 1 };
            let args = self.numbers.iter().chain([&self.pointer]).map(|&own| Operand::reading(own));
            let args = Span::push(&mut self.function.operands, args);
            self.function.edges.push(Edge { to: Block(self.rng.u32(lowest..count)), args, probability });
        }
        self.function.blocks[block].edges = Span::new(start, self.function.edges.len());
    }
}
