; Empty functions have addresses of their own, and distances between symbols hold in data.
@functions = global [2 x ptr] [ptr @empty, ptr @also_empty]
@distance = constant i32 trunc (i64 sub (i64 ptrtoint (ptr @0 to i64), i64 ptrtoint (ptr @distance to i64)) to i32)

define void @empty() {
  unreachable
}

define void @also_empty() {
  unreachable
}

define private i32 @0() {
  ret i32 0
}

define i32 @main() {
  %first = load volatile ptr, ptr @functions
  %second = load volatile ptr, ptr getelementptr (ptr, ptr @functions, i64 1)
  %same = icmp eq ptr %first, %second
  br i1 %same, label %wrong, label %right
wrong:
  ret i32 1
right:
  %offset = load volatile i32, ptr @distance
  %callee = getelementptr i8, ptr @distance, i32 %offset
  %status = call i32 %callee()
  ret i32 %status
}
