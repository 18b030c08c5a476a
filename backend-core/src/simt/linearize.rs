//! Turns the logical graph into the one that the wave follows.
//!
//! It takes a function whose vector registers are assigned and whose scalars are in SSA form, with its blocks in the
//! wave's order. It leaves no `DIVERGE`. The lanes that wait at a block are a mask in SSA form, which joins the active
//! ones there. No block runs without an active lane.

use super::waves::{Place, Waves};
use crate::graph::{Dominators, Flow, Graph};
use crate::ids::{IdVec, Span};
use crate::machine::{Block, BlockData, Edge, Function, Inst, Kind, Operand, VReg};
use crate::target::{Opcode, Sequence, Simt, Target};
use crate::{Result, bail};
use smallvec::SmallVec;

/// How often a block is taken to be skipped.
const IDLE: f32 = 0.1;

#[derive(Clone, Copy)]
struct Waiting {
    at: Place,
    /// None for no lanes.
    lanes: VReg,
    /// Some lane is active, or waits here or earlier.
    is_sure: bool,
}

/// In the order of the places.
type State = SmallVec<Waiting, 4>;

/// What is in the mask of active lanes on an edge.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Active {
    /// Lanes that are bound for its end.
    Some,
    Perhaps,
    None,
    /// Lanes that wait elsewhere.
    Stale,
}

#[derive(Clone)]
struct Arrival {
    from: Block,
    /// In the function's `edges`.
    edge: usize,
    active: Active,
    state: State,
}

struct Linearizer<'a> {
    target: &'a Target,
    simt: &'a Simt,
    function: &'a mut Function,
    order: Vec<Block>,
    /// By place, as they were.
    bodies: Vec<Span>,
    waves: Waves,
    arrivals: Vec<Vec<Arrival>>,
    /// By place: a block whose mask may keep the lanes that are sure to join it anyway.
    joins_all: Vec<Place>,
}

pub fn linearize(target: &Target, simt: &Simt, function: &mut Function) -> Result<()> {
    let diverges = |function: &Function, block| function.terminator(block).opcode == Opcode::DIVERGE;
    if !function.layout.iter().any(|&block| diverges(function, block)) {
        return Ok(());
    }
    let order = std::mem::take(&mut function.layout);
    let mut waves = Waves::new(function, &order);
    waves.has_changed = true;
    while std::mem::take(&mut waves.has_changed) {
        for (&block, place) in order.iter().zip(0..) {
            waves.leave(place, function.successors(block), diverges(function, block));
        }
    }
    let (arrivals, joins_all) = (vec![Vec::new(); order.len()], next_post_dominators(function, &order, &waves));
    let bodies = order.iter().map(|&block| function.blocks[block].body).collect();
    let mut linearizer = Linearizer { target, simt, function, order, bodies, waves, arrivals, joins_all };
    (0..linearizer.order.len() as Place).try_for_each(|place| linearizer.block(place))?;
    restore_dominance(function);
    Ok(())
}

/// For each place, the first that all ways from it pass, if no edge goes back.
fn next_post_dominators(function: &Function, order: &[Block], waves: &Waves) -> Vec<Place> {
    let mut next = vec![Place::MAX; order.len()];
    for (place, &block) in order.iter().enumerate().rev() {
        let targets = function.successors(block).map(|to| waves.places[to]);
        let targets = targets.map(|to| if to as usize > place { to } else { Place::MAX });
        let common = |mut a: Place, mut b: Place| {
            while a != b && a.max(b) != Place::MAX {
                (a, b) = (next[a.min(b) as usize], a.max(b));
            }
            a.max(b)
        };
        next[place] = targets.reduce(common).unwrap_or(Place::MAX);
    }
    next
}

