; flags: -mtriple=riscv64 -mattr=+zba,+zbb
define i64 @mix(ptr %table, i32 %index, i64 %a, i64 %b) nounwind {
  %wide = zext i32 %index to i64
  %at = getelementptr i64, ptr %table, i64 %wide
  %entry = load i64, ptr %at
  %inverse = xor i64 %a, -1
  %masked = and i64 %entry, %inverse
  %turned = call i64 @llvm.fshl.i64(i64 %masked, i64 %masked, i64 13)
  %most = call i64 @llvm.umax.i64(i64 %turned, i64 %b)
  %half = trunc i64 %most to i16
  %signed = sext i16 %half to i64
  ret i64 %signed
}

declare i64 @llvm.fshl.i64(i64, i64, i64)
declare i64 @llvm.umax.i64(i64, i64)
