//! Values of illegal types: what stands for each, and the conversions that take them apart and put them together.

use super::{Legalizer, shared};
use crate::Error;
use crate::ir::{Build, Inst, Op, Type, TypeSlot, Value};
use smallvec::SmallVec;

/// What stands for a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Itself.
    Legal,
    /// Another value of its type.
    Alias(Value),
    /// Nothing yet: its type is illegal, and it is a constant or still to be visited.
    Pending,
    /// The low bits of a wider integer; for a float, its bits; for a vector, its mask or the tree of its pieces.
    Widened(Value),
    /// The low half and the high half.
    Split(Value, Value),
}

/// One step from a type towards legal ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Legal,
    Widen(Type),
    Split,
    /// A float becomes the integer of its bits.
    Soften(Type),
    /// So many values of this type.
    Pieces(Type, u32),
    /// Integers that are 0 or -1; of this type where they cross an edge or a call.
    Mask(Type),
    Impossible,
}

/// The legal values that stand for one value, lowest first.
pub type Leaves = SmallVec<Value, 4>;

pub fn half(ty: Type) -> Type {
    ty.with_lane(Type::int(ty.lane_bits().div_ceil(2)))
}

pub fn double(ty: Type) -> Type {
    ty.with_lane(Type::int((ty.lane_bits() * 2).min(Type::MAX_BITS)))
}

/// Recent answers of `has_native`.
pub struct Probes([Option<(Question, bool)>; Probes::SIZE]);

/// An operation, its `T` and `U`, and the features.
type Question = (Op, Type, Type, u64);

impl Probes {
    const SIZE: usize = 251;
}

impl Default for Probes {
    fn default() -> Self {
        Probes([None; Probes::SIZE])
    }
}

impl<'a, 'm> Legalizer<'a, 'm> {
    #[inline]
    pub(super) fn is_held(&self, ty: Type) -> bool {
        (self.cx.target.selection.is_held)(ty, self.cx.features)
    }

    /// Gives a form to the values that were added to the function directly.
    #[inline]
    pub(super) fn track_new_values(&mut self) {
        let (is_held, pointer) = (self.cx.target.selection.is_held, self.cx.target.pointer());
        let is_legal = |ty| ty == pointer || ty == Type::VOID || is_held(ty, self.cx.features);
        let new = &self.ir.insts.as_slice()[self.buffers.forms.len()..];
        self.buffers.forms.extend(new.iter().map(|inst| if is_legal(inst.ty) { Form::Legal } else { Form::Pending }));
    }

    #[inline]
    pub(super) fn resolve(&self, value: Value) -> Value {
        match self.buffers.forms.get(value.index()) {
            Some(&Form::Alias(other)) => other,
            _ => value,
        }
    }

    pub(super) fn alias(&mut self, value: Value, other: Value) {
        self.track_new_values();
        self.buffers.forms[value] = Form::Alias(self.resolve(other));
    }

    /// The legal integers wider than the scalar integer `ty`, from the narrowest.
    pub(super) fn wider_ints(&self, ty: Type) -> impl Iterator<Item = Type> + use<> {
        let class_of = self.cx.target.selection.class_of;
        let candidates = [Type::I8, Type::I16, Type::I32, Type::I64, Type::I128].into_iter();
        candidates.filter(move |&wider| ty.is_scalar_int() && wider.bits() > ty.bits() && class_of(wider).is_some())
    }

    pub(super) fn step_for(&self, ty: Type) -> Step {
        let rounded = ty.bits().next_power_of_two();
        match self.wider_ints(ty).next() {
            _ if self.is_held(ty) => Step::Legal,
            Some(wider) => Step::Widen(wider),
            None if ty.is_vector() => self.step_for_vector(ty),
            None if ty.is_float() => Step::Soften(ty.as_int()),
            None if !ty.is_scalar_int() || rounded > Type::MAX_BITS => Step::Impossible,
            None if rounded == ty.bits() => Step::Split,
            None => Step::Widen(Type::int(rounded)),
        }
    }

