//! The stages for a machine whose threads are the lanes of a wave. A description switches them on with `[simt]`. Only
//! AMDGPU does, as the other targets are CPUs; nothing here names it.
//!
//! Each lane follows the *logical* graph, which is the function's own. The wave follows a *linear* one: it runs the
//! blocks in one fixed order, each under the mask of the lanes that have come to it, and skips those that none has.
//! Branches on which all lanes agree stay as they are. That is the partial linearization of Moll and Hack (2018).
//!
//! Vector registers are allocated on the logical graph, where a lane is just like a CPU. Then the graph is made linear,
//! and the same allocator runs again for the scalar registers and the masks.

mod accesses;
mod addresses;
mod allocate;
mod arrays;
mod fit;
mod lanes;
mod linearize;
mod merge;
mod moves;
mod prepare;
mod schedule;
mod shape;
mod shared_memory;
mod uniformity;
mod waves;
mod words;

pub use accesses::tidy_accesses;
pub use allocate::allocate;
pub use arrays::promote_arrays;
pub use fit::fit;
pub use prepare::prepare;
pub use shared_memory::SharedMemory;
pub use uniformity::find_uniformity;

use crate::ir::{Function, Value};

/// Lets `visit` write each block anew. It appends the instruction that it is given, or what takes its place.
pub fn rewrite_blocks<E>(
    ir: &mut Function,
    mut visit: impl FnMut(&mut Function, Value) -> Result<(), E>,
) -> Result<(), E> {
    for block in ir.blocks.ids() {
        let edges = ir.blocks[block].edges;
        for position in ir.begin_block(block).range() {
            let value = ir.order[position];
            ir.location = ir[value].location;
            visit(ir, value)?;
        }
        // The block may have become several.
        ir.blocks[ir.current].edges = edges;
    }
    Ok(())
}

/// Appends `value` as a copy of `other`.
pub fn redefine(ir: &mut Function, value: Value, other: Value) {
    ir[value] =
        crate::ir::Inst { location: ir.location, ..crate::ir::Inst::new(crate::ir::Op::Copy, ir.ty(value), [other]) };
    ir.append(value);
}
