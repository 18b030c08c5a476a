//! Puts a function's bindings into its machine IR, each before the first instruction that came from at or after it.

use super::{Storage, Tracker, Variable};
use crate::Context;
use crate::ir::debug::{Binding, Bound, Field, Graph, NodeId};
use crate::ir::{self, Op, Value};
use crate::machine::{Function, Kind, Operand, Slot, VReg};
use crate::target::Opcode;
use rustc_hash::FxHashMap;

/// LLVM's operator for a piece of a variable.
pub const FRAGMENT: u64 = 0x1000;
const DEREFERENCE: u64 = gimli::DW_OP_deref.0 as u64;

/// A variable's node, the call that it was inlined at, its piece, and whether it is bound by its address.
type Identity = (NodeId, NodeId, (u64, u64), bool);

impl Tracker {
    /// `register_of` gives the virtual register that holds a value, or none.
    pub fn bind(
        &mut self,
        cx: &Context,
        ir: &ir::Function,
        function: &mut Function,
        register_of: impl Fn(Value) -> VReg,
    ) {
        let (debug, mut numbers) = (&ir.debug, FxHashMap::default());
        self.variables.clear();
        // By the block that they were read in: what each binding says, last first.
        let mut pending = vec![Vec::new(); ir.blocks.len()];
        for binding in &debug.bindings {
            let Some(place) = debug.places.get(binding.before.index()) else { continue };
            let said =
                self.interpret(Graph(&cx.module.debug.nodes, &debug.nodes), ir, binding, &mut numbers, &register_of);
            pending[place.block.index()].extend(said.map(|said| (binding.before, said)));
        }
        pending.iter_mut().for_each(|bindings| bindings.reverse());
        let read_blocks = debug.places.last().map_or(0, |place| place.block.index() + 1);
        for position in 0..function.layout.len() {
            let (block, start) = (function.layout[position], function.insts.len());
            for index in function.blocks[block].body.range() {
                let inst = function.insts[index];
                let origin = debug.places.get(inst.location.index()).map(|place| place.block);
                let follows_call = inst.opcode == Opcode::AFTER_INVOKE;
                // An instruction that has moved to another block says nothing of where its own block has got to.
                let origin = origin.filter(|&origin| origin == block || block.index() >= read_blocks);
                if let Some(origin) = origin.filter(|_| !follows_call && inst.opcode != Opcode::RECEIVE) {
                    while let Some((_, (variable, place))) =
                        pending[origin.index()].pop_if(|next| next.0 <= inst.location)
                    {
                        function.emit(Opcode::DEBUG_VALUE, &[Operand::number(variable.into())]);
                        place.into_iter().for_each(|place| function.extend_last(place));
                    }
                }
                function.insts.push(inst);
            }
            function.set_body(block, start);
        }
    }

    /// The variable's number and its new place, unless it stays in one local.
    fn interpret(
        &mut self,
        graph: Graph,
        ir: &ir::Function,
        binding: &Binding,
        numbers: &mut FxHashMap<Identity, u32>,
        register_of: &impl Fn(Value) -> VReg,
    ) -> Option<(u32, Option<Operand>)> {
        let steps: smallvec::SmallVec<u64, 6> = graph.node(binding.expression).numbers().collect();
        let (steps, piece) = match &steps[..] {
            [steps @ .., FRAGMENT, first, bits] => (steps, (*first, *bits)),
            steps => (steps, (0, 0)),
        };
        let local = if let Bound::Value(value) = binding.value {
            Some(&ir[value]).filter(|inst| inst.op == Op::Local)
        } else {
            None
        };
        let is_dereferenced = !binding.is_address && local.is_some() && steps == [DEREFERENCE];
        let (node, inlined_at) = (binding.variable, graph.node(binding.location).node(Field::InlinedAt).id);
        let number =
            *numbers.entry((node, inlined_at, piece, binding.is_address || is_dereferenced)).or_insert_with(|| {
                let address =
                    binding.is_address.then_some(binding.expression).or(is_dereferenced.then_some(NodeId::NONE));
                self.variables.push(Variable { node, inlined_at, piece, address, home: None, ranges: Vec::new() });
                self.variables.len() as u32 - 1
            });
        let variable = &mut self.variables[number as usize];
        if let Some(local) = local.filter(|_| variable.address.is_some()) {
            variable.home = i32::try_from(local.bits()).ok().map(|offset| Storage::Slot(Slot(local.local().0), offset));
            return None;
        }
        let place = match binding.value {
            _ if !binding.is_address && !steps.is_empty() => None,
            Bound::Unknown => None,
            Bound::Number(number) => Some(Operand::number(number as i64)),
            Bound::Value(value) => ir.as_const(value).map(Operand::number).or_else(|| {
                Some(register_of(value)).filter(|vreg| vreg.is_some()).map(|vreg| Operand::new(Kind::Debug, vreg.0, 0))
            }),
        };
        Some((number, place))
    }
}
