source_filename = "data.c"
target triple = "aarch64-unknown-linux-gnu"
module asm "nop"

$group = comdat any
$"kept too" = comdat nodeduplicate

@string = private unnamed_addr constant [4 x i8] c"a\22\\\00"
@wide = internal constant [3 x i16] [i16 256, i16 1, i16 0], section ".text.é"
@huge = global [1000000000000 x i8] zeroinitializer
@padded = weak_odr hidden global { i8, i32, [9 x i8] } { i8 1, i32 -2, [9 x i8] undef }, comdat($group), align 64
@packed = global <{ i8, ptr }> <{ i8 1, ptr getelementptr (i8, ptr @string, i64 -1) }>, comdat($"kept too")
@bits = global <12 x i1> <i1 1, i1 0, i1 1, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0, i1 1, i1 poison, i1 1>
@"\01verbatim" = common global i128 0
@0 = global i32 trunc (i64 sub (i64 ptrtoint (ptr @start to i64), i64 ptrtoint (ptr @0 to i64)) to i32)
@size = global i64 ptrtoint (ptr getelementptr ({ i8, i64 }, ptr null, i32 1) to i64)
@maybe = extern_weak global i8
@elsewhere = available_externally global i8 1
@llvm.used = appending global [1 x ptr] [ptr @wide], section "llvm.metadata"
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 101, ptr @start, ptr @padded }]

@second = alias i8, getelementptr (i8, ptr @first, i64 1)
@first = protected alias i8, getelementptr (i8, ptr @padded, i64 4)
@chosen = ifunc void (), ptr @start

define ptr @start() section ".init" align 32 { ret ptr null } ; a comment with a } and a "

!llvm.module.flags = !{!0, !1}
!0 = !{i32 8, !"PIC Level", i32 2}
!1 = !{i32 1, !"target-abi", !"lp64"}
