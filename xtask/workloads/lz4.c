// Round trips through frames with checksums, from the fastest level to the best.
#include "common.h"
#include "lz4frame.h"

enum { SIZE = 1000000 };
static unsigned char input[SIZE], packed[2 * SIZE], output[SIZE];

int main(void) {
  static const int levels[] = {-5, 0, 1, 2, 4, 9, 10};
  fill_corpus(input, SIZE);
  for (size_t i = 0; i < COUNT(levels); i++) {
    LZ4F_preferences_t wishes = {.frameInfo.contentChecksumFlag = 1, .compressionLevel = levels[i]};
    size_t length = LZ4F_compressFrame(packed, sizeof packed, input, SIZE, &wishes), size = SIZE;
    CHECK(!LZ4F_isError(length));
    printf("level %d: %zu bytes, %08x\n", levels[i], length, checksum(packed, length));
    LZ4F_dctx *context;
    CHECK(!LZ4F_createDecompressionContext(&context, LZ4F_VERSION));
    CHECK(!LZ4F_decompress(context, output, &size, packed, &length, NULL));
    CHECK(size == SIZE && !memcmp(input, output, SIZE));
    LZ4F_freeDecompressionContext(context);
  }
}
