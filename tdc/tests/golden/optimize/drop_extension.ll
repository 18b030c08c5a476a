; shows: drop_extension
define i64 @known(ptr %p, i32 %a) nounwind {
  %byte = load i8, ptr %p
  store i8 %byte, ptr null
  %wide = zext i8 %byte to i32
  %product = mul i32 %wide, %a
  %result = zext i32 %product to i64
  ret i64 %result
}

; The upper half of a truncated value is not zero, so this 32-bit copy stays.
define i64 @needed(i64 %a) nounwind {
  %low = trunc i64 %a to i32
  %result = zext i32 %low to i64
  ret i64 %result
}
