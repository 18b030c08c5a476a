// Runs the kernel for each work-item in turn, and writes out its results.
#include <stdio.h>

extern int item;
void test(long *out, unsigned seed);

int main(void) {
  static long out[ITEMS * RESULTS];
  for (item = 0; item < ITEMS; item++) test(out, 0x9e3779b9);
  fwrite(out, 1, sizeof out, stdout);
}
