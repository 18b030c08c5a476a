//! Registers: units, the banks that they form, and the classes that values are allocated from.

use super::Sequence;
use crate::ir::Type;

crate::id! {
    /// A register, named by its first unit. Its class says how many units it has; views such as the low half of a
    /// register are a matter of spelling only.
    Reg(u16), "$"
}

crate::id! {
    BankId(u8), "bank"
}

crate::id! {
    ClassId(u8), "class"
}

/// The smallest piece of a register file that is allocated.
#[derive(Clone, Copy, Debug)]
pub struct Unit {
    pub name: &'static str,
    pub bank: BankId,
    /// What an instruction's field holds for it.
    pub encoding: u16,
    pub dwarf: u16,
}

/// Consecutive units that compete for the same values. Units that no class allocates come after all that one does.
#[derive(Clone, Copy, Debug)]
pub struct Bank {
    pub name: &'static str,
    pub first: Reg,
    pub count: u16,
}

/// The registers that may hold a value.
#[derive(Clone, Copy)]
pub struct Class {
    pub name: &'static str,
    pub bank: BankId,
    /// How many units each register has. More than one makes it a tuple.
    pub width: u8,
    /// The first units of its registers. A tuple's alignment shows in which are here.
    pub members: RegSet,
    /// The same, in the order that they are preferred.
    pub order: &'static [Reg],
    /// The size of a spill slot.
    pub bytes: u32,
    pub alignment: u32,
    /// The types whose values it holds by default.
    pub holds: &'static [Type],
    /// The features without which it holds nothing.
    pub needs: u64,
    /// The coalescer must not narrow a value of a wider class to this one.
    pub vetoes_joins: bool,
    /// The class of another bank where a spilled value is cheaper to keep than in memory.
    pub spills_to: ClassId,
    /// A register outside the class that reads as zero, or none.
    pub zero: Reg,
    /// `(to, from)`, for each class that `from` may be in; its own comes first.
    pub copies: &'static [(ClassId, Sequence)],
    /// `()`: in a function that uses the class, goes before each call or return that passes nothing in it.
    pub leave: Option<Sequence>,
    /// `(a, b)`: exchanges two registers, with no third.
    pub swap: Option<Sequence>,
    /// `(from, base, offset)`
    pub store: Sequence,
    /// `(to, base, offset)`
    pub load: Sequence,
    /// `(low, high, base, offset)`
    pub store_pair: Option<Sequence>,
    pub load_pair: Option<Sequence>,
    /// `(from, base, amount)`: lowers `base` by `amount`, then stores there.
    pub push: Option<Sequence>,
    /// `(to, base, amount)`: loads at `base`, then raises it by `amount`.
    pub pop: Option<Sequence>,
    /// `(low, high, base, amount)`
    pub push_pair: Option<Sequence>,
    pub pop_pair: Option<Sequence>,
}

/// A set of units. Hot loops take only the first words, as many as the target's allocatable units fill.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(pub [u64; RegSet::WORDS]);

impl RegSet {
    pub const WORDS: usize = 12;
    pub const EMPTY: RegSet = RegSet([0; RegSet::WORDS]);

    pub const fn of(mut regs: &[Reg]) -> RegSet {
        let mut set = RegSet::EMPTY;
        while let [first, rest @ ..] = regs {
            set.insert(*first);
            regs = rest;
        }
        set
    }

    #[inline]
    pub const fn contains(&self, reg: Reg) -> bool {
        self.0[reg.index() / 64] >> (reg.index() % 64) & 1 != 0
    }

    #[inline]
    pub const fn insert(&mut self, reg: Reg) {
        self.0[reg.index() / 64] |= 1 << (reg.index() % 64);
    }

    #[inline]
    pub const fn remove(&mut self, reg: Reg) {
        self.0[reg.index() / 64] &= !(1 << (reg.index() % 64));
    }

    pub fn iter(&self) -> impl Iterator<Item = Reg> + use<> {
        self.0.into_iter().enumerate().flat_map(|(index, mut word)| {
            std::iter::from_fn(move || {
                let bit = (word != 0).then(|| word.trailing_zeros())?;
                word &= word - 1;
                Some(Reg(index as u16 * 64 + bit as u16))
            })
        })
    }
}

/// What a call, or a piece of inline assembly, destroys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clobbers {
    pub whole: RegSet,
    /// Units of which only the low `kept_bytes` survive, so that values of larger classes do not.
    pub partly: RegSet,
    pub kept_bytes: u32,
}
