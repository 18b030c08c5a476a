//! What inline assembly needs to know beyond the syntax of each opcode.

use super::ClassId;

#[derive(Clone, Copy, Debug)]
pub struct AssemblySyntax {
    /// Other ways to write instructions: a form, in which `{name}` stands for an operand, and the forms to try for it.
    pub aliases: &'static [(&'static str, &'static [&'static str])],
    /// Other names for registers and conditions.
    pub synonyms: &'static [(&'static str, &'static str)],
    pub constraints: &'static [(&'static str, Constraint)],
    /// The letter after an operand's number, and how registers are then spelt. With no letter, the first that spells the
    /// register is used.
    pub modifiers: &'static [(&'static str, &'static [&'static str])],
    /// What stands before and after the register that holds the address of a memory operand.
    pub memory: (&'static str, &'static str),
}

/// What a constraint's letters ask for.
#[derive(Clone, Copy, Debug)]
pub enum Constraint {
    /// A register of the first of these classes that is large enough.
    Register(&'static [ClassId]),
    Memory,
    Constant,
}

impl AssemblySyntax {
    pub const NONE: AssemblySyntax =
        AssemblySyntax { aliases: &[], synonyms: &[], constraints: &[], modifiers: &[], memory: ("", "") };

    /// `word`, or what it is a synonym of.
    pub fn canonical<'a>(&self, word: &'a str) -> &'a str {
        self.synonyms.iter().find(|(other, _)| other.eq_ignore_ascii_case(word)).map_or(word, |&(_, own)| own)
    }
}
