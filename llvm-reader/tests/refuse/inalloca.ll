define void @f(ptr inalloca(i8) %p) {
  ret void
}
