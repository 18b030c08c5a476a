//! Brings the constant part of each address to its top, where an access can take it as an offset, and computes equal
//! values once. Neighbouring accesses then have one base.
//!
//! It is one walk. Each sum that has a constant part gets a twin without it, right after itself; those that no address
//! needs are dropped later, with all else that is unused.

use crate::Context;
use crate::graph::{Dominators, Graph};
use crate::ir::{Function, Inst, Op, Promises, Type, Value};
use crate::stats::Counter;
use rustc_hash::FxHashMap;

/// An operand, with equal constants made the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Value(Value),
    Constant(Op, Type, u32, i64),
}

struct Exposer<'a> {
    ir: &'a mut Function,
    dominators: Dominators,
    known: FxHashMap<(Op, Type, u32, [Key; 3]), Value>,
    /// For a value that is another plus a constant: those two, and how that sum is promised not to wrap.
    parts: Vec<Option<(Value, i64, Promises)>>,
    is_in_address: Vec<bool>,
}

const NO_WRAP: Promises = Promises::NO_SIGNED_WRAP.union(Promises::NO_UNSIGNED_WRAP);

pub fn expose_offsets(cx: &mut Context, ir: &mut Function) {
    let (mut graph, mut dominators) = (Graph::default(), Dominators::default());
    graph.compute(ir);
    dominators.compute(&graph);
    let (parts, is_in_address) = (vec![None; ir.insts.len()], address_arithmetic(ir, &graph));
    let mut exposer = Exposer { ir, dominators, known: FxHashMap::default(), parts, is_in_address };
    for &block in &graph.order {
        for position in exposer.ir.begin_block(block).range() {
            exposer.visit(cx, exposer.ir.order[position]);
        }
        exposer.ir.replace_edge_arguments(block, Function::original);
    }
}

fn address_arithmetic(ir: &Function, graph: &Graph) -> Vec<bool> {
    let mut is_in_address = vec![false; ir.insts.len()];
    for &value in graph.order.iter().rev().flat_map(|&block| ir.body(block).iter().rev()) {
        let inst = &ir[value];
        let operands = match inst.op {
            Op::Load | Op::Store => &inst.operands()[inst.op.arity() - 1..],
            Op::Add | Op::Sub | Op::Or | Op::Shl | Op::Mul | Op::Zext | Op::Sext | Op::Copy
                if is_in_address[value.index()] =>
            {
                inst.operands()
            }
            _ => &[],
        };
        operands.iter().for_each(|operand| is_in_address[operand.index()] = true);
    }
    is_in_address
}

