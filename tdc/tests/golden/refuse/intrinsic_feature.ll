target triple = "aarch64-linux-gnu"

define i32 @checksum(i32 %a, i32 %b) {
  %result = call i32 @llvm.aarch64.crc32w(i32 %a, i32 %b)
  ret i32 %result
}

declare i32 @llvm.aarch64.crc32w(i32, i32)
