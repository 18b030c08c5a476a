define i8 @f(i8* %p) {
  ret i8 0
}
