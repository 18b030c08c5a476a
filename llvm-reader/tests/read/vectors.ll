@g = external global i8

declare <2 x i32> @llvm.masked.load.v2i32.p0(ptr, <2 x i1>, <2 x i32>)
declare void @llvm.masked.compressstore.v2i32(<2 x i32>, ptr, <2 x i1>)
declare <2 x i1> @llvm.get.active.lane.mask.v2i1.i64(i64, i64)
declare <4 x i32> @llvm.vector.interleave2.v4i32(<2 x i32>, <2 x i32>)
declare <4 x i32> @llvm.vector.insert.v4i32.v2i32(<4 x i32>, <2 x i32>, i64)
declare i32 @llvm.vector.reduce.add.v4i32(<4 x i32>)

define <2 x ptr> @lanes(<4 x i16> %v, i32 %i) {
  %lane = extractelement <4 x i16> %v, i32 %i
  %none = extractelement <4 x i16> %v, i32 4
  %with = insertelement <4 x i16> <i16 1, i16 -1, i16 undef, i16 3>, i16 %lane, i64 2
  %mixed = shufflevector <4 x i16> %v, <4 x i16> %with, <2 x i32> <i32 7, i32 poison>
  %mask = icmp slt <2 x i16> zeroinitializer, %mixed
  %chosen = select <2 x i1> %mask, <2 x ptr> <ptr null, ptr @g>, <2 x ptr> undef
  ret <2 x ptr> %chosen
}

define i32 @masked(ptr %p, i64 %n) {
  %on = call <2 x i1> @llvm.get.active.lane.mask.v2i1.i64(i64 0, i64 %n)
  %v = call <2 x i32> @llvm.masked.load.v2i32.p0(ptr align 4 %p, <2 x i1> %on, <2 x i32> splat (i32 7))
  call void @llvm.masked.compressstore.v2i32(<2 x i32> %v, ptr %p, <2 x i1> %on)
  %woven = call <4 x i32> @llvm.vector.interleave2.v4i32(<2 x i32> %v, <2 x i32> zeroinitializer)
  %upper = call <4 x i32> @llvm.vector.insert.v4i32.v2i32(<4 x i32> %woven, <2 x i32> %v, i64 2)
  %sum = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %upper)
  ret i32 %sum
}
