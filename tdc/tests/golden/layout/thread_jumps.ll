; flags: --disable place_blocks,duplicate_tails
; shows: thread_jumps
define void @past_empty(ptr %p, i1 %c, i1 %d) nounwind {
  br i1 %c, label %first, label %second
first:
  br i1 %d, label %empty, label %second
empty:
  br label %done
second:
  store volatile i32 0, ptr %p
  br label %done
done:
  ret void
}
