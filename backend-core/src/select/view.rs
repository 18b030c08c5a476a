//! What a target's rules may ask about the IR.

use crate::Context;
use crate::context::Options;
use crate::ir::{
    Function, Linkage, Module, Op, Ordering, Scope, Sharing, SymbolKind, TlsModel, Type, Value, Visibility,
};

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub(super) ir: &'a Function,
    pub(super) module: &'a Module,
    options: &'a Options,
    optimize: bool,
    pub features: u64,
}

impl<'a> View<'a> {
    #[inline]
    pub fn new<'m: 'a>(cx: &Context<'m>, ir: &'a Function) -> Self {
        View { ir, module: cx.module, options: cx.options, optimize: cx.optimize, features: cx.features }
    }

    #[inline]
    pub fn root_op(&self, value: Value) -> Op {
        self.ir[value].op
    }

    #[inline]
    pub fn op(&self, value: Value) -> Op {
        self.ir[value].op
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.ir[value].ty
    }

    #[inline]
    pub fn args(&self, value: Value) -> [Value; 3] {
        self.ir[value].args
    }

    #[inline]
    pub fn immediate(&self, value: Value) -> i64 {
        self.ir[value].imm.into()
    }

    #[inline]
    pub fn bits(&self, value: Value) -> i64 {
        self.ir[value].bits()
    }

    pub fn promises(&self, value: Value) -> i64 {
        self.ir[value].promises.bits().into()
    }

