//! The prologue and the epilogue, with a row of the unwind table wherever the one before would no longer be true.

use super::geometry::{Geometry, Save};
use super::{UNPROBED, add_any_offset, length, offset_operands, require};
use crate::machine::{FrameFlags, Function, Operand};
use crate::target::{Opcode, Reg, Target};
use crate::{Error, Result};

/// Where to split a move of the stack pointer that two instructions may manage.
const LOW_BITS: i64 = 0xfff;
/// The probes are written out one by one, so a probed frame may be only this large.
const MOST_PROBED: i64 = 1 << 30;

pub struct Builder<'a> {
    target: &'a Target,
    function: &'a mut Function,
    geometry: &'a Geometry,
    /// Of the stack pointer.
    depth: i64,
    /// How many of the saves hold the caller's values.
    saved: usize,
    /// The canonical frame address is found from the frame pointer.
    is_anchored: bool,
}

impl<'a> Builder<'a> {
    pub fn prologue(target: &'a Target, function: &'a mut Function, geometry: &'a Geometry) -> Result<()> {
        if let Some(simt) = target.simt {
            return geometry.move_upward(target, simt, function, true);
        }
        let shape = &target.frame;
        let depth = shape.call_pushes.into();
        let mut builder = Builder { target, function, geometry, depth, saved: 0, is_anchored: false };
        let mut is_described = true;
        for (index, save) in geometry.saves.iter().enumerate() {
            let (before, during) = builder.depths(index);
            is_described = builder.pushes(index);
            if is_described {
                let (push, _) = save.moving(target).expect("it can be pushed");
                push(builder.function, &save.operands(shape.stack_pointer, during - before));
                builder.depth = during;
            } else {
                builder.move_to(during)?;
                builder.transfer(save, true)?;
            }
            builder.saved += 1;
            if is_described {
                builder.describe();
            }
        }
        if let Some(depth) = geometry.frame_pointer {
            builder.add(shape.frame_pointer, shape.stack_pointer, builder.depth - depth)?;
            (builder.is_anchored, is_described) = (true, false);
        }
        if !is_described {
            builder.describe();
        }
        builder.probe()?;
        if let Some(alignment) = geometry.realignment {
            builder.add(shape.scratch, shape.stack_pointer, builder.depth - geometry.depth)?;
            let operands = offset_operands(shape.stack_pointer, shape.scratch, alignment.into());
            require((target.sequences.align_down)(builder.function, &operands), "align the stack pointer")?;
        } else {
            builder.move_to(geometry.depth)?;
        }
        if builder.function.frame.flags.contains(FrameFlags::BASE_POINTER) {
            builder.add(shape.base_pointer, shape.stack_pointer, 0)?;
        }
        Ok(())
    }

    pub fn epilogue(target: &'a Target, function: &'a mut Function, geometry: &'a Geometry) -> Result<()> {
        if let Some(simt) = target.simt {
            return geometry.move_upward(target, simt, function, false);
        }
        let shape = &target.frame;
        let is_adrift = function.frame.flags.contains(FrameFlags::DYNAMIC) || geometry.realignment.is_some();
        let (depth, saved, is_anchored) = (geometry.depth, geometry.saves.len(), geometry.frame_pointer.is_some());
        let mut builder = Builder { target, function, geometry, depth, saved, is_anchored };
        if let Some(anchor) = geometry.frame_pointer.filter(|_| is_adrift) {
            builder.depth = geometry.saving_depth;
            builder.add(shape.stack_pointer, shape.frame_pointer, anchor - builder.depth)?;
        }
        for (index, save) in geometry.saves.iter().enumerate().rev() {
            let (before, during) = builder.depths(index);
            builder.move_to(during)?;
            let pops = builder.pushes(index);
            if pops {
                let (_, pop) = save.moving(target).expect("it can be popped");
                pop(builder.function, &save.operands(shape.stack_pointer, during - before));
                builder.depth = before;
            } else {
                builder.transfer(save, false)?;
            }
            builder.saved = index;
            let loses_anchor = builder.is_anchored && save.low == shape.frame_pointer;
            builder.is_anchored &= !loses_anchor;
            if pops || loses_anchor {
                builder.describe();
            }
        }
        builder.move_to(shape.call_pushes.into())
    }

