//! Which units are claimed at each position, with ranges claimed and asked about in logarithmic time.

use crate::allocate::units::Units;
use crate::allocate::values::Position;

const FAN_OUT: usize = 16;

/// A node covers `FAN_OUT` nodes of the level below.
#[derive(Default)]
struct Level<const W: usize> {
    /// Claimed throughout the node, by a range that covers it.
    throughout: Vec<Units<W>>,
    /// Claimed anywhere in it, by a range that does not cover its parent.
    somewhere: Vec<Units<W>>,
}

#[derive(Default)]
pub struct Occupancy<const W: usize> {
    positions: Vec<Units<W>>,
    levels: Vec<Level<W>>,
    height: usize,
}

/// Cuts a range of nodes into two ragged ends, and the whole parents between them.
#[inline]
fn cut(start: usize, end: usize) -> ([std::ops::Range<usize>; 2], (usize, usize)) {
    let (first, last) = (start.div_ceil(FAN_OUT), end / FAN_OUT);
    if first < last {
        ([start..first * FAN_OUT, last * FAN_OUT..end], (first, last))
    } else {
        ([start..end, 0..0], (0, 0))
    }
}

impl<const W: usize> Occupancy<W> {
    pub fn reset(&mut self, positions: Position) {
        let mut nodes = positions as usize + 1;
        self.positions.clear();
        self.positions.resize(nodes, Units::EMPTY);
        self.height = 0;
        while nodes >= FAN_OUT {
            nodes = nodes.div_ceil(FAN_OUT);
            if self.levels.len() == self.height {
                self.levels.push(Level::default());
            }
            let Level { throughout, somewhere } = &mut self.levels[self.height];
            for list in [throughout, somewhere] {
                list.clear();
                list.resize(nodes, Units::EMPTY);
            }
            self.height += 1;
        }
    }

    #[inline]
    pub fn claim(&mut self, start: Position, end: Position, units: Units<W>) {
        let (mut first, mut last) = (start as usize, end as usize - 1);
        let ([low, high], mut whole) = cut(first, last + 1);
        self.positions[low].iter_mut().for_each(|node| *node |= units);
        self.positions[high].iter_mut().for_each(|node| *node |= units);
        for level in &mut self.levels[..self.height] {
            (first, last) = (first / FAN_OUT, last / FAN_OUT);
            level.somewhere[first] |= units;
            level.somewhere[last] |= units;
            if whole.0 < whole.1 {
                let ends;
                (ends, whole) = cut(whole.0, whole.1);
                for node in ends.into_iter().flatten() {
                    level.throughout[node] |= units;
                    level.somewhere[node] |= units;
                }
            }
        }
    }

    #[inline]
    pub fn claimed(&self, start: Position, end: Position) -> Units<W> {
        let any = |nodes: &[Units<W>]| nodes.iter().fold(Units::EMPTY, |all, &node| all | node);
        let (mut first, mut last) = (start as usize, end as usize - 1);
        let ([low, high], mut whole) = cut(first, last + 1);
        let mut units = any(&self.positions[low]) | any(&self.positions[high]);
        for level in &self.levels[..self.height] {
            (first, last) = (first / FAN_OUT, last / FAN_OUT);
            units |= level.throughout[first] | level.throughout[last.min(first + 1)] | level.throughout[last];
            if whole.0 < whole.1 {
                let ([low, high], above) = cut(whole.0, whole.1);
                units |= any(&level.somewhere[low]) | any(&level.somewhere[high]);
                whole = above;
            }
        }
        units
    }
}
