//! What the names in an expression stand for.

use super::{Expr, Pure, Val, signature};
use crate::ir::{FLOAT_CONDITIONS, INT_CONDITIONS, Type};
use crate::mistake::{Mistakes, Result};
use crate::source::{Data, Entry, Node, Word};
use indexmap::IndexMap;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

/// A description's constants, functions and patterns.
#[derive(Default)]
pub struct Definitions {
    pub constants: IndexMap<String, i64>,
    pub functions: IndexMap<String, Definition>,
    pub patterns: IndexMap<String, Definition>,
}

#[derive(Clone)]
pub struct Definition {
    pub parameters: Vec<String>,
    pub body: Expr,
}

impl Definition {
    pub fn read_all(entries: &[&Entry], mistakes: &Mistakes) -> IndexMap<String, Definition> {
        let read = |entry: &&Entry| {
            let (name, parameters) = signature(&entry.key)?;
            Ok((name, Definition { parameters, body: Expr::parse(&entry.value.word()?)? }))
        };
        entries.iter().filter_map(|entry| mistakes.note(read(entry))).collect()
    }
}

impl Definitions {
    pub fn new(description: &Node, mistakes: &Mistakes) -> Result<Definitions> {
        let conditions = INT_CONDITIONS.iter().zip(0..).chain(FLOAT_CONDITIONS.iter().zip(0..));
        let mut constants: IndexMap<_, _> = conditions.map(|(name, number)| (name.to_string(), number)).collect();
        for Entry { key, value } in description.section("constants")? {
            constants.extend(mistakes.note(value.int()).map(|value| (key.text.clone(), value)));
        }
        let functions = Definition::read_all(&description.section("functions")?, mistakes);
        Ok(Definitions {
            constants,
            functions,
            patterns: Definition::read_all(&description.section("patterns")?, mistakes),
        })
    }

    /// Its patterns, and then those of `table`.
    pub fn patterns_with(&self, table: &Node, mistakes: &Mistakes) -> Result<IndexMap<String, Definition>> {
        let mut patterns = self.patterns.clone();
        patterns.extend(Definition::read_all(&table.section("patterns")?, mistakes));
        Ok(patterns)
    }

    /// The functions and the built-in arithmetic, as Rust.
    pub fn rust(&self, mistakes: &Mistakes) -> TokenStream {
        let function = |(name, definition): (&String, &Definition)| {
            let parameters: Vec<_> = definition.parameters.iter().map(|name| format_ident!("{name}_")).collect();
            let args = parameters.iter().map(|name| Val::Number(quote!(#name))).collect();
            let body = mistakes.note(Pure::new(self, &Environment::default()).inline(name, args))?;
            let result = if body.is_bool() { quote!(bool) } else { quote!(i64) };
            let (name, body) = (format_ident!("{name}_"), body.rust());
            Some(quote!(#[inline] fn #name(#(#parameters: i64),*) -> #result { #body }))
        };
        let functions = self.functions.iter().filter_map(function);
        let builtins: TokenStream = include_str!("builtins.rs").parse().expect("this crate compiled it");
        quote!(mod number { #builtins } #(#functions)*)
    }
}

/// The settings of one variant or row: types under upper-case keys, and numbers, expressions or text under the others.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    /// The first type of each list stands for all of them, except in patterns.
    pub types: IndexMap<String, Vec<Type>>,
    pub values: IndexMap<String, Node>,
}

impl Environment {
    pub fn filled(&self, word: &Word) -> Word {
        Word { text: self.spell(&word.text, |_| true), place: word.place }
    }

    pub fn add(&mut self, Entry { key, value }: &Entry) -> Result<()> {
        if key.as_name()?.starts_with(|first: char| first.is_ascii_uppercase()) {
            let types = value.words()?.iter().map(Type::parse).collect::<Result<Vec<_>>>()?;
            if types.is_empty() {
                return Err(value.place.mistake("expected a type"));
            }
            self.types.insert(key.text.clone(), types);
        } else {
            self.values.insert(key.text.clone(), value.clone());
        }
        Ok(())
    }

    pub fn join(&self, other: &Environment) -> Environment {
        let mut joined = self.clone();
        joined.types.extend(other.types.clone());
        joined.values.extend(other.values.clone());
        joined
    }

    /// A type variable's type, or the type that `word` spells.
    pub fn ty(&self, word: &Word) -> Result<Type> {
        match self.types.get(&word.text) {
            Some(types) => Ok(types[0]),
            None if word.text.len() == 1 => Err(word.place.unknown("type variable", &word.text, self.types.keys())),
            None => Type::parse(word),
        }
    }

    pub fn text(&self, name: &str) -> Option<Word> {
        self.values.get(name).and_then(|value| value.word().ok())
    }

    /// `text` with `{bits}` filled in, and each `{setting}` that it `takes`.
    pub fn spell(&self, text: &str, takes: impl Fn(&str) -> bool) -> String {
        let text = self.size("bits").map_or(text.to_owned(), |bits| text.replace("{bits}", &bits.to_string()));
        self.values.iter().filter(|(name, _)| takes(name)).fold(text, |text, (name, setting)| {
            let number = |_| setting.int::<i64>().map(|number| number.to_string());
            text.replace(
                &format!("{{{name}}}"),
                &setting.word().map(|word| word.text).or_else(number).unwrap_or_default(),
            )
        })
    }

    /// One environment for each choice among its lists of types. `bits` and its kin stay those of the first.
    pub fn each_type(&self) -> Vec<Environment> {
        let mut fixed = self.clone();
        for name in ["bits", "bytes"] {
            let data = self.size(name).map(Data::Int);
            fixed.values.extend(data.map(|data| (name.to_owned(), Node { data, place: Default::default() })));
        }
        self.types.iter().fold(vec![fixed], |all, (name, types)| {
            let choose = |own: &Environment, ty: Type| {
                let mut chosen = own.clone();
                chosen.types[name] = vec![ty];
                chosen
            };
            all.iter().flat_map(|own| types.iter().map(|&ty| choose(own, ty))).collect()
        })
    }

    /// `bits` (of a lane), `bytes` or `lanes` of its first type.
    pub(super) fn size(&self, name: &str) -> Option<i64> {
        let ty = self.types.first()?.1[0];
        match name {
            "bits" => Some(ty.lane_bits.into()),
            "bytes" => Some(ty.bits().div_ceil(8).into()),
            "lanes" => Some(ty.lanes.max(1).into()),
            _ => None,
        }
    }
}

/// Everything that a name may stand for at one point of an expression.
pub struct Scope<'a> {
    pub definitions: &'a Definitions,
    pub environment: Environment,
    pub variables: Vec<(String, Val)>,
    /// The functions and settings being evaluated, to refuse one that needs itself.
    pub(super) active: Vec<String>,
}

impl<'a> Scope<'a> {
    pub fn new(definitions: &'a Definitions, environment: &Environment) -> Self {
        Scope { definitions, environment: environment.clone(), variables: Vec::new(), active: Vec::new() }
    }

    pub fn bind(&mut self, name: &str, value: Val) {
        self.variables.push((name.to_owned(), value));
    }

    pub fn variable(&self, name: &str) -> Option<&Val> {
        self.variables.iter().rev().find(|(own, _)| own == name).map(|(_, value)| value)
    }
}
