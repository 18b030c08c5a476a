; Without vector registers, each lane is a value of its own.
target triple = "riscv64-linux-gnu"

define void @add_reversed(ptr %from, ptr %to) nounwind {
  %a = load <2 x i32>, ptr %from
  %reversed = shufflevector <2 x i32> %a, <2 x i32> poison, <2 x i32> <i32 1, i32 0>
  %sum = add <2 x i32> %reversed, <i32 1, i32 2>
  store <2 x i32> %sum, ptr %to
  ret void
}
