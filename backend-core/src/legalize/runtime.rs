//! The functions of the C library and of the compiler's runtime (libgcc, compiler-rt) that stand for operations.

use super::Legalizer;
use crate::Result;
use crate::ir::{Argument, Build, FloatCondition, Inst, IntCondition, Op, Passing, PassingFlags, Type, Value};
use smallvec::SmallVec;
use std::collections::BTreeSet;
use std::sync::Mutex;

/// A program has few such names, so each is kept for good.
pub fn intern(name: String) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    names.get(name.as_str()).copied().unwrap_or_else(|| {
        let name = &*name.leak();
        names.insert(name);
        name
    })
}

/// GCC's name for a type.
fn mode(ty: Type) -> Option<&'static str> {
    Some(match ty {
        Type::I32 => "si",
        Type::I64 => "di",
        Type::I128 => "ti",
        Type::F16 => "hf",
        Type::BF16 => "bf",
        Type::F32 => "sf",
        Type::F64 => "df",
        Type::F80 => "xf",
        Type::F128 => "tf",
        _ => return None,
    })
}

fn signed(value: Value) -> Argument {
    Argument { value, passing: Passing { flags: PassingFlags::SIGN_EXTEND, ..Passing::default() } }
}

impl Legalizer<'_, '_> {
    pub(super) fn call_runtime_for(&mut self, inst: &Inst, t: Type, u: Type) -> Result<Option<Value>> {
        let is_narrow = |ty: Type| ty.is_int() && ty.bits() < 32;
        if is_narrow(t) {
            return Ok(super::shared::widen(self, inst, Type::I32));
        }
        if is_narrow(u) {
            return Ok(super::shared::widen_source(self, inst, Type::I32));
        }
        if inst.op == Op::Fcmp {
            return self.compare_by_runtime(inst, t);
        }
        let Some(name) = self.runtime_name(inst.op, t, u) else { return Ok(None) };
        let arguments: SmallVec<Argument, 3> = inst.operands().iter().copied().map(signed).collect();
        self.call_runtime(intern(name), &arguments, inst.ty).map(Some)
    }

    fn runtime_name(&self, op: Op, t: Type, u: Type) -> Option<String> {
        let (to, from) = (mode(t)?, mode(u)?);
        if t.is_int() && t.bits() > 2 * self.cx.target.pointer_bits {
            return None;
        }
        let stem = match op {
            Op::Mul | Op::Fmul => return Some(format!("__mul{to}3")),
            Op::Sdiv | Op::Fdiv => return Some(format!("__div{to}3")),
            Op::Udiv => return Some(format!("__udiv{to}3")),
            Op::Srem => return Some(format!("__mod{to}3")),
            Op::Urem => return Some(format!("__umod{to}3")),
            Op::Fadd => return Some(format!("__add{to}3")),
            Op::Fsub => return Some(format!("__sub{to}3")),
            Op::Powi if u == Type::I32 => return Some(format!("__powi{to}2")),
            Op::Fpext => return Some(format!("__extend{from}{to}2")),
            Op::Fptrunc => return Some(format!("__trunc{from}{to}2")),
            Op::Fptosi => return Some(format!("__fix{from}{to}")),
            Op::Fptoui => return Some(format!("__fixuns{from}{to}")),
            Op::Sitofp => return Some(format!("__float{from}{to}")),
            Op::Uitofp => return Some(format!("__floatun{from}{to}")),
            Op::Frem => "fmod",
            Op::Minnum => "fmin",
            Op::Maxnum => "fmax",
            Op::Ftrunc => "trunc",
            Op::Ldexp if u == Type::I32 => "ldexp",
            Op::Sqrt | Op::Fma | Op::Floor | Op::Ceil | Op::Round | Op::Roundeven | Op::Rint | Op::Nearbyint => {
                op.info().name
            }
            _ if (Op::Sin as u8..=Op::Pow as u8).contains(&(op as u8)) => op.info().name,
            _ => return None,
        };
        let suffix = match t {
            Type::F32 => "f",
            Type::F64 => "",
            Type::F128 if self.is_held(Type::F80) => "f128",
            _ => "l",
        };
        Some(format!("{stem}{suffix}"))
    }

    /// Each routine gives a number that compares with zero as the operands do, and fails that test if they are
    /// unordered. So a condition that holds for unordered operands is the inverse of one that does not.
    fn compare_by_runtime(&mut self, inst: &Inst, ty: Type) -> Result<Option<Value>> {
        let condition = FloatCondition::from_bits_truncate(inst.imm);
        let is_inverted = condition.contains(FloatCondition::UNORDERED);
        let (stem, test) = match (if is_inverted { !condition } else { condition }).bits() {
            1 => ("eq", IntCondition::Eq),
            2 => ("gt", IntCondition::Sgt),
            3 => ("ge", IntCondition::Sge),
            4 => ("lt", IntCondition::Slt),
            5 => ("le", IntCondition::Sle),
            _ => ("unord", IntCondition::Eq),
        };
        let Some(mode) = mode(ty) else { return Ok(None) };
        let arguments = [inst.args[0].into(), inst.args[1].into()];
        let order = self.call_runtime(intern(format!("__{stem}{mode}2")), &arguments, Type::I32)?;
        let zero = self.number(Type::I32, 0);
        Ok(Some(self.icmp(if is_inverted { test.inverse() } else { test }, order, zero)))
    }
}
