//! One function's body.

use super::{Argument, Assembly, Build, Call, CallId, Inst, LandingPad, Location, Op, SymbolId, Type, Value};
use crate::ids::{IdVec, Span};
use crate::machine::SlotKind;
use std::ops::{Index, IndexMut};

crate::id! {
    /// A basic block.
    Block(u32), "b"
}

crate::id! {
    /// A stack object of fixed size.
    Local(u32), "local"
}

impl Block {
    /// Where a function starts. No edge leads to it.
    pub const ENTRY: Block = Block(0);
}

#[derive(Clone, Copy, Debug, Default)]
pub struct BlockData {
    /// In `lists`. Each is an `Op::Param`.
    pub params: Span,
    /// In `order`. The last is the terminator.
    pub body: Span,
    /// In `edges`.
    pub edges: Span,
}

/// A way out of a block. No two edges of a `switch`, `br_table` or `indirect_br` lead to the same block.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub to: Block,
    /// In `lists`: a value for each parameter of `to`.
    pub args: Span,
    /// How often it is taken against the block's other edges; 0 on all of them when that is unknown.
    pub weight: u32,
}

impl Edge {
    pub fn to(block: Block) -> Self {
        Edge { to: block, args: Span::default(), weight: 0 }
    }
}

/// A case of a `switch`.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    /// A constant.
    pub value: Value,
    /// Counted from the block's first edge.
    pub edge: u32,
    pub weight: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct LocalData {
    pub bytes: u64,
    pub alignment: u32,
    /// Anything but `Local` comes from legalizing calls and parameters.
    pub kind: SlotKind,
}

impl LocalData {
    pub fn new(bytes: u64, alignment: u32) -> Self {
        LocalData { bytes, alignment, kind: SlotKind::Local }
    }
}

/// How the lanes of a wave share a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sharing {
    /// The scalar unit computes it, once for all.
    Scalar,
    /// Each computes it, and all get the same.
    Uniform,
    Varying,
}

/// Lists live in pools that only grow. To change a block, `begin_block` it again and `append` what it should hold.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Which function of the module this is.
    pub symbol: SymbolId,
    /// In `arguments`. Each is an `Op::Param` of the entry block, which has no `params` of its own.
    pub parameters: Span,
    /// What it returns. The `ret`s say how.
    pub result_types: Vec<Type>,
    pub insts: IdVec<Value, Inst>,
    pub blocks: IdVec<Block, BlockData>,
    pub locals: IdVec<Local, LocalData>,
    pub calls: IdVec<CallId, Call>,
    pub order: Vec<Value>,
    pub lists: Vec<Value>,
    pub edges: Vec<Edge>,
    pub arguments: Vec<Argument>,
    pub cases: Vec<Case>,
    /// Shuffle masks and jump tables.
    pub numbers: Vec<u32>,
    /// Wide constants.
    pub bytes: Vec<u8>,
    /// The names that `Op::Runtime` refers to.
    pub runtime: Vec<&'static str>,
    pub assembly: Vec<Assembly>,
    pub landing_pads: Vec<LandingPad>,
    pub exception_types: Vec<SymbolId>,
    /// The blocks whose address is taken. `Op::BlockAddress` and the module's data refer to them by position.
    pub labels: Vec<Block>,
    pub debug: super::debug::FunctionDebug,
    /// Only for a kernel.
    pub kernel: Option<Box<super::Kernel>>,
    /// For a machine with waves: the numbers that its description declares, and what its loader is to be told.
    pub info: Vec<i64>,
    pub interface: Vec<u8>,
    /// There, once uniformity is known: that of each value, and the order in which a wave runs the blocks.
    pub sharing: Vec<Sharing>,
    pub wave_order: Vec<Block>,
    /// The block that instructions are appended to.
    pub current: Block,
    /// The location that new instructions get.
    pub location: Location,
}

impl Function {
    /// A lane of a shuffle mask that may hold anything.
    pub const ANY_LANE: u32 = u32::MAX;

