; The load after the join may read the local, so the frame must last until then.
declare ptr @find(ptr)

define i64 @through(ptr %known) nounwind {
entry:
  %local = alloca i64
  %is_null = icmp eq ptr %known, null
  br i1 %is_null, label %slow, label %done
slow:
  %found = call ptr @find(ptr %local)
  br label %done
done:
  %address = phi ptr [ %known, %entry ], [ %found, %slow ]
  %value = load i64, ptr %address
  ret i64 %value
}
