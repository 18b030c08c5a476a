// Runs each case of the module on each of its inputs, and writes out the results with the bytes that follow them.
#include <stdio.h>
#include <string.h>

struct test_case {
  void (*run)(char *out, const char *a, const char *b, const char *c);
  const char *inputs;
  long input_bytes, output_bytes;
};

extern const struct test_case cases[];
extern const long case_count, input_count, round_count;

#ifndef __aarch64__
// The runtime library lacks some conversions of 16 bits here, so both compilers get these.
#include <math.h>

static unsigned short narrow(long double wide, int fraction) {
  int infinite = 0x7fff >> fraction << fraction, least = 1 - (0x3fff >> fraction), sign = signbit(wide) ? 0x8000 : 0;
  if (!isfinite(wide) || wide == 0) return sign | (wide == 0 ? 0 : isnan(wide) ? 0x7fff : infinite);
  int exponent = ilogbl(wide) < least ? least : ilogbl(wide);
  int bits = ((exponent - least) << fraction) + (int)rintl(ldexpl(fabsl(wide), fraction - exponent));
  return sign | (bits < infinite ? bits : infinite);
}

#define NARROW(name, To, From, fraction)                                                                               \
  To name(From wide) {                                                                                                 \
    return __builtin_bit_cast(To, narrow(wide, fraction));                                                             \
  }
NARROW(__truncsfbf2, __bf16, float, 7)
NARROW(__truncdfbf2, __bf16, double, 7)
#endif

#ifdef __riscv
NARROW(__truncsfhf2, _Float16, float, 10)
NARROW(__truncdfhf2, _Float16, double, 10)
NARROW(__trunctfhf2, _Float16, long double, 10)

float __extendhfsf2(_Float16 half) {
  int bits = __builtin_bit_cast(unsigned short, half), exponent = bits >> 10 & 31, fraction = bits & 1023;
  float finite = exponent == 0 ? ldexpf(fraction, -24) : ldexpf(1024 + fraction, exponent - 25);
  return copysignf(exponent < 31 ? finite : fraction ? NAN : INFINITY, bits >> 15 ? -1 : 1);
}
#endif

int main(void) {
  static char out[4096];
  for (const struct test_case *it = cases; it < cases + case_count; it++) {
    for (long round = 0; round < round_count; round++) {
      const char *a = it->inputs + round % input_count * it->input_bytes;
      const char *b = it->inputs + (round + round / input_count) % input_count * it->input_bytes;
      const char *c = it->inputs + (round * 7 + 3) % input_count * it->input_bytes;
      memset(out, 0xaa, it->output_bytes);
      it->run(out, a, b, c);
      fwrite(out, 1, it->output_bytes, stdout);
    }
  }
  return 0;
}
