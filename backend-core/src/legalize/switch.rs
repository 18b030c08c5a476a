//! Switches become a tree of comparisons, balanced by weight, over ranges, jump tables and bit tests.

use super::Legalizer;
use crate::Result;
use crate::ids::Span;
use crate::ir::{Block, Build, Case, Edge, Inst, IntCondition, Op, Type, Value};
use crate::stats::Counter;
use smallvec::SmallVec;

/// Fewer ranges than this are tested sooner than a table is indexed.
const LEAST_TABLE_RANGES: usize = 6;
/// A table may have this many entries for each range, and skip this many values at once.
const TABLE_SPARSENESS: u64 = 10;
const LONGEST_GAP: u64 = 64;
/// Up to this many clusters are tested one after another.
const LONGEST_CHAIN: usize = 3;

/// Consecutive values that take one edge.
#[derive(Clone, Copy)]
struct Range {
    low: i64,
    high: i64,
    edge: u32,
    weight: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Compare,
    Table,
    Bits,
}

/// Neighbouring ranges that are dispatched together.
#[derive(Clone, Copy)]
struct Cluster<'a> {
    ranges: &'a [Range],
    method: Method,
    weight: u64,
}

impl Cluster<'_> {
    fn low(&self) -> i64 {
        self.ranges[0].low
    }

    fn high(&self) -> i64 {
        self.ranges[self.ranges.len() - 1].high
    }
}

#[derive(Clone, Copy)]
struct Subject {
    value: Value,
    /// The default is never taken.
    is_exhaustive: bool,
    is_weighted: bool,
}

/// What a block of the tree has to tell apart.
struct Task<'a> {
    block: Block,
    clusters: &'a [Cluster<'a>],
    bounds: (i64, i64),
    default_weight: u64,
}

impl Legalizer<'_, '_> {
    pub(super) fn lower_switch(&mut self, inst: &Inst) -> Result<()> {
        let (ty, default) = (self.ir.ty(inst.args[0]), self.ir.edges[self.edges][0]);
        let cases: Vec<Case> = self.ir.cases[inst.span()].iter().copied().filter(|case| case.edge != 0).collect();
        if ty.bits() > 64 {
            self.compare_each(inst.args[0], &cases);
            return Ok(());
        }
        let is_weighted = cases.iter().any(|case| case.weight != 0) && self.cx.apply(Counter::WeightedSwitch);
        let wide = Type::int(ty.bits().next_power_of_two().max(32));
        let ranges =
            self.ranges(&cases, |bits| if wide == ty { bits } else { ty.zero_extend(bits) as i64 }, is_weighted);
        let clusters = self.clusters(&ranges);
        let is_exhaustive = self.ir.body(default.to).first().is_some_and(|&first| self.ir[first].op == Op::Unreachable);
        let subject = Subject { value: self.resize(Op::Zext, wide, inst.args[0]), is_exhaustive, is_weighted };
        let least = wide.sign_extend(1 << (wide.bits() - 1));
        let bounds = if wide == ty { (least, !least) } else { (0, ty.zero_extend(-1) as i64) };
        let to_cases = self.ir.cases[inst.span()].iter().filter(|case| case.edge == 0).count() as u64;
        let default_weight = if is_weighted { default.weight.into() } else { 8 * (1 + to_cases.min(1)) };
        let mut tasks = vec![Task { block: Block::NONE, clusters: &clusters, bounds, default_weight }];
        while let Some(task) = tasks.pop() {
            if task.block.is_some() {
                self.ir.begin_block(task.block);
            }
            if task.clusters.len() <= LONGEST_CHAIN {
                self.test_in_turn(subject, &task);
            } else {
                tasks.extend(self.divide(subject, &task));
            }
        }
        Ok(())
    }

    fn compare_each(&mut self, value: Value, cases: &[Case]) {
        for case in cases {
            let (is_it, next) = (self.icmp(IntCondition::Eq, value, case.value), self.ir.new_block());
            let edge = self.case_edge(case.edge, 0);
            self.branch(is_it, edge, Edge::to(next));
            self.ir.begin_block(next);
        }
        let default = self.case_edge(0, 0);
        self.jump(default);
    }

    fn case_edge(&mut self, index: u32, weight: u64) -> Edge {
        Edge { weight: weight.min(u32::MAX.into()) as u32, ..self.lowered_edge(index as usize, &[]) }
    }

    fn new_edge(&mut self, weight: u64) -> Edge {
        Edge { weight: weight.min(u32::MAX.into()) as u32, ..Edge::to(self.ir.new_block()) }
    }

