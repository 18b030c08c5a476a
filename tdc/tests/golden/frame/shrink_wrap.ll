; shows: shrink_wrap
declare void @grow(ptr)

define i64 @reserve(ptr %vector, i64 %wanted) {
  %size = load i64, ptr %vector
  %fits = icmp uge i64 %size, %wanted
  br i1 %fits, label %done, label %slow
slow:
  call void @grow(ptr %vector)
  store i64 %size, ptr %vector
  br label %done
done:
  ret i64 %size
}
