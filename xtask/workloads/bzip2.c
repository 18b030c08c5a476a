// Round trips at two block sizes, with the fast decoder and the small one.
#include "bzlib.h"
#include "common.h"

enum { SIZE = 300000 };
static unsigned char input[SIZE];
static char packed[2 * SIZE], output[SIZE];

int main(void) {
  fill_corpus(input, SIZE);
  for (int blocks = 1; blocks <= 9; blocks += 8) {
    unsigned length = sizeof packed, size = SIZE;
    CHECK(BZ2_bzBuffToBuffCompress(packed, &length, (char *)input, SIZE, blocks, 0, 0) == BZ_OK);
    printf("%d: %u bytes, %08x\n", blocks, length, checksum((unsigned char *)packed, length));
    CHECK(BZ2_bzBuffToBuffDecompress(output, &size, packed, length, blocks == 1, 0) == BZ_OK);
    CHECK(size == SIZE && !memcmp(input, output, SIZE));
  }
}
