; Loads of each kind, and a root whose result is used at once.
; processors: gfx1100 gfx942
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %buffer) "amdgpu-flat-work-group-size"="64,64" {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr [64 x i32], ptr addrspace(1) %buffer, i32 %id
  %a = load float, ptr addrspace(1) %own
  %far = getelementptr i32, ptr addrspace(1) %own, i32 40
  %b = load float, ptr addrspace(1) %far
  %root = call float @llvm.amdgcn.sqrt.f32(float %a)
  %near = fmul float %root, %root
  %sum = fadd float %near, %b
  %bits = bitcast float %sum to i32
  %lane = shl i32 %id, 3
  %moved = call i32 @llvm.amdgcn.ds.bpermute(i32 %lane, i32 %bits)
  store i32 %moved, ptr addrspace(1) %own
  ret void
}
