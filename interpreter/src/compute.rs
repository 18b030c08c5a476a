//! The operations that only compute.

use crate::datum::ones;
use crate::{Datum, Lane, Result, Stop, float, integer};
use backend_core::ir::{Inst, Op, Promises, Type};

/// What `inst` gives for `args`. `mask` is that of a shuffle.
pub fn compute(inst: &Inst, args: &[Datum], mask: &[u32]) -> Result<Datum> {
    let (op, ty) = (inst.op, inst.ty);
    if args.is_empty() || args.iter().map(|arg| arg.ty).chain([ty]).any(|ty| ty.lane_bits() > 128) {
        return Err(Stop::Unsupported(op));
    }
    let position = |index: &Datum| index.decisive().ok().filter(|&index| index < args[0].lanes.len() as u128);
    Ok(match op {
        Op::Copy => args[0].clone(),
        Op::Bitcast => args[0].cast(ty),
        Op::LowHalf | Op::HighHalf | Op::Concat => {
            let first = if op == Op::HighHalf { ty.lanes() as usize } else { 0 };
            Datum {
                ty,
                lanes: args.iter().flat_map(|arg| &arg.lanes).skip(first).take(ty.lanes() as usize).copied().collect(),
            }
        }
        Op::LookUpBytes => Datum::from_fn(ty, |index| match args[1].lanes[index].exact(8) {
            Some(0xff) => Lane::new(0, 8),
            at => at.and_then(|at| args[0].lanes.get(at as usize)).copied().unwrap_or(Lane::UNKNOWN),
        }),
        Op::SignBits => Datum::from_fn(ty, |_| {
            let (top, lanes) = (args[0].ty.lane_bits() - 1, args[0].lanes.iter().rev());
            let push = |all: Lane, lane: &Lane| Lane {
                bits: all.bits << 1 | lane.bits >> top & 1,
                known: all.known << 1 | lane.known >> top & 1,
            };
            lanes.fold(Lane::new(0, 128), push).low(ty.bits())
        }),
        Op::IcmpMask | Op::FcmpMask => {
            let compare =
                Inst { op: if op == Op::IcmpMask { Op::Icmp } else { Op::Fcmp }, ty: ty.with_lane(Type::I1), ..*inst };
            compute(&Inst { op: Op::Sext, ..*inst }, &[compute(&compare, args, &[])?], &[])?
        }
        Op::Splat => Datum::from_fn(ty, |_| args[0].lanes[0]),
        Op::ExtractLane => {
            Datum::from_fn(ty, |_| position(&args[1]).map_or(Lane::UNKNOWN, |at| args[0].lanes[at as usize]))
        }
        Op::InsertLane => Datum::from_fn(ty, |index| match position(&args[2]) {
            Some(at) if at == index as u128 => args[1].lanes[0],
            Some(_) => args[0].lanes[index],
            None => Lane::UNKNOWN,
        }),
        Op::Shuffle => Datum::from_fn(ty, |index| {
            args[0].lanes.iter().chain(&args[1].lanes).nth(mask[index] as usize).copied().unwrap_or(Lane::UNKNOWN)
        }),
        _ if let Some(step) = reduction_step(op) => {
            let mut lanes = args.iter().flat_map(|arg| &arg.lanes).copied();
            let (first, step) = (lanes.next().expect("a vector has a lane"), Inst { op: step, ..*inst });
            let lane = lanes.try_fold(first, |sum, next| one_lane(&step, ty, [sum, next, Lane::UNKNOWN]))?;
            Datum::from_fn(ty, |_| lane)
        }
        _ => {
            let lane = |index: usize| {
                let of =
                    |arg: usize| args.get(arg).map_or(Lane::UNKNOWN, |arg| arg.lanes[index.min(arg.lanes.len() - 1)]);
                one_lane(inst, args[0].ty.lane(), [of(0), of(1), of(2)])
            };
            Datum { ty, lanes: (0..ty.lanes() as usize).map(lane).collect::<Result<_>>()? }
        }
    })
}

/// `add` for `reduce_add`.
fn reduction_step(op: Op) -> Option<Op> {
    let step = op.info().name.strip_prefix("reduce_")?;
    Op::ALL.into_iter().find(|other| other.info().name == step)
}

/// False too for a promise that the interpreter does not look into, which is safe: the result is then not compared.
fn keeps_promises(inst: &Inst, from: Type, a: Lane, b: Lane) -> bool {
    let never = |op| integer::compute(op, [a.bits, b.bits, 0], from.bits()) == Ok(Some(0));
    let is_exact = |lane: Lane| lane.exact(from.bits()).is_some();
    let keeps = |promise| match (promise, inst.op) {
        (Promises::NON_NEGATIVE, _) => a.bits >> (from.bits() - 1) == 0,
        (Promises::DISJOINT, _) => a.bits & b.bits == 0,
        (Promises::NO_SIGNED_WRAP, Op::Add) => never(Op::SaddOverflows),
        (Promises::NO_SIGNED_WRAP, Op::Sub) => never(Op::SsubOverflows),
        (Promises::NO_SIGNED_WRAP, Op::Mul) => never(Op::SmulOverflows),
        (Promises::NO_UNSIGNED_WRAP, Op::Add) => never(Op::UaddOverflows),
        (Promises::NO_UNSIGNED_WRAP, Op::Sub) => a.bits >= b.bits,
        (Promises::NO_UNSIGNED_WRAP, Op::Mul) => never(Op::UmulOverflows),
        _ => false,
    };
    is_exact(a) && (inst.op.arity() == 1 || is_exact(b)) && inst.promises.iter().all(keeps)
}

fn one_lane(inst: &Inst, from: Type, lanes: [Lane; 3]) -> Result<Lane> {
    let ([a, b, c], width) = (lanes, inst.ty.lane_bits());
    let both = a.known & b.known;
    let lane = match inst.op {
        _ if !inst.promises.is_empty() && !keeps_promises(inst, from, a, b) => Lane::UNKNOWN,
        Op::Select | Op::SelectLanes => a.exact(1).map_or(Lane::UNKNOWN, |holds| if holds == 1 { b } else { c }),
        Op::SelectBits => {
            Lane { bits: a.bits & b.bits | !a.bits & c.bits, known: a.known & (a.bits & b.known | !a.bits & c.known) }
        }
        Op::Trunc | Op::Anyext => a,
        Op::Zext => Lane { known: a.known | !ones(from.bits()), ..a },
        Op::And => Lane { bits: a.bits & b.bits, known: both | a.known & !a.bits | b.known & !b.bits },
        Op::Or => Lane { bits: a.bits | b.bits, known: both | a.bits | b.bits },
        Op::Xor => Lane { bits: a.bits ^ b.bits, known: both },
        _ if from.is_float() || inst.ty.is_float() => float::compute(inst, from, lanes)?,
        op => {
            let exact = |index: usize| if index < op.arity() { lanes[index].exact(from.bits()) } else { Some(0) };
            let result = match (exact(0), exact(1), exact(2)) {
                (Some(a), Some(b), _) if op == Op::Icmp => {
                    Some(integer::compare(inst.int_condition(), a, b, from.bits()).into())
                }
                (Some(a), Some(b), Some(c)) => integer::compute(op, [a, b, c], from.bits())?,
                _ if op.info().traps => return Err(Stop::Undefined),
                _ => None,
            };
            result.map_or(Lane::UNKNOWN, |bits| Lane::new(bits, width))
        }
    };
    Ok(lane.low(width))
}
