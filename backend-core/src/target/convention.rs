//! Calling conventions.

use super::{ClassId, Clobbers, Reg};

crate::id! {
    /// A row of the target's `conventions`.
    ConventionId(u8), "convention"
}

#[derive(Clone, Copy, Debug)]
pub struct CallingConvention {
    pub name: &'static str,
    /// The registers that a function must give back as it found them, each with the class to save it as. Neighbours of
    /// one class may be saved as a pair. The frame pointer is among them; the return address is not.
    pub callee_saved: &'static [(Reg, ClassId)],
    /// All the others.
    pub clobbers: Clobbers,
}