impl Exposer<'_> {
    fn visit(&mut self, cx: &mut Context, value: Value) {
        self.ir.replace_operands(value, Function::original);
        let inst = self.ir[value];
        self.ir.location = inst.location;
        match inst.op {
            Op::Load | Op::Store => {
                let place = inst.op.arity() - 1;
                let (base, offset, promises) = self.parts_of(inst.args[place]);
                if offset != 0 && cx.apply(Counter::ExposeOffset) {
                    let offset = self.ir.constant(self.ir.ty(base), offset);
                    let sum = Inst::new(Op::Add, self.ir.ty(base), [base, offset]).with_promises(promises);
                    self.ir[value].args[place] = self.build(sum);
                }
            }
            Op::Add | Op::Sub | Op::Or | Op::And | Op::Shl | Op::Lshr | Op::Mul | Op::Zext | Op::Sext
                if inst.ty.is_scalar_int() =>
            {
                if let Some(earlier) = self.find(&inst).filter(|_| cx.apply(Counter::Share)) {
                    self.ir[earlier].promises &= inst.promises;
                    return super::redefine(self.ir, value, earlier);
                }
                self.ir.append(value);
                self.known.insert(self.key(&inst), value);
                if self.is_in_address[value.index()] {
                    self.parts[value.index()] = self.take_apart(&inst);
                }
                return;
            }
            _ => {}
        }
        self.ir.append(value);
    }

    fn key(&self, inst: &Inst) -> (Op, Type, u32, [Key; 3]) {
        let operand = |index: usize| match inst.operands().get(index).map(|&value| (value, self.ir[value])) {
            Some((_, own)) if matches!(own.op, Op::Const | Op::Symbol | Op::Local) => {
                Key::Constant(own.op, own.ty, own.imm, own.bits())
            }
            other => Key::Value(other.map_or(Value::NONE, |own| own.0)),
        };
        (inst.op, inst.ty, inst.imm, std::array::from_fn(operand))
    }

    fn find(&self, inst: &Inst) -> Option<Value> {
        let found = self.known.get(&self.key(inst)).copied();
        found.filter(|&earlier| self.dominators.dominates(self.ir[earlier].block, self.ir.current))
    }

    fn build(&mut self, inst: Inst) -> Value {
        if let Some(folded) = self.ir.fold(&inst) {
            return folded;
        }
        let value = self.find(&inst).unwrap_or_else(|| crate::ir::Build::build(self.ir, inst));
        self.ir[value].promises &= inst.promises;
        self.known.insert(self.key(&inst), value);
        value
    }

    fn parts_of(&mut self, value: Value) -> (Value, i64, Promises) {
        match self.ir[value] {
            inst if inst.op == Op::Const => (self.ir.constant(inst.ty, 0), inst.bits(), NO_WRAP),
            inst if inst.op == Op::Symbol => (self.ir.symbol_address(inst.ty, inst.symbol(), 0), inst.bits(), NO_WRAP),
            _ => self.parts.get(value.index()).copied().flatten().unwrap_or((value, 0, NO_WRAP)),
        }
    }

    fn take_apart(&mut self, inst: &Inst) -> Option<(Value, i64, Promises)> {
        let (ty, [a, b, _], none) = (inst.ty, inst.args, Promises::empty());
        let (left, offset, inner) = self.parts_of(a);
        let (twin, offset, promises) = match inst.op {
            _ if ty.bits() > 64 => return None,
            Op::Or if !inst.promises.contains(Promises::DISJOINT) => return None,
            Op::Add | Op::Or if let Some(number) = self.ir.as_const(b) => {
                let own = if inst.op == Op::Or { NO_WRAP } else { inst.promises & NO_WRAP };
                let sum = offset.wrapping_add(number);
                let is_exact = offset == 0 || offset > 0 && number >= 0 && ty.sign_extend(sum) >= 0;
                return Some((left, ty.sign_extend(sum), if is_exact { own & inner } else { none }));
            }
            Op::Add | Op::Or | Op::Sub => {
                let (right, other, _) = self.parts_of(b);
                let (op, other) = if inst.op == Op::Sub { (Op::Sub, other.wrapping_neg()) } else { (Op::Add, other) };
                let operands =
                    if op == Op::Add && self.ir[left].op == Op::Const { [right, left] } else { [left, right] };
                (Inst::new(op, ty, operands), offset.wrapping_add(other), none)
            }
            Op::Shl => {
                (Inst::new(Op::Shl, ty, [left, b]), offset.checked_shl(self.ir.as_const(b)?.try_into().ok()?)?, none)
            }
            Op::Mul => (Inst::new(Op::Mul, ty, [left, b]), offset.wrapping_mul(self.ir.as_const(b)?), none),
            Op::Sext if inner.contains(Promises::NO_SIGNED_WRAP) => (Inst::new(Op::Sext, ty, [left]), offset, none),
            Op::Zext if inner.contains(Promises::NO_UNSIGNED_WRAP) => {
                (Inst::new(Op::Zext, ty, [left]), self.ir.ty(a).zero_extend(offset) as i64, none)
            }
            _ => return None,
        };
        (offset != 0).then(|| (self.build(twin), ty.sign_extend(offset), promises))
    }
}
