//! Lets a small local that is indexed live in registers.
//!
//! It takes legal IR. Each access to such a local becomes accesses to its words at constant offsets, with selects
//! between them, which the optimizer then promotes as it does any others.

use super::{redefine, rewrite_blocks};
use crate::Context;
use crate::graph::Graph;
use crate::ids::IdVec;
use crate::ir::{Access, Build, Function, Inst, IntCondition, Local, Op, Promises, Type, Value};
use crate::machine::SlotKind;
use crate::stats::Counter;

/// In one local, and in all of a function's.
const MOST_WORDS: u64 = 32;
const MOST_WORDS_IN_ALL: u64 = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Constant,
    Indexed,
    Escapes,
}

pub fn promote_arrays(cx: &mut Context, ir: &mut Function) {
    if ir.locals.is_empty() {
        return;
    }
    let (roots, mut verdicts) = survey(ir);
    let mut room = MOST_WORDS_IN_ALL;
    for (verdict, local) in verdicts.iter_mut().zip(ir.locals.iter()).filter(|own| *own.0 == Verdict::Indexed) {
        let words = local.bytes.div_ceil(4);
        if (1..=room.min(MOST_WORDS)).contains(&words)
            && local.kind == SlotKind::Local
            && cx.apply(Counter::PromoteArray)
        {
            room -= words;
        } else {
            *verdict = Verdict::Escapes;
        }
    }
    if room == MOST_WORDS_IN_ALL {
        return;
    }
    let Ok(()) = rewrite_blocks::<std::convert::Infallible>(ir, |ir, value| {
        let inst = ir[value];
        let is_promoted = |address: Value| verdicts.get(roots[address].index()) == Some(&Verdict::Indexed);
        match inst.op {
            Op::Load if is_promoted(inst.args[0]) => {
                let loaded = Array::at(ir, roots[inst.args[0]], inst.args[0]).load(inst.ty);
                redefine(ir, value, loaded);
            }
            Op::Store if is_promoted(inst.args[1]) => {
                Array::at(ir, roots[inst.args[1]], inst.args[1]).store(inst.args[0])
            }
            // From here on it is the offset within the local.
            Op::Add | Op::Or if is_promoted(value) => {
                for place in 0..2 {
                    let operand = ir[inst.args[place]];
                    if operand.op == Op::Local {
                        ir[value].args[place] = ir.constant(operand.ty, operand.bits());
                    }
                }
                (ir[value].op, ir[value].promises) = (Op::Add, Promises::empty());
                ir.append(value);
            }
            _ => ir.append(value),
        }
        Ok(())
    });
}

/// The local that each value points into, and how each local is used.
fn survey(ir: &Function) -> (IdVec<Value, Local>, IdVec<Local, Verdict>) {
    let mut roots: IdVec<Value, Local> =
        ir.insts.iter().map(|inst| if inst.op == Op::Local { inst.local() } else { Local::NONE }).collect();
    let mut verdicts: IdVec<Local, Verdict> = ir.locals.iter().map(|_| Verdict::Constant).collect();
    let mut note = |local: Local, verdict: Verdict| {
        verdicts.get_mut(local.index()).into_iter().for_each(|own| *own = verdict.max(*own))
    };
    let mut graph = Graph::default();
    graph.compute_order(ir);
    for &block in &graph.order {
        for &value in ir.body(block) {
            let (inst, [a, b, _]) = (&ir[value], ir[value].args);
            let is_plain =
                |ty: Type| !inst.access().is_volatile() && inst.access().alignment() >= ty.bytes().min(4).into();
            match inst.op {
                Op::Add | Op::Or
                    if roots[a].is_some() != roots[b].is_some()
                        && (inst.op == Op::Add || inst.promises.contains(Promises::DISJOINT)) =>
                {
                    roots[value] = roots[a].min(roots[b]);
                    note(roots[value], Verdict::Indexed);
                }
                Op::Load if is_plain(inst.ty) => {}
                Op::Store if is_plain(ir.ty(a)) => note(roots[a], Verdict::Escapes),
                Op::LifetimeStart | Op::LifetimeEnd => {}
                _ => ir.for_each_operand(inst, |operand| note(roots[operand], Verdict::Escapes)),
            }
        }
        ir.edges_of(block)
            .iter()
            .flat_map(|edge| &ir.lists[edge.args])
            .for_each(|&arg| note(roots[arg], Verdict::Escapes));
    }
    (roots, verdicts)
}

