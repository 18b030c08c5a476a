; Three bits cannot name `t1`.
; flags: -mtriple=riscv64
define void @load() {
  call void asm sideeffect "c.lw t1, 0(a0)", ""()
  ret void
}
