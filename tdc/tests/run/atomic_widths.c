// Threads update neighbouring narrow values, and both halves of a wide one, without losing or tearing anything.
// flags:
// flags: --max-regs 4
// clang: -Wno-atomic-alignment
#include <pthread.h>
#include <stdint.h>

enum { THREADS = 4, ROUNDS = 3000 };
typedef unsigned __int128 wide;

static _Alignas(4) uint8_t bytes[THREADS];
static _Alignas(4) int16_t greatest[THREADS];
static float total;
#ifndef __riscv
static const wide step = (wide)1 << 64 | 1;
static wide both, copy;
#endif

#ifdef __x86_64__
#pragma clang attribute push(__attribute__((target("cx16"))), apply_to = function)
#endif

static void *work(void *argument) {
  intptr_t own = (intptr_t)argument, torn = 0;
  for (int round = 0; round < ROUNDS; round++) {
    __atomic_fetch_add(&bytes[own], own + 1, __ATOMIC_RELAXED);
    __atomic_fetch_max(&greatest[own], round - 100, __ATOMIC_ACQ_REL);
    __atomic_fetch_add(&total, 1.0f, __ATOMIC_RELAXED);
#ifndef __riscv
    __atomic_store_n(&copy, __atomic_add_fetch(&both, step, __ATOMIC_SEQ_CST), __ATOMIC_RELEASE);
    wide seen = __atomic_load_n(&copy, __ATOMIC_ACQUIRE);
    torn |= (uint64_t)seen != (uint64_t)(seen >> 64);
#endif
  }
  return (void *)torn;
}

int main(void) {
  pthread_t threads[THREADS];
  for (intptr_t index = 0; index < THREADS; index++) pthread_create(&threads[index], 0, work, (void *)index);
  for (int index = 0; index < THREADS; index++) {
    void *torn;
    pthread_join(threads[index], &torn);
    if (torn || bytes[index] != (uint8_t)(ROUNDS * (index + 1)) || greatest[index] != ROUNDS - 101) return 1;
  }
  int16_t guess = -1;
  if (__atomic_compare_exchange_n(&greatest[1], &guess, -7, 0, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)) return 2;
  if (!__atomic_compare_exchange_n(&greatest[1], &guess, -7, 0, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)) return 3;
  if (greatest[0] != guess || greatest[1] != -7 || total != THREADS * ROUNDS) return 4;
#ifndef __riscv
  wide half_right = THREADS * ROUNDS;
  if (__atomic_compare_exchange_n(&both, &half_right, 0, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) return 5;
  if (half_right != step * THREADS * ROUNDS || __atomic_exchange_n(&both, 5, __ATOMIC_SEQ_CST) != half_right) return 6;
#endif
  return 0;
}

#ifdef __x86_64__
#pragma clang attribute pop
#endif