/// One access to a local.
struct Array<'a> {
    ir: &'a mut Function,
    local: Local,
    offset: Value,
}

impl<'a> Array<'a> {
    fn at(ir: &'a mut Function, local: Local, address: Value) -> Self {
        let offset = if ir[address].op == Op::Local { ir.constant(Type::I32, ir[address].bits()) } else { address };
        Array { ir, local, offset }
    }

    fn compute<const N: usize>(&mut self, op: Op, ty: Type, operands: [Value; N]) -> Value {
        let inst = Inst::new(op, ty, operands);
        self.ir.fold(&inst).unwrap_or_else(|| self.ir.build(inst))
    }

    fn with(&mut self, op: Op, value: Value, number: i64) -> Value {
        let number = self.ir.constant(Type::I32, number);
        self.compute(op, Type::I32, [value, number])
    }

    /// The address of each word that may be the one `after` bytes past the offset's, and the condition that it is.
    fn candidates(&mut self, after: i64, is_narrow: bool) -> Vec<(Value, Option<Value>)> {
        let start = if is_narrow { self.with(Op::And, self.offset, !3) } else { self.offset };
        let address = |own: &mut Self, offset: i64| own.ir.local_address(Type::I32, own.local, offset + after);
        if let Some(known) = self.ir.as_const(start) {
            return vec![(address(self, known), None)];
        }
        let offsets = (0..(self.ir.locals[self.local].bytes as i64 - after).max(1)).step_by(4);
        let candidate = |offset| {
            let wanted = self.ir.constant(Type::I32, offset);
            (address(self, offset), Some(self.ir.icmp(IntCondition::Eq, start, wanted)))
        };
        offsets.map(candidate).collect()
    }

    /// Where a narrow value starts in its word.
    fn first_bit(&mut self) -> Value {
        let byte = self.with(Op::And, self.offset, 3);
        self.with(Op::Shl, byte, 3)
    }

    fn load_word(&mut self, after: i64, is_narrow: bool) -> Value {
        let mut found = None;
        for (address, is_it) in self.candidates(after, is_narrow) {
            let word = self.ir.load(Type::I32, Access::aligned(4), address);
            found = Some(found.zip(is_it).map_or(word, |(other, is_it)| self.ir.select(is_it, word, other)));
        }
        found.expect("a local has a word")
    }

    fn store_word(&mut self, after: i64, is_narrow: bool, word: Value) {
        for (address, is_it) in self.candidates(after, is_narrow) {
            let new = is_it.map_or(word, |is_it| {
                let old = self.ir.load(Type::I32, Access::aligned(4), address);
                self.ir.select(is_it, word, old)
            });
            self.ir.store(Access::aligned(4), new, address);
        }
    }

    fn load(&mut self, ty: Type) -> Value {
        let mut bits = self.load_word(0, ty.bits() < 32);
        if ty.bits() > 32 {
            let high = self.load_word(4, false);
            bits = self.ir.join_halves(Type::I64, bits, high);
        } else if ty.bits() < 32 {
            let first = self.first_bit();
            bits = self.compute(Op::Lshr, Type::I32, [bits, first]);
            bits = self.ir.trunc(ty.as_int(), bits);
        }
        if ty.is_float() { self.ir.bitcast(ty, bits) } else { bits }
    }

    fn store(&mut self, value: Value) {
        let ty = self.ir.ty(value);
        if ty.bits() >= 32 {
            return (0..ty.bits() / 32).for_each(|index| {
                let word = if ty == Type::I32 { value } else { self.ir.words_of(Type::I32, index, value) };
                self.store_word(4 * i64::from(index), false, word);
            });
        }
        let bits = if ty.is_float() { self.ir.bitcast(ty.as_int(), value) } else { value };
        let (bits, ones, first) =
            (self.ir.zext(Type::I32, bits), self.ir.constant(Type::I32, (1 << ty.bits()) - 1), self.first_bit());
        let [bits, mask] = [bits, ones].map(|low| self.compute(Op::Shl, Type::I32, [low, first]));
        let (old, others) = (self.load_word(0, true), self.with(Op::Xor, mask, -1));
        let kept = self.ir.and(old, others);
        let word = self.ir.or(kept, bits);
        self.store_word(0, true, word);
    }
}
