declare i32 @llvm.fabs.i32(i32)
define i32 @f() {
  %a = call i32 @llvm.fabs.i32(i32 1)
  ret i32 %a
}
