//! Gives each instruction operands that it can read.
//!
//! Rules name numbers, parts of tuples and registers of either bank freely. This first reads through copies, and
//! through tuples that are only taken apart again; drops what is then unused; and splits each tuple that is read only
//! in parts. Then it moves every operand that is still not what its instruction takes. It is three walks.

mod forward;

use crate::Context;
use crate::ids::{IdVec, Span};
use crate::machine::{Block, Function, Inst, Kind, Operand, OperandFlags, Operands, VReg};
use crate::target::{ClassId, Opcode, OperandInfo, Simt};

struct Fitter<'a, 'cx> {
    cx: &'a Context<'cx>,
    simt: &'a Simt,
    function: &'a mut Function,
    /// For each tuple, the parts of it that are read: a bit for each unit that is read together with the next.
    bonds: IdVec<VReg, u32>,
    /// For a tuple that is split, its first piece. The others follow that.
    pieces: IdVec<VReg, VReg>,
    is_undefined: IdVec<VReg, bool>,
}

pub fn fit(cx: &Context, simt: &Simt, function: &mut Function) {
    forward::read_through(cx.target, function);
    let bonds = forward::drop_unused(cx.target, function);
    let (pieces, is_undefined) = (bonds.iter().map(|_| VReg::NONE).collect(), bonds.iter().map(|_| false).collect());
    let mut fitter = Fitter { cx, simt, function, bonds, pieces, is_undefined };
    (0..fitter.function.layout.len()).for_each(|position| fitter.block(fitter.function.layout[position]));
}

impl Fitter<'_, '_> {
    fn block(&mut self, block: Block) {
        let (data, start) = (self.function.blocks[block], self.function.insts.len());
        data.params.range().for_each(|index| self.split(self.function.operands[index]));
        for index in data.body.range() {
            let inst = self.function.insts[index];
            self.function.location = inst.location;
            if index + 1 == data.body.end as usize {
                data.edges.range().for_each(|edge| self.edge(edge));
            }
            self.instruction(inst);
        }
        self.function.set_body(block, start);
    }

    fn edge(&mut self, index: usize) {
        let edge = self.function.edges[index];
        for (arg, param) in edge.args.range().zip(self.function.blocks[edge.to].params.range()) {
            let (operand, class) = (self.function.operands[arg], self.class_of(&self.function.operands[param]));
            self.function.operands[arg] = if operand.is_virtual() && self.is_undefined[operand.vreg()] {
                self.define(Opcode::UNDEF, class, &[])
            } else {
                self.whole(self.in_piece(operand), class)
            };
        }
    }

    fn instruction(&mut self, inst: Inst) {
        let mut operands: Operands = self.function.operands_of(inst).iter().map(|&own| self.in_piece(own)).collect();
        match inst.opcode {
            Opcode::UNDEF => self.is_undefined[operands[0].vreg()] = true,
            Opcode::DIVERGE => operands[0] = self.whole(operands[0], self.simt.mask),
            Opcode::COMPOSE => {
                let whole = self.class_of(&operands[0]);
                let each = self.simt.class(self.is_scalar(whole), self.width(whole) / (operands.len() as u8 - 1));
                operands[1..].iter_mut().for_each(|part| *part = self.whole(*part, each));
            }
            _ => self.fit_operands(inst.opcode, &mut operands),
        }
        self.function.operands[inst.operands].copy_from_slice(&operands);
        self.function.insts.push(inst);
        operands.iter().filter(|own| own.kind == Kind::Def && own.is_virtual()).for_each(|&def| self.split(def));
    }

    fn fit_operands(&mut self, opcode: Opcode, operands: &mut [Operand]) {
        let infos = self.cx.target.opcode(opcode).operands;
        let misfits = (self.simt.passes.misfits)(self.cx, self.function, opcode, operands);
        for (place, operand) in operands.iter_mut().enumerate() {
            let is_bound = operand.flags.intersects(OperandFlags::FIXED | OperandFlags::TIED);
            if !(operand.kind == Kind::Number || operand.kind == Kind::Use && operand.is_virtual()) {
                continue;
            }
            let wanted = match infos.get(place) {
                Some(OperandInfo::Source(source)) if is_bound || misfits >> place & 1 != 0 => source.class,
                Some(&(OperandInfo::Register { class, .. } | OperandInfo::Base { class, .. })) => class,
                None if is_bound => {
                    self.simt.class(self.simt.is_scalar(self.cx.target, operand.reg), self.words(operand))
                }
                _ if operand.kind == Kind::Number => {
                    operand.id = 0;
                    continue;
                }
                _ => continue,
            };
            let fitted = if is_bound { self.whole(*operand, wanted) } else { self.in_bank(*operand, wanted) };
            let value = if operand.flags.contains(OperandFlags::TIED) { 0 } else { fitted.value };
            *operand = Operand { flags: operand.flags, reg: operand.reg, value, ..fitted };
        }
    }

    fn class_of(&self, operand: &Operand) -> ClassId {
        self.function.vregs[operand.vreg()]
    }

