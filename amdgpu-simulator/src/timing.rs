//! Stops a wave that touches a result before its wait, or that meets a hazard.

use crate::decode::{Argument, FIRST_ACCUMULATOR, FIRST_VECTOR, Instruction};
use crate::tables::{Hazard, Processor, WaitCounter};
use anyhow::{Result, bail, ensure};
use std::ops::Range;

/// The registers that an operation will write.
struct UnderWay {
    units: Range<u16>,
    is_in_order: bool,
    name: &'static str,
}

struct Risk {
    hazard: &'static Hazard,
    units: Range<u16>,
    /// How many more instructions of each kind in its `apart` end it.
    left: Vec<u8>,
}

pub struct Timing {
    processor: &'static Processor,
    /// For each counter, from the oldest.
    queues: Vec<Vec<UnderWay>>,
    risks: Vec<Risk>,
}

fn overlap(a: &Range<u16>, b: &Range<u16>) -> bool {
    a.start < b.end && b.start < a.end
}

fn order_of(counter: &WaitCounter, instruction: &Instruction) -> Option<bool> {
    instruction.is(counter.in_order | counter.out_of_order).then(|| !instruction.is(counter.out_of_order))
}

impl Timing {
    pub fn new(processor: &'static Processor) -> Timing {
        Timing { processor, queues: processor.counters.iter().map(|_| Vec::new()).collect(), risks: Vec::new() }
    }

    pub fn issue(&mut self, instruction: &Instruction) -> Result<()> {
        let halves = || [Some(instruction), instruction.partner.as_deref()].into_iter().flatten();
        for half in halves() {
            self.check_waits(half)?;
            self.check_hazards(half)?;
        }
        self.pass(instruction.meaning.traits, 1);
        halves().for_each(|half| self.begin(half));
        Ok(())
    }

    fn check_waits(&self, instruction: &Instruction) -> Result<()> {
        for (counter, queue) in self.processor.counters.iter().zip(&self.queues) {
            for earlier in queue {
                let follows = earlier.is_in_order && order_of(counter, instruction) == Some(true);
                let touches = |own: &Argument| overlap(&own.units(), &earlier.units) && !(follows && own.is_def());
                ensure!(
                    !instruction.arguments.iter().any(touches),
                    "a result is touched before its wait: that of {}",
                    earlier.name
                );
            }
        }
        Ok(())
    }

    fn check_hazards(&self, instruction: &Instruction) -> Result<()> {
        for Risk { hazard, units, .. } in &self.risks {
            let touches = |(position, own): (usize, &Argument)| {
                (own.is_def() == (hazard.read_width != 0) || hazard.overwrites)
                    && hazard.operands >> position & 1 != 0
                    && overlap(&own.units(), units)
            };
            if instruction.is(hazard.then)
                && !instruction.is(hazard.unless)
                && instruction.arguments.iter().enumerate().any(touches)
            {
                bail!("it meets the hazard `{}`", hazard.name);
            }
        }
        Ok(())
    }

    fn begin(&mut self, instruction: &Instruction) {
        let result = instruction.arguments.first().filter(|first| first.is_def());
        for (counter, queue) in self.processor.counters.iter().zip(&mut self.queues) {
            if let Some(is_in_order) =
                order_of(counter, instruction).filter(|_| result.is_some() || counter.counts_stores)
            {
                queue.push(UnderWay {
                    units: result.map_or(0..0, Argument::units),
                    is_in_order,
                    name: instruction.name,
                });
                retire(queue, counter.most.into());
            }
        }
        for hazard in self.processor.hazards.iter().filter(|hazard| instruction.is(hazard.first)) {
            for (argument, units) in instruction.arguments.iter().map(|own| (own, own.units())) {
                let bank = u8::from(units.start >= FIRST_VECTOR) + u8::from(units.start >= FIRST_ACCUMULATOR);
                if argument.is_def() == (hazard.read_width == 0)
                    && bank == hazard.bank
                    && units.len() >= hazard.read_width.into()
                {
                    self.risks.push(Risk {
                        hazard,
                        units,
                        left: hazard.apart.iter().map(|(_, count)| *count).collect(),
                    });
                }
            }
        }
    }

    /// Lets `count` instructions with these traits go by.
    pub fn pass(&mut self, traits: u32, count: u8) {
        self.risks.retain_mut(|risk| {
            risk.hazard.apart.iter().zip(&mut risk.left).all(|(&(kind, _), left)| {
                *left = left.saturating_sub(if kind == 0 || kind & traits != 0 { count } else { 0 });
                *left > 0
            })
        });
    }

    /// A field of `number` that is zero waits for a unit.
    pub fn settle(&mut self, number: i64) {
        self.risks.retain(|risk| risk.hazard.settled_by.is_none_or(|wanted| number & !wanted != 0));
    }

    pub fn end_hazards(&mut self) {
        self.risks.clear();
    }

    pub fn wait(&mut self, counts: impl Iterator<Item = i64>) {
        self.queues.iter_mut().zip(counts).for_each(|(queue, count)| retire(queue, count as usize));
    }
}

/// Drops the operations that are sure to have ended once no more than `count` are under way.
fn retire(queue: &mut Vec<UnderWay>, count: usize) {
    let mut later = queue.iter().filter(|own| own.is_in_order).count();
    queue.retain(|own| {
        later -= usize::from(own.is_in_order);
        count > if own.is_in_order { later } else { 0 }
    });
}
