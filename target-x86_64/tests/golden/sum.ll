define i64 @sum(ptr %from, i64 %count) nounwind {
entry:
  br label %loop
loop:
  %index = phi i64 [0, %entry], [%next, %loop]
  %sum = phi i64 [0, %entry], [%more, %loop]
  %address = getelementptr i32, ptr %from, i64 %index
  %element = load i32, ptr %address
  %wide = sext i32 %element to i64
  %more = add i64 %sum, %wide
  %next = add i64 %index, 1
  %done = icmp eq i64 %next, %count
  br i1 %done, label %exit, label %loop
exit:
  ret i64 %more
}
