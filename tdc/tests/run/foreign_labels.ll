; One function takes the addresses of another's blocks.

define i32 @dispatch(ptr %to) noinline {
  indirectbr ptr %to, [label %one, label %two]
one:
  ret i32 1
two:
  ret i32 2
}

define i32 @main() {
  br label %two
two:
  %target = phi ptr [ blockaddress(@dispatch, %two), %0 ]
  %a = call i32 @dispatch(ptr blockaddress(@dispatch, %one))
  %b = call i32 @dispatch(ptr %target)
  %twice = shl i32 %a, 1
  %difference = sub i32 %twice, %b
  ret i32 %difference
}
