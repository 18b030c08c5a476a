; The field that this form has for the stack pointer's number means the zero register.
define i64 @misread() {
  %sum = call i64 asm "eor $0, sp, x1", "=r"()
  ret i64 %sum
}
