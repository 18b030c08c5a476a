; flags: -O0
define i64 @operands(i64 %a, i64 %b, i32 %c, i8 %d) nounwind {
  %imm = add i64 %a, -4096
  %left = shl i64 %b, 3
  %shifted = sub i64 %imm, %left
  %wide = sext i32 %c to i64
  %extended = add i64 %wide, %shifted
  %not = xor i64 %b, -1
  %cleared = and i64 %not, %extended
  %byte = zext i8 %d to i64
  %field = shl i64 %byte, 12
  %product = mul i64 %field, %cleared
  %fused = add i64 %product, %a
  %rest = urem i64 %fused, %b
  ret i64 %rest
}

define i32 @bits(i32 %a, i32 %n) nounwind {
  %down = lshr i32 %a, 5
  %field = and i32 %down, 7
  %turned = call i32 @llvm.fshl.i32(i32 %field, i32 %field, i32 %n)
  %swapped = call i32 @llvm.bswap.i32(i32 %turned)
  %zeros = call i32 @llvm.cttz.i32(i32 %swapped, i1 false)
  %least = call i32 @llvm.smin.i32(i32 %zeros, i32 %n)
  ret i32 %least
}

; The upper bits of a narrow value are unspecified, so each of these must extend it first.
define i8 @narrow(i8 %a, i8 %b, i1 %c) nounwind {
  %quotient = sdiv i8 %a, %b
  %down = lshr i8 %quotient, 1
  %one = zext i1 %c to i8
  %sum = add i8 %down, %one
  ret i8 %sum
}

declare i32 @llvm.fshl.i32(i32, i32, i32)
declare i32 @llvm.bswap.i32(i32)
declare i32 @llvm.cttz.i32(i32, i1)
declare i32 @llvm.smin.i32(i32, i32)
