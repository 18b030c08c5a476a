; shows: tail_call
declare i32 @next(i32)
declare i8 @narrow()

define i32 @direct(i32 %n, ptr %f) nounwind {
  %is.zero = icmp eq i32 %n, 0
  br i1 %is.zero, label %named, label %pointed
named:
  %a = tail call i32 @next(i32 %n)
  br label %done
pointed:
  %b = tail call i32 %f(i32 %n)
  br label %done
done:
  %result = phi i32 [ %a, %named ], [ %b, %pointed ]
  ret i32 %result
}

; The callee does not promise the extension that this function does.
define signext i8 @extends() nounwind {
  %result = tail call i8 @narrow()
  ret i8 %result
}
