// Counts the matches of several patterns, by backtracking and by the automaton.
#include "common.h"
#include "pcre2.h"

enum { SIZE = 60000 };
static unsigned char text[SIZE];

static const char *const patterns[] = {
    "\\b[aeiou]\\w*t\\b", "(?i)(THE|AT|ON)\\s+\\w{3,6}", "(?<=e )[a-m]+?(?= t)",
    "\\p{Ll}{7,}|\\d+",   "(?:[aeiou][^aeiou ]){3,}",    "(\\w)\\w*\\1 ",
};

int main(void) {
  fill_corpus(text, SIZE);
  for (size_t i = 0; i < COUNT(patterns); i++) {
    int error, room[1000];
    size_t at;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)patterns[i], PCRE2_ZERO_TERMINATED, 0, &error, &at, NULL);
    CHECK(code);
    pcre2_match_data *data = pcre2_match_data_create(16, NULL);
    size_t *found = pcre2_get_ovector_pointer(data), count = 0, longest = 0;
    for (at = 0; pcre2_match(code, text, SIZE, at, 0, data, NULL) > 0; at = found[1]) count++;
    for (at = 0; pcre2_dfa_match(code, text, SIZE / 4, at, 0, data, NULL, room, COUNT(room)) > 0; at = found[1])
      longest += found[1] - found[0];
    printf("%s: %zu matches, %zu bytes\n", patterns[i], count, longest);
    pcre2_match_data_free(data);
    pcre2_code_free(code);
  }
}
