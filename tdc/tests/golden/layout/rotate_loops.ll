; flags: --disable duplicate_tails
; shows: rotate_loops
define void @drain(ptr %p) nounwind {
  br label %test
test:
  %n = load volatile i32, ptr %p
  %is_done = icmp eq i32 %n, 7
  br i1 %is_done, label %done, label %body
body:
  store volatile i32 0, ptr %p
  br label %test
done:
  ret void
}
