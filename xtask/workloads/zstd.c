// Round trips through each family of match finders, whole and as a stream.
#include "common.h"
#include "zstd.h"

enum { SIZE = 1500000, CHUNK = 30000 };
static unsigned char input[SIZE], packed[2 * SIZE], output[SIZE];

static size_t checked(size_t result) {
  CHECK(!ZSTD_isError(result));
  return result;
}

static void round_trip(int level, size_t size, int long_distance) {
  ZSTD_CCtx *packer = ZSTD_createCCtx();
  checked(ZSTD_CCtx_setParameter(packer, ZSTD_c_compressionLevel, level));
  checked(ZSTD_CCtx_setParameter(packer, ZSTD_c_checksumFlag, 1));
  checked(ZSTD_CCtx_setParameter(packer, ZSTD_c_enableLongDistanceMatching, long_distance));
  size_t length = checked(ZSTD_compress2(packer, packed, sizeof packed, input, size));
  printf("level %d: %zu to %zu bytes, %08x\n", level, size, length, checksum(packed, length));
  CHECK(ZSTD_decompress(output, SIZE, packed, length) == size && !memcmp(input, output, size));
  memset(output, 0, size);
  ZSTD_DCtx *unpacker = ZSTD_createDCtx();
  ZSTD_outBuffer out = {output, SIZE, 0};
  for (ZSTD_inBuffer in = {packed, 0, 0}; in.pos < length;) {
    in.size = in.pos + CHUNK < length ? in.pos + CHUNK : length;
    checked(ZSTD_decompressStream(unpacker, &out, &in));
  }
  CHECK(out.pos == size && !memcmp(input, output, size));
  ZSTD_freeCCtx(packer);
  ZSTD_freeDCtx(unpacker);
}

int main(void) {
  fill_corpus(input, SIZE);
  round_trip(-3, SIZE, 0);
  round_trip(1, SIZE, 0);
  round_trip(3, SIZE, 1);
  round_trip(5, SIZE / 3, 0);
  round_trip(7, SIZE / 4, 0);
  round_trip(9, SIZE / 5, 0);
  round_trip(13, SIZE / 5, 0);
  round_trip(14, SIZE / 30, 0);
  round_trip(19, SIZE / 40, 0);
  packed[60] ^= 0x55;
  size_t length = checked(ZSTD_findFrameCompressedSize(packed, sizeof packed));
  printf("damaged: %s\n", ZSTD_getErrorName(ZSTD_decompress(output, SIZE, packed, length)));
}
