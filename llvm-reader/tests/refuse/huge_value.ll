define void @f(ptr %p) {
  %v = load [100000 x i8], ptr %p
  ret void
}
