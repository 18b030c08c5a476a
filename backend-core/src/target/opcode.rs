//! What is known of each machine instruction.

use super::{ClassId, Sequence};
use crate::machine::{Kind, Operand};

crate::id! {
    /// A row of the target's `opcodes`.
    Opcode(u16), "opcode"
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct OpcodeFlags: u16 {
        const LOADS = 1;
        const STORES = 1 << 1;
        /// It does something beyond its operands, status registers and plain memory.
        const HAS_EFFECT = 1 << 2;
        const CALLS = 1 << 3;
        /// It ends a block.
        const ENDS = 1 << 4;
        /// It leaves the function, so the epilogue goes before it.
        const RETURNS = 1 << 5;
        /// It ends a block with two edges: it takes the first, or falls towards the second.
        const BRANCHES = 1 << 6;
        /// It defines one register from no others, and may be repeated anywhere.
        const REMATERIALIZES = 1 << 7;
        /// Its first two uses may be swapped.
        const COMMUTES = 1 << 8;
        /// It must not run where the program would not have run it.
        const TRAPS = 1 << 9;
        /// Upper bits that are zero in both of the two operands after its result are zero in that.
        const KEEPS_CLEAR = 1 << 10;
        /// So are those that are zero in either.
        const ONLY_CLEARS = 1 << 11;
        /// Upper bits that copy the sign in both of those operands do so in its result.
        const KEEPS_SIGN = 1 << 12;
        /// All that it does is to clear the bits of its one use from `clears_above` up.
        const ZERO_EXTENDS = 1 << 13;
        /// All that it does is to copy the sign over the bits of its one use from `extends_above` up.
        const SIGN_EXTENDS = 1 << 14;
    }
}

/// An instruction's operands are those listed here, definitions first. A call or a return has more after them.
#[derive(Clone, Copy)]
pub struct OpcodeInfo {
    pub name: &'static str,
    pub flags: OpcodeFlags,
    /// A bit for each of the target's own traits that it has.
    pub traits: u32,
    /// The status registers (flags, which are never allocated or spilled) that it reads, a bit each.
    pub reads: u8,
    pub writes: u8,
    pub operands: &'static [OperandInfo],
    /// How it is written out. A generic opcode has no form: some stage replaces it.
    pub form: Form,
    /// Appends the branch that is taken when this one is not; it takes this one's operands.
    pub inverse: Option<Sequence>,
    /// Does the same with the same operands, but reaches other offsets.
    pub alternative: Opcode,
    /// For each register operand that may be a spill slot instead, the opcode that then does the job. It has a `Base`
    /// and an offset in that operand's place; or, for a definition, at the end, and no use tied to it.
    pub folds: &'static [(u8, Opcode)],
    /// Given its operands, the bit from which its first definition's whole register is zero.
    pub clears_above: Option<fn(&[Operand]) -> i64>,
    /// The same for the bit from which it holds only copies of the bit below.
    pub extends_above: Option<fn(&[Operand]) -> i64>,
    /// Given its operands and the features, an opcode that does the same in fewer bytes, or none. If that has an edge,
    /// the emitter still has to see that it reaches; if it writes other status registers, that nothing needs them.
    pub shorten: Option<fn(&[Operand], u64) -> Opcode>,
    /// For a plain access, `(value, base, offset)`.
    pub merges: Option<&'static Merges>,
    /// 1 if it is `(to, from, number)` and adds to an address, -1 if it subtracts; otherwise 0.
    pub steps: i8,
    /// Whether its numbers go together, where their types alone do not say.
    pub accepts: Option<fn(&[Operand]) -> bool>,
    /// A bit for each operand whose field can name the stack pointer.
    pub stack_pointer_operands: u16,
}

/// The opcodes that do what an access does and more; none where the target has no such form.
#[derive(Clone, Copy, Debug)]
pub struct Merges {
    pub bytes: u32,
    /// `(low, high, base, offset)`
    pub pair: Opcode,
    /// Adds to the base, then accesses there. Its operands are the value and the new base (definitions first), the base
    /// and the amount.
    pub step_before: Opcode,
    /// Accesses at the base, then adds to it.
    pub step_after: Opcode,
}

#[derive(Clone, Copy)]
pub enum Form {
    Generic,
    /// Stands for other instructions until registers are assigned.
    Pseudo(Sequence),
    Encoded(Encoding),
}