    /// Empties it for another body, and keeps its memory.
    pub fn reset(&mut self, symbol: SymbolId) {
        self.symbol = symbol;
        self.parameters = Span::default();
        self.result_types.clear();
        self.insts.clear();
        self.blocks.clear();
        self.locals.clear();
        self.calls.clear();
        self.order.clear();
        self.lists.clear();
        self.edges.clear();
        self.arguments.clear();
        self.cases.clear();
        self.numbers.clear();
        self.bytes.clear();
        self.runtime.clear();
        self.assembly.clear();
        self.landing_pads.clear();
        self.exception_types.clear();
        self.labels.clear();
        self.debug.clear();
        self.kernel = None;
        self.info.clear();
        self.interface.clear();
        self.sharing.clear();
        self.wave_order.clear();
        self.current = Block::NONE;
        self.location = Location::NONE;
    }

    /// Becomes a copy of a function that has no assembly, exceptions or labels, in the memory that it has.
    pub(crate) fn copy_plain(&mut self, other: &Function) {
        self.reset(other.symbol);
        self.parameters = other.parameters;
        self.result_types.extend_from_slice(&other.result_types);
        self.insts.extend_from_slice(&other.insts);
        self.blocks.extend_from_slice(&other.blocks);
        self.locals.extend_from_slice(&other.locals);
        self.calls.extend_from_slice(&other.calls);
        self.order.extend_from_slice(&other.order);
        self.lists.extend_from_slice(&other.lists);
        self.edges.extend_from_slice(&other.edges);
        self.arguments.extend_from_slice(&other.arguments);
        self.cases.extend_from_slice(&other.cases);
        self.numbers.extend_from_slice(&other.numbers);
        self.bytes.extend_from_slice(&other.bytes);
        self.debug.places.extend_from_slice(&other.debug.places);
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.insts[value].ty
    }

    #[inline]
    pub fn body(&self, block: Block) -> &[Value] {
        &self.order[self.blocks[block].body]
    }

    #[inline]
    pub fn params(&self, block: Block) -> &[Value] {
        &self.lists[self.blocks[block].params]
    }

