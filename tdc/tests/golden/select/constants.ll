; flags: -O0
declare void @ints(i64, i64, i64, i64, i64, i64, i32, i32)
declare void @floats(double, double, double, double, float, float)

define void @shortest() nounwind {
  call void @ints(i64 305397760, i64 -4661, i64 71777214294589695, i64 71796133625528575, i64 -261456134187400,
                  i64 1311768467294899695, i32 -2, i32 305419896)
  call void @floats(double 0.0, double -1.5, double 1024.0, double 0x400921FB54442D18, float 31.0, float 0x3FB99999A0000000)
  ret void
}
