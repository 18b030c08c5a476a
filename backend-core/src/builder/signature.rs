//! What a function takes and returns.

use crate::ir::{CallFlags, Convention, Passing, PassingFlags, Type};
use smallvec::SmallVec;

/// A parameter or a result. A [`Type`] converts to one that C passes as it does an `int`, a `bool` or a float.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub(super) ty: Type,
    pub(super) passing: Passing,
}

impl Parameter {
    fn with(ty: Type, flags: PassingFlags) -> Self {
        Parameter { ty, passing: Passing { flags, ..Passing::default() } }
    }

    /// An integer that is extended with its sign where the convention says so, as C's `signed char` and `short` are.
    pub fn signed(ty: Type) -> Self {
        Parameter::with(ty, PassingFlags::SIGN_EXTEND)
    }

    /// One that is extended with zeros, as `unsigned char` and `unsigned short` are.
    pub fn unsigned(ty: Type) -> Self {
        Parameter::with(ty, PassingFlags::ZERO_EXTEND)
    }

    /// An address in an address space. Only a GPU kernel needs to say that a parameter is one.
    pub fn address(ty: Type, space: u8) -> Self {
        Parameter { ty, passing: Passing { flags: PassingFlags::POINTER, space, ..Passing::default() } }
    }

    /// The address at which a function leaves a struct that C returns in memory.
    pub fn struct_return(pointer: Type) -> Self {
        Parameter::with(pointer, PassingFlags::POINTER | PassingFlags::STRUCT_RETURN)
    }
}

impl From<Type> for Parameter {
    fn from(ty: Type) -> Self {
        match ty {
            Type::I1 => Parameter::unsigned(ty),
            Type::I8 | Type::I16 | Type::I32 => Parameter::signed(ty),
            _ => Parameter::with(ty, PassingFlags::empty()),
        }
    }
}

/// The parameters and results of a function, and how it is called.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    pub(super) parameters: SmallVec<Parameter, 4>,
    pub(super) results: SmallVec<Parameter, 1>,
    pub(super) convention: Convention,
    pub(super) flags: CallFlags,
}

impl Signature {
    /// A function of the C convention that returns nothing.
    pub fn new(parameters: impl IntoIterator<Item: Into<Parameter>>) -> Self {
        Signature { parameters: parameters.into_iter().map(Into::into).collect(), ..Signature::default() }
    }

    /// Adds a result. There may be several.
    pub fn returning(mut self, result: impl Into<Parameter>) -> Self {
        self.results.push(result.into());
        self
    }

    /// It takes any further arguments, as `printf` does.
    pub fn variadic(self) -> Self {
        self.with_flags(CallFlags::VARIADIC)
    }

    /// Says more of its calls, such as that they never return.
    pub fn with_flags(self, flags: CallFlags) -> Self {
        Signature { flags: self.flags | (flags - CallFlags::MAY_TAIL - CallFlags::MUST_TAIL), ..self }
    }

    /// Gives it another calling convention.
    pub fn with_convention(self, convention: Convention) -> Self {
        Signature { convention, ..self }
    }

    pub(super) fn has_void(&self) -> bool {
        self.parameters.iter().chain(&self.results).any(|parameter| parameter.ty == Type::VOID)
    }
}
