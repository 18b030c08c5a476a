; shows: split_branch
define void @both(ptr %p, i32 %n) nounwind {
  %exists = icmp ne ptr %p, null
  %is.large = icmp sgt i32 %n, 9
  %both = select i1 %exists, i1 %is.large, i1 false
  br i1 %both, label %write, label %done
write:
  store i32 %n, ptr %p
  br label %done
done:
  ret void
}
