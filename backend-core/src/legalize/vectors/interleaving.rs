//! Arrays of structures, which the vectorizer loads whole and shuffles into fields, or the reverse.
//!
//! A target that can do that in one access has rules for the intrinsics `llvm.interleaved.load2` to `store4`, on each
//! held vector of several lanes. The plain accesses and shuffles are built as well; selection drops what is not used.

use crate::ids::Span;
use crate::ir::{Argument, Build, Call, Function, Inst, Op, Type, Value};
use crate::legalize::Legalizer;
use crate::legalize::types::Leaves;
use crate::stats::Counter;

const LOADS: [&str; 3] = ["llvm.interleaved.load2", "llvm.interleaved.load3", "llvm.interleaved.load4"];
const STORES: [&str; 3] = ["llvm.interleaved.store2", "llvm.interleaved.store3", "llvm.interleaved.store4"];

/// How many instructions after a load are searched for a shuffle of it.
const LOOKAHEAD: usize = 48;

/// How many vectors' fields are remembered.
const REMEMBERED: usize = 8;

/// Vectors of the block at hand, each with the vectors whose lanes it takes in turn.
pub type Fields = Vec<(Value, Leaves)>;

/// The `first` of a `mask` that is `first + stride * i`.
fn first_of<'a>(mask: impl Iterator<Item = &'a u32>, stride: u32) -> Option<u32> {
    let mut firsts =
        mask.zip(0..).filter(|(lane, _)| **lane != Function::ANY_LANE).map(|(lane, i)| lane.checked_sub(stride * i));
    let first = firsts.next()??;
    firsts.all(|other| other == Some(first)).then_some(first)
}

