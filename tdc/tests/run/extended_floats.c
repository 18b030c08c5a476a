// `long double` computes, converts and crosses calls as it does in clang's own code.
// targets: x86_64
// clang: -fno-math-errno
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#ifdef OTHER_UNIT
#define OWN(name) theirs_##name
#else
#define OWN(name) ours_##name
#endif

typedef long double Extended;
enum { RESULTS = 14 };

__attribute__((noinline)) Extended OWN(sum)(int count, ...) {
  va_list list;
  va_start(list, count);
  Extended sum = 0;
  while (count--) sum += va_arg(list, Extended);
  va_end(list);
  return sum;
}

__attribute__((noinline)) _Complex long double OWN(pair)(Extended a, Extended b) { return __builtin_complex(a, b); }

Extended ours_sum(int, ...), theirs_sum(int, ...);
_Complex long double ours_pair(Extended, Extended), theirs_pair(Extended, Extended);

void OWN(compute)(Extended a, Extended b, Extended *out) {
  _Bool is_small = a >= 0 && a < 0x1p64L;
  Extended results[RESULTS] = {
      a - b,
      a / b,
      -a * b,
      __builtin_sqrtl(__builtin_fabsl(a)),
      __builtin_copysignl(a, b),
      (float)a + (double)b,
      is_small ? (unsigned long)a : 0,
      is_small ? (int)(a / 0x1p40L) : 0,
      (a < b) + 2 * (a == b) + 4 * (a != b) + 8 * (a >= b),
      __builtin_isfpclass(a, 3) + 2 * __builtin_isfpclass(a, 0x204) + 4 * __builtin_isfpclass(a, 0x108),
      __builtin_isfpclass(a, 0x90) + 2 * __builtin_isfpclass(a, 0x20),
      ours_sum(2, a, b) - theirs_sum(1, b),
      __real__ ours_pair(a, b) - __imag__ theirs_pair(a, b),
      a < b ? a : b,
  };
  memcpy(out, results, sizeof results);
}

#ifndef OTHER_UNIT
void theirs_compute(Extended, Extended, Extended *);

int main(void) {
  const Extended inputs[] = {0, -0.0L, 1, -2.5L, 0x1.fffffffffffffffep63L, 0x1p-16400L, __builtin_infl(), __builtin_nanl("")};
  for (int i = 0; i < 64; i++) {
    Extended ours[RESULTS], theirs[RESULTS];
    ours_compute(inputs[i / 8], inputs[i % 8], ours);
    theirs_compute(inputs[i / 8], inputs[i % 8], theirs);
    for (int at = 0; at < RESULTS; at++)
      if (memcmp(&ours[at], &theirs[at], 10) && !(ours[at] != ours[at] && theirs[at] != theirs[at])) exit(1 + at);
  }
}
#endif
