; `early` and `late` share memory; `whole` lives across both.
; shows: share_locals
declare void @use(ptr)

define void @scopes() nounwind {
  %whole = alloca [64 x i8], align 8
  %early = alloca [64 x i8], align 8
  %late = alloca [32 x i8], align 16
  call void @llvm.lifetime.start(ptr %whole)
  call void @llvm.lifetime.start(ptr %early)
  call void @use(ptr %early)
  call void @llvm.lifetime.end(ptr %early)
  call void @llvm.lifetime.start(ptr %late)
  call void @use(ptr %late)
  call void @llvm.lifetime.end(ptr %late)
  call void @use(ptr %whole)
  ret void
}
