; `va_arg` takes integers and floats from their registers, and then from the stack.
define i64 @sum(i64 %count, ...) noinline {
start:
  %list = alloca [32 x i8], align 8
  call void @llvm.va_start.p0(ptr %list)
  br label %again
again:
  %left = phi i64 [%count, %start], [%less, %again]
  %sum = phi i64 [0, %start], [%more, %again]
  %int = va_arg ptr %list, i32
  %float = va_arg ptr %list, double
  %first = sext i32 %int to i64
  %second = fptosi double %float to i64
  %product = mul i64 %first, %second
  %scaled = mul i64 %sum, 3
  %more = add i64 %scaled, %product
  %less = add i64 %left, -1
  %done = icmp eq i64 %less, 0
  br i1 %done, label %end, label %again
end:
  ret i64 %more
}

define i32 @main() {
  %sum = call i64 (i64, ...) @sum(i64 10,
    i32 -1, double 2.0, i32 -2, double 3.0, i32 -3, double 4.0, i32 -4, double 5.0, i32 -5, double 6.0,
    i32 -6, double 7.0, i32 -7, double 8.0, i32 -8, double 9.0, i32 -9, double 10.0, i32 -10, double 11.0)
  %wrong = icmp ne i64 %sum, -132788
  %status = zext i1 %wrong to i32
  ret i32 %status
}

declare void @llvm.va_start.p0(ptr)
