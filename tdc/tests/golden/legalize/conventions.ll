; flags: -O0
declare void @partly(double, double, double, double, double, double, [3 x float], double)
declare i128 @pairs(i32, i128, i8 signext)
declare void @copied(ptr sret([32 x i8]), ptr byval([24 x i8]))

; An aggregate that does not fit the registers left goes on the stack whole, and so does what follows it.
define void @aggregate([3 x float] %a, double %x) nounwind {
  call void @partly(double %x, double %x, double %x, double %x, double %x, double %x, [3 x float] %a, double %x)
  ret void
}

define i128 @wide(i128 %a, i8 %b) nounwind {
  %sum = add i128 %a, 1
  %result = call i128 @pairs(i32 0, i128 %sum, i8 signext %b)
  ret i128 %result
}

define void @memory(ptr %p) nounwind {
  call void @copied(ptr sret([32 x i8]) %p, ptr byval([24 x i8]) %p)
  ret void
}

define i1 @boolean(i8 %a) nounwind {
  %low = trunc i8 %a to i1
  ret i1 %low
}
