; `early` and `late` share memory; `whole` lives across both.
; shows: share_locals
declare void @use(ptr)
declare void @llvm.lifetime.start.p0(ptr)
declare void @llvm.lifetime.end.p0(ptr)

define void @scopes() nounwind {
  %whole = alloca [64 x i8], align 8
  %early = alloca [64 x i8], align 8
  %late = alloca [32 x i8], align 16
  call void @llvm.lifetime.start.p0(ptr %whole)
  call void @llvm.lifetime.start.p0(ptr %early)
  call void @use(ptr %early)
  call void @llvm.lifetime.end.p0(ptr %early)
  call void @llvm.lifetime.start.p0(ptr %late)
  call void @use(ptr %late)
  call void @llvm.lifetime.end.p0(ptr %late)
  call void @use(ptr %whole)
  ret void
}
