//! C computes in `int`, and so the vectorizer widens lanes that need not be. Narrower lanes make fewer pieces.

use crate::ir::{Build, Inst, Op, Type, Value};
use crate::legalize::Legalizer;
use crate::stats::Counter;

impl Legalizer<'_, '_> {
    pub(super) fn narrowed(&mut self, inst: &Inst) -> Option<Value> {
        let source = self.ir[inst.args[0]];
        match (inst.op, source.op) {
            (Op::Mul, _) => {
                let (op, a, b) = self.extended_pair(inst.args[0], inst.args[1])?;
                let enough = inst.ty.with_lane(Type::int(2 * self.ir.ty(a).lane_bits()));
                (enough.bits() < inst.ty.bits() && self.cx.apply(Counter::NarrowLanes)).then(|| {
                    let (a, b) = (self.resize(op, enough, a), self.resize(op, enough, b));
                    let product = self.mul(a, b);
                    self.resize(op, inst.ty, product)
                })
            }
            (Op::Abs, Op::Sub) => {
                let (op, a, b) = self.extended_pair(source.args[0], source.args[1])?;
                self.cx.apply(Counter::NarrowLanes).then(|| {
                    let (most, least) = if op == Op::Sext {
                        (self.smax(a, b), self.smin(a, b))
                    } else {
                        (self.umax(a, b), self.umin(a, b))
                    };
                    let distance = self.sub(most, least);
                    self.zext(inst.ty, distance)
                })
            }
            (Op::Trunc, Op::Lshr | Op::Ashr) if self.as_number(source.args[1]) == Some(1) => {
                self.average(inst.ty, source.args[0])
            }
            _ => None,
        }
    }

    /// How both values were extended, and what from.
    fn extended_pair(&self, a: Value, b: Value) -> Option<(Op, Value, Value)> {
        let (a, b) = (self.ir[a], self.ir[b]);
        let source = (matches!(a.op, Op::Zext | Op::Sext) && a.op == b.op).then(|| self.ir.ty(a.args[0]))?;
        (source == self.ir.ty(b.args[0]) && self.has_vector_pieces(source)).then_some((a.op, a.args[0], b.args[0]))
    }

    /// Half of `sum`, if that adds two extended values of type `ty`, and perhaps 1.
    fn average(&mut self, ty: Type, sum: Value) -> Option<Value> {
        let terms =
            |value: Value| (self.ir[value].op == Op::Add).then(|| (self.ir[value].args[0], self.ir[value].args[1]));
        let less_one =
            |value: Value| terms(value).filter(|&(_, one)| self.as_number(one) == Some(1)).map(|(rest, _)| rest);
        let (a, b) = terms(sum)?;
        let rounded =
            (less_one(sum).and_then(terms)).or_else(|| Some((less_one(a)?, b))).or_else(|| Some((a, less_one(b)?)));
        let (a, b) = rounded.unwrap_or((a, b));
        let (op, a, b) = self.extended_pair(a, b).filter(|&(_, a, _)| self.ir.ty(a) == ty)?;
        self.cx.apply(Counter::NarrowLanes).then(|| {
            let differing = self.xor(a, b);
            let half = self.shift(if op == Op::Sext { Op::Ashr } else { Op::Lshr }, differing, 1);
            let (base, then) = if rounded.is_some() { (self.or(a, b), Op::Sub) } else { (self.and(a, b), Op::Add) };
            self.build(Inst::new(then, ty, [base, half]))
        })
    }
}