    fn is_scalar(&self, class: ClassId) -> bool {
        self.cx.target.class(class).bank == self.simt.scalar_bank
    }

    fn width(&self, class: ClassId) -> u8 {
        self.cx.target.class(class).width
    }

    fn words(&self, operand: &Operand) -> u8 {
        match operand.kind {
            Kind::Number => operand.id.max(1) as u8,
            _ => forward::part_of(operand).map_or_else(|| self.width(self.class_of(operand)), |(_, width)| width),
        }
    }

    /// The widths of the pieces of a tuple.
    fn piece_widths(&self, tuple: VReg) -> impl Iterator<Item = u8> + use<> {
        let (bonds, total, mut done) = (self.bonds[tuple], self.width(self.function.vregs[tuple]), 0);
        std::iter::from_fn(move || {
            let width = (done < total).then(|| (bonds >> done).trailing_ones() as u8 + 1)?;
            done += width;
            Some(width)
        })
    }

    fn split(&mut self, def: Operand) {
        let class = self.class_of(&def);
        // A piece that lives apart from the others may cost a move, which pays only to free several vector registers.
        let is_small = self.is_scalar(class) || self.width(class) == 2;
        if is_small || self.piece_widths(def.vreg()).nth(1).is_none() || self.bonds[def.vreg()] & forward::IN_PARTS == 0
        {
            return;
        }
        self.pieces[def.vreg()] = self.function.vregs.next_id();
        let (is_scalar, start) = (self.is_scalar(class), self.function.operands.len());
        for width in self.piece_widths(def.vreg()) {
            let piece = self.function.vregs.add(self.simt.class(is_scalar, width));
            self.function.operands.push(Operand::defining(piece));
        }
        self.function.operands.push(Operand::reading(def.vreg()));
        let operands = Span::new(start, self.function.operands.len());
        let location = self.function.location;
        self.function.insts.push(Inst { opcode: Opcode::SPLIT, flags: Default::default(), operands, location });
    }

    /// The same, from the piece that holds it.
    fn in_piece(&self, operand: Operand) -> Operand {
        let Some((mut first, width)) = forward::part_of(&operand) else { return operand };
        let tuple = operand.vreg();
        for (own, piece) in self.piece_widths(tuple).zip(self.pieces[tuple].0..u32::MAX) {
            if first < own {
                let whole = Operand { id: piece, value: 0, ..operand };
                return if own == width { whole } else { whole.part(first, width) };
            }
            first -= own;
        }
        operand
    }

    fn define(&mut self, opcode: Opcode, class: ClassId, inputs: &[Operand]) -> Operand {
        let result = self.function.vregs.add(class);
        self.function.emit(opcode, &[Operand::defining(result)]);
        inputs.iter().for_each(|&input| self.function.extend_last(input));
        Operand::reading(result)
    }

    /// A register in the bank of `class`, or a part of one.
    fn in_bank(&mut self, operand: Operand, class: ClassId) -> Operand {
        let is_there = operand.is_virtual() && self.is_scalar(self.class_of(&operand)) == self.is_scalar(class);
        if is_there { operand } else { self.moved(operand, class) }
    }

    /// All of a register in the bank of `class`.
    fn whole(&mut self, operand: Operand, class: ClassId) -> Operand {
        if forward::part_of(&operand).is_some() { self.moved(operand, class) } else { self.in_bank(operand, class) }
    }

    fn moved(&mut self, operand: Operand, class: ClassId) -> Operand {
        let (moves, is_scalar) = (&self.simt.moves, self.is_scalar(class));
        let operand = Operand { flags: OperandFlags::empty(), reg: operand_register(&operand), ..operand };
        let is_from_scalar = !operand.is_virtual() || self.is_scalar(self.class_of(&operand));
        let opcode = match (self.width(class), operand.kind) {
            (1, Kind::Number) => {
                let opcode = if is_scalar { moves.scalar_constant } else { moves.vector_constant };
                return self.define(opcode, class, &[Operand::number((operand.value as i32).into())]);
            }
            (1, _) if !is_scalar => moves.vector,
            (1, _) if is_from_scalar => moves.scalar,
            (1, _) => moves.first_lane,
            (2, Kind::Number) if is_scalar && matches!(operand.value, -1 | 0) => {
                return self.define(moves.scalar_pair, class, &[Operand::number(operand.value)]);
            }
            (2, Kind::Use) if is_scalar && is_from_scalar => moves.scalar_pair,
            (width, _) => {
                let word = self.simt.class(is_scalar, 1);
                let words: Operands = (0..width).map(|index| self.moved(operand.part(index, 1), word)).collect();
                return self.define(Opcode::COMPOSE, class, &words);
            }
        };
        self.define(opcode, class, &[operand])
    }
}

/// A reserved register keeps its name; where a value is wanted does not carry over to its move.
fn operand_register(operand: &Operand) -> crate::target::Reg {
    if operand.kind == Kind::Use && !operand.is_virtual() { operand.reg } else { crate::target::Reg::NONE }
}
