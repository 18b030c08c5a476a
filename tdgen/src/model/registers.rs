//! Units, banks, views and classes.

use crate::ir::Type;
use crate::mistake::{Place, Result};
use crate::source::{Entry, Node, Word};
use indexmap::IndexMap;

/// As many as `backend-core`'s sets of registers hold.
const MAX_UNITS: usize = 768;

#[derive(Default)]
pub struct Registers {
    pub units: IndexMap<String, Unit>,
    /// Each bank's first unit, and how many it has.
    pub banks: IndexMap<String, (usize, usize)>,
    pub views: IndexMap<String, View>,
    pub classes: IndexMap<String, Class>,
}

pub struct Unit {
    pub bank: usize,
    pub encoding: u16,
    pub dwarf: u16,
}

/// A way to spell some units.
pub struct View {
    /// For every unit; empty for those that it leaves out.
    pub names: Vec<String>,
    /// How many neighbouring units each name covers.
    pub width: u8,
    /// Writing through it clears the register from this bit up.
    pub clears_above: Option<i64>,
}

pub struct Class {
    pub order: Vec<usize>,
    pub width: u8,
    pub saved_as: Type,
    /// A register outside the class that reads as zero.
    pub zero: Option<usize>,
    /// Each type, with the view that spells it.
    pub holds: Vec<(Type, usize)>,
    pub vetoes_joins: bool,
    pub spills_to: Option<Word>,
    /// Without these features it holds nothing.
    pub needs: Vec<Word>,
    pub place: Place,
}

/// Writes `x0..x3 sp` out as `x0 x1 x2 x3 sp`, and `x0..x4/2` as `x0 x2 x4`.
pub fn expand(list: &Node) -> Result<Vec<Word>> {
    let mut names = Vec::new();
    for word in list.words()? {
        let Some((first, last)) = word.text.split_once("..") else {
            names.push(word);
            continue;
        };
        let (last, stride) = last.split_once('/').map_or((last, Some(1)), |(last, stride)| (last, stride.parse().ok()));
        let split = |name: &str| {
            let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
            Some((stem.to_owned(), name[stem.len()..].parse::<u16>().ok()?))
        };
        match split(first).zip(split(last)).zip(stride) {
            Some((((stem, first), (other, last)), stride @ 1..)) if stem == other && first <= last => {
                names.extend(
                    (first..=last)
                        .step_by(stride)
                        .map(|number| Word { text: format!("{stem}{number}"), place: word.place }),
                );
            }
            _ => return Err(word.place.mistake("expected a rising range of registers, such as `r0..r7`")),
        }
    }
    Ok(names)
}

impl Registers {
    pub fn new(description: &Node) -> Result<Registers> {
        let mut registers = Registers::default();
        description.need("banks")?.entries()?.try_for_each(|bank| registers.add_bank(bank))?;
        description.need("views")?.entries()?.try_for_each(|view| registers.add_view(view))?;
        description.need("classes")?.entries()?.try_for_each(|class| registers.add_class(class))?;
        Ok(registers)
    }

    fn add_bank(&mut self, Entry { key, value }: &Entry) -> Result<()> {
        let (encoding, dwarf) = (value.int_or("encoding", 0u16)?, value.int_or("dwarf", u16::MAX)?);
        let (first, bank) = (self.units.len(), self.banks.len());
        let dwarf_order = value.get("dwarf_order").map(expand).transpose()?.unwrap_or_default();
        for (name, index) in expand(value.need("registers")?)?.into_iter().zip(0..) {
            let rank = dwarf_order.iter().position(|own| own.text == name.text).map_or(index, |rank| rank as u16);
            let unit = Unit { bank, encoding: encoding.saturating_add(index), dwarf: dwarf.saturating_add(rank) };
            if self.units.insert(name.text.clone(), unit).is_some() {
                return Err(name.place.mistake(format_args!("there is already a register `{}`", name.text)));
            }
            if self.units.len() > MAX_UNITS {
                return Err(name.place.mistake(format_args!("a target may have at most {MAX_UNITS} registers")));
            }
        }
        for Entry { key, value } in value.section("encodings")? {
            let unit = self.unit(key)?;
            self.units[unit].encoding = value.int()?;
        }
        self.banks.insert(key.text.clone(), (first, self.units.len() - first));
        Ok(())
    }

