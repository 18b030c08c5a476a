; A short vector is padded, a long one split, and a mask keeps the width of its comparison.
target triple = "aarch64-linux-gnu"

define void @short(ptr %from, ptr %to) nounwind {
  %bytes = load <4 x i8>, ptr %from
  %doubled = shl <4 x i8> %bytes, splat (i8 1)
  store <4 x i8> %doubled, ptr %to
  ret void
}

define <8 x float> @long(<8 x i32> %a, <8 x float> %b, <8 x float> %c) nounwind {
  %is_positive = icmp sgt <8 x i32> %a, zeroinitializer
  %result = select <8 x i1> %is_positive, <8 x float> %b, <8 x float> %c
  ret <8 x float> %result
}

define i4 @mask_bits(<4 x i32> %a, <4 x i32> %b) nounwind {
  %is_equal = icmp eq <4 x i32> %a, %b
  %bits = bitcast <4 x i1> %is_equal to i4
  ret i4 %bits
}

define <4 x i32> @reverse(<4 x i32> %a) nounwind {
  %result = shufflevector <4 x i32> %a, <4 x i32> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  ret <4 x i32> %result
}
