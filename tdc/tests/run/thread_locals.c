// Each thread has its own variables, under each model.
// clang: -fPIC
// flags:
// flags: -relocation-model=static
#include <assert.h>
#include <pthread.h>

#define MODEL(name) __attribute__((tls_model(name))) _Thread_local
MODEL("global-dynamic") int general = 1;
static MODEL("local-dynamic") volatile int local = 2;
MODEL("initial-exec") int initial = 3;
MODEL("local-exec") int far[3000] = {[2999] = 4};

static void *work(void *unused) {
  assert(general++ == 1 && local++ == 2 && initial++ == 3 && far[2999]++ == 4);
  return unused;
}

int main(void) {
  pthread_t other;
  work(0);
  assert(pthread_create(&other, 0, work, 0) == 0 && pthread_join(other, 0) == 0);
  assert(general == 2 && local == 3 && initial == 4 && far[2999] == 5);
}
