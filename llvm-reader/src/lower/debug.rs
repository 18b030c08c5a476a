//! The places of instructions, and the values of variables. Nothing here makes an instruction, or even a constant.

use super::Lower;
use backend_core::ir::debug::{Binding, Bound, NodeId, Place};
use backend_core::ir::{Location, Op};

/// The kinds of debug record.
#[derive(Clone, Copy)]
pub enum Record {
    Value(Bound),
    Declare(Bound),
    /// A value, and the memory that it is stored in.
    Assign(Bound, Bound),
}

impl Lower<'_> {
    /// Before each instruction of a module with debug info.
    #[inline]
    pub fn next_place(&mut self) {
        let function = &mut self.function;
        function.location = function.debug.places.add(Place { block: function.current, ..Place::default() });
    }

    /// Says where in the source the last instruction is.
    #[inline]
    pub fn locate(&mut self, place: Place) {
        if let Some(last) = self.function.debug.places.last_mut() {
            *last = Place { block: last.block, ..place };
        }
    }

    pub fn bound(&self, slot: u32) -> Bound {
        match self.slots.get(slot as usize) {
            Some(slot)
                if slot.value.is_some() && slot.ty.is_single() && slot.value.index() < self.function.insts.len() =>
            {
                Bound::Value(slot.value)
            }
            Some(slot) if slot.constant.is_some() => {
                self.constants.number(slot.constant).map_or(Bound::Unknown, Bound::Number)
            }
            _ => Bound::Unknown,
        }
    }

    pub fn bind(&mut self, before: Location, record: Record, [location, variable, expression]: [NodeId; 3]) {
        let (value, is_address) = match record {
            Record::Assign(_, Bound::Value(address)) if self.function[address].op == Op::Local => {
                (Bound::Value(address), true)
            }
            Record::Value(value) | Record::Assign(value, _) => (value, false),
            Record::Declare(address) => (address, true),
        };
        self.function.debug.bindings.push(Binding { before, variable, expression, location, value, is_address });
    }
}
