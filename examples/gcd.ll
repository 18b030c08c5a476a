; The greatest common divisor, by Euclid's algorithm.
target triple = "aarch64-unknown-linux-gnu"

define i64 @gcd(i64 %first, i64 %second) nounwind {
entry:
  br label %test
test:
  %a = phi i64 [ %first, %entry ], [ %b, %step ]
  %b = phi i64 [ %second, %entry ], [ %rest, %step ]
  %is.done = icmp eq i64 %b, 0
  br i1 %is.done, label %done, label %step
step:
  %rest = urem i64 %a, %b
  br label %test
done:
  ret i64 %a
}
