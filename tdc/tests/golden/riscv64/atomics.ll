; flags: -mtriple=riscv64
define i32 @exchange(ptr %word, i32 %expected) nounwind {
  %seen = load atomic i32, ptr %word seq_cst, align 4
  %old = atomicrmw sub ptr %word, i32 %seen release
  %pair = cmpxchg ptr %word, i32 %expected, i32 %old acq_rel acquire
  %found = extractvalue { i32, i1 } %pair, 0
  store atomic i32 %found, ptr %word release, align 4
  ret i32 %found
}
