// Inline and module-level assembly, in both dialects.
// targets: x86_64
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : exit(__LINE__))
#define INTEL(text) ".intel_syntax noprefix\n" text "\n.att_syntax"

__asm__(".text\n.globl twice\ntwice:\nlea (%rdi,%rdi), %eax\nret\n"
        ".data\n.align 2\n.globl halves\nhalves: .word 1, 2\n.text");
int twice(int);
extern uint16_t halves[2];

static void fixed_registers(void) {
  unsigned a, b, c, d;
  __asm__("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "0"(1), "2"(0));
  CHECK(d >> 26 & 1);
  if (c >> 27 & 1) {
    __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    CHECK(a & 1);
  }
  long process;
  __asm__ volatile("syscall" : "=a"(process) : "0"(39L) : "rcx", "r11", "memory");
  CHECK(process == getpid());
  uint64_t quotient, rest;
  __asm__("divq %4" : "=a"(quotient), "=d"(rest) : "0"(5ul), "1"(1ul), "rm"(4ul));
  CHECK(quotient == (1ul << 62) + 1 && rest == 1);
  char bytes[5] = {}, *to = bytes;
  size_t count = 4;
  __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(7) : "memory");
  CHECK(bytes[3] == 7 && bytes[4] == 0 && count == 0);
}

static void locked(void) {
  int word = 5, old = 2;
  _Bool is_same;
  __asm__ volatile("lock xaddl %0, %1" : "+r"(old), "+m"(word));
  CHECK(old == 5 && word == 7);
  __asm__ volatile("lock; cmpxchg %3, %1" : "=@ccz"(is_same), "+m"(word), "+a"(old) : "r"(9));
  CHECK(!is_same && old == 7);
  __asm__ volatile("lock cmpxchg %3, %1" : "=@ccz"(is_same), "+m"(word), "+a"(old) : "r"(9));
  CHECK(is_same && word == 9);
  __asm__ volatile("lock btsl %2, %1" : "=@ccc"(is_same), "+m"(word) : "Ir"(4));
  CHECK(!is_same && word == 25);
  __asm__ volatile("xchg %1, %0\nlock incl %1" : "+r"(old), "+m"(word));
  CHECK(old == 25 && word == 8);
}

static void spellings(void) {
  long sum, count = 4;
  __asm__(".p2align 5");
  __asm__("mov $0, %k0\n1: add %1, %0\ndec %1\njnz 1b" : "=&r"(sum), "+r"(count));
  CHECK(sum == 10);
  __asm__("mov $0x123456789, %0\nand $0xffffff00, %k0\nshl %0\nmovb $0xff, %b0" : "=r"(sum));
  CHECK(sum == 0x468aceff);
  __asm__("cmp %2, %1\ncmovnae %2, %0" : "+r"(sum) : "r"(1L), "r"(2L) : "cc");
  CHECK(sum == 2);
  void *thread;
  __asm__("mov %%fs:0, %0" : "=r"(thread));
  CHECK(thread == __builtin_thread_pointer());
  double root;
  __asm__("sqrtsd %1, %0" : "=x"(root) : "x"(6.25));
  CHECK(root == 2.5);
  __asm__ goto("test %0, %0\njne %l1" : : "r"(sum) : : taken);
  exit(__LINE__);
taken:;
}

static void intel(void) {
  long table[4] = {1, 2, 3, -4}, sum;
  __asm__(INTEL("mov %0, qword ptr [%1 + 8*%2 - 8]\nadd %0, 5\nmovzx eax, byte ptr [%1 + 24]\nlea %0, [%0 + rax]")
          : "=&r"(sum)
          : "r"(table), "r"(2L), "m"(table)
          : "rax");
  CHECK(sum == 2 + 5 + 252);
  __asm__(INTEL("sub dword ptr [%0], %c1\nshl qword ptr [%0 + 8], 2") : : "r"(table), "i"(1) : "memory");
  CHECK(table[0] == 0 && table[1] == 8);
}

int main(void) {
  CHECK(twice(21) == 42 && halves[1] == 2);
  fixed_registers();
  locked();
  spellings();
  intel();
}
