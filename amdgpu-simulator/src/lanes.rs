//! Instructions that move values between lanes, and products of matrices that are spread over them.

use crate::compute::Evaluation;
use crate::decode::{Argument, Instruction};
use crate::float;
use crate::tables::{Act, Inputs};
use crate::wave::{Datum, Wave, lanes_of};
use anyhow::{Result, ensure};

/// How an instruction takes its first source from another lane.
#[derive(Clone, Copy)]
pub struct Shuffle {
    pub control: i64,
    /// A bit for each row of 16 lanes that is written, and for each four lanes of a row.
    pub rows: u64,
    pub banks: u64,
    /// A lane with no source reads 0, rather than being left as it was.
    pub reads_zero: bool,
    pub reads_inactive: bool,
}

impl Shuffle {
    /// What each lane reads, if it is to be written.
    pub fn sources(&self, wave: &mut Wave, source: &Argument) -> Result<Vec<Option<Datum>>> {
        let readable = if self.reads_inactive { u64::MAX } else { wave.exec()? };
        let lanes = wave.lanes;
        let read = |lane: usize| {
            let other = usize::try_from(Inputs::default().shuffled_lane(self.control, lane as i64)).ok();
            let value = other.filter(|other| readable >> other & 1 != 0).map(|other| wave.read(source, other));
            let is_written = self.rows >> (lane / 16) & self.banks >> (lane / 4 % 4) & 1 != 0;
            value.or(self.reads_zero.then(Datum::default)).filter(|_| is_written)
        };
        Ok((0..lanes).map(read).collect())
    }
}

/// `computes` gives the other lane. An inactive one gives 0, unless the instruction says otherwise.
pub fn permute(instruction: &Instruction, wave: &mut Wave) -> Result<()> {
    let (result, data, exec) = (&instruction.arguments[0], &instruction.arguments[1], wave.exec()?);
    let (mut values, mut evaluation) = ([Datum::default(); 64], Evaluation::new(instruction, wave));
    let readable = if instruction.number("reads_inactive") != 0 { u64::MAX } else { exec };
    let kept = instruction.named("kept").filter(|_| instruction.number("reads_zero") == 0);
    for lane in lanes_of(exec) {
        let other = evaluation.run(wave, lane, None)[0].map(|bits| bits % wave.lanes as u64).sure("a lane")? as usize;
        match instruction.meaning.act {
            Act::ScatterLanes => values[other] = wave.read(data, lane),
            _ if readable >> other & 1 != 0 => values[lane] = wave.read(data, other),
            _ => values[lane] = kept.map(|kept| wave.read(kept, lane)).unwrap_or_default(),
        }
    }
    lanes_of(exec).for_each(|lane| wave.write(result, lane, values[lane]));
    Ok(())
}

/// `d = a b + c`, for square results of `size` rows. A lane holds a row of `a` and a column of `b`, or one of `stride`
/// parts of each; `computes` gives the row of each `element` of its result.
pub fn multiply(instruction: &Instruction, wave: &mut Wave) -> Result<()> {
    let [d, a, b, c] = instruction.arguments.first_chunk().expect("it has four operands");
    let [size, parts] =
        [instruction.meaning.settings.size, instruction.meaning.settings.stride].map(|own| own as usize);
    ensure!(wave.exec()?.count_ones() as usize == wave.lanes, "a product of matrices needs all lanes");
    let mut results = Vec::new();
    for (lane, code) in (0..wave.lanes).flat_map(|lane| d.units().map(move |code| (lane, code))) {
        let index = u32::from(code - d.units().start);
        let inputs = Inputs { lane: lane as i64, element: index.into(), float_bits: 32, ..Inputs::default() };
        let (row, mut sum) = ((instruction.meaning.computes)(&inputs) as usize, element(wave, c, lane, index));
        for (part, step) in
            (0..parts).flat_map(|part| (0..a.info.bits / a.info.lane_bits).map(move |step| (part, step)))
        {
            let start = (lane / size * size * usize::from(parts == 1)) + part * size;
            let (left, right) = (element(wave, a, start + row, step), element(wave, b, start + lane % size, step));
            let [x, y] = [left, right].map(|own| float::widen(own.value, a.info.lane_bits));
            let value = float::narrow(inputs.fma(x, y, float::widen(sum.value, 32)), 32);
            sum = Datum { value, unknown: sum.unknown | left.unknown | right.unknown };
        }
        results.push((lane, code, sum.word(0)));
    }
    results.into_iter().for_each(|(lane, code, word)| *wave.register(code, lane) = word);
    Ok(())
}

fn element(wave: &mut Wave, argument: &Argument, lane: usize, index: u32) -> Datum {
    let (width, first) = (argument.info.lane_bits, index * argument.info.lane_bits);
    let word = match argument.units().nth(first as usize / 32) {
        Some(code) => Datum::of(*wave.register(code, lane), Default::default()),
        None => wave.read(argument, lane),
    };
    word.map(|bits| bits >> (first % 32) & crate::wave::ones(width))
}
