; flags: -mtriple=riscv64
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"target-abi", !"lp64"}
