/* The tests put a thread's code here. */
#include "threads.h"
#include "tm.h"

static long cell[64], total;
/* ABOVE */

static __attribute__((noinline, unused)) long churn(long value, long rounds) {
    for (long round = 0; round < rounds; round++) value = (value * 31 + round) % 1000003;
    return value;
}

static void *work(void *number) {
    TM_THREAD_ENTER();
    long mine = 0;
    /* CODE */
    __atomic_add_fetch(&total, mine, __ATOMIC_RELAXED);
    TM_THREAD_EXIT();
    return number;
}

static void report(void) {
    long sum = 0;
    for (long k = 0; k < 64; k++) sum += cell[k] * (k + 1);
    printf("%ld %ld\n", sum, total);
}
