define i32 @f(i32 %x) {
  %y = call i32 @f(i32 %y)
  ret i32 %y
}
