#include "threads.h"
#include "tm.h"

static long one = 1, total;

static void count(long *calls) { ++*calls; }

static void *work(void *number) {
    TM_THREAD_ENTER();
    long got = 0, calls = 0, seen[2] = {0, 0};
    struct { long n; } tally = {0};
    for (int i = 0; i < ROUNDS; i++) {
        TM_BEGIN();
        got += TM_SHARED_READ(one); // expect: tx-retry-unsafe-local
        seen[i % 2]++; // expect: tx-retry-unsafe-local
        count(&calls); // expect: tx-retry-unsafe-local
        TM_END();
        TM_BEGIN();
        tally.n = tally.n + 1; // expect: tx-retry-unsafe-local
        got++; // expect: tx-retry-unsafe-local
        TM_END();
    }
    TM_BEGIN();
    TM_SHARED_WRITE(total, TM_SHARED_READ(total) + got + calls + seen[0] + seen[1] + tally.n);
    TM_END();
    TM_THREAD_EXIT();
    return number;
}

static void report(void) { printf("%ld\n", total); }
// prints: 10000
