#define NINE(n) "x" #n "0", "x" #n "1", "x" #n "2", "x" #n "3", "x" #n "4", "x" #n "5", "x" #n "6", "x" #n "7", "x" #n "8"
#define DESTROY_REGISTERS __asm__ volatile("" : : : NINE(), NINE(1), NINE(2), "x9", "x19", "x30", "memory")

struct point {
  int x;
  unsigned tag : 3;
  const char *name;
};
enum colour { RED, GREEN = 5 };

static struct point origin = {3, 6, "home"};
volatile long sink;

__attribute__((noinline)) void stop(long n) { sink = n; }

static inline __attribute__((always_inline)) long doubled(long value) {
  stop(value);
  return value + value / 2 + 5;
}

__attribute__((noinline)) long work(long first, enum colour colour) {
  static int calls = 40;
  int squares[3] = {0, 1, 4};
  long spilled = first * 7;
  calls++;
  __asm__ volatile("" : "+r"(spilled) : "r"(squares), "r"(&origin), "r"(&calls) : "memory");
  DESTROY_REGISTERS;
  long result = doubled(sink + 9);
  sink = result; // The line that the test stops at.
  DESTROY_REGISTERS;
  return result + spilled + first + colour;
}

int main(int count, char **words) { return work(count + 5, words ? GREEN : RED) != 71; }
