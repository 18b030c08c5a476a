//! Why an input was refused.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refusal, with as much of its place as is known. It is one pointer wide, so that results stay in registers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    message: String,
    function: Option<String>,
    place: Option<String>,
}

impl Error {
    #[cold]
    pub fn new(message: impl fmt::Display) -> Self {
        Error(Box::new(Details { message: message.to_string(), function: None, place: None }))
    }

    /// Valid input that cannot be compiled.
    #[cold]
    pub fn unsupported(construct: impl fmt::Display) -> Self {
        Error::new(format_args!("cannot compile {construct}"))
    }

    /// Names the function, unless one is named already.
    #[cold]
    pub fn in_function(mut self, name: impl fmt::Display) -> Self {
        self.0.function.get_or_insert_with(|| name.to_string());
        self
    }

    /// Gives the place in the input (`12:5`, `bit 4711`), unless one is given already.
    #[cold]
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        self.0.place.get_or_insert_with(|| place.to_string());
        self
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn function(&self) -> Option<&str> {
        self.0.function.as_deref()
    }

    pub fn place(&self) -> Option<&str> {
        self.0.place.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = self.place() {
            write!(out, "{place}: ")?;
        }
        if let Some(function) = self.function() {
            write!(out, "in function `{function}`: ")?;
        }
        out.write_str(self.message())
    }
}

impl std::error::Error for Error {}

/// Returns an [`Error`] with a formatted message.
#[macro_export]
macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::Error::new(format_args!($($message)*))) };
}
