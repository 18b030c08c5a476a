; The call is so likely that `vector` and `size` get callee-saved registers from the start. The early exit still pays
; for no frame.
; shows: rename_unframed
declare void @grow(ptr)

define i64 @reserve(ptr %vector) nounwind {
  %size = load i64, ptr %vector
  %is_empty = icmp eq i64 %size, 0
  br i1 %is_empty, label %done, label %slow, !prof !0
slow:
  call void @grow(ptr %vector)
  store i64 %size, ptr %vector
  call void @grow(ptr %vector)
  ret i64 %size
done:
  ret i64 1
}

!0 = !{!"branch_weights", i32 1, i32 2}
