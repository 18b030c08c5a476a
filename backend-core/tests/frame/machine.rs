//! A made-up machine whose offsets and branches reach only a little way.

use backend_core::machine::{Function, Kind, Operand};
use backend_core::target::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Pairs,
    Plain,
    Pushes,
}

/// An instruction is its opcode, three registers and a number.
pub const WIDTH: usize = 12;
pub const GIVEN_UP: [Reg; 4] = [Reg(0), Reg(1), Reg(2), Reg(3)];
pub const SAVED: [(Reg, ClassId); 4] = [(Reg(4), WORD), (Reg(5), WORD), (Reg(6), WORD), (Reg(7), WORD)];
pub const LINK: Reg = Reg(8);
pub const STACK: Reg = Reg(9);
pub const WORD: ClassId = ClassId(0);
const NAMES: [&str; 10] = ["r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7", "link", "stack"];

const REGISTER: OperandInfo = OperandInfo::Register { class: WORD, names: &NAMES };
const BASE: OperandInfo = OperandInfo::Base { class: WORD, names: &NAMES };
const ANY: NumberType = NumberType { name: "any", fits: |_| true, shown: |number| number, spelling: Spelling::Decimal };
const NUMBER: OperandInfo = OperandInfo::Number(&ANY);
const OFFSET: OperandInfo = OperandInfo::Number(&NumberType { fits: |number| (-256..256).contains(&number), ..ANY });
const STEP: OperandInfo = OperandInfo::Number(&NumberType {
    fits: |number| number.abs() < 4096 || (number % 4096 == 0 && number.abs() < 1 << 16),
    ..ANY
});
const FIXUP: Fixup = Fixup {
    name: "far",
    reaches: Some(|_| true),
    holds: None,
    through_table: false,
    relocation: 1,
    prefix: "",
    suffix: "",
    directive: "",
    partner: None,
    is_difference: false,
    addend: 0,
    from_end: false,
};
const FAR: OperandInfo = OperandInfo::Address(&FIXUP);
const NEAR: OperandInfo = OperandInfo::Address(&Fixup { reaches: Some(|distance| distance.abs() < 200), ..FIXUP });

macro_rules! opcodes {
    ($($name:ident $defs:literal [$($operand:ident)*] [$($flag:ident)*],)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Op { $($name),* }

        pub const OPS: &[Op] = &[$(Op::$name),*];

        /// The name, how many operands it defines, the operands and the flags.
        const ROWS: &[(&str, usize, &[OperandInfo], OpcodeFlags)] =
            &[$((stringify!($name), $defs, &[$($operand),*], OpcodeFlags::empty()$(.union(OpcodeFlags::$flag))*)),*];
    };
}

opcodes! {
    Constant 1 [REGISTER NUMBER] [REMATERIALIZES],
    Mix 1 [REGISTER REGISTER REGISTER] [],
    Add 1 [REGISTER REGISTER REGISTER] [],
    Step 1 [REGISTER REGISTER STEP] [],
    Align 1 [REGISTER REGISTER NUMBER] [],
    Load 1 [REGISTER BASE OFFSET] [LOADS],
    Store 0 [REGISTER BASE OFFSET] [STORES],
    LoadPair 2 [REGISTER REGISTER BASE OFFSET] [LOADS],
    StorePair 0 [REGISTER REGISTER BASE OFFSET] [STORES],
    Pop 1 [REGISTER BASE OFFSET] [LOADS],
    Push 0 [REGISTER BASE OFFSET] [STORES],
    PopPair 2 [REGISTER REGISTER BASE OFFSET] [LOADS],
    PushPair 0 [REGISTER REGISTER BASE OFFSET] [STORES],
    Call 0 [] [CALLS],
    Nop 0 [] [],
    IfOdd 0 [REGISTER NEAR] [ENDS BRANCHES],
    IfEven 0 [REGISTER NEAR] [ENDS BRANCHES],
    Jump 0 [FAR] [ENDS],
    Return 0 [] [ENDS RETURNS],
}

impl Op {
    pub const fn opcode(self) -> Opcode {
        Opcode::of_target(self as u16)
    }

    fn emit(self, function: &mut Function, operands: &[Operand]) -> bool {
        let (_, defs, infos, _) = ROWS[self as usize];
        let fits =
            |(info, own): (&OperandInfo, &Operand)| !matches!(info, OperandInfo::Number(ty) if !(ty.fits)(own.value));
        if !infos.iter().zip(operands).all(fits) {
            return false;
        }
        let mut operands = operands.to_vec();
        operands[..defs].iter_mut().for_each(|operand| *operand = operand.as_def());
        function.emit(self.opcode(), &operands);
        true
    }
}

macro_rules! sequence {
    ($op:ident) => {
        |function, operands| Op::$op.emit(function, operands)
    };
}

