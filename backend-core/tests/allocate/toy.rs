//! Made-up targets, with the forms that real ones have too few of.

use backend_core::target::*;

const NO_CODE: Sequence = |_, _| false;

/// `members` are the first units of its registers, in order of preference.
pub fn class(name: &str, bank: u8, width: u8, unit_bytes: u32, members: impl IntoIterator<Item = u16>) -> Class {
    let order: &[Reg] = members.into_iter().map(Reg).collect::<Vec<_>>().leak();
    Class {
        zero: Reg::NONE,
        name: name.to_owned().leak(),
        bank: BankId(bank),
        width,
        members: RegSet::of(order),
        order,
        bytes: unit_bytes * u32::from(width),
        alignment: unit_bytes,
        holds: &[],
        vetoes_joins: false,
        spills_to: ClassId::NONE,
        copies: &[],
        needs: 0,
        leave: None,
        swap: None,
        store: NO_CODE,
        load: NO_CODE,
        store_pair: None,
        load_pair: None,
        push: None,
        pop: None,
        push_pair: None,
        pop_pair: None,
    }
}

/// The banks have these names and sizes. The units `zero` and `sp` follow theirs.
pub fn target(sizes: &[(&'static str, u16)], classes: Vec<Class>, convention: CallingConvention) -> Target {
    let (mut units, mut banks) = (Vec::new(), Vec::new());
    let unit = |name: String, bank| Unit { name: name.leak(), bank: BankId(bank), encoding: 0, dwarf: 0 };
    for (&(name, count), bank) in sizes.iter().zip(0..) {
        banks.push(Bank { name, first: Reg(units.len() as u16), count });
        units.extend((0..count).map(|number| unit(format!("{name}{number}"), bank)));
    }
    units.extend(["zero", "sp"].map(|name| unit(name.into(), 0)));
    let stack_pointer = Reg(units.len() as u16 - 1);

    Target {
        simt: None,
        processors: || &[],
        name: "toy",
        architectures: &[],
        pointer_bits: 64,
        unaligned_access: false,
        data_layout: "",
        splits_branches: false,
        refused_switches: &[],
        selection: Selection::NONE,
        assembly: backend_core::target::AssemblySyntax::NONE,
        features: &["small", "large"],
        default_features: 1,
        implied_features: &[1, 2],
        units: units.leak(),
        banks: banks.leak(),
        classes: classes.leak(),
        pointer_class: ClassId(0),
        opcodes: opcodes().leak(),
        conventions: vec![convention, CallingConvention { name: "other", ..convention }].leak(),
        frame: FrameShape {
            stack_pointer,
            frame_pointer: Reg::NONE,
            base_pointer: Reg::NONE,
            return_address: Reg::NONE,
            call_pushes: 0,
            scratch: Reg::NONE,
            alignment: 16,
            record_offset: 0,
            dwarf_return_address: 0,
            guard_offset: None,
        },
        timing: None,
        sequences: Sequences {
            far_jump: None,
            add_offset: NO_CODE,
            add_registers: NO_CODE,
            constant: NO_CODE,
            align_down: NO_CODE,
            jump: NO_CODE,
            call: NO_CODE,
            tail_call: NO_CODE,
            ret: NO_CODE,
            nop: NO_CODE,
        },
        object: ObjectFormat {
            long_instruction: 0,
            elf_machine: 0,
            elf_flags: 0,
            bare_names: false,
            attributes: None,
            abi: "",
            foreign_systems: &[],
            explicit_addends: true,
            function_alignment: 1,
            instruction_alignment: 1,
            absolute: [0; 4],
            relative: [0; 4],
            mapping_symbols: None,
            comment: ";",
            assembly_header: &[],
            reserved_words: &[],
        },
    }
}

pub const OP: Opcode = Opcode::of_target(0);
pub const CONST: Opcode = Opcode::of_target(1);
pub const ADDRESS: Opcode = Opcode::of_target(2);
pub const ADD: Opcode = Opcode::of_target(3);
const ADD_FROM_MEMORY: Opcode = Opcode::of_target(4);
const ADD_TO_MEMORY: Opcode = Opcode::of_target(5);
pub const STORE: Opcode = Opcode::of_target(6);
pub const CALL: Opcode = Opcode::of_target(7);
pub const BRANCH: Opcode = Opcode::of_target(8);
pub const SWITCH: Opcode = Opcode::of_target(9);
pub const RET: Opcode = Opcode::of_target(10);
pub const STEP: Opcode = Opcode::of_target(11);

fn opcodes() -> Vec<OpcodeInfo> {
    use OpcodeFlags as F;
    let row = |name, flags| OpcodeInfo { name, flags, ..OpcodeInfo::BLANK };

    let own = [
        row("op", F::HAS_EFFECT),
        row("const", F::REMATERIALIZES),
        OpcodeInfo { form: Form::Pseudo(NO_CODE), ..row("address", F::REMATERIALIZES) },
        OpcodeInfo { folds: &[(2, ADD_FROM_MEMORY), (0, ADD_TO_MEMORY)], ..row("add", F::COMMUTES) },
        row("add_from_memory", F::LOADS),
        row("add_to_memory", F::LOADS | F::STORES),
        OpcodeInfo { operands: &[OperandInfo::Base { class: ClassId(0), names: &[] }], ..row("store", F::STORES) },
        row("call", F::CALLS),
        row("branch", F::ENDS | F::BRANCHES),
        row("switch", F::ENDS),
        row("ret", F::ENDS | F::RETURNS),
        row("step", F::empty()),
    ];
    [GENERIC_OPCODES, &own].concat()
}

/// Six registers `r`, of which a call keeps the last two; four `f`; and two `s`, which spill into those.
pub fn small() -> Target {
    let classes = vec![
        class("r", 0, 1, 8, 0..6),
        class("low", 0, 1, 8, 0..3),
        class("middle", 0, 1, 8, 1..5),
        class("both", 0, 1, 8, 1..3),
        Class { vetoes_joins: true, ..class("first", 0, 1, 8, 0..1) },
        class("pair", 0, 2, 8, [0, 2, 4]),
        class("f", 1, 1, 8, 6..10),
        Class { spills_to: ClassId(6), ..class("s", 2, 1, 8, 10..12) },
    ];
    let whole = RegSet::of(&[0, 1, 2, 3, 6, 7, 8, 9, 10, 11].map(Reg));
    let callee_saved = &[(Reg(4), ClassId(0)), (Reg(5), ClassId(0))];
    let convention = CallingConvention {
        name: "c",
        callee_saved,
        clobbers: Clobbers { whole, ..Clobbers::default() },
        ..CallingConvention::BLANK
    };
    target(&[("r", 6), ("f", 4), ("s", 2)], classes, convention)
}
