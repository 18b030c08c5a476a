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
