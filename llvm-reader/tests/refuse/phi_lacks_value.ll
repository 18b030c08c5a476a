define i8 @f(i1 %c) {
  br i1 %c, label %a, label %b
a:
  br label %b
b:
  %x = phi i8 [ 1, %a ]
  ret i8 %x
}
