; flags: -mtriple=riscv64 -mattr=-c
define double @choose(i32 %a, double %b, double %c) nounwind {
  %is_small = icmp slt i32 %a, 10
  %chosen = select i1 %is_small, double %b, double %c
  ret double %chosen
}
