//! Runs a function as SSA form and as bytes. Either gives what it passed to each call, and then its result.

use crate::machine::{GIVEN_UP, LINK, OPS, Op, SAVED, STACK, WIDTH};
use backend_core::machine::{Block, Function, Kind, Operand, SlotKind};
use backend_core::target::{GENERIC_OPCODES, Opcode, Target};
use gimli::{BaseAddresses, CfaRule, CieOrFde, EhFrame, Register, RegisterRule, UnwindContext, UnwindSection};
use object::{Object, ObjectSection};
use std::collections::HashMap;

const FRAME_ADDRESS: i64 = 1 << 30;
/// Where the pointer that the function is given points.
const GLOBAL: i64 = 1 << 31;
const MOST_BLOCKS: usize = 100;

fn mix(a: i64, b: i64) -> i64 {
    (a.rotate_left(7) ^ b ^ 0x55).wrapping_mul(0x2545_f491_4f6c_dd1d).rotate_left(31)
}

fn memory() -> HashMap<i64, i64> {
    HashMap::from([(GLOBAL, 3), (FRAME_ADDRESS + 8, 4)])
}

/// None if it runs too long.
pub fn reference(function: &Function, argument: i64) -> Option<Vec<i64>> {
    let (mut values, mut memory, mut seen) = (vec![0; function.vregs.len()], memory(), Vec::new());
    let (mut block, mut stack) = (Block::ENTRY, FRAME_ADDRESS);
    for _ in 0..MOST_BLOCKS {
        let mut edge = 0;
        for &inst in function.body(block) {
            let operands = function.operands_of(inst);
            let value = |operand: &Operand| match operand.kind {
                Kind::Slot if function.frame.slots[operand.slot()].kind == SlotKind::Fixed(8) => FRAME_ADDRESS + 8,
                Kind::Slot => i64::from(operand.id + 1) << 32,
                Kind::Use => values[operand.id as usize],
                _ => operand.value,
            };
            let [a, b, c] = [0, 1, 2].map(|index| operands.get(index).map_or(0, value));
            let mut define = |index: usize, value| values[operands[index].id as usize] = value;
            match (inst.opcode, inst.opcode.index().checked_sub(GENERIC_OPCODES.len()).map(|own| OPS[own])) {
                (Opcode::RECEIVE, _) => _ = [define(0, argument), define(1, GLOBAL)],
                (Opcode::SLOT_ADDRESS, _) => define(0, b),
                (Opcode::STACK_SAVE, _) => define(0, stack),
                (Opcode::STACK_RESTORE, _) => stack = a,
                (_, Some(Op::Step)) => define(0, b + c),
                (_, Some(Op::Mix)) => define(0, mix(b, c)),
                (_, Some(Op::Load)) => define(0, memory[&b]),
                (_, Some(Op::Store)) => _ = memory.insert(b, a),
                (_, Some(Op::Call)) => seen.push(a),
                (_, Some(op @ (Op::IfOdd | Op::IfEven))) => edge = usize::from((a & 1 == 1) != (op == Op::IfOdd)),
                (_, Some(Op::Return)) => return Some([seen, vec![a]].concat()),
                _ => {}
            }
        }
        let edge = function.edges_of(block)[edge];
        let arguments: Vec<_> = function.operands[edge.args].iter().map(|own| values[own.id as usize]).collect();
        function.params(edge.to).iter().zip(arguments).for_each(|(param, value)| values[param.id as usize] = value);
        block = edge.to;
    }
    None
}

struct Machine {
    registers: [i64; 10],
    memory: HashMap<i64, i64>,
}

/// What the caller has in a register, the return address among them.
fn callers(register: usize) -> i64 {
    -1000 - register as i64
}

impl Machine {
    fn load(&self, address: i64) -> Result<i64, String> {
        self.memory.get(&address).copied().ok_or(format!("nothing is at {address:#x}"))
    }

    fn unwinds(&self, table: &[u8], offset: usize) -> Result<(), String> {
        let (frames, bases) = (EhFrame::new(table, gimli::LittleEndian), BaseAddresses::default().set_eh_frame(0));
        let mut entries = frames.entries(&bases);
        entries.next().unwrap();
        let Ok(Some(CieOrFde::Fde(entry))) = entries.next() else { panic!("the function has no entry") };
        let (entry, mut context) = (entry.parse(EhFrame::cie_from_offset).unwrap(), UnwindContext::new());
        let row = entry.unwind_info_for_address(&frames, &bases, &mut context, entry.initial_address() + offset as u64);
        let row = row.map_err(|error| error.to_string())?;
        let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { panic!("the rule is an expression") };
        let mut is_right = self.registers[usize::from(register.0)] + offset == FRAME_ADDRESS;
        for reg in SAVED.iter().map(|saved| saved.0).chain([LINK]) {
            is_right &= callers(reg.index())
                == match row.register(Register(reg.0)) {
                    Some(RegisterRule::Offset(offset)) => self.load(FRAME_ADDRESS + offset)?,
                    _ => self.registers[reg.index()],
                };
        }
        if is_right { Ok(()) } else { Err("the unwind table is wrong".into()) }
    }

