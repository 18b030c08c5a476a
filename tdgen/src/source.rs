//! The files of a description, merged into one tree whose values know where they stand.

use crate::mistake::{Mistakes, Place, Result};
use indexmap::IndexMap;
use std::{fs, io, path::Path};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// The path and text of each file.
pub struct Sources {
    pub files: Vec<(String, String)>,
    /// The number of the processor that they are read for.
    processor: usize,
}

impl Sources {
    /// A description made of `files`, after the prelude that all share.
    pub fn new(files: impl IntoIterator<Item = (String, String)>) -> Sources {
        let prelude = ("shared/prelude.toml".to_owned(), include_str!("../shared/prelude.toml").to_owned());
        let plain = |(path, text): (String, String)| (path, text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
        Sources { files: [prelude].into_iter().chain(files).map(plain).collect(), processor: 0 }
    }

    pub fn for_processor(&self, processor: usize) -> Sources {
        Sources { files: self.files.clone(), processor }
    }

    /// The `.toml` files of `folder`, in the order of their names.
    pub fn read_folder(folder: &Path) -> std::result::Result<Sources, String> {
        let unreadable = |path: &Path, error: io::Error| format!("error: cannot read {}: {error}", path.display());
        let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<std::path::PathBuf> = paths.map_err(|error| unreadable(folder, error))?;
        // Editors and file managers leave hidden files beside the real ones.
        let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml") && !is_hidden(path));
        paths.sort();
        if paths.is_empty() {
            return Err(format!("error: {} has no `.toml` files", folder.display()));
        }
        let read = |path: &Path| {
            Ok((path.display().to_string(), fs::read_to_string(path).map_err(|error| unreadable(path, error))?))
        };
        paths.iter().map(|path| read(path)).collect::<std::result::Result<Vec<_>, _>>().map(Sources::new)
    }

    pub fn parse(&self, mistakes: &Mistakes) -> Node {
        let last = Place { file: self.files.len() - 1, start: 0, end: 0 };
        let mut merged = Node { data: Data::Table(IndexMap::new()), place: last };
        for (file, (_, text)) in self.files.iter().enumerate() {
            let whole = Place { file, start: 0, end: text.len() };
            let (table, errors) = DeTable::parse_recoverable(text);
            for error in errors {
                mistakes.add(whole.slice(error.span().unwrap_or(0..0)).mistake(error.message()));
            }
            let value = Spanned::new(0..0, DeValue::Table(table.into_inner()));
            merged.merge(Node::new(&value, whole, text, mistakes), mistakes);
        }
        mistakes.note(crate::processors::resolve(&mut merged, self.processor));
        merged
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub data: Data,
    /// For a string, the place of what is between its quotes.
    pub place: Place,
}

#[derive(Clone, Debug)]
pub enum Data {
    Int(i64),
    Bool(bool),
    Text(String),
    List(Vec<Node>),
    Table(IndexMap<String, Entry>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Word,
    pub value: Node,
}

/// A key, or a piece of a string.
#[derive(Clone, Debug)]
pub struct Word {
    pub text: String,
    pub place: Place,
}

impl Word {
    /// Its parts between white space.
    pub fn split(&self) -> Vec<Word> {
        self.text.split_whitespace().map(|part| self.part(part)).collect()
    }

    /// `part` must be a slice of its text.
    pub fn part(&self, part: &str) -> Word {
        Word { text: part.to_owned(), place: self.place.within(&self.text, part) }
    }

    /// It must be fit to name things in expressions and in generated code.
    pub fn as_name(&self) -> Result<&str> {
        let mut letters = self.text.chars();
        let starts_well = letters.next().is_some_and(|first| first.is_ascii_alphabetic());
        if starts_well && letters.all(|letter| letter.is_ascii_alphanumeric() || letter == '_') {
            return Ok(&self.text);
        }
        let mistake = self.place.mistake(format_args!("`{}` is not a name", self.text));
        Err(mistake.help("a name is a letter, then letters, digits and `_`"))
    }
}

impl Node {
    fn new(value: &Spanned<DeValue>, whole: Place, source: &str, mistakes: &Mistakes) -> Node {
        let unquoted = |span: std::ops::Range<usize>, text: &str| match source[span.clone()].find(text) {
            Some(offset) if !text.is_empty() => whole.slice(span.start + offset..span.start + offset + text.len()),
            _ => whole.slice(span),
        };
        let child = |value| Node::new(value, whole, source, mistakes);
        let mut place = whole.slice(value.span());
        let refuse = |message: &str| {
            mistakes.add(whole.slice(value.span()).mistake(message));
            Data::Int(0)
        };
        let data = match value.get_ref() {
            DeValue::String(text) => {
                place = unquoted(value.span(), text);
                Data::Text(text.to_string())
            }
            DeValue::Integer(int) => match i64::from_str_radix(int.as_str(), int.radix()) {
                Ok(int) => Data::Int(int),
                Err(_) => refuse("this number does not fit 64 bits"),
            },
            DeValue::Boolean(flag) => Data::Bool(*flag),
            DeValue::Array(items) => Data::List(items.iter().map(child).collect()),
            DeValue::Table(table) => {
                let entries = table.iter().map(|(key, value)| {
                    let key = Word { text: key.get_ref().to_string(), place: unquoted(key.span(), key.get_ref()) };
                    (key.text.clone(), Entry { key, value: child(value) })
                });
                Data::Table(entries.collect())
            }
            DeValue::Float(_) | DeValue::Datetime(_) => refuse("a description has no fractions or dates"),
        };
        Node { data, place }
    }

    fn merge(&mut self, other: Node, mistakes: &Mistakes) {
        let (Data::Table(own), Data::Table(entries)) = (&mut self.data, other.data) else {
            return mistakes.add(other.place.mistake("another file of the description gives this too"));
        };
        for (key, entry) in entries {
            match own.get_mut(&key) {
                Some(known) => known.value.merge(entry.value, mistakes),
                None => drop(own.insert(key, entry)),
            }
        }
    }

    /// This table, with the entries of `other` in the place of its own.
    pub fn overridden_by(&self, other: &Node) -> Node {
        let mut joined = self.clone();
        if let (Data::Table(own), Data::Table(entries)) = (&mut joined.data, &other.data) {
            own.extend(entries.clone());
        }
        Node { place: other.place, ..joined }
    }

    fn expected<T>(&self, kind: &str) -> Result<T> {
        Err(self.place.mistake(format_args!("expected {kind}")))
    }

    /// An integer that `T` can hold.
    pub fn int<T: TryFrom<i64>>(&self) -> Result<T> {
        match self.data {
            Data::Int(int) => T::try_from(int).map_err(|_| self.place.mistake(format_args!("{int} is out of range"))),
            _ => self.expected("an integer"),
        }
    }

    pub fn word(&self) -> Result<Word> {
        match &self.data {
            Data::Text(text) => Ok(Word { text: text.clone(), place: self.place }),
            _ => self.expected("a string"),
        }
    }

    /// The strings of a list, or the parts of one string.
    pub fn words(&self) -> Result<Vec<Word>> {
        match &self.data {
            Data::List(items) => items.iter().map(Node::word).collect(),
            _ => Ok(self.word()?.split()),
        }
    }

    pub fn list(&self) -> Result<&[Node]> {
        match &self.data {
            Data::List(items) => Ok(items),
            _ => self.expected("a list"),
        }
    }

    pub fn entries(&self) -> Result<impl Iterator<Item = &Entry>> {
        match &self.data {
            Data::Table(entries) => Ok(entries.values()),
            _ => self.expected("a table"),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        match &self.data {
            Data::Table(entries) => entries.get(key).map(|entry| &entry.value),
            _ => None,
        }
    }

    pub fn need(&self, key: &str) -> Result<&Node> {
        self.entries().map(drop)?;
        self.get(key).ok_or_else(|| self.place.mistake(format_args!("`{key}` is missing")))
    }

    /// The entries of the table at `key`, which may be left out.
    pub fn section(&self, key: &str) -> Result<Vec<&Entry>> {
        self.get(key).map_or(Ok(Vec::new()), |table| Ok(table.entries()?.collect()))
    }

    pub fn items(&self, key: &str) -> Result<&[Node]> {
        self.get(key).map_or(Ok(&[]), Node::list)
    }

    pub fn words_at(&self, key: &str) -> Result<Vec<Word>> {
        self.get(key).map_or(Ok(Vec::new()), Node::words)
    }

    pub fn word_at(&self, key: &str) -> Result<Option<Word>> {
        self.get(key).map(Node::word).transpose()
    }

    pub fn text_or(&self, key: &str, default: &str) -> Result<String> {
        Ok(self.word_at(key)?.map_or_else(|| default.to_owned(), |word| word.text))
    }

    pub fn int_or<T: TryFrom<i64>>(&self, key: &str, default: T) -> Result<T> {
        self.get(key).map_or(Ok(default), Node::int)
    }

    pub fn flag(&self, key: &str) -> Result<bool> {
        match self.get(key) {
            None => Ok(false),
            Some(Node { data: Data::Bool(flag), .. }) => Ok(*flag),
            Some(other) => other.expected("`true` or `false`"),
        }
    }
}