    /// A lane of a constant vector, or of a shuffle's mask; there, -1 stands for any lane.
    pub fn lane(&self, value: Value, index: i64) -> i64 {
        let inst = &self.ir[value];
        let lane = match inst.op {
            Op::Shuffle => self.ir.mask(inst).get(index as usize).map(|&lane| i64::from(lane as i32)),
            Op::WideConst => {
                let bytes = self.ir.bytes[inst.span()].chunks(inst.ty.lane().bytes() as usize).nth(index as usize);
                bytes.map(|bytes| {
                    inst.ty.sign_extend(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | i64::from(byte)))
                })
            }
            _ => None,
        };
        lane.unwrap_or(-1)
    }

    pub fn first_lane(&self, value: Value) -> i64 {
        self.lane(value, 0)
    }

    /// 64 bits of a constant vector, which is taken to repeat.
    pub fn word(&self, value: Value, index: i64) -> i64 {
        let bytes = &self.ir.bytes[self.ir[value].span()];
        i64::from_le_bytes(std::array::from_fn(|at| bytes[(8 * index as usize + at) % bytes.len()]))
    }

    /// Whether each lane `i` of a shuffle may be the lane `wanted(i)` of its sources.
    pub fn is_shuffle(&self, value: Value, wanted: &dyn Fn(i64) -> i64) -> bool {
        let mut lanes = self.ir.mask(&self.ir[value]).iter().zip(0..);
        lanes.all(|(&lane, index)| lane == Function::ANY_LANE || i64::from(lane) == wanted(index))
    }

    /// The first lane that a shuffle names, and where it puts that.
    fn first_pick(&self, value: Value) -> (i64, i64) {
        let mut lanes = self.ir.mask(&self.ir[value]).iter().zip(0..);
        lanes.find(|&(&lane, _)| lane != Function::ANY_LANE).map_or((0, 0), |(&lane, index)| (lane.into(), index))
    }

    pub fn first_index(&self, value: Value) -> i64 {
        self.first_pick(value).0
    }

    /// Where a shuffle starts, if its lanes count up.
    pub fn run_from(&self, value: Value) -> i64 {
        let (lane, index) = self.first_pick(value);
        lane - index
    }

    pub fn is_splat(&self, value: Value) -> bool {
        (1..self.ty(value).lanes()).all(|index| self.lane(value, index.into()) == self.first_lane(value))
    }

    #[inline]
    pub fn is_pic(&self) -> bool {
        self.options.position_independent
    }

    #[inline]
    pub fn is_large(&self) -> bool {
        self.options.large_code_model
    }

    #[inline]
    pub fn is_optimizing(&self) -> bool {
        self.optimize
    }

    /// Whether an address is sure to be in the executable or library that holds this code.
    pub fn is_near(&self, value: Value) -> bool {
        let inst = &self.ir[value];
        if inst.op != Op::Symbol {
            return inst.op == Op::BlockAddress;
        }
        let symbol = &self.module.symbols[inst.symbol()];
        let is_local = symbol.is_dso_local
            || symbol.visibility != Visibility::Default
            || matches!(symbol.linkage, Linkage::Internal | Linkage::Private);
        let may_be_null = symbol.linkage == Linkage::Weak && !symbol.is_defined;
        let is_settled = symbol.is_defined && symbol.linkage != Linkage::Weak && symbol.thread_local.is_none();
        (if self.options.in_memory { is_settled } else { is_local })
            && !may_be_null
            && !matches!(symbol.kind, SymbolKind::Indirect { .. })
            && i32::try_from(inst.bits()).is_ok()
    }

    /// What is added to a symbol.
    pub fn offset(&self, value: Value) -> i64 {
        if self.op(value) == Op::Symbol { self.bits(value) } else { 0 }
    }

    /// Of an access, or of the address that a `symbol` is.
    pub fn alignment(&self, value: Value) -> i64 {
        let inst = &self.ir[value];
        if inst.op != Op::Symbol {
            return inst.access().alignment() as i64;
        }
        1 << (i64::from(self.module.symbols[inst.symbol()].alignment.max(1)) | inst.bits()).trailing_zeros()
    }

    /// The fastest model that the symbol allows.
    pub fn tls_model(&self, value: Value) -> i64 {
        let is_executable =
            !self.is_pic() || self.module.flags.iter().any(|(key, level)| key == "PIE Level" && level != "0");
        let possible = match (is_executable, self.is_near(value)) {
            (true, true) => TlsModel::LocalExec,
            (true, false) => TlsModel::InitialExec,
            (false, true) => TlsModel::LocalDynamic,
            (false, false) => TlsModel::GeneralDynamic,
        };
        let declared =
            (self.op(value) == Op::Symbol).then(|| self.module.symbols[self.ir[value].symbol()].thread_local);
        declared.flatten().map_or(possible, |declared| declared.max(possible)) as i64
    }

    /// Whether the scalar unit of a machine with waves computes it. Nothing is, until uniformity is known.
    #[inline]
    pub fn is_scalar(&self, value: Value) -> bool {
        self.ir.sharing.get(value.index()) == Some(&Sharing::Scalar)
    }

    #[inline]
    pub fn is_varying(&self, value: Value) -> bool {
        self.ir.sharing.get(value.index()) == Some(&Sharing::Varying)
    }

    pub fn is_local(&self, value: Value) -> bool {
        self.op(value) == Op::Local
    }

    pub fn is_invariant(&self, value: Value) -> bool {
        self.ir[value].access().is_invariant()
    }

    /// Whether a few steps of its computation show that an integer is below `1 << bits`.
    pub fn is_within(&self, value: Value, bits: i64) -> bool {
        i64::from(self.ir.significant_bits(value)) <= bits
    }

    /// A number of the function's `info`.
    pub fn info(&self, index: usize) -> i64 {
        self.ir.info.get(index).copied().unwrap_or(0)
    }

    pub fn is_volatile(&self, value: Value) -> bool {
        self.ir[value].access().is_volatile()
    }

    pub fn space(&self, value: Value) -> i64 {
        self.ir[value].access().space().into()
    }

    pub fn acquires(&self, value: Value) -> i64 {
        (!matches!(self.ir[value].access().ordering(), Ordering::Relaxed | Ordering::Release)).into()
    }

    pub fn releases(&self, value: Value) -> i64 {
        (!matches!(self.ir[value].access().ordering(), Ordering::Relaxed | Ordering::Acquire)).into()
    }

    /// Whether it is sequentially consistent, with other threads.
    pub fn is_sequential(&self, value: Value) -> bool {
        let how = self.ir[value].access();
        how.ordering() == Ordering::Sequential && how.scope() != Scope::Thread
    }

    pub fn update(&self, value: Value) -> i64 {
        self.ir[value].access().update() as i64
    }

    pub fn scope(&self, value: Value) -> i64 {
        self.ir[value].access().scope() as i64
    }
}
