//! The operations that take more than a rule: they are built from others, which are selected in their turn.

mod floats;
mod integers;

use backend_core::ir::{Access, Build, Inst, IntCondition, Op, Ordering, Type, Value};
use backend_core::legalize::Legalizer;

/// In a `cast_space`: the address is not null.
pub const NOT_NULL: u32 = 1 << 16;
const SHARED: u8 = 3;
const PRIVATE: u8 = 5;
/// Constant memory, by the low half of its address.
const NEAR_CONSTANT: u8 = 6;

pub fn expand(build: &mut Legalizer, inst: &Inst) -> Option<Value> {
    match inst.op {
        Op::CastSpace => cast_space(build, inst),
        Op::Load if inst.access().space() == NEAR_CONSTANT => {
            let address = build.cast_space(Type::I64, NEAR_CONSTANT, inst.args[0]);
            Some(build.load(inst.ty, inst.access().in_space(crate::arguments::CONSTANT_SPACE), address))
        }
        Op::AtomicLoad | Op::AtomicStore | Op::AtomicRmw | Op::Cmpxchg => atomic(build, inst),
        _ => integers::expand(build, inst).or_else(|| floats::expand(build, inst)),
    }
}

fn number(build: &mut Legalizer, ty: Type, bits: i64) -> Value {
    build.function().constant(ty, bits)
}

/// Null is all ones in the spaces whose addresses start at 0.
fn cast_space(build: &mut Legalizer, inst: &Inst) -> Option<Value> {
    let (address, [from, to, ..]) = (inst.args[0], inst.imm.to_le_bytes());
    let source = build.function()[address];
    let (converted, null, new_null) = match (from, to) {
        _ if source.ty == inst.ty => return Some(address),
        (SHARED | PRIVATE, 0) => (build.cast_space(inst.ty, NOT_NULL | u32::from(from), address), -1, 0),
        (0, SHARED | PRIVATE) => (build.trunc(inst.ty, address), 0, -1),
        (_, NEAR_CONSTANT) => return Some(build.trunc(inst.ty, address)),
        _ => return None,
    };
    if source.op == Op::Local {
        return Some(converted);
    }
    let (null, new_null) = (number(build, source.ty, null), number(build, inst.ty, new_null));
    let is_null = build.icmp(IntCondition::Eq, address, null);
    Some(build.select(is_null, new_null, converted))
}

/// An access that orders others is a relaxed one between fences.
fn atomic(build: &mut Legalizer, inst: &Inst) -> Option<Value> {
    let (how, [a, b, c]) = (inst.access(), inst.args);
    let (ordering, plain) = (how.ordering(), Access::aligned(how.alignment()).in_space(how.space()).volatile(true));
    let is_private = inst.op == Op::Cmpxchg && how.space() == PRIVATE;
    if ordering == Ordering::Relaxed && matches!(inst.op, Op::AtomicRmw | Op::Cmpxchg) && !is_private {
        return None;
    }
    if !matches!(ordering, Ordering::Relaxed | Ordering::Acquire) {
        build.fence(how.atomic(Ordering::Release, how.scope()));
    }
    let result = match inst.op {
        Op::AtomicLoad => build.load(inst.ty, plain, a),
        Op::AtomicStore => build.store(plain, a, b),
        _ if is_private => {
            let found = build.load(inst.ty, plain, c);
            let is_expected = build.icmp(IntCondition::Eq, found, a);
            let kept = build.select(is_expected, b, found);
            build.store(plain, kept, c);
            found
        }
        _ => build.build(inst.with_imm(how.atomic(Ordering::Relaxed, how.scope()).0)),
    };
    if !matches!(ordering, Ordering::Relaxed | Ordering::Release) && inst.op != Op::AtomicStore {
        build.fence(how.atomic(Ordering::Acquire, how.scope()));
    }
    Some(result)
}

/// `op` of a value and a constant of its type.
fn with(build: &mut Legalizer, op: Op, value: Value, bits: i64) -> Value {
    let ty = build.function().ty(value);
    let constant = number(build, ty, bits);
    build.build(Inst::new(op, ty, [value, constant]))
}

fn halves(build: &mut Legalizer, whole: Value) -> [Value; 2] {
    let high = with(build, Op::Lshr, whole, 32);
    [whole, high].map(|half| build.trunc(Type::I32, half))
}
