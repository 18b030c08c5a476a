// An overflow of a buffer is caught, and a frame larger than the guard page cannot step over it.
// clang: -fstack-protector-strong -fstack-clash-protection
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, STACK = 64 * PAGE };

static sigjmp_buf caught;
static char *volatile fault, *guard_page;
static void *(*volatile fill)(void *, int, size_t) = memset;

__attribute__((no_stack_protector)) void __stack_chk_fail(void) { siglongjmp(caught, 1); }

static void on_fault(int signal, siginfo_t *info, void *context) {
  (void)signal, (void)context;
  fault = info->si_addr;
  siglongjmp(caught, 1);
}

__attribute__((noinline)) static int write_bytes(size_t count) {
  char buffer[24];
  fill(buffer, 1, count);
  return buffer[0];
}

__attribute__((noinline)) static void large_frame(size_t size) {
  char buffer[STACK + 8 * PAGE];
  fill(buffer, (int)size, 1);
}

__attribute__((noinline)) static void large_array(size_t size) {
  char buffer[size];
  fill(buffer, 1, 1);
}

static void *run_out_of_stack(void *grow) {
  static char other[16 * PAGE];
  sigaltstack(&(stack_t){.ss_sp = other, .ss_size = sizeof other}, 0);
  fault = 0;
  if (!sigsetjmp(caught, 1)) ((void (*)(size_t))grow)(STACK + 8 * PAGE);
  return 0;
}

// The memory below the guard page is mapped, so only a probe can fault.
static int stops_at_guard(void (*grow)(size_t)) {
  char *memory = mmap(0, 2 * STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  guard_page = memory + STACK - PAGE;
  mprotect(guard_page, PAGE, PROT_NONE);
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, memory + STACK, STACK);
  pthread_create(&thread, &attributes, run_out_of_stack, (void *)grow);
  pthread_join(thread, 0);
  return fault >= guard_page && fault < guard_page + PAGE;
}

int main(void) {
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK}, 0);
  if (write_bytes(24) != 1) return 1;
  if (!sigsetjmp(caught, 1)) return write_bytes(40) + 1;
  if (fault) return 3;
  return !stops_at_guard(large_frame) ? 4 : !stops_at_guard(large_array) ? 5 : 0;
}
