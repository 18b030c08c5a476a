target datalayout = "e-i64:64-i128:128"

@targets = constant [2 x ptr] [ptr blockaddress(@computed, %second), ptr blockaddress(@computed, %first)]
@distance = constant i32 trunc (i64 sub (i64 ptrtoint (ptr blockaddress(@computed, %first) to i64),
                                         i64 ptrtoint (ptr blockaddress(@computed, %second) to i64)) to i32)
@own = thread_local global i32 0

define i32 @cases(i32 %x) {
entry:
  switch i32 %x, label %other [ i32 1, label %join  i32 2, label %join  i32 3, label %other ], !prof !0
other:
  %odd = trunc i32 %x to i1
  br i1 %odd, label %twice, label %join, !prof !1
twice:
  br i1 %odd, label %join, label %join
join:
  %y = phi i32 [ 1, %entry ], [ 1, %entry ], [ %x, %other ], [ 2, %twice ], [ 2, %twice ]
  ret i32 %y
}

define ptr @constant_needs_code(i1 %c) {
  br i1 %c, label %1, label %5
1:
  br label %5
5:
  %7 = phi ptr [ @own, %0 ], [ null, %1 ]
  ret ptr %7
}

define i64 @used_before_defined(ptr %p) {
  br label %define
use:
  %first = extractvalue { i64, i64 } %both, 0
  %sum = add i64 %first, %bits
  ret i64 %sum
define:
  %bits = ptrtoint ptr %p to i64
  %both = load { i64, i64 }, ptr %p
  br label %use
dead:
  %a = freeze i8 %b
  %b = freeze i8 %a
  unreachable
}

define ptr @computed(ptr %to) {
  indirectbr ptr %to, [label %first, label %second, label %first, label %third]
first:
  ret ptr blockaddress(@computed, %third)
second:
  ret ptr blockaddress(@computed, %first)
third:
  ret ptr null
}

define i32 @assembly(i32 %x) {
entry:
  %y = callbr i32 asm sideeffect "", "=r,r,!i,!i"(i32 %x) to label %next [label %out, label %out]
next:
  ret i32 %y
out:
  %z = phi i32 [ %x, %entry ], [ %x, %entry ]
  ret i32 %z
}

!0 = !{!"branch_weights", i32 10, i32 1, i32 2, i32 4}
!1 = !{!"branch_weights", !"expected", i32 2000, i32 -1}
