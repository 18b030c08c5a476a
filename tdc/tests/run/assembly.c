// Inline and module-level assembly.
// targets: aarch64
#include <stdint.h>
#include <string.h>

#define CHECK(condition) \
  if (!(condition)) return __LINE__

int counter = 7;
int tripled(int);
int through_table(long);
extern const char greeting[];

__asm__(".pushsection .text.own, \"ax\", @progbits\n"
        ".globl tripled\n .type tripled, @function\n .p2align 4\n"
        "tripled: add w0, w0, w0, lsl #1 // three times; no more\n"
        "  ret\n"
        ".size tripled, . - tripled\n"
        "through_table:\n"
        "  adrp x1, .Ltable\n add x1, x1, :lo12:.Ltable\n ldr x1, [x1, x0, lsl #3]\n ldr w0, [x1]\n ret\n"
        ".popsection\n"
        ".data\n .balign 8\n"
        ".Ltable: .quad counter, 1f\n"
        "1: .word 6 * 7\n"
        ".section .rodata\n .global greeting\n"
        "greeting: .asciz \"a;b\\n\\101\"\n"
        ".text\n");

__attribute__((naked, noinline)) static long difference(long a, long b) { __asm__("sub x0, x0, x1; ret"); }

__attribute__((noinline)) static long sum_to(long n) {
  long sum;
  __asm__("mov %0, #0\n"
          "1: add %0, %0, %1\n"
          "subs %1, %1, #1\n"
          "b.ne 1b"
          : "=&r"(sum), "+r"(n)
          :
          : "cc");
  return sum;
}

__attribute__((noinline)) static int classify(int n) {
  __asm__ goto("cbz %w0, %l[zero]\n tbnz %w0, #31, %l[negative]" : : "r"(n) : : zero, negative);
  return n + 1;
zero:
  return 100;
negative:
  return n * 2;
}

__attribute__((noinline)) static int add_atomically(int *place, int amount) {
  int old, new, failed;
  __asm__ volatile("0: ldaxr %w0, %3; add %w1, %w0, %w4; stlxr %w2, %w1, %3; cbnz %w2, 0b; dmb ish"
                   : "=&r"(old), "=&r"(new), "=&r"(failed), "+Q"(*place)
                   : "Ir"(amount)
                   : "memory");
  return old;
}

__attribute__((noinline)) static long system_call(long number) {
  register long x8 __asm__("x8") = number;
  register long x0 __asm__("x0");
  __asm__ volatile("svc 0" : "=r"(x0) : "r"(x8) : "memory");
  return x0;
}

__attribute__((noinline)) static void wreck(void) {
  __asm__ volatile("mov x19, #-1; mov x28, xzr; fmov d8, xzr; mov lr, #0x12340000" : : : "x19", "x28", "d8", "lr");
}

__attribute__((preserve_most, noinline)) static void careful(void) { system_call(172); }

int main(int count, char **words) {
  (void)words;
  CHECK(tripled(5) == 15 && through_table(0) == 7 && through_table(1) == 42 && strcmp(greeting, "a;b\nA") == 0);
  CHECK(difference(9, 4) == 5 && sum_to(10) == 55);
  CHECK(classify(0) == 100 && classify(-4) == -8 && classify(3) == 4);
  CHECK(add_atomically(&counter, 5) == 7 && counter == 12);
  CHECK(system_call(172) > 0);

  double root, kept = count + 0.5;
  __asm__("fsqrt %d0, %d1" : "=w"(root) : "w"(kept * kept));
  wreck();
  CHECK(root == kept);

  uint64_t bits, top, high, address;
  __asm__("mov %0, %1" : "=r"(bits) : "r"(1.0));
  __asm__("mov %0, sp" : "=r"(top));
  __asm__(".inst 0xd503201f; orr %w0, wzr, %1" : "=r"(high) : "i"(-256));
  __asm__("adrp %0, %1; add %0, %0, :lo12:%1" : "=r"(address) : "S"(&counter));
  CHECK(bits == 0x3ff0000000000000 && (uint64_t)&bits - top < 4096 && high == 0xffffff00 && address == (uint64_t)&counter);

  register long x9 __asm__("x9") = 99;
  __asm__ volatile("" : "+r"(x9));
  careful();
  __asm__ volatile("" : "+r"(x9));
  CHECK(x9 == 99);
  return 0;
}
