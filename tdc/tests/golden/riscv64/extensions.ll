; An `i32` is extended only where nothing says that it is already.
; flags: -mtriple=riscv64
; shows: drop_extension
define signext i32 @count(ptr %words, i32 signext %limit, i64 %wide) nounwind {
start:
  %narrow = trunc i64 %wide to i32
  br label %again
again:
  %sum = phi i32 [ 0, %start ], [ %next, %again ]
  %word = load volatile i32, ptr %words
  %mixed = xor i32 %word, %limit
  %next = add i32 %sum, %mixed
  %goes_on = icmp ult i32 %next, %mixed
  br i1 %goes_on, label %again, label %done
done:
  %least = call i32 @llvm.smin.i32(i32 %sum, i32 %narrow)
  ret i32 %least
}

; `divuw` extends the sign of its result, whatever its operands are.
define i64 @quotient(i32 zeroext %a, i32 zeroext %b) nounwind {
  %quotient = udiv i32 %a, %b
  %wide = zext i32 %quotient to i64
  ret i64 %wide
}

declare i32 @llvm.smin.i32(i32, i32)
