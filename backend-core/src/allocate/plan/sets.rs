//! Affinity sets: values that moves relate and whose lives never overlap. A join renames nothing.

use super::survey::{Segment, Survey};
use crate::Context;
use crate::allocate::group;
use crate::allocate::values::Values;
use crate::ids::{IdVec, Span};
use crate::machine::VReg;
use crate::stats::Counter;

/// With more related values than this live at once, none of them is joined.
const MOST_OVERLAPPING: usize = 48;
/// The conflicts that may be looked at, for each segment and affinity.
const STEPS_PER_ITEM: usize = 64;

const END: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Node {
    parent: VReg,
    /// For a root: its list of `conflicts`.
    first: u32,
    last: u32,
    count: u32,
    is_related: bool,
    is_hopeless: bool,
}

#[derive(Default)]
pub struct Sets {
    nodes: IdVec<VReg, Node>,
    /// A value that must stay apart, and the next in the list.
    conflicts: Vec<(VReg, u32)>,
    related: Vec<(VReg, Segment)>,
    webs: IdVec<VReg, Span>,
    by_web: Vec<Segment>,
    active: Vec<Segment>,
}

impl Sets {
    /// Joins the hottest affinities first, and gives each value its `set`.
    pub fn join_parameters(&mut self, cx: &mut Context, survey: &mut Survey, values: &mut Values) {
        if !survey.affinities.iter().any(|affinity| affinity.may_join) {
            return;
        }
        let alone = |parent| Node { parent, first: END, last: END, count: 0, is_related: false, is_hopeless: false };
        self.nodes.clear();
        self.nodes.extend(values.of.ids().map(alone));
        self.find_conflicts(survey);
        self.nodes.iter_mut().zip(values.of.ids()).for_each(|(node, own)| node.parent = own);
        survey.affinities.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        let mut steps = STEPS_PER_ITEM * (survey.segments.len() + survey.affinities.len());
        for affinity in survey.affinities.iter().filter(|affinity| affinity.may_join) {
            let (mut few, mut many) = (self.root(affinity.vreg), self.root(affinity.other));
            if self.nodes[few].count > self.nodes[many].count {
                (few, many) = (many, few);
            }
            let Node { first, last, count, is_hopeless, .. } = self.nodes[few];
            if few == many || is_hopeless || count as usize > steps {
                continue;
            }
            steps -= count as usize;
            if !self.meets(first, many) && cx.apply(Counter::JoinParameter) {
                self.nodes[few].parent = many;
                if count != 0 {
                    let root = &mut self.nodes[many];
                    self.conflicts[last as usize].1 = std::mem::replace(&mut root.first, first);
                    root.count += count;
                }
            }
        }
        for vreg in values.of.ids() {
            values.of[vreg].set = self.root(vreg);
        }
    }

    /// Only values in one web of affinities could be joined, so only those are compared.
    fn find_conflicts(&mut self, survey: &Survey) {
        for affinity in survey.affinities.iter().filter(|affinity| affinity.may_join) {
            let (one, other) = (self.root(affinity.vreg), self.root(affinity.other));
            self.nodes[one].parent = other;
            self.nodes[affinity.vreg].is_related = true;
            self.nodes[affinity.other].is_related = true;
        }
        self.related.clear();
        for &segment in &survey.segments {
            if self.nodes[segment.vreg].is_related {
                let web = self.root(segment.vreg);
                self.related.push((web, segment));
            }
        }
        group(self.related.iter().copied(), self.nodes.len(), &mut self.webs, &mut self.by_web);
        self.conflicts.clear();
        for web in self.webs.ids() {
            self.active.clear();
            for index in self.webs[web].range() {
                let segment = self.by_web[index];
                self.active.retain(|other| other.end > segment.start);
                if self.active.len() > MOST_OVERLAPPING {
                    self.by_web[self.webs[web]].iter().for_each(|one| self.nodes[one.vreg].is_hopeless = true);
                    break;
                }
                for other in 0..self.active.len() {
                    self.add_conflict(segment.vreg, self.active[other].vreg);
                    self.add_conflict(self.active[other].vreg, segment.vreg);
                }
                self.active.push(segment);
            }
        }
    }

    fn add_conflict(&mut self, vreg: VReg, other: VReg) {
        let node = &mut self.nodes[vreg];
        if self.conflicts.get(node.first as usize).is_some_and(|latest| latest.0 == other) {
            return;
        }
        let new = self.conflicts.len() as u32;
        self.conflicts.push((other, std::mem::replace(&mut node.first, new)));
        node.last = if node.count == 0 { new } else { node.last };
        node.count += 1;
    }

    fn meets(&mut self, mut conflict: u32, set: VReg) -> bool {
        while let Some(&(other, next)) = self.conflicts.get(conflict as usize) {
            if self.root(other) == set {
                return true;
            }
            conflict = next;
        }
        false
    }

    fn root(&mut self, mut vreg: VReg) -> VReg {
        while self.nodes[vreg].parent != vreg {
            let above = self.nodes[self.nodes[vreg].parent].parent;
            self.nodes[vreg].parent = above;
            vreg = above;
        }
        vreg
    }
}
