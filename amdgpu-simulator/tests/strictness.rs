//! Each thing that the simulator stops at, beside the nearest code that it lets pass.

use amdgpu_simulator::{CodeObject, Device, Grid, Value};
use std::process::Command;

/// Runs `body` in one lane, with a buffer's address in `s[2:3]`, and gives that buffer's word.
fn run(processor: &str, body: &str) -> Result<u32, String> {
    let own = match processor {
        "gfx1100" => ".amdhsa_wavefront_size32 1",
        _ => ".amdhsa_accum_offset 8",
    };
    let text = format!(
        "
.globl test
.p2align 8
test:
  s_load_dwordx2 s[2:3], s[0:1], 0
  s_waitcnt lgkmcnt(0)
  {}
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel test
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_system_sgpr_workgroup_id_x 0
  .amdhsa_next_free_vgpr 8
  .amdhsa_next_free_sgpr 8
  .amdhsa_group_segment_fixed_size 8
  .amdhsa_private_segment_fixed_size 4
  .amdhsa_enable_private_segment 1
  {own}
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - {{ .name: test, .symbol: test.kd, .args: [{{ .offset: 0, .size: 8, .value_kind: global_buffer }}],
      .kernarg_segment_size: 8, .kernarg_segment_align: 8, .group_segment_fixed_size: 8, .private_segment_fixed_size: 4,
      .wavefront_size: 32, .sgpr_count: 8, .vgpr_count: 8, .max_flat_workgroup_size: 64 }}
.end_amdgpu_metadata
",
        body.replace("; ", "\n")
    );
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("test.s"), text).unwrap();
    let assemble = format!("llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu={processor} -filetype=obj test.s -o test.o");
    for line in [&assemble, "ld.lld-22 -shared test.o -o test.hsaco"] {
        let mut words = line.split(' ');
        assert!(Command::new(words.next().unwrap()).args(words).current_dir(&folder).status().unwrap().success());
    }
    let object = CodeObject::read(&std::fs::read(folder.path().join("test.hsaco")).unwrap()).unwrap();
    let mut device = Device::new(&object);
    let buffer = device.buffer(&20u32.to_le_bytes());
    device
        .launch("test", Grid::new([1; 3], [1; 3]), &[Value::Address(buffer)])
        .map_err(|error| format!("{error:#}"))?;
    Ok(u32::from_le_bytes(device.read(buffer, 4).unwrap().try_into().unwrap()))
}

/// `body` leaves its result in `v1`. It gives `expected` with `right` for its `#`, and stops for `cause` with `wrong`.
fn check(processor: &str, body: &str, (right, expected): (&str, u32), (wrong, cause): (&str, &str)) {
    let with = |part| run(processor, &format!("{}; global_store_dword v0, v1, s[2:3]", body.replace('#', part)));
    assert_eq!(with(right), Ok(expected));
    let error = with(wrong).expect_err(cause);
    assert!(error.contains(cause), "{error}");
}

#[test]
fn a_load_needs_its_wait() {
    let body =
        "global_load_dword v1, v0, s[2:3]; global_load_dword v2, v0, s[2:3]; s_waitcnt vmcnt(#); v_not_b32 v1, v1";
    check("gfx1100", body, ("1", !20), ("2", "before its wait"));
}

#[test]
fn scalar_loads_end_in_any_order() {
    let body = "s_load_dword s4, s[2:3], 0; s_load_dword s5, s[2:3], 0; s_waitcnt lgkmcnt(#); v_mov_b32 v1, s4";
    check("gfx1100", body, ("0", 20), ("1", "before its wait"));
}

#[test]
fn hazards_are_met() {
    let body = "v_sqrt_f32 v1, 4.0; #; v_cvt_u32_f32 v1, v1";
    check("gfx1100", body, ("s_waitcnt_depctr 0xfff", 2), ("s_nop 7", "transcendental_result"));
    let body = "v_cmp_eq_u32 vcc, 0, v0; s_nop #; v_cndmask_b32 v1, 3, 5, vcc";
    check("gfx942", body, ("1", 5), ("0", "scalar_operand"));
}

#[test]
fn never_written_bits_decide_nothing() {
    let body = "v_mov_b32 v1, 7; s_and_b32 s4, s5, #; s_cbranch_scc0 1; v_mov_b32 v1, 8";
    check("gfx1100", body, ("0", 7), ("4", "decides a branch"));
    let body = "v_mov_b32 v3, 4; ds_store_b32 v0, v0; ds_load_b32 v2, #; s_waitcnt 0; global_load_dword v1, v2, s[2:3]; s_waitcnt 0";
    check("gfx1100", body, ("v0", 20), ("v3", "decides an address"));
}

#[test]
fn the_descriptor_is_a_limit() {
    check("gfx1100", "v_mov_b32 v1, 1; v_mov_b32 v#, 0", ("7", 1), ("8", "beyond the declared registers"));
    check("gfx1100", "v_mov_b32 v1, 1; ds_store_b32 v0, v1 offset:#", ("4", 1), ("5", "beyond its memory"));
    check("gfx1100", "v_mov_b32 v1, 1; scratch_store_b32 v0, v1, off offset:#", ("0", 1), ("4", "beyond its memory"));
    check("gfx1100", "v_mov_b32 v1, 1; global_store_b8 v0, v1, s[2:3] offset:#", ("3", 1), ("4", "outside writable"));
}
