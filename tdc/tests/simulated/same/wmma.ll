; Two products of matrices, the second added to the first.
; processors: gfx1100
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %buffer) "amdgpu-flat-work-group-size"="64,64" {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr [64 x i32], ptr addrspace(1) %buffer, i32 %id
  %row = and i32 %id, 15
  %shared = getelementptr [64 x i32], ptr addrspace(1) %buffer, i32 %row, i32 16
  %wide = load <16 x float>, ptr addrspace(1) %shared, align 4
  %a = fptrunc <16 x float> %wide to <16 x half>
  %b = shufflevector <16 x half> %a, <16 x half> poison, <16 x i32> <i32 0, i32 5, i32 10, i32 15, i32 4, i32 9, i32 14, i32 3, i32 8, i32 13, i32 2, i32 7, i32 12, i32 1, i32 6, i32 11>
  %c = load <8 x float>, ptr addrspace(1) %own
  %d = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16.v8f32.v16f16(<16 x half> %a, <16 x half> %b, <8 x float> %c)
  %e = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16.v8f32.v16f16(<16 x half> %b, <16 x half> %b, <8 x float> %d)
  store <8 x float> %e, ptr addrspace(1) %own
  ret void
}
