//! Reads through the copies and tuples that selection leaves, and drops what is then unused.

use crate::ids::{IdVec, Span};
use crate::machine::{Function, InstFlags, Kind, Operand, OperandFlags, VReg};
use crate::target::{Opcode, OpcodeFlags, Target};

/// In a tuple's bonds: some part of it is read.
pub const IN_PARTS: u32 = 1 << 31;
const IS_READ: u32 = 1 << 30;

#[derive(Clone, Copy)]
enum Origin {
    Own,
    Copy(Operand),
    /// Its parts, which are all of one width, in the operands.
    Parts(Span),
}

#[derive(Clone, Copy, Default)]
struct Uses {
    count: u8,
    is_whole: bool,
}

/// Here a tied use may be a part too, as every tie is to the first result.
pub fn part_of(operand: &Operand) -> Option<(u8, u8)> {
    Operand { flags: OperandFlags::empty(), ..*operand }.as_part()
}

struct Reader<'a> {
    target: &'a Target,
    origins: IdVec<VReg, Origin>,
    uses: IdVec<VReg, Uses>,
}

pub fn read_through(target: &Target, function: &mut Function) {
    let mut reader =
        Reader { target, origins: function.vregs.iter().map(|_| Origin::Own).collect(), uses: count_uses(function) };
    for position in 0..function.layout.len() {
        let block = function.blocks[function.layout[position]];
        for index in block.body.range() {
            let inst = function.insts[index];
            inst.operands.range().for_each(|place| reader.resolve(function, place));
            match (inst.opcode, function.operands_of(inst)) {
                (Opcode::COPY, &[to, from]) => reader.origins[to.vreg()] = Origin::Copy(from),
                (Opcode::COMPOSE, &[to, ref parts @ ..]) => {
                    let whole = if let &[low, high] = parts { reader.rejoined(function, to, low, high) } else { None };
                    let parts = Origin::Parts(Span { start: inst.operands.start + 1, ..inst.operands });
                    reader.origins[to.vreg()] = whole.map_or(parts, Origin::Copy);
                }
                _ => {}
            }
        }
        for edge in block.edges.range() {
            function.edges[edge].args.range().for_each(|place| reader.resolve(function, place));
        }
    }
}

fn count_uses(function: &Function) -> IdVec<VReg, Uses> {
    let mut uses: IdVec<VReg, Uses> = function.vregs.iter().map(|_| Uses::default()).collect();
    for &block in function.layout.iter().rev() {
        let args = function.edges_of(block).iter().map(|edge| (Opcode::JUMP, edge.args));
        for (opcode, list) in args.chain(function.body(block).iter().rev().map(|inst| (inst.opcode, inst.operands))) {
            let operands = &function.operands[list];
            let is_whole = opcode != Opcode::COPY || uses[operands[0].vreg()].is_whole;
            for operand in operands.iter().filter(|own| own.kind == Kind::Use && own.is_virtual()) {
                let own = &mut uses[operand.vreg()];
                *own = Uses {
                    count: own.count.saturating_add(1),
                    is_whole: own.is_whole || is_whole && operand.value == 0,
                };
            }
        }
    }
    uses
}

impl Reader<'_> {
    fn width(&self, function: &Function, operand: &Operand) -> u8 {
        self.target.class(function.vregs[operand.vreg()]).width
    }

    /// What two halves are the halves of.
    fn rejoined(&self, function: &Function, whole: Operand, low: Operand, high: Operand) -> Option<Operand> {
        let width = self.width(function, &whole);
        if (low.kind, high.kind, width) == (Kind::Number, Kind::Number, 2) {
            return Some(Operand::new(Kind::Number, 2, high.value << 32 | low.value & 0xffff_ffff));
        }
        let ((first, _), (second, _)) = part_of(&low).zip(part_of(&high))?;
        (low.id == high.id && first % width == 0 && second == first + width / 2)
            .then(|| Operand { value: 0, ..low }.part(first, width))
    }

    fn resolve(&self, function: &mut Function, place: usize) {
        let old = function.operands[place];
        let mut operand = old;
        while operand.kind == Kind::Use && operand.is_virtual() {
            let part = part_of(&operand).filter(|&(_, width)| width < self.width(function, &operand));
            operand = match (self.origins[operand.vreg()], part) {
                (Origin::Copy(source), None) => source,
                (Origin::Copy(source), Some((first, width))) => source.part(first, width),
                (Origin::Parts(parts), Some((first, width))) => {
                    let each = self.width(function, &operand) / parts.len() as u8;
                    let source = function.operands[parts][usize::from(first / each)];
                    // A part that was made for a tuple which is needed anyway is best read there.
                    let is_inside = source.is_virtual()
                        && source.value == 0
                        && self.uses[source.vreg()].count == 1
                        && self.target.class(function.vregs[source.vreg()]).bank
                            == self.target.class(function.vregs[operand.vreg()]).bank;
                    if width > each || is_inside && self.uses[operand.vreg()].is_whole {
                        break;
                    }
                    source.part(first % each, width)
                }
                (_, Some(_)) => break,
                (_, None) => {
                    operand.value = 0;
                    break;
                }
            };
        }
        let reg = if old.flags.contains(OperandFlags::FIXED) { old.reg } else { operand.reg };
        function.operands[place] = Operand { flags: old.flags, reg, ..operand };
    }
}

/// Returns for each value a bit for each of its units that is read together with the next.
pub fn drop_unused(target: &Target, function: &mut Function) -> IdVec<VReg, u32> {
    let mut bonds: IdVec<VReg, u32> = function.vregs.iter().map(|_| 0).collect();
    let read = |bonds: &mut IdVec<VReg, u32>, function: &Function, operands: &[Operand]| {
        for operand in operands.iter().filter(|own| own.kind == Kind::Use && own.is_virtual()) {
            let whole = (0, target.class(function.vregs[operand.vreg()]).width);
            let ((first, width), is_part) = (part_of(operand).unwrap_or(whole), operand.value != 0);
            bonds[operand.vreg()] |= ((1 << (width - 1)) - 1) << first | IS_READ | if is_part { IN_PARTS } else { 0 };
        }
    };
    for position in (0..function.layout.len()).rev() {
        let block = function.layout[position];
        function.edges_of(block).iter().for_each(|edge| read(&mut bonds, function, &function.operands[edge.args]));
        let body = function.blocks[block].body;
        let (mut kept, mut status) = (body.end as usize, 0);
        for index in body.range().rev() {
            let (inst, info) = (function.insts[index], target.opcode(function.insts[index].opcode));
            let is_needed = |own: &Operand| own.kind == Kind::Def && (!own.is_virtual() || bonds[own.vreg()] != 0);
            let acts = info
                .flags
                .intersects(OpcodeFlags::STORES | OpcodeFlags::HAS_EFFECT | OpcodeFlags::CALLS | OpcodeFlags::ENDS);
            if acts
                || inst.flags.contains(InstFlags::ORDERED)
                || info.writes & status != 0
                || function.operands_of(inst).iter().any(is_needed)
            {
                read(&mut bonds, function, function.operands_of(inst));
                (status, kept) = (status & !info.writes | info.reads, kept - 1);
                function.insts[kept] = inst;
            }
        }
        function.blocks[block].body.start = kept as u32;
    }
    bonds
}
