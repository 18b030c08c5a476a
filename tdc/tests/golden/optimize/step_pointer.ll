; shows: step_pointer index_access hoist
define void @scale(ptr %p, i64 %n) nounwind {
entry:
  br label %turn
turn:
  %i = phi i64 [ 0, %entry ], [ %next, %turn ]
  %at = getelementptr [3 x i32], ptr %p, i64 %i
  %old = load i32, ptr %at
  %new = mul i32 %old, 1000003
  store i32 %new, ptr %at
  %next = add i64 %i, 1
  %is.done = icmp eq i64 %next, %n
  br i1 %is.done, label %done, label %turn
done:
  ret void
}
