define i32 @f() {
  br label %b
a:
  ret i32 %x
b:
  %x = add i8 1, 1
  br label %a
}
