//! What is wrong with a description, and where.

use crate::source::Sources;
use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;

pub type Result<T> = std::result::Result<T, Mistake>;

/// A range of bytes in one file of a description.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub file: usize,
    pub start: usize,
    pub end: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mistake {
    pub place: Place,
    pub message: String,
    pub help: Option<String>,
    /// It is about the types of one variant, and may not hold of the others.
    pub is_mismatch: bool,
}

impl Place {
    pub fn mistake(self, message: impl Display) -> Mistake {
        Mistake { place: self, message: message.to_string(), help: None, is_mismatch: false }
    }

    pub fn mismatch(self, message: impl Display) -> Mistake {
        Mistake { is_mismatch: true, ..self.mistake(message) }
    }

    /// `name` is no `kind`; suggests the nearest of those that are `known`.
    pub fn unknown(self, kind: &str, name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Mistake {
        let known: Vec<String> = known.into_iter().map(|known| known.as_ref().to_owned()).collect();
        let nearest = known.iter().map(|known| (strsim::damerau_levenshtein(name, known), known)).min();
        let mistake = self.mistake(format_args!("unknown {kind} `{name}`"));
        match nearest {
            Some((distance, nearest)) if distance <= name.len().div_ceil(3) || known.len() > 16 => {
                mistake.help(format_args!("did you mean `{nearest}`?"))
            }
            Some(_) => mistake.help(format_args!("expected one of `{}`", known.join("`, `"))),
            None => mistake.help(format_args!("the description has no {kind} yet")),
        }
    }

    /// The part of this place that holds `part`, which is a slice of the `whole` text there.
    pub fn within(self, whole: &str, part: &str) -> Place {
        let offset = part.as_ptr() as usize - whole.as_ptr() as usize;
        self.slice(offset..offset + part.len())
    }

    pub fn slice(self, range: std::ops::Range<usize>) -> Place {
        Place { start: (self.start + range.start).min(self.end), end: (self.start + range.end).min(self.end), ..self }
    }
}

impl Mistake {
    pub fn help(self, help: impl Display) -> Mistake {
        Mistake { help: Some(help.to_string()), ..self }
    }

    /// The message, with the line that it is about.
    pub fn render(&self, sources: &Sources) -> String {
        let (path, text) = &sources.files[self.place.file];
        let mark = AnnotationKind::Primary
            .span(text.floor_char_boundary(self.place.start)..text.ceil_char_boundary(self.place.end));
        let snippet = Snippet::source(text).path(path).annotation(mark);
        let help = self.help.iter().map(|help| Level::HELP.message(help));
        Renderer::plain().render(&[Level::ERROR.primary_title(&self.message).element(snippet).elements(help)])
    }
}

/// Gathers mistakes, so that one run reports them all.
#[derive(Default)]
pub struct Mistakes {
    found: RefCell<Vec<Mistake>>,
    /// For each alternative of a rule: why it suited no variant so far, or none once it has suited one.
    unsuited: RefCell<BTreeMap<(Place, usize), Option<Mistake>>>,
}

impl Mistakes {
    pub fn add(&self, mistake: Mistake) {
        self.found.borrow_mut().push(mistake);
    }

    /// The value, or none with the mistake noted.
    pub fn note<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|mistake| self.add(mistake)).ok()
    }

    /// As `note`, for the `index`th alternative at `place`, which need only suit some of its variants.
    pub fn note_variant<T>(&self, place: Place, index: usize, result: Result<T>) -> Option<T> {
        let mut unsuited = self.unsuited.borrow_mut();
        match result {
            Err(mistake) if mistake.is_mismatch => {
                unsuited.entry((place, index)).or_insert(Some(mistake));
                None
            }
            _ => {
                unsuited.insert((place, index), None);
                self.note(result)
            }
        }
    }

    pub fn extend(&self, other: Mistakes) {
        self.found.borrow_mut().extend(other.all());
    }

    fn all(&self) -> Vec<Mistake> {
        let mut all = self.found.borrow().clone();
        all.extend(self.unsuited.borrow().values().flatten().cloned());
        all.sort_by_key(|mistake| mistake.place);
        all.dedup_by_key(|mistake| mistake.place);
        all
    }

    pub fn is_empty(&self) -> bool {
        self.all().is_empty()
    }

    pub fn report(&self, sources: &Sources) -> String {
        self.all().iter().map(|mistake| mistake.render(sources)).collect::<Vec<_>>().join("\n\n")
    }
}
