; flags: -O0
; shows: weighted_switch
define i32 @likely(i32 %n) nounwind {
  switch i32 %n, label %other [ i32 1, label %a  i32 100, label %b  i32 10000, label %c ], !prof !0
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
!0 = !{!"branch_weights", i32 1, i32 1, i32 1, i32 2001}
