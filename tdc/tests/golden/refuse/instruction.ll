define void @privileged() {
  call void asm sideeffect "nop\0A eret", ""()
  ret void
}
