; shows: place_blocks
define void @rare_last(ptr %p, i32 %n) nounwind {
  %is_rare = icmp eq i32 %n, 7
  br i1 %is_rare, label %rare, label %usual, !prof !0
rare:
  store volatile i32 0, ptr %p
  br label %usual
usual:
  store volatile i32 %n, ptr %p
  store volatile i32 %n, ptr %p
  ret void
}

!0 = !{!"branch_weights", i32 1, i32 100000}
