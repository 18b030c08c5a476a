// Inline assembly, with registers under both of their names.
// targets: riscv64
#include <assert.h>
#include <unistd.h>

static long process(void) {
  register long number __asm__("a7") = 172, result __asm__("a0");
  __asm__ volatile("ecall" : "=r"(result) : "r"(number) : "memory");
  return result;
}

int main(void) {
  __asm__ volatile(".option push\n.option arch, +zihintpause\npause\n.option pop");
  assert(process() == getpid());
  long sum, count = 4;
  __asm__("li %0, 0x123456789\n1: add %0, %0, %1\naddi %1, %1, -1\nbnez %1, 1b" : "=&r"(sum), "+r"(count));
  assert(sum == 0x123456789 + 10);
  int word = 5, old;
  __asm__ volatile("amoadd.w.aqrl %0, %2, %1\nfence" : "=r"(old), "+A"(word) : "r"(2));
  __asm__("mv x6, %1\nlw %0, %2\naddw %0, %0, t1" : "=r"(old) : "r"(old), "m"(word) : "t1");
  assert(old == 12);
  double root;
  __asm__("fsqrt.d %0, %1" : "=f"(root) : "f"(6.25));
  assert(root == 2.5);
}
