//! Where a kernel's arguments lie, and what its metadata says of each.

use crate::inputs::says;
use backend_core::ir::{Argument, Attributes, Function, Kernel, PassingFlags, Pointee};
use backend_core::target::Simt;
use backend_core::{Error, Result};
use rmpv::Value;

pub const CONSTANT_SPACE: u8 = 4;
const IMPLICIT_BYTES: u32 = 256;

/// The arguments that a runtime adds: the offset, size and name of each, and the attribute that does without it.
const HIDDEN: &[(u32, u32, &str, &str)] = &[
    (0, 4, "block_count_x", ""),
    (4, 4, "block_count_y", ""),
    (8, 4, "block_count_z", ""),
    (12, 2, "group_size_x", ""),
    (14, 2, "group_size_y", ""),
    (16, 2, "group_size_z", ""),
    (18, 2, "remainder_x", ""),
    (20, 2, "remainder_y", ""),
    (22, 2, "remainder_z", ""),
    (40, 8, "global_offset_x", ""),
    (48, 8, "global_offset_y", ""),
    (56, 8, "global_offset_z", ""),
    (64, 2, "grid_dims", ""),
    (80, 8, "hostcall_buffer", "amdgpu-no-hostcall-ptr"),
    (88, 8, "multigrid_sync_arg", "amdgpu-no-multigrid-sync-arg"),
    (96, 8, "heap_v1", "amdgpu-no-heap-ptr"),
    (104, 8, "default_queue", "amdgpu-no-default-queue"),
    (112, 8, "completion_action", "amdgpu-no-completion-action"),
    (120, 4, "dynamic_lds_size", ""),
    (200, 8, "queue_ptr", "amdgpu-no-queue-ptr"),
];

pub struct Layout {
    pub offsets: Vec<u32>,
    pub implicit_offset: u32,
    pub bytes: u32,
}

pub type Entries = Vec<(&'static str, Value)>;

/// A map, in the order of its keys.
pub fn map(mut entries: Entries) -> Value {
    entries.sort_by_key(|entry| entry.0);
    Value::Map(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
}

fn annotation<'a>(kernel: &'a Kernel, name: &str) -> &'a [String] {
    kernel.annotations.iter().find(|own| own.0 == name).map_or(&[], |own| &own.1)
}

pub fn required_group_size(ir: &Function) -> Option<[u32; 3]> {
    let [x, y, z] = annotation(ir.kernel.as_ref()?, "reqd_work_group_size") else { return None };
    Some([x.parse().ok()?, y.parse().ok()?, z.parse().ok()?])
}

