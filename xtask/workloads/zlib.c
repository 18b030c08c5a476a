// Round trips through deflate and inflate at several levels, strategies and wrappers.
#include "common.h"
#include "zlib.h"

enum { SIZE = 600000, CHUNK = 4000 };
static unsigned char input[SIZE], packed[2 * SIZE], output[SIZE + CHUNK];

static void round_trip(int level, int window_bits, int strategy) {
  z_stream out = {}, in = {};
  CHECK(deflateInit2(&out, level, Z_DEFLATED, window_bits, 8, strategy) == Z_OK);
  out.next_in = input, out.avail_in = SIZE, out.next_out = packed, out.avail_out = sizeof packed;
  CHECK(deflate(&out, Z_FINISH) == Z_STREAM_END);
  CHECK(inflateInit2(&in, window_bits) == Z_OK);
  in.next_in = packed, in.avail_in = out.total_out, in.next_out = output;
  int status;
  do {
    in.avail_out = CHUNK;
    status = inflate(&in, Z_NO_FLUSH);
  } while (status == Z_OK);
  printf("level %d, strategy %d: %lu bytes, %08x\n", level, strategy, out.total_out, checksum(packed, out.total_out));
  CHECK(status == Z_STREAM_END && in.total_out == SIZE && !memcmp(input, output, SIZE));
  CHECK(deflateEnd(&out) == Z_OK && inflateEnd(&in) == Z_OK);
}

int main(void) {
  fill_corpus(input, SIZE);
  printf("crc %08lx, adler %08lx\n", crc32(0, input, SIZE), adler32(1, input, SIZE));
  round_trip(0, 15, Z_DEFAULT_STRATEGY);
  round_trip(1, 31, Z_DEFAULT_STRATEGY);
  round_trip(3, -12, Z_FIXED);
  round_trip(5, 15, Z_FILTERED);
  round_trip(6, 31, Z_DEFAULT_STRATEGY);
  round_trip(9, 15, Z_DEFAULT_STRATEGY);
  round_trip(6, 15, Z_RLE);
  round_trip(6, 15, Z_HUFFMAN_ONLY);
  uLongf size = SIZE;
  packed[40] ^= 0x55;
  printf("damaged: %d\n", uncompress(output, &size, packed, sizeof packed));
}
