// Arguments and results of every kind cross calls to and from another compiler's code.
#include <assert.h>
#include <stdarg.h>

#ifdef OTHER_UNIT
#define OWN(name) theirs_##name
#define OTHER(name) ours_##name
#else
#define OWN(name) ours_##name
#define OTHER(name) theirs_##name
#endif
#define BOTH(result, name, ...)    \
  result OTHER(name)(__VA_ARGS__); \
  result OWN(name)(__VA_ARGS__)

#ifdef __SIZEOF_INT128__
typedef __int128 wide;
#else
typedef long long wide;
#endif
#define WIDE ((wide)3 << (4 * sizeof(wide)) | 5)

struct mixed { float real; int whole; };
struct words { int at[19]; };
struct aligned { long long at[9]; };

// More floats than their registers hold, and then more than the integer ones do.
BOTH(double, floats, double a, double b, double c, double d, double e, double f, double g, double h, float i, double j,
     int k, long l, long m, long n, long o, float p, double q, float r) {
  assert(a == 1 && b == 2 && c == 3 && d == 4 && e == 5 && f == 6 && g == 7 && h == 8 && i == 9 && j == 10);
  assert(k == -11 && l == 12 && m == 13 && n == 14 && o == 15 && p == 16 && q == 17 && r == 18);
  return j + r;
}

BOTH(wide, pairs, int a, wide b, wide c, wide d, int e, wide f, wide g) {
  assert(a == 1 && b == WIDE && c == -WIDE && d == 2 && e == 3 && f == WIDE + 1 && g == WIDE + 2);
  return g;
}

BOTH(unsigned, narrow, signed char a, unsigned char b, short c, unsigned d, _Bool e) {
  assert(a == -1 && b == 255 && c == -2 && d == 0x80000000 && e);
  return d + b;
}

BOTH(struct mixed, structures, int a, struct words b, struct mixed c, struct words d) {
  assert(a == 1 && b.at[0] == 2 && b.at[2] == 3 && b.at[3] == 4 && b.at[18] == 5 && d.at[0] == 2 && d.at[18] == 5);
  return (struct mixed){c.real + 1, c.whole - 1};
}

BOTH(long double, unnamed, int count, ...) {
  va_list list;
  va_start(list, count);
  struct aligned first = va_arg(list, struct aligned);
  assert(first.at[0] == 7 && first.at[1] == 8 && first.at[8] == 9);
  long double sum = 0;
  while (count--) {
    sum += va_arg(list, double);
    sum += va_arg(list, long double);
    sum += va_arg(list, int);
  }
  va_end(list);
  return sum;
}

BOTH(void, check, void) {
  struct words words = {{2, [2] = 3, 4, [18] = 5}};
  assert(OTHER(floats)(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, -11, 12, 13, 14, 15, 16, 17, 18) == 28);
  assert(OTHER(pairs)(1, WIDE, -WIDE, 2, 3, WIDE + 1, WIDE + 2) == WIDE + 2);
  assert(OTHER(narrow)(-1, 255, -2, 0x80000000, 1) == 0x800000ff);
  struct mixed mixed = OTHER(structures)(1, words, (struct mixed){0.5, -3}, words);
  assert(mixed.real == 1.5 && mixed.whole == -4);
  assert(OTHER(unnamed)(3, (struct aligned){{7, 8, [8] = 9}}, 0.5, 1.0L, 2, 4.0, 8.0L, 16, 32.0, 64.0L, 128) == 255.5);
}

#ifndef OTHER_UNIT
int main(void) {
  ours_check();
  theirs_check();
}
#endif