    /// Whether a rule covers `op` on any operands of these types.
    pub(super) fn has_native(&mut self, op: Op, t: Type, u: Type) -> bool {
        let key = (op, t, u, self.cx.features);
        let bucket = (op as usize * 61 + (t.bits() * 7 + t.lanes() * 3 + u.bits()) as usize) % Probes::SIZE;
        if let Some((_, answer)) = self.buffers.probes.0[bucket].filter(|(known, _)| *known == key) {
            return answer;
        }
        let (info, count, pointer) = (op.info(), self.ir.insts.len(), self.cx.target.pointer());
        let type_of = |slot| match slot {
            TypeSlot::T => t,
            TypeSlot::U => u,
            TypeSlot::Ptr => pointer,
            TypeSlot::I1 => Type::I1,
            TypeSlot::I8 => Type::I8,
            TypeSlot::Bool => t.with_lane(Type::I1),
            TypeSlot::Lane => t.lane(),
        };
        let mut probe = Inst::new(op, info.result.map_or(Type::VOID, type_of), []).with_imm(1);
        for (arg, &slot) in probe.args.iter_mut().zip(info.operands) {
            *arg = self.ir.undef(type_of(slot));
        }
        let probe = self.ir.insts.add(probe);
        let answer = self.is_held(t) && self.is_held(u) && self.is_native(probe);
        self.ir.insts.truncate(count);
        self.buffers.probes.0[bucket] = Some((key, answer));
        answer
    }

    /// A value of the illegal type `ty`, for which `form` stands.
    pub(super) fn standing_for(&mut self, ty: Type, form: Form) -> Value {
        let value = self.ir.insts.add(Inst::new(Op::Param, ty, []));
        self.track_new_values();
        self.buffers.forms[value] = form;
        value
    }

    /// `Legal`, `Widened` or `Split`.
    pub(super) fn form(&mut self, value: Value) -> Form {
        self.track_new_values();
        let value = self.resolve(value);
        if self.buffers.forms[value] == Form::Pending {
            let ty = self.ir.ty(value);
            self.buffers.forms[value] = match self.step_for(ty) {
                Step::Widen(wider) | Step::Soften(wider) => Form::Widened(self.constant_part(value, 0, wider)),
                Step::Split => Form::Split(
                    self.constant_part(value, 0, half(ty)),
                    self.constant_part(value, ty.bytes() / 2, half(ty)),
                ),
                Step::Pieces(piece, count) => {
                    let pieces: Leaves =
                        (0..count).map(|at| self.constant_lanes(value, at * piece.lanes(), piece)).collect();
                    Form::Widened(self.tree_of(ty, &pieces))
                }
                Step::Mask(mask) if self.ir[value].op.is_constant() => Form::Widened(self.mask_as(mask, value)),
                Step::Mask(mask) => Form::Widened(self.ir.undef(mask)),
                Step::Legal | Step::Impossible => {
                    self.fail(Error::unsupported(format_args!("a value of type {ty}")));
                    Form::Legal
                }
            };
        }
        self.buffers.forms[value]
    }

    fn halves(&mut self, value: Value) -> (Value, Value) {
        let Form::Split(low, high) = self.form(value) else { unreachable!("only a type that is split has halves") };
        (low, high)
    }

    pub(super) fn lo(&mut self, value: Value) -> Value {
        self.halves(value).0
    }

    pub(super) fn hi(&mut self, value: Value) -> Value {
        self.halves(value).1
    }

    pub(super) fn pair(&mut self, low: Value, high: Value) -> Value {
        self.standing_for(double(self.ir.ty(low)), Form::Split(low, high))
    }

    pub(super) fn push_leaves(&mut self, value: Value, leaves: &mut Leaves) {
        let ty = self.ir.ty(value);
        match self.form(value) {
            Form::Widened(_) if let Step::Mask(mask) = self.step_for(ty) => {
                let mask = self.mask_as(mask, value);
                self.push_leaves(mask, leaves);
            }
            Form::Widened(wider) => self.push_leaves(wider, leaves),
            Form::Split(low, high) => {
                self.push_leaves(low, leaves);
                self.push_leaves(high, leaves);
            }
            _ => leaves.push(self.resolve(value)),
        }
    }

    /// A value of type `ty`, from legal values that `leaf` makes, lowest first.
    pub(super) fn assemble(&mut self, ty: Type, leaf: &mut dyn FnMut(&mut Self, Type) -> Value) -> Value {
        match self.step_for(ty) {
            Step::Legal => leaf(self, ty),
            Step::Pieces(piece, count) => {
                let pieces: Leaves = (0..count).map(|_| self.assemble(piece, leaf)).collect();
                self.of_pieces(ty, &pieces)
            }
            Step::Widen(wider) | Step::Mask(wider) | Step::Soften(wider) => {
                let wider = self.assemble(wider, leaf);
                self.standing_for(ty, Form::Widened(wider))
            }
            Step::Split => {
                let (low, high) = (self.assemble(half(ty), leaf), self.assemble(half(ty), leaf));
                self.pair(low, high)
            }
            Step::Impossible => {
                self.fail(Error::unsupported(format_args!("a value of type {ty}")));
                self.ir.undef(ty)
            }
        }
    }

