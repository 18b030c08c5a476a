; shows: narrow_lanes
target triple = "aarch64-linux-gnu"

define <16 x i8> @average(<16 x i8> %a, <16 x i8> %b) nounwind {
  %x = zext <16 x i8> %a to <16 x i16>
  %y = zext <16 x i8> %b to <16 x i16>
  %up = add <16 x i16> %x, splat (i16 1)
  %sum = add <16 x i16> %up, %y
  %half = lshr <16 x i16> %sum, splat (i16 1)
  %result = trunc <16 x i16> %half to <16 x i8>
  ret <16 x i8> %result
}

define <8 x i32> @product(<8 x i8> %a, <8 x i8> %b) nounwind {
  %x = sext <8 x i8> %a to <8 x i32>
  %y = sext <8 x i8> %b to <8 x i32>
  %result = mul <8 x i32> %x, %y
  ret <8 x i32> %result
}
