; shows: share drop_compare pair_accesses
define void @twice(ptr %p, i64 %a, i64 %b) nounwind {
  %is.less = icmp slt i64 %a, %b
  %low = select i1 %is.less, i64 %a, i64 1234567890123
  %high = select i1 %is.less, i64 %b, i64 1234567890123
  %second = getelementptr i64, ptr %p, i64 1
  store i64 %low, ptr %p
  store i64 %high, ptr %second
  ret void
}

; A store through another pointer may change what the second load reads.
define i64 @apart(ptr %p, ptr %q) nounwind {
  %a = load i64, ptr %p
  store i64 %a, ptr %q
  %second = getelementptr i64, ptr %p, i64 1
  %b = load i64, ptr %second
  ret i64 %b
}
