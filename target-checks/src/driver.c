/* Runs each record of `input` (a case's number and its frame) and writes to `output` what became of it. */
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

typedef void Case(unsigned char *frame);
#include "cases.h"

_Alignas(64) unsigned char near_frame[FRAME_BYTES];
extern unsigned char far_frame[FRAME_BYTES] __attribute__((alias("near_frame")));
/* A copy of the frame as the case finds it. */
_Alignas(64) _Thread_local unsigned char near_copy[FRAME_BYTES], far_copy[FRAME_BYTES];

static sigjmp_buf escape;
static volatile sig_atomic_t is_running, ticks;

/* A case that outlasts two ticks of the timer is stuck. */
static void stop(int number) {
    if (number != SIGALRM || (is_running && ++ticks > 2)) siglongjmp(escape, number);
}

static int run(uint32_t index) {
    int number = sigsetjmp(escape, 0);
    ticks = 0;
    is_running = !number;
    if (!number) cases[index](near_frame);
    is_running = 0;
    return number;
}

int main(void) {
    static char stack[1 << 16];
    const int signals[] = {SIGILL, SIGTRAP, SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGALRM};
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = stop, .sa_flags = SA_NODEFER | SA_ONSTACK | SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{1, 0}, {1, 0}}, NULL);

    FILE *input = fopen("input", "rb"), *output = fopen("output", "wb");
    if (!input || !output) return 1;
    for (uint32_t index; fread(&index, sizeof index, 1, input) && fread(near_frame, FRAME_BYTES, 1, input);) {
        memcpy(near_copy, near_frame, FRAME_BYTES);
        memcpy(far_copy, near_frame, FRAME_BYTES);
        int number = run(index);
        fputc(number, output);
        fwrite(near_frame, FRAME_BYTES, 1, output);
    }
    return fclose(output) != 0;
}