    #[inline]
    pub fn edges_of(&self, block: Block) -> &[Edge] {
        &self.edges[self.blocks[block].edges]
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> Value {
        self.order[self.blocks[block].body.end as usize - 1]
    }

    /// The bits of `value`, if it is an `Op::Const`.
    #[inline]
    pub fn as_const(&self, value: Value) -> Option<i64> {
        let inst = &self.insts[value];
        (inst.op == Op::Const).then(|| inst.bits())
    }

    /// The name of what a call of a `symbol` or a `runtime` function calls.
    pub fn callee_name<'m>(&self, module: &'m super::Module, call: &Inst) -> std::borrow::Cow<'m, str> {
        match &self[call.args[0]] {
            callee if callee.op == Op::Runtime => self.runtime[callee.imm as usize].into(),
            callee if callee.op == Op::Symbol => module.display_name(callee.symbol()),
            _ => "".into(),
        }
    }

    /// The lanes that a `shuffle` takes.
    pub fn mask(&self, shuffle: &Inst) -> &[u32] {
        &self.numbers[shuffle.imm as usize..][..shuffle.ty.lanes() as usize]
    }

    /// Visits what `inst` reads, but for the arguments on a terminator's edges.
    #[inline]
    pub fn for_each_operand(&self, inst: &Inst, mut visit: impl FnMut(Value)) {
        inst.operands().iter().for_each(|&value| visit(value));
        if inst.op.has_call() {
            self.arguments[self.calls[inst.call()].arguments].iter().for_each(|argument| visit(argument.value));
        }
    }

    /// Puts what `replacement` gives in the place of each operand of `value`.
    #[inline]
    pub fn replace_operands(&mut self, value: Value, replacement: impl Fn(&Function, Value) -> Value) {
        let inst = self[value];
        for index in 0..inst.op.arity() {
            self[value].args[index] = replacement(self, inst.args[index]);
        }
        if inst.op.has_call() {
            for index in self.calls[inst.call()].arguments.range() {
                self.arguments[index].value = replacement(self, self.arguments[index].value);
            }
        }
    }

    /// The same for the arguments on the edges of `block`.
    pub fn replace_edge_arguments(&mut self, block: Block, replacement: impl Fn(&Function, Value) -> Value) {
        for edge in self.blocks[block].edges.range() {
            self.edges[edge].args.range().for_each(|index| self.lists[index] = replacement(self, self.lists[index]));
        }
    }

    /// What `value` is a copy of, or itself.
    #[inline]
    pub fn original(&self, mut value: Value) -> Value {
        while self[value].op == Op::Copy {
            value = self[value].args[0];
        }
        value
    }

    /// The same edge, with a list of arguments of its own.
    pub fn copy_edge(&mut self, edge: Edge) -> Edge {
        let start = self.lists.len();
        self.lists.extend_from_within(edge.args.range());
        Edge { args: Span::new(start, self.lists.len()), ..edge }
    }

    pub fn new_block(&mut self) -> Block {
        self.blocks.add(BlockData::default())
    }

    /// Empties `block` and appends to it from now on. Returns where its old body is in `order`.
    #[inline]
    pub fn begin_block(&mut self, block: Block) -> Span {
        self.current = block;
        std::mem::replace(&mut self.blocks[block].body, Span::new(self.order.len(), self.order.len()))
    }

    /// Puts an existing instruction at the end of the current block.
    #[inline]
    pub fn append(&mut self, value: Value) {
        self.insts[value].block = self.current;
        self.order.push(value);
        self.blocks[self.current].body.end = self.order.len() as u32;
    }

    /// Sets the edges of the current block.
    #[inline]
    pub fn set_edges(&mut self, edges: impl IntoIterator<Item = Edge>) {
        self.blocks[self.current].edges = Span::push(&mut self.edges, edges);
    }

    /// A parameter of `block`, for the caller to list in its `params`.
    #[inline]
    pub fn new_param(&mut self, block: Block, ty: Type) -> Value {
        self.insts.add(Inst { block, ..Inst::new(Op::Param, ty, []) })
    }

    /// A result of `call`, which is in the current block, for the caller to list in its `results`.
    #[inline]
    pub fn new_result(&mut self, call: CallId, ty: Type) -> Value {
        self.insts.add(Inst { block: self.current, ..Inst::new(Op::Result, ty, []).with_imm(call.0) })
    }

    /// A scalar of up to 64 bits.
    #[inline]
    pub fn constant(&mut self, ty: Type, bits: i64) -> Value {
        debug_assert!(!ty.is_vector() && ty.bits() <= 64);
        self.insts.add(Inst::new(Op::Const, ty, []).with_bits(ty.sign_extend(bits)))
    }

    /// A wider scalar or a vector. Each lane takes `ty.lane().bytes()` bytes, with its unused bits zero.
    pub fn wide_constant(&mut self, ty: Type, bytes: impl IntoIterator<Item = u8>) -> Value {
        let span = Span::push(&mut self.bytes, bytes);
        debug_assert_eq!(span.len() as u32, ty.lane().bytes() * ty.lanes());
        self.insts.add(Inst::new(Op::WideConst, ty, []).with_span(span))
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.insts.add(Inst::new(Op::Undef, ty, []))
    }

    #[inline]
    pub fn symbol_address(&mut self, ty: Type, symbol: SymbolId, offset: i64) -> Value {
        self.insts.add(Inst::new(Op::Symbol, ty, []).with_imm(symbol.0).with_bits(offset))
    }

    #[inline]
    pub fn local_address(&mut self, ty: Type, local: Local, offset: i64) -> Value {
        self.insts.add(Inst::new(Op::Local, ty, []).with_imm(local.0).with_bits(offset))
    }

    /// The address of `labels[label]`.
    pub fn block_address(&mut self, ty: Type, label: u32) -> Value {
        self.insts.add(Inst::new(Op::BlockAddress, ty, []).with_imm(label))
    }

    pub fn runtime_address(&mut self, ty: Type, name: &'static str) -> Value {
        let known = self.runtime.iter().position(|&other| other == name);
        let index = known.unwrap_or_else(|| Span::push(&mut self.runtime, [name]).start as usize);
        self.insts.add(Inst::new(Op::Runtime, ty, []).with_imm(index as u32))
    }
}

impl Build for Function {
    #[inline]
    fn build(&mut self, inst: Inst) -> Value {
        let value = self.insts.add(Inst { block: self.current, location: self.location, ..inst });
        self.order.push(value);
        self.blocks[self.current].body.end = self.order.len() as u32;
        value
    }

    #[inline]
    fn type_of(&self, value: Value) -> Type {
        self.ty(value)
    }
}

impl Index<Value> for Function {
    type Output = Inst;

    #[inline]
    fn index(&self, value: Value) -> &Inst {
        &self.insts[value]
    }
}

impl IndexMut<Value> for Function {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Inst {
        &mut self.insts[value]
    }
}