#[derive(Clone, Copy)]
pub struct Encoding {
    /// Appends the instruction, given `bits`. A field whose operand is not a register or a number is left zero.
    /// Gives the offset of the part that holds an address.
    pub encode: fn(bits: u64, operands: &[Operand], out: &mut Vec<u8>) -> u8,
    pub bits: u64,
    pub syntax: &'static [Piece],
}

#[derive(Clone, Copy, Debug)]
pub enum Piece {
    Text(&'static str),
    Operand(u8),
    /// The text that the operands select; the last, for any greater number.
    Chosen(fn(&[Operand]) -> usize, &'static [&'static str]),
}

impl Piece {
    /// `pieces`, with this in place of the first.
    pub const fn opening<const COUNT: usize>(self, mut pieces: [Piece; COUNT]) -> [Piece; COUNT] {
        pieces[0] = self;
        pieces
    }
}

#[derive(Clone, Copy)]
pub enum OperandInfo {
    /// `names` spells each unit.
    Register {
        class: ClassId,
        names: &'static [&'static str],
    },
    /// A register that addresses memory, or a stack slot until the frame is laid out. The next operand is the offset.
    Base {
        class: ClassId,
        names: &'static [&'static str],
    },
    /// A register of any bank that its field reaches, or a number.
    Source(&'static SourceType),
    Number(&'static NumberType),
    Address(&'static Fixup),
    /// An operand of a pseudo-instruction that it only passes on.
    Any,
}

/// Only AMDGPU has sources. A number is the bits of a value of the operand's type.
#[derive(Clone, Copy)]
pub struct SourceType {
    /// The class that it takes without limit.
    pub class: ClassId,
    pub names: &'static [&'static str],
    /// What its field holds for a number, or -1.
    pub inline: fn(i64) -> i64,
    /// The word that follows the instruction for any other number, or -1 if there is none.
    pub literal: fn(i64) -> i64,
    pub shown: fn(i64) -> i64,
    /// For each modifier from the lowest, the function that assembly text wraps it in.
    pub wraps: &'static [&'static str],
}

impl SourceType {
    #[inline]
    pub fn is_inline(&self, number: i64) -> bool {
        (self.inline)(number) >= 0
    }

    #[inline]
    pub fn is_literal(&self, number: i64) -> bool {
        !self.is_inline(number) && (self.literal)(number) >= 0
    }

    /// Whether it is a number that the instruction can hold.
    pub fn holds(&self, operand: &Operand) -> bool {
        operand.kind == Kind::Number && (self.is_inline(operand.value) || self.is_literal(operand.value))
    }

    /// What the field holds for a number. That is `announces` if the number needs a `literal`.
    pub fn code(&self, number: &Operand, announces: i64, literal: &mut i64) -> i64 {
        let code = (self.inline)(number.value);
        if code >= 0 {
            return code;
        }
        *literal = (self.literal)(number.value);
        announces
    }

    pub fn spell(&self, operand: &Operand) -> String {
        let text = match (self.shown)(operand.value) {
            _ if operand.is_register() => self.names[operand.reg.index()].to_owned(),
            small @ -255..=255 => small.to_string(),
            large => format!("{large:#x}"),
        };
        let wraps = self.wraps.iter().enumerate().rev().filter(|(bit, _)| operand.modifiers() >> bit & 1 != 0);
        wraps.fold(text, |text, (_, wrap)| format!("{wrap}({text})"))
    }
}

