; Each handler gets an indirect branch of its own.
; shows: duplicate_tails
@handlers = constant [3 x ptr] [ptr blockaddress(@run, %one), ptr blockaddress(@run, %two), ptr blockaddress(@run, %stop)]

define void @run(ptr %next, ptr %out) nounwind {
  br label %dispatch
dispatch:
  %handler = load volatile ptr, ptr %next
  indirectbr ptr %handler, [label %one, label %two, label %stop]
one:
  store volatile i8 0, ptr %out
  br label %dispatch
two:
  store volatile i16 0, ptr %out
  br label %dispatch
stop:
  ret void
}
