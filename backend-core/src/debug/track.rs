//! Works out where each variable is at each instruction of an allocated function, and takes the `DEBUG_VALUE`s out.

use super::{Spot, Storage, Tracker};
use crate::graph::Graph;
use crate::ids::{IdVec, Span};
use crate::machine::{Block, Function, Inst, Kind, Location, Operand};
use crate::target::{Opcode, OpcodeFlags, Reg, Target};

/// Constants never die, so without a limit they would pile up in a long function.
const MOST_VARIABLES: usize = 48;
/// What is assumed of a loop is checked this many times; then it is assumed no more.
const MOST_ROUNDS: usize = 4;

type State = Vec<(u32, Storage)>;

/// What is in `a` but not in `b`.
pub fn difference<'a>(
    a: &'a [(u32, Storage)],
    mut b: &'a [(u32, Storage)],
) -> impl Iterator<Item = (u32, Storage)> + 'a {
    a.iter().copied().filter(move |entry| {
        b = &b[b.iter().take_while(|other| other.0 < entry.0).count()..];
        b.first() != Some(entry)
    })
}

/// Where the variables are, while walking through a block.
#[derive(Clone, Default)]
struct Walk {
    state: State,
    /// Pairs of registers that a copy has left with the same value.
    twins: Vec<[Reg; 2]>,
}

impl Walk {
    /// Returns whether the state changed.
    fn apply(&mut self, target: &Target, function: &Function, inst: Inst) -> bool {
        let (operands, mut is_changed) = (function.operands_of(inst), false);
        if inst.opcode == Opcode::DEBUG_VALUE {
            self.bind(operands[0].value as u32, operands.get(1));
            return true;
        }
        for operand in operands {
            is_changed |= match operand.kind {
                Kind::Def => {
                    let width =
                        function.vregs.get(operand.vreg().index()).map_or(1, |&class| target.class(class).width);
                    self.overwrite(|reg| reg.0.wrapping_sub(operand.reg.0) < width.into())
                }
                Kind::Clobbers => self.overwrite(|reg| function.clobbers[operand.id as usize].whole.contains(reg)),
                Kind::Slot if inst.opcode == Opcode::SPILL => {
                    self.state.extract_if(.., |entry| entry.1 == Storage::Slot(operand.slot(), 0)).count() > 0
                }
                _ => false,
            };
        }
        if let (Opcode::COPY, [to, from]) = (inst.opcode, operands) {
            self.twins.push([to.reg, from.reg]);
        }
        is_changed
    }

    fn bind(&mut self, variable: u32, place: Option<&Operand>) {
        let state = &mut self.state;
        state.retain(|entry| entry.0 != variable);
        let Some(place) = place else { return };
        if state.len() == MOST_VARIABLES {
            state.remove(state.iter().position(|entry| matches!(entry.1, Storage::Number(_))).unwrap_or(0));
        }
        let storage = match place.kind {
            Kind::Debug => Storage::Register(place.reg),
            Kind::Slot => Storage::Slot(place.slot(), 0),
            _ => Storage::Number(place.value),
        };
        state.insert(state.partition_point(|entry| entry.0 < variable), (variable, storage));
    }

    /// A variable whose register is written moves to that register's twin, or is lost.
    fn overwrite(&mut self, is_written: impl Fn(Reg) -> bool) -> bool {
        let mut is_changed = false;
        self.state.retain_mut(|(_, storage)| match storage {
            Storage::Register(reg) if is_written(*reg) => {
                is_changed = true;
                let twins = self.twins.iter().filter(|twins| twins.contains(reg)).flatten();
                twins.copied().find(|&twin| !is_written(twin)).map(|twin| *reg = twin).is_some()
            }
            _ => true,
        });
        self.twins.retain(|twins| !twins.iter().copied().any(&is_written));
        is_changed
    }

    /// Starts with what all the ways into `block` that are known so far agree on.
    fn enter(&mut self, graph: &Graph, leaving: &IdVec<Block, Option<State>>, block: Block) {
        let mut arriving = graph.predecessors(block).iter().filter_map(|edge| leaving[edge.block].as_ref());
        self.twins.clear();
        self.state.clear();
        self.state.extend(arriving.next().into_iter().flatten());
        for other in arriving {
            self.state.retain(|entry| {
                other.binary_search_by_key(&entry.0, |own| own.0).is_ok_and(|index| other[index] == *entry)
            });
        }
    }
}

impl Tracker {
    pub fn track(&mut self, target: &Target, function: &mut Function) {
        let mut graph = Graph::default();
        graph.compute(function);
        let mut leaving: IdVec<Block, Option<State>> = function.blocks.iter().map(|_| None).collect();
        let mut walk = Walk::default();
        let has_loops = graph
            .order
            .iter()
            .any(|&block| graph.predecessors(block).iter().any(|edge| graph.goes_back(edge.block, block)));
        let mut trusts_loops = !has_loops;
        for _ in 0..MOST_ROUNDS {
            if trusts_loops {
                break;
            }
            trusts_loops = true;
            for &block in &graph.order {
                walk.enter(&graph, &leaving, block);
                function.body(block).iter().for_each(|&inst| _ = walk.apply(target, function, inst));
                if leaving[block].as_ref() != Some(&walk.state) {
                    leaving[block] = Some(walk.state.clone());
                    trusts_loops &= !function.edges_of(block).iter().any(|edge| graph.goes_back(block, edge.to));
                }
            }
        }
        if !trusts_loops {
            leaving.iter_mut().for_each(|state| *state = Some(State::new()));
        }
        self.spots.clear();
        self.states.clear();
        for &block in &graph.order {
            walk.enter(&graph, &leaving, block);
            self.mark_block(target, function, block, &mut walk);
            leaving[block] = Some(walk.state.clone());
        }
    }

    fn mark_block(&mut self, target: &Target, function: &mut Function, block: Block, walk: &mut Walk) {
        let (body, mut listed) = (function.blocks[block].body, None);
        let mut end = body.start as usize;
        for index in body.range() {
            let inst = function.insts[index];
            if inst.opcode != Opcode::DEBUG_VALUE {
                let listed = *listed.get_or_insert_with(|| Span::push(&mut self.states, walk.state.iter().copied()));
                // A debugger looks at a caller from within its call, where what the call destroys is gone already.
                let mut during = listed;
                if target.opcode(inst.opcode).flags.contains(OpcodeFlags::CALLS) {
                    let mut after = walk.clone();
                    if after.apply(target, function, inst) {
                        during = Span::push(&mut self.states, after.state);
                    }
                }
                let spot = Spot { place: inst.location, state: during };
                if self.spots.last() != Some(&spot) {
                    self.spots.push(spot);
                }
                function.insts[end] = Inst { location: Location(self.spots.len() as u32 - 1), ..inst };
                end += 1;
            }
            if walk.apply(target, function, inst) {
                listed = None;
            }
        }
        function.blocks[block].body.end = end as u32;
    }
}
