; flags: --disable scavenge
define void @far(i8 %n) nounwind {
  %buffer = alloca [100000 x i8]
  %last = getelementptr i8, ptr %buffer, i64 99999
  store volatile i8 %n, ptr %last
  ret void
}
