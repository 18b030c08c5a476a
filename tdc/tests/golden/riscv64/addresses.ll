; flags: -mtriple=riscv64
@near = dso_local global i64 0
@elsewhere = external global i64
@own = thread_local global i64 0

define void @fill() nounwind {
  store volatile i64 -2049, ptr @near
  store volatile i64 4294967295, ptr @elsewhere
  %own = call ptr @llvm.threadlocal.address.p0(ptr @own)
  store volatile i64 81985529216486895, ptr %own
  ret void
}

declare ptr @llvm.threadlocal.address.p0(ptr)
