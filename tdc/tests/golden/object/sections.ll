$group = comdat any

@data = global i32 1
@blank = internal global [8 x i64] zeroinitializer
@read_only = protected constant i16 2
@relocated = constant ptr getelementptr (i8, ptr @data, i64 2)
@.str = private unnamed_addr constant [3 x i8] c"hi\00", align 1
@mergeable = private unnamed_addr constant i64 3
@thread = thread_local global i32 4
@shared = common global i32 0
@grouped = linkonce_odr hidden global ptr @.str, comdat($group)
@"a \22name\22; .byte 1" = global ptr @maybe, section "a, section"
@maybe = extern_weak global i8
@unused = external hidden global i8
@second = alias i8, getelementptr (i8, ptr @data, i64 1)
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 200, ptr @start, ptr @grouped }]

declare void @start()
