@seen = global [8 x i64] zeroinitializer, align 64
@sum = global i64 0
@format = constant [9 x i8] c"%d %llx\0A\00"

declare i32 @printf(ptr, ...)

define void @digest(ptr %words, i32 %count) noinline optnone {
entry:
  br label %next
next:
  %index = phi i32 [ 0, %entry ], [ %after, %next ]
  %address = getelementptr i64, ptr %words, i32 %index
  %word = load i64, ptr %address
  %old = load i64, ptr @sum
  %scaled = mul i64 %old, 1000003
  %new = add i64 %scaled, %word
  store i64 %new, ptr @sum
  %after = add i32 %index, 1
  %has.more = icmp ult i32 %after, %count
  br i1 %has.more, label %next, label %done
done:
  ret void
}
