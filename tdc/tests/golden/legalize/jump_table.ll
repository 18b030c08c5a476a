; flags: -O0
; shows: jump_table
define i32 @dense(i32 %n) nounwind {
  switch i32 %n, label %other [ i32 1, label %a  i32 2, label %b  i32 3, label %c  i32 5, label %a  i32 6, label %b
                                i32 8, label %c  i32 1000, label %a ]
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
