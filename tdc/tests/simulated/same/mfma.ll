; Products of matrices of each shape, each added to the last.
; processors: gfx942
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %buffer) "amdgpu-flat-work-group-size"="64,64" {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr [64 x i32], ptr addrspace(1) %buffer, i32 %id
  %c = load <4 x float>, ptr addrspace(1) %own
  %x = extractelement <4 x float> %c, i32 1
  %y = extractelement <4 x float> %c, i32 2
  %a = fptrunc <4 x float> %c to <4 x half>
  %b = shufflevector <4 x half> %a, <4 x half> poison, <4 x i32> <i32 2, i32 0, i32 3, i32 1>
  %d = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %x, float %y, <4 x float> %c, i32 0, i32 0, i32 0)
  %e = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x16f16(<4 x half> %a, <4 x half> %b, <4 x float> %d, i32 0, i32 0, i32 0)
  store <4 x float> %e, ptr addrspace(1) %own
  %f = call <16 x float> @llvm.amdgcn.mfma.f32.32x32x2f32(float %x, float %y, <16 x float> zeroinitializer, i32 0, i32 0, i32 0)
  %g = call <16 x float> @llvm.amdgcn.mfma.f32.32x32x8f16(<4 x half> %a, <4 x half> %b, <16 x float> %f, i32 0, i32 0, i32 0)
  %next = getelementptr i32, ptr addrspace(1) %own, i32 16
  store <16 x float> %g, ptr addrspace(1) %next
  ret void
}
