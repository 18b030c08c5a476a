; flags: -O0
@near = dso_local global [4 x i32] zeroinitializer, align 4
@far = external global [4 x i32], align 4

define i64 @modes(ptr %p, i32 %i, i64 %j) nounwind {
  %scaled.at = getelementptr i64, ptr %p, i64 4095
  %scaled = load i64, ptr %scaled.at
  %unscaled.at = getelementptr i8, ptr %p, i64 -3
  %unscaled = load i16, ptr %unscaled.at
  %signed = sext i16 %unscaled to i64
  %extended.at = getelementptr i32, ptr %p, i32 %i
  %extended = load i32, ptr %extended.at
  %zero = zext i32 %extended to i64
  %indexed.at = getelementptr i64, ptr %p, i64 %j
  store i64 %scaled, ptr %indexed.at
  %beyond.at = getelementptr i8, ptr %p, i64 1234567
  store i8 0, ptr %beyond.at
  %sum = add i64 %signed, %zero
  ret i64 %sum
}

define ptr @globals() nounwind {
  %a = load i32, ptr getelementptr (i32, ptr @near, i64 2)
  store i32 %a, ptr getelementptr (i32, ptr @far, i64 1)
  ret ptr @near
}

; The count of a scaled index must be the access's own.
define i32 @other_scale(ptr %p, i32 %i) nounwind {
  %wide = zext i32 %i to i64
  %offset = shl i64 %wide, 33
  %at = getelementptr i8, ptr %p, i64 %offset
  %value = load i32, ptr %at
  ret i32 %value
}

; A load does not move past a store to be folded.
define i64 @load_stays(ptr %p) nounwind {
  %old = load i32, ptr %p
  store i32 1, ptr %p
  %wide = sext i32 %old to i64
  ret i64 %wide
}
