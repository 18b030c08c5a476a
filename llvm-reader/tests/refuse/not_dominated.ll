define i32 @f(i1 %c, i32 %x) {
  br i1 %c, label %side, label %join
side:
  %y = add i32 %x, 1
  br label %join
join:
  ret i32 %y
}
