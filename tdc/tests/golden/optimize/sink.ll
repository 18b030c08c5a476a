; shows: sink
define i64 @rarely(ptr %p, i64 %i, i1 %c) nounwind {
  %at = getelementptr i64, ptr %p, i64 %i
  %square = mul i64 %i, %i
  br i1 %c, label %use, label %skip
use:
  %value = load i64, ptr %at
  %sum = add i64 %value, %square
  ret i64 %sum
skip:
  ret i64 0
}
