; flags: -O0
; shows: bit_test
define i32 @spaces(i32 %n) nounwind {
  switch i32 %n, label %other [ i32 9, label %a  i32 13, label %a  i32 32, label %a ]
a:
  call void @a()
  br label %other
b:
  call void @b()
  br label %other
c:
  call void @c()
  br label %other
other:
  ret i32 0
}

declare void @a()
declare void @b()
declare void @c()
