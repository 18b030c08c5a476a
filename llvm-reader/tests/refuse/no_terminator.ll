define void @f() {
  %a = add i8 1, 1
next:
  ret void
}
