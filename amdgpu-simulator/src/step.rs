//! What each of the description's `acts` does to a wave.

use crate::access::Memories;
use crate::compute::{self, Evaluation};
use crate::decode::{EXEC, Instruction, UPPER_HALF, VCC};
use crate::lanes;
use crate::memory::Word;
use crate::tables::{Act, Inputs, Processor, traits};
use crate::wave::{Datum, State, Wave, lanes_of, ones};
use anyhow::{Result, bail, ensure};

/// The number of the hardware register that holds the float mode.
const MODE: i64 = 1;

pub fn step(processor: &Processor, instruction: &Instruction, wave: &mut Wave, memories: &mut Memories) -> Result<()> {
    wave.timing.issue(instruction)?;
    wave.pc += u64::from(instruction.bytes);
    let (arguments, number) = (&instruction.arguments[..], || instruction.number("n"));
    match instruction.meaning.act {
        Act::Compute if instruction.is(traits::VALU) => compute::vector(instruction, wave)?,
        Act::Compute => compute::scalar(instruction, wave),
        Act::Load | Act::Store | Act::Update => memories.access(instruction, wave)?,
        Act::SaveExec => {
            let (old, [new, _]) = (wave.mask(EXEC), Evaluation::new(instruction, wave).run(wave, 0, None));
            wave.write(&arguments[0], 0, old);
            wave.set_mask(EXEC, new);
            wave.scc = Datum::known(u64::from(wave.exec()? != 0));
        }
        Act::Branch => branch(instruction, wave)?,
        Act::Link => {
            let target = instruction.named("a").map(|target| wave.read(target, 0).sure("a branch")).transpose()?;
            instruction.named("d").inspect(|link| wave.write(link, 0, Datum::known(wave.pc)));
            if let Some(target) = target {
                wave.pc = target;
                wave.timing.end_hazards();
            }
        }
        Act::End => wave.state = State::Ended,
        Act::Barrier => wave.state = State::AtBarrier,
        Act::Trap => bail!("it traps"),
        Act::Nothing | Act::WaitForStores => {}
        Act::Idle => wave.timing.pass(0, (number() & 15) as u8),
        Act::Wait => wave.timing.wait(arguments.iter().map(|count| instruction.number(count.info.name))),
        Act::WaitForUnits => wave.timing.settle(number()),
        Act::SetDenormals => wave.mode = wave.mode & !0xf0 | (number() as u32 & 15) << 4,
        Act::SetMode | Act::GetMode => mode(instruction, wave)?,
        Act::ReadIndexed | Act::WriteIndexed => indexed(processor, instruction, wave)?,
        Act::ReadLane => {
            let first_active = wave.exec()?.trailing_zeros().into();
            let lane = arguments.get(2).map_or(Ok(first_active), |lane| wave.read(lane, 0).sure("a lane"))?;
            let value = wave.read(&arguments[1], lane as usize % wave.lanes);
            wave.write(&arguments[0], 0, value);
        }
        Act::WriteLane => {
            let (value, lane) = (wave.read(&arguments[1], 0), wave.read(&arguments[2], 0).sure("a lane")?);
            wave.write(&arguments[0], lane as usize % wave.lanes, value);
        }
        Act::Swap => {
            for lane in lanes_of(wave.exec()?) {
                let [first, second] = [0, 1].map(|index| wave.read(&arguments[index], lane));
                wave.write(&arguments[0], lane, second);
                wave.write(&arguments[1], lane, first);
            }
        }
        Act::Pair => {
            for lane in lanes_of(wave.exec()?) {
                let [low, high] = [&arguments[1], &arguments[2]]
                    .map(|source| wave.read(source, lane).word((source.modifiers & UPPER_HALF != 0).into()));
                wave.write(&arguments[0], lane, Datum::of(low, high));
            }
        }
        Act::GatherLanes | Act::ScatterLanes => lanes::permute(instruction, wave)?,
        Act::Multiply => lanes::multiply(instruction, wave)?,
    }
    Ok(())
}

fn branch(instruction: &Instruction, wave: &mut Wave) -> Result<()> {
    let is_taken = |pick: fn(Datum) -> u64| {
        let [scc, exec, vcc] = [wave.scc, wave.mask(EXEC), wave.mask(VCC)].map(|datum| pick(datum) as i64);
        (instruction.meaning.computes)(&Inputs { scc, exec, vcc, ..Inputs::default() }) != 0
    };
    let taken = is_taken(|datum| datum.value & !datum.unknown);
    ensure!(taken == is_taken(|datum| datum.value | datum.unknown), "a never-written value decides a branch");
    if taken {
        wave.pc = wave.pc.wrapping_add_signed(4 * instruction.number("n"));
    }
    Ok(())
}

fn mode(instruction: &Instruction, wave: &mut Wave) -> Result<()> {
    let selector = instruction.number("n");
    ensure!(selector & 63 == MODE, "only the mode is simulated, of the hardware's registers");
    let (first, field) = (selector >> 6 & 31, ones((selector >> 11) as u32 + 1));
    match instruction.named("a") {
        Some(source) => {
            let value = wave.read(source, 0).map(|bits| bits & field).sure("the mode")?;
            wave.mode = wave.mode & !(field << first) as u32 | (value << first) as u32;
        }
        None => wave.write(&instruction.arguments[0], 0, Datum::known(u64::from(wave.mode) >> first & field)),
    }
    ensure!(wave.mode & 15 == 0, "only rounding to nearest is simulated");
    Ok(())
}

fn indexed(processor: &Processor, instruction: &Instruction, wave: &mut Wave) -> Result<()> {
    let index = Datum::of(*wave.register(processor.register("m0"), 0), Word::default()).sure("a register's index")?;
    let mut pair = [instruction.arguments[0], instruction.arguments[1]];
    let moved = &mut pair[usize::from(instruction.meaning.act == Act::ReadIndexed)];
    *moved = wave.indexed(moved, index)?;
    for lane in lanes_of(if instruction.is(traits::VALU) { wave.exec()? } else { 1 }) {
        let value = wave.read(&pair[1], lane);
        wave.write(&pair[0], lane, value);
    }
    Ok(())
}
