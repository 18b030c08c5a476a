// What the drivers share: a seeded generator, a checksum and data to compress.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))
#define COUNT(array) (sizeof(array) / sizeof *(array))

static inline uint32_t next_random(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(state >> 33);
}

static inline uint32_t checksum(const unsigned char *bytes, size_t size) {
  uint32_t sum = 0;
  for (size_t i = 0; i < size; i++) sum = sum * 31 + bytes[i];
  return sum;
}

// Stretches of prose, records, noise, runs and far repeats, so that each kind of block and match occurs.
static inline void fill_corpus(unsigned char *data, size_t size) {
  char words[512][12] = {};
  for (size_t w = 0; w < COUNT(words); w++)
    for (unsigned i = 0, length = 2 + next_random() % 9; i < length; i++)
      words[w][i] = "eeettaaoinshrdlucmfwypvbgk"[next_random() % 26];
  for (size_t at = 0; at < size;) {
    size_t end = at + 200 + next_random() % 3000, back = 1 + next_random() % (at + 1);
    unsigned kind = next_random() % 10;
    for (const char *word = ""; at < end && at < size; at++) {
      if (kind == 0) data[at] = next_random();
      else if (kind == 1) data[at] = at / 97;
      else if (kind == 2) data[at] = at % 16 < 3 ? at >> (4 + at % 16 * 4) : at % 16;
      else if (kind == 3 && back <= at) data[at] = data[at - back];
      else if (*word) data[at] = *word++;
      else {
        data[at] = ' ';
        unsigned commonest = 1 + next_random() % COUNT(words);
        word = words[next_random() % commonest];
      }
    }
  }
}