    fn add_view(&mut self, Entry { key, value }: &Entry) -> Result<()> {
        let units = self.list(value.need("of")?)?;
        let list = value.get("names").map_or(value.need("of"), Ok)?;
        let spelt = expand(list)?;
        if spelt.len() != units.len() {
            return Err(list.place.mistake(format_args!("{} names for {} registers", spelt.len(), units.len())));
        }
        let mut names = vec![String::new(); self.units.len()];
        units.iter().zip(spelt).for_each(|(&unit, name)| names[unit] = name.text);
        let (width, tuple) = (value.int_or("width", 1u8)?, value.text_or("tuple", "")?);
        for name in names.iter_mut().filter(|name| !tuple.is_empty() && !name.is_empty()) {
            let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
            if let Ok(first) = name[stem.len()..].parse::<usize>() {
                let (last, text) = (first + usize::from(width) - 1, tuple.replace("{stem}", stem));
                *name = text.replace("{first}", &first.to_string()).replace("{last}", &last.to_string());
            }
        }
        for Entry { key, value } in value.section("also")? {
            names[self.unit(key)?] = value.word()?.text;
        }
        let clears_above = value.get("clears_above").map(Node::int).transpose()?;
        self.views.insert(key.as_name()?.to_owned(), View { names, width, clears_above });
        Ok(())
    }

    fn add_class(&mut self, Entry { key, value }: &Entry) -> Result<()> {
        let list = value.need("registers")?;
        let order = self.list(list)?;
        if order.is_empty() || order.iter().any(|&unit| self.units[unit].bank != self.units[order[0]].bank) {
            return Err(list.place.mistake("a class needs registers, all of one bank"));
        }
        let mut holds = Vec::new();
        for Entry { key, value } in value.section("holds")? {
            for word in value.words()? {
                let ty = Type::parse(&word)?;
                if self.holder(ty).is_some() || holds.iter().any(|&(held, _)| held == ty) {
                    return Err(word.place.mistake(format_args!("a class holds `{ty}` already")));
                }
                holds.push((ty, self.view(key)?));
            }
        }
        if let Some(width) = value.get("width").filter(|width| !matches!(width.int(), Ok(1..=32))) {
            return Err(width.place.mistake("a class's registers have 1 to 32 units"));
        }
        let class = Class {
            order,
            width: value.int_or("width", 1)?,
            saved_as: Type::parse(&value.need("saved_as")?.word()?)?,
            zero: value.word_at("zero")?.map(|zero| self.unit(&zero)).transpose()?,
            holds,
            vetoes_joins: value.flag("vetoes_joins")?,
            spills_to: value.word_at("spills_to")?,
            needs: value.words_at("needs")?,
            place: key.place,
        };
        self.classes.insert(key.as_name()?.to_owned(), class);
        Ok(())
    }

    pub fn unit(&self, name: &Word) -> Result<usize> {
        self.units.get_index_of(&name.text).ok_or_else(|| name.place.unknown("register", &name.text, self.units.keys()))
    }

    pub fn view(&self, name: &Word) -> Result<usize> {
        self.views.get_index_of(&name.text).ok_or_else(|| name.place.unknown("view", &name.text, self.views.keys()))
    }

    pub fn class(&self, name: &Word) -> Result<usize> {
        let unknown = || name.place.unknown("class", &name.text, self.classes.keys());
        self.classes.get_index_of(&name.text).ok_or_else(unknown)
    }

    pub fn list(&self, list: &Node) -> Result<Vec<usize>> {
        expand(list)?.iter().map(|name| self.unit(name)).collect()
    }

    /// The class that holds `ty`, and the view that spells it.
    pub fn holder(&self, ty: Type) -> Option<(usize, usize)> {
        self.classes.values().enumerate().find_map(|(number, class)| {
            class.holds.iter().find(|(held, _)| *held == ty).map(|&(_, view)| (number, view))
        })
    }

    pub fn need_holder(&self, ty: Type, place: Place) -> Result<(usize, usize)> {
        self.holder(ty).ok_or_else(|| {
            place.mistake(format_args!("no class holds `{ty}`")).help("list it in the `holds` of a class")
        })
    }

    /// The class `name`, or the first of that bank's that is large enough for `ty`; and the first view of its width.
    pub fn class_for(&self, name: &Word, ty: Type) -> Result<(usize, usize)> {
        let suits = |&class: &usize| {
            Some(self.bank_of(class)) == self.banks.get_index_of(&name.text)
                && self.classes[class].saved_as.bits() >= ty.bits()
        };
        let class = (0..self.classes.len()).find(suits).map_or_else(|| self.class(name), Ok)?;
        let view = self.views.values().position(|view| view.width == self.classes[class].width);
        Ok((class, view.ok_or_else(|| name.place.mistake("no view has the `width` of this class"))?))
    }

    pub fn bank_of(&self, class: usize) -> usize {
        self.units[self.classes[class].order[0]].bank
    }

    pub fn held_types(&self) -> impl Iterator<Item = Type> {
        self.classes.values().flat_map(|class| class.holds.iter().map(|&(ty, _)| ty))
    }
}
