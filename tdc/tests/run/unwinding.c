// A timer interrupts at arbitrary instructions, and from each the unwinder must find the caller's frame and registers.
// qemu: -singlestep
#include <alloca.h>
#include <assert.h>
#include <signal.h>
#include <sys/time.h>
#include <unwind.h>

void work(int round);

#ifdef OTHER_UNIT
#ifdef __x86_64__
#define LOW "r14"
#define HIGH "r15"
#define LOW_NUMBER 14
#else
#define LOW "x19"
#define HIGH "x20"
#define LOW_NUMBER 19
#endif

enum { SAMPLES = 1500, MARK = 0x5a5a };
static volatile int samples, is_working;

__attribute__((noinline)) static void caller(int round) {
  register long low __asm__(LOW) = MARK, high __asm__(HIGH) = MARK + 1;
  __asm__ volatile("" : "+r"(low), "+r"(high));
  is_working = 1;
  work(round);
  is_working = 0;
  __asm__ volatile("" : : "r"(low), "r"(high));
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *found) {
  if (_Unwind_GetRegionStart(context) != (_Unwind_Ptr)caller) return _URC_NO_REASON;
  *(int *)found = _Unwind_GetGR(context, LOW_NUMBER) == MARK && _Unwind_GetGR(context, LOW_NUMBER + 1) == MARK + 1;
  return _URC_END_OF_STACK;
}

static void arm(void) { setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 300}, 0); }

static void sample(int signal) {
  int found = 0;
  (void)signal;
  if (is_working) {
    _Unwind_Backtrace(visit, &found);
    assert(found);
    samples++;
  }
  arm();
}

int main(void) {
  int found;
  _Unwind_Backtrace(visit, &found);
  signal(SIGALRM, sample);
  arm();
  for (int round = 0; samples < SAMPLES; round++) caller(round);
}
#else
#define APART __attribute__((noinline))

static void *volatile escaped;
static volatile int sink;

static APART int leaf(int n) { return sink + n; }

#define FRAME(name, object)           \
  static APART int name(int n) {      \
    object;                           \
    escaped = (void *)memory;         \
    return leaf(n) + leaf(n + 1) + n; \
  }

FRAME(small, char memory[16])
FRAME(pages, char memory[70008])
FRAME(aligned, _Alignas(128) char memory[8])
FRAME(dynamic, char *memory = alloca(n % 64 + 1))

static APART int pages_in_a_leaf(int n) {
  volatile char memory[70008];
  memory[n % 64] = 1;
  return memory[n % 64];
}

static APART int early_exit(int n) {
  if (n & 1) return sink;
  if (n & 2) return leaf(n) + n;
  return small(n) * leaf(n) + n;
}

void work(int round) {
  sink = small(round) ^ pages(round) ^ aligned(round) ^ dynamic(round) ^ pages_in_a_leaf(round) ^ early_exit(round);
  sink = 0;
}
#endif
