; Within a quad, shifts and a mirror within a row, and swizzles.
; processors: gfx1100 gfx942 gfx908
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %buffer) "amdgpu-flat-work-group-size"="64,64" {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr [64 x i32], ptr addrspace(1) %buffer, i32 %id
  %x = mul i32 %id, 77
  %kept = add i32 %id, 1000
  %r0 = call i32 @llvm.amdgcn.update.dpp.i32(i32 %kept, i32 %x, i32 177, i32 15, i32 15, i1 false)
  %p0 = getelementptr i32, ptr addrspace(1) %own, i32 0
  store i32 %r0, ptr addrspace(1) %p0
  %r1 = call i32 @llvm.amdgcn.update.dpp.i32(i32 %kept, i32 %x, i32 259, i32 15, i32 15, i1 false)
  %p1 = getelementptr i32, ptr addrspace(1) %own, i32 1
  store i32 %r1, ptr addrspace(1) %p1
  %r2 = call i32 @llvm.amdgcn.update.dpp.i32(i32 %kept, i32 %x, i32 274, i32 5, i32 6, i1 true)
  %p2 = getelementptr i32, ptr addrspace(1) %own, i32 2
  store i32 %r2, ptr addrspace(1) %p2
  %r3 = call i32 @llvm.amdgcn.mov.dpp.i32(i32 %x, i32 320, i32 15, i32 15, i1 true)
  %p3 = getelementptr i32, ptr addrspace(1) %own, i32 3
  store i32 %r3, ptr addrspace(1) %p3
  %r4 = call i32 @llvm.amdgcn.ds.swizzle(i32 %x, i32 1055)
  %p4 = getelementptr i32, ptr addrspace(1) %own, i32 4
  store i32 %r4, ptr addrspace(1) %p4
  %r5 = call i32 @llvm.amdgcn.ds.swizzle(i32 %x, i32 32795)
  %p5 = getelementptr i32, ptr addrspace(1) %own, i32 5
  store i32 %r5, ptr addrspace(1) %p5
  ret void
}
