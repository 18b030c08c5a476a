; Two loops end alike, but each branches back by a fixed distance, so neither may jump into the other.
define void @update(i1 %adds, ptr %counter, i32 %by) {
  br i1 %adds, label %add, label %subtract
add:
  %more = atomicrmw add ptr %counter, i32 %by monotonic
  br label %done
subtract:
  %less = atomicrmw sub ptr %counter, i32 %by monotonic
  br label %done
done:
  call void @first()
  call void @second()
  call void @first()
  call void @second()
  call void @first()
  ret void
}

declare void @first()
declare void @second()
