//! What inline assembly needs to know beyond the syntax of each opcode.

use super::ClassId;
use crate::ir::Type;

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
    /// What stands before a constant operand that has no modifier.
    pub constant: &'static str,
    /// The modifier of an operand that has none, by its type.
    pub typed: &'static [(Type, &'static str)],
    /// Text that puts the condition `{cc}` in the operand `${out:modifier}`; empty if there is none.
    pub flag_output: &'static str,
    /// The directives that switch to the usual dialect and to the other.
    pub dialects: &'static [&'static str],
    pub spellings: Option<Spellings>,
}

/// Given an instruction's text and whether that is in the other dialect: the instructions that it stands for, each as
/// the spellings to try.
pub type Spellings = fn(&str, bool) -> Vec<Vec<String>>;

/// What a constraint's letters ask for.
#[derive(Clone, Copy, Debug)]
pub enum Constraint {
    /// A register of the first of these classes that is large enough.
    Register(&'static [ClassId]),
    Memory,
    Constant,
}

impl AssemblySyntax {
    pub const NONE: AssemblySyntax = AssemblySyntax {
        aliases: &[],
        synonyms: &[],
        constraints: &[],
        modifiers: &[],
        memory: ("", ""),
        constant: "",
        typed: &[],
        flag_output: "",
        dialects: &[],
        spellings: None,
    };

    /// `word`, or what it is a synonym of.
    pub fn canonical<'a>(&self, word: &'a str) -> &'a str {
        self.synonyms.iter().find(|(other, _)| other.eq_ignore_ascii_case(word)).map_or(word, |&(_, own)| own)
    }
}