impl Legalizer<'_, '_> {
    /// The type of each of `count` fields of `ty`, and the intrinsic that accesses a piece of each.
    fn structure(&self, ty: Type, count: u32, names: [&'static str; 3]) -> Option<(Type, &'static str)> {
        let name = *names.get(count.checked_sub(2)? as usize).filter(|_| ty.lanes().is_multiple_of(count))?;
        let field = ty.vector(ty.lanes() / count);
        let each = self.piece_type(field).lanes();
        let rules = self.cx.target.selection.intrinsic(name)?;
        (each > 1 && field.lanes().is_multiple_of(each) && rules.needs & !self.cx.features == 0)
            .then_some((field, name))
    }

    fn remember(&mut self, vector: Value, fields: Leaves) {
        if self.buffers.fields.len() == REMEMBERED {
            self.buffers.fields.remove(0);
        }
        self.buffers.fields.push((vector, fields));
    }

    fn fields_of(&self, vector: Value) -> Option<Leaves> {
        self.buffers.fields.iter().rfind(|(own, _)| *own == vector).map(|(_, fields)| fields.clone())
    }

    /// Which field of how many a shuffle takes.
    fn field_taken(&self, shuffle: &Inst) -> Option<(u32, u32)> {
        let (total, lanes) = (self.ir.ty(shuffle.args[0]).lanes(), shuffle.ty.lanes());
        let first = first_of(self.ir.mask(shuffle).iter(), total / lanes)?;
        (total.is_multiple_of(lanes) && first < total / lanes).then_some((first, total / lanes))
    }

    fn call_intrinsic(&mut self, name: &'static str, arguments: &[Value], ty: Type, count: u32) -> Leaves {
        let (callee, id) = (self.ir.runtime_address(self.cx.target.pointer(), name), self.ir.calls.next_id());
        let values: Leaves = (0..count).map(|_| self.ir.new_result(id, ty)).collect();
        let arguments: Leaves = arguments.iter().map(|&argument| self.resolve(argument)).collect();
        let arguments = Span::push(&mut self.ir.arguments, arguments.into_iter().map(Argument::from));
        let results = Span::push(&mut self.ir.arguments, values.iter().copied().map(Argument::from));
        self.ir.calls.push(Call { arguments, results, ..Call::default() });
        self.ir.build(Inst::new(Op::Intrinsic, Type::VOID, [callee]).with_imm(id.0));
        self.track_new_values();
        values
    }

    /// Finds the fields of `result`, which stands for `inst`, where they are or may be wanted.
    pub(super) fn note_fields(&mut self, inst: &Inst, result: Value) {
        let fields = match inst.op {
            Op::Load => self.load_fields(inst),
            Op::Shuffle => (2..=4).find_map(|count| self.shuffled_fields(inst, count)),
            Op::Add | Op::Sub | Op::Mul | Op::Fadd | Op::Fsub | Op::Fmul => self.combine_fields(inst),
            _ => None,
        };
        fields.into_iter().for_each(|fields| self.remember(result, fields));
    }

    fn load_fields(&mut self, load: &Inst) -> Option<Leaves> {
        let ahead = self.ir.order[self.rest].iter().take(LOOKAHEAD).map(|&value| &self.ir[value]);
        let mut shuffles = ahead.filter(|inst| inst.op == Op::Shuffle && self.ir.ty(inst.args[0]) == load.ty);
        let is_own = |shuffle: &&Inst| {
            let source = &self.ir[shuffle.args[0]];
            source == load || source.operands().iter().any(|&operand| self.ir[operand] == *load)
        };
        let count = shuffles.by_ref().filter(is_own).find_map(|shuffle| self.field_taken(shuffle))?.1;
        let (field, name) = self.structure(load.ty, count, LOADS).filter(|_| !load.access().is_volatile())?;
        let piece = self.cx.apply(Counter::Interleave).then(|| self.piece_type(field))?;
        let mut pieces = vec![Leaves::new(); count as usize];
        for position in 0..field.lanes() / piece.lanes() {
            let address = self.offset_address(load.args[0], (position * count * piece.bytes()).into());
            pieces
                .iter_mut()
                .zip(self.call_intrinsic(name, &[address], piece, count))
                .for_each(|(own, new)| own.push(new));
        }
        Some(pieces.iter().map(|pieces| self.of_pieces(field, pieces)).collect())
    }

    fn combine_fields(&mut self, inst: &Inst) -> Option<Leaves> {
        let pairs = self.fields_of(inst.args[0])?.into_iter().zip(self.fields_of(inst.args[1])?);
        let alike: Vec<_> = pairs.filter(|&(a, b)| self.ir.ty(a) == self.ir.ty(b)).collect();
        let combine = |(a, b)| self.build(Inst { ty: self.ir.ty(a), args: [a, b, Value::NONE], ..*inst });
        (!alike.is_empty()).then(|| alike.into_iter().map(combine).collect())
    }

    fn shuffled_fields(&mut self, shuffle: &Inst, count: u32) -> Option<Leaves> {
        let (lanes, mask) = (self.structure(shuffle.ty, count, STORES)?.0.lanes(), self.ir.mask(shuffle));
        let is_inside = |first: &u32| first + lanes <= 2 * self.ir.ty(shuffle.args[0]).lanes();
        let first = |field| first_of(mask[field..].iter().step_by(count as usize), 1).filter(is_inside);
        let firsts: Vec<_> = (0..count as usize).map(first).collect::<Option<_>>()?;
        Some(
            firsts
                .into_iter()
                .map(|first| self.shuffled(shuffle.args[0], shuffle.args[1], first..first + lanes))
                .collect(),
        )
    }

    pub(super) fn known_field(&self, shuffle: &Inst) -> Option<Value> {
        let (fields, (index, count)) = (self.fields_of(shuffle.args[0])?, self.field_taken(shuffle)?);
        (fields.len() == count as usize).then(|| fields[index as usize])
    }

    pub(super) fn store_fields(&mut self, store: &Inst) -> Option<()> {
        let fields = self.fields_of(store.args[0]).filter(|_| !store.access().is_volatile())?;
        let (field, name) = self.structure(self.ir.ty(store.args[0]), fields.len() as u32, STORES)?;
        let piece = self.cx.apply(Counter::Interleave).then(|| self.piece_type(field))?;
        for position in 0..field.lanes() / piece.lanes() {
            let mut arguments: Leaves = fields.iter().map(|&field| self.piece(field, position)).collect();
            arguments.push(self.offset_address(store.args[1], (position * fields.len() as u32 * piece.bytes()).into()));
            self.call_intrinsic(name, &arguments, Type::VOID, 0);
        }
        Some(())
    }
}
