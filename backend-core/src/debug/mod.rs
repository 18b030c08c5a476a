//! Debug info: follows source places and variables through the stages, for DWARF 5.
//!
//! Variables enter the machine IR as `DEBUG_VALUE`s only for the allocator to carry along, and leave it again before the
//! frame is built. From there each instruction's location stands for a [`Spot`]: its place, and where every variable is
//! while it runs. So blocks may be reordered, copied or merged with no regard for debug info, and the ranges are read
//! off the finished code. A function without debug info costs one test at each step.

mod bind;
mod dwarf;
mod scopes;
mod track;
mod types;

pub use dwarf::{DebugSection, write_dwarf};

use crate::ids::{IdVec, Span};
use crate::ir::debug::{NodeId, Nodes, Place};
use crate::ir::{self, Location};
use crate::machine::Slot;
use crate::target::Reg;

/// Where a variable, or its address, is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Storage {
    Register(Reg),
    Slot(Slot, i32),
    /// A slot, once the frame is laid out.
    Memory(Reg, i64),
    Number(i64),
}

/// One inlined copy of a variable, or a piece of that.
#[derive(Clone, Debug)]
struct Variable {
    node: NodeId,
    inlined_at: NodeId,
    /// Its first bit and its size in bits; 0 and 0 for the whole.
    piece: (u64, u64),
    /// What its `ranges` hold is its address, which this expression then changes.
    address: Option<NodeId>,
    /// The local that it stays in.
    home: Option<Storage>,
    ranges: Vec<(Span, Storage)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Spot {
    place: Location,
    /// In `states`.
    state: Span,
}

/// What is known of a compiled function.
#[derive(Clone, Debug, Default)]
pub struct Described {
    nodes: Nodes,
    /// Where in its code each place starts.
    rows: Vec<(u32, Place)>,
    variables: Vec<Variable>,
}

/// Keeps its buffers from one function to the next.
#[derive(Default)]
pub struct Tracker {
    variables: Vec<Variable>,
    spots: IdVec<Location, Spot>,
    /// Lists of variables and where they are, each in the order of the variables.
    states: Vec<(u32, Storage)>,
}

impl Tracker {
    /// `marks` says where in the code, which is `size` bytes long, each location starts.
    pub fn describe(
        &mut self,
        ir: &ir::Function,
        marks: &[(u32, Location)],
        size: u32,
        address_of: impl Fn(Slot) -> Option<(Reg, i64)>,
    ) -> Described {
        let (mut rows, mut open) = (Vec::<(u32, Place)>::new(), Span::default());
        let spots = marks.iter().filter_map(|&(offset, location)| Some((offset, *self.spots.get(location.index())?)));
        for (offset, spot) in spots.chain([(size, Spot { place: Location::NONE, state: Span::default() })]) {
            let place = ir.debug.places.get(spot.place.index()).filter(|place| place.scope.is_some());
            let place = place.map(|&place| Place { block: ir::Block::NONE, ..place });
            rows.extend(
                place.filter(|&place| rows.last().is_none_or(|last| last.1 != place)).map(|place| (offset, place)),
            );
            if spot.state != open {
                let (before, after) = (&self.states[open], &self.states[spot.state]);
                for (variable, _) in track::difference(before, after) {
                    self.variables[variable as usize].ranges.last_mut().expect("it was opened").0.end = offset;
                }
                for (variable, storage) in track::difference(after, before) {
                    self.variables[variable as usize].ranges.push((Span { start: offset, end: size }, storage));
                }
                open = spot.state;
            }
        }
        let place = |storage: &mut Storage| match *storage {
            Storage::Slot(slot, offset) => address_of(slot)
                .map(|(base, start)| *storage = Storage::Memory(base, start + i64::from(offset)))
                .is_some(),
            _ => true,
        };
        for variable in &mut self.variables {
            variable.ranges.retain_mut(|(range, storage)| !range.is_empty() && place(storage));
            variable.home.take_if(|home| !place(home));
        }
        Described { nodes: ir.debug.nodes.clone(), rows, variables: std::mem::take(&mut self.variables) }
    }
}