impl OperandInfo {
    /// For one that may be a register.
    pub fn class(&self) -> Option<ClassId> {
        match *self {
            OperandInfo::Register { class, .. } | OperandInfo::Base { class, .. } => Some(class),
            OperandInfo::Source(source) => Some(source.class),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct NumberType {
    pub name: &'static str,
    pub fits: fn(i64) -> bool,
    /// The number that assembly text shows for it.
    pub shown: fn(i64) -> i64,
    pub spelling: Spelling,
}

#[derive(Clone, Copy, Debug)]
pub enum Spelling {
    Decimal,
    /// Unsigned, after `0x`.
    Hex,
    Names(&'static [&'static str]),
}

/// A field that holds part of an address. Given a number instead, it holds that distance from the instruction.
#[derive(Clone, Copy)]
pub struct Fixup {
    pub name: &'static str,
    /// For a field that holds a distance from the instruction, whether it reaches that far. The emitter fills in such a
    /// field when it refers to the same function. Everything else is left to the linker.
    pub reaches: Option<fn(i64) -> bool>,
    /// For any other, what it holds once linked, given the address that it refers to and the instruction's.
    pub holds: Option<fn(i64, i64) -> i64>,
    /// It refers to a word that holds the address.
    pub through_table: bool,
    pub relocation: u32,
    /// What assembly text puts around the symbol and its offset.
    pub prefix: &'static str,
    pub suffix: &'static str,
    /// A directive that assembly text needs, with the symbol, on the line before the instruction, for a relocation that
    /// only marks it.
    pub directive: &'static str,
    pub partner: Option<Partner>,
    /// Assembly text spells it as a subtraction, which is worked out for a global symbol of the same section too.
    pub is_difference: bool,
    /// Added to the addend of its relocation.
    pub addend: i64,
    /// The processor counts from the end of the instruction, and the relocation from the field.
    pub from_end: bool,
}

/// Where an address is in an instruction, in bytes.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub field: u8,
    pub length: u8,
}

impl Fixup {
    /// The addend of the relocation for a symbol plus `offset`.
    pub fn addend_for(&self, offset: i64, extent: Extent) -> i64 {
        offset.wrapping_add(self.addend - if self.from_end { i64::from(extent.length - extent.field) } else { 0 })
    }
}

/// A second relocation within the same opcode, which names not the symbol but the place of the first. Only RISC-V has
/// such pairs: the others' halves of an address do not depend on each other.
#[derive(Clone, Copy)]
pub struct Partner {
    pub relocation: u32,
    pub offset: u32,
}

static BYTE_NUMBER: NumberType =
    NumberType { name: "byte", fits: |n| u8::try_from(n).is_ok(), shown: |n| n, spelling: Spelling::Hex };

const BYTE_FORM: Form = Form::Encoded(Encoding {
    encode: |_, operands, out| {
        out.push(operands[0].value as u8);
        0
    },
    bits: 0,
    syntax: &[Piece::Text(".byte "), Piece::Operand(0)],
});

macro_rules! generic_opcodes {
    ($($(#[$doc:meta])* $constant:ident $name:literal [$($flag:ident)*] $({ $($field:ident: $value:expr),* })?,)*) => {
        #[expect(non_camel_case_types, clippy::upper_case_acronyms, reason = "only numbers the constants")]
        enum Numbering { $($constant),* }

        impl Opcode {
            $($(#[$doc])* pub const $constant: Opcode = Opcode(Numbering::$constant as u16);)*
        }

        /// The opcodes that every target has.
        pub const GENERIC_OPCODES: &[OpcodeInfo] = &[$(OpcodeInfo {
            name: $name,
            flags: OpcodeFlags::empty()$(.union(OpcodeFlags::$flag))*,
            $($($field: $value,)*)?
            ..OpcodeInfo::BLANK
        }),*];
    };
}

generic_opcodes! {
    /// `(def, use)`
    COPY "COPY" [],
    /// `(def)`: any value.
    UNDEF "UNDEF" [REMATERIALIZES],
    /// `(fixed defs..)`: opens the entry block, or a block that an `invoke` leads to, with the values that arrive in
    /// registers. Nothing may be put before it.
    RECEIVE "RECEIVE" [HAS_EFFECT],
    /// `(def, uses..)`: a tuple from its parts, lowest first.
    COMPOSE "COMPOSE" [],
    /// `(defs.., use)`: the parts of a tuple. Lanes die with the part that holds them.
    SPLIT "SPLIT" [],
    /// `(use, slot)`
    SPILL "SPILL" [STORES],
    /// `(def, slot)`
    RELOAD "RELOAD" [LOADS],
    /// `(def, slot)`
    SLOT_ADDRESS "SLOT_ADDRESS" [REMATERIALIZES],
    /// `(def)`: the address just above the outgoing arguments.
    STACK_SAVE "STACK_SAVE" [HAS_EFFECT],
    /// `(use)`: moves the stack pointer so that `STACK_SAVE` would give this.
    STACK_RESTORE "STACK_RESTORE" [HAS_EFFECT],
    /// `(slot)`
    LIFETIME_START "LIFETIME_START" [HAS_EFFECT],
    /// `(slot)`
    LIFETIME_END "LIFETIME_END" [HAS_EFFECT],
    /// `(variable number, place)`: from here on the variable is in a register (`Kind::Debug`) or a slot, is a number,
    /// or with no place is unknown.
    DEBUG_VALUE "DEBUG_VALUE" [],
    /// `(defs.., uses..)`: emits nothing, but reads and writes its operands and memory.
    BARRIER "BARRIER" [LOADS STORES HAS_EFFECT],
    /// `(base, offset, (register, offset)..)`, all numbers, as DWARF counts registers: from here on the canonical frame
    /// address is `base + offset`, and the caller's registers are saved at these distances from it.
    UNWIND "UNWIND" [HAS_EFFECT],
    /// `(defs.., number, inputs..)`: the function's `assembly` of that number, in which `${position}` is an operand.
    ASSEMBLY "ASSEMBLY" [LOADS STORES HAS_EFFECT] { writes: u8::MAX },
    /// `(number, inputs..)`: the same, but it takes the first edge or jumps along one that an operand names. Its edges
    /// cannot be split.
    ASSEMBLY_GOTO "ASSEMBLY_GOTO" [LOADS STORES HAS_EFFECT ENDS] { writes: u8::MAX },
    /// `(number)`: a byte of data, from assembly text.
    BYTE "BYTE" [HAS_EFFECT] { operands: &[OperandInfo::Number(&BYTE_NUMBER)], form: BYTE_FORM },
    /// `()`: takes the block's one edge.
    JUMP "JUMP" [ENDS],
    /// `(mask)`: the active lanes of the mask take the first edge, and the others the second.
    DIVERGE "DIVERGE" [ENDS BRANCHES],
    /// `()`: follows a call that continues along the first edge, or unwinds along the second. Nothing may be put
    /// between the two.
    AFTER_INVOKE "AFTER_INVOKE" [ENDS],
    /// `()`
    UNREACHABLE "UNREACHABLE" [ENDS],
}

impl OpcodeInfo {
    pub const BLANK: OpcodeInfo = OpcodeInfo {
        name: "",
        flags: OpcodeFlags::empty(),
        traits: 0,
        reads: 0,
        writes: 0,
        operands: &[],
        form: Form::Generic,
        inverse: None,
        alternative: Opcode::NONE,
        folds: &[],
        clears_above: None,
        extends_above: None,
        shorten: None,
        merges: None,
        steps: 0,
        accepts: None,
        stack_pointer_operands: 0,
    };

    /// Whether its flags say nothing but how its result follows from its operands.
    #[inline]
    pub fn is_pure(&self) -> bool {
        use OpcodeFlags as F;
        !self.flags.intersects(F::LOADS | F::STORES | F::HAS_EFFECT | F::CALLS | F::ENDS | F::TRAPS)
    }

    #[inline]
    pub fn touches_status(&self) -> bool {
        self.reads | self.writes != 0
    }

    /// Whether it may be dropped when nothing reads the registers that it defines.
    #[inline]
    pub fn is_removable(&self) -> bool {
        use OpcodeFlags as F;
        self.writes == 0 && !self.flags.intersects(F::STORES | F::HAS_EFFECT | F::CALLS | F::ENDS)
    }

    /// Whether it only computes registers from registers, in every form that allocation may give it.
    #[inline]
    pub fn is_movable(&self) -> bool {
        let may_store = self.folds.iter().any(|&(place, _)| place == 0);
        self.is_removable()
            && self.reads == 0
            && !may_store
            && !self.flags.intersects(OpcodeFlags::LOADS | OpcodeFlags::TRAPS)
    }
}

impl Opcode {
    /// The target's opcode that has this number among its own.
    pub const fn of_target(number: u16) -> Opcode {
        Opcode(GENERIC_OPCODES.len() as u16 + number)
    }
}

/// The generic opcodes, then a target's `own`.
pub const fn all_opcodes<const COUNT: usize>(own: &[OpcodeInfo]) -> [OpcodeInfo; COUNT] {
    let mut all = [OpcodeInfo::BLANK; COUNT];
    let (generic, rest) = all.split_at_mut(GENERIC_OPCODES.len());
    generic.copy_from_slice(GENERIC_OPCODES);
    rest.copy_from_slice(own);
    all
}
