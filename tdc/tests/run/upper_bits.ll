; Faults of selection that other compilers have had. Most take for granted what a register holds above a value's type.

@pair = global [2 x i32] [i32 5, i32 7]
@table = constant [4 x i64] [i64 10, i64 11, i64 12, i64 13]

; The caller extends a narrow argument only to 32 bits.
define i64 @widen_argument(i8 signext %a) noinline {
  %wide = sext i8 %a to i64
  ret i64 %wide
}

define i64 @shift_boolean(i64 %a) noinline {
  %bit = trunc i64 %a to i1
  %wide = zext i1 %bit to i64
  %shifted = lshr i64 %wide, 1
  ret i64 %shifted
}

define i64 @test_bit_above(i64 %a) noinline {
  %byte = trunc i64 %a to i8
  %wide = zext i8 %byte to i32
  %bit = and i32 %wide, 256
  %is_clear = icmp eq i32 %bit, 0
  br i1 %is_clear, label %clear, label %set
clear:
  ret i64 0
set:
  ret i64 1
}

; Negating the least integer overflows, so `cmp a, -b` is not `cmn a, b`, nor `a - b < 0` the same as `a < b`.
define i64 @subtract_least(i32 %a, i32 %least) noinline {
  %difference = sub i32 %a, -2147483648
  %negated = sub i32 0, %least
  %is_negative = icmp slt i32 %difference, 0
  %is_greater = icmp sgt i32 %a, %negated
  %both = and i1 %is_negative, %is_greater
  %result = zext i1 %both to i64
  ret i64 %result
}

define i64 @update_at_constant() noinline {
  %old = atomicrmw add ptr getelementptr (i8, ptr @pair, i64 4), i32 1 seq_cst
  %new = load atomic i32, ptr getelementptr (i8, ptr @pair, i64 4) seq_cst, align 4
  %product = mul i32 %old, %new
  %result = zext i32 %product to i64
  ret i64 %result
}

; The shift loses bits of the index before it is extended.
define i64 @scale_narrow_index(i32 %index) noinline {
  %scaled = shl i32 %index, 3
  %offset = zext i32 %scaled to i64
  %address = getelementptr i8, ptr @table, i64 %offset
  %entry = load i64, ptr %address
  ret i64 %entry
}

; The count is wider than the index, so nothing of the index is left in the low bits.
define i64 @scale_past_index(i8 %index) noinline {
  %wide = zext i8 %index to i64
  %scaled = shl i64 %wide, 35
  %low = trunc i64 %scaled to i32
  %offset = sext i32 %low to i64
  %address = getelementptr i64, ptr @table, i64 %offset
  %entry = load i64, ptr %address
  ret i64 %entry
}

; A shift by the whole width of the original gives 0, so with a shift by 0 it is no rotation of two values.
define i64 @rotate_by_nothing(i32 %a, i32 %b, i32 %count) noinline {
  %left = shl i32 %a, 0
  %wide = zext i32 %b to i64
  %far = lshr i64 %wide, 32
  %right = trunc i64 %far to i32
  %joined = or i32 %left, %right
  %constant = call i32 @llvm.fshl.i32(i32 %joined, i32 %b, i32 32)
  %variable = call i32 @llvm.fshr.i32(i32 %b, i32 %constant, i32 %count)
  %result = zext i32 %variable to i64
  ret i64 %result
}

define void @expect(i64 %found, i64 %expected, i32 %status) noinline {
  %is_right = icmp eq i64 %found, %expected
  br i1 %is_right, label %right, label %wrong
right:
  ret void
wrong:
  call void @exit(i32 %status)
  unreachable
}

declare void @exit(i32)
declare i32 @llvm.fshl.i32(i32, i32, i32)
declare i32 @llvm.fshr.i32(i32, i32, i32)

define i32 @main() {
  %1 = call i64 @widen_argument(i8 signext -3)
  call void @expect(i64 %1, i64 -3, i32 1)
  %2 = call i64 @shift_boolean(i64 -1)
  call void @expect(i64 %2, i64 0, i32 2)
  %3 = call i64 @test_bit_above(i64 -1)
  call void @expect(i64 %3, i64 0, i32 3)
  %4 = call i64 @subtract_least(i32 1, i32 -2147483648)
  call void @expect(i64 %4, i64 1, i32 4)
  %5 = call i64 @update_at_constant()
  call void @expect(i64 %5, i64 56, i32 5)
  %6 = call i64 @scale_narrow_index(i32 536870914)
  call void @expect(i64 %6, i64 12, i32 6)
  %7 = call i64 @scale_past_index(i8 -1)
  call void @expect(i64 %7, i64 10, i32 7)
  %8 = call i64 @rotate_by_nothing(i32 5, i32 -1, i32 32)
  call void @expect(i64 %8, i64 5, i32 8)
  ret i32 0
}
