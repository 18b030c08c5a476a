//! Where lanes wait while the wave runs other blocks.
//!
//! Blocks are named by their place in the order that [`super::shape`] gives them. Lanes that take an edge wait at its
//! end if others wait at an earlier block; the wave always goes to the earliest.

use crate::graph::Flow;
use crate::ids::IdVec;
use crate::ir::Block;
use smallvec::SmallVec;

pub type Place = u32;
pub const NOWHERE: Place = Place::MAX;
/// In rising order.
pub type Places = SmallVec<Place, 4>;

#[derive(Clone, Default)]
pub struct Node {
    /// The blocks at which lanes may be waiting when the wave comes here.
    waiting: Places,
    /// Lanes may come here by different edges at once.
    pub is_join: bool,
    /// The header of the innermost loop that holds it; for a header, of the loop around its own.
    outer: Place,
    /// For a header: the last block of its loop, where the loop leads, and whether lanes leave it at different times.
    pub end: Option<Place>,
    pub exits: Places,
    pub is_divergent: bool,
}

pub struct Waves {
    pub places: IdVec<Block, Place>,
    pub nodes: Vec<Node>,
    /// A loop has been found divergent since this was cleared.
    pub has_changed: bool,
}

fn insert(places: &mut Places, place: Place) {
    if let Err(index) = places.binary_search(&place) {
        places.insert(index, place);
    }
}

impl Waves {
    pub fn new(flow: &impl Flow, order: &[Block]) -> Waves {
        let mut places = IdVec::default();
        places.reset(flow.block_count(), NOWHERE);
        order.iter().zip(0..).for_each(|(&block, place)| places[block] = place);
        let edges = || order.iter().flat_map(|&from| flow.successors(from).map(move |to| (from, to)));
        let mut nodes = vec![Node::default(); order.len()];
        for (from, to) in edges().filter(|&(from, to)| places[to] <= places[from]) {
            nodes[places[to] as usize].end = Some(places[from]);
        }
        let mut open: Vec<(Place, Place)> = Vec::new();
        for (node, place) in nodes.iter_mut().zip(0..) {
            while open.pop_if(|inner| inner.1 < place).is_some() {}
            node.outer = open.last().map_or(NOWHERE, |inner| inner.0);
            open.extend(node.end.map(|end| (place, end)));
        }
        let mut waves = Waves { places, nodes, has_changed: false };
        for (from, to) in edges() {
            let to = waves.places[to];
            for header in waves.loops_left(waves.places[from], to) {
                insert(&mut waves.nodes[header as usize].exits, to);
            }
        }
        waves
    }

    pub fn node(&self, place: Place) -> &Node {
        &self.nodes[place as usize]
    }

    /// The headers of the loops that hold `place`, from the innermost.
    fn loops(&self, place: Place) -> impl Iterator<Item = Place> {
        let outer = |&inner: &Place| Some(self.node(inner).outer).filter(|&outer| outer != NOWHERE);
        std::iter::successors(Some(place), outer).filter(|&header| self.node(header).end.is_some())
    }

    /// Those of them that end before `to`.
    pub fn loops_left(&self, place: Place, to: Place) -> Places {
        self.loops(place).take_while(|&header| self.node(header).end < Some(to)).collect()
    }

    /// Up to where the values of a block are read by the same lanes, in the same turn of each loop, that computed them.
    pub fn horizon(&self, place: Place) -> Place {
        self.loops(place)
            .map(|header| self.node(header))
            .find(|node| node.is_divergent)
            .and_then(|node| node.end)
            .unwrap_or(NOWHERE)
    }

    /// Follows the edges of a block. Do this for the blocks in order, and again while `has_changed`.
    pub fn leave(&mut self, place: Place, targets: impl Iterator<Item = Block>, is_divergent: bool) {
        let node = self.node(place);
        let mut waiting: Places = node.waiting.iter().copied().filter(|&other| other != place).collect();
        node.exits.iter().filter(|_| node.is_divergent).for_each(|&exit| insert(&mut waiting, exit));
        if let Some(&next) = waiting.first() {
            self.arrive(next, &waiting);
        }
        let mut targets: Places = targets.map(|to| self.places[to]).filter(|&to| to > place).collect();
        targets.sort_unstable();
        if let (true, &[first, second]) = (is_divergent, &targets[..]) {
            self.nodes[first as usize].is_join = true;
            self.postpone(second, waiting.first().map_or(first, |&other| other.min(first)), &mut waiting);
            targets.truncate(1);
        }
        for to in targets {
            let (mut waiting, next) = (waiting.clone(), waiting.first().map_or(to, |&other| other.min(to)));
            if next != to {
                self.postpone(to, next, &mut waiting);
            }
            self.arrive(next, &waiting);
        }
    }

    /// Lanes wait at `to` while the wave goes on at `next`.
    fn postpone(&mut self, to: Place, next: Place, waiting: &mut Places) {
        insert(waiting, to);
        for header in self.loops_left(next, to) {
            self.has_changed |= !std::mem::replace(&mut self.nodes[header as usize].is_divergent, true);
        }
    }

    fn arrive(&mut self, place: Place, waiting: &Places) {
        let node = &mut self.nodes[place as usize];
        waiting.iter().for_each(|&other| insert(&mut node.waiting, other));
        node.is_join |= waiting.first() == Some(&place);
    }
}
