//! How many waves of a kernel one SIMD runs at once, and how many registers that leaves each.

use crate::names::{FEATURE_gfx9, FEATURE_gfx942};
use backend_core::Context;
use backend_core::ir::Attributes;
use backend_core::machine::Function;
use backend_core::target::{Budget, Simt, Target};

const SIMDS: u32 = 4;
const LARGEST_GROUP: u32 = 1024;
/// An instruction names no more.
const MOST_VECTOR_REGISTERS: u32 = 256;
/// Those that a call's arguments may take, and the first few that it preserves.
const LEAST_WITH_CALLS: u32 = 48;

/// The numbers of an attribute such as `"1,256"`.
fn range(attributes: Option<&Attributes>, key: &str) -> [Option<u32>; 2] {
    let mut numbers = attributes.and_then(|own| own.get(key)).unwrap_or_default().split(',');
    [(); 2].map(|()| numbers.next().and_then(|text| text.trim().parse().ok()).filter(|&number| number > 0))
}

pub fn largest_group(attributes: Option<&Attributes>) -> u32 {
    range(attributes, "amdgpu-flat-work-group-size")[1].map_or(LARGEST_GROUP, |size| size.min(LARGEST_GROUP))
}

fn waves_in_group(simt: &Simt, attributes: Option<&Attributes>) -> u32 {
    largest_group(attributes).div_ceil(simt.limit("lanes"))
}

fn registers_for(simt: &Simt, waves: u32) -> u32 {
    let granule = simt.limit("vector_granule");
    simt.limit("vector_registers") / waves / granule * granule
}

/// The most waves that anything but registers allows, and what that is.
fn ceiling(simt: &Simt, attributes: Option<&Attributes>, shared_bytes: u32) -> (u32, &'static str) {
    let (most, group) = (simt.limit("waves"), waves_in_group(simt, attributes));
    let slots = (most * SIMDS / group).min(if group > 1 { simt.limit("groups") } else { u32::MAX });
    let waves_of = |groups: u32| (groups * group).div_ceil(SIMDS).max(1);
    let limits = [
        (most, "the processor"),
        (waves_of(slots), "the work-group size"),
        (waves_of(slots.min(simt.limit("shared_bytes") / shared_bytes.max(1))), "shared memory"),
        (range(attributes, "amdgpu-waves-per-eu")[1].unwrap_or(most), "amdgpu-waves-per-eu"),
    ];
    limits.into_iter().min_by_key(|limit| limit.0).expect("there are limits")
}

/// The vector registers and the accumulators that a caller and its callees may use, wherever they were compiled.
pub fn registers_in_calls(target: &Target, attributes: Option<&Attributes>) -> [u32; 2] {
    let share = share_of_file(crate::simt(target), attributes);
    let has_accumulators = target.default_features & FEATURE_gfx9 != 0
        && attributes.and_then(|own| own.get("amdgpu-agpr-alloc")) != Some("0");
    let each = if has_accumulators && target.default_features & FEATURE_gfx942 != 0 { share / 2 } else { share };
    let each = each.clamp(LEAST_WITH_CALLS, MOST_VECTOR_REGISTERS);
    [each, if has_accumulators { each } else { 0 }]
}

/// The most of the register file that a function may use: all of a work-group must run at once.
fn share_of_file(simt: &Simt, attributes: Option<&Attributes>) -> u32 {
    let asked = range(attributes, "amdgpu-waves-per-eu")[0].unwrap_or(1).min(simt.limit("waves"));
    let most = registers_for(simt, asked.max(waves_in_group(simt, attributes).div_ceil(SIMDS)));
    range(attributes, "amdgpu-num-vgpr")[0]
        .map_or(most, |asked| asked.clamp(LEAST_WITH_CALLS / 2, most.max(LEAST_WITH_CALLS / 2)))
}

pub fn budgets(cx: &Context, function: &Function) -> Vec<Budget> {
    let (simt, attributes) = (crate::simt(cx.target), cx.module.attributes_of(function.symbol));
    let (highest, _) = ceiling(simt, attributes, simt.noted(&function.info, "shared_bytes") as u32);
    let calls = !function.clobbers.is_empty() || !cx.target.convention(function.convention).is_entry;
    let least = if calls { LEAST_WITH_CALLS } else { 0 };
    let most = match calls {
        true => registers_in_calls(cx.target, attributes)[0],
        false => share_of_file(simt, attributes).min(MOST_VECTOR_REGISTERS),
    };
    let tighter =
        (1..=highest).rev().map(|waves| registers_for(simt, waves)).filter(|count| (least..most).contains(count));
    // Accumulators are a file of their own, or the rest of the one file. No call saves them.
    let aside = match cx.options.max_registers.map_or(most, |limit| most.min(limit.into())) {
        _ if calls || cx.features & FEATURE_gfx9 == 0 => 0,
        used if cx.features & FEATURE_gfx942 != 0 => {
            share_of_file(simt, attributes).saturating_sub(used.max(32).next_multiple_of(4) + 8)
        }
        _ => most,
    };
    let mut budgets: Vec<Budget> =
        tighter.chain([most]).map(|count| Budget { vectors: count as u16, aside: aside as u16 }).collect();
    budgets.dedup();
    budgets
}

/// A kernel's occupancy, and what keeps it from being higher.
pub fn occupancy(
    simt: &Simt,
    attributes: Option<&Attributes>,
    shared_bytes: u32,
    scalars: u32,
    vectors: u32,
) -> (u32, &'static str) {
    let by_vectors = simt.limit("vector_registers") / vectors.max(1).next_multiple_of(simt.limit("vector_granule"));
    let by_scalars =
        Some(simt.limit("scalar_registers") / scalars.max(1)).filter(|&waves| waves > 0).unwrap_or(u32::MAX);
    let limits =
        [ceiling(simt, attributes, shared_bytes), (by_vectors, "vector registers"), (by_scalars, "scalar registers")];
    limits.into_iter().min_by_key(|limit| limit.0).expect("there are limits")
}
