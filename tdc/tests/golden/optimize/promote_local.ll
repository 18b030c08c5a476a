; shows: promote_local
define i32 @naive(i32 %n) nounwind {
  %pair = alloca { i32, i32 }
  %count = getelementptr { i32, i32 }, ptr %pair, i32 0, i32 1
  store i32 0, ptr %pair
  store i32 %n, ptr %count
  br label %test
test:
  %left = load i32, ptr %count
  %is.done = icmp eq i32 %left, 0
  br i1 %is.done, label %done, label %turn
turn:
  %sum = load i32, ptr %pair
  %more = add i32 %sum, %left
  store i32 %more, ptr %pair
  %fewer = add i32 %left, -1
  store i32 %fewer, ptr %count
  br label %test
done:
  %result = load i32, ptr %pair
  ret i32 %result
}
