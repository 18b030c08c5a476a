// Variables of every kind of section hold what they were given.
// flags:
// flags: -function-sections -data-sections
// flags: -relocation-model=static
#include <assert.h>
#include <stdint.h>
#include <string.h>
#include <wchar.h>

int zero[100000], partly[1000] = {1, 2};
_Alignas(4096) char page[3] = "ab";
const long constant[] = {-1, 1L << 40};
const char *const words[] = {"one", "two", &"phone"[2], "\"\\\n\377"};
const wchar_t *wide = L"wide";
struct __attribute__((packed)) {
  char tag;
  int *inside;
} packed = {9, &partly[1]};
_Thread_local int local_zero, local_one = 1;
__attribute__((section("listed"), used, retain)) static int first_listed = 20;
__attribute__((section("listed"), used, retain)) static int second_listed = 22;
extern int __start_listed[], __stop_listed[];
int odd_name __asm__("an odd name; \"quoted\" \\ caf\303\251") = 5;

__attribute__((noinline, section("own_code"), aligned(256))) static int by_offset(int which) {
  static const int offsets[] = {&&first - &&first, &&second - &&first};
  static void *const addresses[] = {&&first, &&second};
  goto *(which < 2 ? &&first + offsets[which] : addresses[which - 2]);
first:
  return 10;
second:
  return 20;
}

#define READ(variable) (*(volatile __typeof__(variable) *)&(variable))

int main(int count, char **arguments) {
  (void)arguments;
  assert(READ(zero[99999]) == 0 && READ(partly[1]) == 2 && READ(partly[999]) == 0);
  char *volatile address = page;
  assert((uintptr_t)address % 4096 == 0 && !strcmp(address, "ab"));
  assert(constant[count] == 1L << 40);
  assert(!strcmp(words[count], "two") && !strcmp(words[count + 1], "one") && words[count + 2][3] == '\377');
  assert(!wcscmp(wide, L"wide") && packed.tag == 9 && *packed.inside == 2);
  assert(READ(local_zero) == 0 && READ(local_one) == 1 && READ(odd_name) == 5);
  assert(__stop_listed - __start_listed == 2 && __start_listed[0] + __start_listed[1] == 42);
  int (*volatile function)(int) = by_offset;
  assert((uintptr_t)function % 256 == 0);
  assert(function(0) == 10 && function(1) == 20 && function(2) == 10 && function(3) == 20);
}