impl Linearizer<'_> {
    fn active(&self) -> Operand {
        Operand::physical(self.simt.active)
    }

    fn emit(&mut self, sequence: Sequence, operands: &[Operand]) {
        assert!(sequence(self.function, operands), "a sequence on masks takes any registers");
    }

    /// A new mask, which `sequence` defines from `inputs`.
    fn mask(&mut self, sequence: Sequence, inputs: &[Operand]) -> Operand {
        let to = Operand::reading(self.function.vregs.add(self.simt.mask));
        self.emit(sequence, &[&[to], inputs].concat());
        to
    }

    fn new_block(&mut self, frequency: f32) -> Block {
        let block = self.function.blocks.add(BlockData { frequency, ..BlockData::default() });
        self.function.layout.push(block);
        block
    }

    fn block(&mut self, place: Place) -> Result<()> {
        let block = self.order[place as usize];
        let old = self.function.blocks[block];
        let (&end, _) = self.function.insts[old.body].split_last().expect("a block has a terminator");
        self.function.location = self.function.insts[old.body.start as usize].location;
        let (mut state, is_sure, is_entered) = self.merge_arrivals(place, block);
        self.function.layout.push(block);
        let (mut current, mut start) = (block, self.function.insts.len());
        if state.first().is_some_and(|first| first.at == place) {
            self.wake(state.remove(0).lanes, is_entered);
        }
        if !is_sure && !state.is_empty() {
            self.emit(self.simt.sequences.branch_if_idle, &[Operand::edge(0)]);
            self.function.set_body(block, start);
            current = self.new_block(old.frequency);
            let edges = [IDLE, 1.0 - IDLE].map(|probability| Edge { to: current, args: Span::default(), probability });
            let edges = Span::push(&mut self.function.edges, edges);
            self.function.blocks[block].edges = edges;
            self.arrive(
                state[0].at,
                Arrival { from: block, edge: edges.start as usize, active: Active::None, state: state.clone() },
            )?;
            start = self.function.insts.len();
        }
        self.function.insts.extend_from_within(old.body.start as usize..old.body.end as usize - 1);
        self.function.location = end.location;
        self.function.blocks[current].edges = old.edges;
        match end.opcode {
            Opcode::DIVERGE => self.diverge(place, current, self.function.operands_of(end)[0], state)?,
            Opcode::JUMP => self.jump(place, current, state, Active::Some)?,
            Opcode::UNREACHABLE if !state.is_empty() => {
                let edge = Edge { to: Block::NONE, args: Span::default(), probability: 1.0 };
                let edges = Span::push(&mut self.function.edges, [edge]);
                self.function.blocks[current].edges = edges;
                self.function.emit(Opcode::JUMP, &[]);
                state.iter_mut().for_each(|waiting| waiting.is_sure = false);
                self.arrive(
                    state[0].at,
                    Arrival { from: current, edge: edges.start as usize, active: Active::Stale, state },
                )?;
            }
            _ => {
                self.function.insts.push(end);
                self.function.set_body(current, start);
                return old.edges.range().try_for_each(|edge| self.branch_edge(place, current, edge, state.clone()));
            }
        }
        self.function.set_body(current, start);
        Ok(())
    }

    /// Makes the waiting `lanes` active, beside those that `is_entered` says may have come directly.
    fn wake(&mut self, lanes: VReg, is_entered: bool) {
        let (sequences, active) = (&self.simt.sequences, self.active());
        match (lanes.is_some(), is_entered) {
            (true, true) => self.emit(sequences.or_masks, &[active, active, Operand::reading(lanes)]),
            (true, false) => self.emit(sequences.copy_mask, &[active, Operand::reading(lanes)]),
            (false, true) => {}
            (false, false) => self.emit(sequences.set_mask, &[active, Operand::number(0)]),
        }
    }

    /// Gives the block a parameter for each mask that differs between its edges. Returns who waits, whether some lane is
    /// sure to be here, and whether any may come without having waited.
    fn merge_arrivals(&mut self, place: Place, block: Block) -> (State, bool, bool) {
        let arrivals = std::mem::take(&mut self.arrivals[place as usize]);
        let node = self.waves.node(place);
        let exits = if node.is_divergent { node.exits.clone() } else { Default::default() };
        let mut places: Vec<Place> = arrivals.iter().flat_map(|own| &own.state).map(|waiting| waiting.at).collect();
        places.extend(&exits);
        places.sort_unstable();
        places.dedup();
        let find = |arrival: &Arrival, at| arrival.state.iter().copied().find(|waiting| waiting.at == at);
        let lanes_of = |arrival: &Arrival, at| find(arrival, at).map_or(VReg::NONE, |waiting| waiting.lanes);
        let is_sure_at = |at| {
            arrivals
                .iter()
                .all(|own| own.active == Active::Some && at == place || find(own, at).is_some_and(|it| it.is_sure))
        };
        let (mut state, mut differing) = (State::new(), Vec::new());
        for at in places {
            let mut lanes = lanes_of(&arrivals[0], at);
            if exits.contains(&at) || arrivals.iter().any(|own| lanes_of(own, at) != lanes) {
                lanes = self.function.vregs.add(self.simt.mask);
                differing.push((at, lanes));
            }
            let is_sure = exits.last() == Some(&at) || exits.last() < Some(&at) && is_sure_at(at);
            state.push(Waiting { at, lanes, is_sure });
        }
        let is_entered = arrivals.iter().any(|own| matches!(own.active, Active::Some | Active::Perhaps));
        for arrival in &arrivals {
            let masks: Vec<VReg> = differing.iter().map(|&(at, _)| lanes_of(arrival, at)).collect();
            self.pass(arrival, masks, is_entered && arrival.active == Active::Stale);
        }
        let params = differing.iter().map(|&(_, lanes)| Operand::defining(lanes));
        self.function.blocks[block].params =
            extended(&mut self.function.operands, self.function.blocks[block].params, params);
        (state, is_sure_at(place), is_entered)
    }

    /// Adds `masks` to the arguments of an edge, and perhaps makes all lanes idle on it.
    fn pass(&mut self, arrival: &Arrival, mut masks: Vec<VReg>, clears_active: bool) {
        let mut edge = arrival.edge;
        if clears_active || masks.contains(&VReg::NONE) {
            let block = self.function.split_edge(arrival.from, edge);
            self.function.layout.push(block);
            let (start, set_mask) = (self.function.insts.len(), self.simt.sequences.set_mask);
            for mask in masks.iter_mut().filter(|mask| mask.is_none()) {
                *mask = self.mask(set_mask, &[Operand::number(0)]).vreg();
            }
            if clears_active {
                self.emit(set_mask, &[self.active(), Operand::number(0)]);
            }
            self.function.emit(Opcode::JUMP, &[]);
            self.function.set_body(block, start);
            edge = self.function.blocks[block].edges.start as usize;
        }
        let args = self.function.edges[edge].args;
        self.function.edges[edge].args =
            extended(&mut self.function.operands, args, masks.into_iter().map(Operand::reading));
    }

    fn arrive(&mut self, place: Place, arrival: Arrival) -> Result<()> {
        let (to, edge) = (self.order[place as usize], &mut self.function.edges[arrival.edge]);
        edge.to = to;
        if edge.args.len() != self.function.blocks[to].params.len() {
            bail!("internal error: lanes may wait at {to}, which has scalar parameters");
        }
        self.arrivals[place as usize].push(arrival);
        Ok(())
    }

    /// Lets `lanes` wait at a place. They are not none, unless some that are bound for an earlier place are not.
    fn postpone(&mut self, state: &mut State, at: Place, mut lanes: Operand) {
        let index = state.partition_point(|waiting| waiting.at < at);
        if state.get(index).is_none_or(|waiting| waiting.at != at) {
            state.insert(index, Waiting { at, lanes: VReg::NONE, is_sure: true });
        }
        if state[index].lanes.is_some() {
            lanes = self.mask(self.simt.sequences.or_masks, &[Operand::reading(state[index].lanes), lanes]);
        } else if !lanes.is_virtual() {
            lanes = self.mask(self.simt.sequences.copy_mask, &[lanes]);
        }
        state[..index].iter_mut().for_each(|waiting| waiting.is_sure = false);
        state[index] = Waiting { at, lanes: lanes.vreg(), is_sure: true };
    }

    /// Whether the lanes that are active in a block have computed `mask` there, so that it has no others.
    fn is_fresh(&self, place: Place, mask: Operand) -> bool {
        let defines = |inst: &&Inst| {
            self.function.operands_of(**inst).first().is_some_and(|def| def.kind == Kind::Def && def.id == mask.id)
        };
        let found = self.function.insts[self.bodies[place as usize]].iter().rfind(defines);
        found.is_some_and(|inst| self.target.opcode(inst.opcode).traits & self.simt.per_lane != 0)
    }

    fn diverge(&mut self, place: Place, block: Block, condition: Operand, mut state: State) -> Result<()> {
        let (edges, sequences, active) = (self.function.blocks[block].edges, &self.simt.sequences, self.active());
        let [taken, other] = [0, 1].map(|index| self.waves.places[self.function.edges[edges][index].to]);
        let operands = [active, condition.as_use()];
        let is_fresh = self.is_fresh(place, condition);
        let is_direct = state.first().is_none_or(|first| first.at >= taken.min(other));
        if taken <= other && is_direct && self.joins_all[place as usize] == other {
            let before = self.mask(sequences.narrow_active, &operands[1..]);
            self.postpone(&mut state, other, before);
        } else {
            let (later, first) = match taken <= other {
                true => (sequences.and_not_masks, sequences.and_masks),
                false => (sequences.and_masks, sequences.and_not_masks),
            };
            let lanes = if taken > other && is_fresh { operands[1] } else { self.mask(later, &operands) };
            self.postpone(&mut state, taken.max(other), lanes);
            self.emit(first, &[active, active, operands[1]]);
        }
        let edge = edges.start + u32::from(taken > other);
        self.function.blocks[block].edges = Span { start: edge, end: edge + 1 };
        self.function.edges[edge as usize].probability = 1.0;
        self.jump(place, block, state, Active::Perhaps)
    }

    /// Ends `block`, whose active lanes take its one edge.
    fn jump(&mut self, place: Place, block: Block, mut state: State, mut active: Active) -> Result<()> {
        let edge = self.function.blocks[block].edges.start as usize;
        let mut to = self.waves.places[self.function.edges[edge].to];
        if let Some(next) = state.first().map(|first| first.at).filter(|&next| next < to) {
            self.postpone(&mut state, to, self.active());
            state.iter_mut().filter(|waiting| waiting.at == to).for_each(|own| own.is_sure = active == Active::Some);
            (to, active) = (next, Active::Stale);
        }
        self.function.emit(Opcode::JUMP, &[]);
        if to > place {
            return self.arrive(to, Arrival { from: block, edge, active, state });
        }
        let header = self.waves.node(to);
        let exits = state.iter().filter(|waiting| header.is_divergent && header.exits.contains(&waiting.at));
        let masks = exits.map(|waiting| waiting.lanes).collect();
        self.pass(&Arrival { from: block, edge, active, state }, masks, false);
        Ok(())
    }

    /// An edge of a branch on which all active lanes agree.
    fn branch_edge(&mut self, place: Place, from: Block, edge: usize, state: State) -> Result<()> {
        let to = self.waves.places[self.function.edges[edge].to];
        if state.first().is_none_or(|first| first.at >= to) {
            return self.arrive(to, Arrival { from, edge, active: Active::Some, state });
        }
        let block = self.function.split_edge(from, edge);
        self.function.layout.push(block);
        let start = self.function.insts.len();
        self.jump(place, block, state, Active::Some)?;
        self.function.set_body(block, start);
        Ok(())
    }
}

