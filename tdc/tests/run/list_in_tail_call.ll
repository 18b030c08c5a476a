; The registers that a `va_list` points to are still in the frame when a call marked `tail` reads them.

@list = global [4 x i64] zeroinitializer

define i32 @first() noinline {
  %junk = alloca [64 x i64]
  call void @llvm.memset.p0.i64(ptr %junk, i8 0, i64 512, i1 true)
  %found = va_arg ptr @list, i32
  ret i32 %found
}

define i32 @pass(i32 %named, ...) noinline {
  call void @llvm.va_start.p0(ptr @list)
  %found = tail call i32 @first()
  ret i32 %found
}

define i32 @main() {
  %found = call i32 (i32, ...) @pass(i32 0, i32 42)
  %status = sub i32 %found, 42
  ret i32 %status
}
