// Frames of every shape keep their objects apart, aligned and within reach.
// flags:
// flags: --max-regs 6
// flags: --disable scavenge
#include <alloca.h>
#include <assert.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#define APART __attribute__((noinline))

static void *volatile escaped;

static APART void fill(void *object, size_t bytes, size_t alignment, int value) {
  escaped = object;
  assert((uintptr_t)escaped % alignment == 0);
  memset(escaped, value, bytes);
}

static APART void holds(const void *object, size_t bytes, int value) {
  const volatile unsigned char *own = object;
  assert(own[0] == value && own[bytes / 2] == value && own[bytes - 1] == value);
}

APART long ten(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) {
  return a + b + c + d + e + f + g + h + 100 * i + 1000 * j;
}

// Two objects of this size and alignment, perhaps a dynamic one, and arguments on the stack both ways.
#define FRAME(name, bytes, alignment, is_dynamic)                                                  \
  APART long name(long a, long b, long c, long d, long e, long f, long g, long h, long i, int n) { \
    _Alignas(alignment) volatile char first[bytes], second[bytes];                                 \
    volatile double number = 0.5;                                                                  \
    fill((char *)first, bytes, alignment, 1);                                                      \
    fill((char *)second, bytes, alignment, 2);                                                     \
    char *extra = is_dynamic ? alloca(n) : (char *)second;                                         \
    fill(extra, is_dynamic ? n : 1, is_dynamic ? __BIGGEST_ALIGNMENT__ : 1, 2);                    \
    long sum = ten(a, b, c, d, e, f, g, h, i, n);                                                  \
    holds((char *)first, bytes, 1);                                                                \
    holds((char *)second, bytes, 2);                                                               \
    holds(extra, is_dynamic ? n : 1, 2);                                                           \
    first[bytes - 1] = 7;                                                                          \
    assert(first[bytes - 1] + second[bytes - 2] + number == 9.5);                                  \
    return sum + i;                                                                                \
  }

FRAME(small, 24, 8, 0)
FRAME(pages, 5001, 1, 0)
FRAME(megabytes, 1500001, 16, 0)
FRAME(aligned, 100, 256, 0)
FRAME(aligned_pages, 70000, 8192, 0)
FRAME(dynamic, 24, 8, 1)
FRAME(dynamic_pages, 70001, 4, 1)
FRAME(dynamic_aligned, 5000, 64, 1)

static APART int arrays_in_a_loop(int n) {
  void *first = 0;
  for (int round = 0; round < 1000; round++) {
    char array[n];
    fill(array, n, 1, 3);
    first = first ? first : escaped;
    assert(first == escaped && ten(1, 1, 1, 1, 1, 1, 1, 1, 1, round) == 108 + 1000 * round);
    holds(array, n, 3);
  }
  return n;
}

static APART void scopes(int n) {
  char outer[64];
  fill(outer, sizeof outer, 1, 4);
  for (int round = 0; round < n; round++) {
    char kept[48];
    fill(kept, sizeof kept, 1, 5);
    if (round & 1) {
      _Alignas(16) char odd[40];
      fill(odd, sizeof odd, 16, 6);
    } else {
      char even[99];
      fill(even, sizeof even, 1, 7);
    }
    holds(kept, sizeof kept, 5);
  }
  holds(outer, sizeof outer, 4);
}

static APART double variadic(int count, ...) {
  va_list list;
  va_start(list, count);
  double sum = 0;
  while (count--) {
    sum += va_arg(list, int);
    sum += va_arg(list, double);
  }
  va_end(list);
  return sum;
}

static jmp_buf landing;

static APART int jumps(int n) {
  volatile int rounds = 0;
  if (setjmp(landing) < 3) longjmp(landing, ++rounds);
  return rounds + n;
}

int main(int count, char **arguments) {
  (void)arguments;
  __typeof__(small) *volatile all[] = {small,         pages,   megabytes,     aligned,
                                       aligned_pages, dynamic, dynamic_pages, dynamic_aligned};
  for (int index = 0; index < 8; index++) assert(all[index](1, 2, 3, 4, 5, 6, 7, 8, 9, 77) == 77945);
  assert(arrays_in_a_loop(count + 99) == 100);
  scopes(count + 3);
  assert(variadic(9, 1, .5, 1, .5, 1, .5, 1, .5, 1, .5, 1, .5, 1, .5, 1, .5, 1, .5) == 13.5);
  assert(jumps(count) == 4);
}