/// A new list: `list`, then `more`.
fn extended(pool: &mut Vec<Operand>, list: Span, more: impl IntoIterator<Item = Operand>) -> Span {
    let start = pool.len();
    pool.extend_from_within(list.range());
    pool.extend(more);
    Span::new(start, pool.len())
}

/// After a loop with several exits, the wave may come to a block without having passed one that all of its lanes have.
/// It then has no lanes, and goes on at once; but a scalar from there needs parameters to stay in SSA form.
fn restore_dominance(function: &mut Function) {
    let (mut graph, mut dominators) = (Graph::default(), Dominators::default());
    graph.compute_in_order(function, &function.layout);
    dominators.compute(&graph);
    let mut homes: IdVec<VReg, Block> = function.vregs.iter().map(|_| Block::NONE).collect();
    let mut strays = Vec::new();
    for &block in &graph.order {
        let insts = function.body(block).iter().map(|inst| inst.operands);
        let args = function.edges_of(block).iter().map(|edge| edge.args);
        for index in [function.blocks[block].params].into_iter().chain(insts).chain(args).flat_map(Span::range) {
            match function.operands[index] {
                operand if !operand.is_virtual() => {}
                operand if operand.kind == Kind::Def => homes[operand.vreg()] = block,
                operand if !dominators.dominates(homes[operand.vreg()], block) => {
                    strays.push((operand.vreg(), block, index))
                }
                _ => {}
            }
        }
    }
    strays.sort_unstable();
    let mut repair = Repair { function, graph: &graph, dominators: &dominators, params: Vec::new(), args: Vec::new() };
    for uses in strays.chunk_by(|a, b| a.0 == b.0) {
        repair.carry(homes[uses[0].0], uses);
    }
    let Repair { params, args, .. } = repair;
    for (block, param) in params {
        function.blocks[block].params =
            extended(&mut function.operands, function.blocks[block].params, [Operand::defining(param)]);
    }
    for (edge, arg) in args {
        function.edges[edge].args =
            extended(&mut function.operands, function.edges[edge].args, [Operand::reading(arg)]);
    }
}

