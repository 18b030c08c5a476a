//! Only the tests of this crate matter: they check a target that has faults planted in it.
