// Symbols bind as they were declared, against a unit that another compiler made.
// clang: -fcommon
// flags:
// flags: -relocation-model=static -function-sections
#include <assert.h>

int common;

#ifdef OTHER_UNIT
int overridden(void) { return 2; }
int overridden_data = 2;
__attribute__((visibility("hidden"))) int hidden = 3;
int shared_name(void) { return 4; }
void set_common(void) { common = shared_name() + 1; }
#else
__attribute__((weak)) int overridden(void) { return 1; }
__attribute__((weak)) int overridden_data = 1;
__attribute__((weak)) int kept(void) { return 1; }
__attribute__((weak)) extern int absent(void), absent_data;
__attribute__((visibility("hidden"))) extern int hidden, never_used;
void set_common(void);

__attribute__((noinline)) static int shared_name(void) { return overridden_data + 4; }
int other_name(void) __attribute__((alias("shared_name")));
int array[2] = {7, 8};
extern int other_array[2] __attribute__((weak, alias("array")));

static int (*resolve(void))(void) { return shared_name; }
int chosen(void) __attribute__((ifunc("resolve")));

static volatile int order;
__attribute__((constructor)) static void last(void) { order = order * 10 + 3; }
__attribute__((constructor(1000))) static void second(void) { order = order * 10 + 2; }
__attribute__((constructor(200))) static void first(void) { order = order * 10 + 1; }
__attribute__((destructor)) static void finish(void) {
  _Noreturn void _exit(int);
  _exit(order != 1234);
}

int main(void) {
  assert(overridden() == 2 && overridden_data == 2 && kept() == 1 && hidden == 3);
  assert(!absent && !&absent_data);
  set_common();
  assert(common == 5 && shared_name() == 6 && other_name() == 6 && chosen() == 6 && other_array[1] == 8);
  order = order * 10 + 4;
  return 1;
}
#endif
