//! What an input may hold. Anything past a limit is refused.

/// The size of a file.
pub const INPUT_BYTES: usize = u32::MAX as usize;
/// How deep types and constants nest.
pub const NESTING: u32 = 200;
/// The scalars in a struct or array that is used as a value. Those in memory have no limit.
pub const AGGREGATE_SCALARS: u32 = 4096;
/// The size of a vector.
pub const VECTOR_BITS: u64 = 1 << 20;
/// The size of a type.
pub const TYPE_BYTES: u64 = 1 << 62;
/// How far into a variable its last non-zero byte lies.
pub const INITIALIZED_BYTES: u64 = 1 << 31;
/// The parts of one constant that an instruction uses, or of one expression in a variable.
pub const CONSTANT_PARTS: u32 = 1 << 20;
/// The parts of all the variables of a module.
pub const DATA_PARTS: u32 = 1 << 28;
/// The values of one function, once its aggregates are flattened.
pub const FUNCTION_VALUES: usize = 1 << 26;
/// The alignment of anything. One of 2^32, which LLVM allows, is taken for this.
pub const ALIGNMENT: u64 = 1 << 31;
