; shows: order_slots
declare void @use(ptr)

define i64 @counter_nearest(i64 %n) nounwind {
  %buffer = alloca [100000 x i8], align 16
  %counter = alloca i64
  store volatile i64 %n, ptr %counter
  call void @use(ptr %buffer)
  %result = load volatile i64, ptr %counter
  ret i64 %result
}
