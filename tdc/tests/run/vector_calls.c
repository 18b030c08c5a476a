// Vectors cross calls in the registers and stack slots where clang's own code has them.
#include <stdarg.h>
#include <string.h>

#define VECTOR(name, lane, count) typedef lane name __attribute__((ext_vector_type(count)))
VECTOR(bytes2, char, 2);
VECTOR(bytes4, char, 4);
VECTOR(bytes8, char, 8);
VECTOR(shorts1, short, 1);
VECTOR(shorts2, short, 2);
VECTOR(shorts3, short, 3);
VECTOR(ints1, int, 1);
VECTOR(ints4, int, 4);
VECTOR(ints8, int, 8);
VECTOR(longs1, long, 1);
#ifdef __riscv
// Its libgcc has no routines for halves before version 13.
VECTOR(halves2, unsigned short, 2);
VECTOR(halves4, unsigned short, 4);
#else
VECTOR(halves2, _Float16, 2);
VECTOR(halves4, _Float16, 4);
#endif
VECTOR(floats1, float, 1);
VECTOR(floats3, float, 3);
VECTOR(doubles1, double, 1);
VECTOR(doubles2, double, 2);

#define EACH(TEST)                                                                                                     \
  TEST(bytes2) TEST(bytes4) TEST(bytes8) TEST(shorts1) TEST(shorts2) TEST(shorts3) TEST(ints1) TEST(ints4)             \
  TEST(ints8) TEST(longs1) TEST(halves2) TEST(halves4) TEST(floats1) TEST(floats3) TEST(doubles1) TEST(doubles2)

// The second group only partly fits the registers that are left.
#define SUM(T, name)                                                                                                   \
  T name(T a, T##_group b, double c, T##_group d, T##_group e, T f, ...) {                                             \
    va_list rest;                                                                                                      \
    va_start(rest, f);                                                                                                 \
    T g = va_arg(rest, T);                                                                                             \
    va_end(rest);                                                                                                      \
    return c == 0.5 ? a + b.parts[2] * d.parts[1] - e.parts[2] + f * g : a;                                            \
  }
#define DECLARE(T)                                                                                                     \
  typedef struct {                                                                                                     \
    T parts[3];                                                                                                        \
  } T##_group;                                                                                                         \
  typedef T T##_sum(T, T##_group, double, T##_group, T##_group, T, ...);                                               \
  T##_sum their_##T;                                                                                                   \
  int they_call_##T(T##_sum *sum);
#define CHECK(T, name)                                                                                                 \
  int name(T##_sum *sum) {                                                                                             \
    T a = 0;                                                                                                           \
    for (unsigned lane = 0; lane < __builtin_vectorelements(T); lane++) a[lane] = lane + 1;                                 \
    T two = a + a, found = sum(a, (T##_group){{a, a, two}}, 0.5, (T##_group){{two, a, a}}, (T##_group){{a, a, two}}, a, two); \
    T expected = a + two * a - two + a * two;                                                                          \
    return memcmp(&found, &expected, __builtin_vectorelements(T) * sizeof a[0]) == 0;                                  \
  }

EACH(DECLARE)

#ifdef OTHER_UNIT
#define DEFINE(T) SUM(T, their_##T) CHECK(T, they_call_##T)
EACH(DEFINE)
#else
#define DEFINE(T) SUM(T, our_##T) CHECK(T, we_call_##T)
EACH(DEFINE)

int main(void) {
  int failure = 0;
#define RUN(T)                                                                                                         \
  failure++;                                                                                                           \
  if (!we_call_##T(their_##T) || !they_call_##T(our_##T)) return failure;
  EACH(RUN)
  return 0;
}
#endif
