@type = external constant ptr

declare signext i8 @narrow(i16 zeroext, ptr byval([3 x i64]), ptr inreg align 1) nounwind memory(read)
declare i32 @print(ptr, ...) #1
declare fastcc { i8, [2 x float] } @mixed([2 x [2 x double]] alignstack(16))
declare i32 @personality(...)
declare i32 @llvm.eh.typeid.for.p0(ptr)

define zeroext i1 @passes(ptr %p, ptr %f) "frame-pointer"="all" #0 {
  %a = call i8 @narrow(i16 1, ptr byval([3 x i64]) align 16 %p, ptr nest %p)
  %b = tail call i32 (ptr, ...) @print(ptr %p, i8 signext %a, double 1.0) cold
  %array = insertvalue [2 x [2 x double]] zeroinitializer, [2 x double] [double 1.0, double 2.0], 1
  %c = call fastcc { i8, [2 x float] } @mixed([2 x [2 x double]] %array)
  store { i8, [2 x float] } %c, ptr %p, align 8
  %d = musttail call zeroext i1 %f(ptr %p, ptr null)
  ret i1 %d
}

define i32 @catches() personality ptr @personality {
  %n = invoke i32 (ptr, ...) @print(ptr null) to label %fine unwind label %pad
fine:
  ret i32 %n
pad:
  %thrown = landingpad { ptr, i32 } cleanup catch ptr null catch ptr @type filter [0 x ptr] zeroinitializer
  %selector = extractvalue { ptr, i32 } %thrown, 1
  %wanted = call i32 @llvm.eh.typeid.for.p0(ptr @type)
  %is = icmp eq i32 %selector, %wanted
  br i1 %is, label %caught, label %again
caught:
  ret i32 0
again:
  resume { ptr, i32 } %thrown
}

attributes #0 = { noinline optnone sspstrong uwtable(sync) "target-cpu"="generic" }
attributes #1 = { inlinehint }
