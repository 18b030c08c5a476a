//! What a launch puts in registers, and what a caller passes on of that.

use crate::names::{REG_s0, REG_v0};
use backend_core::ir::{Attributes, Type};
use backend_core::target::Reg;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Input {
    DispatchPointer,
    QueuePointer,
    ArgumentPointer,
    DispatchId,
    GroupIdX,
    GroupIdY,
    GroupIdZ,
    /// A kernel finds these arguments after its own.
    ImplicitPointer,
    /// Ten bits for each dimension.
    ItemIds,
}

use Input::*;

impl Input {
    /// In the order that a kernel receives them.
    pub const ALL: [Input; 9] = [
        DispatchPointer,
        QueuePointer,
        ArgumentPointer,
        DispatchId,
        GroupIdX,
        GroupIdY,
        GroupIdZ,
        ImplicitPointer,
        ItemIds,
    ];

    /// Its name in a function's info.
    pub fn name(self) -> &'static str {
        match self {
            DispatchPointer => "dispatch_pointer",
            QueuePointer => "queue_pointer",
            ArgumentPointer => "argument_pointer",
            DispatchId => "dispatch_id",
            GroupIdX => "group_id_x",
            GroupIdY => "group_id_y",
            GroupIdZ => "group_id_z",
            ImplicitPointer => "implicit_pointer",
            ItemIds => "item_ids",
        }
    }

    /// What an `llvm.amdgcn` intrinsic reads, and which dimension of it.
    pub fn read_by(intrinsic: &str) -> Option<(Input, u32)> {
        Some(match intrinsic {
            "dispatch.ptr" => (DispatchPointer, 0),
            "queue.ptr" => (QueuePointer, 0),
            "kernarg.segment.ptr" => (ArgumentPointer, 0),
            "dispatch.id" => (DispatchId, 0),
            "workgroup.id.x" => (GroupIdX, 0),
            "workgroup.id.y" => (GroupIdY, 0),
            "workgroup.id.z" => (GroupIdZ, 0),
            "implicitarg.ptr" => (ImplicitPointer, 0),
            "workitem.id.x" => (ItemIds, 0),
            "workitem.id.y" => (ItemIds, 1),
            "workitem.id.z" => (ItemIds, 2),
            _ => return None,
        })
    }

    pub fn ty(self) -> Type {
        if matches!(self, GroupIdX | GroupIdY | GroupIdZ | ItemIds) { Type::I32 } else { Type::I64 }
    }

    /// Where a function that is called finds it.
    pub fn register_in_calls(self) -> Option<Reg> {
        let number = match self {
            ArgumentPointer => return None,
            ItemIds => return Some(Reg(REG_v0.0 + 31)),
            DispatchPointer => 4,
            QueuePointer => 6,
            ImplicitPointer => 8,
            DispatchId => 10,
            GroupIdX => 12,
            GroupIdY => 13,
            GroupIdZ => 14,
        };
        Some(Reg(REG_s0.0 + number))
    }

    /// Whether a function with these attributes may read it, or call one that does.
    pub fn is_wanted_by(self, attributes: Option<&Attributes>) -> bool {
        let denial = match self {
            ArgumentPointer => return false,
            ItemIds => return item_dimensions(attributes) > 0,
            DispatchPointer => "amdgpu-no-dispatch-ptr",
            QueuePointer => "amdgpu-no-queue-ptr",
            ImplicitPointer => "amdgpu-no-implicitarg-ptr",
            DispatchId => "amdgpu-no-dispatch-id",
            GroupIdX => "amdgpu-no-workgroup-id-x",
            GroupIdY => "amdgpu-no-workgroup-id-y",
            GroupIdZ => "amdgpu-no-workgroup-id-z",
        };
        !says(attributes, denial)
    }
}

pub fn says(attributes: Option<&Attributes>, key: &str) -> bool {
    attributes.is_some_and(|own| own.get(key).is_some())
}

/// How many dimensions of its work-item's id a function may read.
pub fn item_dimensions(attributes: Option<&Attributes>) -> u32 {
    let denials = ["amdgpu-no-workitem-id-x", "amdgpu-no-workitem-id-y", "amdgpu-no-workitem-id-z"];
    denials.iter().rposition(|denial| !says(attributes, denial)).map_or(0, |last| last as u32 + 1)
}
