; flags: -O0
declare void @ints(i64, i64, i64, i64, i64, i64, i32, i32)
declare void @floats(double, double, double, double, float, float)

define void @shortest() nounwind {
  call void @ints(i64 u0x12340000, i64 -4661, i64 u0x00ff00ff00ff00ff, i64 u0x00ff123400ff00ff, i64 u0xffff1234ffff5678,
                  i64 u0x1234567890abcdef, i32 -2, i32 305419896)
  call void @floats(double 0.0, double -1.5, double 1024.0, double 0x400921FB54442D18, float 31.0, float 0x3FB99999A0000000)
  ret void
}
