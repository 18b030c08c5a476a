declare i32 @llvm.x86.rdpid()

define i32 @foreign() {
  %id = call i32 @llvm.x86.rdpid()
  ret i32 %id
}
