; What cannot be compiled may be declared.
declare <vscale x 4 x i32> @scalable(ptr swifterror)

define i32 @"naïve name"(i32 %"a b") !dbg !3 {
"the entry":
    #dbg_value(i32 %"a b", !5, !DIExpression(DW_OP_plus_uconst, 1), !6)
  %sum = add i32 %"a\20b", 1, !dbg !6
  ret i32 %sum, !dbg !6
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a ( { ; .c",
             directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", file: !1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: !{})
!5 = !DILocalVariable(name: "a", arg: 1, scope: !3)
!6 = !DILocation(line: 1, scope: !3)
