//! What the original function says of its values: which are copies of others, and how far each is used.

use super::facts::Lane;
use crate::ids::IdVec;
use crate::machine::{Block, Function, Inst, Kind, VReg};
use crate::target::{Opcode, Target};

pub struct Names {
    /// For each lane of each value, the lane that it is a copy of, and how many of its bytes.
    pub lanes: IdVec<VReg, Vec<(Lane, u32)>>,
    pub definitions: IdVec<VReg, Option<Inst>>,
    /// The last place in the layout from which a use of each value, or of a copy of it, may be reached.
    pub last_use: IdVec<VReg, usize>,
    pub places: IdVec<Block, usize>,
}

/// Whether all that an instruction does is give other names to the lanes that it reads.
pub fn renames(target: &Target, function: &Function, inst: Inst) -> bool {
    let operands = function.operands_of(inst);
    let width = |place: usize| target.class(function.vregs[operands[place].vreg()]).width;
    match inst.opcode {
        Opcode::COPY => operands.iter().all(|operand| operand.is_virtual()) && width(0) == width(1),
        opcode => matches!(opcode, Opcode::COMPOSE | Opcode::SPLIT),
    }
}

impl Names {
    pub fn new(target: &Target, function: &Function) -> Self {
        let own_lanes = |(vreg, &class)| {
            let class = target.class(class);
            (0..class.width).map(|lane| (Lane(vreg, lane), class.bytes / u32::from(class.width))).collect()
        };
        let mut names = Names {
            lanes: function.vregs.entries().map(own_lanes).collect(),
            definitions: function.vregs.iter().map(|_| None).collect(),
            last_use: function.vregs.iter().map(|_| 0).collect(),
            places: function.blocks.iter().map(|_| 0).collect(),
        };
        function.layout.iter().enumerate().for_each(|(place, &block)| names.places[block] = place);
        let reach = names.reach(function);
        for (place, &block) in function.layout.iter().enumerate() {
            let args = function.edges_of(block).iter().flat_map(|edge| &function.operands[edge.args]);
            for &inst in function.body(block) {
                let of_kind =
                    |kind| function.operands_of(inst).iter().filter(move |one| one.kind == kind && one.is_virtual());
                of_kind(Kind::Def).for_each(|def| names.definitions[def.vreg()] = Some(inst));
                of_kind(Kind::Use).for_each(|used| names.note_use(used.vreg(), reach[place]));
                if renames(target, function, inst) {
                    let read: Vec<_> = of_kind(Kind::Use).flat_map(|used| names.lanes[used.vreg()].clone()).collect();
                    let mut read = read.into_iter();
                    for def in of_kind(Kind::Def) {
                        for (own, source) in names.lanes[def.vreg()].iter_mut().zip(&mut read) {
                            *own = (source.0, source.1.min(own.1));
                        }
                    }
                }
            }
            args.for_each(|arg| names.note_use(arg.vreg(), reach[place]));
        }
        names
    }

    /// For each place in the layout, the last from which it may be reached.
    fn reach(&self, function: &Function) -> Vec<usize> {
        let mut reach: Vec<usize> = (0..function.layout.len()).collect();
        for (place, &block) in function.layout.iter().enumerate() {
            for edge in function.edges_of(block) {
                reach[self.places[edge.to]] = reach[self.places[edge.to]].max(place);
            }
        }
        (1..reach.len()).for_each(|place| reach[place] = reach[place].max(reach[place - 1]));
        (0..reach.len()).rev().for_each(|place| reach[place] = reach[reach[place]]);
        reach
    }

    fn note_use(&mut self, vreg: VReg, place: usize) {
        for &(Lane(source, _), _) in &self.lanes[vreg] {
            self.last_use[source] = self.last_use[source].max(place);
        }
    }

    pub fn is_undefined(&self, vreg: VReg) -> bool {
        self.definitions[vreg].is_some_and(|inst| inst.opcode == Opcode::UNDEF)
    }
}
