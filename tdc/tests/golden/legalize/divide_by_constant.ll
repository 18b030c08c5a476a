; shows: divide_by_constant
define i64 @divide(i32 %a, i64 %b, i64 %c) nounwind {
  %tenth = udiv i32 %a, 10
  %wide = zext i32 %tenth to i64
  %rest = srem i64 %b, 7
  %count = sdiv exact i64 %c, 24
  %sum = add i64 %wide, %rest
  %all = add i64 %sum, %count
  ret i64 %all
}