fn encode(bits: u64, operands: &[Operand], out: &mut Vec<u8>) -> u8 {
    let operands = &operands[..ROWS[bits as usize].2.len()];
    let registers = operands.iter().filter(|operand| operand.is_register()).map(|operand| operand.reg.0 as u8);
    out.extend([bits as u8].into_iter().chain(registers).chain([0; 3]).take(4));
    out.extend(operands.iter().find(|operand| operand.kind == Kind::Number).map_or(0, |own| own.value).to_le_bytes());
    0
}

fn class(style: Style) -> Class {
    let order = (0..LINK.0 + u16::from(style != Style::Pushes)).map(Reg).collect::<Vec<_>>().leak();
    let paired = |sequence: Sequence| (style == Style::Pairs).then_some(sequence);
    let pushed = |sequence: Sequence| (style != Style::Plain).then_some(sequence);
    Class {
        zero: Reg::NONE,
        name: "word",
        bank: BankId(0),
        width: 1,
        members: RegSet::of(order),
        order,
        bytes: 8,
        alignment: 8,
        holds: &[],
        vetoes_joins: false,
        spills_to: ClassId::NONE,
        copies: &[(WORD, |function, operands| {
            Op::Step.emit(function, &[operands[0], operands[1], Operand::number(0)])
        })],
        needs: 0,
        leave: None,
        swap: None,
        store: sequence!(Store),
        load: sequence!(Load),
        store_pair: paired(sequence!(StorePair)),
        load_pair: paired(sequence!(LoadPair)),
        push: pushed(sequence!(Push)),
        pop: pushed(sequence!(Pop)),
        push_pair: paired(sequence!(PushPair)),
        pop_pair: paired(sequence!(PopPair)),
    }
}

pub fn target(style: Style) -> Target {
    let own = ROWS.iter().zip(OPS).map(|(&(name, _, operands, flags), &op)| OpcodeInfo {
        name,
        flags,
        operands,
        form: Form::Encoded(Encoding { encode, bits: op as u64, syntax: &[] }),
        inverse: (op == Op::IfOdd).then_some(sequence!(IfEven)),
        ..OpcodeInfo::BLANK
    });
    let units =
        NAMES.iter().zip(0..).map(|(&name, number)| Unit { name, bank: BankId(0), encoding: number, dwarf: number });
    let mut whole = RegSet::of(&GIVEN_UP);
    whole.insert(LINK);
    let clobbers = Clobbers { whole, ..Clobbers::default() };
    Target {
        simt: None,
        processors: || &[],
        name: "small",
        architectures: &[],
        pointer_bits: if style == Style::Plain { 32 } else { 64 },
        features: &[],
        default_features: 0,
        implied_features: &[],
        units: units.collect::<Vec<_>>().leak(),
        banks: &[Bank { name: "r", first: Reg(0), count: 10 }],
        classes: vec![class(style)].leak(),
        pointer_class: WORD,
        unaligned_access: false,
        data_layout: "",
        splits_branches: false,
        refused_switches: &[],
        selection: Selection::NONE,
        assembly: backend_core::target::AssemblySyntax::NONE,
        opcodes: GENERIC_OPCODES.iter().copied().chain(own).collect::<Vec<_>>().leak(),
        conventions: vec![CallingConvention { name: "c", callee_saved: &SAVED, clobbers, ..CallingConvention::BLANK }]
            .leak(),
        frame: FrameShape {
            stack_pointer: STACK,
            frame_pointer: Reg(7),
            base_pointer: Reg(6),
            return_address: if style == Style::Pushes { Reg::NONE } else { LINK },
            call_pushes: if style == Style::Pushes { 8 } else { 0 },
            scratch: Reg(3),
            alignment: 16,
            record_offset: if style == Style::Plain { -16 } else { 0 },
            dwarf_return_address: LINK.0,
            guard_offset: None,
        },
        timing: None,
        sequences: Sequences {
            far_jump: None,
            add_offset: sequence!(Step),
            add_registers: sequence!(Add),
            constant: sequence!(Constant),
            align_down: sequence!(Align),
            jump: sequence!(Jump),
            call: sequence!(Call),
            tail_call: |_, _| false,
            ret: sequence!(Return),
            nop: sequence!(Nop),
        },
        object: ObjectFormat {
            long_instruction: 0,
            elf_machine: 0,
            elf_flags: 0,
            bare_names: false,
            attributes: None,
            abi: "",
            foreign_systems: &[],
            explicit_addends: style != Style::Plain,
            function_alignment: 4,
            instruction_alignment: 4,
            absolute: [0; 4],
            relative: [0, 0, 2, 0],
            mapping_symbols: None,
            comment: ";",
            assembly_header: &[],
            reserved_words: &[],
        },
    }
}
