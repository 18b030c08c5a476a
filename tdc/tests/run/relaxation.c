// Branches and jumps over more code than they reach, which is at most 1 MiB.
// clang: -O0 -Xclang -disable-O0-optnone
// flags:
// flags: -mattr=-c
#include <assert.h>

#define TIMES_4(code) code code code code
#define TIMES_64(code) TIMES_4(TIMES_4(TIMES_4(code)))
#define TIMES_4096(code) TIMES_64(TIMES_64(code))

static int steps(volatile int *count, unsigned bits, int rounds) {
  do {
    if (bits & 4) {
      TIMES_4096(*count += 1;)
    }
    if (bits > 100) {
      TIMES_4096(TIMES_4(TIMES_4(*count += 1;)))
    }
    switch (bits) {
    case 0: *count += 1; break;
    case 1: *count += 2; break;
    case 2: *count += 3; break;
    case 3: *count += 4; break;
    case 4: *count += 5; break;
    }
  } while (--rounds);
  return *count;
}

int main(void) {
  assert(steps(&(int){0}, 1, 3) == 6);
  assert(steps(&(int){0}, 4, 2) == 2 * 4101);
  assert(steps(&(int){0}, 128, 2) == 2 * 65536);
}
