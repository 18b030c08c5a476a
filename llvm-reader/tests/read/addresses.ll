target datalayout = "e-p3:32:32-i64:64"

%pair = type { i8, %inner }
%inner = type { i32, [3 x i64] }

@table = global [4 x %pair] zeroinitializer
@counter = thread_local(initialexec) global [2 x i32] zeroinitializer

define void @offsets(ptr %p, i32 %i, i64 %j, ptr addrspace(3) %near) {
  %slot = alloca %pair, align 16
  %many = alloca i32, i32 %i, align 4
  %same = getelementptr %pair, ptr %p, i64 0, i32 0
  %field = getelementptr inbounds %pair, ptr %same, i32 %i, i32 1, i32 1, i64 %j
  %local = getelementptr %pair, ptr %slot, i64 0, i32 1
  store volatile ptr %field, ptr %local
  store ptr getelementptr ([4 x %pair], ptr @table, i64 0, i64 2, i32 1), ptr %many
  store i32 1, ptr getelementptr (i8, ptr @counter, i64 4)
  %before = getelementptr i16, ptr addrspace(3) %near, i64 -1
  %far = addrspacecast ptr addrspace(3) %before to ptr
  store i64 sub (i64 ptrtoint (ptr @table to i64), i64 ptrtoint (ptr @offsets to i64)), ptr %far
  ret void
}

define <2 x ptr> @lanes(ptr %p, <2 x i32> %i, i64 %j) {
  %each = getelementptr %inner, ptr %p, <2 x i32> %i, <2 x i32> splat (i32 1), i64 %j
  ret <2 x ptr> %each
}

define i1 @atomics(ptr %p) {
  %seen = load atomic i32, ptr %p unordered, align 4
  store atomic i32 %seen, ptr %p syncscope("singlethread") release, align 4
  %old = atomicrmw volatile umin ptr %p, i32 3 acq_rel, align 8
  %result = cmpxchg weak ptr %p, i32 %old, i32 2 release acquire
  fence syncscope("agent") seq_cst
  %succeeded = extractvalue { i32, i1 } %result, 1
  ret i1 %succeeded
}
