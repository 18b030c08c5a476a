; Shuffles across rows.
; processors: gfx942 gfx908
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %buffer) "amdgpu-flat-work-group-size"="64,64" {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr [64 x i32], ptr addrspace(1) %buffer, i32 %id
  %x = mul i32 %id, 77
  %kept = add i32 %id, 1000
  %r0 = call i32 @llvm.amdgcn.update.dpp.i32(i32 %kept, i32 %x, i32 312, i32 15, i32 15, i1 false)
  %p0 = getelementptr i32, ptr addrspace(1) %own, i32 0
  store i32 %r0, ptr addrspace(1) %p0
  %r1 = call i32 @llvm.amdgcn.update.dpp.i32(i32 %kept, i32 %x, i32 322, i32 10, i32 15, i1 false)
  %p1 = getelementptr i32, ptr addrspace(1) %own, i32 1
  store i32 %r1, ptr addrspace(1) %p1
  %r2 = call i32 @llvm.amdgcn.update.dpp.i32(i32 %kept, i32 %x, i32 323, i32 12, i32 15, i1 false)
  %p2 = getelementptr i32, ptr addrspace(1) %own, i32 2
  store i32 %r2, ptr addrspace(1) %p2
  ret void
}
