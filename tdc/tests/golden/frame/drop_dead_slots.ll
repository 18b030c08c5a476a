; flags: -O0
; shows: drop_dead_slots omit_frame
define i32 @leaf(i32 %n) nounwind {
  %unused = alloca [100 x i8]
  ret i32 %n
}
