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

; The bound may be so far off that its address wraps round, as the loop has another way out. It keeps its index.
define void @sentinel(ptr %p, i64 %n) nounwind {
entry:
  br label %turn
turn:
  %i = phi i64 [ 0, %entry ], [ %next, %more ]
  %at = getelementptr i32, ptr %p, i64 %i
  %value = load i32, ptr %at
  %is.last = icmp eq i32 %value, 0
  br i1 %is.last, label %done, label %more
more:
  %next = add i64 %i, 1
  %is.done = icmp eq i64 %next, %n
  br i1 %is.done, label %done, label %turn
done:
  ret void
}
