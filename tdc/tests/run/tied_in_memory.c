// An operand of inline assembly that is read and written, and that the front end leaves in memory.

int main(void) {
  int words[2] = {5, 6};
  __asm__("" : "+g"(words[0]));
  __asm__("" : "=g"(words[0]) : "0"(words[0] + 2));
  return words[0] != 7 || words[1] != 6;
}
