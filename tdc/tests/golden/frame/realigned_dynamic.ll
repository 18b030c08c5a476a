declare void @use(ptr, ptr)

define void @both(i64 %n) {
  %aligned = alloca i64, align 64
  %dynamic = alloca i8, i64 %n
  call void @use(ptr %aligned, ptr %dynamic)
  ret void
}
