//! The data layout: how wide pointers are, and how scalars are aligned.

use backend_core::ir::Type;
use backend_core::{Error, Result};

/// A width in bits, and the alignment of that width in bytes.
type Rule = (u32, u64);

#[derive(Clone)]
pub struct Layout {
    /// By address space.
    pointers: Vec<Rule>,
    /// In order of width.
    integers: Vec<Rule>,
    floats: Vec<Rule>,
    vectors: Vec<Rule>,
    pub aggregate_alignment: u64,
    pub stack_space: u64,
    pub program_space: u64,
}

impl Layout {
    pub fn parse(text: &str) -> Result<Layout> {
        let mut layout = Layout {
            pointers: vec![(0, 0); 256],
            integers: vec![(8, 1), (16, 2), (32, 4), (64, 4)],
            floats: Vec::new(),
            vectors: Vec::new(),
            aggregate_alignment: 1,
            stack_space: 0,
            program_space: 0,
        };
        layout.pointers[0] = (64, 8);
        for part in if text.is_empty() { "i64:64-i128:128" } else { text }.split('-') {
            if part == "E" {
                return Err(Error::unsupported("a big-endian module"));
            }
            layout.apply(part).ok_or_else(|| Error::new(format_args!("`{part}` is not valid in a data layout")))?;
        }
        let usual = layout.pointers[0];
        layout.pointers.iter_mut().filter(|rule| rule.0 == 0).for_each(|rule| *rule = usual);
        Ok(layout)
    }

    fn apply(&mut self, part: &str) -> Option<()> {
        let (kind, rest) = part.split_at_checked(1)?;
        let mut numbers = rest.split(':').map(|text| if text.is_empty() { Some(0) } else { text.parse::<u32>().ok() });
        let mut number = || numbers.next().flatten();
        let alignment = |bits: u32| (bits >= 8 && bits.is_power_of_two()).then_some(u64::from(bits / 8));
        match kind {
            "p" => {
                let (space, bits) = (number()?, number().filter(|bits| (8..=1024).contains(bits))?);
                let rule = (bits, alignment(number()?)?);
                if let Some(slot) = self.pointers.get_mut(space as usize) {
                    *slot = rule;
                }
            }
            "i" | "f" | "v" => {
                let rule = (number()?, alignment(number()?)?);
                let rules = match kind {
                    "i" => &mut self.integers,
                    "f" => &mut self.floats,
                    _ => &mut self.vectors,
                };
                match rules.binary_search_by_key(&rule.0, |other| other.0) {
                    Ok(index) => rules[index] = rule,
                    Err(index) => rules.insert(index, rule),
                }
            }
            "a" => self.aggregate_alignment = alignment(number().and_then(|_| number())?.max(8))?,
            "A" => self.stack_space = number()?.into(),
            "P" => self.program_space = number()?.into(),
            "e" | "m" | "n" | "s" | "S" | "F" | "G" => {}
            _ => return None,
        }
        Some(())
    }

    #[inline]
    pub fn pointer(&self, space: u8) -> Rule {
        self.pointers[usize::from(space)]
    }

    #[inline]
    pub fn alignment(&self, ty: Type) -> u64 {
        if ty.is_scalar_int() {
            let wide_enough = self.integers.iter().find(|rule| rule.0 >= ty.bits());
            return wide_enough.or(self.integers.last()).map_or(1, |rule| rule.1);
        }
        let rules = if ty.is_vector() { &self.vectors } else { &self.floats };
        rules.iter().find(|rule| rule.0 == ty.bits()).map_or(u64::from(ty.bytes()).next_power_of_two(), |rule| rule.1)
    }

    /// Whether C's `long double` is x87's type.
    pub fn has_extended_float(&self) -> bool {
        self.floats.iter().any(|rule| rule.0 == 80)
    }
}
