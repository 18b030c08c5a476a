// Exceptions find their handlers, run destructors on the way, and leave saved registers whole.
// clang: -std=c++14
// flags:
// flags: -relocation-model=static -function-sections
#include <cassert>
#include <cstdlib>
#include <exception>

struct Base {
  virtual ~Base() {}
};
struct Derived : Base {};

// Both units have these, in comdats.
inline int &destroyed() {
  static int count;
  return count;
}

struct Guard {
  __attribute__((noinline)) ~Guard() { destroyed()++; }
};

template <class Thrown> __attribute__((noinline)) void raise(Thrown thrown) {
  Guard guard;
  throw thrown;
}

void through_other(void (*call)(int), int which);

#ifdef OTHER_UNIT
void through_other(void (*call)(int), int which) {
  Guard guard;
  if (which == 0) raise(7);
  call(which);
}
#else
static void choose(int which) {
  if (which == 1) raise(Derived());
  if (which == 2) raise(2.5);
  if (which == 3) raise('c');
  if (which == 4) raise(9);
}

__attribute__((noinline)) static int classify(int which) {
  try {
    Guard guard;
    try {
      through_other(choose, which);
    } catch (double) {
      throw 100;
    }
  } catch (int number) {
    return number;
  } catch (Base &) {
    return 20;
  } catch (...) {
    return 30;
  }
  return 0;
}

__attribute__((noinline)) static void only_integers(int which) throw(int) { choose(which); }

int main(int count, char **) {
  static const int expected[] = {7, 20, 100, 30, 9, 0};
  double sum = count;
  for (int which = 0; which < 5 + count; which++, sum *= 1.5) assert(classify(which) == expected[which]);
  assert(destroyed() == 17 && sum == 11.390625);
  try {
    only_integers(count + 3);
  } catch (int number) {
    assert(number == 9);
    std::set_terminate([] { std::_Exit(0); });
    only_integers(count + 1);
  }
  return 1;
}
#endif