    /// Returns how far to go on.
    fn step(&mut self, op: Op, [a, b, c]: [usize; 3], number: i64) -> Result<i64, String> {
        let [first, second, third] = [a, b, c].map(|register| self.registers[register]);
        match op {
            Op::Constant => self.registers[a] = number,
            Op::Mix => self.registers[a] = mix(second, third),
            Op::Add => self.registers[a] = second + third,
            Op::Step => self.registers[a] = second.wrapping_add(number),
            Op::Align => self.registers[a] = second & -number,
            Op::Load => self.registers[a] = self.load(second + number)?,
            Op::Store => _ = self.memory.insert(second + number, first),
            Op::LoadPair => {
                [self.registers[a], self.registers[b]] = [self.load(third + number)?, self.load(third + number + 8)?]
            }
            Op::StorePair => self.memory.extend([(third + number, first), (third + number + 8, second)]),
            Op::Push | Op::PushPair => {
                self.registers[STACK.index()] -= number;
                self.step(if op == Op::Push { Op::Store } else { Op::StorePair }, [a, b, c], 0)?;
            }
            Op::Pop | Op::PopPair => {
                self.step(if op == Op::Pop { Op::Load } else { Op::LoadPair }, [a, b, c], 0)?;
                self.registers[STACK.index()] += number;
            }
            Op::Call if self.registers[STACK.index()] % 16 != 0 => return Err("the stack is not aligned".into()),
            Op::Call => GIVEN_UP.iter().chain([&LINK]).for_each(|reg| self.registers[reg.index()] = -1),
            Op::IfOdd | Op::IfEven if number.abs() >= 200 => return Err("the branch does not reach".into()),
            Op::IfOdd | Op::IfEven if (first & 1 == 1) == (op == Op::IfOdd) => return Ok(number),
            Op::Jump => return Ok(number),
            _ => {}
        }
        // A signal may overwrite whatever is below the stack pointer.
        self.memory.retain(|&address, _| address >= self.registers[STACK.index()]);
        Ok(WIDTH as i64)
    }
}

pub fn object(target: &Target, bytes: &[u8], argument: i64) -> Result<Vec<i64>, String> {
    let file = object::File::parse(bytes).unwrap();
    assert_eq!(file.is_64(), target.pointer_bits == 64);
    let [code, table] = [".text", ".eh_frame"].map(|name| file.section_by_name(name).unwrap().data().unwrap());
    let mut machine = Machine { registers: std::array::from_fn(callers), memory: memory() };
    let stack = FRAME_ADDRESS - i64::from(target.frame.call_pushes);
    (machine.registers[0], machine.registers[1], machine.registers[STACK.index()]) = (argument, GLOBAL, stack);
    machine.memory.insert(stack, callers(LINK.index()));
    let (mut offset, mut seen) = (0, Vec::new());
    for _ in 0..MOST_BLOCKS * 1000 {
        let place = move |error| format!("{error} at instruction {}", offset / WIDTH);
        machine.unwinds(table, offset).map_err(place)?;
        let inst = &code[offset..offset + WIDTH];
        let (op, number) = (OPS[usize::from(inst[0])], i64::from_le_bytes(inst[4..].try_into().unwrap()));
        seen.extend(matches!(op, Op::Call | Op::Return).then_some(machine.registers[0]));
        if op == Op::Return {
            let link = Some(target.frame.return_address).filter(|link| link.is_some());
            let mut kept = SAVED.iter().map(|saved| saved.0).chain(link);
            let is_whole = kept.all(|reg| machine.registers[reg.index()] == callers(reg.index()));
            return if is_whole && machine.registers[STACK.index()] == stack {
                Ok(seen)
            } else {
                Err("a register is lost".into())
            };
        }
        let distance = machine.step(op, [1, 2, 3].map(|index| inst[index].into()), number).map_err(place)?;
        offset = offset.wrapping_add_signed(distance as isize);
    }
    Err("it does not end".into())
}