/// Also notes the sizes, and leaves the part of the metadata that only the IR knows as the function's `interface`.
pub fn lay_out(simt: &Simt, attributes: Option<&Attributes>, ir: &mut Function, has_implicit: bool) -> Result<Layout> {
    let kernel = ir.kernel.as_deref().expect("it is a kernel");
    if kernel.pointees.len() != ir.parameters.len() {
        return Err(Error::unsupported("a kernel that takes an aggregate other than `byref`"));
    }
    let (mut offsets, mut described, mut end, mut most) = (Vec::new(), Vec::new(), 0u32, 4);
    for (index, argument) in ir.arguments[ir.parameters].iter().enumerate() {
        let ty = ir.ty(argument.value);
        let natural = ty.bytes().next_power_of_two();
        let (size, alignment) = match argument.passing.bytes {
            0 => (natural, if ty.is_vector() { natural } else { natural.min(8) }),
            bytes => (bytes, 1 << argument.passing.alignment),
        };
        let offset = end.next_multiple_of(alignment);
        let fits = offset.checked_add(size).filter(|&end| end < 1 << 20);
        (end, most) =
            (fits.ok_or_else(|| Error::unsupported("kernel arguments of a megabyte or more"))?, most.max(alignment));
        offsets.push(offset);
        described.push(describe(
            simt,
            kernel,
            index,
            argument,
            vec![(".offset", offset.into()), (".size", size.into())],
        ));
    }
    let implicit_offset = end.next_multiple_of(8);
    if has_implicit {
        let is_dynamic = |own: &Argument| {
            own.passing.flags.contains(PassingFlags::POINTER) && own.passing.space == simt.shared_space
        };
        let has_dynamic =
            simt.noted(&ir.info, "dynamic_shared_alignment") != 0 || ir.arguments[ir.parameters].iter().any(is_dynamic);
        let present =
            HIDDEN.iter().filter(|own| !says(attributes, own.3) && (has_dynamic || own.2 != "dynamic_lds_size"));
        described.extend(present.map(|&(offset, size, name, _)| {
            let kind = format!("hidden_{name}");
            map(vec![
                (".offset", (implicit_offset + offset).into()),
                (".size", size.into()),
                (".value_kind", kind.into()),
            ])
        }));
        (end, most) = (implicit_offset + IMPLICIT_BYTES, most.max(8));
    }
    let mut entries = vec![(".args", Value::Array(described))];
    entries.extend(
        required_group_size(ir).map(|size| (".reqd_workgroup_size", Value::Array(size.map(Value::from).into()))),
    );
    rmpv::encode::write_value(&mut ir.interface, &map(entries)).map_err(Error::new)?;
    simt.note(&mut ir.info, "argument_bytes", end.next_multiple_of(4).into());
    simt.note(&mut ir.info, "argument_alignment", most.into());
    Ok(Layout { offsets, implicit_offset, bytes: end })
}

fn describe(simt: &Simt, kernel: &Kernel, index: usize, argument: &Argument, mut entries: Entries) -> Value {
    let said = |name| annotation(kernel, name).get(index).map_or("", String::as_str);
    let Pointee { alignment, is_unaliased, is_only_read, is_only_written } = kernel.pointees[index];
    let is_pointer = argument.passing.flags.contains(PassingFlags::POINTER) && argument.passing.bytes == 0;
    let qualifiers = || said("kernel_arg_type_qual").split(' ');
    let kind = match said("kernel_arg_base_type") {
        _ if qualifiers().any(|own| own == "pipe") => "pipe",
        "sampler_t" => "sampler",
        "queue_t" => "queue",
        name if name.starts_with("image") && name.ends_with("_t") => "image",
        _ if !is_pointer => "by_value",
        _ if argument.passing.space == simt.shared_space => "dynamic_shared_pointer",
        _ => "global_buffer",
    };
    entries.push((".value_kind", kind.into()));
    if matches!(kind, "global_buffer" | "dynamic_shared_pointer") {
        let spaces = ["generic", "global", "region", "local", "constant", "private"];
        entries.extend(spaces.get(usize::from(argument.passing.space)).map(|&space| (".address_space", space.into())));
    }
    entries.extend((kind == "dynamic_shared_pointer").then(|| (".pointee_align", alignment.max(1).into())));
    let actual = if is_only_read {
        "read_only"
    } else if is_only_written {
        "write_only"
    } else {
        ""
    };
    let texts = [
        (".name", said("kernel_arg_name")),
        (".type_name", said("kernel_arg_type")),
        (".access", said("kernel_arg_access_qual")),
        (".actual_access", if is_unaliased && is_pointer { actual } else { "" }),
    ];
    let is_said = |&(key, text): &(&str, &str)| !text.is_empty() && (key, text) != (".access", "none");
    entries.extend(texts.into_iter().filter(is_said).map(|(key, text)| (key, text.into())));
    let flags =
        [("const", ".is_const"), ("restrict", ".is_restrict"), ("volatile", ".is_volatile"), ("pipe", ".is_pipe")];
    entries.extend(
        flags.into_iter().filter(|flag| qualifiers().any(|own| own == flag.0)).map(|flag| (flag.1, true.into())),
    );
    map(entries)
}
