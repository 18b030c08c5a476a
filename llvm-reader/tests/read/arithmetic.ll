target datalayout = "e-i64:64-i128:128"

define i32 @constants_go_right(i32 %a, double %x) {
  %sum = add nsw i32 1, %a
  %less = sub nuw nsw i32 %sum, 5
  %least = sub nsw i32 %less, -2147483648
  %negated = sub i32 0, %least
  %shifted = lshr exact i32 %negated, 2
  %joined = or disjoint i32 4, %shifted
  %below = icmp ult i32 7, %joined
  %above = fcmp nnan uge double 1.5, %x
  %never = fcmp false double %x, %x
  %both = and i1 %below, %above
  %either = xor i1 %both, %never
  %chosen = select i1 %either, i32 %joined, i32 -1
  ret i32 %chosen
}

define i64 @free_casts(ptr %p, i32 %n) {
  %bits = ptrtoint ptr %p to i64
  %back = inttoptr i64 %bits to ptr
  %frozen = freeze ptr %back
  %low = ptrtoint ptr %frozen to i32
  %wide = zext nneg i32 %low to i64
  %zero = freeze i64 poison
  %sum = add i64 %wide, %zero
  ret i64 %sum
}

define void @literals(ptr %p) {
  store i128 -170141183460469231731687303715884105727, ptr %p
  store i65 -2, ptr %p
  store i64 18446744073709551615, ptr %p
  store half 1.5, ptr %p
  store bfloat 0xR3F80, ptr %p
  store float 0x7FF4000000000000, ptr %p
  store float 0x36A0000000000000, ptr %p
  store double -1.25e+2, ptr %p
  store x86_fp80 0xK3FFF8000000000000001, ptr %p
  store fp128 0xL00000000000000013FFF000000000000, ptr %p
  %fast = fdiv fast float 1.0, 3.0
  %negated = fneg nsz float %fast
  store float %negated, ptr %p
  ret void
}
