declare void @llvm.lifetime.start.p0(ptr)
declare void @llvm.lifetime.end.p0(ptr)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memset.inline.p0.i32(ptr, i8, i32, i1)
declare void @llvm.assume(i1)
declare void @llvm.prefetch.p0(ptr, i32, i32, i32)
declare { i32, i1 } @llvm.usub.with.overflow.i32(i32, i32)
declare i32 @llvm.expect.i32(i32, i32)
declare i32 @llvm.ctlz.i32(i32, i1)
declare i32 @llvm.smax.i32(i32, i32)
declare i8 @llvm.scmp.i8.i32(i32, i32)
declare i64 @llvm.objectsize.i64.p0(ptr, i1, i1, i1)
declare ptr @llvm.ptrmask.p0.i64(ptr, i64)
declare ptr @llvm.load.relative.i32(ptr, i32)
declare ptr @llvm.frameaddress.p0(i32)
declare i32 @llvm.aarch64.crc32b(i32, i32) nounwind memory(none)
declare { half, i32 } @llvm.frexp.f16.i32(half)
declare { double, double } @llvm.modf.f64(double)
declare double @llvm.experimental.constrained.fadd.f64(double, double, metadata, metadata)
declare i1 @llvm.experimental.constrained.fcmps.f64(double, double, metadata, metadata)

define i8 @integers(i32 %a, ptr %p) {
  %slot = alloca [16 x i8], align 8
  call void @llvm.lifetime.start.p0(ptr %slot)
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %slot, ptr align 4 %p, i64 16, i1 true)
  call void @llvm.memset.inline.p0.i32(ptr align 2 %p, i8 0, i32 6, i1 false)
  call void @llvm.lifetime.end.p0(ptr %slot)
  call void @llvm.assume(i1 true) [ "align"(ptr %p, i64 8) ]
  %size = call i64 @llvm.objectsize.i64.p0(ptr %p, i1 false, i1 true, i1 false)
  %masked = call ptr @llvm.ptrmask.p0.i64(ptr %p, i64 %size)
  %far = call ptr @llvm.load.relative.i32(ptr %masked, i32 8)
  call void @llvm.prefetch.p0(ptr %far, i32 1, i32 2, i32 1)
  %frame = call ptr @llvm.frameaddress.p0(i32 1)
  %both = call { i32, i1 } @llvm.usub.with.overflow.i32(i32 3, i32 %a)
  %difference = extractvalue { i32, i1 } %both, 0
  %expected = call i32 @llvm.expect.i32(i32 %difference, i32 0)
  %zeros = call i32 @llvm.ctlz.i32(i32 %expected, i1 true)
  %most = call i32 @llvm.smax.i32(i32 4, i32 %zeros)
  %sum = call i32 @llvm.aarch64.crc32b(i32 %most, i32 %a)
  %order = call i8 @llvm.scmp.i8.i32(i32 %sum, i32 %a)
  ret i8 %order
}

define { double, double } @parts(half %h, double %x) {
  %split = call { half, i32 } @llvm.frexp.f16.i32(half %h)
  %parts = call { double, double } @llvm.modf.f64(double %x)
  ret { double, double } %parts
}

define i1 @strict(double %x) strictfp {
  %sum = call double @llvm.experimental.constrained.fadd.f64(double %x, double %x, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  %less = call i1 @llvm.experimental.constrained.fcmps.f64(double %sum, double %x, metadata !"olt", metadata !"fpexcept.strict") strictfp
  ret i1 %less
}