    /// The bits of `value` as `ty`.
    pub(super) fn reinterpret(&mut self, ty: Type, value: Value) -> Value {
        let inst = self.ir[self.resolve(value)];
        let source = if inst.op == Op::Bitcast { inst.args[0] } else { value };
        match inst.op {
            _ if inst.ty == ty => self.resolve(value),
            _ if self.ir.ty(source) == ty => source,
            Op::Undef => self.ir.undef(ty),
            Op::WideConst if ty.is_vector() && (ty.lane_bits() | inst.ty.lane_bits()).is_multiple_of(8) => {
                self.ir.insts.add(Inst { ty, ..inst })
            }
            _ => self.bitcast(ty, value),
        }
    }

    /// `value` as `ty`: truncated, or extended by `op`.
    pub(super) fn resize(&mut self, op: Op, ty: Type, value: Value) -> Value {
        match self.ir.ty(value).lane_bits().cmp(&ty.lane_bits()) {
            std::cmp::Ordering::Equal => self.resolve(value),
            std::cmp::Ordering::Greater => self.trunc(ty, value),
            std::cmp::Ordering::Less => {
                self.build(Inst::new(if op == Op::Trunc { Op::Anyext } else { op }, ty, [value]))
            }
        }
    }

    pub(super) fn lower_resize(&mut self, inst: &Inst) -> Option<Value> {
        let (op, ty, source) = (inst.op, inst.ty, inst.args[0]);
        if let Step::Widen(wider) = self.step_for(ty) {
            let wider = self.resize(op, wider, source);
            return Some(self.standing_for(ty, Form::Widened(wider)));
        }
        match self.form(source) {
            Form::Widened(wider) if matches!(op, Op::Zext | Op::Sext) => {
                let working = if self.is_held(ty) { ty } else { self.ir.ty(wider) };
                let (value, bits) = (self.resize(Op::Anyext, working, wider), self.ir.ty(source).bits());
                let extended = self.extend_in_place(op, value, bits);
                Some(self.resize(op, ty, extended))
            }
            Form::Widened(wider) => Some(self.resize(op, ty, wider)),
            Form::Split(low, _) if op == Op::Trunc => Some(self.resize(op, ty, low)),
            _ if self.step_for(ty) == Step::Split => {
                let low = self.resize(op, half(ty), source);
                let high = match op {
                    Op::Sext => self.shift(Op::Ashr, low, half(ty).bits() - 1),
                    _ => self.number(half(ty), 0),
                };
                Some(self.pair(low, high))
            }
            _ => shared::expand(self, inst, ty),
        }
    }

    /// Extends the low `bits` of `value` over the rest of it.
    fn extend_in_place(&mut self, op: Op, value: Value, bits: u32) -> Value {
        let ty = self.ir.ty(value);
        if op == Op::Zext {
            let mask = self.ones(ty, bits.into());
            return self.and(value, mask);
        }
        let raised = self.shift(Op::Shl, value, ty.lane_bits() - bits);
        self.shift(Op::Ashr, raised, ty.lane_bits() - bits)
    }

    pub(super) fn shift(&mut self, op: Op, value: Value, count: u32) -> Value {
        if count == 0 { self.resolve(value) } else { self.with_number(op, value, count.into()) }
    }

    /// `op` of `value` and a constant.
    pub(super) fn with_number(&mut self, op: Op, value: Value, number: i64) -> Value {
        let ty = self.ir.ty(value);
        let number = self.number(ty, number);
        self.build(Inst::new(op, ty, [value, number]))
    }

    /// The shared rules take remainders of widths, which are mostly powers of two.
    pub(super) fn reduce_strength(&mut self, inst: &Inst) -> Option<Value> {
        let divisor = (inst.op == Op::Urem).then(|| self.as_number(inst.args[1]))??;
        (divisor > 0 && divisor.count_ones() == 1).then(|| self.with_number(Op::And, inst.args[0], divisor - 1))
    }
}
