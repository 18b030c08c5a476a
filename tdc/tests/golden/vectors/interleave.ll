; shows: interleave
target triple = "aarch64-linux-gnu"

define void @sum_and_difference(ptr %from, ptr %to) nounwind {
  %all = load <12 x i32>, ptr %from
  %x = shufflevector <12 x i32> %all, <12 x i32> poison, <4 x i32> <i32 0, i32 3, i32 6, i32 9>
  %z = shufflevector <12 x i32> %all, <12 x i32> poison, <4 x i32> <i32 2, i32 5, i32 8, i32 11>
  %sum = add <4 x i32> %x, %z
  %difference = sub <4 x i32> %x, %z
  %both = shufflevector <4 x i32> %sum, <4 x i32> %difference, <8 x i32> <i32 0, i32 4, i32 1, i32 5, i32 2, i32 6, i32 3, i32 7>
  store <8 x i32> %both, ptr %to
  ret void
}
