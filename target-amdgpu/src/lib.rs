//! The AMDGPU target: [`PROCESSORS`], generated from `description/`, and the steps that only a GPU needs.

mod arguments;
mod describe;
mod expand;
mod fences;
mod inputs;
mod loadable;
mod occupancy;
mod prepare;
mod resources;
mod scratch;
mod sources;

use backend_core::target::{Passes, Simt};

include!(concat!(env!("OUT_DIR"), "/target.rs"));

static PASSES: Passes = Passes {
    prepare: prepare::prepare,
    expand: expand::expand,
    misfits: sources::misfits,
    budgets: occupancy::budgets,
    finish,
    describe: describe::describe,
    link: loadable::loadable,
};

fn simt(target: &backend_core::target::Target) -> &'static Simt {
    target.simt.expect("the description has `[simt]`")
}

fn finish(cx: &mut backend_core::Context, function: &mut backend_core::machine::Function) -> backend_core::Result<()> {
    resources::count_registers(cx.target, function);
    scratch::set_up(simt(cx.target), function);
    fences::drop_repeated_waits(cx.target, function);
    backend_core::timing::insert_waits(cx, function, cx.target.convention(function.convention).is_entry);
    backend_core::timing::avoid_hazards(cx, function);
    // Nothing else uses it, so any jump may be made long.
    function.frame.reserved.insert(cx.target.frame.scratch);
    Ok(())
}
