; flags: --disable duplicate_tails
; shows: merge_tails
declare void @left()
declare void @right()
declare void @common(i32)

define void @alike(i1 %c) nounwind {
  br i1 %c, label %a, label %b
a:
  call void @left()
  call void @common(i32 5)
  br label %done
b:
  call void @right()
  call void @common(i32 5)
  br label %done
done:
  ret void
}