    /// Moves down to the frame's depth, touching each page on the way.
    fn probe(&mut self) -> Result<()> {
        let Some(step) = self.geometry.probe_step else { return Ok(()) };
        let (shape, slack) = (&self.target.frame, self.geometry.realignment.map_or(0, i64::from));
        if self.geometry.depth > MOST_PROBED {
            return Err(Error::unsupported(format_args!("stack probes in a frame of more than {MOST_PROBED} bytes")));
        }
        while self.geometry.depth - self.depth + slack > UNPROBED && self.depth < self.geometry.depth {
            self.move_to(self.geometry.depth.min(self.depth + step))?;
            let store = self.target.class(self.target.pointer_class).store;
            require(store(self.function, &offset_operands(shape.scratch, shape.stack_pointer, 0)), "probe the stack")?;
        }
        Ok(())
    }

    /// The depth of the stack pointer before the save at `index`, and once that is stored.
    fn depths(&self, index: usize) -> (i64, i64) {
        let (call_pushes, geometry) = (self.target.frame.call_pushes.into(), self.geometry);
        let during = |index: usize| if call_pushes > 0 { geometry.saves[index].depth } else { geometry.saving_depth };
        (index.checked_sub(1).map_or(call_pushes, during), during(index))
    }

    fn pushes(&mut self, index: usize) -> bool {
        let (save, (before, during)) = (&self.geometry.saves[index], self.depths(index));
        before < during && save.depth == during && save.can_push(self.target, self.function, during - before)
    }

    fn transfer(&mut self, save: &Save, stores: bool) -> Result<()> {
        let (class, base) = (self.target.class(save.class), self.target.frame.stack_pointer);
        let (single, pair) = if stores { (class.store, class.store_pair) } else { (class.load, class.load_pair) };
        let offset = self.depth - save.depth;
        if save.high.is_some() && pair.is_some_and(|pair| pair(self.function, &save.operands(base, offset))) {
            return Ok(());
        }
        for (reg, offset) in save.registers().zip([offset, offset + i64::from(class.bytes)]) {
            require(single(self.function, &offset_operands(reg, base, offset)), "reach a saved register")?;
        }
        Ok(())
    }

    fn add(&mut self, to: Reg, base: Reg, offset: i64) -> Result<()> {
        add_any_offset(self.target, self.function, to, base, offset, self.target.frame.scratch)
    }

    /// Moves the stack pointer, in steps of one instruction that the unwind table can follow.
    fn move_to(&mut self, depth: i64) -> Result<()> {
        let (sequences, shape) = (&self.target.sequences, &self.target.frame);
        let operands = |offset| offset_operands(shape.stack_pointer, shape.stack_pointer, offset);
        let offset = self.depth - depth;
        let low = offset.signum() * (offset.abs() & LOW_BITS);
        let mut is_short = |step| step == 0 || length(self.function, sequences.add_offset, &operands(step)) == Some(1);
        let steps =
            [[offset, 0], [offset - low, low]].into_iter().find(|steps| steps.iter().all(|&step| is_short(step)));
        for step in steps.unwrap_or([offset, 0]).into_iter().filter(|&step| step != 0) {
            let is_done = if steps.is_some() {
                (sequences.add_offset)(self.function, &operands(step))
            } else {
                let registers = [shape.stack_pointer, shape.stack_pointer, shape.scratch].map(Operand::physical);
                (sequences.constant)(self.function, &[registers[2], Operand::number(step)])
                    && (sequences.add_registers)(self.function, &registers)
            };
            require(is_done, "move the stack pointer")?;
            self.depth -= step;
            if !self.is_anchored {
                self.describe();
            }
        }
        Ok(())
    }

    fn describe(&mut self) {
        let (target, shape) = (self.target, &self.target.frame);
        let dwarf = |reg| Operand::number(target.unit(reg).dwarf.into());
        let (base, offset) = match self.geometry.frame_pointer {
            Some(depth) if self.is_anchored => (shape.frame_pointer, depth),
            _ => (shape.stack_pointer, self.depth),
        };
        self.function.emit(Opcode::UNWIND, &[dwarf(base), Operand::number(offset)]);
        for save in &self.geometry.saves[..self.saved] {
            for (reg, above) in save.registers().zip([0, target.class(save.class).bytes.into()]) {
                self.function.extend_last(dwarf(reg));
                self.function.extend_last(Operand::number(above - save.depth));
            }
        }
    }
}
