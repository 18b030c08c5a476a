//! What each of LLVM's intrinsics is to us, decided once for its declaration.

use backend_core::ir::{Op, without_type_suffixes};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    /// One operation, of its first arguments.
    Operation(Op),
    /// No code. A result is zero.
    Nothing,
    FirstArgument,
    True,
    IsConstant,
    ObjectSize,
    /// The arithmetic, and the test of whether it overflows.
    WithOverflow(Op, Op),
    Memory {
        op: Op,
        is_inline: bool,
    },
    Lifetime(Op),
    /// An operation whose number is the last argument.
    Numbered(Op),
    Prefetch,
    TypeId,
    PointerMask,
    ThreeWay {
        is_signed: bool,
    },
    LoadRelative,
    ClearCache,
    FromHalf,
    ToHalf,
    Frexp,
    Modf,
    SinCos,
    /// Its last but one argument names the predicate.
    ConstrainedCompare,
    Masked {
        stores: bool,
        lanes: LaneAddresses,
    },
    ActiveLanes,
    StepVector,
    Rearrange(Rearrangement),
    Refused(&'static str),
    /// For the target to compile or refuse.
    Target,
}

/// Where the lanes of a masked access are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaneAddresses {
    Consecutive,
    Scattered,
    /// The active lanes are consecutive.
    Packed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rearrangement {
    Reverse,
    Extract,
    Insert,
    Splice,
    Interleave,
    Deinterleave,
}

impl Intrinsic {
    /// `name` is what follows `llvm.`.
    pub fn named(name: &[u8]) -> Intrinsic {
        use {Intrinsic::*, LaneAddresses::*, Rearrangement::*};
        let name = String::from_utf8_lossy(name);
        let name = without_type_suffixes(&name);
        let name = name.strip_prefix("experimental.").unwrap_or(name);
        if let Some(op) = operation(name).or_else(|| constrained(name.strip_prefix("constrained.")?)) {
            return Operation(op);
        }
        match name {
            "assume" | "donothing" | "sideeffect" | "fake.use" | "pseudoprobe" | "va_end" | "var.annotation" => Nothing,
            "invariant.start" | "invariant.end" | "noalias.scope.decl" | "codeview.annotation" => Nothing,
            "dbg.value" | "dbg.declare" | "dbg.assign" | "dbg.addr" | "dbg.label" => Nothing,
            "expect" | "expect.with.probability" | "annotation" | "ptr.annotation" | "ssa.copy" => FirstArgument,
            "launder.invariant.group" | "strip.invariant.group" | "threadlocal.address" => FirstArgument,
            "allow.runtime.check" | "allow.ubsan.check" | "widenable.condition" => True,
            "arithmetic.fence" => Operation(Op::Copy),
            "is.constant" => IsConstant,
            "objectsize" => ObjectSize,
            "sadd.with.overflow" => WithOverflow(Op::Add, Op::SaddOverflows),
            "uadd.with.overflow" => WithOverflow(Op::Add, Op::UaddOverflows),
            "ssub.with.overflow" => WithOverflow(Op::Sub, Op::SsubOverflows),
            "usub.with.overflow" => WithOverflow(Op::Sub, Op::Icmp),
            "smul.with.overflow" => WithOverflow(Op::Mul, Op::SmulOverflows),
            "umul.with.overflow" => WithOverflow(Op::Mul, Op::UmulOverflows),
            "memcpy" | "memcpy.inline" => Memory { op: Op::Memcpy, is_inline: name.ends_with("inline") },
            "memset" | "memset.inline" => Memory { op: Op::Memset, is_inline: name.ends_with("inline") },
            "memmove" => Memory { op: Op::Memmove, is_inline: false },
            "lifetime.start" => Lifetime(Op::LifetimeStart),
            "lifetime.end" => Lifetime(Op::LifetimeEnd),
            "frameaddress" => Numbered(Op::FrameAddress),
            "returnaddress" => Numbered(Op::ReturnAddress),
            "is.fpclass" => Numbered(Op::IsFpclass),
            "prefetch" => Prefetch,
            "eh.typeid.for" => TypeId,
            "ptrmask" => PointerMask,
            "scmp" | "ucmp" => ThreeWay { is_signed: name == "scmp" },
            "load.relative" => LoadRelative,
            "clear_cache" => ClearCache,
            "convert.from.fp16" => FromHalf,
            "convert.to.fp16" => ToHalf,
            "frexp" => Frexp,
            "modf" => Modf,
            "sincos" => SinCos,
            "constrained.fcmp" | "constrained.fcmps" => ConstrainedCompare,
            "masked.load" | "masked.store" => Masked { stores: name.ends_with("store"), lanes: Consecutive },
            "masked.gather" | "masked.scatter" => Masked { stores: name.ends_with("scatter"), lanes: Scattered },
            "masked.expandload" | "masked.compressstore" => Masked { stores: name.ends_with("store"), lanes: Packed },
            "get.active.lane.mask" => ActiveLanes,
            "stepvector" => StepVector,
            "vector.reverse" => Rearrange(Reverse),
            "vector.extract" => Rearrange(Extract),
            "vector.insert" => Rearrange(Insert),
            "vector.splice" => Rearrange(Splice),
            "vector.interleave2" => Rearrange(Interleave),
            "vector.deinterleave2" => Rearrange(Deinterleave),
            "vscale" => Refused("a scalable vector"),
            _ if name.starts_with("gc.") => Refused("a garbage-collection statepoint"),
            _ => Target,
        }
    }
}

fn operation(name: &str) -> Option<Op> {
    Op::INTRINSICS.iter().find(|row| row.0 == name).map(|row| row.1)
}

fn constrained(name: &str) -> Option<Op> {
    use Op::*;
    let instructions = [Fadd, Fsub, Fmul, Fdiv, Frem, Fptrunc, Fpext, Fptosi, Fptoui, Sitofp, Uitofp];
    instructions.into_iter().find(|op| op.info().name == name).or_else(|| operation(name))
}
