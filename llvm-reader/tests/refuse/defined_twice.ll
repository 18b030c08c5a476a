define void @f(i8 %a) {
  %a = add i8 1, 1
  ret void
}
