; flags: -O0
define i32 @tests(i32 %a, i64 %b, double %x, i8 %c) nounwind {
  %is.zero = icmp eq i32 %a, 0
  br i1 %is.zero, label %out, label %bit
bit:
  %masked = and i64 %b, 1099511627776
  %is.set = icmp ne i64 %masked, 0
  br i1 %is.set, label %sign, label %out
sign:
  %is.negative = icmp slt i8 %c, 0
  br i1 %is.negative, label %out, label %float
float:
  %differs = fcmp one double %x, 1.0
  br i1 %differs, label %overflow, label %out
overflow:
  %pair = call { i32, i1 } @llvm.sadd.with.overflow.i32(i32 %a, i32 %a)
  %overflows = extractvalue { i32, i1 } %pair, 1
  br i1 %overflows, label %out, label %choose
choose:
  %above = icmp ugt i32 %a, 9
  %below = icmp slt i64 %b, -3
  %both = and i1 %above, %below
  %next = add i32 %a, 1
  %chosen = select i1 %both, i32 %next, i32 %a
  ret i32 %chosen
out:
  ret i32 %a
}

declare { i32, i1 } @llvm.sadd.with.overflow.i32(i32, i32)
