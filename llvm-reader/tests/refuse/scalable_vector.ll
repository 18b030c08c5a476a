define void @f(ptr %p) {
  %v = load <vscale x 4 x i32>, ptr %p
  ret void
}
