; shows: pair_saves push_frame
declare void @use(ptr)

define i64 @keeps(i64 %a, i64 %b, double %c, ptr %out) "frame-pointer"="non-leaf" {
  %local = alloca i64
  call void @use(ptr %local)
  store double %c, ptr %out
  %sum = add i64 %a, %b
  ret i64 %sum
}