    fn ranges(&self, cases: &[Case], extend: impl Fn(i64) -> i64, is_weighted: bool) -> Vec<Range> {
        let range = |case: &Case| {
            let value = extend(self.ir[case.value].bits());
            Range {
                low: value,
                high: value,
                edge: case.edge,
                weight: if is_weighted { case.weight.max(1).into() } else { 8 },
            }
        };
        let mut ranges: Vec<Range> = cases.iter().map(range).collect();
        ranges.sort_unstable_by_key(|range| range.low);
        ranges.dedup_by(|next, last| {
            let continues = last.edge == next.edge && last.high.checked_add(1) == Some(next.low);
            if continues {
                (last.high, last.weight) = (next.high, last.weight + next.weight);
            }
            continues
        });
        ranges
    }

    fn clusters<'r>(&mut self, mut ranges: &'r [Range]) -> Vec<Cluster<'r>> {
        let (mut clusters, word) = (Vec::new(), u64::from(self.cx.target.pointer_bits));
        let has_tables = self.has_native(Op::BrTable, self.cx.target.pointer(), self.cx.target.pointer());
        while let [first, ..] = ranges {
            let is_dense = |(count, pair): &(u64, &[Range])| {
                pair[1].low.abs_diff(pair[0].high) <= LONGEST_GAP
                    && pair[1].high.abs_diff(first.low) <= (count * TABLE_SPARSENESS).max(LONGEST_GAP)
            };
            let dense = 1 + (2..).zip(ranges.windows(2)).take_while(is_dense).count();
            let mut edges = SmallVec::<u32, 3>::new();
            let fits_masks = |range: &&Range| {
                if !edges.contains(&range.edge) {
                    edges.push(range.edge);
                }
                edges.len() <= 2 && range.high.abs_diff(first.low) < word
            };
            let masked = ranges.iter().take_while(fits_masks).count();
            let has_one_edge = ranges[..masked].iter().all(|range| range.edge == first.edge);
            let (count, method) =
                if dense > masked && dense >= LEAST_TABLE_RANGES && has_tables && self.cx.apply(Counter::JumpTable) {
                    (dense, Method::Table)
                } else if masked >= if has_one_edge { 3 } else { 5 } && self.cx.apply(Counter::BitTest) {
                    (masked, Method::Bits)
                } else {
                    (1, Method::Compare)
                };
            let own = ranges.split_off(..count).expect("they were counted");
            clusters.push(Cluster { ranges: own, method, weight: own.iter().map(|range| range.weight).sum() });
        }
        clusters
    }

    /// Branches on whether the subject is below the cluster that halves the weight.
    fn divide<'c>(&mut self, subject: Subject, task: &Task<'c>) -> [Task<'c>; 2] {
        let weigh = |clusters: &[Cluster]| clusters.iter().map(|cluster| cluster.weight).sum::<u64>();
        let (total, mut before) = (weigh(task.clusters), 0);
        let is_past_half = |cluster: &Cluster| {
            before += cluster.weight;
            2 * before - cluster.weight > total
        };
        let middle =
            task.clusters.iter().position(is_past_half).unwrap_or(usize::MAX).clamp(1, task.clusters.len() - 1);
        let ((lower, upper), default_weight) = (task.clusters.split_at(middle), task.default_weight.div_ceil(2));
        let pivot = upper[0].low();
        let is_below = self.compare(IntCondition::Slt, subject.value, pivot);
        let (below, above) =
            (self.new_edge(weigh(lower) + default_weight), self.new_edge(weigh(upper) + default_weight));
        self.branch(is_below, below, above);
        [
            Task { block: above.to, clusters: upper, bounds: (pivot, task.bounds.1), default_weight },
            Task { block: below.to, clusters: lower, bounds: (task.bounds.0, pivot - 1), default_weight },
        ]
    }

    fn compare(&mut self, condition: IntCondition, value: Value, number: i64) -> Value {
        let number = self.number(self.ir.ty(value), number);
        self.icmp(condition, value, number)
    }

    fn test_in_turn(&mut self, subject: Subject, task: &Task) {
        let mut order: SmallVec<Cluster, LONGEST_CHAIN> = task.clusters.into();
        if subject.is_weighted || order.iter().any(|cluster| cluster.method != Method::Compare) {
            order.sort_by_key(|cluster| std::cmp::Reverse(cluster.weight));
        }
        let mut left = task.default_weight.max(1) + order.iter().map(|cluster| cluster.weight).sum::<u64>();
        if order.is_empty() {
            let default = self.case_edge(0, 0);
            self.jump(default);
        }
        for (position, cluster) in order.iter().enumerate() {
            left -= cluster.weight;
            let is_last = position + 1 == order.len();
            let is_certain = is_last && (subject.is_exhaustive || task.bounds == (cluster.low(), cluster.high()));
            let miss = (!is_certain).then(|| if is_last { self.case_edge(0, left) } else { self.new_edge(left) });
            self.dispatch(subject.value, cluster, miss, task);
            if let Some(miss) = miss.filter(|_| !is_last) {
                self.ir.begin_block(miss.to);
            }
        }
    }

    /// Goes where `cluster` says if the value is within it, and otherwise along `miss`.
    fn dispatch(&mut self, value: Value, cluster: &Cluster, miss: Option<Edge>, task: &Task) {
        let (mut low, high, word) = (cluster.low(), cluster.high(), self.cx.target.pointer());
        if cluster.method == Method::Compare {
            let hit = self.case_edge(cluster.ranges[0].edge, cluster.weight);
            let Some(miss) = miss else { return self.jump(hit) };
            let is_in = match () {
                _ if low == high => self.compare(IntCondition::Eq, value, low),
                _ if low == task.bounds.0 => self.compare(IntCondition::Sle, value, high),
                _ if high == task.bounds.1 => self.compare(IntCondition::Sge, value, low),
                _ => {
                    let offset = self.with_number(Op::Add, value, low.wrapping_neg());
                    self.compare(IntCondition::Ule, offset, high.wrapping_sub(low))
                }
            };
            return self.branch(is_in, hit, miss);
        }
        // Starting at zero saves the subtraction, but then the values before the cluster must all be the default's.
        let is_small = if cluster.method == Method::Bits { high < word.bits().into() } else { low < 8 };
        if low > 0 && is_small && task.clusters[0].low() == low && task.bounds.0 <= 0 {
            low = 0;
        }
        let offset = self.with_number(Op::Add, value, low.wrapping_neg());
        if let Some(miss) = miss {
            let (is_in, inside) = (self.compare(IntCondition::Ule, offset, high - low), self.new_edge(cluster.weight));
            self.branch(is_in, inside, miss);
            self.ir.begin_block(inside.to);
        }
        let (index, default_weight) = (self.resize(Op::Zext, word, offset), task.default_weight.div_ceil(2));
        match cluster.method {
            Method::Table => self.jump_table(index, cluster, low, default_weight),
            _ => self.bit_test(index, cluster, low, default_weight),
        }
    }

    fn jump_table(&mut self, index: Value, cluster: &Cluster, low: i64, default_weight: u64) {
        let mut used: Vec<(u32, u64)> = cluster.ranges.iter().map(|range| (range.edge, range.weight)).collect();
        let covered: i64 = cluster.ranges.iter().map(|range| range.high - range.low + 1).sum();
        used.extend((covered <= cluster.high() - low).then_some((0, default_weight)));
        used.sort_unstable();
        used.dedup_by(|next, last| {
            last.1 += if last.0 == next.0 { next.1 } else { 0 };
            last.0 == next.0
        });
        let start = self.ir.numbers.len();
        for range in cluster.ranges {
            self.ir.numbers.resize(start + (range.low - low) as usize, 0);
            let position = used.partition_point(|&(edge, _)| edge < range.edge);
            self.ir.numbers.resize(start + (range.high - low) as usize + 1, position as u32);
        }
        let table = Span::new(start, self.ir.numbers.len());
        let edges: Vec<Edge> = used.iter().map(|&(edge, weight)| self.case_edge(edge, weight)).collect();
        self.end_block(Inst::new(Op::BrTable, Type::VOID, [index]).with_span(table), edges);
    }

    fn bit_test(&mut self, index: Value, cluster: &Cluster, low: i64, default_weight: u64) {
        let mut masks = SmallVec::<(u32, i64, u64), 2>::new();
        for range in cluster.ranges {
            let mask = (range.low..=range.high).fold(0, |mask, value| mask | 1 << (value - low));
            match masks.iter_mut().find(|(edge, ..)| *edge == range.edge) {
                Some((_, known, weight)) => (*known, *weight) = (*known | mask, *weight + range.weight),
                None => masks.push((range.edge, mask, range.weight)),
            }
        }
        masks.sort_by_key(|&(.., weight)| std::cmp::Reverse(weight));
        let mut left = cluster.weight + default_weight.max(1);
        for (position, &(edge, mask, weight)) in masks.iter().enumerate() {
            left -= weight;
            let mask = self.number(self.ir.ty(index), mask);
            let shifted = self.lshr(mask, index);
            let (is_set, hit) = (self.trunc(Type::I1, shifted), self.case_edge(edge, weight));
            let is_last = position + 1 == masks.len();
            let miss = if is_last { self.case_edge(0, left) } else { self.new_edge(left) };
            self.branch(is_set, hit, miss);
            if !is_last {
                self.ir.begin_block(miss.to);
            }
        }
    }
}
