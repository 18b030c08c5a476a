//! A description with its names resolved and its variants written out.

mod layouts;
mod modes;
mod numbers;
mod opcodes;
mod operands;
mod parts;
mod registers;

pub use layouts::{Layout, MODIFIERS, sized_scope};
pub use modes::{Family, MEMORY};
pub use numbers::{Fixup, NumberType};
pub use opcodes::{Body, Opcode};
pub use operands::{Operand, OperandKind, RegisterOperand, Role};
pub use parts::{Field, Part};
pub use registers::{Registers, expand};

use crate::expression::{Definitions, Environment, Expr, signature};
use crate::ir::Type;
use crate::mistake::{Mistakes, Place, Result};
use crate::source::{Entry, Node, Word};
use indexmap::IndexMap;
use proc_macro2::Ident;
use quote::format_ident;

/// The version of the description language that this tdgen reads.
const VERSION: i64 = 1;

pub struct Model<'a> {
    pub description: &'a Node,
    pub definitions: Definitions,
    pub pointer: Type,
    pub features: Vec<String>,
    /// The features of the processor that it was read for; all of them, if it names no processors.
    pub available: u64,
    pub traits: Vec<String>,
    pub status: Vec<String>,
    pub registers: Registers,
    variants: IndexMap<String, Vec<Environment>>,
    pub fixups: IndexMap<String, Fixup>,
    pub operations: IndexMap<String, TargetOperation>,
    pub opcodes: Vec<Opcode>,
    pub sequences: Vec<Sequence>,
    /// The opcodes that share each name, one for each variant.
    by_name: IndexMap<String, Vec<usize>>,
}