struct Repair<'a> {
    function: &'a mut Function,
    graph: &'a Graph,
    dominators: &'a Dominators,
    params: Vec<(Block, VReg)>,
    args: Vec<(usize, VReg)>,
}

impl Repair<'_> {
    /// Passes a value from block to block until it reaches its `uses`; where its `home` has not run, any value does.
    fn carry(&mut self, home: Block, uses: &[(VReg, Block, usize)]) {
        let (vreg, class) = (uses[0].0, self.function.vregs[uses[0].0]);
        let (anything, entry) = (self.function.vregs.add(class), self.function.blocks[Block::ENTRY].body);
        let start = self.function.insts.len();
        self.function.insts.push(self.function.insts[entry.start as usize]);
        self.function.emit(Opcode::UNDEF, &[Operand::defining(anything)]);
        self.function.insts.extend_from_within(entry.start as usize + 1..entry.end as usize);
        self.function.set_body(Block::ENTRY, start);

        let (mut names, mut work) = (std::collections::BTreeMap::new(), Vec::new());
        let mut name_in = |function: &mut Function, work: &mut Vec<(Block, VReg)>, block: Block| match block {
            _ if self.dominators.dominates(home, block) => vreg,
            _ if self.graph.position[block] < self.graph.position[home] => anything,
            _ => *names.entry(block).or_insert_with(|| {
                work.push((block, function.vregs.add(class)));
                work[work.len() - 1].1
            }),
        };
        for &(_, block, index) in uses {
            self.function.operands[index].id = name_in(self.function, &mut work, block).0;
        }
        while let Some((block, param)) = work.pop() {
            self.params.push((block, param));
            for from in self.graph.predecessors(block) {
                let edge = (self.function.blocks[from.block].edges.start + from.edge) as usize;
                self.args.push((edge, name_in(self.function, &mut work, from.block)));
            }
        }
    }
}
