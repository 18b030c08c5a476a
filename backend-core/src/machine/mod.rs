//! Machine IR: a target's instructions over virtual registers in SSA form, and later over real ones.
//!
//! - Each block ends with one instruction that `ENDS`. Its label operands name edges, not blocks, so an edge can be
//!   redirected without touching it.
//! - An edge out of an indirect branch or an `AFTER_INVOKE` cannot be split. It has no arguments, and leads to a block
//!   with no other predecessor. Any other edge may be critical.
//! - Status registers are live only within a block, from the instruction that `writes` one to those that read it.
//! - Until the blocks are laid out, `layout` holds the reachable ones in reverse postorder.

mod frame;
mod function;
mod operand;
mod parse;
mod print;
mod tokens;
mod verify;

pub use crate::ir::{Block, Location};
pub use frame::*;
pub use function::*;
pub use operand::*;
pub use parse::{parse, target_name};
pub use print::print;
pub use verify::verify;