/// An operation that the target adds to the IR's, for its rules to call.
pub struct TargetOperation {
    /// For each parameter, whether it is a value rather than a number.
    pub takes_value: Vec<bool>,
    pub gives: Gives,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gives {
    Nothing,
    Number,
    /// Of this class.
    Register(usize),
}

/// One variant of a named list of ways to emit something, once registers are assigned.
pub struct Sequence {
    pub name: String,
    pub parameters: Vec<String>,
    pub environment: Environment,
    pub ways: Vec<Expr>,
}

impl Sequence {
    pub fn function(&self) -> Ident {
        format_ident!("sequence_{}", variant_name(&self.name, &self.environment, "_"))
    }
}

/// `name` and the types of its variant.
fn variant_name(name: &str, environment: &Environment, separator: &str) -> String {
    environment.types.values().fold(name.to_owned(), |name, types| format!("{name}{separator}{}", types[0]))
}

/// Whether the variant `own` is the one that a call means: by the `given` types, or else by those of the `caller`.
fn is_meant(own: &Environment, given: &[Type], caller: &Environment) -> bool {
    if !given.is_empty() {
        return given.len() <= own.types.len() && own.types.values().zip(given).all(|(types, ty)| types.contains(ty));
    }
    let mut shared = own.types.iter().filter_map(|(name, types)| Some((types, caller.types.get(name)?))).peekable();
    match (shared.peek(), own.types.first(), caller.types.first()) {
        (None, Some((_, own)), Some((_, caller))) => own.contains(&caller[0]),
        _ => shared.all(|(own, caller)| own.contains(&caller[0])),
    }
}

/// The one of `candidates` that a call at `place` means.
pub fn choose_variant<'v, T>(
    candidates: impl Iterator<Item = (T, &'v Environment)>,
    (name, types, place): (&str, &[Word], Place),
    caller: &Environment,
) -> Result<T> {
    let given = types.iter().map(|ty| caller.ty(ty)).collect::<Result<Vec<_>>>()?;
    let (mut meant, others): (Vec<_>, Vec<_>) = candidates.partition(|(_, own)| is_meant(own, &given, caller));
    let names = |all: &[(T, &Environment)]| {
        all.iter().map(|(_, own)| format!("`{}`", variant_name(name, own, "."))).collect::<Vec<_>>().join(", ")
    };
    match meant.len() {
        1 => Ok(meant.remove(0).0),
        0 => Err(place
            .mismatch(format_args!("`{name}` has no variant for these types"))
            .help(format_args!("it has {}", names(&others)))),
        _ => Err(place
            .mistake(format_args!("this could be {}", names(&meant)))
            .help(format_args!("give its types: `{name}::<..>`"))),
    }
}

impl<'a> Model<'a> {
    /// None when mistakes leave too little to check the rules against.
    pub fn new(description: &'a Node, mistakes: &Mistakes) -> Option<Model<'a>> {
        let mut model = mistakes.note(Model::outline(description, mistakes))?;
        let section = |key| mistakes.note(description.section(key)).unwrap_or_default();
        for Entry { key, value } in section("variants") {
            model.variants.extend(mistakes.note(read_variants(value)).map(|variants| (key.text.clone(), variants)));
        }
        for Entry { key, value } in section("fixups") {
            let fixup = mistakes.note(Fixup::new(&model, key, value));
            model.fixups.extend(fixup.map(|fixup| (key.text.clone(), fixup)));
        }
        for Entry { key, value } in section("operations") {
            let operation = mistakes.note(key.as_name().and_then(|_| read_operation(value, &model.registers)));
            model.operations.extend(operation.map(|operation| (key.text.clone(), operation)));
        }
        if !section("modes").is_empty() {
            model.operations.insert(MEMORY.into(), TargetOperation { takes_value: vec![true], gives: Gives::Nothing });
        }
        for entry in section("sequences") {
            for sequence in mistakes.note(model.read_sequence(entry)).into_iter().flatten() {
                if model.sequences.iter().any(|other| other.function() == sequence.function()) {
                    let name = variant_name(&sequence.name, &sequence.environment, ".");
                    mistakes.add(entry.key.place.mistake(format_args!("there is already a sequence `{name}`")));
                }
                model.sequences.push(sequence);
            }
        }
        let formats = section("formats").into_iter().map(|format| opcodes::of_format(&model, format, mistakes));
        let pseudos = section("pseudos").into_iter().map(|pseudo| opcodes::of_pseudo(&model, pseudo, mistakes));
        let modes = section("modes").into_iter().map(|mode| opcodes::of_mode(&model, mode, mistakes));
        let all = modes.chain(formats).chain(pseudos);
        let opcodes: Vec<_> = all.filter_map(|opcodes| mistakes.note(opcodes)).flatten().collect();
        opcodes.into_iter().for_each(|opcode| model.add_opcode(opcode, mistakes));
        let short = section("formats").into_iter().map(|format| opcodes::of_short_format(&model, format, mistakes));
        let short: Vec<_> = short.filter_map(|opcodes| mistakes.note(opcodes)).flatten().collect();
        short.into_iter().for_each(|opcode| model.add_opcode(opcode, mistakes));
        mistakes.is_empty().then_some(model)
    }

    fn outline(description: &'a Node, mistakes: &Mistakes) -> Result<Model<'a>> {
        let version = description.need("version").map_err(|mistake| mistake.help("start with `version = 1`"))?;
        if version.int::<i64>()? != VERSION {
            return Err(version.place.mistake(format_args!("this tdgen reads descriptions of version {VERSION}")));
        }
        let target = description.need("target")?;
        let names = |key, most: usize| {
            let words = target.words_at(key)?;
            match words.get(most) {
                Some(extra) => Err(extra.place.mistake(format_args!("`{key}` may list at most {most} names"))),
                None => Ok(words.into_iter().map(|word| word.text).collect()),
            }
        };
        let pointer_bits = target.need("pointer_bits")?;
        if !matches!(pointer_bits.int()?, 32 | 64) {
            return Err(pointer_bits.place.mistake("an address has 32 or 64 bits"));
        }
        let features: Vec<String> = names("features", 64)?;
        let own = Model::mask(&target.words_at("default_features")?, &features, "feature")?;
        Ok(Model {
            description,
            definitions: Definitions::new(description, mistakes)?,
            pointer: Type::int(pointer_bits.int()?),
            features,
            available: if description.get("processors").is_some() { own } else { u64::MAX },
            traits: names("traits", 32)?,
            status: names("status", 8)?,
            registers: Registers::new(description)?,
            variants: IndexMap::new(),
            fixups: IndexMap::new(),
            operations: IndexMap::new(),
            opcodes: Vec::new(),
            sequences: Vec::new(),
            by_name: IndexMap::new(),
        })
    }

    fn add_opcode(&mut self, opcode: Opcode, mistakes: &Mistakes) {
        if crate::expression::is_built_in(&opcode.name) || self.definitions.functions.contains_key(&opcode.name) {
            let mistake = opcode.place.mistake(format_args!("`{}` is the name of a function", opcode.name));
            return mistakes.add(mistake.help("rename the opcode, and spell it in its `syntax`"));
        }
        let namesakes = self.by_name.entry(opcode.name.clone()).or_default();
        if namesakes.iter().any(|&other| self.opcodes[other].full_name() == opcode.full_name()) {
            let mistake = opcode.place.mistake(format_args!("there is already an opcode `{}`", opcode.full_name()));
            return mistakes.add(mistake.help("give its format a `suffix`, or rename it and give it a `mnemonic`"));
        }
        namesakes.push(self.opcodes.len());
        self.opcodes.push(opcode);
    }

    /// Whether its threads are the lanes of a wave.
    pub fn has_waves(&self) -> bool {
        self.description.get("simt").is_some()
    }

    pub fn opcode_names(&self) -> impl Iterator<Item = &String> {
        self.by_name.keys()
    }

    /// The variants of the opcode `name`, by number.
    pub fn opcodes_named(&self, name: &str) -> Option<impl Iterator<Item = (usize, &Environment)>> {
        Some(self.by_name.get(name)?.iter().map(|&number| (number, &self.opcodes[number].environment)))
    }

    /// Every combination of a variant from each of the named `sets`.
    pub fn variants(&self, sets: &[Word]) -> Result<Vec<Environment>> {
        sets.iter().try_fold(vec![Environment::default()], |all, set| {
            let unknown = || set.place.unknown("set of variants", &set.text, self.variants.keys());
            let variants = self.variants.get(&set.text).ok_or_else(unknown)?;
            Ok(all.iter().flat_map(|own| variants.iter().map(|variant| own.join(variant))).collect())
        })
    }

    /// A bit for each of `words`, by its position in `known`.
    pub fn mask(words: &[Word], known: &[String], kind: &str) -> Result<u64> {
        words.iter().try_fold(0, |mask, word| {
            let bit = known.iter().position(|own| *own == word.text);
            Ok(mask | 1 << bit.ok_or_else(|| word.place.unknown(kind, &word.text, known))?)
        })
    }

    /// Reads `"name(a, b) for sets" = [ways]`.
    fn read_sequence(&self, Entry { key, value }: &Entry) -> Result<Vec<Sequence>> {
        let (head, sets) = key.text.split_once(" for ").unwrap_or((&key.text, &key.text[..0]));
        let (name, parameters) = signature(&key.part(head))?;
        let sequence = |environment: Environment| {
            let ways = value.list()?.iter().map(|way| Expr::parse(&environment.filled(&way.word()?)));
            Ok(Sequence {
                name: name.clone(),
                parameters: parameters.clone(),
                ways: ways.collect::<Result<_>>()?,
                environment,
            })
        };
        self.variants(&key.part(sets).split())?.into_iter().map(sequence).collect()
    }
}

fn read_variants(list: &Node) -> Result<Vec<Environment>> {
    let read = |variant: &Node| {
        let mut environment = Environment::default();
        variant.entries()?.try_for_each(|entry| environment.add(entry))?;
        Ok(environment)
    };
    list.list()?.iter().map(read).collect()
}

/// Reads `(a: value, n: number) -> number`. The result may also be a type, for a register, or be left out.
fn read_operation(signature: &Node, registers: &Registers) -> Result<TargetOperation> {
    let word = signature.word()?;
    let malformed = || word.place.mistake("expected a signature such as `(a: value, n: number) -> number`");
    let (parameters, result) =
        word.text.strip_prefix('(').and_then(|rest| rest.split_once(')')).ok_or_else(malformed)?;
    let takes_value = parameters.split_terminator(',').map(|parameter| match parameter.split_once(':') {
        Some((_, kind)) if ["value", "number"].contains(&kind.trim()) => Ok(kind.trim() == "value"),
        _ => Err(malformed()),
    });
    let gives = match result.split_whitespace().collect::<Vec<_>>()[..] {
        [] => Gives::Nothing,
        ["->", "number"] => Gives::Number,
        ["->", ty] => Gives::Register(registers.need_holder(Type::parse(&word.part(ty))?, word.place)?.0),
        _ => return Err(malformed()),
    };
    Ok(TargetOperation { takes_value: takes_value.collect::<Result<_>>()?, gives })
}
