define void @f(i8 %x) {
  switch i8 %x, label %a [ i8 -1, label %a i8 255, label %a ]
a:
  ret void
}
