; flags: -O0
; shows: inline_copy
define void @short(ptr %to, ptr %from) nounwind {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 23, i1 false)
  call void @llvm.memmove.p0.p0.i64(ptr %to, ptr %from, i64 7, i1 false)
  call void @llvm.memset.p0.i64(ptr %to, i8 0, i64 12, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 1000, i1 false)
  ret void
}

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
